//! The tests of a `switch` on patterns, as `SwitchBootstraps` makes them.
//!
//! The site gives the index of the first label that matches, from a given one on: -1 for null, and the number
//! of labels if there is none. Labels that name a primitive type or a qualified enum constant are the library's.

use rjit_classfile::{Constant, JavaType, access};
use rjit_vm::release::Trait;
use rjit_vm::{Class, Thread};

use super::assembler::{Assembler, STRING, box_name, op};
use super::{Adapter, Site, adapter_in};

pub const PARAMETERS: &[u8] = b"MethodType;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

const ENUM: &[u8] = b"java/lang/Enum";

enum Label {
    Type(&'static Class),
    Text(&'static [u8]),
    Number(i32),
    EnumConstant(&'static [u8]),
}

/// Returns `index` unless the last instruction's branch, or one of `misses`, is taken.
fn answer(code: &mut Assembler, index: usize, miss: u8, misses: &[usize]) {
    let last = code.branch(miss);
    code.int(index as i32).plain(op::IRETURN).land(&[misses, &[last]].concat());
}

fn write_test(code: &mut Assembler, index: usize, label: &Label) {
    const EQUALS: [&[u8]; 3] = [STRING, b"equals", b"(Ljava/lang/Object;)Z"];
    let skip = |code: &mut Assembler| code.load(JavaType::Int, 1).int(index as i32).branch(op::IF_ICMPGT);
    let skipped = match *label {
        Label::Number(value) => {
            let boxes: [[&[u8]; 3]; 2] =
                [[b"java/lang/Number", b"intValue", b"()I"], [box_name(JavaType::Char), b"charValue", b"()C"]];
            for unbox in boxes {
                let misses = [skip(code), code.load_object(0).with_class(op::INSTANCEOF, unbox[0]).branch(op::IFEQ)];
                code.load_object(0).with_class(op::CHECKCAST, unbox[0]).call(op::INVOKEVIRTUAL, unbox).int(value);
                answer(code, index, op::IF_ICMPNE, &misses);
            }
            return;
        }
        _ => skip(code),
    };
    match *label {
        Label::Type(class) => code.load_object(0).with_class(op::INSTANCEOF, class.name()),
        Label::Text(text) => code.string(text).load_object(0).call(op::INVOKEVIRTUAL, EQUALS),
        Label::EnumConstant(name) => {
            code.string(name).load_object(0).call(op::INVOKEVIRTUAL, [ENUM, b"name", b"()Ljava/lang/String;"]);
            code.call(op::INVOKEVIRTUAL, EQUALS)
        }
        Label::Number(_) => unreachable!("its tests are written"),
    };
    answer(code, index, op::IFEQ, &[skipped]);
}

fn link(thread: &mut Thread, site: &Site, label_of: fn(Label, &'static Class) -> Option<Label>) -> Option<Adapter> {
    let &[selector, restart] = &site.signature.parameters[..] else { return None };
    let is_int = |class: &Class| class.java_type() == JavaType::Int;
    // In releases before virtual threads, these bootstrap methods were a preview with other rules.
    (Trait::VirtualThreads.holds() && !selector.is_primitive() && is_int(restart) && is_int(site.signature.result))
        .then_some(())?;
    let (mut code, count) = (Assembler::default(), site.arguments.len() as i32);
    code.load(JavaType::Int, 1).int(count + 1).call(op::INVOKESTATIC, [b"java/util/Objects", b"checkIndex", b"(II)I"]);
    let is_object = code.plain(op::POP).load_object(0).branch(op::IFNONNULL);
    code.int(-1).plain(op::IRETURN).land(&[is_object]);
    for index in 0..site.arguments.len() {
        let label = match site.constant(index)? {
            Constant::String(text) => Label::Text(text),
            Constant::Integer(value) => Label::Number(value),
            _ => Label::Type(site.class(thread, index)?),
        };
        write_test(&mut code, index, &label_of(label, selector)?);
    }
    code.int(count).plain(op::IRETURN).end_adapter(site.signature.descriptor, 2, 0);
    adapter_in(site.define_nestmate(thread, code.finish(&[site.caller.name(), b"$$TypeSwitch"].concat(), &[])?)?)
}

pub fn link_types(thread: &mut Thread, site: &Site) -> Option<Adapter> {
    link(thread, site, |label, selector| {
        let is_box = |java_type| selector.name() == box_name(java_type);
        let has_own_rules =
            [JavaType::Long, JavaType::Float, JavaType::Double, JavaType::Boolean].into_iter().any(is_box);
        (!has_own_rules || matches!(label, Label::Type(_))).then_some(label)
    })
}

pub fn link_enum(thread: &mut Thread, site: &Site) -> Option<Adapter> {
    let selector = site.signature.parameters.first()?;
    (selector.is(access::ENUM) && selector.superclass()?.name() == ENUM).then_some(())?;
    link(thread, site, |label, selector| match label {
        Label::Text(name) => Some(Label::EnumConstant(name)),
        Label::Type(class) if class == selector => Some(label),
        _ => None,
    })
}

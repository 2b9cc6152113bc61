//! A record's `equals`, `hashCode` and `toString`, as `ObjectMethods` makes them.

use rjit_classfile::{Constant, JavaType, ReferenceKind};
use rjit_vm::{Field, Thread, known_methods};

use super::assembler::{Assembler, OBJECT, box_name, op};
use super::{Adapter, Site, adapter_in};
use crate::convert::mirror;

pub const PARAMETERS: &[u8] =
    b"TypeDescriptor;Ljava/lang/Class;Ljava/lang/String;[Ljava/lang/invoke/MethodHandle;)Ljava/lang/Object;";

const OBJECTS: &[u8] = b"java/util/Objects";
const BUILDER: &[u8] = b"java/lang/StringBuilder";
/// The record's class and its components' names come before their getters.
const FIRST_GETTER: usize = 2;
const MOST_COMPONENTS: usize = 255;

known_methods!(SIMPLE_NAME = "java/lang/Class" "getSimpleName" "()Ljava/lang/String;";);

fn component(thread: &mut Thread, site: &Site, position: usize) -> Option<&'static Field> {
    let Constant::MethodHandle(ReferenceKind::GetField, index) = site.constant(position)? else { return None };
    let field = site.caller.resolve_field_entry(thread, index).ok()?;
    let class = site.caller.loader().resolve_type(thread, field.descriptor()).ok()?;
    (field.class() == site.caller && !field.is_static() && site.caller.can_access_class(class)).then_some(field)
}

fn get<'a>(code: &'a mut Assembler, field: &Field) -> &'a mut Assembler {
    code.with_field(op::GETFIELD, [field.class().name(), field.name(), field.descriptor()])
}

/// Calls the static method that `Objects`, or the box of the field's type, has for `count` such values.
fn call_for(code: &mut Assembler, field: &Field, name: &[u8], count: usize, result: &[u8]) {
    let (class, parameter): (_, &[u8]) = match field.java_type() {
        JavaType::Reference => (OBJECTS, b"Ljava/lang/Object;"),
        primitive => (box_name(primitive), field.descriptor()),
    };
    code.call(op::INVOKESTATIC, [class, name, &[b"(", &parameter.repeat(count)[..], b")", result].concat()]);
}

/// The library compares the last component first.
fn write_equals(code: &mut Assembler, record: &[u8], fields: &[&Field]) {
    let same = code.load_object(0).load_object(1).branch(op::IF_ACMPEQ);
    let mut unequal = vec![code.load_object(1).with_class(op::INSTANCEOF, record).branch(op::IFEQ)];
    for field in fields.iter().rev() {
        get(code.load_object(0), field);
        get(code.load_object(1).with_class(op::CHECKCAST, record), field);
        let differs = match field.java_type() {
            JavaType::Reference => {
                call_for(code, field, b"equals", 2, b"Z");
                op::IFEQ
            }
            JavaType::Float | JavaType::Double => {
                call_for(code, field, b"compare", 2, b"I");
                op::IFNE
            }
            JavaType::Long => {
                code.plain(op::LCMP);
                op::IFNE
            }
            _ => op::IF_ICMPNE,
        };
        unequal.push(code.branch(differs));
    }
    code.land(&[same]).plain(op::ICONST_1).plain(op::IRETURN);
    code.land(&unequal).plain(op::ICONST_0).plain(op::IRETURN);
}

fn write_hash_code(code: &mut Assembler, fields: &[&Field]) {
    code.plain(op::ICONST_0);
    for field in fields {
        get(code.with_word(op::SIPUSH, 31).plain(op::IMUL).load_object(0), field);
        call_for(code, field, b"hashCode", 1, b"I");
        code.plain(op::IADD);
    }
    code.plain(op::IRETURN);
}

fn write_to_string(thread: &mut Thread, code: &mut Assembler, site: &Site, fields: &[&Field]) -> Option<()> {
    const APPEND: [&[u8]; 3] = [BUILDER, b"append", b"(Ljava/lang/String;)Ljava/lang/StringBuilder;"];
    let simple_name = SIMPLE_NAME.call(thread, &[mirror(thread, site.caller).into()]).ok()?.object()?;
    let (mut text, names) = ([&simple_name.get(thread).text().to_utf8()[..], b"["].concat(), site.string(1)?);
    // To the library, the names are part of a format string.
    let is_plain = !text.contains(&b'%') && !names.contains(&b'%');
    let names: Vec<_> = names.split(|&byte| byte == b';').filter(|_| !names.is_empty()).collect();
    (is_plain && names.len() == fields.len() && !names.contains(&&b""[..])).then_some(())?;
    code.with_class(op::NEW, BUILDER).plain(op::DUP).call(op::INVOKESPECIAL, [BUILDER, b"<init>", b"()V"]);
    for (index, (field, name)) in fields.iter().zip(names).enumerate() {
        let separator: &[u8] = if index == 0 { b"" } else { b", " };
        code.string(&[&std::mem::take(&mut text), separator, name, b"="].concat()).call(op::INVOKEVIRTUAL, APPEND);
        call_for(get(code.load_object(0), field), field, b"toString", 1, b"Ljava/lang/String;");
        code.call(op::INVOKEVIRTUAL, APPEND);
    }
    code.string(&[&text[..], b"]"].concat()).call(op::INVOKEVIRTUAL, APPEND);
    code.call(op::INVOKEVIRTUAL, [BUILDER, b"toString", b"()Ljava/lang/String;"]).return_value(JavaType::Reference);
    Some(())
}

pub fn link(thread: &mut Thread, site: &Site) -> Option<Adapter> {
    let record = site.class(thread, 0).filter(|&record| record == site.caller)?;
    site.string(1).filter(|_| site.arguments.len() <= FIRST_GETTER + MOST_COMPONENTS)?;
    let fields = (FIRST_GETTER..site.arguments.len())
        .map(|position| component(thread, site, position))
        .collect::<Option<Vec<_>>>()?;
    let mut code = Assembler::default();
    match (site.name, &site.signature.parameters[..], site.signature.result.name()) {
        (_, parameters, _) if parameters.first() != Some(&record) => return None,
        (b"equals", [_, other], b"boolean") if other.name() == OBJECT => {
            write_equals(&mut code, record.name(), &fields)
        }
        (b"hashCode", [_], b"int") => write_hash_code(&mut code, &fields),
        (b"toString", [_], b"java/lang/String") => write_to_string(thread, &mut code, site, &fields)?,
        _ => return None,
    }
    code.end_adapter(site.signature.descriptor, 4, 0);
    adapter_in(site.define_nestmate(thread, code.finish(&[record.name(), b"$$Methods"].concat(), &[])?)?)
}

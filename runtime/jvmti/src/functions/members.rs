//! Describing fields and methods.

use rjit_classfile::{Code, ConstantPool, access};
use rjit_jni::Ref;
use rjit_vm::Field;

use crate::abi::{Error, MethodId, Out, Outcome, Text, text};
use crate::capabilities::{BYTECODES, LINES, LOCALS, SYNTHETIC};
use crate::environment::functions;

type FieldId = Option<&'static Field>;

/// A `jvmtiLineNumberEntry`.
#[repr(C)]
pub struct Line {
    start: i64,
    number: i32,
}

/// A `jvmtiLocalVariableEntry`.
#[repr(C)]
pub struct Variable {
    start: i64,
    length: i32,
    name: Text,
    descriptor: Text,
    generic: Text,
    slot: i32,
}

/// A field or method, as the newest class file that describes it has it.
struct Member {
    file: rjit_classfile::Member<'static>,
    pool: &'static ConstantPool<'static>,
}

impl Member {
    fn field(field: FieldId) -> Outcome<Self> {
        let described = field.and_then(|field| {
            let file = field.class().newest().file()?;
            Some(Self { file: file.field(field.position())?, pool: &file.pool })
        });
        described.ok_or(Error::INVALID_FIELDID)
    }

    fn method(method: MethodId) -> Outcome<Self> {
        let method = method.get()?.description();
        Ok(Self { file: method.member(), pool: method.source().pool() })
    }

    fn give_names(&self, [name, descriptor, generic]: [Out<Text>; 3]) -> Outcome {
        name.offer(|| text(self.file.name))?;
        descriptor.offer(|| text(self.file.descriptor))?;
        generic.offer(|| text(self.file.attributes.signature(self.pool)))
    }

    fn is_synthetic(&self) -> bool {
        self.file.is(access::SYNTHETIC) || self.file.attributes.find(self.pool, "Synthetic").is_some()
    }
}

/// `None` for an abstract method.
fn code_of(method: MethodId) -> Outcome<Option<(Code<'static>, &'static ConstantPool<'static>)>> {
    let method = method.get()?.description();
    Error::NATIVE_METHOD.unless(!method.is_native())?;
    Ok(method.code().map(|code| (code, method.source().pool())))
}

/// The code, if it has an attribute with this name.
fn code_with(method: MethodId, name: &str) -> Outcome<(Code<'static>, &'static ConstantPool<'static>)> {
    code_of(method)?.filter(|(code, pool)| code.attributes.find(pool, name).is_some()).ok_or(Error::ABSENT_INFORMATION)
}

functions! {
    fn field_name(_env, _class: Ref, field: FieldId, name: Out<Text>, descriptor: Out<Text>, generic: Out<Text>) {
        Member::field(field)?.give_names([name, descriptor, generic])
    }

    fn field_class(call, _class: Ref, field: FieldId, out: Out<Ref>) {
        call.give_class(out, field.ok_or(Error::INVALID_FIELDID)?.class())
    }

    fn field_modifiers(_env, _class: Ref, field: FieldId, out: Out<i32>) {
        out.set(field.ok_or(Error::INVALID_FIELDID)?.access().into())
    }

    #[needs(SYNTHETIC)]
    fn is_field_synthetic(_env, _class: Ref, field: FieldId, out: Out<bool>) {
        out.set(Member::field(field)?.is_synthetic())
    }

    fn name(_env, method: MethodId, name: Out<Text>, descriptor: Out<Text>, generic: Out<Text>) {
        Member::method(method)?.give_names([name, descriptor, generic])
    }

    fn class(call, method: MethodId, out: Out<Ref>) {
        call.give_class(out, method.get()?.class())
    }

    fn modifiers(_env, method: MethodId, out: Out<i32>) {
        out.set(method.get()?.access().into())
    }

    fn is_native(_env, method: MethodId, out: Out<bool>) {
        out.set(method.get()?.is_native())
    }

    #[needs(SYNTHETIC)]
    fn is_synthetic(_env, method: MethodId, out: Out<bool>) {
        out.set(Member::method(method)?.is_synthetic())
    }

    fn is_obsolete(_env, method: MethodId, out: Out<bool>) {
        out.set(method.get().map(|_| method.is_obsolete())?)
    }

    fn max_locals(_env, method: MethodId, out: Out<i32>) {
        out.set(code_of(method)?.map_or(0, |(code, _)| code.max_locals.into()))
    }

    fn argument_slots(_env, method: MethodId, out: Out<i32>) {
        code_of(method)?;
        out.set(method.get()?.argument_slots() as i32)
    }

    fn extent(_env, method: MethodId, start: Out<i64>, end: Out<i64>) {
        let length = code_of(method)?.map_or(0, |(code, _)| code.bytecode.len() as i64);
        start.set(if length == 0 { -1 } else { 0 }).and(end.set(length - 1))
    }

    #[needs(BYTECODES)]
    fn bytecodes(_env, method: MethodId, count: Out<i32>, out: Out<Out<u8>>) {
        out.set_all(count, code_of(method)?.into_iter().flat_map(|(code, _)| code.bytecode.iter().copied()))
    }

    #[needs(LINES)]
    fn lines(_env, method: MethodId, count: Out<i32>, out: Out<Out<Line>>) {
        let (code, pool) = code_with(method, "LineNumberTable")?;
        out.set_all(count, code.line_numbers(pool).map(|it| Line { start: it.start.into(), number: it.line.into() }))
    }

    #[needs(LOCALS)]
    fn variables(_env, method: MethodId, count: Out<i32>, out: Out<Out<Variable>>) {
        let (code, pool) = code_with(method, "LocalVariableTable")?;
        let describe = |it: rjit_classfile::LocalVariable| {
            let generic = code.generic_variables(pool).find(|other| (other.start, other.slot) == (it.start, it.slot));
            Ok(Variable {
                start: it.start.into(),
                length: it.length.into(),
                name: text(pool.utf8(it.name))?,
                descriptor: text(pool.utf8(it.descriptor))?,
                generic: text(generic.and_then(|generic| pool.utf8(generic.descriptor)))?,
                slot: it.slot.into(),
            })
        };
        out.set_all(count, code.local_variables(pool).map(describe).collect::<Outcome<Vec<_>>>()?)
    }
}

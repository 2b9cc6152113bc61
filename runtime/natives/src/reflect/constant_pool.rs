//! `jdk.internal.reflect.ConstantPool`, through which annotations are parsed. Its handle is the class's mirror.

use rjit_classfile::{Constant, MemberRef};
use rjit_vm::known::Reference;
use rjit_vm::object::string::Text;
use rjit_vm::{Class, Handle, JResult, Thread, errors, known_classes, known_fields};

use super::members::{new_executable, new_field};
use crate::builtin::Unused;
use crate::convert::{mirror, set_references, string_array};

known_classes!(POOL = "jdk/internal/reflect/ConstantPool";);
known_fields!(OWNER: Reference = "jdk/internal/reflect/ConstantPool" "constantPoolOop";);

pub fn of_class(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    let pool = class.file().map(|_| POOL.allocate(thread)).transpose()?;
    Ok(pool.inspect(|pool| set_references!(thread, pool, OWNER => mirror(thread, class))))
}

/// What `read` finds at an index, which must be in range and hold the right kind of constant.
fn entry<T>(thread: &mut Thread, class: &Class, index: i32, read: impl FnOnce(u16) -> Option<T>) -> JResult<T> {
    if !(1..class.pool().count().into()).contains(&index) {
        return Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "Constant pool index out of bounds"));
    }
    read(index as u16).ok_or_else(|| thread.throw(&errors::ILLEGAL_ARGUMENT, "Wrong type at constant pool index"))
}

/// The same for the constants that annotations name, which after a redefinition may lie past the class's own.
fn value<T>(
    thread: &mut Thread,
    class: &'static Class,
    index: i32,
    read: impl FnOnce(Constant<'static>) -> Option<T>,
) -> JResult<T> {
    let reflected = u16::try_from(index).ok().and_then(|index| class.reflected_constant(index));
    let (source, index) = reflected.map_or((class, index), |(source, index)| (source, index.into()));
    entry(thread, source, index, |index| read(source.pool().get(index)?))
}

macro_rules! numbers {
    ($($name:ident: $variant:ident $type:ty,)*) => {$(
        pub fn $name(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<$type> {
            value(thread, class, index, |constant| match constant {
                Constant::$variant(value) => Some(value),
                _ => None,
            })
        }
    )*};
}

numbers! { int: Integer i32, long: Long i64, float: Float f32, double: Double f64, }

pub fn tag(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<i8> {
    entry(thread, class, index, |index| Some(class.pool().tag(index).map_or(0, |tag| tag as i8)))
}

pub fn utf8(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<Handle> {
    let bytes =
        value(thread, class, index, |constant| if let Constant::Utf8(bytes) = constant { Some(bytes) } else { None })?;
    thread.new_string(Text::from_utf8(bytes))
}

pub fn string(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<Handle> {
    let bytes = entry(thread, class, index, |index| match class.pool().get(index)? {
        Constant::String(bytes) => Some(bytes),
        _ => None,
    })?;
    thread.intern_utf8(bytes)
}

/// Unless `LOAD` is set, this and the next two answer null for a class that is not loaded yet.
pub fn class<const LOAD: bool>(
    thread: &mut Thread,
    _: Unused,
    class: &'static Class,
    index: i32,
) -> JResult<Option<&'static Class>> {
    let name = entry(thread, class, index, |index| class.pool().class_name(index))?;
    if LOAD { class.resolve_class(thread, index as u16).map(Some) } else { Ok(class.loader().find_loaded(name)) }
}

pub fn field<const LOAD: bool>(
    thread: &mut Thread,
    _: Unused,
    owner: &'static Class,
    index: i32,
) -> JResult<Option<Handle>> {
    let member = entry(thread, owner, index, |index| match owner.pool().get(index)? {
        Constant::Field(member) => Some(member),
        _ => None,
    })?;
    let Some(holder) = class::<LOAD>(thread, Unused, owner, member.class_index.into())? else { return Ok(None) };
    match holder.find_field(member.name, member.descriptor) {
        Some(field) => new_field(thread, field).map(Some),
        None => Err(thread.throw_named("java/lang/RuntimeException", "Unable to look up field in target class")),
    }
}

pub fn method<const LOAD: bool>(
    thread: &mut Thread,
    _: Unused,
    owner: &'static Class,
    index: i32,
) -> JResult<Option<Handle>> {
    let member = entry(thread, owner, index, |index| match owner.pool().get(index)? {
        Constant::Method(member) => Some(member),
        _ => None,
    })?;
    let Some(holder) = class::<LOAD>(thread, Unused, owner, member.class_index.into())? else { return Ok(None) };
    match holder.declared_method(member.name, member.descriptor) {
        Some(method) => new_executable(thread, method).map(Some),
        None => Err(thread.throw_named("java/lang/RuntimeException", "Unable to look up method in target class")),
    }
}

fn member(thread: &mut Thread, class: &'static Class, index: i32) -> JResult<MemberRef<'static>> {
    entry(thread, class, index, |index| class.pool().member(index))
}

pub fn class_index(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<i32> {
    member(thread, class, index).map(|member| member.class_index.into())
}

pub fn member_parts(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<Handle> {
    let MemberRef { class_name, name, descriptor, .. } = member(thread, class, index)?;
    string_array(thread, [class_name, name, descriptor].map(Text::from_utf8))
}

pub fn name_and_type_index(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<i32> {
    let pool = class.pool();
    entry(thread, class, index, |index| {
        let wanted = pool
            .member(index)
            .map(|it| (it.name, it.descriptor))
            .or_else(|| pool.dynamic(index).map(|it| (it.name, it.descriptor)))?;
        (1..pool.count()).find(|&other| pool.name_and_type(other) == Some(wanted)).map(i32::from)
    })
}

pub fn name_and_type(thread: &mut Thread, _: Unused, class: &'static Class, index: i32) -> JResult<Handle> {
    let (name, descriptor) = entry(thread, class, index, |index| class.pool().name_and_type(index))?;
    string_array(thread, [name, descriptor].map(Text::from_utf8))
}

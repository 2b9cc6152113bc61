//! Small conversions between the runtime's values and Java objects.

use rjit_classfile::JavaType;
use rjit_vm::object::string::Text;
use rjit_vm::{Class, Handle, JResult, Obj, Thread, errors, known};

pub fn mirror(thread: &Thread, class: &Class) -> Handle {
    thread.handle(class.mirror(thread))
}

/// A `Class[]` of what `find` gives for each item.
pub fn class_array<T>(
    thread: &mut Thread,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut find: impl FnMut(&mut Thread, T) -> JResult<&'static Class>,
) -> JResult<Handle> {
    let component = known::CLASS.load(thread)?;
    thread.new_array_from(component, items, |thread, item| find(thread, item).map(|class| Some(mirror(thread, class))))
}

pub fn string_array<'a, T: Into<Text<'a>>>(
    thread: &mut Thread,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
) -> JResult<Handle> {
    let component = known::STRING.load(thread)?;
    thread.new_array_from(component, items, |thread, text| thread.new_string(text).map(Some))
}

pub fn object_array(thread: &mut Thread, items: &[Option<Handle>]) -> JResult<Handle> {
    let component = known::OBJECT.load(thread)?;
    thread.new_array_from(component, items, |_, &item| Ok(item))
}

pub fn optional_bytes(thread: &mut Thread, bytes: Option<&[u8]>) -> JResult<Option<Handle>> {
    bytes.map(|bytes| thread.new_primitive_array(JavaType::Byte, bytes)).transpose()
}

/// From modified UTF-8.
pub fn optional_string(thread: &mut Thread, bytes: Option<&[u8]>) -> JResult<Option<Handle>> {
    bytes.map(|bytes| thread.new_string(Text::from_utf8(bytes))).transpose()
}

/// A class's or package's name in modified UTF-8, with slashes for its dots.
pub fn internal_name(string: Obj<'_>) -> Vec<u8> {
    string.text().to_utf8().iter().map(|&byte| if byte == b'.' { b'/' } else { byte }).collect()
}

/// The bytes in a range of a `byte[]`.
pub fn byte_range(thread: &mut Thread, array: Handle, start: i32, length: i32) -> JResult<Box<[u8]>> {
    let all = array.get(thread).array::<u8>().as_slice();
    let range = all.get(start as usize..).and_then(|rest| rest.get(..length as usize)).map(Box::from);
    range.ok_or_else(|| thread.throw_bare(&errors::ARRAY_INDEX))
}

/// Stores handles, or optional ones, in an object's reference fields.
macro_rules! set_references {
    ($thread:expr, $object:expr, $($field:expr => $value:expr),* $(,)?) => {{
        $($object.get($thread).set_reference(&$field, Option::<Handle>::from($value).map(|value| value.get($thread)));)*
    }};
}

pub(crate) use set_references;

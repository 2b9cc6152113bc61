//! `java.lang.reflect.Array`.

use rjit_classfile::JavaType;
use rjit_vm::{Class, Handle, JResult, Thread, Value, errors};

use super::{unbox_as, widen};
use crate::builtin::Outcome;

const MAX_DIMENSIONS: usize = 255;

/// A primitive's bits as the result of a method that returns `T`.
pub struct Element<T>(u64, std::marker::PhantomData<T>);

impl<T: Outcome> Outcome for Element<T> {
    const TYPE: JavaType = T::TYPE;

    fn into_slot(self, _: &Thread) -> JResult<u64> {
        Ok(self.0)
    }
}

fn element_type(thread: &mut Thread, array: Handle) -> JResult<JavaType> {
    let component = array.get(thread).class().component();
    component.map(Class::java_type).ok_or_else(|| thread.throw(&errors::ILLEGAL_ARGUMENT, "Argument is not an array"))
}

fn primitive_element_type(thread: &mut Thread, array: Handle) -> JResult<JavaType> {
    let java_type = Some(element_type(thread, array)?).filter(|&java_type| java_type != JavaType::Reference);
    java_type.ok_or_else(|| thread.throw(&errors::ILLEGAL_ARGUMENT, "Argument is not an array of primitive type"))
}

fn check_index(thread: &mut Thread, array: Handle, index: i32) -> JResult<usize> {
    let length = array.get(thread).length();
    usize::try_from(index).ok().filter(|&index| index < length).ok_or_else(|| thread.throw_bare(&errors::ARRAY_INDEX))
}

fn load(thread: &mut Thread, array: Handle, index: i32, java_type: JavaType) -> JResult<Value> {
    let index = check_index(thread, array, index)?;
    let array = array.get(thread);
    Ok(match java_type {
        JavaType::Boolean | JavaType::Byte => Value::Int(array.array::<i8>().get(index).into()),
        JavaType::Char => Value::Int(array.array::<u16>().get(index).into()),
        JavaType::Short => Value::Int(array.array::<i16>().get(index).into()),
        JavaType::Int => Value::Int(array.array().get(index)),
        JavaType::Long => Value::Long(array.array().get(index)),
        JavaType::Float => Value::Float(array.array().get(index)),
        JavaType::Double => Value::Double(array.array().get(index)),
        JavaType::Reference | JavaType::Void => {
            array.references().get(index).map(|object| thread.handle(object)).into()
        }
    })
}

fn store_primitive(thread: &mut Thread, array: Handle, index: i32, value: Value) -> JResult<()> {
    let (index, bits) = (check_index(thread, array, index)?, value.to_slot(thread));
    let array = array.get(thread);
    match array.class().element_shift() {
        0 => array.array().set(index, bits as u8),
        1 => array.array().set(index, bits as u16),
        2 => array.array().set(index, bits as u32),
        _ => array.array().set(index, bits),
    }
    Ok(())
}

pub fn length(thread: &mut Thread, array: Handle) -> JResult<i32> {
    element_type(thread, array).map(|_| array.get(thread).length() as i32)
}

pub fn get(thread: &mut Thread, array: Handle, index: i32) -> JResult<Option<Handle>> {
    let java_type = element_type(thread, array)?;
    let value = load(thread, array, index, java_type)?;
    thread.box_value(java_type, value)
}

pub fn get_primitive<T: Outcome>(thread: &mut Thread, array: Handle, index: i32) -> JResult<Element<T>> {
    let java_type = primitive_element_type(thread, array)?;
    let value = load(thread, array, index, java_type)?;
    Ok(Element(widen(thread, java_type, value, T::TYPE)?.to_slot(thread), std::marker::PhantomData))
}

pub fn set(thread: &mut Thread, array: Handle, index: i32, object: Option<Handle>) -> JResult<()> {
    let java_type = element_type(thread, array)?;
    if java_type != JavaType::Reference {
        let value = unbox_as(thread, object, java_type)?;
        return store_primitive(thread, array, index, value);
    }
    let index = check_index(thread, array, index)?;
    let (array, object) = (array.get(thread).references(), object.map(|object| object.get(thread)));
    if !array.admits(object) {
        return Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "array element type mismatch"));
    }
    array.set(index, object);
    Ok(())
}

pub fn set_primitive<T: Outcome + Copy>(thread: &mut Thread, array: Handle, index: i32, value: T) -> JResult<()> {
    let java_type = primitive_element_type(thread, array)?;
    assert!(T::TYPE != JavaType::Reference);
    // SAFETY: the type is primitive.
    let value = unsafe { Value::from_slot(thread, T::TYPE, value.into_slot(thread)?) };
    let value = widen(thread, T::TYPE, value, java_type)?;
    store_primitive(thread, array, index, value)
}

fn new_with_lengths(thread: &mut Thread, component: &'static Class, lengths: &[i32]) -> JResult<Handle> {
    if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(thread.throw(&errors::NEGATIVE_ARRAY_SIZE, negative));
    }
    let dimensions = component.name().iter().take_while(|&&byte| byte == b'[').count() + lengths.len();
    if component.java_type() == JavaType::Void || dimensions > MAX_DIMENSIONS {
        return Err(thread.throw_bare(&errors::ILLEGAL_ARGUMENT));
    }
    let class = lengths.iter().try_fold(component, |class, _| class.array_class(thread))?;
    thread.new_multi_array(class, lengths)
}

pub fn new(thread: &mut Thread, component: &'static Class, length: i32) -> JResult<Handle> {
    new_with_lengths(thread, component, &[length])
}

pub fn new_multi(thread: &mut Thread, component: &'static Class, lengths: Handle) -> JResult<Handle> {
    let lengths = lengths.get(thread).array::<i32>().as_slice().to_vec();
    if !(1..=MAX_DIMENSIONS).contains(&lengths.len()) {
        return Err(thread.throw_bare(&errors::ILLEGAL_ARGUMENT));
    }
    new_with_lengths(thread, component, &lengths)
}

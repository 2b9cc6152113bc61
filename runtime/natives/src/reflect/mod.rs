//! The natives of `java.lang.reflect`.

pub mod array;
pub mod call;
pub mod constant_pool;
pub mod description;
pub mod members;

use rjit_classfile::JavaType;
use rjit_vm::{Handle, JResult, Thread, Thrown, Value, errors};

fn throw_mismatch(thread: &mut Thread) -> Thrown {
    thread.throw(&errors::ILLEGAL_ARGUMENT, "argument type mismatch")
}

/// The identity or widening conversion of a primitive value.
fn widen(thread: &mut Thread, from: JavaType, value: Value, to: JavaType) -> JResult<Value> {
    use JavaType::*;
    Ok(match (from, value, to) {
        _ if from == to => value,
        (Boolean, ..) => return Err(throw_mismatch(thread)),
        (Byte, _, Short) | (_, Value::Int(_), Int) => value,
        (_, Value::Int(value), Long) => Value::Long(value.into()),
        (_, Value::Int(value), Float) => Value::Float(value as f32),
        (_, Value::Int(value), Double) => Value::Double(value.into()),
        (_, Value::Long(value), Float) => Value::Float(value as f32),
        (_, Value::Long(value), Double) => Value::Double(value as f64),
        (_, Value::Float(value), Double) => Value::Double(value.into()),
        _ => return Err(throw_mismatch(thread)),
    })
}

/// Unboxes and widens.
fn unbox_as(thread: &mut Thread, object: Option<Handle>, to: JavaType) -> JResult<Value> {
    let object = object.ok_or_else(|| thread.throw_bare(&errors::ILLEGAL_ARGUMENT))?;
    let (from, value) = thread.unbox(object.get(thread)).ok_or_else(|| throw_mismatch(thread))?;
    widen(thread, from, value, to)
}

//! `Object` and `String`.

use std::time::Duration;

use rjit_vm::{Handle, JResult, Thread, errors, known, known_classes};

use crate::builtin::Returned;

known_classes! {
    CLONE_NOT_SUPPORTED = "java/lang/CloneNotSupportedException";
    REFERENCE = "java/lang/ref/Reference";
}

pub fn identity_hash(thread: &mut Thread, object: Option<Handle>) -> i32 {
    object.map_or(0, |object| thread.identity_hash(object.get(thread)))
}

pub fn clone(thread: &mut Thread, object: Handle) -> JResult<Handle> {
    let class = object.get(thread).class();
    if !class.is_array()
        && (!class.is_subtype_of(known::CLONEABLE.load(thread)?) || class.is_subtype_of(REFERENCE.load(thread)?))
    {
        return Err(thread.throw(&CLONE_NOT_SUPPORTED, class));
    }
    thread.clone_object(object)
}

/// The time that `wait` or `sleep` was given.
pub fn timeout(thread: &mut Thread, millis: i64) -> JResult<Duration> {
    let millis =
        u64::try_from(millis).map_err(|_| thread.throw(&errors::ILLEGAL_ARGUMENT, "timeout value is negative"));
    millis.map(Duration::from_millis)
}

pub fn wait(thread: &mut Thread, object: Handle, millis: i64) -> JResult<()> {
    let timeout = timeout(thread, millis)?;
    thread.wait(object, Some(timeout).filter(|timeout| !timeout.is_zero()))
}

pub fn intern(thread: &mut Thread, string: Handle) -> Returned {
    Some(thread.intern(string.get(thread))).into()
}

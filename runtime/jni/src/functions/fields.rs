//! Finding, reading and writing fields. A field knows whether it is static, so one function serves both.

use rjit_classfile::{JavaType, mutf8};
use rjit_vm::object::{Primitive, address_or_null};
use rjit_vm::thread::safepoint::Calm;
use rjit_vm::{Field, JResult, Obj, Thread, errors};

use super::Register;
use crate::{CText, Env, Ref};

pub extern "C" fn find<const IS_STATIC: bool>(
    env: Env,
    class: Ref,
    name: CText,
    descriptor: CText,
) -> Option<&'static Field> {
    env.enter(|thread| {
        let (class, name, descriptor) = (class.class(thread)?, name.or_empty(), descriptor.or_empty());
        class.initialize(thread)?;
        let matches =
            |field: &&Field| field.is_static() == IS_STATIC && field.name() == name && field.descriptor() == descriptor;
        // A field of the other kind does not hide the one that is wanted.
        let holders = class.ancestry().chain(class.all_interfaces().iter().copied());
        let found = class
            .find_field(name, descriptor)
            .into_iter()
            .chain(holders.flat_map(|class| class.fields()))
            .find(matches);
        found.ok_or_else(|| {
            let (name, descriptor) = (mutf8::to_str(name), mutf8::to_str(descriptor));
            let message = if IS_STATIC { name.into_owned() } else { format!("{class}.{name} {descriptor}") };
            thread.throw(&errors::NO_SUCH_FIELD, message)
        })
    })
}

/// Runs `access` on the object that has the field.
#[inline(always)]
fn with_holder<R>(
    thread: &mut Thread,
    object: Ref,
    field: &Field,
    access: impl FnOnce(&Thread, Obj<'_>) -> R,
) -> JResult<R> {
    let holder = if field.is_static() { Some(field.class().mirror(thread)) } else { object.get(thread) };
    holder.map(|holder| access(thread, holder)).ok_or_else(|| thread.throw_null_pointer())
}

/// Reads a primitive instance field without the cost of leaving native code, unless a collection interferes.
#[inline(always)]
fn try_read<T: Primitive>(object: Ref, field: &Field) -> Option<T> {
    let calm = Calm::now()?;
    // SAFETY: JNI has the caller vouch that the object has the field, and the bits are dropped if it may have moved.
    calm.confirm(unsafe { Obj::at(object.address_during(calm)?)?.read(field.offset()) })
}

pub extern "C" fn get_integer<T: Primitive + Into<i64>>(env: Env, object: Ref, field: &Field) -> u64 {
    try_read::<T>(object, field).map_or_else(|| get::<u64>(env, object, field), |value| value.into() as u64)
}

pub extern "C" fn get_float<T: Primitive + Into<u64>>(env: Env, object: Ref, field: &Field) -> f64 {
    try_read::<T>(object, field).map_or_else(|| get::<f64>(env, object, field), |bits| f64::from_bits(bits.into()))
}

#[inline(never)]
pub(super) extern "C" fn get<R: Register>(env: Env, object: Ref, field: &Field) -> R::C {
    env.enter(|thread| {
        // SAFETY: the bits are those of the field.
        with_holder(thread, object, field, |thread, holder| unsafe {
            R::of(thread, field.java_type(), holder.load_field(field))
        })
    })
}

crate::entries! {
    pub fn set(thread, object: Ref, field: &Field, bits: u64) {
        // SAFETY: for a reference field, C passes a `jobject` that the field admits.
        with_holder(thread, object, field, |thread, holder| unsafe {
            let is_reference = field.java_type() == JavaType::Reference;
            holder.store_field(field, if is_reference { address_or_null(Ref::from_bits(bits).get(thread)) as u64 } else { bits });
        })
    }
}

pub extern "C" fn set_float(env: Env, object: Ref, field: &Field, value: f64) {
    set(env, object, field, value.to_bits());
}

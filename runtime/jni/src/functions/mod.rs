//! The function table behind `JNIEnv`, in the order of `jni.h`.
//!
//! JNI has a function for each primitive type, but C passes and returns all integers in the same
//! registers, and a `float` in the low half of a `double`'s. Methods, fields and arrays know their own
//! types, so one function for each kind of register serves a whole family.

mod arrays;
mod classes;
mod exceptions;
mod fields;
mod methods;
mod objects;
mod strings;

use std::ffi::c_void;

use rjit_classfile::JavaType;
use rjit_vm::{Handle, JResult, Thread};

use self::methods::{Instance, New, Static};
use crate::invocation::Out;
use crate::{Entry, ToC, table};

type Object = Option<Handle>;

// Families run through object, six integer types, float and double, and for calls then void.
static FUNCTIONS: [Entry; 236] = table! {
    4 * [std::ptr::null::<()>()],
    1 * [
        objects::version, classes::define, classes::find, classes::from_reflected_method, classes::from_reflected_field,
        classes::to_reflected_method, classes::superclass, classes::is_assignable, classes::to_reflected_field,
        exceptions::throw, exceptions::throw_new, exceptions::occurred, exceptions::describe, exceptions::clear,
        exceptions::fatal_error, objects::push_local_frame, objects::pop_local_frame, objects::new_root::<false>,
        objects::delete_root, objects::delete_local, objects::is_same, objects::new_local, objects::ensure_capacity,
        objects::allocate, methods::call::<New, Object>, methods::call_v::<New, Object>, methods::call_a::<New, Object>,
        objects::class_of, objects::is_instance, methods::find::<false>,
    ],
    1 * [methods::call::<Instance, Object>, methods::call_v::<Instance, Object>, methods::call_a::<Instance, Object>],
    6 * [methods::call::<Instance, u64>, methods::call_v::<Instance, u64>, methods::call_a::<Instance, u64>],
    2 * [methods::call::<Instance, f64>, methods::call_v::<Instance, f64>, methods::call_a::<Instance, f64>],
    1 * [methods::call::<Instance, u64>, methods::call_v::<Instance, u64>, methods::call_a::<Instance, u64>],
    1 * [methods::exact::<Object>, methods::exact_v::<Object>, methods::exact_a::<Object>],
    6 * [methods::exact::<u64>, methods::exact_v::<u64>, methods::exact_a::<u64>],
    2 * [methods::exact::<f64>, methods::exact_v::<f64>, methods::exact_a::<f64>],
    1 * [methods::exact::<u64>, methods::exact_v::<u64>, methods::exact_a::<u64>],
    1 * [fields::find::<false>, fields::get::<Object>],
    1 * [
        fields::get_integer::<u8>, fields::get_integer::<i8>, fields::get_integer::<u16>, fields::get_integer::<i16>,
        fields::get_integer::<i32>, fields::get_integer::<i64>, fields::get_float::<u32>, fields::get_float::<u64>,
    ],
    7 * [fields::set],
    2 * [fields::set_float],
    1 * [methods::find::<true>],
    1 * [methods::call::<Static, Object>, methods::call_v::<Static, Object>, methods::call_a::<Static, Object>],
    6 * [methods::call::<Static, u64>, methods::call_v::<Static, u64>, methods::call_a::<Static, u64>],
    2 * [methods::call::<Static, f64>, methods::call_v::<Static, f64>, methods::call_a::<Static, f64>],
    1 * [methods::call::<Static, u64>, methods::call_v::<Static, u64>, methods::call_a::<Static, u64>],
    1 * [fields::find::<true>, fields::get::<Object>],
    6 * [fields::get::<u64>],
    2 * [fields::get::<f64>],
    7 * [fields::set],
    2 * [fields::set_float],
    1 * [
        strings::new, strings::length, strings::chars, strings::release, strings::new_utf, strings::utf_length,
        strings::utf_chars, strings::release, arrays::length, arrays::new_of_objects, arrays::element, arrays::set_element,
        arrays::new::<b'Z'>, arrays::new::<b'B'>,
        arrays::new::<b'C'>, arrays::new::<b'S'>,
        arrays::new::<b'I'>, arrays::new::<b'J'>,
        arrays::new::<b'F'>, arrays::new::<b'D'>,
    ],
    8 * [arrays::elements],
    8 * [arrays::release_elements],
    8 * [arrays::region],
    8 * [arrays::set_region],
    1 * [
        classes::register_natives, classes::unregister_natives, objects::enter_monitor, objects::exit_monitor,
        objects::java_vm, strings::region, strings::utf_region, arrays::critical, arrays::release_critical,
        strings::critical, strings::release_critical, objects::new_root::<true>, objects::delete_root, exceptions::check,
        arrays::new_direct_buffer, arrays::direct_buffer_address, arrays::direct_buffer_capacity, objects::reference_kind,
        classes::module, objects::is_virtual_thread, strings::long_utf_length,
    ],
};

/// What every thread's `JNIEnv` points to.
pub fn functions() -> *const c_void {
    FUNCTIONS.as_ptr().cast()
}

/// A kind of register in which a Java value goes back to C.
trait Register: ToC {
    /// # Safety
    /// `bits` is a value of `java_type`, as an interpreter slot holds it.
    unsafe fn of(thread: &Thread, java_type: JavaType, bits: u64) -> Self;
}

impl Register for u64 {
    unsafe fn of(_: &Thread, _: JavaType, bits: u64) -> Self {
        bits
    }
}

impl Register for f64 {
    unsafe fn of(_: &Thread, _: JavaType, bits: u64) -> Self {
        f64::from_bits(bits)
    }
}

impl Register for Object {
    unsafe fn of(thread: &Thread, java_type: JavaType, bits: u64) -> Self {
        let address = if java_type == JavaType::Reference { bits as usize } else { 0 };
        // The field may have been a `Reference`'s referent.
        rjit_heap::keep_alive(address);
        // SAFETY: passed on from the caller.
        unsafe { rjit_vm::Obj::at(address) }.map(|object| thread.handle(object))
    }
}

/// A `jboolean*` that asks whether the result is a copy.
type IsCopy<'a> = Option<Out<'a, u8>>;

fn answer(question: IsCopy, is_copy: bool) {
    if let Some(out) = question {
        out.write(is_copy.into());
    }
}

/// Memory for a copy that C gives back later. It is never null, even for no elements.
fn allocate_copy<T>(thread: &mut Thread, count: usize, is_copy: IsCopy) -> JResult<*mut T> {
    answer(is_copy, true);
    // SAFETY: `malloc` takes any size.
    let memory = unsafe { libc::malloc((count * size_of::<T>()).max(1)) };
    if memory.is_null() { Err(thread.throw_out_of_memory("C heap space")) } else { Ok(memory.cast()) }
}

/// The part that `start` and `count` name, if it lies within `length`.
fn part(start: i32, count: i32, length: usize) -> Option<std::ops::Range<usize>> {
    let (start, count) = (usize::try_from(start).ok()?, usize::try_from(count).ok()?);
    (start + count <= length).then_some(start..start + count)
}

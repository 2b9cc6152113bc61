//! What `Unsafe` knows of layouts and of the machine.

use rjit_abi::layout::object::ARRAY_ELEMENTS;
use rjit_vm::{Class, Handle, JResult, Thread, errors};

use crate::builtin::Unused;
use crate::reflect::members::field_of;

/// Sets the fields of `UnsafeConstants`, whose initializer has just made them zero.
pub fn set_constants(thread: &Thread, class: &'static Class) {
    let page_size = rjit_heap::page_size() as u64;
    for (name, value) in
        [("ADDRESS_SIZE0", size_of::<usize>() as u64), ("PAGE_SIZE", page_size), ("UNALIGNED_ACCESS", 1)]
    {
        // SAFETY: these fields are primitive.
        class.field_named(name).inspect(|field| unsafe { class.mirror(thread).store_field(field, value) });
    }
}

pub fn field_offset<const STATIC: bool>(thread: &mut Thread, _: Unused, field: Handle) -> JResult<i64> {
    let field = Some(field_of(field.get(thread))).filter(|field| field.is_static() == STATIC);
    field.map(|field| field.offset().into()).ok_or_else(|| thread.throw_bare(&errors::ILLEGAL_ARGUMENT))
}

pub fn static_field_base(thread: &mut Thread, _: Unused, field: Handle) -> JResult<&'static Class> {
    field_offset::<true>(thread, Unused, field).map(|_| field_of(field.get(thread)).class())
}

pub fn named_field_offset(thread: &mut Thread, _: Unused, class: &'static Class, name: Handle) -> JResult<i64> {
    let name = name.get(thread).text().to_utf8();
    let field = class.fields().iter().find(|field| field.name() == &*name);
    field.map(|field| field.offset().into()).ok_or_else(|| thread.throw_bare(&errors::INTERNAL))
}

pub fn array_index_scale(thread: &mut Thread, _: Unused, class: &'static Class) -> JResult<i32> {
    if class.is_array() {
        Ok(1 << class.element_shift())
    } else {
        Err(thread.throw_named("java/io/InvalidClassException", class))
    }
}

pub fn array_base_offset(thread: &mut Thread, _: Unused, class: &'static Class) -> JResult<i32> {
    array_index_scale(thread, Unused, class).map(|_| ARRAY_ELEMENTS)
}

pub fn load_average(thread: &mut Thread, _: Unused, array: Handle, count: i32) -> i32 {
    let mut averages = [0.0; 3];
    // SAFETY: the array has room for the three samples.
    let count = unsafe { libc::getloadavg(averages.as_mut_ptr(), count.clamp(0, 3)) };
    array.get(thread).array().copy_from(0, &averages[..count.max(0) as usize]);
    count
}

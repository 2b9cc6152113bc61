//! Arrays and direct buffers. A critical section pins the array's region, so collections go on meanwhile.

use std::ffi::c_void;
use std::ptr::copy_nonoverlapping;

use rjit_abi::layout::object::ARRAY_ELEMENTS;
use rjit_classfile::JavaType;
use rjit_vm::{Handle, JResult, Obj, Thread, errors, known_classes, known_fields, vm};

use super::{IsCopy, allocate_copy, answer, part};
use crate::{Env, Ref};

known_classes!(DIRECT_BUFFER = "sun/nio/ch/DirectBuffer";);
known_fields! {
    ADDRESS: u64 = "java/nio/Buffer" "address";
    CAPACITY: i32 = "java/nio/Buffer" "capacity";
}

/// The modes of releasing elements, besides 0 for copying back and freeing.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

/// The elements of an array of primitives. They stay there until the next safepoint.
fn contents(array: Obj<'_>) -> *mut [u8] {
    assert!(!array.class().is_reference_array(), "expected an array of primitives, found a {}", array.class());
    let size = array.length() << array.class().element_shift();
    std::ptr::slice_from_raw_parts_mut((array.address() + ARRAY_ELEMENTS as usize) as *mut u8, size)
}

/// The same for some of the elements. Throws unless the array has them.
fn region_of(thread: &mut Thread, array: Ref, start: i32, count: i32) -> JResult<*mut [u8]> {
    let array = array.non_null(thread)?.get(thread);
    let (length, shift) = (array.length(), array.class().element_shift());
    let Some(part) = part(start, count, length) else {
        let end = i64::from(start) + i64::from(count);
        let message = match count {
            ..0 => format!("Length {count} is negative"),
            _ => format!("Array region {start}..{end} out of bounds for length {length}"),
        };
        return Err(thread.throw(&errors::ARRAY_INDEX, message));
    };
    let first = contents(array).cast::<u8>().wrapping_add(part.start << shift);
    Ok(std::ptr::slice_from_raw_parts_mut(first, part.len() << shift))
}

fn checked_index(thread: &mut Thread, array: Handle, index: i32) -> JResult<usize> {
    let length = array.get(thread).length();
    part(index, 1, length).map(|part| part.start).ok_or_else(|| thread.throw_index(index, length))
}

/// The elements of an array, which stay in place until [`unpin`].
pub fn pin(array: Obj<'_>, is_copy: IsCopy) -> *mut c_void {
    answer(is_copy, false);
    vm().heap.pin(array.address());
    contents(array).cast()
}

pub fn unpin(elements: *mut c_void) {
    vm().heap.unpin(elements as usize - ARRAY_ELEMENTS as usize);
}

pub extern "C" fn release_critical(_: Env, _: Ref, elements: *mut c_void) {
    unpin(elements);
}

pub extern "C" fn new<const LETTER: u8>(env: Env, length: i32) -> Ref {
    env.enter(|thread| {
        let class = vm().primitive_class(JavaType::of(&[LETTER])).array_class(thread)?;
        thread.new_array(class, length)
    })
}

fn direct_buffer(thread: &Thread, buffer: Ref) -> Option<Obj<'_>> {
    buffer.get(thread).filter(|buffer| DIRECT_BUFFER.if_loaded().is_some_and(|class| buffer.is_instance_of(class)))
}

crate::entries! {
    pub fn length(thread, array: Ref) -> i32 {
        Ok(array.non_null(thread)?.get(thread).length() as i32)
    }

    pub fn new_of_objects(thread, length: i32, component: Ref, initial: Ref) -> Handle {
        let class = component.class(thread)?;
        class.initialize(thread)?;
        let class = class.array_class(thread)?;
        let array = thread.new_array(class, length)?;
        if let Some(initial) = initial.get(thread) {
            let elements = array.get(thread).references();
            (0..elements.length()).for_each(|index| elements.set(index, Some(initial)));
        }
        Ok(array)
    }

    pub fn element(thread, array: Ref, index: i32) -> Option<Handle> {
        let array = array.non_null(thread)?;
        let index = checked_index(thread, array, index)?;
        Ok(array.get(thread).references().get(index).map(|element| thread.handle(element)))
    }

    pub fn set_element(thread, array: Ref, index: i32, value: Ref) {
        let array = array.non_null(thread)?;
        let index = checked_index(thread, array, index)?;
        let (array, value) = (array.get(thread), value.get(thread));
        if let Some(value) = value.filter(|_| !array.references().admits(value)) {
            let inner = "[]".repeat(array.class().name().iter().take_while(|&&byte| byte == b'[').count() - 1);
            let (class, element) = (value.class(), array.class().element());
            let message = format!("type mismatch: can not store {class} to {element}[{index}]{inner}");
            return Err(thread.throw(&errors::ARRAY_STORE, message));
        }
        array.references().set(index, value);
        Ok(())
    }

    pub fn elements(thread, array: Ref, is_copy: IsCopy) -> *mut u8 {
        let array = array.non_null(thread)?;
        let size = contents(array.get(thread)).len();
        let copy = allocate_copy(thread, size, is_copy)?;
        // SAFETY: both hold `size` bytes.
        unsafe { copy_nonoverlapping(contents(array.get(thread)).cast(), copy, size) };
        Ok(copy)
    }

    pub fn release_elements(thread, array: Ref, copy: *mut u8, mode: i32) {
        if mode != ABORT {
            let contents = contents(array.non_null(thread)?.get(thread));
            // SAFETY: `elements` made the copy from this array.
            unsafe { copy_nonoverlapping(copy, contents.cast(), contents.len()) };
        }
        if mode != COMMIT {
            // SAFETY: it came from `malloc`, and C gives it up.
            unsafe { libc::free(copy.cast()) };
        }
        Ok(())
    }

    pub fn region(thread, array: Ref, start: i32, count: i32, buffer: *mut u8) {
        // SAFETY: C passes room for `count` elements.
        region_of(thread, array, start, count).map(|part| unsafe { copy_nonoverlapping(part.cast(), buffer, part.len()) })
    }

    pub fn set_region(thread, array: Ref, start: i32, count: i32, buffer: *const u8) {
        // SAFETY: C passes `count` elements, which may be those of a pinned array.
        region_of(thread, array, start, count).map(|part| unsafe { std::ptr::copy(buffer, part.cast(), part.len()) })
    }

    pub fn critical(thread, array: Ref, is_copy: IsCopy) -> *mut c_void {
        Ok(pin(array.non_null(thread)?.get(thread), is_copy))
    }

    pub fn new_direct_buffer(thread, address: i64, capacity: i64) -> Handle {
        rjit_vm::release::new_direct_buffer(thread, address, capacity)
    }

    pub fn direct_buffer_address(thread, buffer: Ref) -> u64 {
        Ok(direct_buffer(thread, buffer).map_or(0, |buffer| buffer.get(&ADDRESS)))
    }

    pub fn direct_buffer_capacity(thread, buffer: Ref) -> i64 {
        Ok(direct_buffer(thread, buffer).map_or(-1, |buffer| buffer.get(&CAPACITY).into()))
    }
}

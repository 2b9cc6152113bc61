//! `Unsafe`'s reads and writes. A place is an object and an offset in it, or null and an address.
//!
//! The class library, or a program that has got hold of `Unsafe`, answers for every place being valid.
//! That is the safety argument of each block here. No safepoint comes between forming an address and using it.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use rjit_heap::fenced;
use rjit_vm::object::address_or_null;
use rjit_vm::{Handle, Obj, Thread};

use crate::builtin::{Returned, Unused};

#[inline(always)]
fn address(thread: &Thread, object: Option<Handle>) -> usize {
    address_or_null(object.map(|object| object.get(thread)))
}

#[inline(always)]
fn place<T>(thread: &Thread, base: Option<Handle>, offset: i64) -> *mut T {
    address(thread, base).wrapping_add(offset as usize) as *mut T
}

pub fn get<T>(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64) -> T {
    // SAFETY: see the module's header.
    unsafe { place::<T>(thread, base, offset).read_unaligned() }
}

pub fn put<T>(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, value: T) {
    // SAFETY: see the module's header.
    unsafe { place::<T>(thread, base, offset).write_unaligned(value) }
}

pub fn get_volatile<T>(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64) -> T {
    // SAFETY: see the module's header.
    let value = unsafe { place::<T>(thread, base, offset).read_volatile() };
    fence(Acquire);
    value
}

pub fn put_release<T>(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, value: T) {
    fence(Release);
    // SAFETY: see the module's header.
    unsafe { place::<T>(thread, base, offset).write_volatile(value) }
}

pub fn put_volatile<T>(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, value: T) {
    put_release(thread, Unused, base, offset, value);
    fence(SeqCst);
}

pub fn get_boolean(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64) -> bool {
    get_volatile::<u8>(thread, Unused, base, offset) != 0
}

macro_rules! atomics {
    ($($module:ident: $type:ty, $atomic:ty;)*) => {$(
        pub mod $module {
            use super::*;

            fn cell(thread: &Thread, base: Option<Handle>, offset: i64) -> &$atomic {
                // SAFETY: see the header of the enclosing module.
                unsafe { <$atomic>::from_ptr(place(thread, base, offset)) }
            }

            pub fn compare_and_exchange(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, expected: $type, value: $type) -> $type {
                fenced(cell(thread, base, offset).compare_exchange(expected, value, SeqCst, SeqCst)).unwrap_or_else(|found| found)
            }

            pub fn compare_and_set(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, expected: $type, value: $type) -> bool {
                compare_and_exchange(thread, Unused, base, offset, expected, value) == expected
            }

            pub fn add(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, amount: $type) -> $type {
                fenced(cell(thread, base, offset).fetch_add(amount, SeqCst))
            }

            pub fn swap(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, value: $type) -> $type {
                fenced(cell(thread, base, offset).swap(value, SeqCst))
            }
        }
    )*};
}

atomics! {
    int: i32, AtomicI32;
    long: i64, AtomicI64;
}

pub mod reference {
    use super::*;

    fn slot(thread: &Thread, base: Handle, offset: i64) -> usize {
        place::<u32>(thread, Some(base), offset) as usize
    }

    /// The field may be a reference's referent, so the collector is told.
    pub fn get(thread: &mut Thread, _: Unused, base: Handle, offset: i64) -> Returned {
        // SAFETY: see the header of the enclosing module.
        let object = unsafe { Obj::at(rjit_heap::load_referent(slot(thread, base, offset))) };
        fence(Acquire);
        object.into()
    }

    pub fn put(thread: &mut Thread, _: Unused, base: Handle, offset: i64, value: Option<Handle>) {
        fence(Release);
        // SAFETY: see the header of the enclosing module.
        unsafe { rjit_heap::store_reference(slot(thread, base, offset), address(thread, value)) }
    }

    pub fn swap(thread: &mut Thread, _: Unused, base: Handle, offset: i64, value: Option<Handle>) -> Returned {
        // SAFETY: see the header of the enclosing module.
        unsafe { Obj::at(rjit_heap::swap_reference(slot(thread, base, offset), address(thread, value))) }.into()
    }

    pub fn put_volatile(thread: &mut Thread, _: Unused, base: Handle, offset: i64, value: Option<Handle>) {
        swap(thread, Unused, base, offset, value);
    }

    fn exchange(
        thread: &Thread,
        base: Handle,
        offset: i64,
        expected: Option<Handle>,
        value: Option<Handle>,
    ) -> Option<Obj<'_>> {
        let (slot, expected, value) = (slot(thread, base, offset), address(thread, expected), address(thread, value));
        // SAFETY: see the header of the enclosing module.
        unsafe { Obj::at(rjit_heap::compare_and_exchange_reference(slot, expected, value)) }
    }

    pub fn compare_and_exchange(
        thread: &mut Thread,
        _: Unused,
        base: Handle,
        offset: i64,
        expected: Option<Handle>,
        value: Option<Handle>,
    ) -> Returned {
        exchange(thread, base, offset, expected, value).into()
    }

    pub fn compare_and_set(
        thread: &mut Thread,
        _: Unused,
        base: Handle,
        offset: i64,
        expected: Option<Handle>,
        value: Option<Handle>,
    ) -> bool {
        address_or_null(exchange(thread, base, offset, expected, value)) == address(thread, expected)
    }
}

pub fn allocate_memory(_: &mut Thread, _: Unused, size: i64) -> i64 {
    // SAFETY: `malloc` takes any size.
    unsafe { libc::malloc(size as usize) as i64 }
}

pub fn reallocate_memory(_: &mut Thread, _: Unused, block: i64, size: i64) -> i64 {
    // SAFETY: see the module's header.
    unsafe { libc::realloc(block as *mut _, size as usize) as i64 }
}

pub fn free_memory(_: &mut Thread, _: Unused, block: i64) {
    // SAFETY: see the module's header.
    unsafe { libc::free(block as *mut _) }
}

pub fn set_memory(thread: &mut Thread, _: Unused, base: Option<Handle>, offset: i64, size: i64, value: i8) {
    // SAFETY: see the module's header.
    unsafe { place::<u8>(thread, base, offset).write_bytes(value as u8, size as usize) }
}

pub fn copy_memory(
    thread: &mut Thread,
    _: Unused,
    from: Option<Handle>,
    start: i64,
    to: Option<Handle>,
    at: i64,
    size: i64,
) {
    // SAFETY: see the module's header.
    unsafe { std::ptr::copy(place::<u8>(thread, from, start), place(thread, to, at), size as usize) }
}

#[allow(clippy::too_many_arguments, reason = "the class library declares them")]
pub fn copy_swapping(
    thread: &mut Thread,
    _: Unused,
    from: Option<Handle>,
    start: i64,
    to: Option<Handle>,
    at: i64,
    size: i64,
    width: i64,
) {
    fn swap_each<const WIDTH: usize>(bytes: &mut [u8], swap: impl Fn([u8; WIDTH]) -> [u8; WIDTH]) {
        bytes.as_chunks_mut().0.iter_mut().for_each(|element| *element = swap(*element));
    }
    copy_memory(thread, Unused, from, start, to, at, size);
    // SAFETY: see the module's header.
    let bytes = unsafe { std::slice::from_raw_parts_mut(place(thread, to, at), size as usize) };
    match width {
        2 => swap_each(bytes, |it| u16::from_le_bytes(it).to_be_bytes()),
        4 => swap_each(bytes, |it| u32::from_le_bytes(it).to_be_bytes()),
        _ => swap_each(bytes, |it| u64::from_le_bytes(it).to_be_bytes()),
    }
}

/// `ArraysSupport.vectorizedMismatch`: the index of the first elements that differ, or -1.
pub fn mismatch(
    thread: &mut Thread,
    a: Option<Handle>,
    a_start: i64,
    b: Option<Handle>,
    b_start: i64,
    count: i32,
    shift: i32,
) -> i32 {
    // SAFETY: see the module's header.
    let bytes = |base, start| unsafe {
        std::slice::from_raw_parts(place::<u8>(thread, base, start), (count as usize) << shift)
    };
    rjit_vm::intrinsics::mismatch(bytes(a, a_start), bytes(b, b_start)).map_or(-1, |index| (index >> shift) as i32)
}

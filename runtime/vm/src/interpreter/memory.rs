//! Handlers that read, write, test and make objects.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use rjit_abi::layout::{object, profile};
use rjit_classfile::JavaType;

use super::control::by_flags;
use super::op::{A, B, DST, Handler, NARROW, WIDE, X, Y, cell, count, handlers, second};
use super::slow;
use crate::{Class, metadata};

/// How a field or element holds its value. Accesses are volatile in Rust's sense, as threads may race.
trait Stored {
    const SIZE: usize;

    /// # Safety
    /// For both: such a value is at `address`.
    unsafe fn load(address: usize, shift: u32) -> u64;
    unsafe fn store(address: usize, value: u64);
}

macro_rules! stored {
    ($($name:ident: $type:ty, $mask:expr;)*) => {$(
        struct $name;

        impl Stored for $name {
            const SIZE: usize = size_of::<$type>();

            #[inline(always)]
            unsafe fn load(address: usize, _: u32) -> u64 {
                // SAFETY: passed on from the caller.
                unsafe { (address as *const $type).read_volatile() as u64 }
            }

            #[inline(always)]
            unsafe fn store(address: usize, value: u64) {
                // SAFETY: passed on from the caller.
                unsafe { (address as *mut $type).write_volatile(value as $type & $mask) }
            }
        }
    )*};
}

stored! { Boolean: u8, 1; Byte: i8, !0; Char: u16, !0; Short: i16, !0; Word: u32, !0; DoubleWord: i64, !0; }

struct Reference;

impl Stored for Reference {
    const SIZE: usize = 4;

    #[inline(always)]
    unsafe fn load(address: usize, shift: u32) -> u64 {
        // SAFETY: passed on from the caller.
        unsafe { Word::load(address, shift) << (shift & 63) }
    }

    #[inline(always)]
    unsafe fn store(address: usize, value: u64) {
        // SAFETY: passed on from the caller.
        unsafe { rjit_heap::store_reference(address, value as usize) }
    }
}

/// `Reference.referent`, which concurrent marking must hear about when the program reads it.
struct Referent;

impl Stored for Referent {
    const SIZE: usize = 4;

    unsafe fn load(address: usize, _: u32) -> u64 {
        // SAFETY: passed on from the caller.
        unsafe { rjit_heap::load_referent(address) as u64 }
    }

    unsafe fn store(address: usize, value: u64) {
        // SAFETY: passed on from the caller.
        unsafe { Reference::store(address, value) }
    }
}

macro_rules! by_type {
    ($java_type:expr, $stored:ident => $handler:expr) => {
        match $java_type {
            JavaType::Boolean => by_type!(@ Boolean, $stored => $handler),
            JavaType::Byte => by_type!(@ Byte, $stored => $handler),
            JavaType::Char => by_type!(@ Char, $stored => $handler),
            JavaType::Short => by_type!(@ Short, $stored => $handler),
            JavaType::Int | JavaType::Float => by_type!(@ Word, $stored => $handler),
            JavaType::Long | JavaType::Double => by_type!(@ DoubleWord, $stored => $handler),
            JavaType::Reference | JavaType::Void => by_type!(@ Reference, $stored => $handler),
        }
    };
    (@ $type:ty, $stored:ident => $handler:expr) => {{
        type $stored = $type;
        $handler
    }};
}

/// # Safety
/// `object` is an object's address.
#[inline(always)]
pub(super) unsafe fn class_of(object: usize) -> &'static Class {
    // SAFETY: passed on from the caller.
    unsafe { metadata::at(*(object as *const u32)) }
}

/// # Safety
/// `array` is 0 or an array's address.
#[inline(always)]
unsafe fn element<S: Stored>(array: usize, index: i32) -> Option<usize> {
    // SAFETY: passed on from the caller.
    let is_inside = array != 0 && (index as u32) < unsafe { *((array + object::ARRAY_LENGTH as usize) as *const u32) };
    is_inside.then(|| array + object::ARRAY_ELEMENTS as usize + index as u32 as usize * S::SIZE)
}

/// Counts an object or null at a site with type cells, for compiled code.
///
/// # Safety
/// `cells` is the address of such a site's, and `object` is a reference.
pub unsafe extern "C" fn record_object(cells: u32, object: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        match object {
            0 => cell(cells, profile::NULL_SEEN).store(1, Relaxed),
            _ => record_class(cells, class_of(object)),
        }
    }
}

/// Counts a class at a site with type cells.
///
/// # Safety
/// `cells` is the address of such a site's.
#[inline(always)]
pub(super) unsafe fn record_class(cells: u32, class: &Class) {
    // SAFETY: passed on from the caller.
    let cell = |index| unsafe { cell(cells, index) };
    for (seen, times) in [(profile::FIRST_CLASS, profile::FIRST_COUNT), (profile::SECOND_CLASS, profile::SECOND_COUNT)]
    {
        let earlier = cell(seen).load(Relaxed);
        if earlier != class.address() {
            if earlier != 0 {
                continue;
            }
            cell(seen).store(class.address(), Relaxed);
        }
        count(cell(times), 1);
        return;
    }
    // Code that runs only a few times leaves the crowds' pages untouched.
    if count(cell(profile::OTHER_COUNT), 1) > 8 {
        crate::profile::crowds::count(cells, class.address());
    }
}

handlers! {
    fn load_element[S: Stored, const IMMEDIATE: bool](op, slots, thread, shift) {
        let Some(address) = element::<S>(slots.get(op.half(A)), second::<i32, IMMEDIATE>(op, slots)) else {
            hand_to!(slow::refuse_element::<IMMEDIATE>)
        };
        slots.set(op.half(DST), S::load(address, shift));
        next!(op.plus(NARROW))
    }

    /// `dst` is the value, as for every store.
    fn store_element[S: Stored, const IMMEDIATE: bool](op, slots, thread, shift) {
        let (array, mut value) = (slots.get(op.half(A)), slots.get::<u64>(op.half(DST)));
        let Some(address) = element::<S>(array, second::<i32, IMMEDIATE>(op, slots)) else {
            hand_to!(slow::refuse_element::<IMMEDIATE>)
        };
        if S::SIZE == 1 && class_of(array).component().is_some_and(|component| component.java_type() == JavaType::Boolean) {
            value &= 1;
        }
        S::store(address, value);
        next!(op.plus(NARROW))
    }

    fn store_reference_element[const IMMEDIATE: bool](op, slots, thread, shift) {
        let (array, value) = (slots.get(op.half(A)), slots.get::<usize>(op.half(DST)));
        let Some(address) = element::<Reference>(array, second::<i32, IMMEDIATE>(op, slots)) else {
            hand_to!(slow::refuse_element::<IMMEDIATE>)
        };
        if value != 0 && !class_of(value).is_subtype_of(class_of(array).component().unwrap_unchecked()) {
            hand_to!(slow::refuse_element::<IMMEDIATE>)
        }
        Reference::store(address, value as u64);
        next!(op.plus(NARROW))
    }

    pub(super) fn array_length(op, slots, thread, shift) {
        let array: usize = slots.get(op.half(A));
        if array == 0 {
            hand_to!(slow::null_pointer)
        }
        slots.set(op.half(DST), Word::load(array + object::ARRAY_LENGTH as usize, shift));
        next!(op.plus(NARROW))
    }

    /// `b` is the field's offset. A static field's operation is wide, with the root of its mirror in `x`.
    fn get_field[S: Stored, const IS_STATIC: bool, const IS_VOLATILE: bool](op, slots, thread, shift) {
        let object = if IS_STATIC { *(op.word(X) as usize as *const usize) } else { slots.get(op.half(A)) };
        if !IS_STATIC && object == 0 {
            hand_to!(slow::null_pointer)
        }
        slots.set(op.half(DST), S::load(object + op.word(B) as usize, shift));
        if IS_VOLATILE {
            fence(std::sync::atomic::Ordering::Acquire);
        }
        next!(op.plus(if IS_STATIC { WIDE } else { NARROW }))
    }

    fn put_field[S: Stored, const IS_STATIC: bool, const IS_VOLATILE: bool](op, slots, thread, shift) {
        let object = if IS_STATIC { *(op.word(X) as usize as *const usize) } else { slots.get(op.half(A)) };
        if !IS_STATIC && object == 0 {
            hand_to!(slow::null_pointer)
        }
        if IS_VOLATILE {
            fence(Release);
        }
        S::store(object + op.word(B) as usize, slots.get(op.half(DST)));
        if IS_VOLATILE {
            fence(SeqCst);
        }
        next!(op.plus(if IS_STATIC { WIDE } else { NARROW }))
    }

    /// `b` is a root.
    pub(super) fn load_root(op, slots, thread, shift) {
        slots.set(op.half(DST), *(op.word(B) as usize as *const usize));
        next!(op.plus(WIDE))
    }

    /// `checkcast`, or else `instanceof`. `b` is the class.
    fn test_type[const IS_CAST: bool, const PROFILED: bool](op, slots, thread, shift) {
        let object: usize = slots.get(op.half(A));
        let passes = if object == 0 {
            if PROFILED {
                cell(op.word(Y), profile::NULL_SEEN).store(1, Relaxed);
            }
            IS_CAST
        } else {
            if PROFILED {
                record_class(op.word(Y), class_of(object));
            }
            class_of(object).is_subtype_of(metadata::at(op.word(B)))
        };
        if !IS_CAST {
            slots.set(op.half(DST), u64::from(passes));
        } else if !passes {
            hand_to!(slow::refuse_cast)
        }
        next!(op.plus(WIDE))
    }

    /// Null passes without loading the class.
    fn test_unresolved_type[const IS_CAST: bool, const PROFILED: bool](op, slots, thread, shift) {
        if slots.get::<usize>(op.half(A)) == 0 {
            hand_to!(test_type::<IS_CAST, PROFILED>)
        }
        hand_to!(slow::execute)
    }

    /// `b` is the class, and for an array `a` is the length.
    pub(super) fn allocate[const IS_ARRAY: bool](op, slots, thread, shift) {
        let class: &Class = metadata::at(op.word(B));
        // A negative length is too large for any buffer.
        let length = if IS_ARRAY { slots.get::<i32>(op.half(A)) as u32 } else { 0 };
        let size = if IS_ARRAY { rjit_heap::array_size(class.element_shift(), length as usize) } else { class.instance_size() as usize };
        let Some(object) = thread.tlab.allocate(size) else { hand_to!(slow::allocate) };
        if IS_ARRAY {
            Word::store(object + object::ARRAY_LENGTH as usize, length.into());
        }
        Word::store(object, class.address().into());
        slots.set(op.half(DST), object);
        next!(op.plus(NARROW))
    }
}

pub(super) fn array_load(element: JavaType, is_constant: bool) -> Handler {
    by_type!(element, S => if is_constant { load_element::<S, true> } else { load_element::<S, false> })
}

pub(super) fn array_store(element: JavaType, is_constant: bool) -> Handler {
    match (element, is_constant) {
        (JavaType::Reference, true) => store_reference_element::<true>,
        (JavaType::Reference, false) => store_reference_element::<false>,
        _ => by_type!(element, S => if is_constant { store_element::<S, true> } else { store_element::<S, false> }),
    }
}

pub(super) fn field_access(field: &crate::Field, is_put: bool) -> Handler {
    let (is_static, is_volatile) = (field.is_static(), field.is_volatile());
    match is_put {
        false if field.name() == b"referent" && field.class().is_boot_class("java/lang/ref/Reference") => {
            get_field::<Referent, false, false>
        }
        true => by_type!(field.java_type(), S => by_flags!(put_field<S>, is_static, is_volatile)),
        false => by_type!(field.java_type(), S => by_flags!(get_field<S>, is_static, is_volatile)),
    }
}

pub(super) fn type_test(is_cast: bool, is_profiled: bool) -> Handler {
    by_flags!(test_type, is_cast, is_profiled)
}

pub(super) fn unresolved_type_test(is_cast: bool, is_profiled: bool) -> Handler {
    by_flags!(test_unresolved_type, is_cast, is_profiled)
}

//! Strings, as UTF-16 and as modified UTF-8. Copies end in a zero, which C code relies on.

use std::ffi::c_void;
use std::ops::Range;

use rjit_classfile::mutf8;
use rjit_vm::known::Reference;
use rjit_vm::object::string::Text;
use rjit_vm::{Handle, JResult, Obj, Thread, known_classes, known_fields};

use super::{IsCopy, allocate_copy, arrays, part};
use crate::{CText, Env, Ref};

known_classes!(STRING_INDEX = "java/lang/StringIndexOutOfBoundsException";);
known_fields!(VALUE: Reference = "java/lang/String" "value";);

/// # Safety
/// `buffer` has room for the items.
unsafe fn fill<T>(buffer: *mut T, items: impl Iterator<Item = T>) {
    // SAFETY: passed on from the caller.
    items.enumerate().for_each(|(index, item)| unsafe { buffer.add(index).write(item) });
}

fn region_of(thread: &mut Thread, string: Ref, start: i32, count: i32) -> JResult<(Handle, Range<usize>)> {
    let string = string.non_null(thread)?;
    let part = part(start, count, string.get(thread).text().length());
    part.map(|part| (string, part)).ok_or_else(|| thread.throw_bare(&STRING_INDEX))
}

fn copy_units(thread: &mut Thread, string: Handle, is_copy: IsCopy) -> JResult<*mut u16> {
    let length = string.get(thread).text().length();
    let copy = allocate_copy(thread, length + 1, is_copy)?;
    // SAFETY: there is room for the units and a zero.
    unsafe { fill(copy, string.get(thread).text().units().chain([0])) };
    Ok(copy)
}

/// The array of a string that is stored as UTF-16.
fn wide_array(string: Obj<'_>) -> Option<Obj<'_>> {
    string.reference(&VALUE).filter(|bytes| bytes.length() > string.text().length())
}

pub unsafe extern "C" fn release(_: Env, _: Ref, copy: *mut c_void) {
    // SAFETY: it came from `malloc`, and C gives it up.
    unsafe { libc::free(copy) }
}

crate::entries! {
    pub fn new(thread, units: *const u16, length: i32) -> Handle {
        // SAFETY: C passes that many units.
        let units = if length > 0 { unsafe { std::slice::from_raw_parts(units, length as usize) } } else { &[] };
        thread.new_string(Text::from_utf16(units))
    }

    pub fn new_utf(thread, text: CText) -> Option<Handle> {
        text.to_java(thread)
    }

    pub fn length(thread, string: Ref) -> i32 {
        Ok(string.non_null(thread)?.get(thread).text().length() as i32)
    }

    pub fn utf_length(thread, string: Ref) -> i32 {
        Ok(encoded_length(thread, string)?.try_into().unwrap_or(i32::MAX))
    }

    pub fn long_utf_length(thread, string: Ref) -> i64 {
        Ok(encoded_length(thread, string)? as i64)
    }

    pub fn chars(thread, string: Ref, is_copy: IsCopy) -> *mut u16 {
        let string = string.non_null(thread)?;
        copy_units(thread, string, is_copy)
    }

    pub fn utf_chars(thread, string: Ref, is_copy: IsCopy) -> *mut u8 {
        let bytes = string.non_null(thread)?.get(thread).text().to_utf8().into_owned();
        let copy = allocate_copy(thread, bytes.len() + 1, is_copy)?;
        // SAFETY: there is room for the bytes and a zero.
        unsafe { fill(copy, bytes.iter().copied().chain([0])) };
        Ok(copy)
    }

    pub fn region(thread, string: Ref, start: i32, count: i32, buffer: *mut u16) {
        let (string, part) = region_of(thread, string, start, count)?;
        let text = string.get(thread).text();
        // SAFETY: C passes room for `count` units.
        unsafe { fill(buffer, part.map(|index| text.unit(index))) };
        Ok(())
    }

    pub fn utf_region(thread, string: Ref, start: i32, count: i32, buffer: *mut u8) {
        let (string, part) = region_of(thread, string, start, count)?;
        let text = string.get(thread).text();
        if !buffer.is_null() {
            // SAFETY: C passes room for the encoded units and a zero.
            unsafe { fill(buffer, mutf8::from_units(part.map(|index| text.unit(index))).into_iter().chain([0])) };
        }
        Ok(())
    }

    pub fn critical(thread, string: Ref, is_copy: IsCopy) -> *mut u16 {
        let string = string.non_null(thread)?;
        match wide_array(string.get(thread)) {
            Some(array) => Ok(arrays::pin(array, is_copy).cast()),
            None => copy_units(thread, string, is_copy),
        }
    }

    pub fn release_critical(thread, string: Ref, units: *mut c_void) {
        match wide_array(string.non_null(thread)?.get(thread)) {
            Some(_) => arrays::unpin(units),
            // SAFETY: `critical` made a copy of this string, and C gives it up.
            None => unsafe { libc::free(units) },
        }
        Ok(())
    }
}

fn encoded_length(thread: &mut rjit_vm::Thread, string: Ref) -> rjit_vm::JResult<usize> {
    Ok(string.non_null(thread)?.get(thread).text().units().map(mutf8::encoded_len).sum())
}

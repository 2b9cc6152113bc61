//! Reading and writing references in the heap, with the barriers: the snapshot barrier before a store, and the card
//! mark after it. Each function needs a thread that a collection would wait for.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::cards::dirty_cards;
use crate::object::{SLOT_SIZE, Slot, Slots, compress, decompress};
use crate::snapshot::{self, keep_alive};

/// # Safety
/// `slot` is the address of a reference field or element of a live object.
#[inline(always)]
pub unsafe fn load_reference(slot: usize) -> usize {
    // SAFETY: by the contract.
    unsafe { Slot::at(slot) }.load()
}

/// For `Reference.referent`, when the program gets to keep the result.
///
/// # Safety
/// As for [`load_reference`].
#[inline(always)]
pub unsafe fn load_referent(slot: usize) -> usize {
    // SAFETY: by the contract.
    let referent = unsafe { load_reference(slot) };
    keep_alive(referent);
    referent
}

/// # Safety
/// As for [`load_reference`], and `value` is null or a live object.
#[inline(always)]
pub unsafe fn store_reference(slot: usize, value: usize) {
    // SAFETY: by the contract.
    let slot = unsafe { Slot::at(slot) };
    if snapshot::is_on() {
        snapshot::log(slot.load());
    }
    // The store may publish an object, whose header and final fields must be seen first.
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    slot.store_and_dirty(value);
}

/// Keeps the atomic operation that gave `result` ahead of later loads. Java's volatile loads are plain ones followed by
/// a fence, which on aarch64 could pass an exclusive store.
#[inline(always)]
pub fn fenced<T>(result: T) -> T {
    if cfg!(target_arch = "aarch64") {
        std::sync::atomic::fence(SeqCst);
    }
    result
}

/// Stores `value` and returns what was there, sequentially consistent. It also serves as a volatile store.
///
/// # Safety
/// As for [`store_reference`].
#[inline]
pub unsafe fn swap_reference(slot: usize, value: usize) -> usize {
    // SAFETY: by the contract.
    let slot = unsafe { Slot::at(slot) };
    let previous = decompress(fenced(slot.cell().swap(compress(value), SeqCst)));
    keep_alive(previous);
    slot.dirty_card();
    previous
}

/// Stores `value` if the slot holds `expected`, and returns what it held, sequentially consistent.
///
/// # Safety
/// As for [`store_reference`].
#[inline]
pub unsafe fn compare_and_exchange_reference(slot: usize, expected: usize, value: usize) -> usize {
    // SAFETY: by the contract.
    let slot = unsafe { Slot::at(slot) };
    if let Err(found) = fenced(slot.cell().compare_exchange(compress(expected), compress(value), SeqCst, SeqCst)) {
        return decompress(found);
    }
    keep_alive(expected);
    slot.dirty_card();
    expected
}

/// The snapshot barrier for `count` slots that are about to be overwritten in bulk. Follow with `dirty_cards`.
///
/// # Safety
/// They are elements of a live array.
#[inline]
pub unsafe fn before_overwriting(start: usize, count: usize) {
    if snapshot::is_on() {
        // SAFETY: by the contract.
        unsafe { Slots::at(start..start + count * SLOT_SIZE) }.iter().for_each(|slot| snapshot::log(slot.load()));
    }
}

/// Copies `count` references between arrays. The two runs may overlap.
///
/// # Safety
/// Both runs are elements of live arrays.
#[inline]
pub unsafe fn copy_references(to: usize, from: usize, count: usize) {
    // The copy may publish new objects.
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    // SAFETY: by the contract. The C library moves aligned words whole, so no reader sees half a reference.
    unsafe {
        before_overwriting(to, count);
        (to as *mut u32).copy_from(from as *const u32, count);
        dirty_cards(to, count * SLOT_SIZE);
    }
}

/// Copies references up to the first that `admits` refuses, and says whether that was all of them. Each is read once.
///
/// # Safety
/// Both runs are elements of live arrays, and do not overlap.
#[inline]
pub unsafe fn copy_references_while(to: usize, from: usize, count: usize, admits: impl Fn(usize) -> bool) -> bool {
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    // SAFETY: by the contract. The barriers do no harm to the slots that keep their values.
    unsafe {
        before_overwriting(to, count);
        let is_whole = (0..count).all(|index| {
            let [target, source] = [to, from].map(|start| Slot::at(start + index * SLOT_SIZE));
            let value = source.cell().load(Relaxed);
            admits(decompress(value)).then(|| target.cell().store(value, Relaxed)).is_some()
        });
        dirty_cards(to, count * SLOT_SIZE);
        is_whole
    }
}

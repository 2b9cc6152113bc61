//! `-XX:+UseStringDeduplication`: old strings with equal bytes come to share one array.
//!
//! A string is looked at when it is promoted, and in each full collection. The arrays seen so far are held weakly.

use std::ops::Range;

use rjit_abi::layout::object::{ARRAY_ELEMENTS, ARRAY_LENGTH};

use crate::bitmap::Bitmap;
use crate::object::Object;
use crate::region::RegionId;
use crate::{WeakTable, load_reference, store_reference};

/// The class `java.lang.String`, and the offset of its `value`.
#[derive(Clone, Copy, Debug)]
pub struct StringLayout {
    pub class: u32,
    pub value: u32,
}

#[derive(Default)]
pub(crate) struct Deduplicator {
    arrays: WeakTable,
}

/// # Safety
/// `array` is a string's value, and does not move while the result is in use.
unsafe fn bytes<'a>(array: usize) -> &'a [u8] {
    // SAFETY: a string's value is an array of bytes that never change.
    unsafe {
        let length = ((array + ARRAY_LENGTH as usize) as *const u32).read();
        std::slice::from_raw_parts((array + ARRAY_ELEMENTS as usize) as *const u8, length as usize)
    }
}

impl Deduplicator {
    /// Looks at the strings that start in these cards of the old generation, at the end of a pause.
    pub fn visit(&mut self, layout: StringLayout, starts: Bitmap, cards: Range<usize>) {
        starts.for_each(cards, |address| {
            // SAFETY: the bitmap has a bit for each old object, and a string has a value slot. Nothing is moving.
            unsafe {
                if Object::at(address).class() == layout.class {
                    self.share(address + layout.value as usize);
                }
            }
        });
    }

    /// # Safety
    /// `slot` is a string's `value`, and nothing is moving.
    unsafe fn share(&mut self, slot: usize) {
        // SAFETY: by the contract, and the table holds only the values of strings.
        unsafe {
            let array = load_reference(slot);
            // The string may be under construction, or native code may hold its bytes.
            if array == 0 || RegionId::of(array).is_pinned() {
                return;
            }
            let hash = xxhash_rust::xxh3::xxh3_64(bytes(array)) as u32;
            let is_equal = |other: usize| other == array || (other != 0 && bytes(other) == bytes(array));
            match self.arrays.find(hash, |root| is_equal(root.peek())) {
                Some(root) if root.peek() == array => {}
                Some(root) => store_reference(slot, root.get()),
                None => self.arrays.insert(hash, array),
            }
        }
    }
}

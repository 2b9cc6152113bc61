//! A thread's own piece of eden. It is zeroed a little ahead of use, so that new objects are already in the cache.

use std::mem::offset_of;
use std::ops::Range;

use rjit_abi::layout::thread::{TLAB_END, TLAB_TOP};

use crate::memory::{self, KB};

const ZEROING_STEP: usize = 2 * KB;
const FIRST_SIZE: usize = 2 * KB;

/// A thread-local allocation buffer. The memory from `top` to `end` is zero.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Tlab {
    pub top: usize,
    pub end: usize,
    /// The end of the piece, of which the part past `end` is not zeroed yet.
    limit: usize,
    /// The bytes that this thread has allocated, less `top`, wrapping.
    allocated_bias: u64,
    /// The size of the last piece. It doubles with each refill, and shrinks at each collection.
    last_size: usize,
}

const _: () = assert!(offset_of!(Tlab, end) - offset_of!(Tlab, top) == (TLAB_END - TLAB_TOP) as usize);

impl Tlab {
    /// Takes `size` zeroed bytes. `size` is aligned. On `None`, call `Heap::allocate_slow`.
    #[inline(always)]
    pub fn allocate(&mut self, size: usize) -> Option<usize> {
        let object = self.top;
        (size <= self.end - object).then(|| {
            self.top += size;
            object
        })
    }

    /// All that this thread has ever allocated.
    pub fn allocated_bytes(&self) -> u64 {
        self.allocated_bias.wrapping_add(self.top as u64)
    }

    pub(crate) fn count_outside(&mut self, size: usize) {
        self.allocated_bias = self.allocated_bias.wrapping_add(size as u64);
    }

    /// Allocates from the part of the piece that is not zeroed yet.
    #[inline]
    pub(crate) fn advance(&mut self, size: usize) -> Option<usize> {
        if size > self.limit - self.top {
            return None;
        }
        let end = (self.top + size).max(self.end + ZEROING_STEP).min(self.limit);
        // SAFETY: the piece is this thread's own, and holds no object past `end`.
        unsafe { memory::zero(self.end..end) };
        self.end = end;
        // Memory arrives two steps before it is zeroed.
        memory::prefetch_all(end + ZEROING_STEP..end + 2 * ZEROING_STEP);
        self.allocate(size)
    }

    pub(crate) fn unused(&self) -> Range<usize> {
        self.top..self.limit
    }

    pub(crate) fn next_size(&mut self, at_most: usize) -> usize {
        self.last_size = (2 * self.last_size).min(at_most).max(FIRST_SIZE);
        self.last_size
    }

    pub(crate) fn refill(&mut self, piece: Range<usize>) {
        self.allocated_bias = self.allocated_bytes().wrapping_sub(piece.start as u64);
        (self.top, self.end, self.limit) = (piece.start, piece.start, piece.end);
    }

    /// Gives up the piece, and returns what was unused of it.
    pub(crate) fn retire(&mut self) -> Range<usize> {
        let unused = self.unused();
        self.refill(0..0);
        self.last_size = (self.last_size / 4).next_multiple_of(FIRST_SIZE / 2);
        unused
    }
}

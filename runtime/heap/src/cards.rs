//! The card table: a byte for each 512 bytes of the heap and of the root slots, set by every reference store.
//!
//! Invariant: a slot of an old object that refers to a young one lies in a dirty card, or belongs to an
//! instance that starts in one. The cards of young and free regions mean nothing.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use rjit_abi::layout::space::{CARD_SHIFT, CARD_TABLE, DIRTY_CARD};

use crate::memory;

pub(crate) const CARD_SIZE: usize = 1 << CARD_SHIFT;

/// Where the card of `address` is.
#[inline(always)]
pub(crate) const fn card_address(address: usize) -> usize {
    CARD_TABLE + (address >> CARD_SHIFT)
}

/// The write barrier, for after a reference is stored at `slot`.
///
/// # Safety
/// `slot` lies in the heap.
#[inline(always)]
pub unsafe fn dirty_card(slot: usize) {
    // SAFETY: the table covers the heap.
    let card = unsafe { AtomicU8::from_ptr(card_address(slot) as *mut u8) };
    // Threads that store near each other would otherwise fight for the card's cache line.
    if card.load(Relaxed) != DIRTY_CARD {
        card.store(DIRTY_CARD, Relaxed);
    }
}

/// The write barrier for `len_bytes` bytes of slots.
///
/// # Safety
/// They lie in the heap.
#[inline]
pub unsafe fn dirty_cards(start: usize, len_bytes: usize) {
    if len_bytes != 0 {
        for card in start >> CARD_SHIFT..=(start + len_bytes - 1) >> CARD_SHIFT {
            // SAFETY: by the contract.
            unsafe { dirty_card(card << CARD_SHIFT) };
        }
    }
}

/// The cards of a stretch of memory, during a pause.
pub(crate) struct Cards(Range<usize>);

impl Cards {
    /// The memory whose cards share one word of the table.
    pub const GRAIN: usize = 8 * CARD_SIZE;

    /// # Safety
    /// `range` lies in the heap or among the root slots, and is aligned to [`Self::GRAIN`].
    pub unsafe fn of(range: Range<usize>) -> Self {
        Self(range)
    }

    pub fn clear(&self) {
        // SAFETY: the table covers the range.
        unsafe { memory::zero(card_address(self.0.start)..card_address(self.0.end)) };
    }

    pub fn is_dirty(&self, address: usize) -> bool {
        assert!(self.0.contains(&address));
        // SAFETY: the table covers the range.
        unsafe { AtomicU8::from_ptr(card_address(address) as *mut u8) }.load(Relaxed) != 0
    }

    /// Cleans the dirty cards, and visits the memory of each run of them. `visit` may dirty its run again.
    #[inline]
    pub fn take_dirty(&self, mut visit: impl FnMut(Range<usize>)) {
        let mut run = 0..0;
        for grain in self.0.clone().step_by(Self::GRAIN) {
            // SAFETY: the table covers the range, and the cards of a grain are an aligned word.
            let word = unsafe { AtomicU64::from_ptr(card_address(grain) as *mut u64) };
            let mut cards = word.load(Relaxed);
            if cards != 0 {
                word.store(0, Relaxed);
            }
            while cards != 0 {
                let start = grain + cards.trailing_zeros() as usize / 8 * CARD_SIZE;
                cards &= cards - 1;
                if start > run.end {
                    let finished = std::mem::replace(&mut run, start..start);
                    if !finished.is_empty() {
                        visit(finished);
                    }
                }
                run.end = start + CARD_SIZE;
            }
        }
        if !run.is_empty() {
            visit(run);
        }
    }
}

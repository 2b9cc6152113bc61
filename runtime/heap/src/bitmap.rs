//! A bit for each 8 bytes of the heap, so one word for each card.
//!
//! *Starts* has a bit for each old object, and *marks* is filled by marking and then takes over
//! as *starts*. Dead objects thus vanish without being touched, and the heap needs no filler objects.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rjit_abi::layout::space::{CARD_SHIFT, HEAP};

use crate::cards::CARD_SIZE;
use crate::memory::{self, MB, Mapping};

/// The bytes that one bit stands for.
pub(crate) const GRANULE: usize = CARD_SIZE / 64;

/// A handle to a bitmap whose mapping the heap keeps. Every address given to it must lie in the heap.
#[derive(Clone, Copy)]
pub(crate) struct Bitmap {
    /// Where the word for address 0 would be.
    origin: usize,
}

/// A handle that is set in a pause and read by any thread afterwards.
pub(crate) struct SharedBitmap(AtomicUsize);

impl SharedBitmap {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    pub fn set(&self, bitmap: Bitmap) {
        self.0.store(bitmap.origin, Relaxed);
    }

    pub fn get(&self) -> Bitmap {
        Bitmap { origin: self.0.load(Relaxed) }
    }
}

impl Bitmap {
    pub fn map(heap_size: usize) -> io::Result<(Self, Mapping)> {
        let mapping = Mapping::anywhere(heap_size / 64)?;
        // Only a large heap gets past the first huge page, and its marking would miss the TLB at every bit.
        memory::prefer_huge_pages(mapping.range().start + 2 * MB..mapping.range().end);
        Ok((Self { origin: mapping.range().start.wrapping_sub(HEAP / 64) }, mapping))
    }

    #[inline(always)]
    fn word_address(self, address: usize) -> usize {
        self.origin.wrapping_add((address >> CARD_SHIFT) * 8)
    }

    /// The bits of the card that holds `address`.
    #[inline(always)]
    pub fn word(&self, address: usize) -> &AtomicU64 {
        // SAFETY: the mapping covers the heap and outlives the handle.
        unsafe { AtomicU64::from_ptr(self.word_address(address) as *mut u64) }
    }

    #[inline(always)]
    pub fn bit(address: usize) -> u64 {
        1 << (address / GRANULE % 64)
    }

    #[inline(always)]
    pub fn get(self, address: usize) -> bool {
        self.word(address).load(Relaxed) & Self::bit(address) != 0
    }

    /// Sets a bit of a card that no other thread is writing.
    #[inline(always)]
    pub fn set(self, address: usize) {
        let word = self.word(address);
        word.store(word.load(Relaxed) | Self::bit(address), Release);
    }

    /// Sets a bit, and says whether this call was the one to do so. `SHARED` is whether other threads are at it too.
    #[inline(always)]
    pub fn claim<const SHARED: bool>(self, address: usize) -> bool {
        let (word, bit) = (self.word(address), Self::bit(address));
        let bits = word.load(Relaxed);
        if bits & bit != 0 {
            return false;
        }
        if SHARED {
            return word.fetch_or(bit, Relaxed) & bit == 0;
        }
        word.store(bits | bit, Relaxed);
        true
    }

    /// Visits in order the addresses whose bits are set, over whole cards.
    #[inline(always)]
    pub fn for_each(self, cards: Range<usize>, mut visit: impl FnMut(usize)) {
        for card in cards.step_by(CARD_SIZE) {
            for address in Self::addresses(card, self.word(card).load(Acquire)) {
                visit(address);
            }
        }
    }

    /// The addresses that the word `bits` of `card` stands for.
    #[inline(always)]
    pub fn addresses(card: usize, mut bits: u64) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let address = (bits != 0).then(|| card + bits.trailing_zeros() as usize * GRANULE)?;
            bits &= bits - 1;
            Some(address)
        })
    }

    /// The last address whose bit is set, over whole cards.
    #[inline]
    pub fn last(self, cards: Range<usize>) -> Option<usize> {
        (cards.start >> CARD_SHIFT..cards.end >> CARD_SHIFT).rev().find_map(|index| {
            let card = index << CARD_SHIFT;
            Some(card + self.word(card).load(Acquire).checked_ilog2()? as usize * GRANULE)
        })
    }

    pub fn clear(self, cards: Range<usize>) {
        cards.step_by(CARD_SIZE).for_each(|card| self.word(card).store(0, Relaxed));
    }

    /// Clears the bits of the first `heap_size` bytes of the heap, at least, and gives their pages back.
    pub fn discard(self, heap_size: usize) {
        let start = self.word_address(HEAP);
        // SAFETY: the words lie in the mapping, and zero is a valid value for them.
        unsafe { memory::discard(start..start + heap_size / 64) };
    }
}

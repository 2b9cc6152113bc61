//! Identity hashes. One lives in the lock word of an unlocked object, and in the monitor of a locked one.

use std::sync::atomic::Ordering::Relaxed;

use rjit_abi::layout::lock::{TAG_BITS, TAG_MASK, UNLOCKED};

use super::{inflate, monitor_of};
use crate::{Obj, Thread};

impl Thread {
    /// Makes the hashes from here on independent of how many have been given out.
    pub fn restart_hashes(&self) {
        self.hash_seed.set(0x2545_f491);
    }

    /// A fresh identity hash: never 0, and narrow enough for the lock word.
    fn next_hash(&self) -> u32 {
        let mut seed = self.hash_seed.get();
        seed ^= seed << 13;
        seed ^= seed >> 17;
        seed ^= seed << 5;
        self.hash_seed.set(seed);
        (seed >> TAG_BITS).max(1)
    }

    /// The identity hash, or 0 if none has been asked for yet.
    pub fn existing_hash(&self, object: Obj<'_>) -> u32 {
        match self.unbiased_word(object) {
            word if word & TAG_MASK == UNLOCKED => word >> TAG_BITS,
            word => monitor_of(word).map_or(0, |monitor| monitor.hash.load(Relaxed)),
        }
    }

    /// Gives an object the hash that it had in an earlier run. Returns false if it is locked or has another.
    pub fn restore_hash(&self, object: Obj<'_>, hash: u32) -> bool {
        let word = hash << TAG_BITS;
        self.unbiased_word(object) == word || object.lock_word().compare_exchange(0, word, Relaxed, Relaxed).is_ok()
    }

    pub fn identity_hash(&self, object: Obj<'_>) -> i32 {
        loop {
            let word = self.unbiased_word(object);
            if word == 0 {
                // Whether this or another thread wins, the next round reads the outcome.
                let _ = object.lock_word().compare_exchange(0, self.next_hash() << TAG_BITS, Relaxed, Relaxed);
            } else if word & TAG_MASK == UNLOCKED {
                return (word >> TAG_BITS) as i32;
            } else {
                let hash = &inflate(self, object).hash;
                if hash.load(Relaxed) == 0 {
                    let _ = hash.compare_exchange(0, self.next_hash(), Relaxed, Relaxed);
                }
                return hash.load(Relaxed) as i32;
            }
        }
    }
}

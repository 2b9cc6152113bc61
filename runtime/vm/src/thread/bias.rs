//! Biased locking: an object's first locker keeps it, and enters and leaves with plain stores.
//!
//! Since the owner uses no atomic instruction, another thread may change a biased word only during a
//! handshake with that owner, or when the word is *stale*: unheld, and of an earlier epoch than its class.
//! A class whose objects often change hands moves to the next epoch, and after the last it biases no more.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rjit_abi::layout::lock::{BIASED, EPOCH_SHIFT, RECURSION_MASK, RECURSION_ONE, TAG_MASK, THIN};

use super::protocol::{LockWord, owner};
use crate::{Obj, Thread, counters, vm};

/// No word is given this epoch.
const DISABLED: u32 = 3;
const REVOCATIONS_PER_EPOCH: u32 = 8;

#[repr(C)]
pub(crate) struct BiasPolicy {
    /// The words at `layout::class::BIAS` and `FIRST_LOCK`.
    bias: AtomicU32,
    first_lock: AtomicU32,
    revocations: AtomicU32,
}

impl BiasPolicy {
    pub fn new() -> Self {
        let policy = Self { bias: AtomicU32::new(0), first_lock: AtomicU32::new(0), revocations: AtomicU32::new(0) };
        policy.set_epoch(if vm().options.biased_locking { 0 } else { DISABLED });
        policy
    }

    fn epoch(&self) -> u32 {
        self.bias.load(Relaxed) >> EPOCH_SHIFT
    }

    fn set_epoch(&self, epoch: u32) {
        let bias = epoch << EPOCH_SHIFT | (THIN ^ BIASED);
        self.bias.store(bias, Relaxed);
        self.first_lock.store(if epoch == DISABLED { 0 } else { bias | RECURSION_ONE }, Relaxed);
    }

    #[inline]
    pub(super) fn first_lock(&self) -> u32 {
        self.first_lock.load(Relaxed)
    }
}

impl Thread {
    #[inline]
    pub(super) fn try_biased_lock(&self, object: Obj<'_>) -> bool {
        LockWord(object.lock_word()).enter_biased(self.lock_word ^ object.class().bias.bias.load(Relaxed))
    }

    /// For an object that this thread holds. Compiled code does not count an entry that ends before any safepoint.
    pub(crate) fn count_brief_entry(&self, object: Obj<'_>) {
        if LockWord(object.lock_word()).read() & (RECURSION_MASK | TAG_MASK) == BIASED {
            assert!(self.try_biased_lock(object), "an uncounted lock lost its bias");
        }
    }

    /// The object's lock word, after revoking any bias.
    #[inline]
    pub(super) fn unbiased_word(&self, object: Obj<'_>) -> u32 {
        loop {
            match LockWord(object.lock_word()).read() {
                word if word & TAG_MASK == BIASED => self.revoke_bias(object, word),
                word => return word,
            }
        }
    }

    #[cold]
    fn revoke_bias(&self, object: Obj<'_>, word: u32) {
        let policy = &object.class().bias;
        let is_stale = word >> EPOCH_SHIFT != policy.epoch() && word & RECURSION_MASK == 0;
        if is_stale || owner(word) == self.owner_index() {
            return LockWord(object.lock_word()).revoke(word);
        }
        counters::BIAS_REVOCATIONS.add(1);
        let ends_epoch = policy.epoch() != DISABLED
            && policy.revocations.fetch_add(1, Relaxed) % REVOCATIONS_PER_EPOCH == REVOCATIONS_PER_EPOCH - 1;
        self.handshake(
            (!ends_epoch).then_some(owner(word)),
            || true,
            |_| {
                let current = LockWord(object.lock_word()).read();
                if current & TAG_MASK == BIASED && owner(current) == owner(word) {
                    LockWord(object.lock_word()).revoke(current);
                }
                if ends_epoch {
                    policy.set_epoch((policy.epoch() + 1).min(DISABLED));
                }
            },
        );
    }
}

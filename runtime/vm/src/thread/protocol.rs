//! The atomic steps of stopping a thread and of changing a lock word, and nothing else, so that
//! `tests/protocol.rs` can check this very file under every ordering that the memory model allows.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use rjit_abi::layout::lock::*;

use super::{AtomicU32, fence, heavy_fence, light_fence};

pub const RUNNING: u32 = 0;
pub const STOPPED: u32 = 1;
/// Starting a handshake. It holds raw references, so it is stopped for handshakes but not for the world.
pub const HANDSHAKING: u32 = 2;
/// Stopped in a call of C. Such calls are many and short, so whoever stops the thread pays for the fence.
pub const IN_C: u32 = 3;

/// A thread's state, and the reasons for which it is asked to stop. Each side writes its own word and
/// then, behind a fence, reads the other's. So at least one of them sees the other.
#[derive(Clone, Copy)]
pub struct Signals<'a> {
    pub state: &'a AtomicU32,
    pub poll: &'a AtomicU32,
}

impl Signals<'_> {
    #[inline(always)]
    pub fn pause(self, state: u32) {
        self.state.store(state, Release);
    }

    /// Gives the requests. Unless there are none, the thread must pause again before it touches anything.
    #[inline(always)]
    pub fn resume(self) -> u32 {
        let was_in_c = self.state.load(Relaxed) == IN_C;
        self.state.store(RUNNING, Relaxed);
        if was_in_c {
            light_fence();
        } else {
            fence(SeqCst);
        }
        self.requests()
    }

    #[inline(always)]
    pub fn requests(self) -> u32 {
        self.poll.load(Acquire)
    }

    pub fn request(self, reason: u32) {
        self.poll.fetch_or(reason, Relaxed);
        fence(SeqCst);
    }

    pub fn state(self) -> u32 {
        self.state.load(Acquire)
    }

    pub fn withdraw(self, reason: u32) {
        self.poll.fetch_and(!reason, Release);
    }
}

/// Returns once each thread, after a request, is sure to stay in a state for which `is_halted` holds.
/// `wait` passes some time, and is told how often it has done so for one thread.
pub fn await_all<'a>(threads: impl Iterator<Item = Signals<'a>> + Clone, is_halted: fn(u32) -> bool, wait: fn(u64)) {
    let await_one = |thread: Signals| {
        let mut attempts = 0;
        loop {
            match thread.state() {
                state if is_halted(state) => return state,
                _ => wait(attempts),
            }
            attempts += 1;
        }
    };
    // A thread that seems to be in C may have come back, and missed the request.
    if threads.clone().map(await_one).filter(|&state| state == IN_C).count() != 0 {
        heavy_fence();
        threads.for_each(|thread| _ = await_one(thread));
    }
}

/// The owner in a thin or biased word.
pub fn owner(word: u32) -> u32 {
    (word & ((1 << EPOCH_SHIFT) - 1)) >> OWNER_SHIFT
}

/// What came of trying to enter a lock that is not biased.
#[derive(PartialEq, Eq)]
pub enum Attempt {
    Entered,
    /// The word changed meanwhile.
    Stale,
    /// Another thread holds it thinly.
    Held,
    NeedsMonitor,
}

/// An object's lock word. Where a step takes `word`, that is what was last read from it.
#[derive(Clone, Copy)]
pub struct LockWord<'a>(pub &'a AtomicU32);

impl LockWord<'_> {
    #[inline(always)]
    pub fn read(self) -> u32 {
        self.0.load(Acquire)
    }

    #[inline(always)]
    pub fn replace(self, word: u32, new: u32) -> bool {
        self.0.compare_exchange(word, new, AcqRel, Relaxed).is_ok()
    }

    /// `own` is the word of an unheld object that is biased to this thread in the class's epoch.
    #[inline(always)]
    pub fn enter_biased(self, own: u32) -> bool {
        let word = self.0.load(Relaxed);
        let is_own = (word ^ own) & !BIASED_ENTRIES == 0;
        if is_own {
            self.0.store(word + RECURSION_ONE, Relaxed);
        }
        is_own
    }

    #[inline(always)]
    pub fn exit_biased(self, index: u32) -> bool {
        let word = self.0.load(Relaxed);
        let is_held = word & TAG_MASK == BIASED && owner(word) == index && word & RECURSION_MASK != 0;
        if is_held {
            self.0.store(word - RECURSION_ONE, Release);
        }
        is_held
    }

    /// Turns a biased word into the thin or unlocked one that means the same, unless it has changed.
    pub fn revoke(self, word: u32) {
        let held = (word & RECURSION_MASK).checked_sub(RECURSION_ONE);
        self.replace(word, held.map_or(0, |recursion| owner(word) << OWNER_SHIFT | recursion | THIN));
    }

    /// `thin` is this thread's thin word, and `first` what an unlocked object is to become.
    #[inline(always)]
    pub fn enter(self, word: u32, thin: u32, first: u32) -> Attempt {
        let is_own = word & !RECURSION_MASK == thin;
        match word {
            0 if self.replace(0, first) => Attempt::Entered,
            0 => Attempt::Stale,
            _ if is_own && word & RECURSION_MASK != RECURSION_MASK => {
                self.0.store(word + RECURSION_ONE, Relaxed);
                Attempt::Entered
            }
            _ if !is_own && word & TAG_MASK == THIN => Attempt::Held,
            _ => Attempt::NeedsMonitor,
        }
    }

    /// Fails unless this thread holds the lock thinly. Others change such a word only in a handshake with it.
    #[inline(always)]
    pub fn exit_thin(self, thin: u32) -> bool {
        let word = self.0.load(Relaxed);
        let is_held = word & !RECURSION_MASK == thin;
        if is_held {
            self.0.store(if word == thin { 0 } else { word - RECURSION_ONE }, Release);
        }
        is_held
    }
}

/// The first word of a monitor: its owner's thin word, if it has an owner, and flags that call for a slow release.
/// Compiled code changes it from 0 to its thin word and back, and so handles just the case with no flag.
#[derive(Clone, Copy)]
pub struct MonitorWord<'a>(pub &'a AtomicU32);

impl MonitorWord<'_> {
    /// The owner may have entered more than once.
    pub const NESTED: u32 = RECURSION_ONE;
    /// A thread sleeps until the next release.
    pub const SLEEPER: u32 = RECURSION_ONE << 1;
    /// These two stay across releases, while their queues hold a thread.
    pub const NOTIFIED: u32 = RECURSION_ONE << 2;
    pub const UNMOUNTED: u32 = RECURSION_ONE << 3;

    /// 0 if it is free, or was taken with a bare [`THIN`] by a thread that has yet to add its index.
    pub fn owner(self) -> u32 {
        owner(self.0.load(Relaxed))
    }

    pub fn has(self, flag: u32) -> bool {
        self.0.load(Relaxed) & flag != 0
    }

    pub fn is_held(self) -> bool {
        self.has(THIN)
    }

    /// Takes the monitor if it is free, and else raises `flag` for its owner to find.
    pub fn take_or_raise(self, thin: u32, flag: u32) -> bool {
        let change = |word| Some(word | if word & THIN == 0 { thin } else { flag }).filter(|&new| new != word);
        self.0.try_update(AcqRel, Relaxed, change).is_ok_and(|word| word & THIN == 0)
    }

    pub fn raise(self, bits: u32) {
        self.0.fetch_or(bits, AcqRel);
    }

    pub fn lower(self, flag: u32) {
        self.0.fetch_and(!flag, AcqRel);
    }

    /// Frees the monitor, and gives the word that it had.
    pub fn leave(self) -> u32 {
        self.0.fetch_and(Self::NOTIFIED | Self::UNMOUNTED, AcqRel)
    }
}

//! The snapshot barrier. Concurrent marking keeps all that was reachable when it began, and all that is made later.
//!
//! So while it runs, the program logs each reference that it overwrites, which the marker might otherwise never see,
//! and each that it takes from a weak holder. Only an unmarked old object enters the log, and only once.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use parking_lot::Mutex;
use rjit_abi::layout::space::MARKING;

use crate::bitmap::{Bitmap, SharedBitmap};
use crate::region::State;

/// Threads that log different objects seldom meet on a lock.
const SHARDS: usize = 16;

#[repr(align(64))]
struct Shard(Mutex<Vec<usize>>);

static LOG: [Shard; SHARDS] = [const { Shard(Mutex::new(Vec::new())) }; SHARDS];
static MARKS: SharedBitmap = SharedBitmap::new();
static LOGGED: SharedBitmap = SharedBitmap::new();

#[inline(always)]
fn flag() -> &'static AtomicU8 {
    // SAFETY: the byte lies in the card table, which the heap has mapped.
    unsafe { AtomicU8::from_ptr(MARKING as *mut u8) }
}

/// Whether the barrier is on. That changes only in a pause.
#[inline(always)]
pub(crate) fn is_on() -> bool {
    flag().load(Relaxed) != 0
}

/// The snapshot barrier: call it with a reference before overwriting it, and with a referent after reading it.
/// `object` may be null. The caller must be a thread that a collection would wait for.
#[inline(always)]
pub fn keep_alive(object: usize) {
    if is_on() {
        log(object);
    }
}

#[cold]
#[inline(never)]
pub(crate) fn log(object: usize) {
    if State::of(object).has(State::OLD) && !MARKS.get().get(object) && LOGGED.get().claim::<true>(object) {
        LOG[(object >> 8) % SHARDS].0.lock().push(object);
    }
}

/// The barrier is on for as long as this exists.
pub(crate) struct Snapshot(());

impl Snapshot {
    /// `logged` is clear.
    pub fn take(marks: Bitmap, logged: Bitmap) -> Self {
        MARKS.set(marks);
        LOGGED.set(logged);
        flag().store(1, Relaxed);
        Self(())
    }

    /// Empties the log into `visit`, and says how much there was.
    pub fn drain(&self, mut visit: impl FnMut(usize)) -> usize {
        let take = |shard: &Shard| std::mem::take(&mut *shard.0.lock());
        LOG.iter().flat_map(take).map(&mut visit).count()
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        flag().store(0, Relaxed);
        self.drain(drop);
    }
}

//! The record of collections and of peak usage that the memory beans show.

use parking_lot::Mutex;
use rjit_heap::{Collection, CollectionKind, Statistics, Usage};
use rjit_vm::code::CodeHeap;
use rjit_vm::{metadata, vm};

use super::memory::{Manager, Pool, Usages};
use super::notifications;

fn usages_with(heap: &Statistics) -> Usages {
    let exact = |used| Usage { used, committed: used };
    [exact(CodeHeap::used_so_far()), exact(metadata::used()), heap.eden, heap.survivor, heap.old]
}

/// One collection.
#[derive(Clone, Copy)]
pub struct Pause {
    pub collector: Manager,
    pub collection: Collection,
    /// Among its collector's, from 1.
    pub number: i64,
    /// Milliseconds of uptime.
    pub start: i64,
    pub end: i64,
    pub before: Usages,
    pub after: Usages,
}

#[derive(Default)]
struct History {
    peaks: Usages,
    after_collection: Usages,
    /// By [`Manager`].
    last: [Option<Pause>; Manager::ALL.len()],
}

static HISTORY: std::sync::LazyLock<Mutex<History>> = std::sync::LazyLock::new(Mutex::default);

impl History {
    fn observe(&mut self, usages: Usages) -> Usages {
        for (peak, now) in self.peaks.iter_mut().zip(usages) {
            *peak = Usage { used: peak.used.max(now.used), committed: peak.committed.max(now.committed) };
        }
        usages
    }
}

pub fn current_usages() -> Usages {
    HISTORY.lock().observe(usages_with(&vm().heap.statistics()))
}

pub fn peak_usages() -> Usages {
    current_usages();
    HISTORY.lock().peaks
}

pub fn usages_after_collection() -> Usages {
    HISTORY.lock().after_collection
}

pub fn latest_pause(collector: Manager) -> Option<Pause> {
    HISTORY.lock().last[collector as usize]
}

pub fn reset_peak(pool: Pool) {
    HISTORY.lock().peaks[pool as usize] = Usage::default();
}

/// Records a collection that has just ended. The world is still stopped.
pub fn collected(collection: &Collection, before: &Statistics) {
    let collector = if collection.kind == CollectionKind::Full { Manager::Full } else { Manager::Young };
    let (before, after, end) = (usages_with(before), current_usages(), vm().started.elapsed());
    let [start, end] = [end.saturating_sub(collection.pause), end].map(|time| time.as_millis() as i64);
    let pause = Pause {
        collector,
        collection: *collection,
        number: collector.totals().count as i64,
        start,
        end,
        before,
        after,
    };
    let mut history = HISTORY.lock();
    history.observe(before);
    let collected_pools =
        Pool::Eden as usize..=if pause.has_collected(Pool::Old) { Pool::Old } else { Pool::Survivor } as usize;
    history.after_collection[collected_pools.clone()].copy_from_slice(&after[collected_pools]);
    history.last[collector as usize] = Some(pause);
    notifications::collected(&pause);
}

impl Pause {
    /// Whether it looked for garbage in the pool.
    pub fn has_collected(&self, pool: Pool) -> bool {
        let is_young_only = matches!(self.collection.kind, CollectionKind::Young | CollectionKind::ConcurrentStart);
        pool.is_heap() && (pool != Pool::Old || !is_young_only)
    }
}

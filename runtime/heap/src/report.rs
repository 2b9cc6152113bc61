//! Why a collection ran and what it did.

use std::fmt;
use std::time::Duration;

use crate::memory::MB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `Heap::allocate_slow` found no room for `size` bytes.
    Allocation { size: usize },
    /// It still found none after a collection. Everything is compacted and soft references are cleared.
    LastResort { size: usize },
    /// `System.gc()`: a full collection.
    Explicit,
    /// Classes have taken much memory, and some may be dead: a full collection.
    Metadata,
    /// `Heap::has_idle_work` said that memory could be given back.
    Idle,
    /// `-XX:+StressGC`: mostly young collections, and now and then one of the old generation.
    Stress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    Young,
    /// A young collection that also starts concurrent marking.
    ConcurrentStart,
    /// A young collection that also ends concurrent marking and frees the old regions with nothing alive.
    Remark,
    /// A young collection that also evacuates some old regions.
    Mixed,
    Full,
}

/// One pause. It displays as a line of `-Xlog:gc`, without the decorations.
#[derive(Clone, Copy, Debug)]
pub struct Collection {
    /// Counted from 0.
    pub number: u64,
    pub kind: CollectionKind,
    pub cause: Cause,
    pub used_before: usize,
    pub used_after: usize,
    pub committed: usize,
    pub pause: Duration,
    /// Bytes that a young collection kept young, and bytes that it made old.
    pub survived: usize,
    pub promoted: usize,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Cause::Allocation { .. } => "Allocation Failure",
            Cause::LastResort { .. } => "Last Resort",
            Cause::Explicit => "System.gc()",
            Cause::Metadata => "Metadata GC Threshold",
            Cause::Idle => "Idle",
            Cause::Stress => "Stress",
        }
    }
}

impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            CollectionKind::Young => "Young (Normal)",
            CollectionKind::ConcurrentStart => "Young (Concurrent Start)",
            CollectionKind::Remark => "Young (Remark)",
            CollectionKind::Mixed => "Young (Mixed)",
            CollectionKind::Full => "Full",
        };
        let cause = self.cause.name();
        let [before, after, committed] = [self.used_before, self.used_after, self.committed].map(|bytes| bytes / MB);
        let millis = self.pause.as_secs_f64() * 1e3;
        write!(f, "GC({}) Pause {kind} ({cause}) {before}M->{after}M({committed}M) {millis:.3}ms", self.number)
    }
}

/// Bytes in one pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub used: usize,
    pub committed: usize,
}

/// Pauses of one sort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub count: u64,
    pub time: Duration,
}

/// What the memory and collector beans show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub eden: Usage,
    pub survivor: Usage,
    pub old: Usage,
    /// Every pause but the full ones.
    pub young_collections: Totals,
    pub full_collections: Totals,
}

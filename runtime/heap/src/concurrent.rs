//! Collecting the old generation beside the program.
//!
//! 1. A young collection takes the snapshot: it shades the roots, and the old objects that its survivors refer to.
//! 2. The background thread marks. Young collections go on, and what they promote is black.
//! 3. The first pause to find that thread done marks what the barrier has logged since, and frees the dead regions.
//! 4. The background thread builds remembered sets for the sparse regions, and mixed collections evacuate them.
//!
//! The background thread holds the collector's lock while it works, so it never sees a pause half done.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::{Condvar, MutexGuard};

use crate::Heap;
use crate::collector::Collector;
use crate::gang::{self, Gang};
use crate::mark::Marking;
use crate::mixed::Candidates;

#[derive(Default)]
pub(crate) enum Phase {
    #[default]
    Idle,
    Marking(Marking),
    /// Remembered sets are built, and then mixed collections use them up.
    Evacuating(Candidates),
}

impl Phase {
    pub fn has_background_work(&self) -> bool {
        match self {
            Self::Idle => false,
            Self::Marking(marking) => marking.has_grey_objects(),
            Self::Evacuating(candidates) => !candidates.is_ready(),
        }
    }

    /// Does the work that needs no pause, with up to `workers` threads.
    pub fn advance(&mut self, heap: &Heap, gang: &mut Gang, workers: usize, should_stop: &(dyn Fn() -> bool + Sync)) {
        match self {
            Self::Idle => {}
            Self::Marking(marking) => while marking.drain(gang, workers, should_stop) && marking.shade_logged() > 0 {},
            Self::Evacuating(candidates) => candidates.build(&heap.space, should_stop),
        }
    }
}

/// The background thread, which is started when it is first needed.
#[derive(Default)]
pub(crate) struct Background {
    is_started: AtomicBool,
    is_pause_waiting: AtomicBool,
    has_work: Condvar,
}

impl Background {
    /// Takes the collector for a pause.
    pub fn interrupt<'a>(&self, heap: &'a Heap) -> MutexGuard<'a, Collector> {
        self.is_pause_waiting.store(true, Relaxed);
        let collector = heap.collector.lock();
        self.is_pause_waiting.store(false, Relaxed);
        collector
    }

    /// At the end of a pause that leaves work. Without a thread, pauses will do that work as they fall behind.
    pub fn resume(&'static self, heap: &'static Heap) {
        if !self.is_started.load(Relaxed) {
            self.is_started.store(gang::spawn("GC Background", || self.serve(heap)), Relaxed);
        }
        self.has_work.notify_one();
    }

    fn serve(&self, heap: &Heap) {
        let should_stop = || self.is_pause_waiting.load(Relaxed);
        let mut collector = heap.collector.lock();
        loop {
            self.has_work
                .wait_while(&mut collector, |collector| should_stop() || !collector.phase.has_background_work());
            collector.work_in_background(heap, &should_stop);
        }
    }
}

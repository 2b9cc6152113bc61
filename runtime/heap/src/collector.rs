//! Decides what each pause does, and keeps the books.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use crate::compact::{Compactor, Forwarding};
use crate::concurrent::Phase;
use crate::deduplicate::Deduplicator;
use crate::gang::Gang;
use crate::mark::Marking;
use crate::memory::MB;
use crate::mixed::Candidates;
use crate::references::{Discovery, ReferenceLayout};
use crate::region::{RegionId, Role, region_size};
use crate::report::{Cause, Collection, CollectionKind};
use crate::sizing::Sizing;
use crate::{Config, Heap, Mutators, Policy, verify, young};

/// Giving memory back takes time, so an ordinary pause gives back no more than this.
const MAX_TRIM: usize = 128 * MB;
/// An idle heap is collected if it has grown by this much, and by a quarter, since it last was.
const IDLE_GROWTH: usize = 32 * MB;
/// Under stress, one collection in this many is of the old generation.
const STRESS_OLD_INTERVAL: u64 = 16;

/// How hard a full collection tries.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    /// Moves old objects only if that wins enough.
    Routine,
    /// Leaves no young object, and little waste.
    Thorough,
    /// Leaves no waste and no soft reference.
    LastResort,
}

pub(crate) struct Collector {
    pub phase: Phase,
    sizing: Sizing,
    /// Made by the first collection, since counting processors takes system calls.
    gang: Option<Gang>,
    forwarding: Forwarding,
    born: Instant,
    last_pause_end: Instant,
    /// The time spent so far on the concurrent marking.
    marking_cost: Duration,
    /// Since the last idle collection.
    least_committed: usize,
    /// Whether a marking began after the program went idle. An earlier one keeps what has died since.
    has_marked_while_idle: bool,
    deduplicator: Deduplicator,
}

impl Collector {
    pub fn new(config: &Config, forwarding: Forwarding) -> Self {
        let now = Instant::now();
        let (phase, gang, marking_cost, least_committed, deduplicator) = Default::default();
        let sizing = Sizing::new(config);
        Self {
            phase,
            sizing,
            gang,
            forwarding,
            born: now,
            last_pause_end: now,
            marking_cost,
            least_committed,
            has_marked_while_idle: false,
            deduplicator,
        }
    }

    pub fn first_eden_budget(&self, max_size: usize) -> usize {
        self.sizing.eden_budget(max_size, 0)
    }

    pub fn has_idle_work(&self, committed: usize) -> bool {
        match self.phase {
            Phase::Idle => committed > self.least_committed + IDLE_GROWTH.max(self.least_committed / 4),
            _ => true,
        }
    }

    pub fn work_in_background(&mut self, heap: &Heap, should_stop: &(dyn Fn() -> bool + Sync)) {
        let (start, gang) = (Instant::now(), self.gang.as_mut().expect("a pause came first"));
        self.phase.advance(heap, gang, gang.size().div_ceil(4), should_stop);
        self.marking_cost += start.elapsed();
    }

    /// Returns the time that it took, which counts as no part of the pause.
    fn verify(&self, heap: &Heap, mutators: &mut dyn Mutators, when: fmt::Arguments<'_>) -> Duration {
        if !heap.config.verify {
            return Duration::ZERO;
        }
        let start = Instant::now();
        verify::check(heap, &self.phase, mutators, when);
        start.elapsed()
    }

    /// The whole of one pause, which began at `start`.
    pub fn pause(
        &mut self,
        heap: &'static Heap,
        cause: Cause,
        mutators: &mut dyn Mutators,
        start: Instant,
    ) -> Collection {
        mutators.tlabs(&mut |tlab| heap.retire(tlab));
        let (number, used_before) = (heap.collections(), heap.used());
        let start = start + self.verify(heap, mutators, format_args!("before collection {number}"));
        self.sizing.free_ratios = *heap.free_ratios.lock();
        let mut gang = self.gang.take().unwrap_or_else(|| Gang::new(worker_count(&heap.config)));
        let mut pause = Pause { collector: self, heap, gang: &mut gang, mutators, start, survived: 0, promoted: 0 };
        let kind = pause.collect(cause);
        let Pause { survived, promoted, .. } = pause;
        self.gang = Some(gang);
        let start = start + self.verify(heap, mutators, format_args!("after collection {number} ({kind:?})"));

        if cause == Cause::Idle {
            self.sizing.after_idling();
        }
        let mut space = heap.space.lock();
        let [eden, survivors, old] = space.usage();
        space.eden_budget = self.sizing.eden_budget(space.regions.available(), survived);
        let worth_keeping = match cause {
            Cause::Explicit | Cause::Idle => self.sizing.least_worth_keeping(space.regions.footprint()),
            _ => (self.sizing.worth_keeping(old.committed) + survivors.committed)
                .max(space.regions.committed().saturating_sub(MAX_TRIM)),
        };
        space.regions.trim(worth_keeping.min(heap.max()));
        let (used_after, committed) = (eden.used + survivors.used + old.used, space.regions.committed());
        drop(space);

        let began_marking = matches!(kind, CollectionKind::Full | CollectionKind::ConcurrentStart);
        self.has_marked_while_idle = cause == Cause::Idle && (self.has_marked_while_idle || began_marking);
        self.least_committed = if self.has_marked_while_idle { committed } else { self.least_committed.min(committed) };
        self.last_pause_end = Instant::now();
        let pause = self.last_pause_end - start;
        let totals = &mut heap.totals.lock()[usize::from(kind == CollectionKind::Full)];
        totals.count += 1;
        totals.time += pause;
        heap.soft_clock.store((self.last_pause_end - self.born).as_millis() as u64, Relaxed);
        heap.collections.store(number + 1, Release);
        if self.phase.has_background_work() {
            heap.background.resume(heap);
        }
        Collection { number, kind, cause, used_before, used_after, committed, pause, survived, promoted }
    }
}

fn worker_count(config: &Config) -> usize {
    let by_processors = || {
        let processors =
            config.processors.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        // Memory bandwidth runs out before processors do.
        processors.min(8) + processors.saturating_sub(8) / 2
    };
    if config.policy == Policy::Serial { 1 } else { config.workers.unwrap_or_else(by_processors) }
}

struct Pause<'a> {
    collector: &'a mut Collector,
    heap: &'a Heap,
    gang: &'a mut Gang,
    mutators: &'a mut dyn Mutators,
    start: Instant,
    survived: usize,
    promoted: usize,
}

impl Pause<'_> {
    fn collect(&mut self, cause: Cause) -> CollectionKind {
        let size = match cause {
            Cause::Explicit | Cause::Metadata => return self.full(Effort::Thorough),
            Cause::LastResort { .. } => return self.full(Effort::LastResort),
            Cause::Allocation { size } => size,
            Cause::Stress | Cause::Idle => 0,
        };
        let is_stressed = cause == Cause::Stress && (self.heap.collections() + 1).is_multiple_of(STRESS_OLD_INTERVAL);
        let is_forced = is_stressed || cause == Cause::Idle;
        let is_old_due = is_forced || self.collector.sizing.is_old_due(self.old_footprint());
        let kind = if is_old_due && !(self.is_concurrent() && self.mutators.require_snapshot_barrier()) {
            self.full(if is_forced { Effort::Thorough } else { Effort::Routine })
        } else if !self.has_room_to_copy() {
            self.full(Effort::Routine)
        } else {
            self.young_and_concurrent(is_old_due, is_stressed)
        };
        let has_room = self.heap.space.lock().regions.find_room(size.max(region_size())).is_some();
        if has_room || kind == CollectionKind::Full { kind } else { self.full(Effort::Thorough) }
    }

    fn is_concurrent(&self) -> bool {
        match self.heap.config.policy {
            Policy::Serial | Policy::Parallel => false,
            Policy::Concurrent => true,
            Policy::Adaptive => self.is_cycle_running() || self.collector.sizing.is_old_large(self.old_footprint()),
        }
    }

    fn is_cycle_running(&self) -> bool {
        !matches!(self.collector.phase, Phase::Idle)
    }

    fn old_footprint(&self) -> usize {
        self.heap.space.lock().usage()[2].committed
    }

    fn has_room_to_copy(&self) -> bool {
        let regions = &self.heap.space.lock().regions;
        let mut bytes = [0, 0];
        for (_, region) in regions.iter().filter(|(_, region)| !region.is_large) {
            if let Role::Young(age) = region.role {
                bytes[usize::from(age > 0)] += region.used;
            }
        }
        bytes == [0, 0] || self.collector.sizing.has_room_to_copy(regions.available(), bytes[0], bytes[1])
    }

    fn layout(&self) -> ReferenceLayout {
        self.heap.reference_layout.get().copied().unwrap_or_default()
    }

    fn discovery(&self) -> Discovery {
        let free_megabytes = self.heap.max().saturating_sub(self.collector.sizing.old_live) / MB;
        let lifetime = self.heap.config.soft_millis_per_mb.saturating_mul(free_megabytes as u64);
        Discovery::new(self.layout(), self.heap.soft_clock().saturating_sub_unsigned(lifetime))
    }

    /// A young collection, and whatever the concurrent collection of the old generation needs from a pause.
    fn young_and_concurrent(&mut self, is_old_due: bool, is_stressed: bool) -> CollectionKind {
        let starts_marking = is_old_due && !self.is_cycle_running();
        let was_marked = matches!(&self.collector.phase, Phase::Marking(marking) if !marking.has_grey_objects());
        if starts_marking {
            let discovery = self.discovery();
            let marking = Marking::new(&self.heap.space.lock(), self.gang.size(), true, &discovery);
            (self.collector.phase, self.collector.marking_cost) = (Phase::Marking(marking), Duration::ZERO);
        }
        let kind = self.young(starts_marking);
        // Under stress, cycles must end however seldom the background thread gets to run.
        let is_overdue = is_stressed || self.collector.sizing.is_old_overdue(self.old_footprint());
        let goal = self.heap.config.pause_goal;
        let deadline = (self.start + goal / 4 * 3).max(Instant::now() + goal / 4);
        let should_stop = || Instant::now() > deadline;
        match &mut self.collector.phase {
            Phase::Marking(marking) if starts_marking => {
                marking.shade_roots(self.mutators);
                return CollectionKind::ConcurrentStart;
            }
            Phase::Marking(marking) if was_marked || is_overdue => {
                let is_complete = marking.complete(self.gang, self.mutators, &should_stop);
                return if is_complete { self.remark() } else { kind };
            }
            Phase::Marking(marking) => _ = marking.shade_new_classes(self.mutators),
            Phase::Evacuating(candidates) if candidates.is_empty() => self.collector.phase = Phase::Idle,
            phase if is_overdue => phase.advance(self.heap, self.gang, self.gang.size(), &should_stop),
            _ => {}
        }
        kind
    }

    fn young(&mut self, starts_marking: bool) -> CollectionKind {
        let (heap, discovery, start) = (self.heap, self.discovery(), Instant::now());
        let Collector { phase, sizing, last_pause_end, .. } = &mut *self.collector;
        let (mut old_regions, mut old_work) = (Vec::new(), 0);
        if let Phase::Evacuating(candidates) = phase
            && candidates.is_ready()
        {
            let (space, (budget, limit)) = (heap.space.lock(), sizing.mixed_budget());
            old_regions = candidates.take(&space, budget.min(space.regions.available() / 4), limit);
            old_work = old_regions.iter().map(|&id| space.regions[id].used).sum();
        }
        let marking = if let Phase::Marking(marking) = phase { Some(marking) } else { None };
        let plan = young::Plan {
            tenuring_threshold: sizing.tenuring_threshold,
            old_regions: &old_regions,
            marking,
            starts_marking,
            discovery,
        };
        let outcome = young::collect(heap, self.gang, self.mutators, plan);
        if let Phase::Evacuating(candidates) = phase {
            outcome.remembered.iter().for_each(|&slot| candidates.remember(slot));
        }
        self.promoted = outcome.copied[0].saturating_sub(old_work);
        self.survived = outcome.copied[1..].iter().sum();
        let old = heap.space.lock().usage()[2].committed;
        sizing.after_young(
            &outcome,
            old_work,
            start.elapsed(),
            self.start.saturating_duration_since(*last_pause_end),
            old,
        );
        if outcome.ran_out_of_memory {
            return self.full(Effort::Thorough);
        }
        self.deduplicate(outcome.promoted_into);
        if old_regions.is_empty() { CollectionKind::Young } else { CollectionKind::Mixed }
    }

    fn deduplicate(&mut self, old_cards: impl IntoIterator<Item = Range<usize>>) {
        if let Some(&layout) = self.heap.string_layout.get() {
            let starts = self.heap.space.lock().starts;
            old_cards.into_iter().for_each(|cards| self.collector.deduplicator.visit(layout, starts, cards));
        }
    }

    fn remark(&mut self) -> CollectionKind {
        let Phase::Marking(marking) = std::mem::take(&mut self.collector.phase) else { unreachable!("marking is on") };
        let before = self.old_footprint();
        marking.finish(self.heap, self.gang, self.mutators);
        let space = self.heap.space.lock();
        let candidates = Candidates::choose(&space, self.layout());
        // Waste that no mixed collection will win back takes room just as live objects do.
        let kept = space.usage()[2].committed - candidates.as_ref().map_or(0, Candidates::gain);
        drop(space);
        self.collector.phase = candidates.map_or(Phase::Idle, Phase::Evacuating);
        self.resize_old(before, kept, self.collector.marking_cost);
        CollectionKind::Remark
    }

    fn resize_old(&mut self, before: usize, live: usize, cost: Duration) {
        self.collector.sizing.after_old(before, live, cost);
        if self.is_concurrent() {
            self.collector.sizing.leave_room_for_marking();
        }
    }

    fn full(&mut self, effort: Effort) -> CollectionKind {
        let (heap, start, before) = (self.heap, Instant::now(), self.old_footprint());
        let discovery =
            if effort == Effort::LastResort { Discovery::new(self.layout(), i64::MAX) } else { self.discovery() };
        let mut space = heap.space.lock();
        if let Phase::Marking(_) = std::mem::take(&mut self.collector.phase) {
            space.clear_marks();
        }
        space.close_young();
        let mut marking = Marking::new(&space, self.gang.size(), false, &discovery);
        drop(space);
        marking.shade_roots(self.mutators);
        marking.complete(self.gang, self.mutators, &|| false);
        marking.finish(heap, self.gang, self.mutators);

        let mut space = heap.space.lock();
        if space.regions.available() < heap.max() / 4 || effort != Effort::Routine {
            space.regions.shed_tails();
        }
        let [eden, survivors, old] = space.usage();
        let is_dense = old.committed - old.used <= old.used / 6 + 2 * region_size();
        let has_room = space.regions.available() >= 2 * (eden.used + survivors.used) + heap.max() / 8;
        if effort == Effort::Routine && is_dense && has_room {
            // Nothing old moves, so no reference needs updating but those that a young collection finds.
            space
                .regions
                .select(|_, region| region.role != Role::Old)
                .iter()
                .for_each(|id| space.starts.clear(id.range()));
            drop(space);
            self.resize_old(before, old.committed, start.elapsed());
            self.young(false);
            return CollectionKind::Full;
        }
        let (max_live, chains) = match effort {
            Effort::Routine if has_room => (region_size() / 8 * 7, self.gang.size()),
            Effort::Routine | Effort::Thorough => (region_size() / 32 * 31, self.gang.size()),
            Effort::LastResort => (region_size(), 1),
        };
        let sparse = space.regions.select(|id, region| !region.is_large && !id.is_pinned() && region.used <= max_live);
        let compactor = Compactor { table: &self.collector.forwarding, starts: space.starts, layout: self.layout() };
        compactor.run(&mut space, self.gang, self.mutators, &sparse, chains);
        let (live, regions) = (space.regions.footprint(), space.regions.select(|_, _| true));
        drop(space);
        self.deduplicate(regions.into_iter().map(RegionId::range));
        self.resize_old(before + eden.used + survivors.used, live, start.elapsed());
        CollectionKind::Full
    }
}

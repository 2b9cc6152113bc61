//! Marking: finds the live objects and classes, and how much of each region is alive.
//!
//! A full collection marks the whole heap in its pause. Concurrent marking covers only the old generation and takes
//! every young object as alive; `snapshot` says how it keeps up with the program.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::bitmap::Bitmap;
use crate::cards::CARD_SIZE;
use crate::gang::Gang;
use crate::memory;
use crate::object::{Object, Slot, Slots, Tail};
use crate::references::{self, Discovery, Judge};
use crate::region::{RegionId, State, region_size};
use crate::root::RootSet;
use crate::shape::{self, Kind, Shape};
use crate::snapshot::Snapshot;
use crate::space::Space;
use crate::tracing::{self, Task, Tracer, Work};
use crate::{Heap, Mutators, RootKind};

/// Objects wait this many turns between their prefetch and their scan.
const PREFETCH_DISTANCE: usize = 8;

/// One worker. Aligned so that no two write to one cache line.
#[repr(align(128))]
pub(crate) struct Marker {
    /// Grey objects: marked, and not scanned yet.
    stack: Vec<Task>,
    marks: Bitmap,
    scope: State,
    epoch: u16,
    /// Live bytes by region.
    live: Vec<usize>,
    /// Classes whose roots have not been asked for.
    new_classes: Vec<u32>,
    discovery: Discovery,
}

impl Marker {
    /// Makes a white object grey. `address` may be null, or outside the scope.
    #[inline(always)]
    pub fn shade<const SHARED: bool>(&mut self, address: usize) {
        if State::of(address).has(self.scope) && self.marks.claim::<SHARED>(address) {
            self.stack.push(Task::one(address));
        }
    }

    pub fn epoch(&self) -> u16 {
        self.epoch
    }

    fn is_live(&self, address: usize) -> bool {
        !State::of(address).has(self.scope) || self.marks.get(address)
    }

    #[inline(always)]
    fn count(&mut self, object: Object, shape: &Shape) {
        self.live[RegionId::of(object.address()).index()] += object.size_as(shape);
    }

    #[inline(always)]
    pub fn reach_classes(&mut self, object: Object, shape: &Shape) {
        self.reach_class(shape);
        if let Some(mirrored) = object.mirrored_class(shape) {
            self.reach_class(mirrored);
        }
    }

    #[inline(always)]
    fn reach_class(&mut self, shape: &Shape) {
        if !shape.is_reached(self.epoch) && shape.reach(self.epoch) {
            self.new_classes.push(shape.class());
        }
    }

    #[inline(always)]
    fn scan<const SHARED: bool>(&mut self, address: usize) {
        // SAFETY: it was reachable when it was shaded, and nothing in the scope moves or is freed until marking ends.
        let object = unsafe { Object::at(address) };
        let shape = object.shape();
        self.reach_classes(object, shape);
        self.count(object, shape);
        match object.visit_fields(shape, &mut |slot| self.shade::<SHARED>(slot.load())) {
            Tail::None => {}
            Tail::Slots(slots) => self.scan_slots::<SHARED>(slots),
            Tail::Referent => self.scan_referent::<SHARED>(object, shape.kind),
        }
    }

    #[inline(never)]
    fn scan_slots<const SHARED: bool>(&mut self, slots: Slots) {
        if slots.range().len() > Task::MAX_LENGTH {
            return Task::push_slots(&mut self.stack, slots);
        }
        slots.iter().for_each(|slot| self.shade::<SHARED>(slot.load()));
    }

    #[inline(never)]
    fn scan_referent<const SHARED: bool>(&mut self, reference: Object, kind: Kind) {
        let referent = self.discovery.layout.referent_of(reference).load();
        if !self.is_live(referent) && !self.discovery.discover(reference, kind) {
            self.shade::<SHARED>(referent);
        }
    }
}

impl Tracer for Marker {
    fn stack(&mut self) -> &mut Vec<Task> {
        &mut self.stack
    }

    #[inline(never)]
    fn work<const SHARED: bool>(&mut self, count: usize) {
        let mut waiting = [0; PREFETCH_DISTANCE];
        let (mut entered, mut scanned) = (0, 0);
        while scanned < count {
            while entered - scanned < PREFETCH_DISTANCE
                && let Some(task) = self.stack.pop()
            {
                match task.work() {
                    Work::One(object) => {
                        memory::prefetch(object);
                        waiting[entered % PREFETCH_DISTANCE] = object;
                        entered += 1;
                    }
                    Work::Slots(slots) => self.scan_slots::<SHARED>(slots),
                    Work::Cards(_) => unreachable!("marking makes no tasks of cards"),
                }
            }
            if scanned == entered {
                return;
            }
            self.scan::<SHARED>(waiting[scanned % PREFETCH_DISTANCE]);
            scanned += 1;
        }
        self.stack.extend((scanned..entered).rev().map(|turn| Task::one(waiting[turn % PREFETCH_DISTANCE])));
    }
}

impl Judge for Marker {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    fn survives(&mut self, referent: Slot) -> bool {
        self.is_live(referent.load())
    }

    fn resurrect(&mut self, referent: Slot) {
        self.shade::<false>(referent.load());
    }
}

/// One marking, from its roots to the freeing of dead regions.
pub(crate) struct Marking {
    markers: Vec<Marker>,
    /// If the marking is concurrent.
    snapshot: Option<Snapshot>,
}

impl Marking {
    pub fn new(space: &Space, workers: usize, is_concurrent: bool, discovery: &Discovery) -> Self {
        let scope = if is_concurrent { State::OLD } else { State::OLD.with(State::YOUNG) };
        let epoch = shape::next_epoch();
        let marker = |_| Marker {
            stack: Vec::new(),
            marks: space.marks,
            scope,
            epoch,
            live: vec![0; space.regions.reserved() / region_size()],
            new_classes: Vec::new(),
            discovery: discovery.clone(),
        };
        Self {
            markers: (0..workers).map(marker).collect(),
            snapshot: is_concurrent.then(|| Snapshot::take(space.marks, space.logged)),
        }
    }

    pub fn markers(&mut self) -> &mut [Marker] {
        &mut self.markers
    }

    /// Makes black the objects just promoted into `cards`, without scanning them.
    pub fn adopt(&mut self, starts: Bitmap, cards: Range<usize>) {
        let first = &mut self.markers[0];
        for card in cards.clone().step_by(CARD_SIZE) {
            first.marks.word(card).store(starts.word(card).load(Relaxed), Relaxed);
        }
        first.live[RegionId::of(cards.start).index()] += cards.len();
    }

    /// The same for an object that became old where it was.
    pub fn adopt_in_place(&mut self, object: Object) {
        self.markers[0].marks.set(object.address());
        self.markers[0].count(object, object.shape());
    }

    pub fn has_grey_objects(&self) -> bool {
        self.markers.iter().any(|marker| !marker.stack.is_empty())
    }

    /// Shades the stacks, the strong roots, and the roots of every class known to be alive.
    pub fn shade_roots(&mut self, mutators: &mut dyn Mutators) {
        let first = &mut self.markers[0];
        mutators.stack_roots(&mut |slot| first.shade::<false>(*slot));
        RootSet::all().for_each(&[RootKind::Strong], |_, object| first.shade::<false>(object));
        self.shade_running_classes(mutators);
    }

    fn shade_running_classes(&mut self, mutators: &mut dyn Mutators) {
        // SAFETY: the virtual machine names loaded classes.
        mutators.live_classes(&mut |class| self.markers[0].reach_class(unsafe { Shape::of_class(class) }));
        self.shade_new_classes(mutators);
    }

    /// Shades the roots of the classes reached since the last call, and says whether there were any.
    pub fn shade_new_classes(&mut self, mutators: &mut dyn Mutators) -> bool {
        let classes: Vec<_> = self.markers.iter_mut().flat_map(|marker| marker.new_classes.drain(..)).collect();
        let epoch = self.markers[0].epoch;
        // SAFETY: the virtual machine asks about loaded classes.
        let is_reached = |class| unsafe { Shape::of_class(class) }.is_reached(epoch);
        for &class in &classes {
            mutators.class_roots(class, &is_reached, &mut |root| {
                self.markers[0].shade::<false>(root.object().unwrap_or(0))
            });
        }
        !classes.is_empty()
    }

    /// Shades what the snapshot barrier has logged, and says how much that was.
    pub fn shade_logged(&mut self) -> usize {
        self.snapshot.as_ref().map_or(0, |snapshot| snapshot.drain(|object| self.markers[0].shade::<false>(object)))
    }

    /// Scans grey objects with up to `workers` threads, until there are none or `should_stop`.
    pub fn drain(&mut self, gang: &mut Gang, workers: usize, should_stop: &(dyn Fn() -> bool + Sync)) -> bool {
        let (first, others) = self.markers.split_first_mut().expect("there is a worker");
        others.iter_mut().for_each(|marker| first.stack.append(&mut marker.stack));
        tracing::drain(gang, &mut self.markers[..workers], should_stop)
    }

    /// In a pause, marks all that the shaded objects and classes reach and returns true, unless `should_stop`.
    pub fn complete(
        &mut self,
        gang: &mut Gang,
        mutators: &mut dyn Mutators,
        should_stop: &(dyn Fn() -> bool + Sync),
    ) -> bool {
        // Compiled code names classes weakly until it runs, and entering it passes no barrier.
        if self.snapshot.is_some() {
            self.shade_running_classes(mutators);
        }
        while self.drain(gang, gang.size(), should_stop) {
            if !self.shade_new_classes(mutators) && self.shade_logged() == 0 {
                return true;
            }
        }
        false
    }

    /// Ends a complete marking: decides references and weak roots, lets classes be unloaded, and forgets dead objects.
    pub fn finish(mut self, heap: &Heap, gang: &mut Gang, mutators: &mut dyn Mutators) {
        self.snapshot = None;
        let found = references::close(&mut self.markers);
        found.clear_and_resurrect(&mut self.markers[0], heap.pending);
        self.complete(gang, mutators, &|| false);
        let first = &mut self.markers[0];
        found.clear_phantoms(first, heap.pending);
        RootSet::all().for_each(&[RootKind::Weak, RootKind::Owned], |root, object| {
            if !first.is_live(object) {
                root.replace(object, 0);
            }
        });
        // SAFETY: the virtual machine asks about loaded classes.
        mutators.after_marking(&|class| unsafe { Shape::of_class(class) }.is_reached(first.epoch));
        self.sweep(&mut heap.space.lock());
    }

    /// Frees the regions with nothing alive. The marks become the starts, also in the young regions of the scope.
    fn sweep(&self, space: &mut Space) {
        space.close_old();
        for id in space.regions.select(|id, _| State::of(id.start()).has(self.markers[0].scope)) {
            match self.markers.iter().map(|marker| marker.live[id.index()]).sum::<usize>() {
                0 => space.regions.free(id),
                // Promoted objects are counted by the card, so a region may seem more than full.
                live => space.regions[id].used = space.regions[id].used.min(live),
            }
        }
        std::mem::swap(&mut space.starts, &mut space.marks);
        space.clear_marks();
    }
}

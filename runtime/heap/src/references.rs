//! `java.lang.ref`: a trace sets aside each reference whose referent it has not reached, and decides them at its end.
//!
//! Soft and weak references are cleared first. Then finalizable objects come back to life, with all that they
//! reach, and phantom references go last. Each is chained onto the pending list for the reference handler.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::Root;
use crate::object::{Object, Slot, Tail};
use crate::shape::Kind;

/// Offsets of the fields of `java.lang.ref.Reference`, and of `SoftReference.timestamp`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceLayout {
    pub referent: u32,
    pub discovered: u32,
    pub next: u32,
    pub soft_timestamp: u32,
}

impl ReferenceLayout {
    fn field(reference: Object, offset: u32) -> Slot {
        assert!(offset != 0, "a collection met a Reference before its layout was set");
        // SAFETY: every reference has the fields of the layout.
        unsafe { Slot::at(reference.address() + offset as usize) }
    }

    #[inline]
    pub(crate) fn referent_of(&self, reference: Object) -> Slot {
        Self::field(reference, self.referent)
    }

    /// Visits every slot of `object`, a referent like any other. `bounds` clips the elements of an array.
    #[inline(always)]
    pub(crate) fn visit_within(&self, object: Object, bounds: &Range<usize>, visit: &mut impl FnMut(Slot)) {
        let shape = object.shape();
        match object.visit_fields(shape, visit) {
            Tail::None => {}
            Tail::Slots(slots) => {
                for slot in if shape.kind == Kind::ReferenceArray { slots.within(bounds) } else { slots }.iter() {
                    visit(slot);
                }
            }
            Tail::Referent => visit(self.referent_of(object)),
        }
    }

    #[inline(always)]
    pub(crate) fn visit_all(&self, object: Object, mut visit: impl FnMut(Slot)) {
        self.visit_within(object, &(0..usize::MAX), &mut visit);
    }
}

/// One worker's references that are set aside.
#[derive(Clone)]
pub(crate) struct Discovery {
    pub layout: ReferenceLayout,
    /// Soft references last used before this time are as weak.
    soft_cutoff: i64,
    is_closed: bool,
    found: Vec<(Object, Kind)>,
}

impl Discovery {
    pub fn new(layout: ReferenceLayout, soft_cutoff: i64) -> Self {
        Self { layout, soft_cutoff, is_closed: false, found: Vec::new() }
    }

    /// Sets aside a reference whose referent may be dead. False means that it holds its referent strongly.
    pub fn discover(&mut self, reference: Object, kind: Kind) -> bool {
        let may_clear = match kind {
            _ if self.is_closed => false,
            Kind::Soft => self.timestamp(reference) < self.soft_cutoff,
            Kind::Final => ReferenceLayout::field(reference, self.layout.next).load() == 0,
            _ => true,
        };
        if may_clear {
            self.found.push((reference, kind));
        }
        may_clear
    }

    fn timestamp(&self, soft: Object) -> i64 {
        // SAFETY: a soft reference has this aligned field.
        unsafe { AtomicI64::from_ptr((soft.address() + self.layout.soft_timestamp as usize) as *mut i64) }.load(Relaxed)
    }
}

/// A worker whose trace is complete.
pub(crate) trait Judge {
    fn discovery(&mut self) -> &mut Discovery;

    /// Whether the slot is null or its object was reached. If so, the slot is brought up to date.
    fn survives(&mut self, referent: Slot) -> bool;

    /// Makes it a task to reach the slot's object.
    fn resurrect(&mut self, referent: Slot);
}

/// The references that a trace set aside.
pub(crate) struct Found {
    layout: ReferenceLayout,
    references: Vec<(Object, Kind)>,
}

/// Gathers what the workers set aside. Any reference that they meet from now on is strong.
pub(crate) fn close(workers: &mut [impl Judge]) -> Found {
    let mut references = Vec::new();
    for discovery in workers.iter_mut().map(Judge::discovery) {
        discovery.is_closed = true;
        references.append(&mut discovery.found);
    }
    Found { layout: workers[0].discovery().layout, references }
}

impl Found {
    /// The first step, which leaves `judge` with tasks.
    pub fn clear_and_resurrect(&self, judge: &mut impl Judge, pending: Root) {
        self.clear_dead(&[Kind::Soft, Kind::Weak], judge, pending);
        for reference in self.enqueue_dead(&[Kind::Final], judge, pending) {
            ReferenceLayout::field(reference, self.layout.next).store_and_dirty(reference.address());
            judge.resurrect(self.layout.referent_of(reference));
        }
    }

    /// The last step, for when those tasks are done.
    pub fn clear_phantoms(&self, judge: &mut impl Judge, pending: Root) {
        self.clear_dead(&[Kind::Phantom], judge, pending);
    }

    fn clear_dead(&self, kinds: &[Kind], judge: &mut impl Judge, pending: Root) {
        for reference in self.enqueue_dead(kinds, judge, pending) {
            self.layout.referent_of(reference).store(0);
        }
    }

    fn enqueue_dead(&self, kinds: &[Kind], judge: &mut impl Judge, pending: Root) -> Vec<Object> {
        let mut dead = Vec::new();
        for &(reference, kind) in &self.references {
            if kinds.contains(&kind) && !judge.survives(self.layout.referent_of(reference)) {
                ReferenceLayout::field(reference, self.layout.discovered).store_and_dirty(pending.get());
                pending.set(reference.address());
                dead.push(reference);
            }
        }
        dead
    }
}

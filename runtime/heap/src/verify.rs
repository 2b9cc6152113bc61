//! Checks the heap and the barriers' records, and panics at the first fault. The rules:
//!
//! - Every reference in a root, an old object or a reachable young one is to an aligned place in a region in use.
//! - The object there has a class and no forwarding mark, and ends within its region.
//! - The bitmap of starts has a bit for each old object, and those objects do not overlap.
//! - An old slot or a root slot that refers to a young object has a dirty card.
//! - An old slot that refers into a candidate for a mixed collection is remembered, or has a dirty card.

use std::fmt;

use rjit_abi::layout::space::{HEAP, METADATA};

use crate::bitmap::Bitmap;
use crate::concurrent::Phase;
use crate::object::{Object, Slot, align};
use crate::region::{RegionId, Role, State};
use crate::root::RootSet;
use crate::shape::Kind;
use crate::space::Space;
use crate::{Heap, Mutators, RootKind};

pub(crate) fn check(heap: &Heap, phase: &Phase, mutators: &mut dyn Mutators, when: fmt::Arguments<'_>) {
    let space = heap.space.lock();
    let layout = heap.reference_layout.get().copied().unwrap_or_default();
    let (seen, _mapping) = Bitmap::map(space.regions.reserved()).expect("no address space for verifying the heap");
    let mut verifier = Verifier { space: &space, phase, when, seen, young: Vec::new() };

    mutators.stack_roots(&mut |slot| verifier.reach(*slot, format_args!("a stack or handle")));
    RootSet::all().for_each(RootKind::ALL, |root, object| {
        verifier.reach(object, format_args!("{root:x?}"));
        if State::of(object).has(State::YOUNG) && !RootSet::is_dirty(root) {
            verifier.fail(format_args!("{root:x?} refers to the young object {object:#x}, but its card is clean"));
        }
    });
    for (id, region) in space.regions.iter() {
        let mut end = id.start();
        space.starts.for_each(id.range(), |address| {
            if region.role != Role::Old || address < end {
                verifier.fail(format_args!("no object can start at {address:#x}"));
            }
            let object = verifier.object(address, format_args!("the bitmap of starts"));
            end = address + object.size();
            layout.visit_all(object, |slot| {
                verifier.reach_from(object, slot);
                verifier.check_records(id, object, slot);
            });
        });
    }
    while let Some(object) = verifier.young.pop() {
        layout.visit_all(object, |slot| verifier.reach_from(object, slot));
    }
}

struct Verifier<'a> {
    space: &'a Space,
    phase: &'a Phase,
    when: fmt::Arguments<'a>,
    seen: Bitmap,
    /// Young objects that are seen and not scanned yet.
    young: Vec<Object>,
}

impl Verifier<'_> {
    fn fail(&self, fault: fmt::Arguments<'_>) -> ! {
        panic!("the heap is damaged {}: {fault}", self.when)
    }

    fn object(&self, address: usize, holder: fmt::Arguments<'_>) -> Object {
        let fail = |fault: &str| self.fail(format_args!("{holder} refers to {address:#x}, which {fault}"));
        let is_in_heap = (HEAP..HEAP + self.space.regions.extent()).contains(&address) && align(address) == address;
        if !is_in_heap || !State::of(address).has(State::OLD.with(State::YOUNG)) {
            fail("is not in a region in use");
        }
        if State::of(address).has(State::OLD) && !self.space.starts.get(address) {
            fail("is not the start of a live old object");
        }
        // SAFETY: the header is mapped, and the class word is checked before it is followed.
        let object = unsafe { Object::at(address) };
        if !METADATA.contains(&(object.class() as usize)) || !object.class().is_multiple_of(8) {
            fail(&format!("has the class word {:#x}", object.class()));
        }
        if object.size() == 0 || address + object.size() > self.space.regions.range(RegionId::of(address)).end {
            fail(&format!("has the size {}", object.size()));
        }
        object
    }

    fn reach(&mut self, address: usize, holder: fmt::Arguments<'_>) {
        if address != 0 {
            let object = self.object(address, holder);
            if State::of(address).has(State::YOUNG) && self.seen.claim::<false>(address) {
                self.young.push(object);
            }
        }
    }

    fn reach_from(&mut self, holder: Object, slot: Slot) {
        self.reach(slot.load(), format_args!("{}", Place(holder, slot)));
    }

    fn check_records(&self, id: RegionId, holder: Object, slot: Slot) {
        let (target, cards) = (slot.load(), self.space.regions.cards(id));
        let is_dirty = || {
            cards.is_dirty(slot.address())
                || (holder.shape().kind != Kind::ReferenceArray && cards.is_dirty(holder.address()))
        };
        let is_missed = match self.phase {
            _ if State::of(target).has(State::YOUNG) => !is_dirty(),
            Phase::Evacuating(candidates) if candidates.is_ready() && State::of(target).has(State::CANDIDATE) => {
                RegionId::of(target) != id && !is_dirty() && !candidates.remembers(slot)
            }
            _ => false,
        };
        if is_missed {
            self.fail(format_args!("{} refers to {target:#x}, but no barrier recorded it", Place(holder, slot)));
        }
    }
}

struct Place(Object, Slot);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(object, slot) = self;
        write!(
            f,
            "offset {} of {:#x} (class {:#x})",
            slot.address() - object.address(),
            object.address(),
            object.class()
        )
    }
}

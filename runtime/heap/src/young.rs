//! A young or mixed collection:
//!
//! 1. Condemn the young regions, and any old ones chosen, and say at what age their survivors go where.
//! 2. Evacuate what the dirty cards, the stacks and the dirty root slots reach.
//! 3. Decide the references that were set aside, then the weak roots.
//! 4. Free the condemned regions, except those with objects that could not move: they become old as they are.

use std::ops::Range;
use std::time::Duration;

use crate::cards::CARD_SIZE;
use crate::evacuate::{ByAge, Evacuator, Harvest, Survivor};
use crate::gang::Gang;
use crate::mark::Marking;
use crate::object::Slot;
use crate::references::{self, Discovery};
use crate::region::{RegionId, Role, State};
use crate::root::RootSet;
use crate::space::Space;
use crate::tracing::{self, Task, Tracer};
use crate::{Heap, Mutators, Root, RootKind, old_scan};

pub(crate) struct Plan<'a> {
    /// Objects that have survived this many collections are promoted when they survive again.
    pub tenuring_threshold: u8,
    /// Old regions to evacuate. The cards that refer into them must be dirty.
    pub old_regions: &'a [RegionId],
    pub marking: Option<&'a mut Marking>,
    pub starts_marking: bool,
    pub discovery: Discovery,
}

/// What a collection found. Large objects are not in the counts by age.
#[derive(Default)]
pub(crate) struct Outcome {
    /// Bytes condemned, by the age that they had. Eden is 0.
    pub condemned: ByAge,
    pub copied: ByAge,
    /// Bytes of large objects made since the last collection.
    pub new_large: usize,
    pub dirty_cards: usize,
    pub roots: usize,
    /// The time that went on making regions resident.
    pub growing: Duration,
    pub ran_out_of_memory: bool,
    pub remembered: Vec<Slot>,
    /// The cards that objects were promoted into.
    pub promoted_into: Vec<Range<usize>>,
}

pub(crate) fn collect(heap: &Heap, gang: &mut Gang, mutators: &mut dyn Mutators, plan: Plan<'_>) -> Outcome {
    let (mut outcome, grown) = (Outcome::default(), heap.space.lock().regions.growing);
    let condemned = condemn(&mut heap.space.lock(), heap.config.max_tenuring, &plan, &mut outcome);
    let mut marking = plan.marking;
    let mut markers = marking.as_deref_mut().filter(|_| plan.starts_marking).into_iter().flat_map(Marking::markers);
    let mut workers: Vec<_> =
        (0..gang.size()).map(|_| Evacuator::new(&heap.space, plan.discovery.clone(), markers.next())).collect();

    let first = &mut workers[0];
    outcome.dirty_cards = push_dirty_cards(&heap.space.lock(), first.stack());
    mutators.stack_roots(&mut |slot| {
        outcome.roots += 1;
        *slot = first.reach_root(*slot).address;
    });
    let dirty_roots = RootSet::take_dirty();
    let roots = if plan.old_regions.is_empty() { dirty_roots } else { RootSet::all() };
    roots.for_each(&[RootKind::Strong, RootKind::Owned], |root, object| update(root, object, first.reach_root(object)));

    tracing::drain(gang, &mut workers, &|| false);
    let found = references::close(&mut workers);
    found.clear_and_resurrect(&mut workers[0], heap.pending);
    tracing::drain(gang, &mut workers, &|| false);
    found.clear_phantoms(&mut workers[0], heap.pending);
    roots.for_each(&[RootKind::Weak], |root, object| {
        if State::of(object).has(State::CONDEMNED) {
            update(root, object, Survivor::of(object).unwrap_or(Survivor { address: 0, is_young: false }));
        }
    });

    let harvests: Vec<_> = workers.into_iter().map(Evacuator::finish).collect();
    reclaim(&mut heap.space.lock(), &condemned, &harvests, marking);
    outcome.growing = heap.space.lock().regions.growing - grown;
    for mut harvest in harvests {
        outcome.copied.iter_mut().zip(harvest.copied).for_each(|(total, bytes)| *total += bytes);
        outcome.ran_out_of_memory |= harvest.ran_out_of_memory;
        outcome.promoted_into.append(&mut harvest.promoted_into);
        outcome.remembered.append(&mut harvest.remembered);
    }
    outcome
}

fn update(root: Root, object: usize, survivor: Survivor) {
    root.replace(object, survivor.address);
    if survivor.is_young {
        root.dirty_card();
    }
}

fn condemn(space: &mut Space, max_tenuring: u8, plan: &Plan<'_>, outcome: &mut Outcome) -> Vec<RegionId> {
    space.close_young();
    let mut condemned = space.regions.select(|_, region| region.role != Role::Old);
    condemned.extend(plan.old_regions);
    for &id in &condemned {
        let region = space.regions[id];
        let threshold = match (region.is_large, region.has_references) {
            // Staying young costs it nothing, and lets it die in any collection.
            (true, false) => max_tenuring,
            (false, _) if !id.is_pinned() => plan.tenuring_threshold,
            _ => 0,
        };
        let next_age = match region.role {
            Role::Young(age) => {
                match (region.is_large, age) {
                    (false, _) => outcome.condemned[usize::from(age)] += region.used,
                    (true, 0) => outcome.new_large += region.footprint(),
                    (true, _) => {}
                }
                if age < threshold { age + 1 } else { 0 }
            }
            _ => {
                space.starts.clear(id.range());
                0
            }
        };
        let is_in_place = region.is_large || id.is_pinned();
        if is_in_place && next_age == 0 {
            space.regions.cards(id).clear();
        }
        id.set_state(State::condemned(next_age).with(if is_in_place { State::IN_PLACE } else { State::NONE }));
        space.regions[id].used = 0;
    }
    condemned
}

/// Cleans the dirty cards of the old generation, makes tasks of them, and counts them.
fn push_dirty_cards(space: &Space, stack: &mut Vec<Task>) -> usize {
    let mut count = 0;
    for (id, region) in space.regions.iter() {
        if State::of(id.start()).has(State::OLD) && (!region.is_large || region.has_references) {
            space.regions.cards(id).take_dirty(|cards| {
                count += cards.len() / CARD_SIZE;
                old_scan::push_tasks(stack, &space.regions, id, cards);
            });
        }
    }
    count
}

fn reclaim(space: &mut Space, condemned: &[RegionId], harvests: &[Harvest], mut marking: Option<&mut Marking>) {
    if let Some(marking) = &mut marking {
        harvests
            .iter()
            .flat_map(|harvest| &harvest.promoted_into)
            .for_each(|cards| marking.adopt(space.starts, cards.clone()));
    }
    let stays_young = |state: State| state.has(State::IN_PLACE) && state.next_age() != 0;
    for &object in harvests.iter().flat_map(|harvest| &harvest.unmoved) {
        Survivor::settle(object);
        space.regions[RegionId::of(object.address())].used += object.size();
        if !stays_young(State::of(object.address())) {
            space.starts.set(object.address());
            marking.iter_mut().for_each(|marking| marking.adopt_in_place(object));
        }
    }
    for &id in condemned {
        let state = State::of(id.start());
        if space.regions[id].used == 0 {
            space.regions.free(id);
        } else {
            space.regions.set_role(id, if stays_young(state) { Role::Young(state.next_age()) } else { Role::Old });
        }
    }
}

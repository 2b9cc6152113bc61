//! The old regions that concurrent marking found sparse, and the cards that refer into each.
//!
//! These remembered sets exist only from a marking until their regions are evacuated. A pass over the old
//! generation builds them beside the program, and young collections add what dirty cards and promotion bring.

use rjit_abi::layout::space::CARD_SHIFT;

use crate::bitmap::Bitmap;
use crate::object::Slot;
use crate::old_scan::CardScanner;
use crate::references::ReferenceLayout;
use crate::region::{RegionId, Role, State, region_size};
use crate::space::Space;
use crate::tracing::{Task, Work};
use crate::{cards, old_scan};

/// A region with more quarters alive than this is not worth copying.
const MAX_LIVE_QUARTERS: usize = 3;
/// The sets are built only to win back at least this fraction of the old generation.
const MIN_GAIN_DIVISOR: usize = 12;
/// Scanning a card costs about as much as copying this many bytes.
pub(crate) const CARD_COST: usize = 128;

pub(crate) struct Candidates {
    /// The emptiest last.
    queue: Vec<RegionId>,
    /// By region, the numbers of the cards that may refer into it.
    cards: Vec<Vec<u32>>,
    /// What the pass has yet to scan: whole regions, and the rest of one. No object is added to them meanwhile.
    unscanned: Vec<RegionId>,
    tasks: Vec<Task>,
    gain: usize,
    starts: Bitmap,
    layout: ReferenceLayout,
}

impl Candidates {
    /// Right after marking. `None` if the old generation is dense enough.
    pub fn choose(space: &Space, layout: ReferenceLayout) -> Option<Self> {
        let regions = &space.regions;
        let unscanned = regions.select(|_, region| region.role == Role::Old);
        let is_sparse =
            |&id: &RegionId| !regions[id].is_large && regions[id].used <= region_size() / 4 * MAX_LIVE_QUARTERS;
        let mut queue: Vec<_> = unscanned.iter().copied().filter(is_sparse).collect();
        let gain: usize = queue.iter().map(|&id| region_size() - regions[id].used).sum();
        if gain < (regions.footprint() / MIN_GAIN_DIVISOR).max(2 * region_size()) {
            return None;
        }
        queue.sort_by_key(|&id| std::cmp::Reverse(regions[id].used));
        queue.iter().for_each(|id| id.set_state(State::OLD.with(State::CANDIDATE)));
        let cards = vec![Vec::new(); regions.extent() / region_size()];
        Some(Self { queue, cards, unscanned, tasks: Vec::new(), gain, starts: space.starts, layout })
    }

    /// The bytes that evacuating all of them would have won back at first.
    pub fn gain(&self) -> usize {
        self.gain
    }

    pub fn is_ready(&self) -> bool {
        self.unscanned.is_empty() && self.tasks.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Records `slot` if it refers into a candidate from outside.
    #[inline(always)]
    pub fn remember(&mut self, slot: Slot) {
        let target = slot.load();
        if State::of(target).has(State::CANDIDATE) && RegionId::of(target) != RegionId::of(slot.address()) {
            let (cards, card) = (&mut self.cards[RegionId::of(target).index()], (slot.address() >> CARD_SHIFT) as u32);
            if cards.last() != Some(&card) {
                cards.push(card);
            }
        }
    }

    pub fn remembers(&self, slot: Slot) -> bool {
        self.cards[RegionId::of(slot.load()).index()].contains(&((slot.address() >> CARD_SHIFT) as u32))
    }

    /// Goes on with the pass until it is done or `should_stop`.
    pub fn build(&mut self, space: &parking_lot::Mutex<Space>, should_stop: &dyn Fn() -> bool) {
        let (layout, mut scanner) = (self.layout, CardScanner::new(self.starts));
        while !self.is_ready() && !should_stop() {
            match self.tasks.pop().map(Task::work) {
                Some(Work::Slots(slots)) => slots.iter().for_each(|slot| self.remember(slot)),
                Some(Work::Cards(cards)) => scanner.visit(&layout, cards, |slot| self.remember(slot)),
                Some(Work::One(_)) => unreachable!("the pass makes no tasks of single slots"),
                None => {
                    let (regions, id) = (&space.lock().regions, self.unscanned.pop().expect("it is not ready"));
                    old_scan::push_tasks(&mut self.tasks, regions, id, regions.range(id));
                }
            }
        }
    }

    /// Takes the emptiest regions that cost no more than copying `budget` bytes, and dirties the cards that refer into
    /// them. One that is pinned, or alone costs more than `limit`, stays where it is until the next marking.
    pub fn take(&mut self, space: &Space, mut budget: usize, limit: usize) -> Vec<RegionId> {
        let mut taken = Vec::new();
        while let Some(&id) = self.queue.last() {
            let cost = space.regions[id].used + CARD_COST * self.cards[id.index()].len();
            let is_dropped = id.is_pinned() || cost > limit;
            if !is_dropped && cost > budget && !taken.is_empty() {
                break;
            }
            self.queue.pop();
            id.set_state(State::OLD);
            let cards = std::mem::take(&mut self.cards[id.index()]);
            if !is_dropped {
                // SAFETY: these are cards of the heap.
                cards.into_iter().for_each(|card| unsafe { cards::dirty_card((card as usize) << CARD_SHIFT) });
                budget = budget.saturating_sub(cost);
                taken.push(id);
            }
        }
        taken
    }
}

impl Drop for Candidates {
    fn drop(&mut self) {
        self.queue.iter().for_each(|id| id.set_state(State::OLD));
    }
}

//! Finds the reference slots that belong to some cards of the old generation.

use std::ops::Range;

use crate::bitmap::Bitmap;
use crate::cards::CARD_SIZE;
use crate::memory;
use crate::object::{Object, Slot, Tail};
use crate::references::ReferenceLayout;
use crate::region::{RegionId, Regions};
use crate::shape::Kind;
use crate::tracing::Task;

/// Makes tasks of `cards`, which lie in the old region `id` or in those that continue it.
pub(crate) fn push_tasks(stack: &mut Vec<Task>, regions: &Regions, id: RegionId, cards: Range<usize>) {
    if !regions[id].is_large {
        return Task::push_cards(stack, cards);
    }
    // SAFETY: a large region starts with its object, and an old one's class is loaded.
    let object = unsafe { Object::at(id.start()) };
    match (object.shape().kind, object.visit_fields(object.shape(), &mut |_| ())) {
        (Kind::PrimitiveArray, _) => {}
        (Kind::ReferenceArray, Tail::Slots(elements)) => Task::push_slots(stack, elements.within(&cards)),
        _ => Task::push_cards(stack, id.start()..id.start() + CARD_SIZE),
    }
}

/// Serves while no old object moves or dies.
#[derive(Clone, Copy)]
pub(crate) struct CardScanner {
    starts: Bitmap,
    /// The last object found to reach into a card from before it. Without this, each dirty card of a long array
    /// would search the bitmap back to the array's start.
    spanning: (usize, usize),
}

impl CardScanner {
    pub fn new(starts: Bitmap) -> Self {
        Self { starts, spanning: (0, 0) }
    }

    /// Starts loading what [`Self::visit`] needs first.
    #[inline(always)]
    pub fn prefetch(&self, card: usize) {
        memory::prefetch(self.starts.word(card).as_ptr() as usize);
        memory::prefetch_all(card - CARD_SIZE / 4..card + CARD_SIZE);
    }

    /// Visits the slots of the instances that overlap `cards`, and the array elements that lie in them.
    #[inline(always)]
    pub fn visit(&mut self, layout: &ReferenceLayout, cards: Range<usize>, mut visit: impl FnMut(Slot)) {
        // SAFETY: the bitmap has a bit for each old object and no other.
        let object_at = |address| unsafe { Object::at(address) };
        let spans = |(start, end)| start < cards.start && cards.start < end;
        if !spans(self.spanning)
            && let Some(start) = self.starts.last(RegionId::of(cards.start).start()..cards.start)
        {
            self.spanning = (start, start + object_at(start).size());
        }
        if spans(self.spanning) {
            layout.visit_within(object_at(self.spanning.0), &cards, &mut visit);
        }
        self.starts.for_each(cards.clone(), |start| layout.visit_within(object_at(start), &cards, &mut visit));
    }
}

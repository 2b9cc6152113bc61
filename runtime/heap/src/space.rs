//! Hands out the memory of regions: to threads from eden, and to the collector by age.

use std::ops::Range;

use crate::bitmap::Bitmap;
use crate::cards::{self, CARD_SIZE};
use crate::region::{MAX_AGE, RegionId, Regions, Role, region_size};
use crate::report::Usage;

pub(crate) struct Space {
    pub regions: Regions,
    /// A bit for each old object, and none in other regions.
    pub starts: Bitmap,
    /// Clear, except during marking.
    pub marks: Bitmap,
    /// Clear too, except for what the snapshot barrier has logged.
    pub logged: Bitmap,
    /// What is left of the region being filled, for each age.
    young: [Range<usize>; MAX_AGE as usize + 1],
    old: Range<usize>,
    /// Bytes of regions that threads have taken since the last collection.
    pub eden_taken: usize,
    /// When they have taken this much, it is time to collect.
    pub eden_budget: usize,
}

impl Space {
    pub fn new(regions: Regions, [starts, marks, logged]: [Bitmap; 3], eden_budget: usize) -> Self {
        Self { regions, starts, marks, logged, young: Default::default(), old: 0..0, eden_taken: 0, eden_budget }
    }

    fn rest(&mut self, role: Role) -> &mut Range<usize> {
        match role {
            Role::Young(age) => &mut self.young[usize::from(age)],
            _ => &mut self.old,
        }
    }

    /// Takes `wanted` bytes of a region with this role, or fewer but at least `needed`.
    pub fn carve(&mut self, role: Role, needed: usize, wanted: usize) -> Option<Range<usize>> {
        if self.rest(role).len() < needed {
            *self.rest(role) = self.regions.take(role)?.range();
        }
        let rest = self.rest(role);
        let piece = rest.start..rest.end.min(rest.start + wanted);
        rest.start = piece.end;
        self.regions[RegionId::of(piece.start)].used += piece.len();
        Some(piece)
    }

    /// Whether the next piece would follow this one in its region.
    fn is_last_piece(&mut self, role: Role, piece: &Range<usize>) -> bool {
        self.rest(role).start == piece.end && !piece.end.is_multiple_of(region_size())
    }

    /// Takes back the unused end of a piece. It can be used again only if nothing was carved after it.
    pub fn give_back(&mut self, role: Role, unused: Range<usize>) {
        if !unused.is_empty() {
            self.regions[RegionId::of(unused.start)].used -= unused.len();
            if self.is_last_piece(role, &unused) {
                self.rest(role).start = unused.start;
            }
        }
    }

    /// Like [`Self::carve`], for a thread: fails when a collection is due.
    pub fn allocate(&mut self, role: Role, needed: usize, wanted: usize) -> Option<Range<usize>> {
        if self.rest(role).len() >= needed {
            return self.carve(role, needed, wanted);
        }
        let piece = (self.eden_taken < self.eden_budget).then(|| self.carve(role, needed, wanted))??;
        self.eden_taken += region_size();
        Some(piece)
    }

    /// Allocates straight into the old generation. The memory is not zeroed.
    pub fn allocate_old(&mut self, size: usize) -> Option<usize> {
        let object = self.allocate(Role::Old, size, size)?.start;
        self.starts.set(object);
        // SAFETY: the object lies in the heap. Its first stores may come without barriers.
        unsafe { cards::dirty_cards(object, size) };
        Some(object)
    }

    /// Allocates a large object, and lists the parts of it that are not zero. It may overdraw the budget.
    pub fn allocate_large(&mut self, size: usize, has_references: bool) -> Option<(usize, Vec<Range<usize>>)> {
        let (id, stale) =
            (self.eden_taken < self.eden_budget).then(|| self.regions.take_large(size, has_references))??;
        self.eden_taken += self.regions[id].footprint();
        Some((id.start(), stale))
    }

    /// Leaves the young regions being filled, which are about to be collected.
    pub fn close_young(&mut self) {
        self.young = Default::default();
        self.eden_taken = 0;
        // Workers promote into whole cards, so that no two share a word of a bitmap.
        self.old.start = self.old.start.next_multiple_of(CARD_SIZE);
    }

    /// Leaves the old region being filled, so that it may be freed or moved.
    pub fn close_old(&mut self) {
        self.old = 0..0;
    }

    pub fn clear_marks(&self) {
        self.marks.discard(self.regions.extent());
        self.logged.discard(self.regions.extent());
    }

    /// Eden, the survivors and the old generation.
    pub fn usage(&self) -> [Usage; 3] {
        let mut usage = [Usage::default(); 3];
        for (_, region) in self.regions.iter() {
            let pool = match region.role {
                Role::Young(age) => &mut usage[usize::from(age > 0)],
                _ => &mut usage[2],
            };
            pool.used += region.used;
            pool.committed += region.footprint();
        }
        usage
    }

    pub fn used(&self) -> usize {
        self.regions.iter().map(|(_, region)| region.used).sum()
    }
}

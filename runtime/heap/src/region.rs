//! Regions: the units in which the heap is handed out, collected, pinned and given back.
//!
//! The lowest free region that is still resident goes first, so the same few serve as eden again and again.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut, Range};
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rjit_abi::layout::space::HEAP;

use crate::cards::Cards;
use crate::machine::page_size;
use crate::memory::{self, GB};

/// The smallest region. States are kept for pieces of this size, so that tracing loops shift by a constant.
const GRAIN_SHIFT: u32 = 18;
pub(crate) const MIN_REGION_SIZE: usize = 1 << GRAIN_SHIFT;
/// The most collections that an object can survive and still be young.
pub(crate) const MAX_AGE: u8 = 15;

/// These tables cover all that a reference can address, null included. Only touched pages cost memory.
const ADDRESSABLE: usize = (64 * GB) >> GRAIN_SHIFT;
static STATES: [AtomicU8; ADDRESSABLE] = [const { AtomicU8::new(0) }; ADDRESSABLE];
static PINS: [AtomicU32; ADDRESSABLE] = [const { AtomicU32::new(0) }; ADDRESSABLE];

static REGION_SHIFT: AtomicU32 = AtomicU32::new(GRAIN_SHIFT);

/// Once, before any region is used. `size` is a power of two.
pub(crate) fn set_region_size(size: usize) {
    REGION_SHIFT.store(size.ilog2(), Relaxed);
}

#[inline(always)]
pub(crate) fn region_size() -> usize {
    1 << REGION_SHIFT.load(Relaxed)
}

/// An object of this size or more gets regions of its own.
#[inline(always)]
pub(crate) fn large_size() -> usize {
    region_size() / 2
}

/// All that a tracing loop asks about a reference, in one byte. Null and free regions have none of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State(u8);

impl State {
    pub const NONE: Self = Self(0);
    /// Old, and waiting for a mixed collection: references into it are remembered.
    pub const CANDIDATE: Self = Self(1 << 4);
    pub const OLD: Self = Self(1 << 5);
    pub const YOUNG: Self = Self(1 << 6);
    /// Being evacuated. The other flags are then clear, and the low bits give the age that its survivors will have.
    pub const CONDEMNED: Self = Self(1 << 7);
    /// With [`Self::CONDEMNED`]: its survivors stay where they are.
    pub const IN_PLACE: Self = Self(1 << 4);

    #[inline(always)]
    pub fn of(address: usize) -> Self {
        Self(STATES[(address >> GRAIN_SHIFT) % ADDRESSABLE].load(Relaxed))
    }

    /// Survivors of age 0 are promoted.
    pub fn condemned(next_age: u8) -> Self {
        Self(Self::CONDEMNED.0 | next_age)
    }

    #[inline(always)]
    pub fn next_age(self) -> u8 {
        self.0 & MAX_AGE
    }

    #[inline(always)]
    pub fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RegionId(u32);

impl RegionId {
    #[inline(always)]
    pub fn of(address: usize) -> Self {
        Self(((address - HEAP) / region_size()) as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn start(self) -> usize {
        HEAP + self.index() * region_size()
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.start() + region_size()
    }

    pub fn set_state(self, state: State) {
        self.range().step_by(MIN_REGION_SIZE).for_each(|grain| STATES[grain >> GRAIN_SHIFT].store(state.0, Relaxed));
    }

    pub fn pins(self) -> &'static AtomicU32 {
        &PINS[self.index()]
    }

    pub fn is_pinned(self) -> bool {
        self.pins().load(Relaxed) != 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Free,
    /// Holds objects that have survived this many collections. Eden is age 0.
    Young(u8),
    Old,
    /// Holds the rest of the large object in an earlier region.
    Continued,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Region {
    pub role: Role,
    pub is_large: bool,
    /// For a large object: whether it has any.
    pub has_references: bool,
    is_resident: bool,
    /// This region and those that continue it.
    span: u32,
    /// The bytes in whole pages past the end of a large object, and how many of them have been given back.
    tail: u32,
    shed: u32,
    /// Bytes handed out, or found live by the last marking.
    pub used: usize,
}

impl Region {
    pub fn footprint(&self) -> usize {
        self.span as usize * region_size() - self.shed as usize
    }
}

pub(crate) struct Regions {
    /// Grows as regions are first used.
    table: Vec<Region>,
    /// Free and resident.
    warm: BTreeSet<u32>,
    /// Free, given back, and so zero.
    cold: BTreeSet<u32>,
    /// Regions of address space. There are more than `limit`, so that large objects find room.
    reserved: usize,
    limit: usize,
    in_use: usize,
    /// The sum of what the regions in use have shed, which does not count against the limit.
    shed: usize,
    /// The time spent so far on making regions resident.
    pub growing: Duration,
}

impl Regions {
    pub fn new(reserved_size: usize, max_size: usize) -> Self {
        let (reserved, limit) = (reserved_size / region_size(), max_size / region_size());
        Self {
            table: Vec::new(),
            warm: BTreeSet::new(),
            cold: BTreeSet::new(),
            reserved,
            limit,
            in_use: 0,
            shed: 0,
            growing: Duration::ZERO,
        }
    }

    /// Bytes in regions that are in use.
    pub fn footprint(&self) -> usize {
        self.in_use * region_size() - self.shed
    }

    pub fn committed(&self) -> usize {
        self.footprint() + self.warm.len() * region_size()
    }

    /// Bytes in the regions that may still be taken.
    pub fn available(&self) -> usize {
        (self.limit + self.shed / region_size()).min(self.reserved).saturating_sub(self.in_use) * region_size()
    }

    /// Bytes of address space.
    pub fn reserved(&self) -> usize {
        self.reserved * region_size()
    }

    /// Bytes from the start of the heap to the end of the last region that was ever used.
    pub fn extent(&self) -> usize {
        self.table.len() * region_size()
    }

    /// The regions in use, in address order. A large object counts once.
    pub fn iter(&self) -> impl Iterator<Item = (RegionId, &Region)> {
        let all = self.table.iter().enumerate().map(|(index, region)| (RegionId(index as u32), region));
        all.filter(|(_, region)| matches!(region.role, Role::Young(_) | Role::Old))
    }

    pub fn select(&self, mut wanted: impl FnMut(RegionId, &Region) -> bool) -> Vec<RegionId> {
        self.iter().filter(|&(id, region)| wanted(id, region)).map(|(id, _)| id).collect()
    }

    /// The memory of a region and of those that continue it.
    pub fn range(&self, id: RegionId) -> Range<usize> {
        id.start()..id.start() + self[id].span as usize * region_size()
    }

    pub fn cards(&self, id: RegionId) -> Cards {
        // SAFETY: regions lie in the heap and are aligned.
        unsafe { Cards::of(self.range(id)) }
    }

    pub fn set_role(&mut self, id: RegionId, role: Role) {
        self[id].role = role;
        id.set_state(match role {
            Role::Young(_) => State::YOUNG,
            Role::Old => State::OLD,
            Role::Free | Role::Continued => State::NONE,
        });
    }

    /// Takes one region for small objects. Its contents are arbitrary.
    pub fn take(&mut self, role: Role) -> Option<RegionId> {
        if self.available() == 0 {
            return None;
        }
        let id = RegionId(self.warm.first().or(self.cold.first()).copied().unwrap_or(self.table.len() as u32));
        if !self.claim(id) {
            let start = Instant::now();
            // A larger region may stay mostly empty, so the rest of it waits to be touched.
            memory::populate(id.start()..id.start() + MIN_REGION_SIZE);
            self.growing += start.elapsed();
        }
        self.set_role(id, role);
        if role == Role::Old {
            self.cards(id).clear();
        }
        Some(id)
    }

    /// Takes adjacent regions for one young object, and lists the parts of it that are not zero.
    pub fn take_large(&mut self, size: usize, has_references: bool) -> Option<(RegionId, Vec<Range<usize>>)> {
        let first = self.find_room(size)?;
        let span = size.div_ceil(region_size()) as u32;
        let mut stale = Vec::new();
        for id in (first.0..first.0 + span).map(RegionId) {
            if self.claim(id) {
                stale.push(id.start()..id.range().end.min(first.start() + size));
            }
        }
        let tail = (span as usize * region_size() - size.next_multiple_of(page_size())) as u32;
        self[first] = Region { is_large: true, has_references, span, tail, used: size, ..self[first] };
        self.set_role(first, Role::Young(0));
        self.trim(self.limit * region_size());
        Some((first, stale))
    }

    /// Where `size` bytes of adjacent regions could be taken: resident ones if possible, else the lowest.
    pub fn find_room(&self, size: usize) -> Option<RegionId> {
        fn first_run(free: impl Iterator<Item = u32>, span: u32) -> Option<RegionId> {
            let mut run = 0..0;
            free.into_iter().find_map(|index| {
                run = if index == run.end { run.start } else { index }..index + 1;
                (run.end - run.start == span).then_some(RegionId(run.start))
            })
        }
        if size > self.available() {
            return None;
        }
        let span = size.div_ceil(region_size()).max(1) as u32;
        let is_free = |&index: &u32| self.table.get(index as usize).is_none_or(|region| region.role == Role::Free);
        first_run(self.warm.iter().copied(), span)
            .or_else(|| first_run((0..self.reserved as u32).filter(is_free), span))
    }

    /// Takes a free region, which may be the first past the table, and says whether it was resident.
    fn claim(&mut self, id: RegionId) -> bool {
        if id.index() == self.table.len() {
            self.table.push(Region::default());
        }
        let was_resident = self[id].is_resident;
        if was_resident { &mut self.warm } else { &mut self.cold }.remove(&id.0);
        self[id] = Region { role: Role::Continued, is_resident: true, span: 1, ..Region::default() };
        self.in_use += 1;
        was_resident
    }

    /// Frees a region and those that continue it.
    pub fn free(&mut self, id: RegionId) {
        id.set_state(State::NONE);
        self.shed -= self[id].shed as usize;
        for index in id.0..id.0 + self[id].span {
            self.table[index as usize] = Region { is_resident: true, ..Region::default() };
            self.warm.insert(index);
            self.in_use -= 1;
        }
    }

    /// Gives back the pages between the end of each large object and that of its last region, which can be half of
    /// the heap. That takes a system call for each, so it waits until room is short.
    pub fn shed_tails(&mut self) {
        for id in self.select(|_, region| region.shed != region.tail) {
            let (end, tail) = (self.range(id).end, self[id].tail);
            self[id].shed = tail;
            self.shed += tail as usize;
            // SAFETY: nothing else is ever placed in a large object's regions.
            unsafe { memory::discard(end - tail as usize..end) };
        }
    }

    /// Gives free regions back to the system, highest first, until no more than `committed` bytes are left.
    pub fn trim(&mut self, committed: usize) {
        while self.committed() > committed
            && let Some(last) = self.warm.pop_last()
        {
            let mut first = last;
            while self.committed() > committed && first > 0 && self.warm.remove(&(first - 1)) {
                first -= 1;
            }
            for index in first..=last {
                self.table[index as usize].is_resident = false;
                self.cold.insert(index);
            }
            // SAFETY: the regions are free.
            unsafe { memory::discard(RegionId(first).start()..RegionId(last).range().end) };
        }
    }
}

impl Index<RegionId> for Regions {
    type Output = Region;

    fn index(&self, id: RegionId) -> &Region {
        &self.table[id.index()]
    }
}

impl IndexMut<RegionId> for Regions {
    fn index_mut(&mut self, id: RegionId) -> &mut Region {
        &mut self.table[id.index()]
    }
}

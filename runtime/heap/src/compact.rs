//! Sliding compaction of the sparse regions, after marking. Objects keep their order and their headers.
//!
//! The regions are split into chains, one for each worker, and each chain slides down within itself. The objects
//! that start in one card move together. So a table with an entry for each card gives any object's new address
//! without reading the heap, and one pass can both move objects and update their references.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rjit_abi::layout::space::HEAP;

use crate::bitmap::{Bitmap, GRANULE};
use crate::cards::CARD_SIZE;
use crate::gang::Gang;
use crate::memory::Mapping;
use crate::object::{Object, compress, decompress};
use crate::references::ReferenceLayout;
use crate::region::{RegionId, Role, State, region_size};
use crate::root::RootSet;
use crate::space::Space;
use crate::{Mutators, RootKind};

/// A chain's last region is left part empty, and a helper takes time to wake, so each gets at least this many.
const REGIONS_PER_WORKER: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Entry {
    /// The granules of the card that its objects cover.
    covered: u64,
    /// Where the first of them goes, compressed.
    destination: u32,
}

/// The forwarding table, which is resident only during a compaction.
pub(crate) struct Forwarding(Mapping);

impl Forwarding {
    pub fn map(heap_size: usize) -> io::Result<Self> {
        Mapping::anywhere(heap_size / CARD_SIZE * size_of::<Entry>()).map(Self)
    }

    #[inline(always)]
    fn entry(&self, address: usize) -> *mut Entry {
        (self.0.range().start as *mut Entry).wrapping_add((address - HEAP) / CARD_SIZE)
    }

    /// The new address of any object, or null.
    #[inline(always)]
    fn forward(&self, address: usize) -> usize {
        if !State::of(address).has(State::CONDEMNED) {
            return address;
        }
        // SAFETY: the table covers the heap, and planning is over.
        let entry = unsafe { self.entry(address).read() };
        decompress(entry.destination) + GRANULE * (entry.covered & (Bitmap::bit(address) - 1)).count_ones() as usize
    }
}

/// Regions that slide together.
struct Chain<'a> {
    regions: &'a [RegionId],
    /// The bytes that the first of them will hold.
    filled: Vec<usize>,
}

enum Job<'a> {
    Slide(&'a [RegionId]),
    Update(RegionId),
}

pub(crate) struct Compactor<'a> {
    pub table: &'a Forwarding,
    pub starts: Bitmap,
    pub layout: ReferenceLayout,
}

impl Compactor<'_> {
    /// Compacts `sparse`, which is in address order, in at most `chains` chains. Every region is old afterwards.
    pub fn run(
        &self,
        space: &mut Space,
        gang: &mut Gang,
        mutators: &mut dyn Mutators,
        sparse: &[RegionId],
        chains: usize,
    ) {
        sparse.iter().for_each(|id| id.set_state(State::CONDEMNED));
        let chain_length = sparse.len().div_ceil(chains.min(sparse.len() / REGIONS_PER_WORKER).max(1)).max(1);
        let mut chains: Vec<_> =
            sparse.chunks(chain_length).map(|regions| Chain { regions, filled: vec![0] }).collect();
        gang.for_each(&mut chains, 1, |chain| self.plan(chain));

        mutators.stack_roots(&mut |slot| *slot = self.table.forward(*slot));
        RootSet::all().for_each(RootKind::ALL, |root, object| root.replace(object, self.table.forward(object)));
        let fixed = space.regions.select(|id, _| !State::of(id.start()).has(State::CONDEMNED));
        let slides = chains.iter().map(|chain| Job::Slide(chain.regions));
        let mut jobs: Vec<_> = slides.chain(fixed.iter().copied().map(Job::Update)).collect();
        let jobs_per_worker = if chains.len() > 1 { 1 } else { REGIONS_PER_WORKER };
        gang.for_each(&mut jobs, jobs_per_worker, |job| match *job {
            Job::Slide(regions) => regions.iter().for_each(|&id| self.slide(id)),
            Job::Update(id) => self.starts.for_each(id.range(), |address| self.update(address)),
        });

        for chain in &chains {
            let (kept, emptied) = chain.regions.split_at(chain.filled.len());
            kept.iter().zip(&chain.filled).for_each(|(&id, &bytes)| space.regions[id].used = bytes);
            emptied.iter().for_each(|&id| space.regions.free(id));
        }
        for id in space.regions.select(|_, _| true) {
            space.regions.set_role(id, Role::Old);
            space.regions.cards(id).clear();
        }
        RootSet::take_dirty();
        // SAFETY: the table is of no more use.
        unsafe {
            crate::memory::discard(self.table.0.range().start..self.table.entry(HEAP + space.regions.extent()) as usize)
        };
    }

    fn plan(&self, chain: &mut Chain<'_>) {
        for card in chain.regions.iter().flat_map(|id| id.range().step_by(CARD_SIZE)) {
            let (mut covered, mut bytes) = (0, 0);
            for address in Bitmap::addresses(card, self.starts.word(card).load(Relaxed)) {
                // SAFETY: it is marked.
                let size = unsafe { Object::at(address) }.size();
                covered |= (u64::MAX >> 64usize.saturating_sub(size / GRANULE)) << ((address - card) / GRANULE);
                bytes += size;
            }
            if bytes == 0 {
                continue;
            }
            // They fit in their own region at worst, so nothing moves up.
            if chain.filled[chain.filled.len() - 1] + bytes > region_size() {
                chain.filled.push(0);
            }
            let last = chain.filled.len() - 1;
            let destination = compress(chain.regions[last].start() + chain.filled[last]);
            chain.filled[last] += bytes;
            // SAFETY: the table covers the heap, and this card belongs to this chain alone.
            unsafe { self.table.entry(card).write(Entry { covered, destination }) };
        }
    }

    #[inline(always)]
    fn update(&self, address: usize) {
        // SAFETY: it is marked, and has not moved yet.
        self.layout.visit_all(
            unsafe { Object::at(address) },
            #[inline(always)]
            |slot| {
                let target = slot.load();
                if State::of(target).has(State::CONDEMNED) {
                    slot.store(self.table.forward(target));
                }
            },
        );
    }

    fn slide(&self, id: RegionId) {
        // Neighbours move together, once their references are updated.
        let (mut run, mut run_destination) = (0..0, 0);
        let move_run = |run: Range<usize>, to: usize| {
            if run.start != to {
                // SAFETY: whatever lay at the destination is dead or has moved already.
                unsafe { (to as *mut u8).copy_from(run.start as *const u8, run.len()) };
            }
        };
        for card in id.range().step_by(CARD_SIZE) {
            let bits = self.starts.word(card).load(Relaxed);
            if bits == 0 {
                continue;
            }
            self.starts.word(card).store(0, Relaxed);
            // SAFETY: the table covers the heap, and planning is over.
            let mut to = decompress(unsafe { self.table.entry(card).read() }.destination);
            for from in Bitmap::addresses(card, bits) {
                if from != run.end || to != run_destination + (run.end - run.start) {
                    move_run(std::mem::replace(&mut run, from..from), std::mem::replace(&mut run_destination, to));
                }
                self.update(from);
                self.starts.set(to);
                // SAFETY: it is marked, and has not moved yet.
                let size = unsafe { Object::at(from) }.size();
                run.end += size;
                to += size;
            }
        }
        move_run(run, run_destination);
    }
}

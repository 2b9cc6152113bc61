//! The heap as the virtual machine sees it: making it, allocating in it, and asking for collections.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use rjit_abi::layout::space::{CARD_TABLE, HEAP, ROOTS};

use crate::bitmap::Bitmap;
use crate::cards::card_address;
use crate::collector::Collector;
use crate::compact::Forwarding;
use crate::concurrent::Background;
use crate::config::FreeRatios;
use crate::config::{Config, HeapError, MAX_SIZE, MAX_SIZE_AT_SHIFT_3, MIN_SIZE};
use crate::memory::{self, KB, MB, Mapping};
use crate::references::ReferenceLayout;
use crate::region::{MAX_AGE, MIN_REGION_SIZE, RegionId, Regions, Role, large_size, set_region_size};
use crate::report::{Cause, Collection, Statistics, Totals};
use crate::space::Space;
use crate::{Mutators, Root, RootKind, StringLayout, Tlab, object, snapshot};

/// A program that allocates less than this never pays for a huge page.
const SMALL_PAGES_SIZE: usize = 8 * MB;
/// A thread keeps its buffer, and allocates beside it, while this much of the buffer is unused.
const TLAB_WASTE_LIMIT: usize = 4 * KB;

pub struct Heap {
    pub(crate) config: Config,
    pub(crate) space: Mutex<Space>,
    /// Held throughout a pause, and by the background thread while it works. Taken before `space`.
    pub(crate) collector: Mutex<Collector>,
    pub(crate) background: Background,
    pub(crate) reference_layout: OnceLock<ReferenceLayout>,
    pub(crate) string_layout: OnceLock<StringLayout>,
    /// The cleared references that the reference handler has yet to take.
    pub(crate) pending: Root,
    pub(crate) free_ratios: Mutex<FreeRatios>,
    pub(crate) soft_clock: AtomicU64,
    pub(crate) collections: AtomicU64,
    /// Young and full.
    pub(crate) totals: Mutex<[Totals; 2]>,
}

impl Heap {
    /// Reserves the heap, which a process can do once.
    pub fn new(config: Config) -> Result<&'static Self, HeapError> {
        let (size, region_size) = (config.max_size, config.fitting_region_size());
        match size {
            ..MIN_SIZE => Err(HeapError::TooSmall(size)),
            _ if size > MAX_SIZE => Err(HeapError::TooLarge(size)),
            _ if size < config.initial_size => Err(HeapError::InitialPastMax),
            _ => match Self::reserve(Config {
                max_size: size.next_multiple_of(region_size),
                region_size,
                max_tenuring: config.max_tenuring.min(MAX_AGE),
                ..config
            }) {
                Ok(heap) => Ok(Box::leak(Box::new(heap))),
                Err(cause) => Err(HeapError::NoAddressSpace { size, cause }),
            },
        }
    }

    fn reserve(config: Config) -> io::Result<Self> {
        let (shift, addressable) =
            if config.max_size > MAX_SIZE_AT_SHIFT_3 { (4, MAX_SIZE) } else { (3, MAX_SIZE_AT_SHIFT_3) };
        // Large objects never move, so spare addresses keep them from fencing each other in.
        let reserved = (config.max_size + config.max_size.min(4 * memory::GB)).min(addressable);
        // Copying may read a little past the last object.
        let objects = Mapping::at(HEAP..HEAP + reserved + MIN_REGION_SIZE)?;
        let cards = Mapping::at(CARD_TABLE..card_address(HEAP + reserved))?;
        let roots = Mapping::at(ROOTS)?;
        let (starts, starts_mapping) = Bitmap::map(reserved)?;
        let (marks, marks_mapping) = Bitmap::map(reserved)?;
        let (logged, logged_mapping) = Bitmap::map(reserved)?;
        memory::prefer_huge_pages(HEAP + SMALL_PAGES_SIZE..HEAP + reserved);
        object::set_shift(shift);
        set_region_size(config.region_size);
        let collector = Collector::new(&config, Forwarding::map(reserved)?);
        std::mem::forget([objects, cards, roots, starts_mapping, marks_mapping, logged_mapping]);
        let regions = Regions::new(reserved, config.max_size);
        Ok(Self {
            space: Mutex::new(Space::new(
                regions,
                [starts, marks, logged],
                collector.first_eden_budget(config.max_size),
            )),
            collector: Mutex::new(collector),
            background: Background::default(),
            reference_layout: OnceLock::new(),
            string_layout: OnceLock::new(),
            pending: Root::new(0, RootKind::Strong),
            free_ratios: Mutex::new(config.free_ratios),
            soft_clock: AtomicU64::new(0),
            collections: AtomicU64::new(0),
            totals: Mutex::default(),
            config,
        })
    }

    /// Allocates `size` zeroed bytes when `tlab.allocate` could not. `None` means: collect, and try again.
    /// The object's class word, and its length or size, must be written before the next collection.
    #[inline]
    pub fn allocate_slow(&self, tlab: &mut Tlab, size: usize, has_references: bool) -> Option<usize> {
        // What is made during marking must count as marked, and promotion sees to that.
        let is_pretenured = self.config.pretenure_size.is_some_and(|threshold| size >= threshold) && !snapshot::is_on();
        if size >= large_size() || is_pretenured {
            return self.allocate_outside(tlab, size, has_references);
        }
        tlab.advance(size).or_else(|| self.refill(tlab, size))
    }

    fn refill(&self, tlab: &mut Tlab, size: usize) -> Option<usize> {
        let mut space = self.space.lock();
        if tlab.unused().len() >= TLAB_WASTE_LIMIT {
            let piece = space.allocate(Role::Young(0), size, size)?;
            drop(space);
            tlab.count_outside(size);
            // SAFETY: the piece was just handed out.
            unsafe { memory::zero(piece.clone()) };
            return Some(piece.start);
        }
        space.give_back(Role::Young(0), tlab.unused());
        tlab.refill(0..0);
        let wanted = tlab.next_size((space.eden_budget / 32).next_power_of_two().min(MIN_REGION_SIZE));
        tlab.refill(space.allocate(Role::Young(0), size, size + wanted)?);
        drop(space);
        tlab.advance(size)
    }

    fn allocate_outside(&self, tlab: &mut Tlab, size: usize, has_references: bool) -> Option<usize> {
        let (object, stale) = if size >= large_size() {
            self.space.lock().allocate_large(size, has_references)?
        } else {
            let object = self.space.lock().allocate_old(size)?;
            (object, Vec::from_iter(Some(object..object + size)))
        };
        // SAFETY: these are parts of the object that was just handed out.
        stale.into_iter().for_each(|part| unsafe { memory::zero(part) });
        tlab.count_outside(size);
        Some(object)
    }

    /// Takes back the unused part of the buffer of a thread that is ending. Not during a collection.
    pub fn retire(&self, tlab: &mut Tlab) {
        self.space.lock().give_back(Role::Young(0), tlab.retire());
    }

    /// Collects, with every other thread stopped. Retry the allocation before they resume, or they may take the room.
    pub fn collect(&'static self, cause: Cause, mutators: &mut dyn Mutators) -> Collection {
        let start = Instant::now();
        self.background.interrupt(self).pause(self, cause, mutators, start)
    }

    /// Keeps `object`, and whatever shares its region, from moving until `unpin`. It must be kept alive otherwise.
    pub fn pin(&self, object: usize) {
        RegionId::of(object).pins().fetch_add(1, Relaxed);
    }

    /// `object` may be any address in the first 128 KB of the pinned object, such as that of its elements.
    pub fn unpin(&self, object: usize) {
        let _ = RegionId::of(object).pins().try_update(Relaxed, Relaxed, |pins| pins.checked_sub(1));
    }

    /// Visits every old object in address order. Right after an explicit collection, that is every live object.
    ///
    /// # Safety
    /// No thread allocates or collects meanwhile.
    pub unsafe fn walk(&self, mut visit: impl FnMut(usize)) {
        let space = self.space.lock();
        let (starts, old) = (space.starts, space.regions.select(|_, region| region.role == Role::Old));
        drop(space);
        old.into_iter().for_each(|id| starts.for_each(id.range(), &mut visit));
    }

    /// Must be called before a collection can meet an instance of `java.lang.ref.Reference`.
    pub fn set_reference_layout(&self, layout: ReferenceLayout) {
        self.reference_layout.get_or_init(|| layout);
    }

    /// Turns on `-XX:+UseStringDeduplication`.
    pub fn deduplicate_strings(&self, layout: StringLayout) {
        self.string_layout.get_or_init(|| layout);
    }

    /// Whether a collection for `Cause::Idle` would now be worth its pause. Ask when there has been none for a while.
    pub fn has_idle_work(&self) -> bool {
        self.collector
            .try_lock()
            .is_some_and(|collector| collector.has_idle_work(self.space.lock().regions.committed()))
    }

    pub fn has_pending_references(&self) -> bool {
        self.pending.peek() != 0
    }

    /// The first of the references that collections have cleared, chained through `discovered`, or 0.
    pub fn take_pending_references(&self) -> usize {
        let first = self.pending.get();
        self.pending.compare_and_set(first, 0).map_or(0, |()| first)
    }

    /// What `SoftReference.clock` must be set to after each collection, in milliseconds.
    pub fn soft_clock(&self) -> i64 {
        self.soft_clock.load(Relaxed) as i64
    }

    /// The number of pauses so far.
    pub fn collections(&self) -> u64 {
        self.collections.load(Acquire)
    }

    /// Bytes in objects and in threads' buffers.
    pub fn used(&self) -> usize {
        self.space.lock().used()
    }

    /// What `Runtime.totalMemory` says: the bytes that are resident or set aside for eden, or the initial size.
    pub fn committed(&self) -> usize {
        let space = self.space.lock();
        let promised = space.regions.footprint() + space.eden_budget.saturating_sub(space.eden_taken);
        space.regions.committed().max(promised).max(self.config.initial_size).min(self.max())
    }

    pub fn max(&self) -> usize {
        self.config.max_size
    }

    /// They hold from the next pause on.
    pub fn set_free_ratios(&self, ratios: FreeRatios) {
        *self.free_ratios.lock() = ratios;
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn statistics(&self) -> Statistics {
        let [eden, survivor, old] = self.space.lock().usage();
        let [young_collections, full_collections] = *self.totals.lock();
        Statistics { eden, survivor, old, young_collections, full_collections }
    }
}

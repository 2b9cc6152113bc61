//! Root slots: references from outside the heap that the collector keeps up to date.
//!
//! Slots come in blocks of one kind. A free slot holds an odd value, which chains it to the next. Setting a slot
//! dirties its card, so a young collection looks only at the slots that may refer to young objects.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;
use rjit_abi::layout::space::ROOTS;

use crate::cards::{self, CARD_SIZE, Cards};
use crate::snapshot::keep_alive;

const ROOT_SIZE: usize = 8;
const BLOCK_SIZE: usize = Cards::GRAIN;
const FREE: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootKind {
    Strong,
    /// Cleared when its object dies, as a phantom reference is.
    Weak,
    /// Belongs to a class: strong while `Mutators::class_roots` names it for a live class, and otherwise
    /// weak. Young collections take it as strong.
    Owned,
}

/// A handle to a slot that holds the whole address of an object, or 0. The heap must exist.
///
/// `new`, `get` and `set` deal in addresses, so the caller must be a thread that a collection would wait for.
/// So must one that frees an `Owned` root. Others may be freed at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Root(NonZeroU32);

struct Table {
    blocks: Vec<RootKind>,
    /// For each kind, the slot that was freed last, or 0.
    freed: [usize; 3],
    /// For each kind, the slots of its newest block that were never used.
    fresh: [Range<usize>; 3],
}

impl Table {
    const EMPTY: Self = Self { blocks: Vec::new(), freed: [0; 3], fresh: [0..0, 0..0, 0..0] };

    fn take(&mut self, kind: RootKind) -> Root {
        if let Some(root) = NonZeroU32::new(self.freed[kind as usize] as u32).map(Root) {
            self.freed[kind as usize] = root.slot().load(Relaxed) & !FREE;
            return root;
        }
        let fresh = &mut self.fresh[kind as usize];
        if fresh.start == fresh.end {
            let block = ROOTS.start + self.blocks.len() * BLOCK_SIZE;
            assert!(block < ROOTS.end, "more than {} references from outside the heap", ROOTS.len() / ROOT_SIZE);
            self.blocks.push(kind);
            *fresh = block..block + BLOCK_SIZE;
        }
        fresh.start += ROOT_SIZE;
        Root::from_address((fresh.start - ROOT_SIZE) as u32)
    }
}

static TABLE: Mutex<Table> = Mutex::new(Table::EMPTY);

impl Root {
    pub fn new(object: usize, kind: RootKind) -> Self {
        let root = TABLE.lock().take(kind);
        root.slot().store(object, Release);
        root.dirty_card();
        root
    }

    #[inline]
    pub fn address(self) -> u32 {
        self.0.get()
    }

    /// Panics unless `address` is that of a root slot.
    #[inline]
    pub fn from_address(address: u32) -> Self {
        let is_slot = ROOTS.contains(&(address as usize)) && (address as usize).is_multiple_of(ROOT_SIZE);
        Self(NonZeroU32::new(address).filter(|_| is_slot).expect("not the address of a root"))
    }

    #[inline]
    fn slot(self) -> &'static AtomicUsize {
        // SAFETY: the address is an aligned one in `ROOTS`, which the heap has mapped.
        unsafe { AtomicUsize::from_ptr(self.address() as usize as *mut usize) }
    }

    #[inline]
    pub fn get(self) -> usize {
        let object = self.peek();
        keep_alive(object);
        object
    }

    /// Reads the slot without keeping its object alive. The result is only for comparing, as with null.
    #[inline]
    pub fn peek(self) -> usize {
        self.slot().load(Acquire)
    }

    #[inline]
    pub fn set(self, object: usize) {
        keep_alive(self.peek());
        self.slot().store(object, Release);
        self.dirty_card();
    }

    /// Sets the slot if it holds `current`. Otherwise returns what it holds.
    pub fn compare_and_set(self, current: usize, object: usize) -> Result<(), usize> {
        let result = self.slot().compare_exchange(current, object, Release, Acquire);
        keep_alive(result.unwrap_or_else(|found| found));
        result.map(|_| self.dirty_card())
    }

    /// Visits each strong root that holds an object, with that object. The world is stopped.
    pub fn for_each_strong(visit: impl FnMut(Root, usize)) {
        RootSet::all().for_each(&[RootKind::Strong], visit);
    }

    pub fn kind(self) -> RootKind {
        TABLE.lock().blocks[self.block()]
    }

    /// Gives the slot back. No copy of the handle may be used afterwards.
    pub fn free(self) {
        let mut table = TABLE.lock();
        let kind = table.blocks[self.block()];
        let previous = self.slot().swap(table.freed[kind as usize] | FREE, Relaxed);
        assert!(previous & FREE == 0, "a root was freed twice");
        table.freed[kind as usize] = self.address() as usize;
        if kind == RootKind::Owned {
            keep_alive(previous);
        }
    }

    fn block(self) -> usize {
        (self.address() as usize - ROOTS.start) / BLOCK_SIZE
    }

    #[inline]
    pub(crate) fn dirty_card(self) {
        // SAFETY: the card table covers the root slots too.
        unsafe { cards::dirty_card(self.address() as usize) };
    }

    /// The object, unless the slot is null or free.
    pub(crate) fn object(self) -> Option<usize> {
        Some(self.peek()).filter(|&value| value != 0 && value & FREE == 0)
    }

    /// The collector's store, which loses to a `free` from another thread.
    pub(crate) fn replace(self, old: usize, new: usize) {
        if old != new {
            let _ = self.slot().compare_exchange(old, new, Relaxed, Relaxed);
        }
    }
}

/// Some of the root slots, listed at the start of a phase so that the table is not locked meanwhile.
pub(crate) struct RootSet(Vec<(RootKind, Range<usize>)>);

impl RootSet {
    pub fn all() -> Self {
        let block = |index: usize| ROOTS.start + index * BLOCK_SIZE;
        Self(TABLE.lock().blocks.iter().enumerate().map(|(i, &kind)| (kind, block(i)..block(i + 1))).collect())
    }

    /// The slots that were set since the last call, and their neighbours.
    pub fn take_dirty() -> Self {
        let table = TABLE.lock();
        let mut runs = Vec::new();
        Self::cards(&table).take_dirty(|run| {
            let kind = |card: usize| table.blocks[(card - ROOTS.start) / BLOCK_SIZE];
            runs.extend(run.step_by(CARD_SIZE).map(|card| (kind(card), card..card + CARD_SIZE)));
        });
        Self(runs)
    }

    pub fn is_dirty(root: Root) -> bool {
        Self::cards(&TABLE.lock()).is_dirty(root.address() as usize)
    }

    fn cards(table: &Table) -> Cards {
        // SAFETY: these are whole blocks of root slots.
        unsafe { Cards::of(ROOTS.start..ROOTS.start + table.blocks.len() * BLOCK_SIZE) }
    }

    /// Visits each slot of these kinds that holds an object, with that object.
    pub fn for_each(&self, kinds: &[RootKind], mut visit: impl FnMut(Root, usize)) {
        for (_, slots) in self.0.iter().filter(|(kind, _)| kinds.contains(kind)) {
            for root in slots.clone().step_by(ROOT_SIZE).map(|address| Root::from_address(address as u32)) {
                if let Some(object) = root.object() {
                    visit(root, object);
                }
            }
        }
    }
}

impl RootKind {
    pub(crate) const ALL: &[Self] = &[Self::Strong, Self::Weak, Self::Owned];
}

//! The interpreter's stack. Frames are linked by distance, so the stack can be copied elsewhere.
//!
//! A frame is a [`Header`] and then its slots. Each activation starts with a *boundary* frame, which has
//! no method and one slot, for the activation's result.

use std::io;

use memmap2::{MmapMut, MmapOptions};
use rjit_classfile::Bci;

use super::Translation;
use super::op::{Handler, Op, Slots};
use crate::{Method, metadata};

/// Room past the limit: for the arguments of a call that then overflows, and for deoptimizing there.
const SLACK: usize = 2 << 20;

#[repr(C)]
pub(super) struct Header {
    /// The caller's position.
    pub return_to: usize,
    /// 0 in a boundary frame.
    pub translation: u32,
    /// In bytes, from the caller's slots.
    pub distance: u32,
}

pub(super) const HEADER_SLOTS: usize = size_of::<Header>() / 8;

/// Set in a position that is the start of an operation. Otherwise it is the end of a call in progress.
const AT_START: usize = 1;

#[derive(Clone, Copy)]
pub struct InterpretedFrame {
    position: usize,
    pub(super) slots: Slots,
}

impl InterpretedFrame {
    #[inline(always)]
    pub(super) fn at(op: Op, slots: Slots) -> Self {
        Self { position: op.0 as usize | AT_START, slots }
    }

    /// The frame while the call that ends at `end` is in progress.
    #[inline(always)]
    pub(super) fn in_call(end: Op, slots: Slots) -> Self {
        Self { position: end.0 as usize, slots }
    }

    /// The operation that runs next.
    #[inline(always)]
    pub(super) fn op(self) -> Op {
        Op((self.position & !AT_START) as *const u8)
    }

    /// For a frame in a call, the same as [`Self::op`].
    #[inline(always)]
    pub(super) fn end_of_call(self) -> Op {
        Op(self.position as *const u8)
    }

    #[inline(always)]
    fn header(self) -> &'static Header {
        // SAFETY: frames are only made by `push` and by calls, which write the header first.
        unsafe { &*self.slots.0.sub(HEADER_SLOTS).cast() }
    }

    #[inline(always)]
    pub(crate) fn caller(self) -> Self {
        let header = self.header();
        Self { position: header.return_to, slots: Slots(self.slots.0.wrapping_byte_sub(header.distance as usize)) }
    }

    pub(crate) fn is_boundary(self) -> bool {
        self.header().translation == 0
    }

    #[inline(always)]
    pub(super) fn translation(self) -> &'static Translation {
        debug_assert!(!self.is_boundary());
        // SAFETY: the header names the translation, whose class the frame keeps loaded.
        unsafe { metadata::at(self.header().translation) }
    }

    #[inline(always)]
    pub fn method(self) -> &'static Method {
        self.translation().method
    }

    /// `None` before the first bytecode, and in a method that has none.
    pub(super) fn bytecode_index(self) -> Option<Bci> {
        self.translation().bci_at(self.position - 1)
    }

    pub fn bci(self) -> Bci {
        self.bytecode_index().unwrap_or(0)
    }

    pub(crate) fn visit_references(self, visit: &mut dyn FnMut(*mut usize)) {
        let is_in_call = self.position & AT_START == 0;
        self.translation()
            .visit_references(self.bytecode_index(), is_in_call, |slot| visit(self.slots.0.wrapping_add(slot).cast()));
    }

    /// # Safety
    /// The method has that local.
    pub(crate) unsafe fn local(self, index: usize) -> u64 {
        // SAFETY: locals are the first slots.
        unsafe { *self.slots.0.add(index) }
    }

    fn size(self) -> usize {
        if self.is_boundary() { 8 } else { self.translation().frame_size as usize }
    }
}

/// A lock that an interpreted frame holds.
pub(crate) struct LockRecord {
    /// The frame's distance from the start of the stack.
    frame: usize,
    pub object: usize,
}

pub(crate) struct InterpreterStack {
    /// The newest frame, whenever no handler is running.
    pub top: InterpretedFrame,
    /// Frames must end below this.
    pub limit: usize,
    /// Oldest first.
    pub locks: Vec<LockRecord>,
    pub(super) substitute: Option<Handler>,
    memory: MmapMut,
}

impl InterpreterStack {
    pub fn new(size: usize) -> io::Result<Self> {
        let mut memory = MmapOptions::new().len(size + SLACK).no_reserve_swap().map_anon()?;
        // Zeroed memory is a boundary frame that is its own caller.
        let top = InterpretedFrame {
            position: 0,
            slots: Slots(memory.as_mut_ptr().cast::<u64>().wrapping_add(HEADER_SLOTS)),
        };
        Ok(Self { top, limit: memory.as_ptr() as usize + size, locks: Vec::new(), substitute: None, memory })
    }

    /// Whether a frame of `size` bytes fits above the top one.
    #[inline]
    pub fn has_room(&self, size: u32) -> bool {
        self.top.slots.0 as usize + self.top.size() + size as usize <= self.limit
    }

    /// Adds a frame with undefined slots, stopped at `start`; with no translation, a boundary frame.
    #[inline]
    pub(super) fn push(
        &mut self,
        translation: Option<&'static Translation>,
        start: impl FnOnce(Slots) -> InterpretedFrame,
    ) -> Slots {
        self.push_at(
            Slots(self.top.slots.0.wrapping_byte_add(self.top.size() + size_of::<Header>())),
            translation,
            start,
        )
    }

    /// The same, for a frame whose arguments a call has already put in `slots`.
    #[inline]
    pub(super) fn push_at(
        &mut self,
        slots: Slots,
        translation: Option<&'static Translation>,
        start: impl FnOnce(Slots) -> InterpretedFrame,
    ) -> Slots {
        let distance = slots.0 as usize - self.top.slots.0 as usize;
        let end = slots.0 as usize + translation.map_or(8, |translation| translation.frame_size as usize);
        assert!(end <= self.limit + SLACK / 2, "the interpreter's stack is used up");
        let header = Header {
            return_to: self.top.position,
            translation: translation.map_or(0, metadata::address_of),
            distance: distance as u32,
        };
        // SAFETY: the frame is inside the mapping, above every live one.
        unsafe { slots.0.sub(HEADER_SLOTS).cast::<Header>().write(header) };
        self.top = start(slots);
        slots
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        self.top = self.top.caller();
    }

    /// The boundary frame of the `activations`th activation from the top.
    fn boundary(&self, activations: usize) -> InterpretedFrame {
        let frames = std::iter::successors(Some(self.top), |frame| Some(frame.caller()));
        frames.filter(|frame| frame.is_boundary()).nth(activations - 1).expect("the stack has a bottom")
    }

    /// The frames of that many activations, from the oldest one's boundary slot to the top frame's header.
    pub fn movable_words(&self, activations: usize) -> &[u64] {
        let start = self.boundary(activations).slots.0;
        // SAFETY: both ends are in this stack, in this order.
        unsafe { std::slice::from_raw_parts(start, self.top.slots.0.offset_from_unsigned(start)) }
    }

    /// Makes the top frame return straight to that boundary.
    pub fn cut_movable(&mut self, activations: usize) {
        let (top, boundary) = (self.top, self.boundary(activations));
        self.top = super::activation::boundary_at(boundary.slots);
        self.push_at(top.slots, Some(top.translation()), |_| top);
    }

    /// Puts [`Self::movable_words`] on the boundary frame at the top, without the frame whose header ends them.
    pub fn paste_movable(&mut self, words: &[u64]) {
        let start = self.top.slots.0;
        assert!(start as usize + size_of_val(words) <= self.limit + SLACK / 2);
        // SAFETY: the words fit in the mapping, and frames are linked only by distances.
        unsafe { start.copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        self.top = InterpretedFrame { position: 0, slots: Slots(start.wrapping_add(words.len())) }.caller();
    }

    #[inline]
    fn offset_of(&self, slots: Slots) -> usize {
        slots.0 as usize - self.memory.as_ptr() as usize
    }

    /// Notes that the top frame has locked an object.
    #[inline]
    pub fn record_lock(&mut self, object: usize) {
        self.locks.push(LockRecord { frame: self.offset_of(self.top.slots), object });
    }

    /// The index of the top frame's first lock.
    #[inline]
    pub(super) fn first_lock(&self) -> usize {
        let frame = self.offset_of(self.top.slots);
        self.locks.len() - self.locks.iter().rev().take_while(|record| record.frame == frame).count()
    }

    /// The objects that a frame has locked, innermost first.
    pub fn locks_of(&self, frame: InterpretedFrame) -> impl Iterator<Item = usize> {
        let frame = self.offset_of(frame.slots);
        let end = self.locks.partition_point(|record| record.frame <= frame);
        self.locks[..end].iter().rev().take_while(move |record| record.frame == frame).map(|record| record.object)
    }
}

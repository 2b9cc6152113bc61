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
        let is_in_call = self.is_in_call();
        self.translation().visit_references(self.bytecode_index(), is_in_call, |slot| visit(self.slot(slot)));
    }

    /// # Safety
    /// The method has that local.
    pub(crate) unsafe fn local(self, index: usize) -> u64 {
        // SAFETY: locals are the first slots.
        unsafe { *self.slots.0.add(index) }
    }

    /// # Safety
    /// The method has that local, and its code expects a value of this kind there.
    pub(crate) unsafe fn set_local(self, index: usize, bits: u64) {
        // SAFETY: locals are the first slots.
        unsafe { self.slots.set(index, bits) }
    }

    pub(crate) fn is_in_call(self) -> bool {
        self.position & AT_START == 0
    }

    /// Its position, and the distance in words from an older frame's slots to its own.
    pub(crate) fn relative_to(self, older: Self) -> (usize, u32) {
        (self.position, ((self.slots.0 as usize - older.slots.0 as usize) / 8) as u32)
    }

    /// The counterpart of [`Self::relative_to`], in a copy of the frames.
    pub(crate) fn in_words(words: *const u64, position: usize, offset: u32) -> Self {
        Self { position, slots: Slots(words.cast_mut().wrapping_add(offset as usize)) }
    }

    #[inline(always)]
    pub(crate) fn position(self) -> usize {
        self.position
    }

    #[inline(always)]
    pub(crate) fn slot(self, index: usize) -> *mut usize {
        self.slots.0.wrapping_add(index).cast()
    }

    pub(crate) fn header_words(self) -> *const [usize; HEADER_SLOTS] {
        std::ptr::from_ref(self.header()).cast()
    }

    #[inline]
    fn slots_above(self) -> Slots {
        Slots(self.slots.0.wrapping_byte_add(self.size() + size_of::<Header>()))
    }

    #[inline]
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
    /// How many of the newest frames must let the pending exception pass.
    pub doomed_frames: usize,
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
        Ok(Self {
            top,
            limit: memory.as_ptr() as usize + size,
            locks: Vec::new(),
            doomed_frames: 0,
            substitute: None,
            memory,
        })
    }

    /// Whether a frame of `size` bytes fits above the top one.
    #[inline]
    pub fn has_room(&self, size: u32) -> bool {
        self.shortfall(size) == 0
    }

    /// By how many bytes it does not.
    #[inline]
    pub fn shortfall(&self, size: u32) -> usize {
        (self.top.slots.0 as usize + self.top.size() + size as usize).saturating_sub(self.limit)
    }

    /// Adds a frame with undefined slots, stopped at `start`; with no translation, a boundary frame.
    #[inline]
    pub(super) fn push(
        &mut self,
        translation: Option<&'static Translation>,
        start: impl FnOnce(Slots) -> InterpretedFrame,
    ) -> Slots {
        self.push_at(self.top.slots_above(), translation, start)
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

    /// The boundary frame of the oldest activation that has begun since `older` was the top.
    #[inline]
    pub fn boundary_above(&self, older: InterpretedFrame) -> Option<InterpretedFrame> {
        (self.top.slots.0 != older.slots.0).then(|| super::activation::boundary_at(older.slots_above()))
    }

    /// The frames from a boundary's slot to the end of `top`.
    #[inline]
    pub fn words_between(&self, boundary: InterpretedFrame, top: InterpretedFrame) -> &[u64] {
        // SAFETY: both frames are in this stack, in this order.
        unsafe { std::slice::from_raw_parts(boundary.slots.0, top.relative_to(boundary).1 as usize + top.size() / 8) }
    }

    /// Ends the boundary's activation with the next operation.
    pub fn cut_to(&mut self, boundary: InterpretedFrame) {
        self.top = super::activation::boundary_at(boundary.slots);
    }

    /// Makes the top frame return straight to that boundary.
    pub fn cut_below_top(&mut self, boundary: InterpretedFrame) {
        let top = self.top;
        self.cut_to(boundary);
        self.push_at(top.slots, Some(top.translation()), |_| top);
    }

    #[inline]
    pub fn locks_above(&self, boundary: InterpretedFrame) -> usize {
        self.locks.iter().rev().take_while(|record| record.frame > self.offset_of(boundary.slots)).count()
    }

    /// Forgets the locks above a boundary. Gives each one's distance from it, and its object.
    pub fn take_locks_above(&mut self, boundary: InterpretedFrame) -> Vec<(u64, usize)> {
        let (first, start) = (self.locks.len() - self.locks_above(boundary), self.offset_of(boundary.slots));
        self.locks.drain(first..).map(|record| ((record.frame - start) as u64, record.object)).collect()
    }

    /// Puts [`Self::words_between`] and their locks on the boundary frame at the top. Gives their place.
    #[inline]
    pub fn paste(
        &mut self,
        words: &[u64],
        position: usize,
        offset: u32,
        locks: impl Iterator<Item = (u64, usize)>,
    ) -> *mut u64 {
        let (start, base) = (self.top.slots.0, self.offset_of(self.top.slots));
        assert!(start as usize + size_of_val(words) <= self.limit + SLACK / 2);
        // SAFETY: the words fit in the mapping, and frames are linked only by distances.
        unsafe { start.copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        self.locks.extend(locks.map(|(distance, object)| LockRecord { frame: base + distance as usize, object }));
        self.top = InterpretedFrame::in_words(start, position, offset);
        start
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

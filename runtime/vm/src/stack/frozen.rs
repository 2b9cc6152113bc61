//! Moving Java frames off a thread, and back onto the same or another one.
//!
//! A frozen stack is an ordinary `Object[]`: a `long[]` with the bytes of its frames, an object that keeps their code
//! and classes, the objects that its interpreted frames have locked, and each reference that the frames hold.
//! Collectors need know nothing about it. A bit marks each word that held a reference, so thawing needs no stack maps:
//! it copies the bytes back, mends the chain of frame records, and fills the marked words.

use rjit_abi::layout::object::{ARRAY_ELEMENTS, ARRAY_LENGTH};
use rjit_classfile::JavaType;

use super::movable::Movable;
use super::{ANCHOR_IS_ACTIVATION, ANCHOR_IS_NATIVE, CompiledFrame, Frame, Frames, JavaFrame, Record};
use crate::code;
use crate::interpreter::{Exit, InterpretedFrame, activation};
use crate::{Handle, JResult, Obj, Thread, arch, counters, known};

/// What is freezing the frames, and so how they go on. Once it ends, the call that ran them returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// A native method, which seems to return.
    NativeReturns,
    /// A native method in an interpreter frame, which is called again.
    NativeRepeats,
    /// An operation of the interpreter, which runs again. For now it must just continue with the top frame.
    Operation,
    /// A helper of compiled code. The registers that it was to preserve are lost, so its caller deoptimizes.
    Helper,
}

/// The `long[]` starts with this. Then come the marks, the frames of the locks, the native frames and the interpreter's.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    native_address: usize,
    /// 0 if no frame is interpreted.
    top_position: usize,
    /// From the start of the interpreter's words.
    top_offset: u32,
    interpreter_words: u32,
    frames: u32,
    locks: u16,
    /// Whether the newest record is an activation's, and whether it is a helper's.
    in_activation: u8,
    in_helper: u8,
    mark_words: u32,
    /// While [`code::invalidations`] stays at this, all the frames' code is valid.
    valid_during: u32,
}

/// An index in the `Object[]`.
const FIRST_LOCK: usize = 2;
const HEADER_WORDS: usize = size_of::<Header>() / 8;
/// How far thawed frames may pass the limits, since they may have been made on a thread with fewer of its own.
const LENIENCE: usize = 32 << 10;

/// The parts of a frozen stack's `long[]`.
struct Image<'gc> {
    header: &'gc Header,
    /// See [`Layout::marks`](super::movable::Layout::marks).
    marks: &'gc [u64],
    lock_frames: &'gc [u64],
    interpreted: &'gc [u64],
    native: &'gc [u64],
}

impl<'gc> Image<'gc> {
    #[inline(always)]
    fn of(frozen: Obj<'gc>) -> Self {
        // SAFETY: the array stays in place with the frozen stack, and is not written while that is frozen.
        let words = unsafe { &*words_of(frozen) };
        let (header, rest) = words.split_at(HEADER_WORDS);
        // SAFETY: the words have the header's size and alignment, and it has only integers.
        let header = unsafe { &*header.as_ptr().cast::<Header>() };
        let (marks, rest) = rest.split_at(header.mark_words as usize);
        let (lock_frames, rest) = rest.split_at(header.locks.into());
        let (native, interpreted) = rest.split_at(rest.len() - header.interpreter_words as usize);
        Self { header, marks, lock_frames, interpreted, native }
    }

    /// Copies the native frames to just below `base`, which their oldest record then names. Gives the newest.
    ///
    /// # Safety
    /// There is room for them.
    #[inline(always)]
    unsafe fn place_native(&self, base: usize) -> usize {
        let newest = base - size_of_val(self.native);
        let distance = newest.wrapping_sub(self.header.native_address);
        // SAFETY: each record's first word is the address of the next one.
        unsafe {
            (newest as *mut u64).copy_from_nonoverlapping(self.native.as_ptr(), self.native.len());
            let mut record = newest;
            while distance != 0 && record != base {
                let link = &mut *(record as *mut usize);
                *link = link.wrapping_add(distance);
                record = *link;
            }
        }
        newest
    }
}

#[inline(always)]
fn elements_of(frozen: Obj<'_>) -> *mut u32 {
    (frozen.address() + ARRAY_ELEMENTS as usize) as *mut u32
}

/// The length of either array of a frozen stack. Checking its class would cost a hand-off several percent.
#[inline(always)]
fn length_of(array: Obj<'_>) -> usize {
    // SAFETY: only `room_to_freeze` makes frozen stacks, and no Java code sees them.
    unsafe { array.read::<u32>(ARRAY_LENGTH as u32) as usize }
}

#[inline(always)]
fn words_of(frozen: Obj<'_>) -> *mut [u64] {
    // SAFETY: as in `length_of`.
    let words = unsafe { frozen.read_reference(ARRAY_ELEMENTS as u32) }.expect("a frozen stack has its words");
    std::ptr::slice_from_raw_parts_mut(elements_of(words).cast(), length_of(words))
}

/// The compiled frames that the records from `newest` up to `base` return to.
fn compiled_frames(thread: &Thread, newest: Record, base: usize) -> Vec<CompiledFrame> {
    let records = std::iter::successors(Some(newest), |record| Some(record.caller()));
    let records = records.take_while(|record| record.address() != base);
    records.filter_map(|record| CompiledFrame::above(record, thread)).collect()
}

impl Thread {
    /// An `Object[]` and its `long[]` of these lengths. A thread mostly parks as it did before, so its last ones may fit.
    #[inline(always)]
    fn room_to_freeze(&mut self, length: usize, words: usize) -> JResult<Handle> {
        let (spent, collections) = std::mem::take(&mut self.mover.spent);
        // SAFETY: no collection has moved or freed it, and nothing else uses it after its thawing.
        if let Some(spent) = unsafe { Obj::at(spent) }.filter(|_| collections == counters::COLLECTIONS.get())
            && (length_of(spent), words_of(spent).len()) == (length, words)
        {
            // SAFETY: those are its elements.
            unsafe { rjit_heap::before_overwriting(elements_of(spent) as usize, length) };
            return Ok(self.handle(spent));
        }
        let words = self.new_array_of(crate::vm().primitive_class(JavaType::Long), words)?;
        let object = known::OBJECT.load(self)?;
        let frozen = self.new_array_of(object, length)?;
        frozen.get(self).references().set(0, Some(words.get(self)));
        Ok(frozen)
    }

    /// Takes the frames off the stack. Their locks stay with this thread's lock word.
    #[inline(always)]
    pub fn freeze(&mut self, mut movable: Movable, pause: Pause) -> JResult<Handle> {
        let (newest, base, below) = (self.newest_record(), movable.base(), movable.below);
        let in_activation = self.anchor & ANCHOR_IS_ACTIVATION != 0;
        assert!(self.anchor & ANCHOR_IS_NATIVE == 0 || pause == Pause::NativeReturns);
        let drops_top = in_activation && pause == Pause::NativeReturns;
        let top = if drops_top { self.interpreter.top.caller() } else { self.interpreter.top };
        let boundary = self.interpreter.boundary_above(below);
        let interpreted = boundary.map_or(&[][..], |boundary| self.interpreter.words_between(boundary, top));
        let (interpreted, interpreter_words) = (interpreted.as_ptr(), interpreted.len());
        let (locks, native_words) = (self.interpreter.locks_above(below), (base.address() - newest.address()) / 8);
        let (keeper, layout) = (movable.layout.keeper(self)?, &movable.layout);
        let length = FIRST_LOCK + locks + layout.slots.len();
        let first_lock_word = HEADER_WORDS + layout.marks.len();
        let frozen = self.room_to_freeze(length, first_lock_word + locks + native_words + interpreter_words)?;

        // No safepoint passes from here on. Frames that were told to deoptimize are told again on thawing.
        let is_patched = self.patched_returns.keys().next().is_some_and(|&frame| frame <= base.address());
        if is_patched {
            compiled_frames(self, newest, base.address()).into_iter().for_each(|frame| frame.unpatch(self));
        }
        let locked = boundary.filter(|_| locks != 0).map(|boundary| self.interpreter.take_locks_above(boundary));
        let (elements, shift) = (elements_of(frozen.get(self)), rjit_heap::shift());
        let (top_position, top_offset) = boundary.map_or((0, 0), |boundary| top.relative_to(boundary));
        // SAFETY: both arrays were sized for just these. The words are parts of this thread's own stacks, and hold the
        // slots. The elements have had their snapshot barrier, and get their cards here.
        unsafe {
            let keep = |index, address: usize| elements.add(index).write((address >> shift) as u32);
            keep(1, keeper.get(self).address());
            let header = words_of(frozen.get(self)).cast::<u64>();
            layout.marks.iter().zip(HEADER_WORDS..).for_each(|(&marks, index)| header.add(index).write(marks));
            for (index, &(frame, object)) in locked.iter().flatten().enumerate() {
                header.add(first_lock_word + index).write(frame);
                keep(FIRST_LOCK + index, object);
            }
            let copy = header.add(first_lock_word + locks);
            copy.copy_from_nonoverlapping(newest.address() as *const u64, native_words);
            copy.add(native_words).copy_from_nonoverlapping(interpreted, interpreter_words);
            layout.slots.iter().zip(FIRST_LOCK + locks..).for_each(|(&slot, index)| keep(index, *slot));
            rjit_heap::dirty_cards(elements as usize, 4 * length);
            header.cast::<Header>().write(Header {
                native_address: newest.address(),
                top_position,
                top_offset,
                interpreter_words: interpreter_words as u32,
                frames: layout.frames - u32::from(pause == Pause::NativeReturns),
                locks: locks as u16,
                in_activation: in_activation.into(),
                in_helper: (pause == Pause::Helper).into(),
                mark_words: layout.marks.len() as u32,
                valid_during: code::invalidations().wrapping_sub(is_patched.into()),
            });
        }
        movable.remember(&mut self.mover);

        match boundary.filter(|_| in_activation) {
            Some(boundary) if pause == Pause::Operation => self.interpreter.cut_to(boundary),
            Some(boundary) => self.interpreter.cut_below_top(boundary),
            None => self.interpreter.top = below,
        }
        // SAFETY: the newest stub now returns straight to the entry, which resets the stack pointer.
        unsafe { (newest.address() as *mut [usize; 2]).write([base.caller().address(), base.return_address()]) };
        Ok(frozen)
    }

    /// Runs frozen frames on, once. After [`Pause::NativeReturns`], the native method seems to return `result`.
    #[inline]
    pub fn thaw(&mut self, frozen: Handle, result: u64) -> JResult<()> {
        let image = Image::of(frozen.get(self));
        let (interpreter_size, native_size) = (size_of_val(image.interpreted), size_of_val(image.native));
        if arch::stack_pointer() - native_size + LENIENCE <= self.native_limit
            || interpreter_size > LENIENCE && !self.interpreter.has_room((interpreter_size - LENIENCE) as u32)
        {
            return Err(self.throw_stack_overflow());
        }
        self.movably(|thread| {
            thread.result = result;
            // SAFETY: both stacks have room, and `fill` rebuilds them as they were.
            unsafe { arch::thaw(thread, native_size, frozen) };
            thread.check()
        })
    }

    /// The Java frames of a frozen stack, newest first. They stay valid while it is reachable.
    pub fn frozen_frames(&self, frozen: Obj<'_>) -> Vec<JavaFrame> {
        let image = Image::of(frozen);
        let mut native = vec![0_u64; image.native.len() + 2];
        // SAFETY: the vector has room below its last record.
        let record = Record(unsafe { image.place_native(native.as_mut_ptr() as usize + size_of_val(image.native)) });
        let Header { top_position, top_offset, in_activation, frames, .. } = *image.header;
        // Zeros serve as the header of the oldest boundary frame.
        let words = [&[0, 0], image.interpreted].concat();
        let interpreted = InterpretedFrame::in_words(words[2..].as_ptr(), top_position, top_offset);
        let walk = Frames { thread: self, record, in_activation: in_activation != 0, in_native: false, interpreted };
        walk.take(frames as usize).flat_map(Frame::java_frames).collect()
    }
}

/// The stub goes on with `step`, as the activation whose record is `newest`.
#[repr(C)]
pub(crate) struct Thawed {
    newest: usize,
    step: activation::Step,
}

/// Copies frozen frames to just below `base`, a new record that returns to the entry from Rust.
pub(crate) unsafe extern "C" fn fill(thread: &mut Thread, base: usize, frozen: Handle) -> Thawed {
    unsafe extern "C" fn return_at_once(_: &mut Thread) -> Exit {
        Exit::Return
    }
    // SAFETY: no safepoint passes here, so the array stays where it is.
    let frozen = unsafe { Obj::at(frozen.get(thread).address()) }.expect("a handle is not null");
    let image @ Image { header, .. } = Image::of(frozen);
    // SAFETY: the stub has made this room.
    let newest = unsafe { image.place_native(base) };
    let (elements, shift) = (elements_of(frozen), rjit_heap::shift());
    // SAFETY: the array has a reference for each lock and each slot, and only this thread uses it.
    let reference = |index: usize| (unsafe { *elements.add(index) } as usize) << shift;
    // From this address, a slot's number leads to it if it is the interpreter's.
    let mut interpreted = std::ptr::null_mut();
    if header.top_position != 0 {
        activation::begin(thread);
        let locks = image.lock_frames.iter().zip(FIRST_LOCK..).map(|(&frame, index)| (frame, reference(index)));
        let start = thread.interpreter.paste(image.interpreted, header.top_position, header.top_offset, locks);
        interpreted = start.wrapping_sub(image.native.len());
    }
    let mut index = FIRST_LOCK + image.lock_frames.len();
    for (&marks, first) in image.marks.iter().zip((0..).step_by(64)) {
        let mut marks = marks;
        while marks != 0 {
            let number = first + marks.trailing_zeros() as usize;
            let origin = if number < image.native.len() { newest as *mut u64 } else { interpreted };
            // SAFETY: the slot is in the frames that were just copied.
            unsafe { origin.wrapping_add(number).write(reference(index) as u64) };
            (marks, index) = (marks & (marks - 1), index + 1);
        }
    }

    if header.valid_during != code::invalidations() || header.in_helper != 0 || thread.watch.needs_interpreted_frames()
    {
        let is_watched = thread.watch.needs_interpreted_frames();
        let lost_registers = |frame: &CompiledFrame| header.in_helper != 0 && frame.record.address() == newest;
        let frames = compiled_frames(thread, Record(newest), base).into_iter();
        frames
            .filter(|frame| is_watched || frame.code.is_invalid() || lost_registers(frame))
            .for_each(|frame| frame.patch(thread));
    }
    thread.anchor = newest | ANCHOR_IS_ACTIVATION;
    let step = match header.in_activation {
        0 => return_at_once,
        _ if thread.interpreter.top.is_in_call() => activation::returned,
        _ => activation::resume,
    };
    thread.mover.spent = (frozen.address(), counters::COLLECTIONS.get());
    Thawed { newest, step }
}

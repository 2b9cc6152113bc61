//! Moving Java frames off a thread, and back onto the same or another one.
//!
//! A frozen stack is an ordinary `Object[]`: a `long[]` with the bytes of its frames, the objects that its
//! interpreted frames have locked, each reference that the frames hold, and the mirrors that keep their
//! methods loaded. Collectors need know nothing about it. In the copy, each slot that lost its
//! reference names the next such slot, so thawing needs no maps: it copies the bytes back, mends the chain of frame
//! records, and follows the slots.

use rjit_abi::layout::object::ARRAY_ELEMENTS;
use rjit_classfile::JavaType;
use smallvec::SmallVec;

use super::{ANCHOR_IS_ACTIVATION, CompiledFrame, Frame, Frames, JavaFrame, Record, roots};
use crate::code::CompiledCode;
use crate::interpreter::{InterpretedFrame, activation};
use crate::object::address_or_null;
use crate::{Handle, JResult, Method, Obj, Thread, Value, arch, known};

/// Why frames cannot move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    /// Native code or the runtime has a frame among them.
    NativeFrame,
    /// They hold a lock that belongs to the OS thread.
    Monitor,
    /// The class library has asked that they stay.
    CriticalSection,
}

/// What is freezing the frames, and so how they go on. Once it ends, the call that ran them returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// A native method in an interpreter frame, which seems to return.
    NativeReturns,
    /// The same, but it is called again.
    NativeRepeats,
    /// An operation of the interpreter, which runs again. For now it must just continue with the top frame.
    Operation,
    /// A helper of compiled code. The registers that it was to preserve are lost, so its caller deoptimizes.
    Helper,
}

/// The `long[]` starts with this. Then come the frames of the locks, the interpreter's frames and the native ones.
#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    native_address: usize,
    top_position: usize,
    /// From the start of the interpreter's words.
    top_offset: u32,
    interpreter_words: u32,
    frames: u32,
    locks: u16,
    in_helper: u16,
    /// Slots are counted in words from the interpreter's first. The last one holds [`NO_SLOT`].
    first_slot: u64,
}

const NO_SLOT: u64 = u64::MAX;
const HEADER_WORDS: usize = size_of::<Header>() / 8;
/// How far thawed frames may pass the limits, since they may have been made on a thread with fewer of its own.
const LENIENCE: usize = 32 << 10;

/// The parts of a frozen stack's `long[]`.
struct Image<'gc> {
    header: Header,
    lock_frames: &'gc [u64],
    interpreted: &'gc [u64],
    native: &'gc [u64],
}

impl<'gc> Image<'gc> {
    fn of(frozen: Obj<'gc>) -> Self {
        let words = frozen.references().get(0).expect("a frozen stack is thawed once").array::<u64>().as_slice();
        let (header, rest) = words.split_at(HEADER_WORDS);
        // SAFETY: the words have the header's size and alignment, and it has only integers.
        let header = unsafe { header.as_ptr().cast::<Header>().read() };
        let (lock_frames, rest) = rest.split_at(header.locks.into());
        let (interpreted, native) = rest.split_at(header.interpreter_words as usize);
        Self { header, lock_frames, interpreted, native }
    }

    /// Copies the native frames to just below `base`, which their oldest record then names. Gives the newest.
    ///
    /// # Safety
    /// There is room for them.
    unsafe fn place_native(&self, base: usize) -> usize {
        let newest = base - size_of_val(self.native);
        // SAFETY: each record's first word is the address of the next one.
        unsafe {
            (newest as *mut u64).copy_from_nonoverlapping(self.native.as_ptr(), self.native.len());
            let mut record = newest;
            while record != base {
                let link = &mut *(record as *mut usize);
                *link = *link - self.header.native_address + newest;
                record = *link;
            }
        }
        newest
    }

    /// The frames, once their two parts lie at these places.
    fn walk<'t>(
        &self,
        thread: &'t Thread,
        newest: usize,
        top: InterpretedFrame,
    ) -> impl Iterator<Item = Frame> + use<'t> {
        let (record, in_activation) = (Record(newest), self.header.in_helper == 0);
        Frames { thread, record, in_activation, in_native: false, interpreted: top, last_entry: None }
            .take(self.header.frames as usize)
    }
}

/// The frames that can move, newest first.
pub struct Movable {
    /// The record that returns to the newest entry from Rust.
    base: Record,
    frames: SmallVec<[Frame; 8]>,
    pub holds_locks: bool,
}

impl Thread {
    /// Runs a method so that its frames may be [frozen](Self::freeze).
    pub fn call_movable(&mut self, method: &'static Method, arguments: &[Value]) -> JResult<()> {
        self.movably(|thread| thread.call(method, arguments).map(drop))
    }

    fn movably(&mut self, body: impl FnOnce(&mut Thread) -> JResult<()>) -> JResult<()> {
        let outer = self.movable_base.replace(self.anchor);
        let result = body(self);
        self.movable_base = outer;
        result
    }

    /// The frames above [`Self::call_movable`] or [`Self::thaw`].
    pub fn movable(&self) -> Result<Movable, Pinned> {
        let (mut walk, mut frames) = (self.walk(), SmallVec::<[Frame; 8]>::new());
        while let Some(frame) = walk.next().filter(|_| walk.last_entry.is_none()) {
            frames.push(frame);
        }
        let base = walk.last_entry.expect("Rust called the oldest frame");
        if self.movable_base != Some(base.saved_anchor()) || matches!(frames.first(), Some(Frame::Native(_))) {
            return Err(Pinned::NativeFrame);
        } else if self.interpreter.locks.len() > u16::MAX.into() {
            return Err(Pinned::Monitor);
        }
        Ok(Movable { base, holds_locks: frames.iter().any(|frame| frame.holds_locks(self)), frames })
    }

    /// Takes the frames off the stack. Their locks stay with this thread's lock word.
    pub fn freeze(&mut self, Movable { base, frames, .. }: Movable, pause: Pause) -> JResult<Handle> {
        let frames = &frames[usize::from(pause == Pause::NativeReturns)..];
        let mut slots = SmallVec::<[*mut usize; 32]>::new();
        let mut classes = SmallVec::<[_; 4]>::new();
        for &frame in frames {
            roots::visit_slots(frame, &mut |slot| {
                // SAFETY: the slot is in a frame of this thread. No collection changes whether it is null.
                if unsafe { *slot } != 0 {
                    slots.push(slot);
                }
            });
            frame.visit_unloadable_classes(&mut |class| classes.push(class));
        }
        let newest = self.newest_record().address();
        let records = std::iter::successors(Some(self.newest_record()), |record| Some(record.caller()));
        let calls_from_activations = (records.take_while(|record| record.address() < base.address()))
            .filter(|record| arch::activation_code().contains(&record.return_address()));
        let boundary = self.interpreter.boundary(calls_from_activations.count() + usize::from(pause != Pause::Helper));
        let top = if pause == Pause::NativeReturns { self.interpreter.top.caller() } else { self.interpreter.top };
        let (top_position, top_offset) = top.relative_to(boundary);
        let interpreted = self.interpreter.words_between(boundary, top).as_ptr_range();
        let interpreter_words = (interpreted.end as usize - interpreted.start as usize) / 8;
        let number_of = |slot: *mut usize| match interpreted.contains(&slot.cast_const().cast()) {
            true => (slot as usize - interpreted.start as usize) / 8,
            false => interpreter_words + (slot as usize - newest) / 8,
        };
        let header = Header {
            first_slot: slots.first().map_or(NO_SLOT, |&slot| number_of(slot) as u64),
            native_address: newest,
            top_position,
            top_offset,
            interpreter_words: interpreter_words as u32,
            frames: frames.len() as u32,
            locks: self.interpreter.locks_above(boundary) as u16,
            in_helper: (pause == Pause::Helper).into(),
        };
        let (locks, native_words) = (usize::from(header.locks), (base.address() - newest) / 8);
        let native_start = HEADER_WORDS + locks + interpreter_words;
        let words = self.new_array_of(crate::vm().primitive_class(JavaType::Long), native_start + native_words)?;
        let object = known::OBJECT.load(self)?;
        let frozen = self.new_array_of(object, 1 + locks + slots.len() + classes.len())?;

        // No safepoint passes from here on. Frames that were told to deoptimize are told again on thawing.
        for frame in frames {
            if let Frame::Compiled(frame) = frame {
                frame.unpatch(self);
                frame.code.count_frozen_frame(1);
            }
        }
        let locked = if locks == 0 { Vec::new() } else { self.interpreter.take_locks_above(boundary) };
        let (array, mut element) =
            (words.get(self).array::<u64>(), frozen.get(self).address() + ARRAY_ELEMENTS as usize);
        // SAFETY: the `Object[]` was sized for just these, and each is an object's current address.
        let mut keep = |address| unsafe {
            rjit_heap::store_reference(element, address);
            element += 4;
        };
        // SAFETY: the header has no padding, and the range is this thread's own stack, between two of its records.
        unsafe {
            array.copy_from(0, &std::mem::transmute::<Header, [u64; HEADER_WORDS]>(header));
            array.copy_from(native_start, std::slice::from_raw_parts(newest as *const u64, native_words));
        }
        locked.iter().zip(HEADER_WORDS..).for_each(|(lock, index)| array.set(index, lock.0));
        array.copy_from(HEADER_WORDS + locks, self.interpreter.words_between(boundary, top));
        keep(words.get(self).address());
        locked.iter().for_each(|lock| keep(lock.1));
        for (index, &slot) in slots.iter().enumerate() {
            // SAFETY: as above.
            keep(unsafe { *slot });
            let next = slots.get(index + 1).map_or(NO_SLOT, |&next| number_of(next) as u64);
            array.set(HEADER_WORDS + locks + number_of(slot), next);
        }
        classes.iter().for_each(|class| keep(class.mirror(self).address()));

        match pause {
            Pause::NativeReturns | Pause::NativeRepeats => self.interpreter.cut_below_top(boundary),
            Pause::Operation => self.interpreter.cut_to(boundary),
            Pause::Helper => self.interpreter.top = boundary.caller(),
        }
        // SAFETY: the newest stub now returns straight to the entry, which resets the stack pointer.
        unsafe { (newest as *mut [usize; 2]).write([base.caller().address(), base.return_address()]) };
        Ok(frozen)
    }

    /// Runs frozen frames on, once. After [`Pause::NativeReturns`], the native method seems to return `result`.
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
        let newest = unsafe { image.place_native(native.as_mut_ptr() as usize + size_of_val(image.native)) };
        let Header { top_position, top_offset, .. } = image.header;
        let top = InterpretedFrame::in_words(image.interpreted.as_ptr(), top_position, top_offset);
        image.walk(self, newest, top).flat_map(Frame::java_frames).collect()
    }
}

/// The stub goes on with `step`, as the activation whose record is `newest`.
#[repr(C)]
pub(crate) struct Thawed {
    newest: usize,
    step: activation::Step,
}

/// Copies frozen frames to just below `base`, the record of a new activation.
pub(crate) unsafe extern "C" fn fill(thread: &mut Thread, base: usize, frozen: Handle) -> Thawed {
    // SAFETY: no safepoint passes here, so the array stays where it is.
    let frozen = unsafe { Obj::at(frozen.get(thread).address()) }.expect("a handle is not null");
    let image = Image::of(frozen);
    // SAFETY: the stub has made this room.
    let newest = unsafe { image.place_native(base) };
    let mut references = frozen.references().iter().skip(1).map(address_or_null);
    activation::begin(thread);
    let locks = image.lock_frames.iter().copied().zip(references.by_ref());
    let interpreted =
        thread.interpreter.paste(image.interpreted, image.header.top_position, image.header.top_offset, locks);
    let mut number = image.header.first_slot;
    while number != NO_SLOT {
        let slot = match (number as usize).checked_sub(image.interpreted.len()) {
            Some(index) => (newest as *mut u64).wrapping_add(index),
            None => interpreted.wrapping_add(number as usize),
        };
        // SAFETY: the slot is in the frames that were just copied.
        number = unsafe { slot.replace(references.next().expect("each slot has its reference") as u64) };
    }

    let mut record = Record(newest);
    while record.address() != base {
        if let Some(code) = CompiledCode::containing(record.return_address()) {
            code.count_frozen_frame(-1);
            if code.is_invalid() || record.address() == newest && image.header.in_helper != 0 {
                CompiledFrame::above(record, thread).expect("it returns into compiled code").patch(thread);
            }
        }
        record = record.caller();
    }
    if image.header.in_helper != 0 {
        activation::begin(thread);
    }
    thread.anchor = newest | ANCHOR_IS_ACTIVATION;
    frozen.references().set(0, None);
    Thawed { newest, step: if thread.interpreter.top.is_in_call() { activation::returned } else { activation::resume } }
}

//! Moving Java frames off a thread, and back onto the same or another one.
//!
//! A frozen stack is an ordinary `Object[]`: a `long[]` with the bytes of its frames, then each
//! reference that they hold, then the mirrors that keep their methods loaded. Collectors need know
//! nothing about it. Thawing copies the bytes back, mends the chain of frame records, and writes the
//! references to the slots that a second walk visits in the same order.

use rjit_classfile::JavaType;
use smallvec::SmallVec;

use super::{ANCHOR_IS_ACTIVATION, Frame, Record, roots};
use crate::interpreter::activation;
use crate::object::address_or_null;
use crate::{Handle, JResult, Method, Thread, Value, arch, known};

/// Why frames cannot move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    /// Native code or the runtime has a frame among them.
    NativeFrame,
    /// One of them holds a lock, which belongs to the OS thread.
    Monitor,
}

/// The `long[]` starts with these, and goes on with the interpreter's frames and then the native ones.
const INTERPRETER_WORDS: usize = 0;
const NATIVE_ADDRESS: usize = 1;
const HEADER_WORDS: usize = 2;

impl Thread {
    /// Runs a method so that a native method which it reaches may [freeze](Self::freeze) its frames.
    pub fn call_movable(&mut self, method: &'static Method, arguments: &[Value]) -> JResult<()> {
        self.movably(|thread| thread.call(method, arguments).map(drop))
    }

    fn movably(&mut self, body: impl FnOnce(&mut Thread) -> JResult<()>) -> JResult<()> {
        let outer = self.movable_base.replace(self.anchor);
        let result = body(self);
        self.movable_base = outer;
        result
    }

    /// The record that returns to the newest entry from Rust, and the number of frames above it.
    fn oldest_movable(&self) -> (Record, usize) {
        let mut frames = self.walk();
        let mut count = 0;
        while frames.next().is_some() && frames.last_entry.is_none() {
            count += 1;
        }
        (frames.last_entry.expect("Rust called the oldest frame"), count)
    }

    /// Takes the frames between the running native method and [`Self::call_movable`] or [`Self::thaw`] off
    /// the stack. When the native method returns, that call does.
    pub fn freeze(&mut self) -> JResult<Result<Handle, Pinned>> {
        let (base, count) = self.oldest_movable();
        if self.movable_base != Some(base.saved_anchor()) {
            return Ok(Err(Pinned::NativeFrame));
        }
        let frames: SmallVec<[Frame; 16]> = self.frames().take(count).skip(1).collect();
        if frames.iter().any(|frame| frame.holds_locks(self)) {
            return Ok(Err(Pinned::Monitor));
        }
        let mut slots = SmallVec::<[*mut usize; 32]>::new();
        frames.iter().for_each(|&frame| roots::visit_slots(frame, &mut |slot| slots.push(slot)));
        let mut classes = SmallVec::<[_; 4]>::new();
        frames.iter().for_each(|frame| frame.visit_unloadable_classes(&mut |class| classes.push(class)));

        let newest = self.newest_record().address();
        let activations = std::iter::successors(Some(self.newest_record()), |record| Some(record.caller()));
        let activations = activations.take_while(|record| record.address() < base.address());
        let activations =
            1 + activations.filter(|record| arch::activation_code().contains(&record.return_address())).count();
        let (native_words, interpreter_words) =
            ((base.address() - newest) / 8, self.interpreter.movable_words(activations).len());
        let words = self.new_array_of(
            crate::vm().primitive_class(JavaType::Long),
            HEADER_WORDS + interpreter_words + native_words,
        )?;
        let object = known::OBJECT.load(self)?;
        let frozen = self.new_array_of(object, 1 + slots.len() + classes.len())?;

        // No safepoint passes from here on. Frames that were told to deoptimize are told again on thawing.
        for frame in &frames {
            if let Frame::Compiled(frame) = frame {
                frame.unpatch(self);
                frame.code.count_frozen_frame(1);
            }
        }
        let array = words.get(self).array::<u64>();
        array.copy_from(0, &[interpreter_words as u64, newest as u64]);
        array.copy_from(HEADER_WORDS, self.interpreter.movable_words(activations));
        // SAFETY: the range is this thread's own stack, between two of its records.
        array.copy_from(HEADER_WORDS + interpreter_words, unsafe {
            std::slice::from_raw_parts(newest as *const u64, native_words)
        });
        // SAFETY: the slots hold current references.
        let references = slots.iter().map(|&slot| unsafe { crate::Obj::at(*slot) });
        let contents = [Some(words.get(self))]
            .into_iter()
            .chain(references)
            .chain(classes.iter().map(|class| Some(class.mirror(self))));
        contents.enumerate().for_each(|(index, object)| frozen.get(self).references().set(index, object));

        self.interpreter.cut_movable(activations);
        // SAFETY: the running activation now returns straight to the entry, which resets the stack pointer.
        unsafe { (newest as *mut [usize; 2]).write([base.caller().address(), base.return_address()]) };
        Ok(Ok(frozen))
    }

    /// Runs frozen frames on, once. The native method that froze them seems to return `result`.
    pub fn thaw(&mut self, frozen: Handle, result: u64) -> JResult<()> {
        let words =
            frozen.get(self).references().get(0).expect("a frozen stack is thawed once").array::<u64>().as_slice();
        let interpreter_size = 8 * words[INTERPRETER_WORDS] as usize;
        let native_size = size_of_val(&words[HEADER_WORDS..]) - interpreter_size;
        if arch::stack_pointer() - native_size <= self.native_limit
            || !self.interpreter.has_room(interpreter_size as u32)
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
}

/// Copies frozen frames to just below `base`, the record of a new activation, and gives the newest record.
pub(crate) unsafe extern "C" fn fill(thread: &mut Thread, base: usize, frozen: Handle) -> usize {
    // SAFETY: no safepoint passes here, so the array stays where it is.
    let contents = unsafe { crate::Obj::at(frozen.get(thread).address()) }.expect("a handle is not null").references();
    let words = contents.get(0).expect("it was checked").array::<u64>().as_slice();
    let (interpreted, native) = words[HEADER_WORDS..].split_at(words[INTERPRETER_WORDS] as usize);
    let newest = base - size_of_val(native);
    // SAFETY: the stub has made this room, and each record's first word is the address of the next one.
    unsafe {
        (newest as *mut u64).copy_from_nonoverlapping(native.as_ptr(), native.len());
        let mut record = newest;
        while record != base {
            let link = &mut *(record as *mut usize);
            *link = *link - words[NATIVE_ADDRESS] as usize + newest;
            record = *link;
        }
    }
    activation::begin(thread);
    thread.interpreter.paste_movable(interpreted);
    thread.anchor = newest | ANCHOR_IS_ACTIVATION;

    let frames: SmallVec<[Frame; 16]> = thread.frames().take(thread.oldest_movable().1).collect();
    let mut references = contents.iter().skip(1);
    for frame in frames {
        // SAFETY: the walk visits the slots that it visited when freezing.
        roots::visit_slots(frame, &mut |slot| unsafe { *slot = address_or_null(references.next().flatten()) });
        if let Frame::Compiled(frame) = frame {
            frame.code.count_frozen_frame(-1);
            if frame.code.is_invalid() {
                frame.patch(thread);
            }
        }
    }
    contents.set(0, None);
    newest
}

//! The frames that a `Throwable` remembers.
//!
//! A backtrace is an `int[]` of (method, bytecode index) pairs. When any of its classes can be
//! unloaded it is an `Object[]` instead: that `int[]`, then the mirrors that keep the methods valid.

use rjit_classfile::JavaType;
use smallvec::SmallVec;

use super::JavaFrame;
use crate::known::{self, Reference};
use crate::{Handle, JResult, Obj, Thread, known_fields, metadata, vm};

known_fields! {
    BACKTRACE: Reference = "java/lang/Throwable" "backtrace";
    STACK_TRACE: Reference = "java/lang/Throwable" "stackTrace";
    DEPTH: i32 = "java/lang/Throwable" "depth";
}

/// Set in the first bytecode index when a hidden frame above it made the throwable.
const BELOW_HIDDEN_TOP: u32 = 1 << 16;

impl Thread {
    /// As `Throwable.fillInStackTrace`. Without memory for the trace, the throwable gets none.
    pub fn fill_in_stack_trace(&mut self, throwable: Handle) {
        let class = throwable.get(self).class();
        let is_own =
            |frame: &JavaFrame, name: &[u8]| frame.method.name() == name && class.is_subtype_of(frame.method.class());
        let mut hides_top = None;
        let frames: SmallVec<[JavaFrame; 32]> = self
            .own_frames()
            .skip_while(|frame| is_own(frame, b"fillInStackTrace"))
            .skip_while(|frame| is_own(frame, b"<init>"))
            .filter(|frame| {
                let is_hidden = frame.method.is_hidden() && !vm().options.show_hidden_frames;
                hides_top.get_or_insert(is_hidden);
                !is_hidden
            })
            .take(if vm().options.stack_traces { vm().max_stack_trace_depth() } else { 0 })
            .collect();
        self.scope(|thread| {
            let backtrace = thread.new_backtrace(&frames, hides_top == Some(true));
            let backtrace = backtrace.map_err(|_| thread.take_exception()).ok();
            let throwable = throwable.get(thread);
            throwable.set_reference(&BACKTRACE, backtrace.map(|backtrace| backtrace.get(thread)));
            throwable.set_reference(&STACK_TRACE, None);
            throwable.set(&DEPTH, backtrace.map_or(0, |_| frames.len() as i32));
        });
    }

    fn new_backtrace(&mut self, frames: &[JavaFrame], hides_top: bool) -> JResult<Handle> {
        let mut words: SmallVec<[u32; 64]> =
            frames.iter().flat_map(|frame| [metadata::address_of(frame.method), frame.bci.into()]).collect();
        if let Some(first_index) = words.get_mut(1).filter(|_| hides_top) {
            *first_index |= BELOW_HIDDEN_TOP;
        }
        let pairs = self.new_primitive_array(JavaType::Int, &words)?;
        let mut classes: Vec<_> =
            frames.iter().map(|frame| frame.method.class()).filter(|c| c.is_unloadable()).collect();
        if classes.is_empty() {
            return Ok(pairs);
        }
        classes.dedup();
        let object = known::OBJECT.load(self)?;
        self.new_array_from(object, 0..classes.len() + 1, |thread, index| {
            Ok(Some(index.checked_sub(1).map_or(pairs, |index| thread.handle(classes[index].mirror(thread)))))
        })
    }
}

/// The frames of a throwable, newest first. They stay valid while it keeps that backtrace.
pub fn frames_of(throwable: Obj<'_>) -> Vec<JavaFrame> {
    throwable.reference(&BACKTRACE).map_or_else(Vec::new, decode)
}

/// The frame that made a throwable, unless that is hidden.
pub fn origin_of(throwable: Obj<'_>) -> Option<JavaFrame> {
    let backtrace = throwable.reference(&BACKTRACE)?;
    decode(backtrace).first().copied().filter(|_| words_of(backtrace)[1] & BELOW_HIDDEN_TOP == 0)
}

fn words_of(backtrace: Obj<'_>) -> &[u32] {
    let pairs = if backtrace.class().is_reference_array() { backtrace.references().get(0) } else { Some(backtrace) };
    pairs.map_or(&[], |pairs| pairs.array().as_slice())
}

/// The frames in the value of a throwable's `backtrace` field.
pub fn decode(backtrace: Obj<'_>) -> Vec<JavaFrame> {
    let words = words_of(backtrace);
    // SAFETY: only `new_backtrace` makes these, and the backtrace keeps its methods loaded.
    let method = |address| unsafe { metadata::at(address) };
    words.chunks_exact(2).map(|pair| JavaFrame { method: method(pair[0]), bci: pair[1] as u16 }).collect()
}

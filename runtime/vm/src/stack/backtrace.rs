//! The frames that a `Throwable` remembers.
//!
//! A backtrace is an `int[]` of [`Call`]s. When any of its classes can be
//! unloaded it is an `Object[]` instead: that `int[]`, then the mirrors that keep the methods valid.

mod walk;

use rjit_classfile::JavaType;
use walk::Call;

use super::JavaFrame;
use crate::known::{self, Reference};
use crate::{Handle, JResult, Obj, Thread, known_fields, vm};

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
        let (class, options) = (throwable.get(self).class(), &vm().options);
        let depth = if options.stack_traces { vm().max_stack_trace_depth() } else { 0 };
        let mut calls = walk::calls(self, depth);
        let skip_own = |start: usize, bit: u32| {
            let is_own = |&&call: &&Call| call[1] & bit != 0 && class.is_subtype_of(walk::method_of(call).class());
            start + calls[start..].iter().take_while(is_own).count()
        };
        let top = skip_own(skip_own(0, walk::FILLS_IN), walk::IS_CONSTRUCTOR);
        let hidden = if options.show_hidden_frames { 0 } else { walk::IS_HIDDEN };
        let hides_top = calls.get(top).is_some_and(|call| call[1] & hidden != 0);
        let mut kept = 0;
        for index in top..calls.len() {
            calls[kept] = calls[index];
            kept += usize::from(calls[index][1] & hidden == 0);
        }
        calls.truncate(kept.min(depth));
        if let Some(first) = calls.first_mut().filter(|_| hides_top) {
            first[1] |= BELOW_HIDDEN_TOP;
        }
        self.scope(|thread| {
            let backtrace = thread.new_backtrace(&calls);
            let backtrace = backtrace.map_err(|_| thread.take_exception()).ok();
            let throwable = throwable.get(thread);
            throwable.set_reference(&BACKTRACE, backtrace.map(|backtrace| backtrace.get(thread)));
            throwable.set_reference(&STACK_TRACE, None);
            throwable.set(&DEPTH, backtrace.map_or(0, |_| calls.len() as i32));
        });
    }

    fn new_backtrace(&mut self, calls: &[Call]) -> JResult<Handle> {
        let pairs = self.new_primitive_array(JavaType::Int, calls.as_flattened())?;
        let unloadable = calls.iter().filter(|call| call[1] & walk::IS_UNLOADABLE != 0);
        let mut classes: Vec<_> = unloadable.map(|&call| walk::method_of(call).class()).collect();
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
    let calls = words_of(backtrace).as_chunks().0.iter();
    calls.map(|&call| JavaFrame { method: walk::method_of(call), bci: call[1] as u16 }).collect()
}

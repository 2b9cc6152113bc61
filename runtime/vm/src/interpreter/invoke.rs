//! Handlers that call. A call copies its arguments from wherever they are into the callee's frame.
//!
//! Its operation has a target, an extra word, the distance to the callee's slots, a slot for each
//! argument, and at its very end the slot for the result, where a return finds it.

use std::sync::atomic::Ordering::Relaxed;

use super::frame::{HEADER_SLOTS, Header, InterpretedFrame};
use super::memory::{class_of, record_class};
use super::op::{Exit, Handler, Op, Slots, handlers};
use super::slow;
use crate::class::Linker;
use crate::class::dispatch::Dispatch;
use crate::link::invoke::{handle_target, member_target};
use crate::link::resolve::{Call, Linked};
use crate::{Method, Obj, Thread, metadata};

pub(super) const TARGET: usize = 8;
/// The site's profile cells, or an appendix's root.
pub(super) const EXTRA: usize = 12;
pub(super) const DISTANCE: usize = 16;
pub(super) const ARGUMENTS: usize = 18;
pub(super) const RESULT_FROM_END: usize = 2;

/// Stands for any number of argument slots that has no handler of its own.
const MANY: usize = usize::MAX;

#[inline(always)]
pub(super) const fn size(argument_slots: usize) -> usize {
    (ARGUMENTS + 2 * argument_slots + RESULT_FROM_END).next_multiple_of(8)
}

/// Copies `count` arguments, and gives the slots of the callee.
///
/// # Safety
/// `op` is a call with at least that many, in the frame of `slots`.
#[inline(always)]
unsafe fn pass_arguments(op: Op, slots: Slots, count: usize) -> Slots {
    // SAFETY: the stack has slack past its limit for any call's arguments.
    unsafe {
        let callee = Slots(slots.0.add(op.half(DISTANCE)));
        (0..count).for_each(|index| callee.set(index, slots.get::<u64>(op.half(ARGUMENTS + 2 * index))));
        callee
    }
}

/// Enters `method`, whose arguments are in `callee`, from the call that ends at `end`.
///
/// # Safety
/// As for a handler.
#[inline(always)]
unsafe fn enter(
    op: Op,
    end: Op,
    slots: Slots,
    callee: Slots,
    thread: &mut Thread,
    shift: u32,
    method: &'static Method,
) -> Exit {
    // SAFETY: the header lies between the caller's live slots and the callee's.
    unsafe {
        let Some(translation) = method.interpreter_entry.get() else {
            return enter_slowly(op, slots, thread, end, callee, method);
        };
        if callee.0 as usize + translation.frame_size as usize > thread.interpreter_limit.load(Relaxed) {
            return enter_slowly(op, slots, thread, end, callee, method);
        }
        let distance = (callee.0 as usize - slots.0 as usize) as u32;
        let header = Header { return_to: end.0 as usize, translation: metadata::address_of(translation), distance };
        callee.0.sub(HEADER_SLOTS).cast::<Header>().write(header);
        let first = translation.first_op();
        first.handler()(first, callee, thread, shift)
    }
}

/// The callee is compiled or not yet translated, or the stack is full, or a safepoint is wanted.
#[inline(never)]
unsafe extern "C" fn enter_slowly(
    op: Op,
    slots: Slots,
    thread: &mut Thread,
    end: Op,
    callee: Slots,
    method: &'static Method,
) -> Exit {
    let translation = match method.entry_for(thread).map_or_else(|| method.body(thread), Ok) {
        Ok(code) => {
            thread.interpreter.top = InterpretedFrame::in_call(end, slots);
            // SAFETY: the arguments are in `callee`.
            return unsafe { super::activation::call_compiled(thread, method, code, callee) };
        }
        Err(translation) => translation,
    };
    let excess = (callee.0 as usize + translation.frame_size as usize).saturating_sub(thread.interpreter.limit);
    thread.interpreter.top = InterpretedFrame::at(op, slots);
    if let Err(thrown) = if excess > 0 { thread.overflow(excess) } else { thread.throw_deferred_error() } {
        return slow::raise(thrown);
    }
    thread.interpreter.top = InterpretedFrame::in_call(end, slots);
    thread.interpreter.push_at(callee, Some(translation), |slots| InterpretedFrame::at(translation.first_op(), slots));
    if thread.interpreter_limit.load(Relaxed) == 0 {
        thread.poll_at_entry();
    }
    Exit::Continue
}

handlers! {
    /// The target is the method.
    fn call_direct[const COUNT: usize, const HAS_RECEIVER: bool, const HAS_APPENDIX: bool](op, slots, thread, shift) {
        let method: &Method = metadata::at(op.word(TARGET));
        if HAS_RECEIVER && slots.get::<usize>(op.half(ARGUMENTS)) == 0 {
            hand_to!(slow::null_pointer)
        }
        let count = if COUNT == MANY { method.argument_slots() - usize::from(HAS_APPENDIX) } else { COUNT };
        let callee = pass_arguments(op, slots, count);
        if HAS_APPENDIX {
            callee.set(count, *(op.word(EXTRA) as usize as *const usize));
        }
        enter(op, op.plus(size(count)), slots, callee, thread, shift, method)
    }

    /// The target is an index in the virtual table, or for an interface the resolved reference.
    fn call_virtual[const COUNT: usize, const IS_INTERFACE: bool, const PROFILED: bool](op, slots, thread, shift) {
        let receiver: usize = slots.get(op.half(ARGUMENTS));
        if receiver == 0 {
            hand_to!(slow::null_pointer)
        }
        let class = class_of(receiver);
        let method = if IS_INTERFACE {
            let Linked { method, named_class, .. } = *metadata::at::<Linked>(op.word(TARGET));
            let is_named = named_class == method.class() || !named_class.is_interface() || class.implements(named_class);
            let Some(method) = class.interface_method(method).filter(|_| is_named) else { hand_to!(slow::refuse_receiver) };
            method
        } else {
            class.virtual_method(op.word(TARGET))
        };
        if PROFILED {
            record_class(op.word(EXTRA), class);
        }
        let count = if COUNT == MANY { method.argument_slots() } else { COUNT };
        enter(op, op.plus(size(count)), slots, pass_arguments(op, slots, count), thread, shift, method)
    }

    /// `Object.<init>` has work to do only for an object with a finalizer, or for an agent.
    fn call_object_constructor(op, slots, thread, shift) {
        if class_of(slots.get(op.half(ARGUMENTS))).is_finalizable() || crate::agent::watches_object_constructor() {
            hand_to!(call_direct::<1, true, false>)
        }
        next!(op.plus(size(1)))
    }

    /// The target is the linker. All but `invokeBasic` take a `MemberName` last, which is not passed on.
    fn call_linker(op, slots, thread, shift) {
        let linker: &Method = metadata::at(op.word(TARGET));
        let count = linker.argument_slots();
        let callee = pass_arguments(op, slots, count);
        let Some(method) = linker_target(linker, callee.get(0), callee.get(count - 1)) else { hand_to!(slow::refuse_linker) };
        enter(op, op.plus(size(count)), slots, callee, thread, shift, method)
    }
}

/// # Safety
/// `first` and `last` are the linker's first and last arguments.
#[inline(never)]
pub(super) unsafe fn linker_target(linker: &Method, first: usize, last: usize) -> Option<&'static Method> {
    // SAFETY: `first` is read only where it is a receiver, and `last` only where it is the `MemberName`.
    let object = |address| unsafe { Obj::at(address) };
    match linker.linker()? {
        Linker::InvokeBasic => handle_target(object(first)?),
        Linker::Native => Some(crate::link::invoke::downcall_target(object(last)?)),
        Linker::Static => member_target(object(last)?),
        Linker::Special => object(first).and(member_target(object(last)?)),
        Linker::Virtual | Linker::Interface => object(first)?.class().select(member_target(object(last)?)?),
    }
}

pub(super) const LINKER: Handler = call_linker;

/// The handler of a resolved call, and its target.
pub(super) fn choose(call: &Call, is_profiled: bool) -> (Handler, u32) {
    macro_rules! by_count {
        ($count:expr, $handler:ident, $first:expr, $second:expr) => {{
            use super::control::by_flags;
            match $count {
                0 => by_flags!($handler<0>, $first, $second),
                1 => by_flags!($handler<1>, $first, $second),
                2 => by_flags!($handler<2>, $first, $second),
                3 => by_flags!($handler<3>, $first, $second),
                4 => by_flags!($handler<4>, $first, $second),
                5 => by_flags!($handler<5>, $first, $second),
                _ => by_flags!($handler<MANY>, $first, $second),
            }
        }};
    }
    let method = call.method;
    let count = method.argument_slots() - usize::from(call.appendix.is_some());
    match call.dispatch {
        _ if method.linker().is_some() => (LINKER, method.address()),
        _ if method.class().superclass().is_none() && method.is_constructor() => {
            (call_object_constructor, method.address())
        }
        Dispatch::Direct => {
            (by_count!(count, call_direct, !method.is_static(), call.appendix.is_some()), method.address())
        }
        Dispatch::Virtual { index } => (by_count!(count, call_virtual, false, is_profiled), index),
        Dispatch::Interface { .. } => {
            (by_count!(count, call_virtual, true, is_profiled), metadata::address_of(call.linked))
        }
    }
}

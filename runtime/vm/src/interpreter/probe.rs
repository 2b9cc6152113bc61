//! The interpreter under a debugger: every translation is exact, with a probe at the entry and before each bytecode.
//!
//! A probe's `dst` is the slot above the operand stack, `a` the interests that concern it, and `b` the address of its
//! breakpoint mark. An event may change the interests, so they are read afresh for the next.

use rjit_classfile::{Bci, Instruction, JavaType};

use super::activation::{deliver, release_locks};
use super::frame::InterpretedFrame;
use super::op::{A, B, DST, Exit, NARROW, Op, Slots, handlers};
use super::slow;
use crate::agent::watch::interest::{ENTRIES, EXCEPTIONS, EXITS, FIELDS, OLD_EXITS, ORDER, STEPS};
use crate::agent::watch::{Kept, Order};
use crate::agent::{Event, notify};
use crate::link::resolve::FieldUse;
use crate::stack::JavaFrame;
use crate::{JResult, Obj, Thread, Value};

/// The interests that concern the probe before an instruction.
pub(super) fn interests_in(instruction: &Instruction) -> u16 {
    let own = match instruction {
        Instruction::Return(_) => EXITS | OLD_EXITS,
        _ if FieldUse::of(instruction).is_some() => FIELDS,
        _ => 0,
    };
    STEPS | ORDER | own
}

/// # Safety
/// `op` is a probe.
#[inline(always)]
unsafe fn is_marked(op: Op) -> bool {
    // SAFETY: the marks last as long as the method.
    unsafe { (op.word(B) as usize as *const u8).read_volatile() != 0 }
}

handlers! {
    pub(super) fn probe(op, slots, thread, shift) {
        if thread.watch.wants(op.half(A) as u16) || is_marked(op) {
            hand_to!(stop)
        }
        next!(op.plus(NARROW))
    }
}

#[cold]
#[inline(never)]
unsafe extern "C" fn stop(op: Op, slots: Slots, thread: &mut Thread, _: u32) -> Exit {
    thread.interpreter.top = InterpretedFrame::at(op, slots);
    // SAFETY: only a probe hands over to this.
    thread.scope(|thread| unsafe { report(op, slots, thread) }).unwrap_or_else(slow::raise)
}

/// # Safety
/// The top frame is at this probe.
unsafe fn report(op: Op, slots: Slots, thread: &mut Thread) -> JResult<Exit> {
    let frame = thread.interpreter.top;
    let at = JavaFrame { method: frame.method(), bci: frame.bci() };
    // SAFETY: a probe has these operands, and below `above` lie those of its instruction.
    unsafe {
        let (above, concerns) = (op.half(DST), op.half(A) as u16);
        // Stands for the breakpoint, which is no interest of the thread.
        const MARK: u16 = 0;
        for interest in [ENTRIES, STEPS, MARK, FIELDS, EXITS | OLD_EXITS] {
            if let Some(exit) = (concerns & ORDER != 0).then(|| obey(thread)).flatten() {
                return Ok(exit);
            }
            let event = match interest {
                MARK => is_marked(op).then_some(Event::Breakpoint(at)),
                _ if !thread.watch.wants(concerns & interest) => None,
                ENTRIES => Some(Event::Entry(at.method)),
                STEPS => (!thread.watch.hides_steps).then_some(Event::Step(at)),
                FIELDS => field_event(thread, at, slots, above)?,
                _ => Some(Event::Exit(at.method, Some(operand(thread, at.method.result(), slots, above)))),
            };
            event.into_iter().for_each(|event| notify(thread, event));
        }
        if let Some(exit) = (concerns & ORDER != 0).then(|| obey(thread)).flatten() {
            return Ok(exit);
        }
    }
    thread.interpreter.top = InterpretedFrame::at(op.plus(NARROW), slots);
    Ok(Exit::Continue)
}

/// # Safety
/// A value of this type ends just below the slot `above`.
unsafe fn operand(thread: &Thread, java_type: JavaType, slots: Slots, above: usize) -> Value {
    // SAFETY: passed on from the caller. For void, a frame has spare slots above its stack.
    unsafe { Value::from_slot(thread, java_type, slots.get(above - usize::from(java_type.slots()))) }
}

/// # Safety
/// The frame is at a field instruction, whose operands end below `above`.
unsafe fn field_event(thread: &mut Thread, at: JavaFrame, slots: Slots, above: usize) -> JResult<Option<Event>> {
    let Some((usage, index)) = FieldUse::of(&at.method.instruction_at(at.bci)) else { return Ok(None) };
    let field = at.method.resolve_field(thread, index, usage)?;
    let below_value = above - if usage.is_put { field.java_type().slots().into() } else { 0 };
    // SAFETY: passed on from the caller.
    let (value, object) = unsafe {
        (
            usage.is_put.then(|| operand(thread, field.java_type(), slots, above)),
            (!usage.is_static).then(|| operand(thread, JavaType::Reference, slots, below_value).object()),
        )
    };
    Ok((!matches!(object, Some(None))).then(|| Event::Field { at, field, object: object.flatten(), value }))
}

/// Carries out the thread's order, if it is for the top frame. One whose frame has gone lapses.
fn obey(thread: &mut Thread) -> Option<Exit> {
    let (wanted, height) = (thread.watch.order.as_ref()?.0, thread.height());
    if height > wanted {
        return None;
    }
    let (_, order) = thread.watch.order.take()?;
    thread.set_order(None);
    let frame = thread.interpreter.top;
    match order {
        Order::Throw(exception) => Some(slow::raise(thread.throw_object(exception.handle()))),
        _ if height < wanted => None,
        Order::Return(result) => {
            thread.exception = 0;
            let result = report_exit(thread, result.value(thread));
            Some(leave(thread, result))
        }
        Order::Drop { bci, arguments } => {
            thread.exception = 0;
            notify(thread, Event::Dropped);
            thread.set_order(Some((height - 1, Order::Repeat { bci, arguments })));
            Some(leave(thread, 0))
        }
        Order::Repeat { bci, arguments } => {
            rewind(thread, frame, bci, &arguments);
            Some(Exit::Continue)
        }
    }
}

fn leave(thread: &mut Thread, result: u64) -> Exit {
    release_locks(thread);
    thread.interpreter.pop();
    // SAFETY: the frame below a method's is in its call.
    unsafe { deliver(thread, result) }
}

/// Puts a frame that has just made the call at `bci` before that call again.
fn rewind(thread: &mut Thread, frame: InterpretedFrame, bci: Bci, arguments: &[(u16, Kept)]) {
    let (translation, method) = (frame.translation(), frame.method());
    let depth = JavaFrame { method, bci }.kinds().map_or(0, |kinds| kinds.stack.len());
    let pops = method.instruction_at(bci).stack_effect(method.source().pool()).map_or(0, |effect| effect.pops);
    let first = usize::from(translation.max_locals) + depth - usize::from(pops);
    for (slot, value) in arguments {
        // SAFETY: the call took its arguments from these slots.
        unsafe { frame.slots.set(first + usize::from(*slot), value.to_slot(thread)) };
    }
    thread.interpreter.top = InterpretedFrame::at(translation.start_of(bci, 0), frame.slots);
}

/// Reports that the top frame returns, and gives the result as a slot holds it afterwards.
fn report_exit(thread: &mut Thread, result: Value) -> u64 {
    if thread.watch.wants(EXITS | OLD_EXITS) {
        notify(thread, Event::Exit(thread.interpreter.top.method(), Some(result)));
    }
    result.to_slot(thread)
}

/// The same, for a native method.
///
/// # Safety
/// `result` is what it has just returned.
#[cold]
pub(super) unsafe fn report_native_exit(thread: &mut Thread, result: u64) -> u64 {
    let method = thread.interpreter.top.method();
    // One that has frozen its callers has nothing left to return to.
    if method.is_stand_in()
        || thread.interpreter.top.caller().is_boundary() && matches!(method.name(), b"doYield" | b"wait0")
    {
        return result;
    }
    // SAFETY: passed on from the caller.
    report_exit(thread, unsafe { Value::from_slot(thread, method.result(), result) })
}

/// The pending exception has reached the top frame. An order may take its place.
#[cold]
pub(super) fn report_throw(thread: &mut Thread) -> Option<Exit> {
    let frame = thread.interpreter.top;
    let at = JavaFrame { method: frame.method(), bci: frame.bytecode_index()? };
    thread.scope(|thread| {
        if thread.has_unreported_exception() {
            thread.watch.reported_exception = thread.exception;
            let exception = thread.handle(thread.pending_exception()?);
            notify(thread, Event::Throw(at, exception));
        }
        obey(thread).filter(|&exit| exit != Exit::Raise)
    })
}

/// The top frame is at a handler, with the exception on its stack.
#[cold]
pub(super) fn report_catch(thread: &mut Thread) {
    let frame = thread.interpreter.top;
    thread.watch.reported_exception = 0;
    // SAFETY: the bottom of the operand stack holds the exception.
    let exception = unsafe { Obj::at(frame.slots.get(frame.translation().max_locals.into())) };
    if let Some(exception) = exception.filter(|_| thread.watch.wants(EXCEPTIONS)) {
        let at = JavaFrame { method: frame.method(), bci: frame.bci() };
        thread.scope(|thread| notify(thread, Event::Catch(at, thread.handle(exception))));
    }
}

/// The pending exception is about to end the top frame.
#[cold]
pub(super) fn report_unwinding(thread: &mut Thread) {
    let method = thread.interpreter.top.method();
    if thread.watch.wants(EXITS | OLD_EXITS) && !method.is_stand_in() {
        thread.scope(|thread| notify(thread, Event::Exit(method, None)));
    }
}

impl Thread {
    #[inline]
    pub(crate) fn has_unreported_exception(&self) -> bool {
        self.watch.wants(EXCEPTIONS) && self.exception != self.watch.reported_exception
    }

    /// Runs `body`. If the thread is stepping, it does not step in there.
    #[inline]
    pub(super) fn without_steps<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        let outer = self.watch.hides_steps;
        self.watch.hides_steps |= self.watch.wants(STEPS);
        let result = body(self);
        self.watch.hides_steps = outer;
        result
    }
}

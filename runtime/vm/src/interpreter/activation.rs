//! The ways into and out of the interpreter, and the loop that runs it between handlers.
//!
//! The stub calls one *step* at a time, and each runs interpreted frames until the activation ends or
//! must call compiled code.

use rjit_abi::frames::Reason;
use rjit_classfile::{Bci, JavaType};

use super::frame::InterpretedFrame;
use super::invoke::RESULT_FROM_END;
use super::op::{Exit, Handler, Op, Slots, handlers};
use super::{Translation, arguments, probe, slow};
use crate::{Handle, JResult, Method, Obj, Thread, arch, metadata};

pub(crate) type Step = unsafe extern "C" fn(&mut Thread) -> Exit;

/// Where a boundary frame stands: after a call whose result goes to slot 0.
#[repr(C)]
struct BoundaryCode {
    result_slot: u64,
    finish: Handler,
}

static BOUNDARY: BoundaryCode = BoundaryCode { result_slot: 0, finish };

handlers! {
    fn finish(op, slots, thread, _shift) {
        thread.result = slots.get(0);
        thread.interpreter.top = InterpretedFrame::at(op, slots).caller();
        Exit::Return
    }
}

#[inline]
pub(super) fn boundary_at(slots: Slots) -> InterpretedFrame {
    InterpretedFrame::in_call(
        Op((&raw const BOUNDARY).cast::<u8>()).plus(std::mem::offset_of!(BoundaryCode, finish)),
        slots,
    )
}

/// Pushes the boundary frame of a new activation.
#[inline]
pub(crate) fn begin(thread: &mut Thread) {
    thread.interpreter.push(None, boundary_at);
}

#[inline]
fn push_entry(thread: &mut Thread, translation: &'static Translation) -> Slots {
    thread.interpreter.push(Some(translation), |slots| InterpretedFrame::at(translation.first_op(), slots))
}

/// # Safety
/// `exit` is how the thread's top frame was left.
#[inline(always)]
unsafe fn run(thread: &mut Thread, mut exit: Exit) -> Exit {
    loop {
        let top = thread.interpreter.top;
        // SAFETY: whoever asks to continue leaves the top frame at an operation, and a substitute is made for it.
        exit = unsafe {
            match exit {
                Exit::Continue => top.op().handler()(top.op(), top.slots, thread, rjit_heap::shift()),
                Exit::Substitute => {
                    let handler = thread.interpreter.substitute.take().expect("a substitute was left");
                    handler(top.op(), top.slots, thread, rjit_heap::shift())
                }
                Exit::Raise => catch(thread),
                Exit::Call | Exit::CallForFloat | Exit::Return | Exit::Throw => return exit,
            }
        };
    }
}

/// Compiled code has called a method that is not compiled; the registers hold its arguments.
pub(crate) unsafe extern "C" fn called(thread: &mut Thread) -> Exit {
    // SAFETY: a Java call passes its method first, and the new frame has a slot for each argument.
    unsafe {
        let method: &Method = metadata::at(thread.registers.integers[0] as u32);
        let body = method.body(thread);
        begin(thread);
        let translation = match body {
            Ok(code) => return leave_for(thread, method, code),
            Err(translation) => translation,
        };
        let exit = thread.check_interpreter_stack(translation.frame_size).map_or_else(slow::raise, |()| {
            let slots = push_entry(thread, translation);
            arguments::for_each(thread, method, |slot, value| slots.set(slot, *value));
            Exit::Continue
        });
        run(thread, exit)
    }
}

/// The compiled code that the top frame called has come back.
pub(crate) unsafe extern "C" fn returned(thread: &mut Thread) -> Exit {
    // SAFETY: the top frame is in a call.
    unsafe {
        let exit = if thread.exception == 0 { deliver(thread, thread.result) } else { Exit::Raise };
        run(thread, exit)
    }
}

/// The frames are ready, by deoptimization or by a call from Rust.
pub(crate) unsafe extern "C" fn resume(thread: &mut Thread) -> Exit {
    // SAFETY: the top frame is at an operation.
    unsafe { run(thread, if thread.exception == 0 { Exit::Continue } else { Exit::Raise }) }
}

/// Ends the top frame's call with a result.
///
/// # Safety
/// The top frame is in a call.
#[inline(always)]
pub(super) unsafe fn deliver(thread: &mut Thread, result: u64) -> Exit {
    let top = thread.interpreter.top;
    // SAFETY: a call ends in the slot for its result.
    unsafe { top.slots.set(top.end_of_call().plus(RESULT_FROM_END.wrapping_neg()).half(0), result) };
    Exit::Continue
}

#[inline(always)]
pub(super) fn leave_for(thread: &mut Thread, method: &Method, entry: usize) -> Exit {
    thread.registers.integers[0] = method.address().into();
    thread.registers.target = entry;
    if matches!(method.result(), JavaType::Float | JavaType::Double) { Exit::CallForFloat } else { Exit::Call }
}

/// Readies a call of compiled code. No safepoint may pass before it is made.
///
/// # Safety
/// The method's arguments are in `slots`.
#[inline]
pub(super) unsafe fn call_compiled(thread: &mut Thread, method: &Method, entry: usize, slots: Slots) -> Exit {
    // SAFETY: passed on from the caller.
    arguments::for_each(thread, method, |slot, value| *value = unsafe { slots.get(slot) });
    leave_for(thread, method, entry)
}

/// Runs a method from Rust.
///
/// # Safety
/// `arguments` are the slots of its arguments.
#[inline]
pub(crate) unsafe fn call(thread: &mut Thread, method: &'static Method, arguments: &[u64]) -> JResult<u64> {
    // SAFETY: the arguments suit the method, and each way in finds the stack as it expects.
    unsafe {
        match method.entry_for(thread).map_or_else(|| method.body(thread), Ok) {
            Ok(code) => {
                arguments::for_each(thread, method, |slot, value| *value = *arguments.get_unchecked(slot));
                call_entry(thread, method, code)
            }
            Err(translation) => {
                thread.check_interpreter_stack(translation.frame_size)?;
                begin(thread);
                push_entry(thread, translation).0.copy_from_nonoverlapping(arguments.as_ptr(), arguments.len());
                arch::enter(thread, Some(resume));
                thread.check().map(|()| thread.result)
            }
        }
    }
}

/// Calls a method from Rust as compiled code would, so that it needs no activation if it is compiled.
///
/// # Safety
/// The thread's registers hold its arguments, and `entry` is its entry.
#[inline(always)]
pub(crate) unsafe fn call_entry(thread: &mut Thread, method: &Method, entry: usize) -> JResult<u64> {
    let is_float = matches!(leave_for(thread, method, entry), Exit::CallForFloat);
    // SAFETY: passed on from the caller.
    unsafe { arch::enter(thread, None) };
    thread.check().map(|()| if is_float { thread.float_result } else { thread.result })
}

/// Where a rebuilt frame stands.
#[derive(Clone, Copy)]
pub(crate) enum ResumePoint {
    Entry,
    Before,
    /// Its operands are popped, and any result is to be pushed.
    After(Option<u64>),
    InCall,
}

/// Pushes a frame with the given state, for deoptimization. With `is_throwing` it will look for a handler.
pub(crate) fn rebuild(
    thread: &mut Thread,
    method: &'static Method,
    bci: Bci,
    position: ResumePoint,
    is_throwing: bool,
    locals: &[u64],
    stack: &[u64],
) {
    let translation = method.exact_translation();
    let slots = thread.interpreter.push(Some(translation), |slots| match position {
        ResumePoint::Entry => InterpretedFrame::at(translation.first_op(), slots),
        ResumePoint::Before => InterpretedFrame::at(translation.start_of(bci, 0), slots),
        ResumePoint::After(_) if !is_throwing => InterpretedFrame::at(translation.start_of(bci, 1), slots),
        ResumePoint::After(_) | ResumePoint::InCall => InterpretedFrame::in_call(translation.end_of(bci), slots),
    });
    // SAFETY: the frame was just pushed with this size.
    let frame = unsafe { std::slice::from_raw_parts_mut(slots.0, translation.frame_size as usize / 8) };
    frame.fill(0);
    frame[..locals.len()].copy_from_slice(locals);
    let operands = &mut frame[translation.max_locals.into()..];
    operands[..stack.len()].copy_from_slice(stack);
    if let ResumePoint::After(Some(result)) = position {
        operands[stack.len()] = result;
    }
}

/// Pops frames until one handles the pending exception, or the activation ends.
#[cold]
fn catch(thread: &mut Thread) -> Exit {
    for _ in 0..std::mem::take(&mut thread.interpreter.doomed_frames) {
        release_locks(thread);
        thread.interpreter.pop();
    }
    loop {
        let frame = thread.interpreter.top;
        if frame.is_boundary() {
            thread.interpreter.pop();
            return Exit::Throw;
        }
        let is_debugged = crate::agent::is_debugged();
        if let Some(exit) = is_debugged.then(|| probe::report_throw(thread)).flatten() {
            return exit;
        }
        let translation = frame.translation();
        if let Some(bci) = frame.bytecode_index() {
            if translation.style.is_profiled {
                translation.method.record_trap(bci, Reason::Threw);
            }
            if !translation.starts.is_empty()
                && let Some(handler) = thread.scope(|thread| find_handler(thread, translation.method, bci))
            {
                // SAFETY: a method with a handler has an operand stack.
                unsafe { frame.slots.set(translation.max_locals.into(), std::mem::take(&mut thread.exception)) };
                thread.interpreter.top = InterpretedFrame::at(translation.start_of(handler, 0), frame.slots);
                if is_debugged {
                    probe::report_catch(thread);
                }
                return Exit::Continue;
            }
        }
        if is_debugged {
            probe::report_unwinding(thread);
        }
        release_locks(thread);
        thread.interpreter.pop();
    }
}

/// Those of the top frame.
pub(super) fn release_locks(thread: &mut Thread) {
    for record in thread.interpreter.locks.split_off(thread.interpreter.first_lock()).iter().rev() {
        // SAFETY: lock records are roots.
        unsafe { Obj::at(record.object) }.map(|object| thread.unlock(object));
    }
}

/// For the pending exception.
fn find_handler(thread: &mut Thread, method: &'static Method, bci: Bci) -> Option<Bci> {
    let mut exception = thread.take_exception()?;
    let handler = catching_handler(thread, method, bci, &mut exception);
    let _pending = thread.throw_object(exception);
    handler
}

/// A catch type that fails to resolve replaces the exception with its error.
pub(crate) fn catching_handler(
    thread: &mut Thread,
    method: &'static Method,
    bci: Bci,
    exception: &mut Handle,
) -> Option<Bci> {
    let handler = method.code().into_iter().flat_map(|code| code.handlers).filter(|handler| handler.covers(bci)).find(
        |handler| {
            handler.catch_type == 0
                || match method.source().resolve_class(thread, handler.catch_type) {
                    Ok(class) => exception.get(thread).is_instance_of(class),
                    Err(_) => {
                        *exception = thread.take_exception().unwrap_or(*exception);
                        false
                    }
                }
        },
    );
    handler.map(|handler| handler.target)
}

//! What handlers leave to the runtime: resolving, throwing, locking, native calls and changing tier.
//!
//! Each of these first records the frame, so that it can be walked. A slot's contents are read again
//! after anything that may collect.

use rjit_abi::frames::Reason;
use rjit_abi::layout::profile;
use rjit_classfile::flow::Blocks;
use rjit_classfile::{Instruction, InvokeKind, JavaType, access};

use super::activation::{self, deliver};
use super::frame::InterpretedFrame;
use super::op::{A, B, DST, Exit, NARROW, Op, Slots, X, Y, cell, second};
use super::quicken::{Quickening, is_ready};
use super::{arithmetic, control, invoke, memory};
use crate::link::resolve::{FieldUse, Linked};
use crate::native::NativeCall;
use crate::{Class, Handle, JResult, Method, Obj, Thread, Thrown, errors, metadata, vm};

pub(super) fn raise(_: Thrown) -> Exit {
    Exit::Raise
}

/// An operation that the runtime has taken over.
#[derive(Clone, Copy)]
struct Stopped {
    op: Op,
    slots: Slots,
}

/// # Safety
/// For all of these: the operation has the operands that they use.
impl Stopped {
    fn frame(self) -> InterpretedFrame {
        InterpretedFrame::at(self.op, self.slots)
    }

    fn go_to(self, thread: &mut Thread, op: Op) -> JResult<Exit> {
        thread.interpreter.top = InterpretedFrame::at(op, self.slots);
        Ok(Exit::Continue)
    }

    unsafe fn object(self, _thread: &Thread, field: usize) -> Option<Obj<'_>> {
        // SAFETY: the slot holds a reference, which the collector keeps current.
        unsafe { Obj::at(self.slots.get(self.op.half(field))) }
    }

    unsafe fn non_null(self, thread: &mut Thread, field: usize) -> JResult<Handle> {
        // SAFETY: passed on from the caller.
        unsafe { self.object(thread, field) }
            .map(|object| thread.handle(object))
            .ok_or_else(|| self.null_pointer(thread))
    }

    /// Tells the compiler not to bet on this check.
    fn note(self, reason: Reason) {
        if let Some(bci) = self.frame().bytecode_index().filter(|_| self.frame().translation().style.is_profiled) {
            self.frame().method().record_trap(bci, reason);
        }
    }

    fn null_pointer(self, thread: &mut Thread) -> Thrown {
        self.note(Reason::NullCheck);
        thread.throw_null_pointer()
    }

    unsafe fn finish_with(self, thread: &mut Thread, object: Handle) -> JResult<Exit> {
        // SAFETY: passed on from the caller.
        unsafe { self.slots.set(self.op.half(DST), object.get(thread).address()) };
        self.go_to(thread, self.op.plus(NARROW))
    }

    /// Runs the operation as quickened, for good if `is_lasting`.
    unsafe fn quicken(self, thread: &mut Thread, quickening: Quickening, is_lasting: bool) -> JResult<Exit> {
        // SAFETY: passed on from the caller.
        unsafe { quickening.apply(self.op, is_lasting) };
        thread.interpreter.substitute = Some(quickening.handler);
        Ok(Exit::Substitute)
    }
}

/// Defines handlers whose bodies run with the frame recorded, in a handle scope, and may throw.
macro_rules! slow_handlers {
    ($($(#[$attribute:meta])* fn $name:ident $([$($generics:tt)*])? ($at:ident, $thread:ident) $body:block)*) => {$(
        $(#[$attribute])*
        #[inline(never)]
        pub(super) unsafe extern "C" fn $name $(<$($generics)*>)? (op: Op, slots: Slots, thread: &mut Thread, _: u32) -> Exit {
            let $at = Stopped { op, slots };
            thread.interpreter.top = $at.frame();
            // SAFETY: the operands were written for this handler, as for those of `handlers!`.
            #[allow(unused_unsafe, reason = "some bodies read no operand")]
            thread.scope(|$thread| -> JResult<Exit> { unsafe { $body } }).unwrap_or_else(raise)
        }
    )*};
}

slow_handlers! {
    /// Resolves what the bytecode names, and gives the operation its real handler.
    #[cold]
    fn execute(at, thread) {
        thread.without_steps(|thread| resolve(at, thread))
    }

    #[cold]
    fn null_pointer(at, thread) {
        Err(at.null_pointer(thread))
    }

    #[cold]
    fn divide_by_zero(at, thread) {
        at.note(Reason::ZeroDivisor);
        Err(thread.throw(&errors::ARITHMETIC, "/ by zero"))
    }

    #[cold]
    fn refuse_element[const IMMEDIATE: bool](at, thread) {
        let (index, length) = (second::<i32, IMMEDIATE>(at.op, at.slots), at.non_null(thread, A)?.get(thread).length());
        if index as u32 as usize >= length {
            at.note(Reason::BoundsCheck);
            return Err(thread.throw_index(index, length));
        }
        at.note(Reason::CastCheck);
        let class = at.non_null(thread, DST)?.get(thread).class();
        Err(thread.throw(&errors::ARRAY_STORE, class))
    }

    #[cold]
    fn refuse_cast(at, thread) {
        at.note(Reason::CastCheck);
        let class = at.non_null(thread, A)?.get(thread).class();
        Err(thread.throw_class_cast(class, metadata::at(at.op.word(B))))
    }

    #[cold]
    fn refuse_receiver(at, thread) {
        at.note(Reason::CastCheck);
        let linked: &Linked = metadata::at(at.op.word(invoke::TARGET));
        let class = at.non_null(thread, invoke::ARGUMENTS)?.get(thread).class();
        let missing = if class.is_subtype_of(linked.named_class) { linked.method.class() } else { linked.named_class };
        Err(thread.throw_unimplemented_interface(class, missing))
    }

    #[cold]
    fn refuse_linker(at, thread) {
        let linker: &Method = metadata::at(at.op.word(invoke::TARGET));
        let class = at.non_null(thread, invoke::ARGUMENTS)?.get(thread).class();
        let member = at.non_null(thread, invoke::ARGUMENTS + 2 * (linker.argument_slots() - 1))?;
        let target = crate::link::invoke::member_target(member.get(thread)).expect("the member is resolved");
        Err(thread.throw_unimplemented_interface(class, target.class()))
    }

    /// The whole body of a method that cannot run.
    #[cold]
    fn refuse_call(at, thread) {
        let method = at.frame().method();
        let receiver = method.is_unusable().then(|| memory::class_of(at.slots.get(0)));
        thread.interpreter.pop();
        Err(match (receiver, method.code().and_then(|code| Blocks::new(&code, method.source().pool()).err())) {
            (Some(receiver), _) => thread.throw_unusable(receiver, method),
            (_, Some(error)) => thread.throw(&errors::VERIFY, format_args!("{error} in {method}")),
            _ => thread.throw(&errors::VERIFY, format_args!("{method} has more than 65531 locals and stack slots")),
        })
    }

    fn allocate(at, thread) {
        let class: &Class = metadata::at(at.op.word(B));
        let object = if class.is_array() { thread.new_array(class, at.slots.get(at.op.half(A))) } else { thread.new_instance(class) }?;
        at.finish_with(thread, object)
    }

    fn throw(at, thread) {
        let exception = at.non_null(thread, A)?;
        Err(thread.throw_object(exception))
    }

    fn enter_monitor(at, thread) {
        let object = at.non_null(thread, A)?;
        lock(at, thread, object)
    }

    fn exit_monitor(at, thread) {
        let object = at.non_null(thread, A)?.get(thread).address();
        let first = thread.interpreter.first_lock();
        match thread.interpreter.locks[first..].iter().rposition(|record| record.object == object) {
            Some(index) => unlock(thread, first + index)?,
            None => return Err(thread.throw(&errors::ILLEGAL_MONITOR_STATE, "current thread is not owner")),
        }
        at.go_to(thread, at.op.plus(NARROW))
    }

    fn lock_method(at, thread) {
        let method = at.frame().method();
        let object = if method.is_static() { Some(method.class().mirror(thread)) } else { Obj::at(at.slots.get(0)) };
        let object = thread.handle(object.expect("the caller checked the receiver"));
        lock(at, thread, object)
    }

    /// Comes before each return of a method that takes locks.
    fn unlock_method(at, thread) {
        unlock_frame(thread, at.frame().method())?;
        at.go_to(thread, at.op.plus(NARROW))
    }

    fn register_finalizer(at, thread) {
        let object = at.non_null(thread, A)?;
        if object.get(thread).class().is_finalizable() {
            thread.register_finalizer(object)?;
        }
        at.go_to(thread, at.op.plus(NARROW))
    }

    fn call_native[const IS_DEBUGGED: bool](at, thread) {
        let method = at.frame().method();
        let code = match method.activity().native.get() {
            Some(&code) => code,
            None => vm().hooks().bind_native(thread, method).inspect(|&code| method.set_native(Some(code)))?,
        };
        let result = (code.function)(thread, NativeCall { method, data: code.data, slots: at.slots.0 })?;
        let result = if IS_DEBUGGED { super::probe::report_native_exit(thread, result) } else { result };
        if method.is(access::SYNCHRONIZED) {
            unlock_frame(thread, method)?;
        }
        thread.interpreter.pop();
        Ok(deliver(thread, result))
    }

    fn try_kernel(at, thread) {
        let method = at.frame().method();
        super::arguments::for_each(thread, method, |slot, value| *value = at.slots.get(slot));
        let Some(result) = method.activity().kernel.and_then(|kernel| kernel(thread)) else {
            return at.go_to(thread, at.op.plus(NARROW));
        };
        thread.interpreter.pop();
        Ok(deliver(thread, result))
    }

    #[cold]
    fn poll_in_loop(at, thread) {
        thread.poll();
        thread.throw_deferred_error()?;
        at.go_to(thread, at.op.target(X))
    }

    #[cold]
    fn first_entry(at, thread) {
        at.op.set_handler(control::count_entry);
        vm().tiers().inspect(|tiers| tiers.first_call(thread, at.frame().method()));
        super::op::count(cell(at.op.word(B), profile::INVOCATIONS), 1);
        Ok(restart_compiled(at, thread))
    }

    #[cold]
    fn entry_budget_spent(at, thread) {
        vm().tiers().and_then(|tiers| tiers.budget_spent(thread, at.frame().method(), None));
        Ok(restart_compiled(at, thread))
    }

    #[cold]
    fn loop_budget_spent(at, thread) {
        thread.poll();
        let (frame, method) = (at.frame(), at.frame().method());
        let header = frame.bytecode_index().filter(|_| at.op.half(DST) == 0 && !thread.must_interpret_newest());
        let Some(code) = vm().tiers().and_then(|tiers| tiers.budget_spent(thread, method, header)).filter(|_| header.is_some() && !thread.must_interpret_newest()) else {
            return at.go_to(thread, at.op.target(X));
        };
        let locks = thread.interpreter.locks.split_off(thread.interpreter.first_lock());
        for (slot, record) in (usize::from(frame.translation().max_locals)..).zip(locks) {
            at.slots.set(slot, record.object);
        }
        thread.interpreter.pop();
        thread.registers.integers[1] = at.slots.0 as u64;
        Ok(activation::leave_for(thread, method, code.address()))
    }
}

/// At a method's entry: leaves for its compiled code if there now is some.
/// # Safety
/// `at` is the first operation of the top frame.
unsafe fn restart_compiled(at: Stopped, thread: &mut Thread) -> Exit {
    let method = at.frame().method().original();
    let Some(code) = method.entry_for(thread) else {
        thread.interpreter.top = InterpretedFrame::at(at.op.plus(NARROW), at.slots);
        return Exit::Continue;
    };
    thread.interpreter.pop();
    // SAFETY: the frame has not yet changed its arguments.
    unsafe { activation::call_compiled(thread, method, code, at.slots) }
}

#[inline]
fn lock(at: Stopped, thread: &mut Thread, object: Handle) -> JResult<Exit> {
    if !thread.try_lock(object.get(thread)) && !thread.lock_or_unmount(object, crate::stack::frozen::Pause::Operation) {
        return Ok(Exit::Continue);
    }
    thread.interpreter.record_lock(object.get(thread).address());
    at.go_to(thread, at.op.plus(NARROW))
}

#[inline]
fn unlock(thread: &mut Thread, record: usize) -> JResult<()> {
    // SAFETY: lock records are roots.
    let object = unsafe { Obj::at(thread.interpreter.locks.remove(record).object) };
    match object.is_some_and(|object| thread.unlock(object)) {
        true => Ok(()),
        false => Err(thread.throw_bare(&errors::ILLEGAL_MONITOR_STATE)),
    }
}

/// A returning frame must hold its method's lock, if it has one, and no other.
#[inline]
fn unlock_frame(thread: &mut Thread, method: &Method) -> JResult<()> {
    let first = thread.interpreter.first_lock();
    match (thread.interpreter.locks.len() - first, method.is(access::SYNCHRONIZED)) {
        (0, false) => Ok(()),
        (1, true) => unlock(thread, first),
        _ => Err(thread.throw_bare(&errors::ILLEGAL_MONITOR_STATE)),
    }
}

/// Initializes `class`, and says whether every later run of the instruction may skip that.
fn initialize(thread: &mut Thread, user: &Method, class: &'static Class) -> JResult<bool> {
    class.initialize(thread).map(|()| is_ready(class, user))
}

/// # Safety
/// The operation is one that the translator left to [`execute`].
unsafe fn resolve(at: Stopped, thread: &mut Thread) -> JResult<Exit> {
    let (frame, method) = (at.frame(), at.frame().method());
    let (class, is_profiled) = (method.source(), frame.translation().style.is_profiled);
    let decoded = rjit_classfile::decode(frame.translation().bytecode, frame.bci());
    let (instruction, _) = decoded.as_ref().expect("the instruction was translated");
    // SAFETY: each arm uses the operands that `Translator::stoppable` writes for its instruction.
    unsafe {
        if let Some((usage, index)) = FieldUse::of(instruction) {
            let field = method.resolve_field(thread, index, usage)?;
            let is_lasting = !usage.is_static || initialize(thread, method, field.class())?;
            return at.quicken(thread, Quickening::of_field(field, usage), is_lasting);
        }
        match *instruction {
            Instruction::Invoke(kind, index) => {
                let call = method.resolve_call(thread, kind, index)?;
                let is_lasting = kind != InvokeKind::Static || initialize(thread, method, call.method.class())?;
                at.quicken(thread, Quickening::of_call(&call, is_profiled), is_lasting)
            }
            Instruction::InvokeDynamic(index) => {
                let call = method.resolve_call_site(thread, frame.bci(), index)?;
                at.quicken(thread, Quickening::of_call(&call, is_profiled), true)
            }
            Instruction::Ldc(index) => {
                let root = class.resolve_constant(thread, index)?;
                let is_primitive = class
                    .pool()
                    .dynamic(index)
                    .is_some_and(|dynamic| JavaType::of(dynamic.descriptor) != JavaType::Reference);
                match thread.rooted(root).filter(|_| is_primitive).and_then(|boxed| thread.unbox(boxed)) {
                    Some((_, value)) => {
                        let bits = value.to_slot(thread);
                        let (first, second) = ((X, bits as u32), Some((Y, (bits >> 32) as u32)));
                        at.quicken(thread, Quickening { handler: arithmetic::wide_constant, first, second }, true)
                    }
                    None => at.quicken(thread, Quickening::new(memory::load_root, root.address()), true),
                }
            }
            Instruction::New(index) => {
                let made = class.resolve_class(thread, index)?;
                if !made.is_instantiable() {
                    return Err(thread.throw(&errors::INSTANTIATION, made));
                } else if made.is_mirror_class() {
                    return Err(thread.throw(&errors::ILLEGAL_ACCESS, made));
                }
                let is_lasting = initialize(thread, method, made)?;
                at.quicken(thread, Quickening::of_new(made), is_lasting)
            }
            Instruction::NewPrimitiveArray(element) => quicken_array(at, thread, vm().primitive_class(element)),
            Instruction::NewReferenceArray(index) => {
                let component = class.resolve_class(thread, index)?;
                quicken_array(at, thread, component)
            }
            Instruction::NewMultiArray(index, dimensions) => {
                let made = class.resolve_class(thread, index)?;
                let lengths: Vec<i32> =
                    (0..dimensions.into()).map(|index: usize| at.slots.get(at.op.half(A) + index)).collect();
                let array = thread.new_multi_array(made, &lengths)?;
                at.finish_with(thread, array)
            }
            Instruction::CheckCast(index) | Instruction::InstanceOf(index) => {
                let target = class.resolve_class(thread, index)?;
                at.quicken(thread, Quickening::of_type_test(instruction, target, is_profiled), true)
            }
            _ => unreachable!("{instruction:?} needs no resolving"),
        }
    }
}

/// # Safety
/// `at` is an operation that makes an array of `component`.
unsafe fn quicken_array(at: Stopped, thread: &mut Thread, component: &'static Class) -> JResult<Exit> {
    let array_class = component.array_class(thread)?;
    // SAFETY: passed on from the caller.
    unsafe { at.quicken(thread, Quickening::new(memory::allocate::<true>, array_class.address()), true) }
}

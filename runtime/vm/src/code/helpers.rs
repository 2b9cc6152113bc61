//! What compiled code asks of the runtime.

use rjit_abi::call::Helper;

use crate::{Class, Handle, JResult, Method, Obj, Thread, Thrown, errors, metadata, vm};

/// Runs a helper. Returns false when it throws.
pub(crate) extern "C" fn run(thread: &mut Thread, helper: Helper) -> bool {
    let mark = thread.handle_mark();
    // SAFETY: compiled code passes what `Helper` documents.
    let result = unsafe { dispatch(thread, helper) };
    thread.release_handles(mark);
    result.map(|value| thread.result = value).is_ok()
}

/// # Safety
/// The thread's arguments are the operands of `helper`.
unsafe fn dispatch(thread: &mut Thread, helper: Helper) -> JResult<u64> {
    let [first, second] = [thread.arguments[0], thread.arguments[1]];
    // SAFETY: each arm reads an operand only as what the caller says it is, and before any safepoint.
    let (class, object) = unsafe {
        (
            |operand: u64| metadata::at::<Class>(operand as u32),
            || Obj::at(first as usize).expect("the operand is not null"),
        )
    };
    let address = |made: JResult<Handle>, thread: &Thread| made.map(|handle| handle.get(thread).address() as u64);
    let caught = |_: Thrown, thread: &mut Thread| Ok(std::mem::take(&mut thread.exception) as u64);
    match helper {
        Helper::Enter => {
            thread.poll_at_entry();
            thread.throw_deferred_error()?;
            thread.check_stack().map(|()| 0)
        }
        Helper::Poll => {
            thread.poll();
            thread.throw_deferred_error().map(|()| 0)
        }
        Helper::NewInstance => address(thread.new_instance(class(first)), thread),
        Helper::NewArray => address(thread.new_array(class(first), second as i32), thread),
        Helper::NewMultiArray => {
            let lengths: Vec<i32> = thread.arguments[2..][..second as u32 as usize].iter().map(|&n| n as i32).collect();
            address(thread.new_multi_array(class(first), &lengths), thread)
        }
        Helper::MonitorEnter => {
            thread.lock_or_unmount(thread.handle(object()), crate::stack::frozen::Pause::Helper);
            Ok(0)
        }
        Helper::MonitorExit => Ok(thread.unlock(object()).into()),
        Helper::Throw => Err(thread.throw_object(thread.handle(object()))),
        Helper::NullPointerException => caught(thread.throw_null_pointer(), thread),
        Helper::ArithmeticException => caught(thread.throw(&errors::ARITHMETIC, "/ by zero"), thread),
        Helper::IndexException => caught(thread.throw_index(second as i32, object().length()), thread),
        Helper::ClassCastException => {
            let frame = thread.java_frames().next().expect("a compiled frame called");
            let from = object().class();
            let thrown = match crate::link::resolve::cast_target(thread, frame) {
                Ok(to) => thread.throw_class_cast(from, to),
                Err(thrown) => thrown,
            };
            caught(thrown, thread)
        }
        Helper::ArrayStoreException => caught(thread.throw(&errors::ARRAY_STORE, object().class()), thread),
        Helper::InitializeClass => class(first).initialize(thread).map(|()| 0),
        Helper::IsSubtype => Ok(class(first).is_subtype_of(class(second)).into()),
        Helper::IdentityHash => Ok(thread.identity_hash(object()) as u64),
        Helper::RegisterFinalizer => thread.register_finalizer(thread.handle(object())).map(|()| 0),
        Helper::BudgetSpent => {
            // SAFETY: as above.
            let method = unsafe { metadata::at::<Method>(first as u32) };
            vm().tiers().inspect(|tiers| tiers.compiled_budget_spent(thread, method));
            Ok(0)
        }
    }
}

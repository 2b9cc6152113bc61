//! The natives of virtual threads, continuations and scoped values.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use rjit_vm::known::Reference;
use rjit_vm::known::{THREAD_ID, THREAD_NAME};
use rjit_vm::release::STATUS;
use rjit_vm::release::is_virtual_thread;
use rjit_vm::stack::JavaFrame;
use rjit_vm::stack::frozen::Pause;
use rjit_vm::stack::movable::Pinned;
use rjit_vm::{Handle, JResult, Thread, known_classes, known_fields, known_methods, vm};

use crate::builtin::{Returned, Unused};
use crate::convert::set_references;
use crate::lang::throwable::new_stack_trace;

known_classes! {
    ILLEGAL_STATE = "java/lang/IllegalStateException";
    SNAPSHOT = "jdk/internal/vm/ThreadSnapshot";
}
known_methods! {
    STACK_TRACE = "java/lang/Thread" "getStackTrace" "()[Ljava/lang/StackTraceElement;";
    STATE = "java/lang/Thread" "threadState" "()Ljava/lang/Thread$State;";
}
known_fields! {
    CARRIER: Reference = "java/lang/VirtualThread" "carrierThread";
    IS_LISTED: u8 = "java/lang/VirtualThread" "onWaitingList";
    PARK_BLOCKER: Reference = "java/lang/Thread" "parkBlocker";
    ORDINAL: i32 = "java/lang/Enum" "ordinal";
    SNAPSHOT_NAME: Reference = "jdk/internal/vm/ThreadSnapshot" "name";
    SNAPSHOT_STATUS: i32 = "jdk/internal/vm/ThreadSnapshot" "threadStatus";
    SNAPSHOT_CARRIER: Reference = "jdk/internal/vm/ThreadSnapshot" "carrierThread";
    SNAPSHOT_TRACE: Reference = "jdk/internal/vm/ThreadSnapshot" "stackTrace";
    SNAPSHOT_BLOCKER: Reference = "jdk/internal/vm/ThreadSnapshot" "blockerObject";
}

/// `Continuation`'s numbers.
fn code_of(reason: Pinned) -> i32 {
    match reason {
        Pinned::CriticalSection => 2,
        Pinned::NativeFrame => 3,
        Pinned::Monitor => 4,
    }
}

pub fn suspend(thread: &mut Thread) -> JResult<i32> {
    match thread.suspendable() {
        Ok(movable) => thread.suspend(movable, Pause::NativeReturns).map(|()| 0),
        Err(reason) => Ok(code_of(reason)),
    }
}

pub fn why_pinned(thread: &mut Thread, _scope: Unused) -> i32 {
    thread.suspendable().err().map_or(0, code_of)
}

pub fn pin<const CHANGE: i32>(thread: &mut Thread) -> JResult<()> {
    let complaint = if CHANGE > 0 { "pin overflow" } else { "not pinned" };
    if thread.pin(CHANGE) { Ok(()) } else { Err(thread.throw(&ILLEGAL_STATE, complaint)) }
}

pub fn wait(thread: &mut Thread, object: Handle, millis: i64) -> JResult<()> {
    let timeout = crate::lang::object::timeout(thread, millis)?;
    thread.wait_or_unmount(object, Some(timeout).filter(|timeout| !timeout.is_zero()))
}

/// A list of one.
pub fn next_to_unblock(thread: &mut Thread) -> Handle {
    let next = thread.next_to_unblock();
    next.get(thread).set(&IS_LISTED, 1);
    next
}

pub fn sleep(thread: &mut Thread, nanos: i64) -> JResult<()> {
    crate::lang::thread::sleep_for(thread, Duration::from_nanos(nanos.max(0) as u64))
}

/// The library counts here, from just above the number that it gave the first thread.
pub fn address_of_next_id(thread: &mut Thread) -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(0);
    let first = crate::threads::all(thread).first().map_or(0, |first| first.get(thread).get(&THREAD_ID));
    NEXT.fetch_max(first + 1, Relaxed);
    NEXT.as_ptr() as i64
}

/// Null for a thread that is not alive, and for a virtual one that is not mounted.
pub fn stack_trace(thread: &mut Thread, target: Handle) -> JResult<Option<Handle>> {
    let frames = thread.stop_the_world(|thread, world| {
        let target = Some(target.get(thread));
        let other = world.threads().find(|other| other.java_thread() == target || other.carrier_thread() == target)?;
        let frames: Box<dyn Iterator<Item = JavaFrame>> = match other.carrier_thread() == target {
            true => Box::new(other.carrier_frames()),
            // Between mounting and entering, the frames are still frozen.
            false if other.carrier_frames().count() == other.java_frames().count() => return None,
            false => Box::new(other.own_frames()),
        };
        let frames: Vec<_> =
            frames.filter(|frame| !frame.method.is_hidden()).take(vm().max_stack_trace_depth()).collect();
        frames.iter().for_each(|frame| frame.method.class().hold(thread));
        Some(frames)
    });
    frames.map(|frames| new_stack_trace(thread, &frames)).transpose()
}

/// One thread of `HotSpotDiagnosticMXBean.dumpThreads`, without its monitors. Null if it is not alive.
pub fn snapshot(thread: &mut Thread, target: Handle) -> JResult<Option<Handle>> {
    use rjit_vm::thread::Status::{Blocked, Runnable, TimedWaiting, Waiting};
    let trace = STACK_TRACE.call(thread, &[target.into()])?.object();
    let state = STATE.call(thread, &[target.into()])?.object().map_or(0, |state| state.get(thread).get(&ORDINAL));
    let Some(&status) = [Runnable, Blocked, Waiting, TimedWaiting].get((state - 1) as usize) else { return Ok(None) };
    let snapshot = SNAPSHOT.allocate(thread)?;
    set_references!(thread, snapshot, SNAPSHOT_TRACE => trace);
    let (object, target) = (snapshot.get(thread), target.get(thread));
    object.set(&SNAPSHOT_STATUS, if is_virtual_thread(target) { status as i32 } else { STATUS.of(target) });
    object.set_reference(&SNAPSHOT_NAME, target.reference(&THREAD_NAME));
    object.set_reference(&SNAPSHOT_BLOCKER, target.reference(&PARK_BLOCKER));
    object.set_reference(&SNAPSHOT_CARRIER, is_virtual_thread(target).then(|| target.reference(&CARRIER)).flatten());
    Ok(Some(snapshot))
}

/// The bindings of the newest `runWith` on the stack.
pub fn find_bindings(thread: &mut Thread) -> Returned {
    const BINDERS: [&str; 3] = ["java/lang/ScopedValue$Carrier", "java/lang/Thread", "java/lang/VirtualThread"];
    let depth = thread.own_frames().position(|JavaFrame { method, .. }| {
        method.name() == b"runWith" && BINDERS.iter().any(|name| method.class().is_boot_class(name))
    });
    // SAFETY: the first parameter of each is the bindings, which a reachability fence keeps live.
    depth.and_then(|depth| unsafe { thread.reference_in_local(depth, 1) }).into()
}

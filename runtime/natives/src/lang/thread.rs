//! `java.lang.Thread` and `LockSupport`. Starting and ending is in [`crate::threads`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use rjit_vm::thread::Status;
use rjit_vm::{Handle, JResult, Thread, known_classes};

use super::throwable::{ELEMENT, new_stack_trace};
use crate::builtin::Unused;
use crate::threads;

known_classes!(THREAD = "java/lang/Thread";);

pub fn yield_now(thread: &mut Thread) {
    thread.blocking(std::thread::yield_now);
}

pub fn sleep(thread: &mut Thread, millis: i64) -> JResult<()> {
    super::object::timeout(thread, millis).and_then(|duration| sleep_for(thread, duration))
}

pub fn sleep_for(thread: &mut Thread, duration: Duration) -> JResult<()> {
    let deadline = Instant::now().checked_add(duration);
    if duration.is_zero() {
        yield_now(thread);
    }
    loop {
        thread.check_interrupt(Some("sleep interrupted"))?;
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(());
        }
        thread.blocking_as(Status::Sleeping, |peer| peer.wakeup.wait(deadline));
    }
}

/// `time` is a moment in milliseconds if `is_absolute`. Otherwise it is nanoseconds, and 0 is for ever.
pub fn park(thread: &mut Thread, _: Unused, is_absolute: bool, time: i64) {
    if thread.peer().permit.take() || thread.is_interrupted() || time < 0 {
        return;
    }
    let timeout = match is_absolute {
        true => Some(Duration::from_millis((time - rjit_vm::intrinsics::current_time_millis()).max(0) as u64)),
        false => (time != 0).then(|| Duration::from_nanos(time as u64)),
    };
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let status = if timeout.is_some() { Status::TimedParked } else { Status::Parked };
    thread.blocking_as(status, |peer| peer.permit.wait(deadline));
}

pub fn unpark(thread: &mut Thread, _: Unused, target: Option<Handle>) {
    target.and_then(|target| threads::peer_of(target.get(thread))).inspect(|peer| peer.permit.set());
}

pub fn interrupt(thread: &mut Thread, target: Handle) {
    threads::peer_of(target.get(thread)).inspect(|peer| peer.interrupt());
}

/// Runs `action` on a live thread while that is stopped.
fn with_stopped(thread: &mut Thread, target: Handle, action: impl FnOnce(&Thread, &Thread)) {
    if let Some(peer) = threads::peer_of(target.get(thread)) {
        thread.stop_the_world(|thread, world| {
            world.threads().find(|other| Arc::ptr_eq(other.peer(), &peer)).map(|other| action(thread, other))
        });
    }
}

pub fn stop(thread: &mut Thread, target: Handle, throwable: Handle) -> JResult<()> {
    if thread.java_thread() == Some(target.get(thread)) {
        return Err(thread.throw_object(throwable));
    }
    with_stopped(thread, target, |thread, other| other.send_exception(throwable.get(thread)));
    Ok(())
}

pub fn set_suspended<const IS_SUSPENDED: bool>(thread: &mut Thread, target: Handle) {
    with_stopped(thread, target, |_, other| other.set_suspended(IS_SUSPENDED));
    thread.poll();
}

/// Like HotSpot, this renames only the current thread for the operating system.
pub fn set_native_name(thread: &mut Thread, target: Handle, _name: Unused) {
    if thread.java_thread() == Some(target.get(thread)) {
        threads::name_os_thread(thread);
    }
}

/// The live threads, oldest first.
pub fn all(thread: &mut Thread) -> JResult<Handle> {
    let (class, objects) = (THREAD.load(thread)?, threads::all(thread));
    thread.new_array_from(class, objects, |_, object| Ok(Some(object)))
}

/// A stack trace for each of these threads, or null for one that is not alive.
pub fn dump(thread: &mut Thread, targets: Handle) -> JResult<Handle> {
    let stacks = thread.stop_the_world(|thread, world| {
        let attached: hashbrown::HashMap<_, _> = world.threads().map(|other| (other.peer().index(), &*other)).collect();
        let stack_of = |target| {
            let other = attached.get(&threads::peer_of(target?)?.index())?;
            let frames: Vec<_> = other.carrier_frames().collect();
            frames.iter().for_each(|frame| frame.method.class().hold(thread));
            Some(frames)
        };
        targets.get(thread).references().iter().map(stack_of).collect::<Vec<_>>()
    });
    let component = ELEMENT.load(thread)?.array_class(thread)?;
    thread.new_array_from(component, stacks, |thread, frames| {
        frames.map(|frames| new_stack_trace(thread, &frames)).transpose()
    })
}

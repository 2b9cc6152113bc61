//! The agents' own locks, which any thread may use in any phase.
//!
//! Invariant: a thread that is suspended does not take one. A debugger suspends threads while it holds all its locks,
//! and must be able to take them again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rjit_jni::{CText, Env};
use rjit_vm::Thread;
use rjit_vm::thread::Peer;

use crate::abi::{Error, Out, Outcome};
use crate::environment::functions;
use crate::threads::{INTERRUPTED, in_native};

#[derive(Default)]
pub struct RawMonitor {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    owner: Option<ThreadId>,
    entries: usize,
    waiters: VecDeque<Arc<Peer>>,
}

type Id<'a> = Option<&'a RawMonitor>;

fn own_id() -> Option<ThreadId> {
    Some(std::thread::current().id())
}

/// Clears the calling thread's interrupt, and says whether there was one.
fn take_interrupt() -> bool {
    let take = |jni: Env| {
        jni.run(|thread| {
            let own = thread.carrier_thread().filter(|&own| Some(own) == thread.java_thread());
            own.filter(|_| thread.is_interrupted()).map(|own| own.set(&INTERRUPTED, 0)).is_some()
        })
    };
    in_native().and(Env::current()).is_some_and(take)
}

impl RawMonitor {
    fn enter(&self, entries: usize) {
        let mut state = self.state.lock();
        while state.owner != own_id() {
            self.released.wait_while(&mut state, |state| state.owner.is_some());
            match in_native().map(Thread::peer).filter(|peer| peer.is_suspended()) {
                Some(peer) => MutexGuard::unlocked(&mut state, || peer.wait_while_suspended()),
                None => state.owner = own_id(),
            }
        }
        state.entries += entries;
    }

    fn release(&self, mut state: MutexGuard<State>) -> usize {
        state.owner = None;
        // All, since the one that is chosen might be suspended.
        self.released.notify_all();
        std::mem::take(&mut state.entries)
    }
}

fn owned(monitor: Id<'_>) -> Outcome<(&RawMonitor, MutexGuard<'_, State>)> {
    let monitor = monitor.ok_or(Error::INVALID_MONITOR)?;
    let state = monitor.state.lock();
    Error::NOT_MONITOR_OWNER.unless(state.owner == own_id()).map(|()| (monitor, state))
}

functions! {
    fn create(_env, name: CText, out: Out<*mut RawMonitor>) {
        Error::NULL_POINTER.unless(name.bytes().is_some() && !out.is_null())?;
        out.set(Box::into_raw(Box::default()))
    }

    fn destroy(_env, monitor: Option<std::ptr::NonNull<RawMonitor>>) {
        let monitor = monitor.ok_or(Error::INVALID_MONITOR)?;
        // SAFETY: `create` made it, and the agent does not use it again once this succeeds.
        unsafe {
            let owner = monitor.as_ref().state.lock().owner;
            Error::NOT_MONITOR_OWNER.unless(owner.is_none() || owner == own_id())?;
            drop(Box::from_raw(monitor.as_ptr()));
        }
        Ok(())
    }

    fn enter(_env, monitor: Id) {
        monitor.map(|monitor| monitor.enter(1)).ok_or(Error::INVALID_MONITOR)
    }

    fn exit(_env, monitor: Id) {
        let (monitor, mut state) = owned(monitor)?;
        state.entries -= 1;
        if state.entries == 0 {
            monitor.release(state);
        }
        Ok(())
    }

    fn wait(_env, monitor: Id, millis: i64) {
        let (monitor, mut state) = owned(monitor)?;
        let peer = in_native().map_or_else(Peer::new, |thread| Arc::clone(thread.peer()));
        let deadline = (millis > 0).then(|| Instant::now().checked_add(Duration::from_millis(millis as u64))).flatten();
        state.waiters.push_back(Arc::clone(&peer));
        let entries = monitor.release(state);
        let position = |state: &State| state.waiters.iter().position(|waiter| Arc::ptr_eq(waiter, &peer));
        let mut outcome = Ok(());
        while outcome.is_ok() && position(&monitor.state.lock()).is_some() {
            if take_interrupt() {
                outcome = Err(Error::INTERRUPT);
            } else if !peer.wakeup.wait(deadline) {
                break;
            }
        }
        let mut state = monitor.state.lock();
        position(&state).and_then(|index| state.waiters.remove(index));
        drop(state);
        monitor.enter(entries);
        outcome
    }

    fn notify[const COUNT: usize](_env, monitor: Id) {
        let (_, mut state) = owned(monitor)?;
        let count = state.waiters.len().min(COUNT);
        state.waiters.drain(..count).for_each(|waiter| waiter.wakeup.set());
        Ok(())
    }
}

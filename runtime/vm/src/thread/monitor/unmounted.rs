//! Virtual threads that leave their carriers to enter a monitor, or to wait on one.
//!
//! Each release wakes one entrant, through the library's unblocker thread. The carrier that then runs it tries the
//! monitor on its behalf, and thaws its frames only on success. The library may also run a thread that was not
//! woken, after a timeout, an interrupt or a late permit, so the [`Phase`] alone says where it stands.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, fence};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{Monitor, MonitorWord, inflate};
use crate::stack::frozen::Pause;
use crate::{Global, Handle, JResult, Obj, Thread, known_fields};

known_fields! {
    STATE: i32 = "java/lang/VirtualThread" "state";
    IS_NOTIFIED: u8 = "java/lang/VirtualThread" "notified";
    TIMEOUT: i64 = "java/lang/VirtualThread" "timeout";
    // A counted pointer to the continuation's `Ticket`, or 0.
    TICKET: u64 = "jdk/internal/vm/Continuation" "vmTicket";
}

/// Values of `VirtualThread.state`.
const RUNNING: i32 = 2;
const BLOCKING: i32 = 12;
const BLOCKED: i32 = 13;
const WAITING: i32 = 15;
const WAIT: i32 = 16;
const TIMED_WAITING: i32 = 17;
const TIMED_WAIT: i32 = 18;

/// Which of the monitor's queues has the ticket. It changes only while those are locked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    Entering,
    Woken,
}

/// Counts as a user of its monitor.
struct Ticket {
    thread: Global,
    monitor: &'static Monitor,
    /// What the monitor's count must be when the frames go on.
    recursion: u32,
    is_wait: bool,
    phase: Mutex<Phase>,
}

#[derive(Default)]
pub(super) struct Queues {
    waiting: VecDeque<Arc<Ticket>>,
    entering: VecDeque<Arc<Ticket>>,
}

static WOKEN: Mutex<VecDeque<Arc<Ticket>>> = Mutex::new(VecDeque::new());
static ONE_WOKE: Condvar = Condvar::new();

fn state_of<'gc>(thread: Obj<'gc>) -> &'gc AtomicI32 {
    // SAFETY: the field is an aligned `int`, in an object that stays in place while it is borrowed.
    unsafe { AtomicI32::from_ptr((thread.address() + STATE.offset_in(thread.class()) as usize) as *mut i32) }
}

impl Monitor {
    fn queue_entrant(&self, queues: &mut Queues, ticket: Arc<Ticket>) {
        let was_woken = std::mem::replace(&mut *ticket.phase.lock(), Phase::Entering) == Phase::Woken;
        if was_woken {
            queues.entering.push_front(ticket)
        } else {
            queues.entering.push_back(ticket)
        }
        self.word().raise(MonitorWord::UNMOUNTED);
    }

    /// The owner may have left before it could see a new entrant.
    fn wake_if_free(&self) {
        if !self.word().is_held() {
            self.wake_unmounted();
        }
    }

    #[cold]
    pub(super) fn wake_unmounted(&self) {
        let entering = &mut self.waiters.lock().unmounted.entering;
        if let Some(ticket) = entering.pop_front() {
            *ticket.phase.lock() = Phase::Woken;
            WOKEN.lock().push_back(ticket);
            ONE_WOKE.notify_one();
        }
        if entering.is_empty() {
            self.word().lower(MonitorWord::UNMOUNTED);
        }
    }

    /// The caller is the owner, so its release wakes them.
    pub(super) fn notify_unmounted(&self, current: &Thread, queues: &mut Queues, count: usize) {
        for _ in 0..count {
            let Some(ticket) = queues.waiting.pop_front() else { return };
            let thread = ticket.thread.get(current);
            thread.set(&IS_NOTIFIED, 1);
            fence(SeqCst);
            let _ =
                state_of(thread).try_update(SeqCst, SeqCst, |it| matches!(it, WAIT | TIMED_WAIT).then_some(BLOCKED));
            self.queue_entrant(queues, ticket);
        }
    }
}

impl Thread {
    /// Suspends the virtual thread in `state`, unless it is pinned or memory is short.
    fn unmount_for(&mut self, object: Handle, pause: Pause, state: i32) -> Option<Arc<Ticket>> {
        let current = self.java_thread().filter(|_| self.carrier.entry.owns_monitors)?;
        let movable = (current.get(&STATE) == RUNNING).then(|| self.suspendable().ok())??;
        let monitor = inflate(self, object.get(self));
        monitor.users.fetch_add(1, Relaxed);
        if self.suspend(movable, pause).is_err() {
            self.take_exception();
            monitor.users.fetch_sub(1, Relaxed);
            return None;
        }
        let recursion = match pause {
            Pause::NativeRepeats => monitor.recursion.swap(0, Relaxed),
            // The operation enters once more.
            Pause::Operation => u32::MAX,
            Pause::Helper | Pause::NativeReturns => 0,
        };
        let (current, phase) = (self.java_thread()?, Mutex::new(Phase::Waiting));
        let ticket =
            Arc::new(Ticket { thread: Global::new(current), monitor, recursion, is_wait: state != BLOCKING, phase });
        self.running_continuation().set(&TICKET, Arc::into_raw(Arc::clone(&ticket)) as u64);
        state_of(current).store(state, SeqCst);
        Some(ticket)
    }

    /// Takes the lock, or returns false after freezing the frames. They go on once they hold it.
    pub(crate) fn lock_or_unmount(&mut self, object: Handle, pause: Pause) -> bool {
        if self.spin_for_lock(object) {
            return true;
        }
        let Some(ticket) = self.unmount_for(object, pause, BLOCKING) else {
            self.block_for_lock(object);
            return true;
        };
        let monitor = ticket.monitor;
        monitor.queue_entrant(&mut monitor.waiters.lock().unmounted, ticket);
        monitor.wake_if_free();
        false
    }

    /// As [`Self::wait`], from a native method in an interpreter frame, which may run again after unmounting.
    pub fn wait_or_unmount(&mut self, object: Handle, timeout: Option<Duration>) -> JResult<()> {
        match self.carrier.ended_wait.take() {
            Some(true) => return Ok(()),
            Some(false) => return self.check_interrupt(None),
            None => self.check_owner(object).and_then(|()| self.check_interrupt(None))?,
        }
        let state = if timeout.is_some() { TIMED_WAITING } else { WAITING };
        let Some(ticket) = self.unmount_for(object, Pause::NativeRepeats, state) else {
            return self.wait(object, timeout);
        };
        let (current, monitor) = (ticket.thread.get(self), ticket.monitor);
        current.set(&IS_NOTIFIED, 0);
        current.set(&TIMEOUT, timeout.unwrap_or_default().as_millis() as i64);
        monitor.waiters.lock().unmounted.waiting.push_back(ticket);
        monitor.release();
        Ok(())
    }

    /// Whether the continuation may go on: it awaits no monitor, or now holds it.
    #[inline]
    pub(in crate::thread) fn take_awaited_monitor(&mut self, continuation: Handle) -> bool {
        let pointer = continuation.get(self).get(&TICKET) as *const Ticket;
        pointer.is_null() || self.redeem(continuation, pointer)
    }

    fn redeem(&mut self, continuation: Handle, pointer: *const Ticket) -> bool {
        // SAFETY: `unmount_for` left a count in the field, which is given up only when that is cleared.
        let ticket = std::mem::ManuallyDrop::new(unsafe { Arc::from_raw(pointer) });
        let monitor = ticket.monitor;
        let mut waiters = monitor.waiters.lock();
        let phase = *ticket.phase.lock();
        if phase == Phase::Waiting {
            let waiting = &mut waiters.unmounted.waiting;
            waiting.iter().position(|other| Arc::ptr_eq(other, &ticket)).and_then(|index| waiting.remove(index));
        }
        if phase == Phase::Entering || !monitor.try_enter(self) {
            state_of(ticket.thread.get(self)).store(BLOCKING, SeqCst);
            if phase != Phase::Entering {
                monitor.queue_entrant(&mut waiters.unmounted, Arc::clone(&ticket));
                drop(waiters);
                monitor.wake_if_free();
            }
            return false;
        }
        monitor.set_recursion(ticket.recursion);
        monitor.users.fetch_sub(1, Relaxed);
        self.carrier.ended_wait = ticket.is_wait.then(|| ticket.thread.get(self).get(&IS_NOTIFIED) != 0);
        continuation.get(self).set(&TICKET, 0);
        drop(std::mem::ManuallyDrop::into_inner(ticket));
        true
    }

    /// Waits for a virtual thread that the library must schedule, so that it tries its monitor again.
    pub fn next_to_unblock(&mut self) -> Handle {
        let ticket = self.blocking_as(super::Status::Waiting, |_| {
            let mut woken = WOKEN.lock();
            ONE_WOKE.wait_while(&mut woken, |woken| woken.is_empty());
            woken.pop_front().expect("the wait ended")
        });
        self.handle(ticket.thread.get(self))
    }
}

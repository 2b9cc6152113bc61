//! The part of a thread that other threads may hold: to wake it, and to ask what it waits for.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::object::Global;
use crate::{JResult, Obj, Thread, errors, known_fields};

known_fields! {
    INTERRUPTED: u8 = "java/lang/Thread" "interrupted";
}

/// `Thread.threadStatus`, in JVMTI's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Runnable = 0x0005,
    Sleeping = 0x00e1,
    Waiting = 0x0191,
    TimedWaiting = 0x01a1,
    Parked = 0x0291,
    TimedParked = 0x02a1,
    Blocked = 0x0401,
    Terminated = 0x0002,
}

/// A permit that one thread waits for.
#[derive(Default)]
pub struct Event {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Event {
    pub fn set(&self) {
        *self.is_set.lock() = true;
        self.changed.notify_one();
    }

    /// Takes the permit if it is there.
    pub fn take(&self) -> bool {
        std::mem::take(&mut *self.is_set.lock())
    }

    /// Takes the permit, waiting for it until `deadline`. Call it inside [`Thread::blocking`].
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        let mut is_set = self.is_set.lock();
        match deadline {
            Some(deadline) => drop(self.changed.wait_while_until(&mut is_set, |is_set| !*is_set, deadline)),
            None => self.changed.wait_while(&mut is_set, |is_set| !*is_set),
        }
        std::mem::take(&mut *is_set)
    }
}

pub struct Peer {
    /// `LockSupport`'s permit.
    pub permit: Event,
    /// Ends a sleep or an `Object.wait`, which then checks why.
    pub wakeup: Event,
    /// How often the thread blocked on a monitor, and how often it waited, slept or parked.
    pub blocked_count: AtomicU64,
    pub waited_count: AtomicU64,
    pub waits: super::waits::WaitClock,
    /// The kernel's number for the thread, once it has attached.
    pub(super) os_id: AtomicU32,
    pub(super) java_thread: OnceLock<Global>,
    /// The monitor that the thread is entering or waiting on, or 0.
    pub(super) awaited_monitor: AtomicU32,
    /// What `Thread.stop` gave, until the thread throws it.
    pub(super) sent_exception: Mutex<Option<Global>>,
    is_suspended: Mutex<bool>,
    resumed: Condvar,
    index: u32,
    serial: u32,
}

/// Indices name lock owners, so they are small and are used again.
struct Indices {
    next: u32,
    free: Vec<u32>,
    serial: u32,
}

static INDICES: Mutex<Indices> = Mutex::new(Indices { next: 1, free: Vec::new(), serial: 0 });

impl Indices {
    fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.next += 1;
            self.next - 1
        })
    }
}

pub(super) fn new_owner_index() -> u32 {
    INDICES.lock().take()
}

pub(super) fn free_owner_index(index: u32) {
    INDICES.lock().free.push(index);
}

impl Peer {
    pub fn new() -> Arc<Self> {
        let mut indices = INDICES.lock();
        indices.serial = indices.serial.wrapping_add(1);
        let index = indices.take();
        Arc::new(Self {
            permit: Event::default(),
            wakeup: Event::default(),
            blocked_count: AtomicU64::new(0),
            waited_count: AtomicU64::new(0),
            waits: Default::default(),
            os_id: AtomicU32::new(0),
            java_thread: OnceLock::new(),
            awaited_monitor: AtomicU32::new(0),
            sent_exception: Mutex::new(None),
            is_suspended: Mutex::new(false),
            resumed: Condvar::new(),
            index,
            serial: indices.serial,
        })
    }

    /// The thread's number as a lock owner; never 0.
    pub fn index(&self) -> u32 {
        self.index
    }

    pub fn os_id(&self) -> u32 {
        self.os_id.load(Ordering::Relaxed)
    }

    pub(super) fn serial(&self) -> u32 {
        self.serial
    }

    pub fn java_thread<'gc>(&self, current: &'gc Thread) -> Option<Obj<'gc>> {
        self.java_thread.get().map(|global| global.get(current))
    }

    /// Wakes the thread from any wait, after its `interrupted` field has been set.
    pub fn interrupt(&self) {
        self.permit.set();
        self.wakeup.set();
    }

    pub(super) fn set_suspended(&self, is_suspended: bool) {
        *self.is_suspended.lock() = is_suspended;
        self.resumed.notify_one();
    }

    /// Whether an agent wants the thread to stand still.
    pub fn is_suspended(&self) -> bool {
        *self.is_suspended.lock()
    }

    /// For the thread itself, while it counts as stopped.
    pub fn wait_while_suspended(&self) {
        self.resumed.wait_while(&mut self.is_suspended.lock(), |is_suspended| *is_suspended);
    }

    pub fn set_status(&self, current: &Thread, status: Status) {
        self.waits.enter(status);
        if let Some(object) = self.java_thread(current) {
            crate::release::STATUS.set(object, status as i32);
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        free_owner_index(self.index);
    }
}

impl Thread {
    /// Runs `wait` as [`Self::blocking`] does, while Java sees the thread in `status`.
    pub fn blocking_as<R>(&mut self, status: Status, wait: impl FnOnce(&Peer) -> R) -> R {
        let peer = Arc::clone(self.peer());
        let count = if status == Status::Blocked { &peer.blocked_count } else { &peer.waited_count };
        count.fetch_add(1, Ordering::Relaxed);
        peer.set_status(self, status);
        let result = self.blocking(|| wait(&peer));
        peer.set_status(self, Status::Runnable);
        result
    }

    /// Whether a wait is to end.
    pub fn is_interrupted(&self) -> bool {
        self.deferred_error.get().is_some() || self.carrier_thread().is_some_and(|object| object.get(&INTERRUPTED) != 0)
    }

    /// If the thread is interrupted, clears that and throws `InterruptedException`.
    pub fn check_interrupt(&mut self, message: Option<&str>) -> JResult<()> {
        self.throw_deferred_error()?;
        let Some(object) = self.carrier_thread().filter(|_| self.is_interrupted()) else { return Ok(()) };
        object.set(&INTERRUPTED, 0);
        Err(match message {
            Some(message) => self.throw(&errors::INTERRUPTED, message),
            None => self.throw_bare(&errors::INTERRUPTED),
        })
    }
}

//! Stopping the world, and handshakes that hold up single threads.
//!
//! A thread is `RUNNING` while it may touch objects, `STOPPED` while it blocks or waits at a poll, and `IN_C`
//! in native code. The requester raises every thread's poll word, and waits for the states.
//!
//! Invariant: no lock of the runtime is held across a safepoint, unless every thread that takes it
//! does so inside [`Thread::blocking`]. Otherwise a running thread could wait for a stopped one.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::Peer;
use super::protocol::{HANDSHAKING, IN_C, RUNNING, STOPPED, Signals, await_all};
use crate::Thread;

/// The bits of the poll word.
const WORLD: u32 = 1;
const HANDSHAKE: u32 = 2;
const SAMPLE: u32 = 4;
const SUSPENSION: u32 = 8;
/// It stays set past the safepoints that cannot throw.
pub(super) const DEFERRED_ERROR: u32 = 16;
const DEFLATION: u32 = 32;

struct Registered(NonNull<Thread>);

// SAFETY: a registered thread is only reached through atomics, or while it is stopped.
unsafe impl Send for Registered {}

/// Whoever stops the world holds this until it goes on, so stopped threads wait by taking it.
static THREADS: Mutex<Vec<Registered>> = Mutex::new(Vec::new());

/// The threads by lock owner index. Whoever makes a handshake holds this until it is over.
static BY_INDEX: Mutex<Vec<Option<Registered>>> = Mutex::new(Vec::new());

/// Counts the beginnings and ends of stops, so it is odd while objects may move.
static STOP_EDGES: AtomicU64 = AtomicU64::new(0);

/// A stretch between two stops of the world. It lets a thread in native code read the heap and check afterwards.
#[derive(Clone, Copy)]
pub struct Calm(u64);

impl Calm {
    #[inline(always)]
    pub fn now() -> Option<Self> {
        Some(STOP_EDGES.load(Acquire)).filter(|edges| edges % 2 == 0).map(Self)
    }

    /// `value`, unless objects may have moved before it was read.
    #[inline(always)]
    pub fn confirm<T>(self, value: T) -> Option<T> {
        fence(Acquire);
        (STOP_EDGES.load(Relaxed) == self.0).then_some(value)
    }
}

fn is_stopped(state: u32) -> bool {
    matches!(state, STOPPED | IN_C)
}

fn back_off(attempts: u64) {
    match attempts {
        ..100 => std::hint::spin_loop(),
        100..200 => std::thread::yield_now(),
        _ => std::thread::sleep(Duration::from_micros(20)),
    }
}

fn set_by_index(index: u32, entry: Option<Registered>) {
    let (mut threads, index) = (BY_INDEX.lock(), index as usize);
    let length = threads.len().max(index + 1);
    threads.resize_with(length, || None);
    threads[index] = entry;
}

/// Makes handshakes with a lock owner other than the thread's own come to it, or no longer.
pub(super) fn answer_for(thread: &mut Thread, index: u32, answers: bool) {
    let entry = answers.then(|| Registered(NonNull::from(&*thread)));
    thread.blocking(|| set_by_index(index, entry));
}

pub(super) fn register(thread: &mut Thread) {
    set_by_index(thread.peer().index(), Some(Registered(NonNull::from(&*thread))));
    THREADS.lock().push(Registered(NonNull::from(&mut *thread)));
    thread.leave_native();
}

pub(super) fn unregister(thread: &mut Thread) {
    crate::vm().heap.retire(&mut thread.tlab);
    thread.enter_native();
    set_by_index(thread.peer().index(), None);
    let own = NonNull::from(thread);
    let mut threads = THREADS.lock();
    let position = threads.iter().rposition(|other| other.0 == own).expect("an attached thread is registered");
    threads.remove(position);
}

/// Proof that every other thread is stopped. They go on when it is dropped.
pub struct World {
    threads: MutexGuard<'static, Vec<Registered>>,
}

impl World {
    /// Every attached thread, the caller's included, in order of arrival.
    pub fn threads(&mut self) -> impl Iterator<Item = &mut Thread> {
        // SAFETY: each thread is stopped or is the caller, and stays attached while the list is locked.
        self.threads.iter_mut().map(|thread| unsafe { thread.0.as_mut() })
    }
}

impl Drop for World {
    fn drop(&mut self) {
        STOP_EDGES.fetch_add(1, SeqCst);
        for thread in self.threads() {
            thread.signals().withdraw(WORLD);
        }
    }
}

impl Thread {
    #[inline(always)]
    pub(super) fn signals(&self) -> Signals<'_> {
        Signals { state: &self.state, poll: &self.poll }
    }

    /// Stops every other thread at a safepoint and runs `operation`, which must not run Java, allocate
    /// or block on another thread.
    pub fn stop_the_world<R>(&mut self, operation: impl FnOnce(&mut Thread, &mut World) -> R) -> R {
        self.enter_native();
        let threads = THREADS.lock();
        let own = NonNull::from(&mut *self);
        // SAFETY: the threads stay attached while the list is locked, and only atomics are touched.
        let others = || threads.iter().filter(|other| other.0 != own).map(|other| unsafe { other.0.as_ref() });
        others().for_each(|other| other.request(WORLD));
        await_all(others().map(Thread::signals), is_stopped, back_off);
        // Not sooner: a thread that is making a handshake with this one stops only after it.
        self.signals().resume();
        STOP_EDGES.fetch_add(1, SeqCst);
        fence(SeqCst);
        operation(self, &mut World { threads })
    }

    /// Ends the process as C's `exit` does, whose handlers find every thread stopped and this one not attached.
    pub fn exit_process(&mut self, status: i32) -> ! {
        self.stop_the_world(|thread, _| {
            super::CURRENT.set(std::ptr::null_mut());
            super::EXITING_THREAD.store(thread.peer().os_id(), Relaxed);
            std::process::exit(status)
        })
    }

    /// Runs `operation` while the thread with this index, or without one every thread, runs no Java. It is given the first.
    /// For the caller this is no safepoint. Nothing happens unless `is_needed` once earlier handshakes are over.
    pub(super) fn handshake(
        &self,
        index: Option<u32>,
        is_needed: impl FnOnce() -> bool,
        operation: impl FnOnce(Option<&Thread>),
    ) {
        self.signals().pause(HANDSHAKING);
        let threads = BY_INDEX.lock();
        if !is_needed() {
            self.signals().resume();
            return;
        }
        let chosen =
            index.map_or(&threads[..], |index| threads.get(index as usize..=index as usize).unwrap_or_default());
        // SAFETY: the threads stay attached while the table is locked, and only atomics are touched.
        let targets = || chosen.iter().flatten().map(|target| unsafe { target.0.as_ref() });
        targets().for_each(|target| target.request(HANDSHAKE));
        await_all(targets().map(Thread::signals), |state| state != RUNNING, back_off);
        operation(targets().next());
        for target in targets() {
            target.signals().withdraw(HANDSHAKE);
        }
        self.signals().resume();
    }

    /// What another platform thread has allocated, unless it has ended.
    pub fn allocated_bytes_of(&self, peer: &Peer) -> Option<u64> {
        let mut bytes = None;
        self.handshake(Some(peer.index()), || true, |other| bytes = other.map(Thread::allocated_bytes));
        bytes
    }

    /// Loops read the poll word, and method entries only the limits.
    pub(super) fn request(&self, reason: u32) {
        self.signals().request(reason);
        self.stack_limit.store(usize::MAX, SeqCst);
        self.interpreter_limit.store(0, SeqCst);
    }

    /// Polls after a method's entry met a limit that a request had moved. The limits go back first, so a
    /// request that comes meanwhile is either seen here or moves them again.
    pub(crate) fn poll_at_entry(&mut self) {
        self.stack_limit.store(self.native_limit, SeqCst);
        self.interpreter_limit.store(self.interpreter.limit, SeqCst);
        std::sync::atomic::fence(SeqCst);
        self.poll();
    }

    /// Makes the thread stop the world at its next safepoint, to deflate idle monitors.
    pub(super) fn request_deflation(&self) {
        self.request(DEFLATION);
    }

    /// Makes the thread show itself to the watcher at its next safepoint. A signal handler may call this.
    pub fn request_sample(&self) {
        self.request(SAMPLE);
    }

    /// Makes the thread stay at its next poll, or on its way back from native code, or go on from there.
    pub fn set_suspended(&self, is_suspended: bool) {
        if is_suspended {
            self.request(SUSPENSION)
        } else {
            self.signals().withdraw(SUSPENSION)
        }
        self.peer().set_suspended(is_suspended);
    }

    /// Stops here if another thread asked for it.
    #[inline]
    pub fn poll(&mut self) {
        if self.signals().requests() != 0 {
            self.wait_for_the_world();
        }
    }

    /// Runs `body`, which may take long and must not touch objects, without holding up collections.
    #[inline]
    pub fn blocking<R>(&mut self, body: impl FnOnce() -> R) -> R {
        self.enter_native();
        let result = body();
        self.leave_native();
        result
    }

    /// From here until [`Self::leave_native`], objects may move at any moment.
    #[inline(always)]
    pub fn enter_native(&mut self) {
        self.signals().pause(STOPPED);
    }

    /// The same, around a call of C. Leaving it then takes no fence, and stopping the thread a system call.
    #[inline(always)]
    pub fn enter_c(&mut self) {
        self.signals().pause(IN_C);
    }

    #[inline(always)]
    pub fn leave_native(&mut self) {
        if self.signals().resume() != 0 {
            self.wait_for_the_world();
        }
    }

    /// Whether the thread is blocked or in native code.
    pub fn is_stopped(&self) -> bool {
        is_stopped(self.signals().state())
    }

    #[cold]
    fn wait_for_the_world(&mut self) {
        // C code reads `errno` after JNI calls that release things, and waiting for a lock may set it.
        // SAFETY: the place is this thread's own.
        let errno = unsafe { *libc::__errno_location() };
        while let requests @ 1.. = self.signals().requests() & !DEFERRED_ERROR {
            if requests & DEFLATION != 0 {
                self.signals().withdraw(DEFLATION);
                crate::counters::MONITOR_DEFLATIONS.add(1);
                self.stop_the_world(|thread, _| super::monitor::deflate_idle(thread));
                continue;
            } else if requests == SAMPLE {
                self.signals().withdraw(SAMPLE);
                crate::watcher::WATCHER.get().inspect(|watcher| watcher.sample(self));
                continue;
            }
            self.enter_native();
            if requests & WORLD != 0 {
                drop(THREADS.lock());
            } else if requests & HANDSHAKE != 0 {
                drop(BY_INDEX.lock());
            } else {
                self.peer().wait_while_suspended();
            }
            self.signals().resume();
        }
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = errno };
    }
}

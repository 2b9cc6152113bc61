//! Stopping the world.
//!
//! A thread is `RUNNING` while it may touch objects, and `STOPPED` while it blocks, runs native code or
//! waits at a poll. The requester raises every thread's poll word and then reads the states; a thread
//! that resumes writes its state and then reads its poll word. All four accesses are sequentially
//! consistent, so at least one side sees the other.
//!
//! Invariant: no lock of the runtime is held across a safepoint, unless every thread that takes it
//! does so inside [`Thread::blocking`]. Otherwise a running thread could wait for a stopped one.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::Thread;

const RUNNING: u32 = 0;
pub(super) const STOPPED: u32 = 1;

struct Registered(NonNull<Thread>);

// SAFETY: a registered thread is only reached through atomics, or while it is stopped.
unsafe impl Send for Registered {}

/// Whoever stops the world holds this until it goes on, so stopped threads wait by taking it.
static THREADS: Mutex<Vec<Registered>> = Mutex::new(Vec::new());

pub(super) fn register(thread: &mut Thread) {
    THREADS.lock().push(Registered(NonNull::from(&mut *thread)));
    thread.leave_native();
}

pub(super) fn unregister(thread: &mut Thread) {
    crate::vm().heap.retire(&mut thread.tlab);
    thread.enter_native();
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
        for thread in self.threads() {
            thread.stack_limit.store(thread.native_limit, Relaxed);
            thread.interpreter_limit.store(thread.interpreter.limit, Relaxed);
            thread.poll.store(0, Release);
        }
    }
}

impl Thread {
    /// Stops every other thread at a safepoint and runs `operation`, which must not run Java, allocate
    /// or block on another thread.
    pub fn stop_the_world<R>(&mut self, operation: impl FnOnce(&mut Thread, &mut World) -> R) -> R {
        self.enter_native();
        let threads = THREADS.lock();
        self.state.store(RUNNING, SeqCst);
        let own = NonNull::from(&mut *self);
        // SAFETY: the threads stay attached while the list is locked, and only atomics are touched.
        let others = || threads.iter().filter(|other| other.0 != own).map(|other| unsafe { other.0.as_ref() });
        for other in others() {
            other.poll.store(1, SeqCst);
            other.stack_limit.store(usize::MAX, Release);
            other.interpreter_limit.store(0, Release);
        }
        for other in others() {
            let mut attempts = 0;
            while other.state.load(SeqCst) == RUNNING {
                attempts += 1;
                match attempts {
                    ..100 => std::hint::spin_loop(),
                    100..200 => std::thread::yield_now(),
                    _ => std::thread::sleep(Duration::from_micros(20)),
                }
            }
        }
        operation(self, &mut World { threads })
    }

    /// Stops here if another thread asked for it.
    #[inline]
    pub fn poll(&mut self) {
        if self.poll.load(Acquire) != 0 {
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
        self.state.store(STOPPED, Release);
    }

    #[inline(always)]
    pub fn leave_native(&mut self) {
        self.state.swap(RUNNING, SeqCst);
        if self.poll.load(SeqCst) != 0 {
            self.wait_for_the_world();
        }
    }

    /// Whether the thread is blocked or in native code.
    pub fn is_stopped(&self) -> bool {
        self.state.load(Relaxed) == STOPPED
    }

    #[cold]
    fn wait_for_the_world(&mut self) {
        self.enter_native();
        // While the list is locked no safepoint is under way, so running is safe.
        let _threads = THREADS.lock();
        self.state.store(RUNNING, SeqCst);
    }
}

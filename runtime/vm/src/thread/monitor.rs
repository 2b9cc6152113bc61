//! Object locks, `wait` and `notify`. Locks share the lock word with identity [hashes](hash).
//!
//! A lock starts [biased](super::bias) or thin: the word names its owner. It inflates to a [`Monitor`] when it is contended,
//! waited on, nested deeply, or its object has a hash. Only taking a free word needs an atomic instruction:
//! a held one is its owner's, and another thread inflates it in a handshake. Idle monitors are deflated by
//! each collection, and in a pause of their own when they have become many.

mod hash;
mod unmounted;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rjit_abi::layout::lock::{
    BIASED, INFLATED, OWNER_SHIFT, RECURSION_MASK, RECURSION_ONE, TAG_BITS, TAG_MASK, THIN, UNLOCKED,
};
use rjit_heap::{Root, RootKind};

use super::peer::Event;
use super::protocol::{self, Attempt, LockWord, MonitorWord};
use super::{Peer, Status};
use crate::agent;
use crate::{Handle, JResult, Obj, Thread, errors, metadata};

/// A thread that finds a lock held waits twice as long before each further look, and sleeps after so many rounds.
/// A monitor allows more rounds each time that spinning wins it, and fewer each time that it does not.
const SPIN_ROUNDS: RangeInclusive<u32> = 1..=4;
const THIN_SPIN_ROUNDS: u32 = 3;
/// In pauses. Each look takes the cache line from the owner, so even the first comes after several of its turns.
const FIRST_SPIN: u32 = 32;

#[repr(C)]
struct Monitor {
    /// A [`MonitorWord`].
    word: AtomicU32,
    /// Entries beyond the first. Only the owner touches it.
    recursion: AtomicU32,
    hash: AtomicU32,
    /// Threads that block or wait here, and so forbid deflation.
    users: AtomicU32,
    spin_rounds: AtomicU32,
    /// Blocked threads queue here, and only the first awaits `released`. So nobody is woken while that one is awake.
    turnstile: Mutex<()>,
    released: Event,
    /// Its size also keeps the words of neighbouring monitors on different cache lines.
    waiters: Mutex<Waiters>,
    /// Weak, since a virtual thread may be collected with its locks. Every user of the monitor holds the object.
    object: Root,
}

#[derive(Default)]
struct Waiters {
    waiting: VecDeque<Arc<Peer>>,
    /// Woken one at a time as the lock is released, since until then they could only block again.
    notified: VecDeque<Arc<Peer>>,
    unmounted: unmounted::Queues,
}

struct Monitors {
    all: Vec<&'static Monitor>,
    /// The number at which the idle ones are deflated, if no collection comes first.
    limit: usize,
}

const LEAST_LIMIT: usize = 64 << 10;

static MONITORS: Mutex<Monitors> = Mutex::new(Monitors { all: Vec::new(), limit: LEAST_LIMIT });

impl Drop for Monitor {
    fn drop(&mut self) {
        self.object.free();
    }
}

fn monitor_of(word: u32) -> Option<&'static Monitor> {
    // SAFETY: an inflated word holds a monitor's address, and only a collection frees monitors.
    (word & TAG_MASK == INFLATED).then(|| unsafe { metadata::at(word & !TAG_MASK) })
}

fn inflate(thread: &Thread, object: Obj<'_>) -> &'static Monitor {
    loop {
        let word = thread.unbiased_word(object);
        if let Some(monitor) = monitor_of(word) {
            return monitor;
        }
        let holder = |word| (word & TAG_MASK == THIN).then(|| protocol::owner(word));
        if holder(word).is_none_or(|holder| holder == thread.owner_index()) {
            try_inflate(thread, object, word);
            continue;
        }
        let same_holder = || Some(LockWord(object.lock_word()).read()).filter(|&now| holder(now) == holder(word));
        // Of all the threads that queue for one lock, only the first need disturb its owner.
        thread.handshake(
            holder(word),
            || same_holder().is_some(),
            |_| {
                same_holder().inspect(|&word| try_inflate(thread, object, word));
            },
        );
    }
}

/// Gives the object a monitor, unless its word has changed. If `word` is held, its owner is the caller or is stopped.
fn try_inflate(thread: &Thread, object: Obj<'_>, word: u32) {
    let is_held = word & TAG_MASK == THIN;
    let monitor = metadata::allocate(Monitor {
        word: AtomicU32::new(if is_held { word & !RECURSION_MASK } else { 0 }),
        recursion: AtomicU32::new(0),
        hash: AtomicU32::new(if is_held { 0 } else { word >> TAG_BITS }),
        users: AtomicU32::new(0),
        spin_rounds: AtomicU32::new(THIN_SPIN_ROUNDS),
        turnstile: Mutex::new(()),
        released: Event::default(),
        waiters: Mutex::default(),
        object: Root::new(object.address(), RootKind::Weak),
    });
    if is_held {
        monitor.set_recursion((word & RECURSION_MASK) / RECURSION_ONE);
    }
    if LockWord(object.lock_word()).replace(word, metadata::address_of(monitor) | INFLATED) {
        // Monitors say nothing about how many classes there are.
        metadata::charge(-(size_of::<Monitor>() as isize));
        let mut monitors = MONITORS.lock();
        monitors.all.push(monitor);
        if monitors.all.len() >= monitors.limit {
            monitors.limit *= 2;
            thread.request_deflation();
        }
    } else {
        // SAFETY: the monitor was never published.
        unsafe { metadata::free(monitor) };
    }
}

/// Turns every idle monitor back into a plain word. The world is stopped.
pub(crate) fn deflate_idle(thread: &Thread) {
    let mut monitors = MONITORS.lock();
    monitors.all.retain(|monitor| {
        let is_busy = monitor.users.load(Relaxed) != 0 || monitor.word().is_held() && monitor.object.peek() != 0;
        if !is_busy {
            if let Some(object) = thread.rooted(monitor.object) {
                object.lock_word().store(monitor.hash.load(Relaxed) << TAG_BITS | UNLOCKED, Relaxed);
            }
            // SAFETY: no word names the monitor now, and a stopped thread holds one only as a user.
            unsafe { metadata::free(*monitor) };
            metadata::charge(size_of::<Monitor>() as isize);
        }
        is_busy
    });
    monitors.limit = LEAST_LIMIT.max(2 * monitors.all.len());
}

/// Tries `attempt` up to `rounds` times, after ever longer waits.
fn spin(rounds: u32, attempt: impl Fn() -> bool) -> bool {
    (0..rounds).any(|round| {
        (0..FIRST_SPIN << round).for_each(|_| std::hint::spin_loop());
        attempt()
    })
}

impl Monitor {
    fn word(&self) -> MonitorWord<'_> {
        MonitorWord(&self.word)
    }

    fn try_enter(&self, thread: &Thread) -> bool {
        let is_owner = self.word().owner() == thread.owner_index();
        if is_owner {
            self.set_recursion(self.recursion.load(Relaxed).wrapping_add(1));
        }
        is_owner || self.word().take_or_raise(thread.lock_word, 0)
    }

    /// The caller is the owner.
    fn set_recursion(&self, entries: u32) {
        self.recursion.store(entries, Relaxed);
        if entries != 0 && !self.word().has(MonitorWord::NESTED) {
            self.word().raise(MonitorWord::NESTED);
        }
    }

    /// Spins for as long as has lately paid here.
    fn spin(&self, attempt: impl Fn() -> bool) -> bool {
        let rounds = self.spin_rounds.load(Relaxed);
        let is_taken = spin(rounds, attempt);
        let next = if is_taken { rounds + 1 } else { rounds - 1 };
        if SPIN_ROUNDS.contains(&next) {
            self.spin_rounds.store(next, Relaxed);
        }
        is_taken
    }

    /// The caller counts as a user.
    fn block(&self, thread: &mut Thread) {
        thread.peer().awaited_monitor.store(metadata::address_of(self), Relaxed);
        thread.blocking_as(Status::Blocked, |peer| {
            self.sleep_for_word();
            // A thread that a debugger holds must not keep others out.
            while peer.is_suspended() {
                self.release();
                peer.wait_while_suspended();
                self.sleep_for_word();
            }
        });
        thread.peer().awaited_monitor.store(0, Relaxed);
        self.word().raise(thread.lock_word);
    }

    fn sleep_for_word(&self) {
        let _first = self.turnstile.lock();
        // It has no name yet, or a thread dump could show this thread waiting for itself.
        while !self.word().take_or_raise(THIN, MonitorWord::SLEEPER) {
            self.released.wait(None);
            if self.word().take_or_raise(THIN, 0) || self.spin(|| self.word().take_or_raise(THIN, 0)) {
                break;
            }
        }
    }

    /// The caller is the owner, and has left all but its first entry.
    fn release(&self) {
        let next = self.word().has(MonitorWord::NOTIFIED).then(|| {
            let notified = &mut self.waiters.lock().notified;
            if notified.len() <= 1 {
                self.word().lower(MonitorWord::NOTIFIED);
            }
            notified.pop_front()
        });
        let flags = self.word().leave();
        if flags & MonitorWord::SLEEPER != 0 {
            self.released.set();
        }
        if flags & MonitorWord::UNMOUNTED != 0 {
            self.wake_unmounted();
        }
        if let Some(peer) = next.flatten() {
            peer.wakeup.set();
        }
    }
}

impl Obj<'_> {
    /// The [index](Peer::index) of the thread that holds this object's lock.
    pub fn lock_owner(self) -> Option<u32> {
        let word = self.lock_word().load(Acquire);
        match monitor_of(word) {
            Some(monitor) => Some(monitor.word().owner()).filter(|&owner| owner != 0),
            None if word & TAG_MASK == BIASED => (word & RECURSION_MASK != 0).then_some(protocol::owner(word)),
            None => (word & TAG_MASK == THIN).then_some(word >> OWNER_SHIFT),
        }
    }
}

impl Thread {
    pub(super) fn owner_index(&self) -> u32 {
        self.lock_word >> OWNER_SHIFT
    }

    /// Takes the lock if that needs no waiting.
    #[inline]
    pub fn try_lock(&self, object: Obj<'_>) -> bool {
        self.try_biased_lock(object) || self.try_lock_slowly(object)
    }

    fn try_lock_slowly(&self, object: Obj<'_>) -> bool {
        loop {
            let (word, first) = (self.unbiased_word(object), self.lock_word ^ object.class().bias.first_lock());
            match LockWord(object.lock_word()).enter(word, self.lock_word, first) {
                Attempt::Stale => {}
                Attempt::NeedsMonitor => return inflate(self, object).try_enter(self),
                attempt => return attempt == Attempt::Entered,
            }
        }
    }

    pub fn lock(&mut self, object: Handle) {
        if !self.spin_for_lock(object) {
            self.block_for_lock(object);
        }
    }

    fn spin_for_lock(&self, object: Handle) -> bool {
        let object = object.get(self);
        let attempt = || self.try_lock(object);
        attempt()
            || match monitor_of(LockWord(object.lock_word()).read()) {
                Some(monitor) => monitor.spin(attempt),
                None => spin(THIN_SPIN_ROUNDS, attempt),
            }
    }

    fn block_for_lock(&mut self, object: Handle) {
        agent::notify(self, agent::Event::Contending(object));
        let monitor = inflate(self, object.get(self));
        monitor.users.fetch_add(1, Relaxed);
        monitor.block(self);
        monitor.users.fetch_sub(1, Relaxed);
        agent::notify(self, agent::Event::Entered(object));
    }

    /// Leaves the lock once. Returns false if this thread does not hold it.
    #[inline]
    pub fn unlock(&self, object: Obj<'_>) -> bool {
        let word = LockWord(object.lock_word());
        word.exit_biased(self.owner_index()) || word.exit_thin(self.lock_word) || self.unlock_inflated(word.read())
    }

    fn unlock_inflated(&self, word: u32) -> bool {
        let Some(monitor) = monitor_of(word).filter(|it| it.word().owner() == self.owner_index()) else {
            return false;
        };
        match monitor.recursion.load(Relaxed) {
            0 => monitor.release(),
            entries => monitor.recursion.store(entries - 1, Relaxed),
        }
        true
    }

    pub fn holds_lock(&self, object: Obj<'_>) -> bool {
        object.lock_owner() == Some(self.owner_index())
    }

    /// Runs `body` while holding the object's lock.
    pub fn synchronized<R>(&mut self, object: Handle, body: impl FnOnce(&mut Thread) -> R) -> R {
        self.lock(object);
        let result = body(self);
        self.unlock(object.get(self));
        result
    }

    /// The object whose monitor this thread is entering or waiting on. The world is stopped.
    pub fn awaited_object(&self) -> Option<Obj<'_>> {
        let address = self.peer().awaited_monitor.load(Relaxed);
        monitor_of(address | INFLATED).filter(|_| address != 0).map(|monitor| self.rooted(monitor.object))?
    }

    fn check_owner(&mut self, object: Handle) -> JResult<()> {
        match self.holds_lock(object.get(self)) {
            true => Ok(()),
            false => Err(self.throw(&errors::ILLEGAL_MONITOR_STATE, "current thread is not owner")),
        }
    }

    /// As `Object.wait`.
    pub fn wait(&mut self, object: Handle, timeout: Option<Duration>) -> JResult<()> {
        self.check_owner(object)?;
        agent::notify(self, agent::Event::Waiting(object, timeout.map_or(0, |timeout| timeout.as_millis() as i64)));
        let peer = Arc::clone(self.peer());
        peer.wakeup.take();
        self.check_interrupt(None)?;
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let monitor = inflate(self, object.get(self));
        monitor.users.fetch_add(1, Relaxed);
        peer.awaited_monitor.store(metadata::address_of(monitor), Relaxed);
        peer.waited_count.fetch_add(1, Relaxed);
        peer.set_status(self, if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting });
        monitor.waiters.lock().waiting.push_back(Arc::clone(&peer));
        let recursion = monitor.recursion.swap(0, Relaxed);
        monitor.release();

        let position = |queue: &VecDeque<Arc<Peer>>| queue.iter().position(|other| Arc::ptr_eq(other, &peer));
        let was_notified = loop {
            let timed_out = !self.blocking(|| {
                let is_woken = peer.wakeup.wait(deadline);
                // Those who were notified with this thread must not wait until a debugger lets it go.
                if peer.is_suspended() {
                    monitor.waiters.lock().notified.iter().for_each(|other| other.wakeup.set());
                }
                is_woken
            });
            let mut waiters = monitor.waiters.lock();
            let Some(index) = position(&waiters.waiting) else {
                position(&waiters.notified).and_then(|index| waiters.notified.remove(index));
                break true;
            };
            if timed_out || self.is_interrupted() {
                waiters.waiting.remove(index);
                break false;
            }
        };

        if monitor.try_enter(self) {
            peer.awaited_monitor.store(0, Relaxed);
            peer.set_status(self, Status::Runnable);
        } else {
            monitor.block(self);
        }
        monitor.set_recursion(recursion);
        monitor.users.fetch_sub(1, Relaxed);
        agent::notify(self, agent::Event::Waited(object, !was_notified && !self.is_interrupted()));
        // A notified thread keeps its interrupt for later, so that the notification is not lost.
        if was_notified { Ok(()) } else { self.check_interrupt(None) }
    }

    /// As `Object.notify` for a `count` of 1, and as `notifyAll` for `usize::MAX`.
    pub fn notify(&mut self, object: Handle, count: usize) -> JResult<()> {
        self.check_owner(object)?;
        // A lock that is still thin has no waiters.
        let Some(monitor) = monitor_of(object.get(self).lock_word().load(Acquire)) else { return Ok(()) };
        let waiters = &mut *monitor.waiters.lock();
        monitor.notify_unmounted(self, &mut waiters.unmounted, count.saturating_sub(waiters.waiting.len()));
        for peer in waiters.waiting.drain(..count.min(waiters.waiting.len())) {
            peer.set_status(self, Status::Blocked);
            waiters.notified.push_back(peer);
            monitor.word().raise(MonitorWord::NOTIFIED);
        }
        Ok(())
    }
}

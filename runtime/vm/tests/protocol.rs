//! Model checks of the safepoint handshake and the lock word. Loom fails a test at any access to a cell
//! that some permitted execution leaves unordered.

#[path = "../src/thread/protocol.rs"]
mod protocol;

use std::sync::atomic::Ordering::AcqRel;

use loom::cell::Cell;
use loom::sync::atomic::{AtomicU32, fence};
use loom::thread::{spawn, yield_now};
use protocol::{Attempt, HANDSHAKING, IN_C, LockWord, MonitorWord, RUNNING, STOPPED, Signals, await_all};
use rjit_abi::layout::lock::{BIASED, INFLATED, OWNER_SHIFT, TAG_MASK, THIN};

loom::lazy_static! {
    static ref INTERRUPT: AtomicU32 = AtomicU32::new(0);
}

/// Of a light fence and a heavy one, either happens before the other. Neither is ordered with an ordinary fence.
fn light_fence() {
    INTERRUPT.fetch_add(1, AcqRel);
}

use light_fence as heavy_fence;

/// One thread's signals, and one object.
#[derive(Default)]
struct Shared {
    state: AtomicU32,
    poll: AtomicU32,
    word: AtomicU32,
    field: Cell<u32>,
}

// SAFETY: that the cell is never raced on is what the models check.
unsafe impl Sync for Shared {}

impl Shared {
    fn signals(&self) -> Signals<'_> {
        Signals { state: &self.state, poll: &self.poll }
    }

    fn touch(&self) {
        self.field.set(self.field.get() + 1);
    }

    fn resume(&self) {
        while self.signals().resume() != 0 {
            self.signals().pause(STOPPED);
            while self.signals().requests() != 0 {
                yield_now();
            }
        }
    }

    fn while_stopped(&self, operation: impl FnOnce()) {
        self.signals().request(1);
        await_all([self.signals()].into_iter(), |state| state != RUNNING, |_| yield_now());
        operation();
        self.signals().withdraw(1);
    }

    /// Touches the field under the thin lock, if that is free.
    fn try_thin(&self, index: u32) -> bool {
        let (lock, thin) = (LockWord(&self.word), index << OWNER_SHIFT | THIN);
        let is_entered = lock.enter(lock.read(), thin, thin) == Attempt::Entered;
        if is_entered {
            self.touch();
            assert!(lock.exit_thin(thin));
        }
        is_entered
    }
}

/// Runs both sides in every order, and gives `check` what they leave and return.
fn model<A: Send + 'static, B>(word: u32, first: fn(&Shared) -> A, second: fn(&Shared) -> B, check: fn(&Shared, A, B))
where
    B: 'static,
{
    loom::model(move || {
        // Here, so that making its word orders nothing.
        light_fence();
        let shared = std::sync::Arc::new(Shared {
            word: AtomicU32::new(word),
            state: AtomicU32::new(STOPPED),
            ..Shared::default()
        });
        let other = shared.clone();
        let thread = spawn(move || first(&other));
        let own = second(&shared);
        check(&shared, thread.join().unwrap(), own);
    });
}

#[test]
fn a_thread_that_leaves_native_code_never_overlaps_a_collection() {
    let mutate = |shared: &Shared| {
        for state in [IN_C, STOPPED] {
            shared.resume();
            shared.touch();
            shared.signals().pause(state);
        }
    };
    model(
        0,
        mutate,
        |shared| shared.while_stopped(|| shared.touch()),
        |shared, (), ()| assert_eq!(shared.field.get(), 3),
    );
}

#[test]
fn revoking_a_bias_keeps_the_lock_exclusive() {
    const OWN: u32 = 1 << OWNER_SHIFT | BIASED;
    let owner = |shared: &Shared| {
        shared.resume();
        let lock = LockWord(&shared.word);
        let is_entered = lock.enter_biased(OWN);
        if is_entered {
            shared.signals().pause(HANDSHAKING);
            shared.resume();
            shared.touch();
            assert!(lock.exit_biased(1) || lock.exit_thin(1 << OWNER_SHIFT | THIN));
        }
        shared.signals().pause(STOPPED);
        is_entered
    };
    let newcomer = |shared: &Shared| {
        let lock = LockWord(&shared.word);
        shared.while_stopped(|| lock.revoke(lock.read()));
        shared.try_thin(2)
    };
    model(OWN, owner, newcomer, |shared, first, second| {
        assert_eq!((shared.field.get(), LockWord(&shared.word).read()), (u32::from(first) + u32::from(second), 0));
    });
}

#[test]
fn thin_locks_exclude_each_other() {
    model(
        0,
        |shared| shared.try_thin(1),
        |shared| shared.try_thin(2),
        |shared, first, second| {
            assert!((first || second) && shared.field.get() == u32::from(first) + u32::from(second));
        },
    );
}

#[test]
fn an_owner_notices_that_its_lock_was_inflated() {
    const HELD: u32 = 1 << OWNER_SHIFT | THIN;
    let leave = |shared: &Shared| {
        shared.resume();
        let has_left = LockWord(&shared.word).exit_thin(HELD);
        shared.signals().pause(STOPPED);
        has_left
    };
    let inflate = |shared: &Shared| {
        let mut is_inflated = false;
        shared.while_stopped(|| is_inflated = LockWord(&shared.word).replace(HELD, 64 | INFLATED));
        is_inflated
    };
    model(HELD, leave, inflate, |shared, left, inflated| {
        assert_ne!(left, inflated);
        assert_eq!(LockWord(&shared.word).read() & TAG_MASK == INFLATED, inflated);
    });
}

#[test]
fn a_release_sees_the_thread_that_is_about_to_sleep() {
    let leave = |shared: &Shared| {
        shared.touch();
        MonitorWord(&shared.word).leave() & MonitorWord::SLEEPER != 0
    };
    let enter = |shared: &Shared| {
        let word = MonitorWord(&shared.word);
        let is_taken = word.take_or_raise(THIN, MonitorWord::SLEEPER);
        if is_taken {
            word.raise(2 << OWNER_SHIFT);
            shared.touch();
        }
        is_taken
    };
    model(1 << OWNER_SHIFT | THIN | MonitorWord::NESTED, leave, enter, |shared, wakes, is_taken| {
        assert_ne!(wakes, is_taken);
        assert_eq!(MonitorWord(&shared.word).owner(), if is_taken { 2 } else { 0 });
    });
}

#[test]
fn a_queued_virtual_thread_is_woken_by_the_owner_or_by_itself() {
    let leave = |shared: &Shared| MonitorWord(&shared.word).leave() & MonitorWord::UNMOUNTED != 0;
    let queue = |shared: &Shared| {
        MonitorWord(&shared.word).raise(MonitorWord::UNMOUNTED);
        !MonitorWord(&shared.word).is_held()
    };
    model(1 << OWNER_SHIFT | THIN | MonitorWord::NOTIFIED, leave, queue, |shared, by_owner, by_itself| {
        MonitorWord(&shared.word).lower(MonitorWord::UNMOUNTED);
        assert!(by_owner || by_itself);
        assert_eq!(LockWord(&shared.word).read(), MonitorWord::NOTIFIED);
    });
}

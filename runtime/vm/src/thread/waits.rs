//! How long each thread has been blocked and has waited. It is measured only while a program asks for it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Status;

pub static IS_TIMING_WAITS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default)]
pub struct WaitTimes {
    pub blocked: Duration,
    pub waited: Duration,
    current: Option<(Status, Instant)>,
}

impl WaitTimes {
    fn up_to(mut self, now: Instant) -> Self {
        match self.current {
            Some((Status::Blocked, since)) => self.blocked += now - since,
            None | Some((Status::Runnable | Status::Terminated, _)) => {}
            Some((_, since)) => self.waited += now - since,
        }
        self
    }
}

#[derive(Default)]
pub struct WaitClock(Mutex<WaitTimes>);

impl WaitClock {
    #[inline]
    pub(super) fn enter(&self, status: Status) {
        if IS_TIMING_WAITS.load(Relaxed) {
            let (mut times, now) = (self.0.lock(), Instant::now());
            *times = WaitTimes { current: Some((status, now)), ..times.up_to(now) };
        }
    }

    /// The totals, with the wait that is under way.
    pub fn read(&self) -> WaitTimes {
        self.0.lock().up_to(Instant::now())
    }

    pub fn reset(&self) {
        *self.0.lock() = WaitTimes::default();
    }
}

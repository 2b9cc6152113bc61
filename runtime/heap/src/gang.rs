//! The collector's helper threads. Each is started when first recruited, and sleeps between jobs.
//!
//! The thread that runs a job never waits for a helper that has not woken up yet.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::memory::KB;

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Roster {
    job: Option<Job<'static>>,
    /// Helpers that were recruited for the job and have not begun.
    wanted: usize,
    working: usize,
    started: usize,
}

#[derive(Default)]
struct Shared {
    roster: Mutex<Roster>,
    recruited: Condvar,
    finished: Condvar,
}

pub(crate) struct Gang {
    size: usize,
    shared: Arc<Shared>,
}

/// Starts a thread of the collector's. If the system refuses, the work gets done without it.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> bool {
    let body = || {
        // A half-collected heap cannot be used, and whoever waits for this thread would wait for ever.
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_err() {
            std::process::abort();
        }
    };
    std::thread::Builder::new().name(name.into()).stack_size(256 * KB).spawn(body).is_ok()
}

impl Gang {
    /// `size` counts the caller.
    pub fn new(size: usize) -> Self {
        Self { size: size.max(1), shared: Arc::default() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Runs `lead`, which gets a function to recruit one more helper. Each helper that wakes in time runs `help`.
    pub fn run(&mut self, help: Job<'_>, lead: impl FnOnce(&mut dyn FnMut())) {
        struct Dismissal<'a>(&'a Shared);
        impl Drop for Dismissal<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    std::process::abort();
                }
                let mut roster = self.0.roster.lock();
                (roster.job, roster.wanted) = (None, 0);
                self.0.finished.wait_while(&mut roster, |roster| roster.working > 0);
            }
        }
        let _dismissal = Dismissal(&self.shared);
        // SAFETY: the dismissal withdraws the job, and waits for those who took it, before the borrow ends.
        self.shared.roster.lock().job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(help) });
        let mut recruits = 0;
        lead(&mut || {
            if recruits + 1 < self.size {
                recruits += 1;
                self.recruit(recruits);
            }
        });
    }

    fn recruit(&self, total: usize) {
        let mut roster = self.shared.roster.lock();
        roster.wanted += 1;
        if roster.started < total {
            let shared = Arc::clone(&self.shared);
            roster.started += usize::from(spawn("GC Worker", move || shared.serve()));
        }
        drop(roster);
        self.shared.recruited.notify_one();
    }

    /// Calls `visit` for each item. A helper is recruited for every `items_per_worker` items beyond the first so many.
    pub fn for_each<T: Send>(&mut self, items: &mut [T], items_per_worker: usize, visit: impl Fn(&mut T) + Sync) {
        let workers = items.len() / items_per_worker;
        let items = Mutex::new(items.iter_mut());
        let work = || std::iter::from_fn(|| items.lock().next()).for_each(&visit);
        self.run(&work, |recruit| {
            (1..workers).for_each(|_| recruit());
            work();
        });
    }
}

impl Shared {
    fn serve(&self) {
        let mut roster = self.roster.lock();
        loop {
            self.recruited.wait_while(&mut roster, |roster| roster.wanted == 0);
            roster.wanted -= 1;
            roster.working += 1;
            let job = roster.job.expect("helpers are wanted only for a job");
            MutexGuard::unlocked(&mut roster, job);
            roster.working -= 1;
            self.finished.notify_one();
        }
    }
}

//! A second thread that prepares classes and translates methods just before the program needs them.
//!
//! It goes by what the last run used: the [`route`] through the boot loader's classes, and [`plans`] for the others.
//! Those are only guesses. Following them changes nothing that a program can see, and the program does for itself
//! whatever it reaches first.

mod plans;
mod route;

use std::cell::Cell;
use std::os::unix::thread::JoinHandleExt;
use std::time::Duration;

use parking_lot::Mutex;

use crate::class::prepared;
use crate::thread::Peer;
use crate::thread::placement::{self, Processors};
use crate::{Class, Method, Thread, Tiers, counters, vm};

pub(crate) use plans::forget;

const STACK_SIZE: usize = 1 << 20;
/// What is saved is written again when it was wrong about more than one thing in so many.
const TOLERANCE: usize = 16;
/// The thread looks for linked classes by itself, as being woken would cost the program what it gains.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
/// Pauses grow while nothing comes, and at this the thread ends, after about two seconds.
const LONGEST_PAUSE: Duration = Duration::from_millis(60);

/// The thread, until it ends, and the processors that the process may use.
static HELPER: Mutex<Option<(libc::pthread_t, Processors)>> = Mutex::new(None);

thread_local! {
    /// In the thread that started the helper: the processor that the helper keeps off.
    static AVOIDED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The kernel may have moved the program's first thread to where the helper is.
fn keep_apart() {
    let Some(processor) = AVOIDED.get().map(|_| placement::current()) else { return };
    if AVOIDED.replace(Some(processor)) != Some(processor) {
        match &*HELPER.lock() {
            // SAFETY: the helper takes the entry away before it ends.
            Some((helper, allowed)) => allowed.without(processor).iter().for_each(|it| unsafe { it.confine(*helper) }),
            None => AVOIDED.set(None),
        }
    }
}

pub(crate) fn bitmap<T>(items: &[T], is_set: impl Fn(&T) -> bool) -> Vec<u8> {
    items.chunks(8).map(|eight| eight.iter().rfold(0, |bits, item| bits << 1 | u8::from(is_set(item)))).collect()
}

fn has_bit(bitmap: &[u8], index: u16) -> bool {
    bitmap.get(usize::from(index / 8)).is_some_and(|bits| bits >> (index % 8) & 1 != 0)
}

/// Says whether the method had no translation until now.
fn translate(thread: &mut Thread, class: &Class, position: u16, resolved: &[u8]) -> bool {
    let method = class.methods().get(usize::from(position));
    method.is_some_and(|method| method.translate_ahead(thread, |index| has_bit(resolved, index)))
}

pub(crate) fn note_class(class: &'static Class, was_ahead: bool) {
    keep_apart();
    route::note(class, route::CLASS, was_ahead);
}

pub(crate) fn note_link(class: &'static Class) {
    if plans::is_planned_for(class) {
        keep_apart();
        plans::note_link(class);
    }
}

pub(crate) fn note_method(method: &'static Method, was_ahead: bool) {
    let class = method.class();
    if was_ahead {
        counters::TRANSLATIONS_AHEAD.add(1);
    }
    if !class.loader().is_boot() {
        was_ahead.then(plans::note_use);
    } else if !class.is_hidden() && class.module().name().is_some() && !method.is_stand_in() {
        route::note(class, method.position() as u16, was_ahead);
    }
}

fn cache(thread: &Thread) -> Option<&'static dyn Tiers> {
    // Under a limit on metadata, a wrong guess could be what exceeds it.
    vm().tiers()
        .filter(|tiers| prepared::is_possible() && vm().options.max_metaspace.is_none() && tiers.remembers(thread))
}

/// Starts noting what this run uses, and the thread if the cache has something for it.
pub fn start(thread: &Thread) {
    let Some(tiers) = cache(thread) else { return };
    if !route::begin(tiers) || vm().options.active_processors == Some(1) {
        return;
    }
    let (allowed, processor) = (Processors::allowed(), placement::current());
    let Some(others) = allowed.without(processor) else { return };
    let mut helper = HELPER.lock();
    let spawned = std::thread::Builder::new().name("rjit lookahead".into()).stack_size(STACK_SIZE).spawn(move || {
        // Either thread may be the one that runs first.
        others.confine_caller();
        if let Ok(thread) = Thread::attach(Peer::new(), STACK_SIZE / 2) {
            work(thread, tiers);
            // SAFETY: it has run no Java, and the reference ends here.
            unsafe { thread.detach() };
        }
        HELPER.lock().take();
    });
    if let Ok(spawned) = spawned {
        // SAFETY: it cannot end while the lock is held.
        unsafe { others.confine(spawned.as_pthread_t()) };
        *helper = Some((spawned.as_pthread_t(), allowed));
        AVOIDED.set(Some(processor));
    }
}

fn work(thread: &mut Thread, tiers: &dyn Tiers) {
    // The C library grows a new thread's heap by one page, and one system call, at a time.
    drop(std::hint::black_box([(); 4].map(|()| Vec::<u8>::with_capacity(100 << 10))));
    crate::metadata::take_chunks();
    let (mut route, plans) = (route::Follower::new(), plans::Follower::new(tiers));
    while vm().boot_loader().find_loaded(b"java/lang/Class").is_none() {
        thread.blocking(std::thread::yield_now);
    }
    let mut pause = SHORTEST_PAUSE;
    while prepared::is_possible() {
        if plans.as_ref().is_some_and(|plans| thread.scope(|thread| plans.advance(thread, tiers)))
            || route.advance(thread)
        {
            pause = SHORTEST_PAUSE;
            thread.poll();
        } else if plans.is_some() && pause < LONGEST_PAUSE {
            thread.blocking(|| std::thread::sleep(pause));
            pause += pause / 32;
        } else {
            break;
        }
    }
}

/// Leaves what this run used for the next.
pub fn save(thread: &Thread) {
    if let Some(tiers) = cache(thread) {
        route::save(tiers);
        plans::save(thread, tiers);
    }
}

//! A second thread that prepares the JDK's classes and translates their methods just before the program needs them.
//!
//! Each run leaves a *trail* of what it used, in order, and the cache keeps that as the next run's *route*. A route
//! is only a guess: following it changes nothing that a program can see, and the program does for itself whatever
//! it reaches first.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::class::prepared;
use crate::thread::Peer;
use crate::{Class, Method, Thread, counters, vm};

/// The route's key in the cache.
const KEY: u64 = u64::from_be_bytes(*b"a route.");
const MAX_STEPS: usize = 1 << 15;
const STACK_SIZE: usize = 1 << 20;
/// When the program catches up, it is left this many steps, so that the two do not do the same work side by side.
const LEAD: usize = 16;
/// The route is written again when more than one step in so many was not on it.
const TOLERANCE: usize = 16;
/// In place of a method's position: the class itself.
const CLASS: u16 = u16::MAX;

#[derive(Default, Serialize, Deserialize)]
struct Route<'a> {
    /// Each one's name, and a bit for each entry of its constant pool that got resolved.
    #[serde(borrow)]
    classes: Vec<(&'a [u8], &'a [u8])>,
    /// An index into `classes`, and a method's position.
    steps: Vec<(u16, u16)>,
}

/// `None` unless this run leaves one. Each step has its [`mark`].
static TRAIL: Mutex<Option<Vec<(&'static Class, u16, u32)>>> = Mutex::new(None);
/// The [`mark`] of the last step that the program had to take itself, until the other thread has seen it.
static LATEST: AtomicU32 = AtomicU32::new(0);
static SAVED: OnceLock<Vec<u8>> = OnceLock::new();
/// The marks of the route's steps.
static MARKS: OnceLock<Vec<u32>> = OnceLock::new();

/// Names a step well enough for a guess. A class's hash is the one that it has for interface tables.
fn mark(class_hash: u32, position: u16) -> u32 {
    class_hash.wrapping_add(position.into())
}

fn note(class: &'static Class, position: u16, was_ahead: bool) {
    if let Some(trail) = TRAIL.lock().as_mut().filter(|trail| trail.len() < MAX_STEPS) {
        let mark = mark(class.interface_hash(), position);
        trail.push((class, position, mark));
        if was_ahead {
            counters::STEPS_AHEAD.add(1);
        } else {
            LATEST.store(mark, Relaxed);
        }
    }
}

pub(crate) fn note_class(class: &'static Class, was_ahead: bool) {
    note(class, CLASS, was_ahead);
}

pub(crate) fn note_method(method: &'static Method, was_ahead: bool) {
    let class = method.class();
    if class.loader().is_boot() && !class.is_hidden() && class.module().name().is_some() && !method.is_stand_in() {
        note(class, method.position() as u16, was_ahead);
    }
}

fn saved_route() -> Route<'static> {
    SAVED.get().and_then(|bytes| postcard::from_bytes(bytes).ok()).unwrap_or_default()
}

fn marks_of(route: &Route) -> &'static [u32] {
    MARKS.get_or_init(|| {
        let hashes: Vec<_> = route.classes.iter().map(|(name, _)| Class::interface_hash_of(name)).collect();
        route.steps.iter().map(|&(class, position)| mark(hashes[usize::from(class)], position)).collect()
    })
}

fn has_spare_processor() -> bool {
    // SAFETY: a set may be all zeros, and the call is given its size.
    let allowed = unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        libc::CPU_COUNT(&set)
    };
    allowed > 1 && vm().options.active_processors != Some(1)
}

/// Starts the trail, and sends a thread along the route if the cache has one.
pub fn start(thread: &Thread) {
    // Under a limit on metadata, a wrong guess could be what exceeds it.
    let is_allowed = prepared::is_possible() && vm().options.max_metaspace.is_none();
    let Some(tiers) = vm().tiers().filter(|tiers| is_allowed && tiers.remembers(thread)) else { return };
    *TRAIL.lock() = Some(Vec::with_capacity(2048));
    if let Some(bytes) = tiers.recall(KEY)
        && SAVED.set(bytes).is_ok()
        && has_spare_processor()
    {
        let _may_fail = std::thread::Builder::new().name("rjit lookahead".into()).stack_size(STACK_SIZE).spawn(|| {
            let Ok(thread) = Thread::attach(Peer::new(), STACK_SIZE / 2) else { return };
            follow(thread, &saved_route());
            // SAFETY: it has run no Java, and the reference ends here.
            unsafe { thread.detach() };
        });
    }
}

fn follow(thread: &mut Thread, route: &Route) {
    let (marks, mut classes) = (marks_of(route), vec![None; route.classes.len()]);
    crate::metadata::take_chunks();
    while vm().boot_loader().find_loaded(b"java/lang/Class").is_none() {
        thread.blocking(std::thread::yield_now);
    }
    let (mut next, mut seen) = (0_usize, 0);
    while prepared::is_possible() {
        let (latest, nearby) = (LATEST.load(Relaxed), next.saturating_sub(2));
        if std::mem::replace(&mut seen, latest) != latest
            && let Some(distance) = marks.iter().skip(nearby).take(4 * LEAD).position(|&mark| mark == latest)
        {
            next = nearby + distance + LEAD;
        }
        let Some(&(index, position)) = route.steps.get(next) else { break };
        let (class, (name, resolved)) = (&mut classes[usize::from(index)], route.classes[usize::from(index)]);
        *class = class.or_else(|| prepared::prepare(thread, name));
        if let Some((class, method)) =
            class.and_then(|class| Some((class, class.methods().get(usize::from(position))?)))
        {
            // The class's link and its first call would ask for these.
            class.fill_interface_tables();
            class.content_hash();
            let is_likely =
                |index: u16| resolved.get(usize::from(index / 8)).is_some_and(|bits| bits >> (index % 8) & 1 != 0);
            method.translate_ahead(thread, is_likely);
        }
        next += 1;
        thread.poll();
    }
}

/// Ends the trail, and makes it the route unless the present one is good enough.
pub fn save() {
    let Some((trail, tiers)) = TRAIL.lock().take().zip(vm().tiers()) else { return };
    let trail_marks = || trail.iter().map(|step| step.2);
    // Most runs have had nearly everything done for them, and need no closer look.
    if trail.len() - trail.len() / TOLERANCE <= counters::STEPS_AHEAD.get() as usize {
        return;
    }
    let marks = MARKS.get().map_or_else(|| marks_of(&saved_route()), Vec::as_slice);
    let known: HashSet<u32> = marks.iter().copied().collect();
    if trail_marks().filter(|mark| !known.contains(mark)).count() <= trail.len() / TOLERANCE {
        return;
    }
    // What only earlier runs used comes last, so that a program with several modes settles on one route.
    let (old, used) = (saved_route(), trail_marks().collect::<HashSet<_>>());
    let unused = old.steps.iter().zip(marks).filter(|(_, mark)| !used.contains(*mark)).take(trail.len() / 2);
    let unused = unused.map(|(&(class, position), _)| (old.classes[usize::from(class)], position));
    let mut resolved = HashMap::new();
    for (class, ..) in &trail {
        resolved.entry(class.address()).or_insert_with(|| class.resolved.bitmap());
    }
    let fresh = trail.iter().map(|&(class, position, _)| ((class.name(), &resolved[&class.address()][..]), position));
    let (mut route, mut indices) = (Route::default(), HashMap::new());
    for (class, position) in fresh.chain(unused) {
        let index = *indices.entry(class.0).or_insert_with(|| {
            route.classes.push(class);
            route.classes.len() as u16 - 1
        });
        route.steps.push((index, position));
    }
    tiers.remember(KEY, &postcard::to_stdvec(&route).expect("a vector has room"));
}

//! The boot loader's classes and methods, in the order in which the program needs them.
//!
//! Each run leaves a *trail* of what it used, and the cache keeps that as the next run's *route*.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::TOLERANCE;
use crate::class::prepared;
use crate::{Class, Thread, Tiers, metadata};

/// The route's key in the cache.
const KEY: u64 = u64::from_be_bytes(*b"a route.");
const MAX_STEPS: usize = 1 << 15;
/// When the program catches up, it is left this many steps, so that the two do not do the same work side by side.
const LEAD: usize = 16;
/// In place of a method's position: the class itself.
pub const CLASS: u16 = u16::MAX;

#[derive(Default, Serialize, Deserialize)]
struct Route<'a> {
    /// Each one's name, and a bit for each entry of its constant pool that got resolved.
    #[serde(borrow)]
    classes: Vec<(&'a [u8], &'a [u8])>,
    /// An index into `classes`, and a method's position.
    steps: Vec<(u16, u16)>,
    /// The bytes of metadata that the run had in the end.
    metadata_size: usize,
}

#[derive(Clone)]
struct Trail {
    /// Each with its [`mark`].
    steps: Vec<(&'static Class, u16, u32)>,
    /// How many of them the other thread had taken.
    ahead: usize,
}

/// `None` unless this run leaves one.
static TRAIL: Mutex<Option<Trail>> = Mutex::new(None);
/// The [`mark`] of the last step that the program had to take itself.
static LATEST: AtomicU32 = AtomicU32::new(0);
static SAVED: OnceLock<Vec<u8>> = OnceLock::new();
/// The marks of the route's steps.
static MARKS: OnceLock<Vec<u32>> = OnceLock::new();

/// Names a step well enough for a guess. A class's hash is the one that it has for interface tables.
fn mark(class_hash: u32, position: u16) -> u32 {
    class_hash.wrapping_add(position.into())
}

pub fn note(class: &'static Class, position: u16, was_ahead: bool) {
    if let Some(trail) = TRAIL.lock().as_mut().filter(|trail| trail.steps.len() < MAX_STEPS) {
        let mark = mark(class.interface_hash(), position);
        trail.steps.push((class, position, mark));
        trail.ahead += usize::from(was_ahead);
        if !was_ahead {
            LATEST.store(mark, Relaxed);
        }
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

/// Starts the trail, and says whether the cache has a route.
pub fn begin(tiers: &dyn Tiers) -> bool {
    *TRAIL.lock() = Some(Trail { steps: Vec::with_capacity(2048), ahead: 0 });
    tiers.recall(KEY).is_some_and(|bytes| SAVED.set(bytes).is_ok())
}

pub struct Follower {
    route: Route<'static>,
    marks: &'static [u32],
    classes: Vec<Option<&'static Class>>,
    next: usize,
    /// What [`LATEST`] held before.
    seen: u32,
}

impl Follower {
    pub fn new() -> Self {
        let route = saved_route();
        metadata::expect(route.metadata_size);
        Self { marks: marks_of(&route), classes: vec![None; route.classes.len()], route, next: 0, seen: 0 }
    }

    /// Takes the next step, unless the route has ended.
    pub fn advance(&mut self, thread: &mut Thread) -> bool {
        let (latest, nearby) = (LATEST.load(Relaxed), self.next.saturating_sub(2));
        if std::mem::replace(&mut self.seen, latest) != latest
            && let Some(distance) = self.marks.iter().skip(nearby).take(4 * LEAD).position(|&mark| mark == latest)
        {
            self.next = nearby + distance + LEAD;
        }
        let Some(&(index, position)) = self.route.steps.get(self.next) else { return false };
        let (class, (name, resolved)) = (&mut self.classes[usize::from(index)], self.route.classes[usize::from(index)]);
        *class = class.or_else(|| prepared::prepare(thread, name, prepared::Builder::Lookahead));
        if let Some(class) = class.filter(|_| position != CLASS) {
            // The class's link and its first call would ask for these.
            class.fill_interface_tables();
            class.content_hash();
            super::translate(thread, class, position, resolved);
        }
        self.next += 1;
        true
    }
}

/// Makes the trail the route unless the present one is good enough.
pub fn save(tiers: &dyn Tiers) {
    let Some(Trail { steps: trail, ahead }) = TRAIL.lock().clone() else { return };
    let trail_marks = || trail.iter().map(|step| step.2);
    // Most runs have had nearly everything done for them, and need no closer look.
    if trail.len() - trail.len() / TOLERANCE <= ahead {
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
    let (mut route, mut indices) = (Route { metadata_size: metadata::extent(), ..Route::default() }, HashMap::new());
    for (class, position) in fresh.chain(unused) {
        let index = *indices.entry(class.0).or_insert_with(|| {
            route.classes.push(class);
            route.classes.len() as u16 - 1
        });
        route.steps.push((index, position));
    }
    tiers.remember(KEY, &postcard::to_vec(&route).expect("a vector has room"));
}

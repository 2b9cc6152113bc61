//! The methods of the other loaders' classes.
//!
//! Only the program may load and verify those, so nothing can be done for one until it is linked. A class's *plan*
//! then names the methods that the last run interpreted.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::TOLERANCE;
use crate::{Class, Thread, Tiers};

const KEY: u64 = u64::from_be_bytes(*b"plans...");
/// A program with fewer classes gains nothing.
const LEAST_CLASSES: usize = 32;
const MAX_CLASSES: usize = 1 << 15;

#[derive(Serialize, Deserialize)]
struct Plan<'a> {
    #[serde(with = "postcard::fixint::le")]
    content_hash: u64,
    /// A bit for each method, and one for each entry of the constant pool that got resolved.
    methods: &'a [u8],
    resolved: &'a [u8],
}

/// Classes that are linked and have not been looked at; `None` while no thread would.
static ARRIVALS: Mutex<Option<VecDeque<&'static Class>>> = Mutex::new(None);
static LINKED: AtomicUsize = AtomicUsize::new(0);
static WITHOUT_PLAN: AtomicUsize = AtomicUsize::new(0);
static TRANSLATED: AtomicUsize = AtomicUsize::new(0);
static USED: AtomicUsize = AtomicUsize::new(0);
/// `None` within if the cache has none. It is set only by a thread that follows them.
static SAVED: OnceLock<Option<Vec<u8>>> = OnceLock::new();

pub fn is_planned_for(class: &Class) -> bool {
    !class.loader().is_boot() && !class.is_hidden() && !class.is_array()
}

pub fn note_link(class: &'static Class) {
    LINKED.fetch_add(1, Relaxed);
    ARRIVALS.lock().iter_mut().for_each(|arrivals| arrivals.push_back(class));
}

pub fn note_use() {
    USED.fetch_add(1, Relaxed);
}

pub fn forget(is_dead: &dyn Fn(&Class) -> bool) {
    ARRIVALS.lock().iter_mut().for_each(|arrivals| arrivals.retain(|class| !is_dead(class)));
}

pub struct Follower(HashMap<u64, Plan<'static>>);

impl Follower {
    /// `None` if the cache has no plans.
    pub fn new(tiers: &dyn Tiers) -> Option<Self> {
        let plans: Vec<Plan> = postcard::from_bytes(SAVED.get_or_init(|| tiers.recall(KEY)).as_ref()?).ok()?;
        *ARRIVALS.lock() = Some(VecDeque::new());
        Some(Self(plans.into_iter().map(|plan| (plan.content_hash, plan)).collect()))
    }

    /// Sees to the next class, if one has come. It passes no safepoint, so the class stays loaded.
    pub fn advance(&self, thread: &mut Thread, tiers: &dyn Tiers) -> bool {
        let Some(class) = ARRIVALS.lock().as_mut().and_then(VecDeque::pop_front) else { return false };
        let Some(plan) = self.0.get(&class.content_hash()) else {
            WITHOUT_PLAN.fetch_add(1, Relaxed);
            return true;
        };
        // The spare processor does more good compiling.
        if tiers.is_behind() {
            return true;
        }
        let positions = (0..class.methods().len() as u16).filter(|&position| super::has_bit(plan.methods, position));
        let translated = positions.filter(|&position| super::translate(thread, class, position, plan.resolved)).count();
        TRANSLATED.fetch_add(translated, Relaxed);
        true
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        *ARRIVALS.lock() = None;
    }
}

/// Saves new plans, unless the present ones have served well.
pub fn save(_running: &Thread, tiers: &dyn Tiers) {
    let [linked, without_plan, translated, used] =
        [&LINKED, &WITHOUT_PLAN, &TRANSLATED, &USED].map(|it| it.load(Relaxed));
    // Methods stop being interpreted as the cache gains code for them.
    let have_served =
        without_plan <= 2 * linked / TOLERANCE && translated.saturating_sub(used) <= 2 * translated / TOLERANCE;
    let exist = || SAVED.get().map_or_else(|| tiers.recall(KEY).is_some(), Option::is_some);
    if linked < LEAST_CLASSES || have_served && exist() {
        return;
    }
    let is_interpreted =
        |method: &crate::Method| method.existing_activity().is_some_and(|it| it.is_interpreted.load(Relaxed));
    let classes = crate::class::all_classes().into_iter();
    let classes = classes.filter(|class| is_planned_for(class) && class.state() != crate::class::State::Loaded);
    let bitmaps: Vec<_> = (classes.take(MAX_CLASSES))
        .map(|class| (class.content_hash(), super::bitmap(class.methods(), is_interpreted), class.resolved.bitmap()))
        .collect();
    let plans: Vec<_> = bitmaps
        .iter()
        .map(|(content_hash, methods, resolved)| Plan { content_hash: *content_hash, methods, resolved })
        .collect();
    tiers.remember(KEY, &postcard::to_vec(&plans).expect("a vector has room"));
}

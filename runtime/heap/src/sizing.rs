//! How large each generation may grow, and when objects are promoted.
//!
//! Memory has a price in time. Room that is a fraction `f` of the process is worth having while it saves more than
//! `MEMORY_PRICE * f` of the running time. The cost of collecting falls as one over the room, so the best room is
//! a square root. Only the cost that more room would avoid counts: what lives long is copied whatever eden's size.

use std::time::{Duration, Instant};

use crate::memory::{KB, MB};
use crate::mixed::CARD_COST;
use crate::region::{MAX_AGE, region_size};
use crate::young::Outcome;
use crate::{Config, FreeRatios};

const MEMORY_PRICE: f64 = 0.15;
/// What a process takes besides its heap, roughly.
const OTHER_MEMORY: usize = 40 * MB;
/// Enough for start-up, and small enough to stay in the cache.
const MIN_EDEN: usize = 4 * MB;
const FIRST_OLD_LIMIT: usize = 24 * MB;
const MIN_OLD_ROOM: usize = 12 * MB;
/// Live bytes for each second of the pause goal, past which the old generation is large: 128 MB at 100 ms.
const LARGE_OLD_PER_SECOND: f64 = (1280 * MB) as f64;
/// In bytes copied: the cost of any young collection, and of one root.
const FIXED_COST: usize = 32 * KB;
const ROOT_COST: usize = 32;
/// An age of which more than this survives is not worth keeping young.
const LONG_LIVED: f64 = 0.8;
/// Collections that promote at once before ageing is tried again: at first, and after it has often failed.
const EAGER_COLLECTIONS: (u32, u32) = (4, 32);
/// An old generation that stops growing is still collected now and then, if that costs next to nothing. A small one
/// is too, since a few dead loaders can hold much metadata.
const MIN_REVIEW_INTERVAL: Duration = Duration::from_secs(30);
const REVIEW_INTERVAL_PER_COST: u32 = 500;
/// Eden's size wavers, and memory that is given back must be faulted in again.
const KEEPING_TIME: Duration = Duration::from_millis(500);

/// An average in which recent samples count most.
#[derive(Clone, Copy)]
struct Average(f64);

impl Average {
    fn add(&mut self, sample: f64) {
        self.0 += 0.3 * (sample - self.0);
    }
}

fn min_eden() -> usize {
    MIN_EDEN.max(region_size())
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub(crate) struct Sizing {
    max_size: usize,
    initial_size: usize,
    fixed_eden: Option<usize>,
    max_tenuring: u8,
    pause_goal: Duration,
    pub free_ratios: FreeRatios,

    eden: usize,
    pub tenuring_threshold: u8,
    eager_collections: u32,
    eager_collections_left: u32,
    /// The part of eden that survives once, and the part of that which survives again.
    eden_survival: Average,
    second_survival: Average,
    /// In seconds: the program's time for each byte of eden, and the part of a pause that a larger eden would spread out.
    program_time: Average,
    avoidable_pause: Average,
    /// In bytes copied.
    last_work: usize,
    seconds_per_work: Average,

    /// The footprint of the old generation at which it is collected.
    old_limit: usize,
    pub old_live: usize,
    /// The part of its growth that the last collection of the old generation found dead.
    old_garbage: f64,
    last_old_collection: Instant,
    last_old_cost: Duration,
    /// The most memory that was worth keeping of late, and when.
    recent_worth: (usize, Instant),
}

impl Sizing {
    pub fn new(config: &Config) -> Self {
        let fixed_eden = config.young_size.map(|young| (young / 4 * 3).max(region_size()));
        let mut sizing = Self {
            max_size: config.max_size,
            initial_size: config.initial_size,
            fixed_eden,
            max_tenuring: config.max_tenuring,
            pause_goal: config.pause_goal,
            free_ratios: config.free_ratios,
            eden: fixed_eden.unwrap_or(min_eden()),
            tenuring_threshold: config.max_tenuring.min(1),
            eager_collections: 0,
            eager_collections_left: 0,
            eden_survival: Average(0.3),
            second_survival: Average(0.7),
            program_time: Average(0.0),
            avoidable_pause: Average(0.0),
            last_work: 0,
            seconds_per_work: Average(1e-9),
            old_limit: 0,
            old_live: 0,
            old_garbage: 0.0,
            last_old_collection: Instant::now(),
            last_old_cost: Duration::ZERO,
            recent_worth: (0, Instant::now()),
        };
        sizing.limit_old(0, FIRST_OLD_LIMIT);
        sizing
    }

    /// How much threads may take before the next collection, leaving room for what will survive.
    pub fn eden_budget(&self, available: usize, survivors: usize) -> usize {
        let room = available.saturating_sub(survivors + 2 * region_size()) as f64 / (1.1 + self.eden_survival.0 * 1.2);
        // With so little left, only a full collection will do, so it is best put off.
        if room < (self.eden / 8).min(MIN_EDEN / 4) as f64 { self.eden } else { self.eden.min(room as usize) }
    }

    /// Whether a young collection of so many bytes is likely to find room for its survivors.
    pub fn has_room_to_copy(&self, available: usize, eden: usize, survivors: usize) -> bool {
        available as f64 >= eden as f64 * self.eden_survival.0 + (survivors + region_size()) as f64
    }

    pub fn is_old_due(&self, footprint: usize) -> bool {
        let interval = MIN_REVIEW_INTERVAL.max(self.last_old_cost * REVIEW_INTERVAL_PER_COST);
        footprint >= self.old_limit || self.last_old_collection.elapsed() > interval
    }

    /// Whether marking and compacting the old generation in one pause would go far past the goal.
    pub fn is_old_large(&self, footprint: usize) -> bool {
        let live = self.old_live as f64 + footprint.saturating_sub(self.old_live) as f64 * (1.0 - self.old_garbage);
        let large = self.pause_goal.as_secs_f64() * LARGE_OLD_PER_SECOND;
        // Turning concurrent costs all the compiled code, so it is not done on a forecast alone.
        live >= large && self.old_live as f64 >= 0.75 * large
    }

    pub fn after_idling(&mut self) {
        self.eden = self.fixed_eden.unwrap_or(min_eden());
    }

    /// Whether the old generation has grown so far during a concurrent collection that pauses must help.
    pub fn is_old_overdue(&self, footprint: usize) -> bool {
        footprint > self.old_limit + (self.old_limit / 4).min((self.max_size - self.old_limit) / 3)
    }

    /// Bytes that a mixed collection may copy on top of its young part, and that would take a whole pause.
    pub fn mixed_budget(&self) -> (usize, usize) {
        let whole = (self.pause_goal.as_secs_f64() / self.seconds_per_work.0) as usize;
        ((whole / 4 * 3).saturating_sub(self.last_work).max(whole / 4), whole.max(MB))
    }

    /// The resident memory worth keeping for the collections to come.
    pub fn worth_keeping(&mut self, old_footprint: usize) -> usize {
        let worth = (self.old_limit.max(old_footprint) + 2 * self.eden).max(self.initial_size);
        if worth >= self.recent_worth.0 || self.recent_worth.1.elapsed() > KEEPING_TIME {
            self.recent_worth = (worth, Instant::now());
        }
        self.recent_worth.0
    }

    pub fn least_worth_keeping(&self, footprint: usize) -> usize {
        (footprint + self.free_ratios.bound(footprint, 0).max(MIN_EDEN)).max(self.initial_size)
    }

    /// Learns from a young collection that followed `interval` of running. `old_work` is its mixed part, in bytes.
    pub fn after_young(&mut self, outcome: &Outcome, old_work: usize, pause: Duration, interval: Duration, old: usize) {
        let copied: usize = outcome.copied.iter().sum();
        let work = copied + CARD_COST * outcome.dirty_cards + ROOT_COST * outcome.roots + FIXED_COST;
        if work > MB {
            self.seconds_per_work.add(pause.as_secs_f64() / work as f64);
        }
        self.last_work = work.saturating_sub(old_work);
        let eden = outcome.condemned[0];
        let allocated = eden + outcome.new_large;
        if old_work > 0 || allocated == 0 {
            return;
        }
        let survival = self.survival_by_age(outcome);
        self.eden_survival.add(survival[0]);
        if outcome.condemned[1] > 0 {
            self.second_survival.add(survival[1]);
        }
        let long_lived = survival[0] * eden as f64 * self.second_survival.0;
        let unavoidable = (long_lived * f64::from(1 + self.tenuring_threshold.min(1))).min(copied as f64);
        // Touching new memory is a cost of growing, and must not call for more growth.
        let tracing = pause.saturating_sub(outcome.growing).max(pause / 8);
        self.avoidable_pause.add(tracing.as_secs_f64() * (1.0 - unavoidable / work as f64));
        self.program_time.add(interval.as_secs_f64() / allocated as f64);
        if self.fixed_eden.is_none() {
            self.resize_eden(allocated, work, old);
        }
        self.choose_threshold(outcome, &survival);
    }

    /// The part of each age that survived. The ages that were promoted share one figure.
    fn survival_by_age(&self, outcome: &Outcome) -> [f64; MAX_AGE as usize + 1] {
        let threshold = usize::from(self.tenuring_threshold);
        let promoted = ratio(outcome.copied[0], outcome.condemned[threshold..].iter().sum());
        let survival =
            |age| if age < threshold { ratio(outcome.copied[age + 1], outcome.condemned[age]) } else { promoted };
        std::array::from_fn(|age| survival(age).min(1.0))
    }

    fn resize_eden(&mut self, collected: usize, work: usize, old: usize) {
        let process = (OTHER_MEMORY + old + self.eden) as f64;
        let best = (self.avoidable_pause.0 / self.program_time.0 * process / MEMORY_PRICE).sqrt();
        let best = best.max((self.initial_size / 4) as f64).min(2.0 * (OTHER_MEMORY + old) as f64);
        let within_goal =
            collected as f64 * self.pause_goal.as_secs_f64() / 2.0 / (work as f64 * self.seconds_per_work.0);
        let eden = best.max(0.85 * self.eden as f64).min(1.5 * self.eden as f64).min(within_goal);
        self.eden = (eden as usize).min(self.max_size / 5 * 3).max(min_eden());
    }

    fn choose_threshold(&mut self, outcome: &Outcome, survival: &[f64]) {
        let is_costly = |age: usize| outcome.condemned[age] > self.eden / 64 && survival[age] > LONG_LIVED;
        let current = usize::from(self.tenuring_threshold);
        // Many objects are not kept young any longer before it is known how their age fares.
        let is_unproven = current > 0 && outcome.condemned[current] == 0 && outcome.copied[current] > self.eden / 64;
        let raised = current + usize::from(!is_unproven);
        let mut threshold = (1..=current).find(|&age| is_costly(age)).map_or(raised, |age| age - 1);
        if threshold > 1 {
            self.eager_collections = 0;
        }
        if threshold == 0 {
            self.eager_collections = (2 * self.eager_collections).clamp(EAGER_COLLECTIONS.0, EAGER_COLLECTIONS.1);
            self.eager_collections_left = self.eager_collections;
        } else if self.eager_collections_left > 0 && survival[0] > 0.03 {
            self.eager_collections_left -= 1;
            threshold = 0;
        }
        // Each age takes a region at least, and the older ones together must stay a small part of the work.
        let mut older = 0;
        let crowded = (2..=usize::from(MAX_AGE)).find(|&age| {
            older += outcome.copied[age].max(region_size());
            older > self.eden / 8
        });
        self.tenuring_threshold = (threshold.min(crowded.unwrap_or(usize::MAX)) as u8).min(self.max_tenuring);
    }

    /// Learns from a collection of the old generation that took it from `before` bytes to `live`, at this cost.
    pub fn after_old(&mut self, before: usize, live: usize, cost: Duration) {
        let growth = before.saturating_sub(self.old_live).max(MB);
        let growth_rate =
            growth as f64 / self.last_old_collection.elapsed().saturating_sub(cost).as_secs_f64().max(1e-6);
        self.old_garbage = ratio(before.saturating_sub(live), growth).min(1.0);
        // Room that fills with live objects is not wasted.
        let garbage = self.old_garbage.max(0.3);
        let process = (OTHER_MEMORY + live + self.eden) as f64;
        let room = (growth_rate * cost.as_secs_f64() * process / (MEMORY_PRICE * garbage)).sqrt() as usize;
        let room = room.clamp(live / 4, live + 2 * FIRST_OLD_LIMIT);
        self.limit_old(live, self.free_ratios.bound(live, room).max(MIN_OLD_ROOM));
        (self.old_live, self.last_old_collection, self.last_old_cost) = (live, Instant::now(), cost);
    }

    fn limit_old(&mut self, live: usize, room: usize) {
        let ceiling = live + self.max_size.saturating_sub(live) / 4 * 3;
        self.old_limit = (live + room).max(self.initial_size / 3 * 2).min(ceiling).min(self.max_size);
    }

    /// A concurrent collection starts earlier, since the program goes on promoting.
    pub fn leave_room_for_marking(&mut self) {
        let half_of_the_rest = self.max_size.saturating_sub(self.old_live) / 2;
        self.old_limit =
            self.old_limit.min(self.old_live + half_of_the_rest.min((self.old_live / 2).max(FIRST_OLD_LIMIT)));
    }
}

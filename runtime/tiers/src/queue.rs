//! The targets that wait for the compiler. The one that is costing the program most right now goes first.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use rjit_vm::Method;

use crate::ledger::Target;

/// A loop iteration counts as this fraction of a call.
const BACK_EDGES_PER_CALL: u32 = 8;
/// A deoptimization takes about as long as this many interpreted calls.
const CALLS_PER_TRAP: u32 = 30;
/// Rates are measured over at least this long.
const RATE_WINDOW: Duration = Duration::from_millis(2);

/// Ranking visits every task, so it is done for this many at once, and less often the longer the queue is.
const RANKED: usize = 16;
const RANKING_LIFE_PER_TASK: Duration = Duration::from_micros(10);

/// How much a method has run in the tiers that count, in calls.
pub fn heat(method: &Method) -> u32 {
    method
        .profile()
        .map_or(0, |profile| profile.invocations().saturating_add(profile.back_edges() / BACK_EDGES_PER_CALL))
}

struct Task {
    /// Heat that the profile does not show.
    trap_heat: u32,
    measured_heat: u32,
    measured_at: Instant,
    /// Heat per millisecond, smoothed.
    rate: f32,
}

impl Task {
    fn measure(&mut self, method: &Method, now: Instant) -> f32 {
        let elapsed = now - self.measured_at;
        let heat = heat(method).saturating_add(self.trap_heat);
        let rate = heat.saturating_sub(self.measured_heat) as f32 / (elapsed.as_secs_f32() * 1e3).max(0.1);
        if elapsed < RATE_WINDOW {
            return self.rate.max(rate / 2.0);
        }
        // Programs come back to what they did a while ago, so the past fades slowly.
        let weight = (elapsed.as_secs_f32() / 0.05).min(1.0);
        self.rate += (rate - self.rate) * weight;
        (self.measured_heat, self.measured_at) = (heat, now);
        self.rate
    }
}

#[derive(Default)]
pub struct Queue {
    tasks: HashMap<Target, Task>,
    in_progress: Vec<Target>,
    /// The targets that have come since the last [`Self::take_arrivals`].
    arrivals: Vec<Target>,
    /// The most urgent targets, the very most last, and until when that order serves.
    ranked: Vec<Target>,
    ranked_until: Option<Instant>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn contains(&self, target: Target) -> bool {
        self.in_progress.contains(&target) || self.tasks.contains_key(&target)
    }

    pub fn push(&mut self, target: Target) {
        if !self.contains(target) {
            let task =
                Task { trap_heat: 0, measured_heat: heat(target.method), measured_at: Instant::now(), rate: 0.0 };
            self.tasks.insert(target, task);
            self.arrivals.push(target);
        }
    }

    pub fn take_arrivals(&mut self) -> Vec<Target> {
        std::mem::take(&mut self.arrivals)
    }

    pub fn count_trap(&mut self, target: Target) {
        if let Some(task) = self.tasks.get_mut(&target) {
            task.trap_heat = task.trap_heat.saturating_add(CALLS_PER_TRAP);
        }
    }

    fn rank(&mut self, now: Instant) {
        let measure =
            |(&target, task): (&Target, &mut Task)| (task.measure(target.method, now), task.measured_heat, target);
        let mut all: Vec<_> = self.tasks.iter_mut().map(measure).collect();
        let order = |a: &(f32, u32, Target), b: &(f32, u32, Target)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        let rest = all.len().saturating_sub(RANKED);
        if rest > 0 {
            all.select_nth_unstable_by(rest, order);
        }
        all[rest..].sort_unstable_by(order);
        self.ranked = all[rest..].iter().map(|entry| entry.2).collect();
        self.ranked_until = Some(now + RANKING_LIFE_PER_TASK * all.len() as u32);
    }

    /// Takes the most urgent target, which is in progress until [`Self::finish`].
    pub fn start(&mut self) -> Option<Target> {
        let now = Instant::now();
        self.ranked.retain(|target| self.tasks.contains_key(target));
        if self.ranked.is_empty() || self.ranked_until.is_none_or(|until| now > until) {
            self.rank(now);
        }
        let target = self.ranked.pop()?;
        self.tasks.remove(&target);
        self.in_progress.push(target);
        Some(target)
    }

    pub fn finish(&mut self, target: Target) {
        self.in_progress.retain(|&other| other != target);
    }

    pub fn forget(&mut self, is_dead: impl Fn(Target) -> bool) {
        self.tasks.retain(|&target, _| !is_dead(target));
        self.arrivals.retain(|&target| !is_dead(target));
    }
}

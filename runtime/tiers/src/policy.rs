//! When to compile, in which tier, and when to give code up.
//!
//! Each decision is made on a Java thread when a method's budget runs out or its code traps. The cache is
//! always tried before the compiler.

use std::sync::atomic::Ordering::Relaxed;

use rjit_classfile::Bci;
use rjit_jit::Tier;
use rjit_vm::code::CompiledCode;
use rjit_vm::counters::{CACHE_INSTALLS, COMPILATIONS};
use rjit_vm::stack::Frame;
use rjit_vm::{Method, Thread};

use crate::Tiering;
use crate::cache::{Cache, Lookup};
use crate::ledger::{Ceiling, Current, History, Ledger, Target};
use crate::queue::heat;

/// Code stays in use while it is compiled again for its traps, unless it traps this many times as often.
const TRAPS_TO_RETIRE_FACTOR: u32 = 64;
/// Each time that this many targets wait, the quick tier's threshold doubles.
const QUEUE_STEP: usize = 8;
/// While the cache has code that is not valid yet, thresholds are this many times higher. So are those for calls in a
/// program that [has settled](Tiering::has_settled).
const PATIENCE: u32 = 3;
/// A program is small until it has installed this much from the cache.
const SMALL_PROGRAM: u64 = 200;
/// From its third run on, a program compiles one lukewarm method for this many that it installs.
const INSTALLS_PER_LUKEWARM: u64 = 20;
/// A method that is this many times as hot as it need be starts the compiler by itself.
const URGENCY: u32 = 8;
/// The budgets are prime, so that in a nest of loops each header gets its turn.
const BUDGET_NEAR_LOOP_CODE: i32 = 31;
const LONGEST_BUDGET: i32 = 1021;

impl Tiering {
    pub(crate) fn on_first_use(&self, thread: &mut Thread, method: &'static Method) {
        if self.try_cache(thread, Target::entry(method)) == Lookup::Waiting {
            method.ensure_profile().set_budget(0);
        }
    }

    /// Moves a method that profiles towards its next tier, and sets its next budget.
    pub(crate) fn on_budget_spent(
        &'static self,
        thread: &mut Thread,
        method: &'static Method,
        in_loop: Option<Bci>,
    ) -> Option<&'static CompiledCode> {
        let profile = method.ensure_profile();
        // Other threads go on meanwhile, and need not ask too.
        profile.set_budget(LONGEST_BUDGET);
        let is_waiting = self.consider(thread, Target::entry(method));
        let Some(target) = in_loop.map(|bci| Target { method, loop_entry: Some(bci) }) else {
            profile.set_budget(self.next_budget(method, is_waiting));
            return None;
        };
        let is_waiting = self.consider(thread, target) | is_waiting;
        let mut ledger = self.ledger.lock();
        let code = ledger.current(target).map(|current| current.code);
        // In a nest of loops the budget may run out at another header than the one that has code.
        let searches = &mut ledger.history(Target::entry(method)).loop_searches;
        *searches = if code.is_some() { History::LOOP_SEARCHES } else { searches.saturating_sub(1) };
        profile.set_budget(if *searches != 0 { BUDGET_NEAR_LOOP_CODE } else { self.next_budget(method, is_waiting) });
        code
    }

    /// A frame of quick code can reach the optimized code of its loop only through the interpreter.
    pub(crate) fn on_compiled_budget_spent(&'static self, thread: &mut Thread, method: &'static Method) {
        if self.settings.ceiling < Ceiling::Optimizing {
            return method.ensure_profile().set_budget(i32::MAX);
        }
        let Some(Frame::Compiled(frame)) = thread.frames().next() else { return };
        let scope =
            frame.code.frames.scopes_of(frame.site).next().filter(|scope| scope.caller.is_none() && scope.stack == 0);
        let is_at_entry = frame.site.resume == rjit_abi::frames::Resume::Entry;
        let is_looping = method.ensure_profile().back_edges() >= self.settings.loop_threshold;
        let in_loop =
            scope.map(|scope| scope.bci).filter(|&bci| is_looping && !is_at_entry && is_loop_header(method, bci));
        if self.on_budget_spent(thread, method, in_loop).is_some() {
            method.ensure_profile().set_budget(0);
            thread.deoptimize_calling_frame();
        } else if in_loop.is_some() {
            method.ensure_profile().set_budget(LONGEST_BUDGET);
        }
    }

    fn next_budget(&self, method: &Method, is_waiting: bool) -> i32 {
        let heat = heat(method).min(i32::MAX as u32) as i32;
        let budget = if is_waiting { heat / 8 + 1 } else { self.settings.first_budget.max(heat / 4) };
        (budget | 1).min(LONGEST_BUDGET)
    }

    /// Gets `target` better code if it has earned it. Returns whether the cache may have some soon.
    fn consider(&'static self, thread: &mut Thread, target: Target) -> bool {
        if self.ledger.lock().current(target).is_some_and(|current| current.tier == self.settings.top_tier()) {
            return false;
        }
        let is_waiting = self.try_cache(thread, target) == Lookup::Waiting;
        let mut ledger = self.ledger.lock();
        let is_urgent =
            target.loop_entry.is_some() || heat(target.method) / URGENCY >= self.settings.optimizing_threshold;
        let is_attended = ledger.queue.contains(target) && (ledger.compiler_threads != 0 || !is_urgent);
        if !is_attended && self.earned_tier(&ledger, target, is_waiting).is_some() {
            if target.loop_entry.is_some() {
                let back_edges = target.method.ensure_profile().back_edges();
                ledger.history(Target::entry(target.method)).next_loop_at =
                    back_edges.saturating_add(self.settings.loop_threshold * 4);
            }
            drop(ledger);
            self.request(thread, target, is_urgent);
        }
        is_waiting
    }

    /// The tier that `target` has earned, if it is above that of its code.
    fn earned_tier(&self, ledger: &Ledger, target: Target, is_waiting: bool) -> Option<Tier> {
        let (settings, profile) = (&self.settings, target.method.profile()?);
        let patience = if is_waiting { PATIENCE } else { 1 };
        let ceiling = self.ceiling(ledger, target);
        let tier = if target.loop_entry.is_some() {
            let next_at = ledger.known_history(Target::entry(target.method)).map_or(0, |history| history.next_loop_at);
            let is_hot = profile.back_edges() >= next_at.max(settings.loop_threshold.saturating_mul(patience));
            is_hot.then_some(Tier::Optimizing)?
        } else {
            let patience = if self.has_settled(ledger) { PATIENCE } else { patience };
            // One call, however long, says nothing about the next.
            let heat = if profile.invocations() < 2 { 0 } else { heat(target.method) / patience };
            // Under load the quick tier is skipped, since its code would only be compiled again.
            let load = if ceiling == Ceiling::Quick { 0 } else { (ledger.queue.len() / QUEUE_STEP).min(8) };
            match heat {
                _ if heat >= settings.optimizing_threshold => Tier::Optimizing,
                _ if heat >> load >= settings.quick_threshold => Tier::Quick,
                _ => return None,
            }
        };
        ceiling
            .limit(tier)
            .filter(|&tier| ledger.current(target).is_none_or(|current| (current.tier as u8) < tier as u8))
    }

    /// Whether the program has run before, and its lukewarm methods are best left alone. In a small one they are not
    /// worth a compiler thread's start, and after the second run few of them still pay.
    fn has_settled(&self, ledger: &Ledger) -> bool {
        let (installs, requests) = (CACHE_INSTALLS.get(), COMPILATIONS.get() + ledger.queue.len() as u64);
        let has_had_enough = |cache: &Cache| !cache.is_young() && requests * INSTALLS_PER_LUKEWARM >= installs;
        self.cache.as_ref().is_some_and(|cache| cache.is_warm() && (installs < SMALL_PROGRAM || has_had_enough(cache)))
    }

    fn ceiling(&self, ledger: &Ledger, target: Target) -> Ceiling {
        if target.method.has_breakpoints() {
            return Ceiling::Interpreter;
        }
        ledger.known_history(target).map_or(Ceiling::Optimizing, |history| history.ceiling).min(self.settings.ceiling)
    }

    /// The tier for a target whose turn has come.
    pub(crate) fn tier_to_compile(&self, ledger: &Ledger, target: Target) -> Option<Tier> {
        let current = ledger.current(target);
        let is_hot = target.loop_entry.is_some()
            || heat(target.method) >= self.settings.optimizing_threshold
            || current.is_some_and(|current| current.tier == Tier::Optimizing)
            || ledger.known_history(target).is_some_and(|history| history.outworn_rank != 0);
        let tier = self.ceiling(ledger, target).limit(if is_hot { Tier::Optimizing } else { Tier::Quick })?;
        // Code from the cache may have come meanwhile.
        current
            .is_none_or(|current| {
                (current.tier as u8) < tier as u8 || current.traps != 0 || current.rank == Current::BORROWED
            })
            .then_some(tier)
    }

    /// Under a debugger no code can catch, so a target that often does is better off in the interpreter.
    pub(crate) fn on_debugged_catch(&self, code: &'static CompiledCode) {
        const MOST_CATCHES: u32 = 100;
        let mut ledger = self.ledger.lock();
        let Some(current) = ledger.current_mut(code) else { return };
        current.traps += 1;
        if current.traps >= MOST_CATCHES && code.retire() {
            ledger.history(Target::of(code)).ceiling = Ceiling::Interpreter;
            self.reporter.retired(code, "it catches under a debugger");
        }
    }

    pub(crate) fn on_trap(&'static self, thread: &mut Thread, code: &'static CompiledCode) {
        let target = Target::of(code);
        let mut ledger = self.ledger.lock();
        let Some(current) = ledger.current_mut(code) else { return };
        current.traps += 1;
        let current = *current;
        ledger.queue.count_trap(target);
        drop(ledger);
        let patience = match self.try_cache(thread, target) {
            Lookup::Installed => return,
            Lookup::Waiting => PATIENCE * PATIENCE,
            Lookup::Nothing => 1,
        };

        let mut ledger = self.ledger.lock();
        let is_queued = ledger.queue.contains(target);
        let history = ledger.history(target);
        // The wait doubles with every other round, so no method can keep the compiler busy.
        let limit = (self.settings.traps_to_recompile * patience) << (history.lost_bets / 2).min(16);
        if current.traps < limit {
            return;
        }
        if current.tier == Tier::Optimizing {
            history.outworn_rank = history.outworn_rank.max(current.rank);
        }
        if current.traps >= limit.saturating_mul(TRAPS_TO_RETIRE_FACTOR) && code.retire() {
            self.reporter.retired(code, "it traps");
            code.method.tier_word().store(0, Relaxed);
        }
        if !is_queued && history.ceiling != Ceiling::Interpreter {
            history.lost_bets = history.lost_bets.saturating_add(1);
            drop(ledger);
            self.request(thread, target, true);
        }
    }

    /// Deoptimizes code whose assumptions have failed. Its methods warm up again in the interpreter.
    pub(crate) fn invalidate(&self, thread: &mut Thread, ids: &[u32], why: &str) {
        self.expect_retirement(|code| ids.contains(&code.id), why);
        thread.invalidate(ids);
    }

    /// Makes the methods whose code is about to go ask for more at once.
    pub(crate) fn expect_retirement(&self, is_going: impl Fn(&CompiledCode) -> bool, why: &str) {
        for current in self.ledger.lock().all_current().filter(|current| is_going(current.code)) {
            self.reporter.retired(current.code, why);
            current.code.method.tier_word().store(0, Relaxed);
            current.code.method.profile().inspect(|profile| profile.set_budget(0));
        }
    }

    fn try_cache(&self, thread: &mut Thread, target: Target) -> Lookup {
        self.cache.as_ref().map_or(Lookup::Nothing, |cache| cache.install_best(self, thread, target))
    }
}

impl Ceiling {
    pub fn limit(self, tier: Tier) -> Option<Tier> {
        match self {
            Self::Interpreter => None,
            Self::Quick => Some(Tier::Quick),
            Self::Optimizing => Some(tier),
        }
    }
}

fn is_loop_header(method: &Method, bci: Bci) -> bool {
    let jumps_back = |decoded: rjit_classfile::Decoded| {
        decoded.bci >= bci && decoded.instruction.targets().any(|target| target == bci)
    };
    method.code().is_some_and(|code| code.instructions().any(jumps_back))
}

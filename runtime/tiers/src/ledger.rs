//! What the policy remembers: each target's history, the queue, and the assumptions of installed code.
//!
//! One lock guards it all, and is never held across a safepoint.

use std::hash::{Hash, Hasher};

use hashbrown::{HashMap, HashSet};
use rjit_classfile::Bci;
use rjit_jit::Tier;
use rjit_vm::code::CompiledCode;
use rjit_vm::{Class, Method};

use crate::assumptions::Assumptions;
use crate::queue::Queue;

/// A method's entry, or one of its loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub method: &'static Method,
    pub loop_entry: Option<Bci>,
}

impl Target {
    pub fn entry(method: &'static Method) -> Self {
        Self { method, loop_entry: None }
    }

    pub fn of(code: &CompiledCode) -> Self {
        Self { method: code.method, loop_entry: code.loop_entry }
    }
}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.method.address(), self.loop_entry).hash(state);
    }
}

#[derive(Clone, Copy)]
pub struct Current {
    pub code: &'static CompiledCode,
    pub tier: Tier,
    pub rank: u32,
    pub traps: u32,
}

impl Current {
    /// The rank of code that another program compiled, which serves only until this one has its own.
    pub const BORROWED: u32 = 1;
}

#[derive(Default)]
pub struct History {
    /// The code that was installed last, until it is freed. It may have been retired since.
    latest: Option<Current>,
    /// How often code was dropped for its traps, and how often for a call site.
    pub lost_bets: u8,
    pub call_site_changes: u8,
    /// The highest tier that may be tried, once one has failed.
    pub ceiling: Ceiling,
    /// Optimized versions up to this rank have trapped.
    pub outworn_rank: u32,
    /// For an entry: the back edges that the method must reach before another of its loops is compiled.
    pub next_loop_at: u32,
    /// For an entry: how many more short budgets may go into finding the loop that has code.
    pub loop_searches: u8,
}

impl History {
    pub const LOOP_SEARCHES: u8 = 100;
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ceiling {
    Interpreter,
    Quick,
    #[default]
    Optimizing,
}

#[derive(Default)]
pub struct Ledger {
    histories: HashMap<Target, History>,
    pub queue: Queue,
    pub assumptions: Assumptions,
    /// Code that was freed, but may still be listed in `assumptions`.
    freed: HashSet<u32>,
    code_count: u32,
    pub compiler_threads: usize,
}

impl Ledger {
    pub fn history(&mut self, target: Target) -> &mut History {
        self.histories.entry(target).or_default()
    }

    pub fn known_history(&self, target: Target) -> Option<&History> {
        self.histories.get(&target)
    }

    pub fn current(&self, target: Target) -> Option<Current> {
        self.histories.get(&target)?.latest.filter(|latest| latest.code.is_current())
    }

    /// The entry of `code`, while that is current.
    pub fn current_mut(&mut self, code: &CompiledCode) -> Option<&mut Current> {
        let latest = self.histories.get_mut(&Target::of(code))?.latest.as_mut();
        latest.filter(|latest| latest.code.id == code.id && code.is_current())
    }

    pub fn all_current(&self) -> impl Iterator<Item = Current> {
        self.histories.values().filter_map(|history| history.latest).filter(|latest| latest.code.is_current())
    }

    pub fn next_code_id(&mut self) -> u32 {
        self.code_count += 1;
        self.code_count
    }

    pub fn replace(&mut self, target: Target, current: Current) {
        if target.loop_entry.is_some() {
            self.history(Target::entry(target.method)).loop_searches = History::LOOP_SEARCHES;
        }
        self.history(target).latest.replace(current).inspect(|earlier| _ = earlier.code.retire());
    }

    pub fn forget_code(&mut self, code: &CompiledCode) {
        if let Some(history) = self.histories.get_mut(&Target::of(code)) {
            history.latest.take_if(|latest| latest.code.id == code.id);
        }
        self.freed.insert(code.id);
        // Each pass over the assumptions is paid for by a share of all the code.
        if self.freed.len() > 64 + self.histories.len() / 4 {
            let freed = std::mem::take(&mut self.freed);
            self.assumptions.forget_code(|id| freed.contains(&id));
        }
    }

    pub fn forget_classes(&mut self, is_dead: &dyn Fn(&Class) -> bool) {
        self.histories.retain(|target, _| !is_dead(target.method.class()));
        self.queue.forget(|target| is_dead(target.method.class()));
        self.assumptions.forget_classes(is_dead);
    }
}

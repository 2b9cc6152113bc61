//! The passes, and the order in which they run.

mod bounds;
mod branches;
mod dead_code;
mod escape;
mod locks;
mod loops;
mod simplify;
mod stores;
mod threading;

use crate::Error;
use crate::ir::{self, Cfg, Graph};
use crate::notes::LockFate;
use crate::request::{Feature, Request, Tier};
use crate::vm::Vm;

/// Threading one merge may expose the next.
const THREADING_ROUNDS: usize = 4;

/// A graph on its way through the passes. Between them it has no alias, and `cfg` is up to date.
pub struct Unit<'a> {
    pub graph: Graph,
    pub cfg: Cfg,
    pub vm: &'a dyn Vm,
    pub request: &'a Request,
}

impl<'a> Unit<'a> {
    pub fn new(mut graph: Graph, vm: &'a dyn Vm, request: &'a Request) -> Result<Self, Error> {
        let mut unit = Self { cfg: Cfg::new(&mut graph), graph, vm, request };
        unit.graph.note_built(&unit.cfg);
        unit.inspect("building").map(|()| unit)
    }

    fn inspect(&self, after: &str) -> Result<(), Error> {
        if self.request.options.print_ir {
            self.vm.log(&format!("--- after {after}\n{}", ir::print(&self.graph, &self.cfg, self.vm, true)));
        }
        if self.request.options.verify {
            ir::verify(&self.graph, &self.cfg).map_err(|fault| Error::Internal(format!("after {after}: {fault}")))?;
        }
        Ok(())
    }

    /// Gives what the pass gives: as a rule, whether it changed anything.
    fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Self) -> T) -> Result<T, Error> {
        let result = pass(self);
        self.inspect(name).map(|()| result)
    }

    /// Runs a pass if it is switched on. Gives whether it changed anything.
    fn apply(&mut self, feature: Feature, name: &str, pass: impl FnOnce(&mut Self) -> bool) -> Result<bool, Error> {
        let has_changed = self.request.options.has(feature) && self.run(name, pass)?;
        if has_changed {
            self.graph.applied.insert(feature);
        }
        Ok(has_changed)
    }

    /// Runs a pass if it is switched on, and simplifies what it changed.
    fn improve(&mut self, feature: Feature, name: &str, pass: impl FnOnce(&mut Self) -> bool) -> Result<bool, Error> {
        let has_changed = self.apply(feature, name, pass)?;
        if has_changed {
            self.run("simplifying", simplify::run)?;
        }
        Ok(has_changed)
    }

    pub fn optimize(&mut self) -> Result<(), Error> {
        if self.request.tier == Tier::Quick {
            return self.run("removing dead code", dead_code::finish);
        }
        let options = &self.request.options;
        self.run("simplifying", simplify::run)?;
        self.run("removing dead code", dead_code::run)?;
        if options.has(Feature::EliminateAllocations)
            && self.improve(Feature::DoEscapeAnalysis, "escape analysis", escape::run)?
        {
            self.run("removing dead code", dead_code::run)?;
        }
        self.graph.note_allocations_left(&self.cfg, escape::MAX_ARRAY_LENGTH);
        self.graph.note_locks_gone(&self.cfg, LockFate::Unshared);
        for _ in 0..THREADING_ROUNDS {
            if !self.improve(Feature::ThreadJumps, "threading jumps", threading::run)? {
                break;
            }
        }
        self.improve(Feature::ConvertBranches, "converting branches", branches::run)?;
        self.optimize_loops()?;
        self.run("removing dead code", dead_code::finish)?;
        if options.has(Feature::EliminateLocks)
            && self.improve(Feature::CoarsenLocks, "coarsening locks", locks::run)?
        {
            self.run("removing dead code", dead_code::run)?;
            self.graph.note_locks_gone(&self.cfg, LockFate::Coarsened);
        }
        self.apply(Feature::MergeBounds, "merging bounds", bounds::run)?;
        self.apply(Feature::EliminateStores, "removing dead stores", stores::run).map(drop)
    }
}

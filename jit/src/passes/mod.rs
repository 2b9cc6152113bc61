//! The passes, and the order in which they run.

mod branches;
mod dead_code;
mod escape;
mod locks;
mod loops;
mod simplify;
mod stores;

use crate::Error;
use crate::ir::{self, Cfg, Graph};
use crate::request::{Request, Tier};
use crate::vm::Vm;

/// A graph on its way through the passes. Between them it has no alias, and `cfg` is up to date.
pub struct Unit<'a> {
    pub graph: Graph,
    pub cfg: Cfg,
    pub vm: &'a dyn Vm,
    pub request: &'a Request,
}

impl<'a> Unit<'a> {
    pub fn new(mut graph: Graph, vm: &'a dyn Vm, request: &'a Request) -> Result<Self, Error> {
        let unit = Self { cfg: Cfg::new(&mut graph), graph, vm, request };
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

    pub fn optimize(&mut self) -> Result<(), Error> {
        if self.request.tier == Tier::Optimizing {
            self.run("simplifying", simplify::run)?;
            self.run("removing dead code", dead_code::run)?;
            let options = &self.request.options;
            let removes_objects =
                options.has(crate::Feature::DoEscapeAnalysis) && options.has(crate::Feature::EliminateAllocations);
            if removes_objects && self.run("escape analysis", escape::run)? {
                self.run("simplifying", simplify::run)?;
            }
            if options.has(crate::Feature::ConvertBranches) && self.run("converting branches", branches::run)? {
                self.run("simplifying", simplify::run)?;
            }
            self.optimize_loops()?;
        }
        self.run("removing dead code", dead_code::finish)?;
        if self.request.options.has(crate::Feature::EliminateLocks) {
            self.run("coarsening locks", locks::run)?;
        }
        if self.request.tier == Tier::Optimizing && self.request.options.has(crate::Feature::EliminateLoads) {
            self.run("removing dead stores", stores::run)?;
        }
        Ok(())
    }
}

//! The compiler: bytecode to SSA to Cranelift.
//!
//! - What goes in and comes out: `request`, `vm` (every question that the compiler may ask), `output` and [`notes`].
//! - `ir`: the graph, its printer and its verifier. `loops` finds the loops of bytecode.
//! - `build` parses and inlines, simplifying through `fold` as it goes.
//! - `passes` optimize the graph, and `lower` hands it to Cranelift.

#![forbid(unsafe_code)]

mod build;
mod fold;
mod ir;
mod loops;
mod lower;
pub mod notes;
mod output;
mod passes;
mod request;
mod vm;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
pub use lower::has_slow_long_division;
pub use output::{Compiled, Leaf, Relocation, RelocationKind, Symbol};
pub use request::{Feature, Features, Options, Request, Tier};
pub use vm::*;

/// A method's code.
#[derive(Clone, Debug)]
pub struct Bytecode<'a> {
    pub code: rjit_classfile::Code<'a>,
    pub member: rjit_classfile::Member<'a>,
    pub pool: &'a rjit_classfile::ConstantPool<'a>,
}

/// Why a method stays in the interpreter.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it has no bytecode")]
    NoCode,
    #[error("its monitors are not provably balanced")]
    UnbalancedMonitors,
    #[error("it is too large: {0}")]
    TooLarge(&'static str),
    #[error("its bytecode is malformed: {0}")]
    Malformed(String),
    /// A fault of the compiler itself.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

/// Compiles methods one after another, reusing its buffers. Each compiler thread has its own.
pub struct Compiler {
    isa: OwnedTargetIsa,
    processor: lower::Processor,
    context: cranelift_codegen::Context,
}

impl Compiler {
    /// Makes a compiler for the processor that it runs on.
    pub fn new() -> Result<Self, Error> {
        let failed = |cause: &dyn std::fmt::Display| Error::Internal(cause.to_string());
        let mut flags = settings::builder();
        for (name, value) in [
            // Cranelift's optimizer would move and merge loads, which `lower` counts on staying as they are.
            ("opt_level", "none"),
            ("enable_verifier", "false"),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
        ] {
            flags.set(name, value).map_err(|cause| failed(&cause))?;
        }
        let isa = cranelift_native::builder().map_err(|cause| failed(&cause))?.finish(settings::Flags::new(flags));
        let isa = isa.map_err(|cause| failed(&cause))?;
        Ok(Self { processor: lower::Processor::of(&*isa), isa, context: cranelift_codegen::Context::new() })
    }

    fn optimize<'a>(&self, vm: &'a dyn Vm, request: &'a Request) -> Result<(passes::Unit<'a>, u32), Error> {
        let (graph, bytecode_size) = build::build(vm, request, &*self.isa)?;
        let mut unit = passes::Unit::new(graph, vm, request)?;
        unit.optimize()?;
        unit.graph.take_notes().into_iter().for_each(|notes| vm.receive_notes(notes));
        Ok((unit, bytecode_size))
    }

    pub fn compile(&mut self, vm: &dyn Vm, request: &Request) -> Result<Compiled, Error> {
        let (unit, bytecode_size) = self.optimize(vm, request)?;
        let compiled =
            lower::lower(&unit.graph, &unit.cfg, vm, request, (&*self.isa, self.processor), &mut self.context)?;
        Ok(Compiled { bytecode_size, applied: unit.graph.applied, ..compiled })
    }

    /// Does all but make code, for the sake of the [`notes`].
    pub fn rehearse(&self, vm: &dyn Vm, request: &Request) -> Result<(), Error> {
        self.optimize(vm, request).map(drop)
    }

    /// The IR that [`Compiler::compile`] would lower, as text without frame states.
    pub fn explain(&self, vm: &dyn Vm, request: &Request) -> Result<String, Error> {
        self.optimize(vm, request).map(|(unit, _)| ir::print(&unit.graph, &unit.cfg, vm, false))
    }
}

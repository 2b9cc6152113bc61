//! The compiler: bytecode to SSA to Cranelift.

#![forbid(unsafe_code)]

mod output;
mod request;
mod vm;

pub use output::{Compiled, Leaf, Relocation, RelocationKind, Symbol};
pub use request::{Feature, Features, Options, Request, Tier};
pub use vm::*;

/// A method's code.
#[derive(Clone, Debug)]
pub struct Bytecode<'a> {
    pub bytes: &'a [u8],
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
pub struct Compiler {}

impl Compiler {
    /// Makes a compiler for the processor that it runs on.
    pub fn new() -> Result<Self, Error> {
        Ok(Self {})
    }

    pub fn compile(&mut self, _vm: &dyn Vm, _request: &Request) -> Result<Compiled, Error> {
        Err(Error::Internal("this build has no code generator".into()))
    }
}

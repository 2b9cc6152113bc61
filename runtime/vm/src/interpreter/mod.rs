//! Tier 0: a register interpreter with threaded dispatch.
//!
//! At its first call a method is [translated](translate) into [operations](op) on the slots of its
//! [frame]. Each operation starts with the address of its handler, and each handler ends in a tail call
//! of the next. Handlers hold only the common case; anything else goes to [`slow`] and then back through
//! the loop in [`activation`], as do calls of compiled code. All state is on the interpreter's own stack.

pub(crate) mod activation;
pub(crate) mod arguments;
mod arithmetic;
mod control;
mod emit;
mod frame;
mod invoke;
mod memory;
mod op;
mod operands;
mod probe;
mod quicken;
mod slow;
mod translate;
mod translation;

pub(crate) use arguments::ArgumentPlan;
pub use frame::InterpretedFrame;
pub(crate) use frame::InterpreterStack;
pub use memory::record_object;
pub(crate) use op::Exit;
pub(crate) use translation::Translation;

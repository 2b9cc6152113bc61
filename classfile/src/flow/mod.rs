//! Control and data flow of one method's bytecode. None of it needs a `StackMapTable` or the verifier.
//!
//! [`Blocks`] is cheap and comes first. [`Liveness`] and [`SlotKinds`] are computed from it when wanted.

mod blocks;
mod kinds;
mod liveness;

pub use blocks::{Block, Blocks, Census, FlowError};
pub use kinds::{FrameKinds, SlotKinds};
pub use liveness::{Liveness, LocalSet};

//! The body of a vector loop. It is one instruction to the rest of the compiler.

use super::{Binary, Unary};
use crate::vm::Storage;

/// Bytes in a vector.
pub const VECTOR_SIZE: u8 = 16;
/// The most bytes that a step may take at once, where the processor has such vectors.
pub const WIDE_VECTOR_SIZE: u8 = 2 * VECTOR_SIZE;

/// Operands are indices of earlier steps. Arguments are indices into the instruction's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// The argument is an array, and the next one the index of its first element. Or they are a base and the
    /// `long` offset of raw memory.
    Load {
        argument: usize,
    },
    Store {
        argument: usize,
        value: usize,
    },
    /// An argument in every lane.
    Splat {
        argument: usize,
    },
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    /// The count is an argument.
    Shift(Binary, usize, usize),
    /// Combines the operand with what the loop has gathered.
    Gather(usize),
}

/// Its first argument is the number of elements, a multiple of the lanes. The second is the same, or 0 where
/// accesses lie too close for wide vectors.
#[derive(Clone, Debug, Default)]
pub struct VectorLoop {
    /// Each step with what its lanes hold. All lanes have one size.
    pub steps: Vec<(Step, Storage)>,
    /// How `Gather` combines, and the argument that it starts from. The outcome is the instruction's result.
    pub reduction: Option<(Binary, usize)>,
}

//! What Cranelift cannot express on x86-64, and is finished in its machine code.

mod addresses;
mod layout;
mod patches;
mod pieces;
mod wide_vectors;

use cranelift_codegen::MachBufferFinalized;
use cranelift_codegen::isa::TargetIsa;
pub use patches::{PLACEHOLDER, append_exit, drop_final_traps, find_jump_to_trap, find_placeholder};

use crate::output::Compiled;

pub const IS_HOST: bool = cfg!(target_arch = "x86_64");

/// What the finishing steps know of the processor.
#[derive(Clone, Copy)]
pub struct Processor {
    pub has_wide_vectors: bool,
    /// Skylake's cores do not cache the decoding of a 32-byte block that a jump crosses out of or ends.
    has_jump_erratum: bool,
}

impl Processor {
    pub fn of(isa: &dyn TargetIsa) -> Self {
        let has_wide_vectors =
            isa.isa_flags().iter().any(|flag| flag.name == "has_avx2" && flag.as_bool() == Some(true));
        Self { has_wide_vectors, has_jump_erratum: is_skylake() }
    }

    pub fn with_narrow_vectors(self) -> Self {
        Self { has_wide_vectors: false, ..self }
    }
}

/// Skylake's cores take 40 to 90 cycles to divide 64 bits. Later ones, and AMD's, take under 20.
pub fn has_slow_long_division() -> bool {
    is_skylake()
}

#[cfg(target_arch = "x86_64")]
fn is_skylake() -> bool {
    // The digits are the upper half of the model, the family, and the lower half of the model. A hypervisor takes
    // many microseconds to answer.
    static SIGNATURE: std::sync::LazyLock<u32> =
        std::sync::LazyLock::new(|| std::arch::x86_64::__cpuid(1).eax >> 4 & 0xf0ff);
    matches!(*SIGNATURE, 0x406e | 0x5065 | 0x506e | 0x806e | 0x906e | 0xa065 | 0xa066)
}

#[cfg(not(target_arch = "x86_64"))]
fn is_skylake() -> bool {
    false
}

/// Why code was left as it was.
#[derive(Debug, PartialEq)]
pub enum Unfinished {
    /// A vector loop has no wide form, so the method must be lowered again without them.
    TooNarrow,
    Undecodable(u32),
}

/// Widens the vector loops and lays the code out again. The exits that `patches` appended begin at `exits`.
pub fn finish(
    compiled: &mut Compiled,
    buffer: &MachBufferFinalized,
    exits: u32,
    processor: Processor,
) -> Result<(), Unfinished> {
    // A switch has a source location of its own, which ends with its table.
    let ranges = buffer.get_srclocs_sorted();
    let table_end = |start: u32| {
        let range = ranges.get(ranges.partition_point(|range| range.end <= start));
        range.filter(|range| range.start < start).map(|range| range.end)
    };
    let mut pieces = pieces::split(compiled, exits, table_end)?;
    addresses::fold_into_loads(&mut pieces, compiled);
    layout::lay_out(compiled, pieces, processor.has_jump_erratum);
    Ok(())
}

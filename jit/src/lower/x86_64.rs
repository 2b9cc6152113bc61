//! Guards as conditional traps, whose jumps are then led to calls of the deoptimization stub.
//!
//! A trap does not end its block, and blocks are what Cranelift spends its time on. It serves any guard
//! whose state is all in frame slots.

use cranelift_codegen::{Final, MachBufferFinalized};
use rjit_abi::call::Stub;

use crate::output::{Compiled, Relocation, RelocationKind, Symbol};

/// Whether guards may be traps.
pub const IS_HOST: bool = cfg!(target_arch = "x86_64");

const CALL: u8 = 0xe8;
const BREAKPOINT: u8 = 0xcc;
const CONDITIONAL_JUMP_SIZE: usize = 6;

/// The end of the conditional jump in `range` that leads to a trap.
pub fn find_jump_to_trap(buffer: &MachBufferFinalized<Final>, range: std::ops::Range<u32>) -> Option<usize> {
    let starts = buffer.data()[range.start as usize..range.end as usize].windows(CONDITIONAL_JUMP_SIZE);
    starts.zip(range.start + CONDITIONAL_JUMP_SIZE as u32..).find_map(|(bytes, end)| {
        let [0x0f, 0x80..=0x8f, a, b, c, d] = *bytes else { return None };
        let target = end.wrapping_add(u32::from_le_bytes([a, b, c, d]));
        buffer.traps().binary_search_by_key(&target, |trap| trap.offset).ok().map(|_| end as usize)
    })
}

/// Appends a call of the stub, leads the jumps that end at these offsets to it, and gives its return offset.
pub fn append_exit(compiled: &mut Compiled, jumps: impl Iterator<Item = usize>) -> u32 {
    let (code, symbol) = (&mut compiled.code, Symbol::Stub(Stub::Deoptimize));
    let start = code.len();
    jumps.for_each(|end| code[end - 4..end].copy_from_slice(&((start - end) as u32).to_le_bytes()));
    // The last byte keeps the return address within the code.
    code.extend([CALL, 0, 0, 0, 0, BREAKPOINT]);
    compiled.relocations.push(Relocation {
        offset: start as u32 + 1,
        kind: RelocationKind::Relative32,
        symbol,
        addend: -4,
    });
    start as u32 + 5
}

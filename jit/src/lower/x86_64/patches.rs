//! Guards and classes, which are written into the machine code where it stands.
//!
//! A guard is a conditional trap, whose jump is then led to a call of the deoptimization stub. A trap does
//! not end its block, and blocks are what Cranelift spends its time on. It serves any guard whose state is
//! all in frame slots.
//!
//! A class is an immediate operand: a placeholder, which then gets a relocation.

use cranelift_codegen::MachBufferFinalized;
use rjit_abi::call::Stub;

use crate::lower::TRAP;
use crate::output::{Compiled, Relocation, RelocationKind, Symbol};

/// These bytes occur nowhere else in a move or comparison with its jump: `f1` is no opcode, and
/// displacements are too small.
pub const PLACEHOLDER: u32 = 0x71f1_f1f1;

const TRAP_SIZE: u32 = 2;
const CALL: u8 = 0xe8;
const BREAKPOINT: u8 = 0xcc;
const CONDITIONAL_JUMP_SIZE: usize = 6;

/// The end of the conditional jump in `range` that leads to a trap.
pub fn find_jump_to_trap(buffer: &MachBufferFinalized, range: std::ops::Range<u32>) -> Option<usize> {
    let starts = buffer.data()[range.start as usize..range.end as usize].windows(CONDITIONAL_JUMP_SIZE);
    starts.zip(range.start + CONDITIONAL_JUMP_SIZE as u32..).find_map(|(bytes, end)| {
        let [0x0f, 0x80..=0x8f, a, b, c, d] = *bytes else { return None };
        let target = end.wrapping_add(u32::from_le_bytes([a, b, c, d]));
        buffer.traps().binary_search_by_key(&target, |trap| trap.offset).ok().map(|_| end as usize)
    })
}

/// The relocation for the placeholder in `range`, unless that was merged into another instruction.
pub fn find_placeholder(
    buffer: &MachBufferFinalized,
    range: std::ops::Range<u32>,
    symbol: Symbol,
) -> Option<Relocation> {
    let mut words = buffer.data()[range.start as usize..range.end as usize].windows(size_of::<u32>());
    let offset = range.start + words.rposition(|word| word == PLACEHOLDER.to_le_bytes())? as u32;
    Some(Relocation { offset, kind: RelocationKind::Absolute32, symbol, addend: 0 })
}

/// Cuts off the traps of guards where they end the code, as nothing will jump to them.
pub fn drop_final_traps(compiled: &mut Compiled, buffer: &MachBufferFinalized, is_guard: impl Fn(u32) -> bool) {
    for trap in buffer.traps().iter().rev().take_while(|trap| trap.code == TRAP && is_guard(trap.offset)) {
        if (trap.offset + TRAP_SIZE) as usize == compiled.code.len() {
            compiled.code.truncate(trap.offset as usize);
        }
    }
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

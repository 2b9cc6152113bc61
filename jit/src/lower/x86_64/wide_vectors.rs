//! Turns Cranelift's 128-bit vector instructions into AVX2's 256-bit ones, which differ by one bit.
//!
//! `lower::vectors` puts a breakpoint before and after a loop that steps by wide vectors. Between those, every
//! vector is twice as wide as Cranelift thinks, and interleaving the lower or upper words of one with itself
//! stands for repeating its lower or upper half. That holds only while they stay in registers, so a spill, a
//! constant in memory or any unknown instruction is refused.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::Unfinished;
use super::pieces::{Bytes, Piece, Role};

const TWO_BYTE_PREFIX: u8 = 0xc5;
const THREE_BYTE_PREFIX: u8 = 0xc4;
/// In the prefix's last byte.
const IS_WIDE: u8 = 4;
/// `vzeroupper`. Without it, later SSE code is slow.
const CLEAR_UPPER_HALVES: [u8; 3] = [TWO_BYTE_PREFIX, 0xf8, 0x77];

/// Takes a method's instructions in order.
#[derive(Default)]
pub struct Widener {
    /// The opening breakpoint, while inside a loop.
    start: Option<u32>,
    furthest_target: u32,
}

impl Widener {
    pub fn rewrite(&mut self, instruction: &Instruction, piece: &mut Piece) -> Result<(), Unfinished> {
        let is_bracket = instruction.mnemonic() == Mnemonic::Int3;
        let Some(start) = self.start else {
            if is_bracket {
                (self.start, piece.bytes) = (Some(piece.origin), Bytes::new());
            }
            return Ok(());
        };
        // No part of the loop may lie outside.
        let is_sound = match piece.role {
            _ if is_bracket => {
                (self.start, piece.bytes) = (None, CLEAR_UPPER_HALVES[..].into());
                self.furthest_target <= piece.origin
            }
            Role::Jump { target, .. } => {
                self.furthest_target = self.furthest_target.max(target);
                target > start
            }
            Role::Transfer | Role::Reference { .. } => false,
            _ => widen(instruction, &mut piece.bytes).is_some(),
        };
        if is_sound { Ok(()) } else { Err(Unfinished::TooNarrow) }
    }

    pub fn finish(self) -> Result<(), Unfinished> {
        self.start.map_or(Ok(()), |_| Err(Unfinished::TooNarrow))
    }
}

fn widen(instruction: &Instruction, bytes: &mut Bytes) -> Option<()> {
    use Mnemonic::*;
    let vector = |operand| {
        let register = instruction.op_register(operand);
        (instruction.op_kind(operand) == OpKind::Register && register.is_xmm()).then(|| register.number() as u8)
    };
    if !(0..instruction.op_count()).any(|operand| vector(operand).is_some()) {
        return Some(());
    }
    match instruction.mnemonic() {
        _ if instruction.memory_base() == Register::RSP => return None,
        // A shift count.
        Vmovd => drop(vector(0)?),
        Movaps | Movapd | Movdqa => *bytes = encode(VMOVAPS, [vector(0)?, 0, vector(1)?]),
        interleave @ (Vpunpcklqdq | Vpunpckhqdq) => {
            *bytes = encode(VPERM2I128, [vector(0)?, vector(1)?, vector(2)?]);
            bytes.push(if interleave == Vpunpcklqdq { 0x00 } else { 0x11 });
        }
        Vmovdqu | Vmovups | Vmovupd | Vpand | Vpor | Vpxor | Vandps | Vandpd | Vxorps | Vxorpd | Vpcmpeqd | Vpaddb
        | Vpaddw | Vpaddd | Vpaddq | Vpsubb | Vpsubw | Vpsubd | Vpsubq | Vpmullw | Vpmulld | Vpminsd | Vpmaxsd
        | Vpabsd | Vpsllw | Vpslld | Vpsllq | Vpsrld | Vpsrlq | Vpsrad | Vaddps | Vaddpd | Vsubps | Vsubpd | Vmulps
        | Vmulpd | Vdivps | Vdivpd | Vsqrtps | Vsqrtpd | Vcvtdq2ps => match bytes[0] {
            TWO_BYTE_PREFIX => bytes[1] |= IS_WIDE,
            THREE_BYTE_PREFIX => bytes[2] |= IS_WIDE,
            _ => return None,
        },
        _ => return None,
    }
    Some(())
}

/// The opcode's map, its implied prefix, and the opcode.
type Opcode = [u8; 3];
const VMOVAPS: Opcode = [1, 0, 0x28];
const VPERM2I128: Opcode = [3, 1, 0x46];

/// A wide instruction on three registers. The middle one is 0 where there is none.
fn encode([map, prefix, opcode]: Opcode, [target, first, second]: [u8; 3]) -> Bytes {
    let upper_bits = (!target & 8) << 4 | 0x40 | (!second & 8) << 2;
    let registers = 0xc0 | (target & 7) << 3 | second & 7;
    [THREE_BYTE_PREFIX, upper_bits | map, (!first & 15) << 3 | IS_WIDE | prefix, opcode, registers][..].into()
}

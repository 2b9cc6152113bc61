//! Splits machine code into pieces that can be moved apart.

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use rjit_abi::frames::OnThrow;
use smallvec::SmallVec;

use super::Unfinished;
use super::wide_vectors::Widener;
use crate::output::Compiled;

pub type Bytes = SmallVec<u8, 15>;

/// An instruction, or a run of data.
pub struct Piece {
    /// Where it was. So is every `target`.
    pub origin: u32,
    pub bytes: Bytes,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Plain,
    /// The processor takes it as one with a conditional jump that follows.
    Fusing,
    /// A return, or an indirect call or jump.
    Transfer,
    Jump {
        condition: Option<u8>,
        target: u32,
    },
    /// It holds the distance from its end to data, at byte `field`.
    Reference {
        field: u8,
        target: u32,
    },
    /// The distances from its start to the arms of a switch.
    Table,
    /// The constants and exits after the last instruction.
    Tail,
}

impl Piece {
    pub fn arms(&self) -> impl Iterator<Item = u32> {
        self.bytes.as_chunks().0.iter().map(|&distance| self.origin.wrapping_add(u32::from_le_bytes(distance)))
    }
}

/// `table_end` gives the end of the jump table that starts at an offset.
pub fn split(
    compiled: &Compiled,
    exits: u32,
    table_end: impl Fn(u32) -> Option<u32>,
) -> Result<Vec<Piece>, Unfinished> {
    let mut relocated: Vec<u32> = compiled.relocations.iter().map(|relocation| relocation.offset).collect();
    relocated.sort_unstable();
    let piece = |origin: u32, end: u32, role| Piece {
        origin,
        bytes: compiled.code[origin as usize..end as usize].into(),
        role,
    };
    let pads = compiled.frames.sites.iter().map(|site| if let OnThrow::Land(pad) = site.on_throw { pad } else { 0 });
    // Instructions go on at least to here.
    let mut furthest = pads.max().unwrap_or(0);
    let (mut pieces, mut widener, mut at) = (Vec::with_capacity(compiled.code.len() / 4), Widener::default(), 0);
    let mut decoder = Decoder::new(64, &compiled.code, DecoderOptions::NONE);
    while at <= furthest {
        decoder.set_ip(at.into());
        let instruction = decoder.set_position(at as usize).ok().map(|()| decoder.decode());
        let instruction = instruction.filter(|it| !it.is_invalid()).ok_or(Unfinished::Undecodable(at))?;
        let field = decoder.get_constant_offsets(&instruction).displacement_offset() as u8;
        let own_data =
            instruction.is_ip_rel_memory_operand() && relocated.binary_search(&(at + u32::from(field))).is_err();
        let role = match own_data {
            true => Role::Reference { field, target: instruction.ip_rel_memory_address() as u32 },
            false => role_of(&instruction, &compiled.code[at as usize..]),
        };
        let mut next = piece(at, instruction.next_ip32(), role);
        widener.rewrite(&instruction, &mut next)?;
        pieces.push(next);
        at = instruction.next_ip32();
        if let Role::Jump { target, .. } = role
            && target < exits
        {
            furthest = furthest.max(target);
        }
        if instruction.code() == Code::Jmp_rm64 {
            let table = piece(at, table_end(at).ok_or(Unfinished::Undecodable(at))?, Role::Table);
            (furthest, at) = (table.arms().fold(furthest, u32::max), at + table.bytes.len() as u32);
            pieces.push(table);
        } else if !matches!(instruction.mnemonic(), Mnemonic::Jmp | Mnemonic::Ret | Mnemonic::Ud2) {
            furthest = furthest.max(at);
        }
    }
    widener.finish()?;
    pieces.push(piece(at, compiled.code.len() as u32, Role::Tail));
    Ok(pieces)
}

fn role_of(instruction: &Instruction, bytes: &[u8]) -> Role {
    use Mnemonic::*;
    let target = instruction.near_branch64() as u32;
    let has_constant = instruction.try_immediate(1).is_ok();
    match (instruction.mnemonic(), instruction.op0_kind()) {
        // A direct call is of a stub, on a cold path.
        (Call, OpKind::NearBranch64) => Role::Plain,
        (Jmp, OpKind::NearBranch64) => Role::Jump { condition: None, target },
        (_, OpKind::NearBranch64) => Role::Jump { condition: Some(bytes[usize::from(bytes[0] == 0x0f)] & 0xf), target },
        (Call | Jmp | Ret, _) => Role::Transfer,
        (Cmp | Test, OpKind::Memory) if !has_constant => Role::Fusing,
        (Cmp | Test | Add | Sub | And, OpKind::Register) => Role::Fusing,
        _ => Role::Plain,
    }
}

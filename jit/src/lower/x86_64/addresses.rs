//! Lets a load name the thread's register or a symbol, which Cranelift first copies into another register.

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use rjit_abi::frames::OnThrow;

use super::pieces::{Bytes, Piece, Role};
use crate::output::Compiled;

const PREFIX: u8 = 0x40;
const IS_WIDE: u8 = 8;
/// In the prefix: that the target, or the base, is one of the upper eight registers.
const UPPER_TARGET: u8 = 4;
const UPPER_BASE: u8 = 1;
const LOAD: u8 = 0x8b;
const LOAD_ADDRESS: u8 = 0x8d;
const MOVE: u8 = 0x89;
/// The operand `[r15 + byte]`, given the prefix.
const THREAD_AND_BYTE: u8 = 0b01_000_111;

pub fn fold_into_loads(pieces: &mut [Piece], compiled: &Compiled) {
    let mut entries = Vec::new();
    for piece in pieces.iter() {
        match piece.role {
            Role::Jump { target, .. } => entries.push(target),
            Role::Table => entries.extend(piece.arms()),
            _ => {}
        }
    }
    let pads = compiled.frames.sites.iter();
    entries.extend(pads.filter_map(|site| if let OnThrow::Land(pad) = site.on_throw { Some(pad) } else { None }));
    entries.sort_unstable();
    for index in 1..pieces.len() {
        if let [first, second] = &mut pieces[index - 1..=index]
            && matches!((first.role, second.role), (Role::Plain, Role::Plain))
            && let Some(load) = folded(&first.bytes, &second.bytes)
            && entries.binary_search(&second.origin).is_err()
        {
            (first.bytes, second.bytes) = (load, Bytes::new());
        }
    }
}

/// One load for an address and a load that overwrites it. A symbol's relocation stays at the same byte.
fn folded(first: &[u8], second: &[u8]) -> Option<Bytes> {
    matches!(first, [_, MOVE, _] | [_, LOAD_ADDRESS, _, _, _, _, _]).then_some(())?;
    let [address, load]: [Instruction; 2] =
        [first, second].map(|bytes| Decoder::new(64, bytes, DecoderOptions::NONE).decode());
    let (register, is_wide) = (address.op0_register(), load.code() == Code::Mov_r64_rm64);
    let overwrites_base = (is_wide || load.code() == Code::Mov_r32_rm32)
        && (load.memory_base(), load.memory_index()) == (register, Register::None)
        && load.op0_register().full_register() == register;
    overwrites_base.then_some(())?;
    let number = register.number() as u8;
    let prefix = PREFIX | if is_wide { IS_WIDE } else { 0 } | if number >= 8 { UPPER_TARGET } else { 0 };
    match (address.code(), i8::try_from(load.memory_displacement64() as i64).ok()?) {
        (Code::Mov_rm64_r64, offset) if address.op1_register() == Register::R15 => {
            Some([prefix | UPPER_BASE, LOAD, THREAD_AND_BYTE | (number & 7) << 3, offset as u8][..].into())
        }
        (Code::Lea_r64_m, 0) if address.is_ip_rel_memory_operand() => {
            Some([prefix, LOAD].into_iter().chain(first[2..].iter().copied()).collect())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::pieces::split;
    use super::*;

    fn fold(code: &[u8]) -> Vec<u8> {
        let compiled = Compiled { code: [code, &[0xc3]].concat(), ..Compiled::default() };
        let mut pieces = split(&compiled, u32::MAX, |_| None).unwrap();
        fold_into_loads(&mut pieces, &compiled);
        pieces.into_iter().flat_map(|piece| piece.bytes).take_while(|&byte| byte != 0xc3).collect()
    }

    #[test]
    fn a_load_takes_the_threads_register_only_if_nothing_else_sees_the_copy() {
        // mov r9, r15; mov r9d, [r9 + 8]
        let poll = [0x4d, 0x89, 0xf9, 0x45, 0x8b, 0x49, 8];
        assert_eq!(fold(&poll), [0x45, 0x8b, 0x4f, 8]);
        let into_another = [0x4d, 0x89, 0xf9, 0x41, 0x8b, 0x49, 8];
        assert_eq!(fold(&into_another), into_another);
        let with_a_jump_between = [&[0x74, 3][..], &poll].concat();
        assert_eq!(fold(&with_a_jump_between), with_a_jump_between);
    }

    #[test]
    fn a_load_takes_a_symbol() {
        // lea r12, [rip + 1]; mov r12, [r12]
        let load = folded(&[0x4c, 0x8d, 0x25, 1, 0, 0, 0], &[0x4d, 0x8b, 0x24, 0x24]);
        assert_eq!(load.as_deref(), Some(&[0x4c, 0x8b, 0x25, 1, 0, 0, 0][..]));
    }
}

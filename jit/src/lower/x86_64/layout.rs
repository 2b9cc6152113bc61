//! Puts the pieces of machine code together again, with short jumps where they reach, and no jump across a block
//! on the processors that are slow at that.

use rjit_abi::frames::OnThrow;

use super::pieces::{Piece, Role};
use crate::output::Compiled;

/// The processor fetches code in blocks of this size.
const BLOCK: u32 = Compiled::ALIGNMENT as u32;
const CONSTANT_ALIGNMENT: u32 = 16;
const SHORT_JUMP: u32 = 2;
/// A jump that grows may put others out of reach. After this many rounds of that, all are long.
const MAX_ROUNDS: usize = 12;
const NO_OPERATIONS: [&[u8]; 9] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

#[derive(Clone, Copy)]
struct Place {
    start: u32,
    size: u32,
}

struct Layout {
    pieces: Vec<Piece>,
    places: Vec<Place>,
    has_jump_erratum: bool,
}

pub fn lay_out(compiled: &mut Compiled, pieces: Vec<Piece>, has_jump_erratum: bool) {
    let places = pieces.iter().map(|piece| Place { size: piece.bytes.len() as u32, start: 0 }).collect();
    let mut layout = Layout { pieces, places, has_jump_erratum };
    layout.size_jumps();
    compiled.code = layout.assemble();
    compiled.relocations.iter_mut().for_each(|relocation| relocation.offset = layout.moved(relocation.offset));
    for site in &mut compiled.frames.sites {
        // It belongs to the instruction before, and padding may follow that.
        site.return_offset = layout.moved(site.return_offset - 1) + 1;
        if let OnThrow::Land(pad) = &mut site.on_throw {
            *pad = layout.moved(*pad);
        }
    }
}

impl Layout {
    fn index_of(&self, origin: u32) -> usize {
        self.pieces.partition_point(|piece| piece.origin <= origin) - 1
    }

    fn moved(&self, origin: u32) -> u32 {
        let index = self.index_of(origin);
        self.places[index].start + (origin - self.pieces[index].origin)
    }

    fn size_jumps(&mut self) {
        let mut short = Vec::new();
        for index in 0..self.pieces.len() {
            let Role::Jump { condition, target } = self.pieces[index].role else { continue };
            self.places[index].size = SHORT_JUMP;
            short.push((index, target, 5 + u32::from(condition.is_some())));
        }
        for round in 0.. {
            self.place_pieces();
            let count = short.len();
            short.retain(|&(index, target, long)| {
                let distance = self.moved(target).wrapping_sub(self.places[index].start + SHORT_JUMP);
                let reaches = round < MAX_ROUNDS && i8::try_from(distance as i32).is_ok();
                self.places[index].size = if reaches { SHORT_JUMP } else { long };
                reaches
            });
            if short.len() == count {
                break;
            }
        }
    }

    fn place_pieces(&mut self) {
        let mut at = 0;
        for index in 0..self.pieces.len() {
            self.places[index].start = self.padded(index, at);
            at = self.places[index].start + self.places[index].size;
        }
    }

    /// Where a piece starts, if the one before ends `at`.
    fn padded(&self, index: usize, at: u32) -> u32 {
        let (piece, place) = (&self.pieces[index], self.places[index]);
        let jump_size = match (piece.role, self.pieces.get(index + 1).map(|next| next.role)) {
            (Role::Tail, _) => return at + piece.origin.wrapping_sub(at) % CONSTANT_ALIGNMENT,
            (Role::Fusing, Some(Role::Jump { condition: Some(_), .. })) => place.size + self.places[index + 1].size,
            (Role::Jump { .. } | Role::Transfer, _) => place.size,
            _ => 0,
        };
        if self.has_jump_erratum && at % BLOCK + jump_size >= BLOCK { at.next_multiple_of(BLOCK) } else { at }
    }

    fn assemble(&self) -> Vec<u8> {
        let mut code = Vec::with_capacity(self.places.last().map_or(0, |tail| tail.start + tail.size) as usize);
        for (piece, place) in self.pieces.iter().zip(&self.places) {
            while let gap @ 1.. = place.start as usize - code.len() {
                code.extend(NO_OPERATIONS[gap.min(NO_OPERATIONS.len()) - 1]);
            }
            let distance = |from: u32, target| self.moved(target).wrapping_sub(from).to_le_bytes();
            let end = place.start + place.size;
            match piece.role {
                Role::Jump { condition, target } if place.size == SHORT_JUMP => {
                    code.extend([condition.map_or(0xeb, |condition| 0x70 | condition), distance(end, target)[0]]);
                }
                Role::Jump { condition, target } => {
                    code.extend(condition.map(|_| 0x0f));
                    code.push(condition.map_or(0xe9, |condition| 0x80 | condition));
                    code.extend(distance(end, target));
                }
                Role::Reference { field, target } => {
                    code.extend_from_slice(&piece.bytes);
                    code[place.start as usize + usize::from(field)..][..4].copy_from_slice(&distance(end, target));
                }
                Role::Table => code.extend(piece.arms().flat_map(|arm| distance(place.start, arm))),
                _ => code.extend_from_slice(&piece.bytes),
            }
        }
        code
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, Instruction, Mnemonic};

    use super::super::pieces::split;
    use super::*;

    /// `count` times `cmp eax, N; jne TARGET`, each to another such pair, and then a return.
    fn jumping_code(count: u32, target: impl Fn(u32) -> u32) -> Compiled {
        const PAIR: u32 = 11;
        let pair = |number: u32| {
            let distance = (target(number) * PAIR).wrapping_sub((number + 1) * PAIR);
            [&[0x3d][..], &number.to_le_bytes(), &[0x0f, 0x85], &distance.to_le_bytes()].concat()
        };
        Compiled { code: (0..count).flat_map(pair).chain([0xc3]).collect(), ..Compiled::default() }
    }

    #[test]
    fn jumps_keep_their_targets_and_avoid_the_ends_of_blocks() {
        const COUNT: u32 = 500;
        let target = |number: u32| (number + number * 7 % 41).saturating_sub(20).min(COUNT - 1);
        for has_jump_erratum in [false, true] {
            let mut compiled = jumping_code(COUNT, target);
            let pieces = split(&compiled, u32::MAX, |_| None).unwrap();
            lay_out(&mut compiled, pieces, has_jump_erratum);

            let decoded = Decoder::new(64, &compiled.code, 0).into_iter();
            let instructions: Vec<Instruction> = decoded.filter(|it| it.mnemonic() != Mnemonic::Nop).collect();
            let pairs: &[[Instruction; 2]] = instructions.as_chunks().0;
            assert_eq!(pairs.len(), COUNT as usize);
            for ([compare, jump], number) in pairs.iter().zip(0..) {
                assert_eq!((compare.immediate32(), jump.mnemonic()), (number, Mnemonic::Jne));
                assert_eq!(jump.near_branch64(), pairs[target(number) as usize][0].ip());
                assert!(!has_jump_erratum || compare.ip32() / BLOCK == jump.next_ip32() / BLOCK);
            }
            let short = pairs.iter().filter(|[_, jump]| jump.len() == 2).count();
            assert!((200..COUNT as usize).contains(&short), "{short} jumps are short");
        }
    }
}

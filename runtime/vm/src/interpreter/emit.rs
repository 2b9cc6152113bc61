//! The buffer that operations are written to, with their jumps and positions.

use rjit_classfile::Bci;

use super::op::{A, B, DST, Handler, NARROW, WIDE, X, Y};
use super::translation::Position;

#[derive(Default)]
pub(super) struct Emitter {
    words: Vec<u64>,
    pub positions: Vec<Position>,
    /// The offset of the last operation's destination, while nothing has come after it.
    pub last_destination: Option<usize>,
    /// The offset of the last operation, if it is a move that another can join.
    last_move: Option<usize>,
}

impl Emitter {
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn offset(&self) -> usize {
        8 * self.words.len()
    }

    /// Starts an operation of `size` bytes whose other fields are zero, and gives its offset.
    pub fn start(&mut self, handler: Handler, size: usize) -> usize {
        let offset = self.offset();
        self.seal();
        self.words.push(handler as usize as u64);
        self.words.resize((offset + size).div_ceil(8), 0);
        offset
    }

    /// Forbids changing what has been written, as control may arrive here from elsewhere.
    pub fn seal(&mut self) {
        (self.last_destination, self.last_move) = (None, None);
    }

    fn set_bits(&mut self, offset: usize, value: u64, mask: u64) {
        let (word, shift) = (&mut self.words[offset / 8], 8 * (offset % 8));
        *word = *word & !(mask << shift) | value << shift;
    }

    pub fn half(&self, offset: usize) -> u16 {
        (self.words[offset / 8] >> (8 * (offset % 8))) as u16
    }

    pub fn set_half(&mut self, offset: usize, value: u16) {
        self.set_bits(offset, value.into(), u16::MAX.into());
    }

    pub fn set_word(&mut self, offset: usize, value: u32) {
        self.set_bits(offset, value.into(), u32::MAX.into());
    }

    fn operands(&mut self, handler: Handler, size: usize, dst: u16, a: u16, b: u32) -> usize {
        let op = self.start(handler, size);
        self.set_half(op + DST, dst);
        self.set_half(op + A, a);
        self.set_word(op + B, b);
        op
    }

    pub fn narrow(&mut self, handler: Handler, dst: u16, a: u16, b: u32) -> usize {
        self.operands(handler, NARROW, dst, a, b)
    }

    pub fn wide(&mut self, handler: Handler, dst: u16, a: u16, b: u32, [x, y]: [u32; 2]) -> usize {
        let op = self.operands(handler, WIDE, dst, a, b);
        self.set_word(op + X, x);
        self.set_word(op + Y, y);
        op
    }

    pub fn copy(&mut self, dst: u16, source: u16) {
        match self.last_move.take() {
            _ if dst == source => self.seal(),
            Some(op) => {
                self.words[op / 8] = super::arithmetic::copy_two as Handler as usize as u64;
                self.set_half(op + B, dst);
                self.set_half(op + B + 2, source);
            }
            None => self.last_move = Some(self.narrow(super::arithmetic::copy, dst, source, 0)),
        }
    }

    pub fn constant(&mut self, dst: u16, value: i64) {
        match i32::try_from(value) {
            Ok(small) => self.narrow(super::arithmetic::constant, dst, 0, small as u32),
            Err(_) => self.wide(super::arithmetic::wide_constant, dst, 0, 0, [value as u32, (value >> 32) as u32]),
        };
    }

    /// Says that the operations from here on belong to `bci`.
    pub fn mark(&mut self, bci: Bci) {
        if self.positions.last().is_none_or(|last| last.bci != bci) {
            self.positions.push(Position { offset: self.offset() as u32, bci });
        }
    }
}

//! The buffer that operations are written to, with their jumps and positions.

use rjit_classfile::Bci;

use super::op::{A, B, DST, Handler, X, Y};
use super::translation::Position;

pub(super) struct Emitter {
    words: Vec<u64>,
    pub positions: Vec<Position>,
    pub last_op: usize,
    /// The offset of the last operation's destination, while nothing has come after it.
    pub last_destination: Option<usize>,
    /// The offset of the last operation, if it is a move that another can join.
    last_move: Option<usize>,
}

/// A field's value, in its place within its word.
fn placed(field: usize, value: impl Into<u64>) -> u64 {
    value.into() << (8 * (field % 8))
}

impl Emitter {
    /// With room enough for most methods of this many bytes.
    pub fn new(bytecode_size: usize) -> Self {
        let (words, positions) = (Vec::with_capacity(2 * bytecode_size + 8), Vec::with_capacity(bytecode_size / 3 + 1));
        Self { words, positions, last_op: 0, last_destination: None, last_move: None }
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    pub fn offset(&self) -> usize {
        8 * self.words.len()
    }

    /// Starts an operation of `size` bytes whose other fields are zero, and gives its offset.
    pub fn start(&mut self, handler: Handler, size: usize) -> usize {
        let offset = self.append([handler as usize as u64]);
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

    #[inline]
    fn append<const N: usize>(&mut self, words: [u64; N]) -> usize {
        self.last_op = self.offset();
        self.seal();
        self.words.extend(words);
        self.last_op
    }

    #[inline]
    pub fn narrow(&mut self, handler: Handler, dst: u16, a: u16, b: u32) -> usize {
        self.append([handler as usize as u64, placed(DST, dst) | placed(A, a) | placed(B, b)])
    }

    #[inline]
    pub fn wide(&mut self, handler: Handler, dst: u16, a: u16, b: u32, [x, y]: [u32; 2]) -> usize {
        let op = self.narrow(handler, dst, a, b);
        self.words.push(placed(X, x) | placed(Y, y));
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

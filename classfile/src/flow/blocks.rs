//! Basic blocks, and the depth of the operand stack at the entry of each.
//!
//! Handlers and the edges of their ranges start blocks, so the same handlers cover all of a block.
//! A method that passes has locals and stack depths within its declared limits on every path.

use smallvec::SmallVec;

use crate::code::{Code, Handler};
use crate::decode::{DecodeError, Instructions, decode, decode_inline};
use crate::instruction::{Bci, Instruction};
use crate::pool::ConstantPool;

/// Only code that was not verified has these faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlowError {
    #[error("{1} at bytecode {0}")]
    Decode(Bci, DecodeError),
    #[error("Bytecode {0} is a jump target or handler boundary, but starts no instruction")]
    Misaligned(Bci),
    #[error("The subroutine at bytecode {0} was not inlined")]
    Subroutine(Bci),
    #[error("Unsuitable constant at bytecode {0}")]
    BadConstant(Bci),
    #[error("Illegal local variable number at bytecode {0}")]
    BadLocal(Bci),
    #[error("Operand stack overflow, underflow or mismatch at bytecode {0}")]
    BadStack(Bci),
    #[error("Control flow falls through code end")]
    FallsOffEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: Bci,
    /// Where its last instruction starts.
    pub last: Bci,
    pub end: Bci,
    /// In slots. `None` if the block is unreachable.
    pub entry_depth: Option<u16>,
    pub is_handler: bool,
    /// Some branch or switch leads here. Otherwise control only falls or is thrown in.
    pub is_jump_target: bool,
    /// Some branch or switch leads here from no earlier bytecode.
    pub is_backward_target: bool,
}

/// How many instructions of some kinds a method has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Conditional ones.
    pub branches: u32,
    /// The cases and the default of each switch.
    pub switch_targets: u32,
    /// Virtual and interface calls, casts and `instanceof`.
    pub type_sites: u32,
    pub monitor_entries: u32,
}

/// What an opcode alone says of its instruction. A length of 0 means that it must be decoded.
#[derive(Clone, Copy)]
struct Shape {
    length: u8,
    is_type_site: bool,
}

/// Stepping by this table takes no jump that depends on the opcode, which the processor would mispredict.
const SHAPES: [Shape; 256] = {
    let mut shapes = [Shape { length: 0, is_type_site: false }; 256];
    let mut opcode = 0;
    while opcode < shapes.len() {
        let length = match opcode {
            0..=15 | 26..=53 | 59..=131 | 133..=152 | 190 | 195 => 1,
            16 | 18 | 21..=25 | 54..=58 | 188 => 2,
            17 | 19 | 20 | 132 | 178..=184 | 187 | 189 | 192 | 193 => 3,
            185 | 186 => 5,
            _ => 0,
        };
        shapes[opcode] = Shape { length, is_type_site: matches!(opcode, 182 | 185 | 192 | 193) };
        opcode += 1;
    }
    shapes
};

const INSTRUCTION: u8 = 1;
const STARTS_BLOCK: u8 = 2;
const HANDLER: u8 = 4;
const JUMP_TARGET: u8 = 8;
const BACKWARD_TARGET: u8 = 16;

/// A method's blocks in bytecode order. It dereferences to their slice.
#[derive(Clone, Debug)]
pub struct Blocks<'a> {
    pub code: Code<'a>,
    pub census: Census,
    blocks: Vec<Block>,
}

impl std::ops::Deref for Blocks<'_> {
    type Target = [Block];
    #[inline]
    fn deref(&self) -> &[Block] {
        &self.blocks
    }
}

impl<'a> Blocks<'a> {
    pub fn new(code: &Code<'a>, pool: &ConstantPool) -> Result<Self, FlowError> {
        let mut blocks = split::<true>(code)?;
        blocks.find_depths(pool)?;
        Ok(blocks)
    }

    /// The blocks of code that is known to be sound, several times sooner: without checks, and without depths.
    pub fn outline(code: &Code<'a>) -> Result<Self, FlowError> {
        split::<false>(code)
    }

    /// The index of the block that contains a bytecode.
    #[inline]
    pub fn index_at(&self, bci: Bci) -> usize {
        self.blocks.partition_point(|block| block.start <= bci) - 1
    }

    pub fn instructions(&self, index: usize) -> Instructions<'a> {
        Instructions::between(self.code.bytecode, self[index].start, self[index].end)
    }

    /// The blocks that can follow without an exception, with repeats. The fall-through comes last.
    pub fn successors(&self, index: usize) -> SmallVec<usize, 4> {
        let Ok((last, _)) = decode(self.code.bytecode, self[index].last) else { return SmallVec::new() };
        let next = Some(index + 1).filter(|&next| last.falls_through() && next < self.len());
        last.targets().map(|target| self.index_at(target)).chain(next).collect()
    }

    /// The handlers that cover a block, in the order in which they are tried.
    pub fn handlers(&self, index: usize) -> impl Iterator<Item = Handler> + use<'a> {
        let start = self[index].start;
        self.code.handlers.iter().filter(move |handler| handler.covers(start))
    }

    /// The blocks of those handlers.
    pub fn handler_blocks(&self, index: usize) -> impl Iterator<Item = usize> {
        self.handlers(index).map(|handler| self.index_at(handler.target))
    }

    fn find_depths(&mut self, pool: &ConstantPool) -> Result<(), FlowError> {
        let mut pending = SmallVec::<(usize, u16), 16>::from([(0, 0)]);
        while let Some((index, mut depth)) = pending.pop() {
            let block = &mut self.blocks[index];
            match block.entry_depth.replace(depth) {
                Some(known) if known == depth => continue,
                None if depth <= self.code.max_stack => {}
                _ => return Err(FlowError::BadStack(block.start)),
            }
            let Block { start: mut bci, last, end, .. } = *block;
            let malformed = |bci| move |error| FlowError::Decode(bci, error);
            while bci < end {
                let (instruction, next) = decode_inline(self.code.bytecode, bci).map_err(malformed(bci))?;
                let effect = instruction.stack_effect(pool).ok_or(FlowError::BadConstant(bci))?;
                let after = depth.checked_sub(effect.pops).and_then(|depth| depth.checked_add(effect.pushes));
                depth = after.filter(|&depth| depth <= self.code.max_stack).ok_or(FlowError::BadStack(bci))?;
                bci = next;
            }
            let (last, _) = decode(self.code.bytecode, last).map_err(malformed(last))?;
            pending.extend(self.handler_blocks(index).map(|handler| (handler, 1)));
            last.targets().for_each(|target| pending.push((self.index_at(target), depth)));
            match last.falls_through() {
                true if index + 1 == self.len() => return Err(FlowError::FallsOffEnd),
                true => pending.push((index + 1, depth)),
                false => {}
            }
        }
        Ok(())
    }
}

fn split<'a, const IS_CHECKED: bool>(code: &Code<'a>) -> Result<Blocks<'a>, FlowError> {
    let len = Bci::try_from(code.bytecode.len()).ok().filter(|&len| len > 0).ok_or(FlowError::FallsOffEnd)?;
    let mut marks: SmallVec<u8, 256> = std::iter::repeat_n(0, usize::from(len) + 1).collect();
    let (marks, mut census) = (marks.as_mut_slice(), Census::default());
    marks[0] = STARTS_BLOCK;
    let mut bci = 0;
    while bci < len {
        marks[usize::from(bci)] |= INSTRUCTION;
        let shape = SHAPES[usize::from(code.bytecode[usize::from(bci)])];
        census.type_sites += u32::from(shape.is_type_site);
        if !IS_CHECKED && shape.length != 0 {
            bci = bci.saturating_add(shape.length.into());
            continue;
        }
        let (instruction, next) = decode_inline(code.bytecode, bci).map_err(|error| FlowError::Decode(bci, error))?;
        let locals_needed = match instruction {
            Instruction::Load(kind, local) | Instruction::Store(kind, local) => local.checked_add(kind.slots()),
            Instruction::Increment(local, _) => local.checked_add(1),
            Instruction::Jsr(_) | Instruction::Ret(_) => return Err(FlowError::Subroutine(bci)),
            _ => Some(0),
        };
        locals_needed.filter(|&needed| needed <= code.max_locals).ok_or(FlowError::BadLocal(bci))?;
        let mut jump_to = |target: Bci| {
            marks[usize::from(target)] |= STARTS_BLOCK | JUMP_TARGET | (BACKWARD_TARGET * u8::from(target <= bci));
        };
        let target = instruction.branch_target().inspect(|&target| jump_to(target));
        match instruction {
            Instruction::Switch(switch) => {
                jump_to(switch.default);
                switch.cases().for_each(|(_, target)| jump_to(target));
                census.switch_targets += 1 + switch.case_count() as u32;
            }
            Instruction::MonitorEnter => census.monitor_entries += 1,
            _ => census.branches += u32::from(target.is_some() && instruction.falls_through()),
        }
        if target.is_some() || !instruction.falls_through() {
            marks[usize::from(next)] |= STARTS_BLOCK;
        }
        bci = next;
    }
    for handler in code.handlers {
        if handler.start >= len || handler.end > len || handler.target >= len {
            return Err(FlowError::Misaligned(handler.start.max(handler.end).max(handler.target)));
        }
        marks[usize::from(handler.start)] |= STARTS_BLOCK;
        marks[usize::from(handler.end)] |= STARTS_BLOCK;
        marks[usize::from(handler.target)] |= STARTS_BLOCK | HANDLER;
    }

    let marks = &marks[..len.into()];
    let mut blocks = Vec::with_capacity(2 * census.branches as usize + 2);
    let mut start = 0;
    while let Some((&mark, rest)) = marks[start..].split_first() {
        if mark & INSTRUCTION == 0 {
            return Err(FlowError::Misaligned(start as Bci));
        }
        let rest = &rest[..rest.iter().position(|mark| mark & STARTS_BLOCK != 0).unwrap_or(rest.len())];
        let (last, end) = (rest.iter().rposition(|&mark| mark != 0).map_or(0, |at| at + 1), start + 1 + rest.len());
        blocks.push(Block {
            start: start as Bci,
            last: (start + last) as Bci,
            end: end as Bci,
            entry_depth: None,
            is_handler: mark & HANDLER != 0,
            is_jump_target: mark & JUMP_TARGET != 0,
            is_backward_target: mark & BACKWARD_TARGET != 0,
        });
        start = end;
    }
    Ok(Blocks { code: *code, census, blocks })
}

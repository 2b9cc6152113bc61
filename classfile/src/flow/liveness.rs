//! Which locals may still be read. A `long` or `double` is live in the first of its two slots only.
//!
//! Any instruction that a handler covers is assumed to throw, before it has stored anything.

use smallvec::SmallVec;

use super::{Blocks, SlotKinds};
use crate::class::Member;
use crate::instruction::{Bci, Instruction};
use crate::pool::ConstantPool;

/// A set of one method's locals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalSet(SmallVec<u64, 2>);

impl LocalSet {
    pub fn empty(max_locals: u16) -> Self {
        Self(std::iter::repeat_n(0, usize::from(max_locals).div_ceil(64)).collect())
    }

    #[inline]
    pub fn contains(&self, local: u16) -> bool {
        self.0.get(usize::from(local / 64)).is_some_and(|word| word >> (local % 64) & 1 != 0)
    }

    pub fn insert(&mut self, local: u16) {
        self.0[usize::from(local / 64)] |= 1 << (local % 64);
    }

    pub fn remove(&mut self, local: u16) {
        self.0[usize::from(local / 64)] &= !(1 << (local % 64));
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u16> {
        (0..self.0.len() * 64).map(|local| local as u16).filter(|&local| self.contains(local))
    }
}

/// What one instruction does to a local.
#[derive(Clone, Copy, Debug)]
struct Access {
    bci: Bci,
    local: u16,
    is_read: bool,
}

#[derive(Clone, Debug)]
struct BlockLiveness {
    start: Bci,
    /// Its part of [`Liveness::accesses`].
    accesses: std::ops::Range<usize>,
    at_entry: LocalSet,
    at_exit: LocalSet,
    in_handlers: LocalSet,
}

#[derive(Clone, Debug)]
pub struct Liveness {
    accesses: Vec<Access>,
    blocks: Vec<BlockLiveness>,
}

impl Liveness {
    pub fn new(blocks: &Blocks) -> Self {
        Self::solve(blocks, None)
    }

    /// For a debugger, which may read any local that holds a value.
    pub fn of_all_assigned(blocks: &Blocks, method: &Member, pool: &ConstantPool) -> Self {
        Self::solve(blocks, Some((&SlotKinds::new(blocks, method, pool), pool)))
    }

    fn solve(blocks: &Blocks, kinds: Option<(&SlotKinds, &ConstantPool)>) -> Self {
        let mut this = Self { accesses: Vec::new(), blocks: Vec::with_capacity(blocks.len()) };
        // For each block, those that lead to it and whether they do so by throwing.
        let mut predecessors = vec![SmallVec::<(u16, bool), 4>::new(); blocks.len()];
        for index in 0..blocks.len() {
            this.add_block(blocks, index, kinds);
            blocks.successors(index).into_iter().for_each(|next| predecessors[next].push((index as u16, false)));
            blocks.handler_blocks(index).for_each(|handler| predecessors[handler].push((index as u16, true)));
        }

        let mut pending: Vec<usize> = (0..blocks.len()).collect();
        let mut is_pending = vec![true; blocks.len()];
        while let Some(index) = pending.pop() {
            is_pending[index] = false;
            let live = this.before_in(index, blocks[index].start);
            if live == this.blocks[index].at_entry {
                continue;
            }
            for &(predecessor, throws) in &predecessors[index] {
                let block = &mut this.blocks[usize::from(predecessor)];
                if throws { &mut block.in_handlers } else { &mut block.at_exit }.add_all(&live);
                if !std::mem::replace(&mut is_pending[usize::from(predecessor)], true) {
                    pending.push(predecessor.into());
                }
            }
            this.blocks[index].at_entry = live;
        }
        this
    }

    fn add_block(&mut self, blocks: &Blocks, index: usize, kinds: Option<(&SlotKinds, &ConstantPool)>) {
        let first = self.accesses.len();
        let mut assigned = kinds.and_then(|(kinds, pool)| Some((kinds.at_entry(index)?.clone(), pool)));
        for at in blocks.instructions(index) {
            // A debugger's reads count at the last moment: before the block ends, or a store may overwrite the value.
            if let Some((frame, pool)) = &mut assigned {
                let ending = match at.instruction {
                    _ if at.next == blocks[index].end => 0..blocks.code.max_locals,
                    Instruction::Store(kind, local) => local.saturating_sub(1)..local + kind.slots(),
                    _ => 0..0,
                };
                let held = ending.filter(|&local| frame.locals[usize::from(local)].is_some());
                self.accesses.extend(held.map(|local| Access { bci: at.bci, local, is_read: true }));
                frame.step(&at.instruction, pool);
            }
            let (local, is_read) = match at.instruction {
                Instruction::Load(_, local) | Instruction::Increment(local, _) => (local, true),
                Instruction::Store(_, local) => (local, false),
                _ => continue,
            };
            self.accesses.push(Access { bci: at.bci, local, is_read });
        }
        let empty = || LocalSet::empty(blocks.code.max_locals);
        self.blocks.push(BlockLiveness {
            start: blocks[index].start,
            accesses: first..self.accesses.len(),
            at_entry: empty(),
            at_exit: empty(),
            in_handlers: empty(),
        });
    }

    /// The locals that are live at the entry of the block with this index.
    pub fn at_entry(&self, block: usize) -> &LocalSet {
        &self.blocks[block].at_entry
    }

    /// The locals that are live just before the instruction at `bci`.
    pub fn before(&self, bci: Bci) -> LocalSet {
        self.before_in(self.blocks.partition_point(|block| block.start <= bci) - 1, bci)
    }

    fn before_in(&self, index: usize, bci: Bci) -> LocalSet {
        let block = &self.blocks[index];
        let mut live = block.at_exit.clone();
        for access in self.accesses[block.accesses.clone()].iter().rev().take_while(|access| access.bci >= bci) {
            if access.is_read { live.insert(access.local) } else { live.remove(access.local) }
        }
        live.add_all(&block.in_handlers);
        live
    }
}

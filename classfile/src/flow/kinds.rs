//! The kind of value in each local and stack slot before any instruction: for the collector's maps of
//! interpreted frames, and for entering compiled code in the middle of a method.
//!
//! A slot that holds different kinds on different paths is unusable, and valid code never reads it.

use smallvec::SmallVec;

use super::Blocks;
use crate::access;
use crate::class::Member;
use crate::descriptor::{Kind, MethodDescriptor};
use crate::instruction::{Bci, Instruction};
use crate::pool::ConstantPool;

/// `None` is an unusable slot, or the second of a `long` or `double`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameKinds {
    pub locals: Vec<Option<Kind>>,
    /// The deepest slot first.
    pub stack: Vec<Option<Kind>>,
}

fn push(slots: &mut Vec<Option<Kind>>, kind: Kind) {
    slots.extend(&[Some(kind), None][..kind.slots().into()]);
}

/// Returns whether `known` changed.
fn merge(known: &mut [Option<Kind>], incoming: &[Option<Kind>]) -> bool {
    let mut changed = false;
    for (known, _) in known.iter_mut().zip(incoming).filter(|(known, incoming)| *known != *incoming) {
        changed |= known.take().is_some();
    }
    changed
}

impl FrameKinds {
    fn at_entry(method: &Member, max_locals: u16) -> Self {
        let mut locals = Vec::with_capacity(max_locals.into());
        let receiver = (!method.is(access::STATIC)).then_some(Kind::Reference);
        let parameters = MethodDescriptor::new(method.descriptor).parameter_kinds();
        receiver.into_iter().chain(parameters).for_each(|kind| push(&mut locals, kind));
        locals.resize(max_locals.into(), None);
        Self { locals, stack: Vec::new() }
    }

    /// Runs an instruction of a method that [`Blocks::new`] accepted.
    pub fn step(&mut self, instruction: &Instruction, pool: &ConstantPool) {
        if let Instruction::Shuffle(shuffle) = instruction {
            shuffle.apply(&mut self.stack);
        } else if let Some(effect) = instruction.stack_effect(pool) {
            self.stack.truncate(self.stack.len().saturating_sub(effect.pops.into()));
            effect.result.into_iter().for_each(|kind| push(&mut self.stack, kind));
        }
        if let Instruction::Store(kind, local) = *instruction {
            let (before, rest) = self.locals.split_at_mut(local.into());
            if let Some(previous) = before.last_mut() {
                previous.take_if(|kind| kind.slots() == 2);
            }
            rest[usize::from(kind.slots()) - 1] = None;
            rest[0] = Some(kind);
        }
    }
}

/// The kinds at the entry of each reachable block.
#[derive(Clone, Debug)]
pub struct SlotKinds {
    entries: Vec<Option<FrameKinds>>,
}

impl SlotKinds {
    pub fn new(blocks: &Blocks, method: &Member, pool: &ConstantPool) -> Self {
        let mut this = Self { entries: vec![None; blocks.len()] };
        this.entries[0] = Some(FrameKinds::at_entry(method, blocks.code.max_locals));
        let mut pending = std::collections::BTreeSet::from([0]);
        while let Some(index) = pending.pop_first() {
            let Some(mut frame) = this.entries[index].clone() else { continue };
            let mut flow = |to: usize, locals: &[Option<Kind>], stack: &[Option<Kind>]| {
                let changed = match &mut this.entries[to] {
                    Some(known) => merge(&mut known.locals, locals) | merge(&mut known.stack, stack),
                    unseen => unseen.replace(FrameKinds { locals: locals.into(), stack: stack.into() }).is_none(),
                };
                if changed {
                    pending.insert(to);
                }
            };
            let handlers: SmallVec<usize, 4> = blocks.handler_blocks(index).collect();
            let mut locals_changed = true;
            for at in blocks.instructions(index) {
                if locals_changed {
                    handlers.iter().for_each(|&handler| flow(handler, &frame.locals, &[Some(Kind::Reference)]));
                }
                frame.step(&at.instruction, pool);
                locals_changed = matches!(at.instruction, Instruction::Store(..));
            }
            blocks.successors(index).into_iter().for_each(|next| flow(next, &frame.locals, &frame.stack));
        }
        this
    }

    /// The kinds at the entry of the block with this index, if it is reachable.
    pub fn at_entry(&self, block: usize) -> Option<&FrameKinds> {
        self.entries[block].as_ref()
    }

    /// The kinds just before the instruction at `bci`, if it is reachable.
    pub fn before(&self, blocks: &Blocks, pool: &ConstantPool, bci: Bci) -> Option<FrameKinds> {
        let index = blocks.index_at(bci);
        let mut frame = self.entries[index].clone()?;
        blocks.instructions(index).take_while(|at| at.bci < bci).for_each(|at| frame.step(&at.instruction, pool));
        Some(frame)
    }
}

//! Verification by type inference, for class files without stack maps.
//!
//! Subroutines are inlined first, so each copy is typed for its own caller. Return addresses are still
//! tracked: that proves that each `ret` goes where the inliner sent it.

use std::collections::BTreeSet;

use super::frame::Frame;
use super::rules::Locals;
use super::types::Type;
use super::{Fault, MAX_FRAME_SLOTS, TOO_COMPLEX, Verdict, Verifier, VerifyError, require};
use crate::flow::Blocks;
use crate::subroutines::{InlinedCode, Linkage, inline_subroutines};

/// The frame at the entry of each block, and the blocks whose frame has changed.
struct Entries<'a> {
    frames: Vec<Option<Frame<'a>>>,
    pending: BTreeSet<usize>,
    slots: usize,
}

impl<'a> Verifier<'_, 'a> {
    pub(super) fn infer(self) -> Result<(), VerifyError> {
        let inlined =
            inline_subroutines(&self.code, &self.file.pool).map_err(|it| self.report(Fault::new(it), true))?;
        let code = inlined.as_ref().map_or(self.code, InlinedCode::code);
        let Verifier { file, hierarchy, method, frame, .. } = self;
        let mut verifier = Verifier { file, hierarchy, method, code, bci: 0, frame };
        verifier.infer_code(inlined.as_ref()).map_err(|fault| verifier.report(fault, true))
    }

    fn infer_code(&mut self, inlined: Option<&InlinedCode>) -> Verdict {
        let blocks = Blocks::new(&self.code, &self.file.pool).map_err(Fault::new)?;
        self.check_caught_types()?;
        self.enter();
        let mut entries = Entries { frames: vec![None; blocks.len()], pending: BTreeSet::new(), slots: 0 };
        self.flow_into(&mut entries, 0, None, false)?;
        while let Some(index) = entries.pending.pop_first() {
            *self.frame = entries.frames[index].clone().unwrap_or_default();
            let flow_into_handlers = |this: &mut Self, entries: &mut Entries<'a>, was_this| {
                blocks.handlers(index).try_for_each(|handler| {
                    this.flow_into(entries, blocks.index_at(handler.target), Some(this.caught_type(handler)), was_this)
                })
            };
            let mut locals = Locals::Changed;
            for at in blocks.instructions(index) {
                self.bci = at.bci;
                if locals != Locals::Same {
                    flow_into_handlers(self, &mut entries, false)?;
                }
                locals = self.execute(&at.instruction)?;
                if let Locals::Constructed { was_this } = locals {
                    flow_into_handlers(self, &mut entries, was_this)?;
                }
                match inlined.and_then(|inlined| inlined.linkage_at(at.bci)) {
                    Some(Linkage::Call { returns_to }) => {
                        self.frame.stack.pop();
                        self.frame.stack.push(Type::ReturnAddress(returns_to));
                    }
                    Some(Linkage::Return { local }) => {
                        let expected = at.instruction.branch_target().map(Type::ReturnAddress);
                        require(Some(self.frame.local(local.into())) == expected, "Illegal return from subroutine")?;
                    }
                    None => {}
                }
            }
            blocks
                .successors(index)
                .into_iter()
                .try_for_each(|next| self.flow_into(&mut entries, next, None, false))?;
        }
        Ok(())
    }

    /// Merges the current frame into a block's; with `caught` as its stack, if given.
    fn flow_into(
        &mut self,
        entries: &mut Entries<'a>,
        block: usize,
        caught: Option<Type<'a>>,
        was_this: bool,
    ) -> Verdict {
        let frame = &*self.frame;
        let stack = caught.as_ref().map_or(&frame.stack[..], std::slice::from_ref);
        let this_is_uninitialized = frame.this_is_uninitialized || was_this;
        let Some(known) = &mut entries.frames[block] else {
            entries.slots += frame.locals.len() + stack.len();
            entries.frames[block] =
                Some(Frame { locals: frame.locals.clone(), stack: stack.into(), this_is_uninitialized });
            entries.pending.insert(block);
            return require(entries.slots <= MAX_FRAME_SLOTS, TOO_COMPLEX);
        };
        let mut changed = this_is_uninitialized && !std::mem::replace(&mut known.this_is_uninitialized, true);
        for (index, known) in known.locals.iter_mut().enumerate() {
            let merged = known.merge(frame.local(index), self.hierarchy)?;
            changed |= std::mem::replace(known, merged) != merged;
        }
        for (known, &incoming) in known.stack.iter_mut().zip(stack) {
            let merged = known.merge(incoming, self.hierarchy)?;
            require(merged != Type::Top, "Mismatched stack types")?;
            changed |= std::mem::replace(known, merged) != merged;
        }
        if changed {
            entries.pending.insert(block);
        }
        Ok(())
    }
}

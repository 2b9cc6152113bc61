//! Verification by type checking: one pass over the code, against the frames that the class file declares.

use super::frame::mismatch;
use super::rules::Locals;
use super::stack_map::{Declared, StackMap};
use super::types::Type;
use super::{Fault, Verdict, Verifier, VerifyError, require};
use crate::decode::decode;
use crate::instruction::{Bci, Instruction};

const STARTS_INSTRUCTION: u8 = 1;
const HAS_FRAME: u8 = 2;
const STARTS_RANGE: u8 = 4;

impl<'a> Verifier<'_, 'a> {
    pub(super) fn check(mut self) -> Result<(), VerifyError> {
        self.check_code().map_err(|fault| self.report(fault, false))
    }

    fn check_code(&mut self) -> Verdict {
        self.enter();
        let (bytecode, len) = (self.code.bytecode, self.code.bytecode.len());
        self.check_caught_types()?;
        // A `new` that is only an operand byte is never executed, so no value has its type.
        let map = self.read_stack_map(|bci| matches!(decode(bytecode, bci), Ok((Instruction::New(_), _))))?;
        let mut marks: smallvec::SmallVec<u8, 256> = std::iter::repeat_n(0, len + 1).collect();
        marks[len] = STARTS_INSTRUCTION;
        map.places().for_each(|bci| marks[usize::from(bci)] |= HAS_FRAME);
        self.code.handlers.iter().for_each(|handler| marks[usize::from(handler.start)] |= STARTS_RANGE);

        let (mut is_reached, mut locals) = (true, Locals::Same);
        while usize::from(self.bci) < len {
            let (instruction, next) = decode(bytecode, self.bci).map_err(Fault::new)?;
            let mark = marks[usize::from(self.bci)];
            marks[usize::from(self.bci)] |= STARTS_INSTRUCTION;
            match (mark & HAS_FRAME != 0).then(|| map.at(self.bci)).flatten() {
                Some(declared) => self.adopt(declared, is_reached)?,
                None => require(is_reached, "Expecting a stack map frame")?,
            }
            if mark != 0 || locals != Locals::Same {
                self.check_handlers(&map, self.frame.this_is_uninitialized)?;
            }
            locals = self.execute(&instruction)?;
            if let Locals::Constructed { was_this } = locals {
                self.check_handlers(&map, was_this || self.frame.this_is_uninitialized)?;
            }
            is_reached = instruction.falls_through();
            if !is_reached || instruction.branch_target().is_some() {
                instruction.targets().try_for_each(|target| self.check_jump(&map, target))?;
            }
            self.bci = next;
        }
        require(!is_reached, "Control flow falls through code end")?;

        let starts_instruction = |bci: Bci| marks[usize::from(bci)] & STARTS_INSTRUCTION != 0;
        require(map.places().all(starts_instruction), "StackMapTable error: bad offset")?;
        match self.code.handlers.iter().all(|it| [it.start, it.end, it.target].into_iter().all(starts_instruction)) {
            true => Ok(()),
            false => Err(Fault::malformed("Illegal exception table range")),
        }
    }

    fn adopt(&mut self, declared: Declared<'_, 'a>, is_reached: bool) -> Verdict {
        if is_reached {
            let problem = || "Instruction type does not match stack map".into();
            self.check_match(None, self.frame.this_is_uninitialized, declared, problem)?;
        }
        declared.locals.clone_into(&mut self.frame.locals);
        declared.stack.clone_into(&mut self.frame.stack);
        self.frame.this_is_uninitialized = declared.this_is_uninitialized;
        Ok(())
    }

    fn check_jump(&mut self, map: &StackMap<'a>, target: Bci) -> Verdict {
        let missing = || Fault::new(format!("Expecting a stackmap frame at branch target {target}"));
        let problem = || format!("Inconsistent stackmap frames at branch target {target}");
        self.check_match(None, self.frame.this_is_uninitialized, map.at(target).ok_or_else(missing)?, problem)
    }

    fn check_handlers(&mut self, map: &StackMap<'a>, this_is_uninitialized: bool) -> Verdict {
        let bci = self.bci;
        for handler in self.code.handlers.iter().filter(|handler| handler.covers(bci)) {
            let target = handler.target;
            let missing = || Fault::new(format!("Expecting a stackmap frame at branch target {target}"));
            let problem = || format!("Stack map does not match the one at exception handler {target}");
            let caught = Some(self.caught_type(handler));
            self.check_match(caught, this_is_uninitialized, map.at(target).ok_or_else(missing)?, problem)?;
        }
        Ok(())
    }

    /// Checks that the current frame is assignable to a declared one; with `caught` as its stack, if given.
    fn check_match(
        &mut self,
        caught: Option<Type<'a>>,
        this_is_uninitialized: bool,
        declared: Declared<'_, 'a>,
        problem: impl Fn() -> String,
    ) -> Verdict {
        let stack = caught.as_ref().map_or(&self.frame.stack[..], std::slice::from_ref);
        if stack.len() != declared.stack.len() {
            return Err(Fault::because(problem(), "Current frame's stack size doesn't match stackmap."));
        }
        for (part, slots, targets) in
            [("locals", &self.frame.locals[..], declared.locals), ("stack", stack, declared.stack)]
        {
            for (index, &target) in targets.iter().enumerate() {
                let found = slots.get(index).copied().unwrap_or(Type::Top);
                if !found.is_assignable_to(target, self.hierarchy)? {
                    return Err(mismatch(
                        &problem(),
                        found,
                        part,
                        index,
                        format!("{target} (stack map, {part}[{index}])"),
                    ));
                }
            }
        }
        match this_is_uninitialized && !declared.this_is_uninitialized {
            true => Err(Fault::because(problem(), "Current frame's flags are not assignable to stack map frame's.")),
            false => Ok(()),
        }
    }
}

//! The types of a method's locals and stack at one point, and the checked ways to use them.
//!
//! Invariant: a `Long` or `Double` is always followed by `High`, in locals and on the stack.

use std::fmt;

use super::types::Type;
use super::{Fault, Verdict, Verifier, require};
use crate::access;
use crate::descriptor::{Kind, MethodDescriptor};
use crate::instruction::Shuffle;

pub(super) const BAD_STACK: &str = "Bad type on operand stack";

#[derive(Clone, Debug, Default)]
pub(super) struct Frame<'a> {
    /// Those past the end are `Top`.
    pub locals: Vec<Type<'a>>,
    pub stack: Vec<Type<'a>>,
    /// A constructor has yet to call another.
    pub this_is_uninitialized: bool,
}

pub(super) fn push_slots<'a>(slots: &mut Vec<Type<'a>>, value: Type<'a>) {
    slots.push(value);
    if value.is_wide() {
        slots.push(Type::High);
    }
}

impl<'a> Frame<'a> {
    pub fn local(&self, index: usize) -> Type<'a> {
        self.locals.get(index).copied().unwrap_or(Type::Top)
    }

    /// Returns whether a local changed.
    pub fn replace(&mut self, old: Type<'a>, new: Type<'a>) -> bool {
        let replace_in = |slots: &mut [Type<'a>]| slots.iter_mut().filter(|it| **it == old).map(|it| *it = new).count();
        replace_in(&mut self.stack);
        replace_in(&mut self.locals) > 0
    }
}

impl fmt::Display for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "    flags: {{{} }}", if self.this_is_uninitialized { " flagThisUninit" } else { "" })?;
        for (title, slots) in [("locals", &self.locals), ("stack", &self.stack)] {
            let names = slots.iter().enumerate().map(|(index, slot)| match slot {
                Type::High if index > 0 => format!(" {}_{slot}", slots[index - 1]),
                _ => format!(" {slot}"),
            });
            writeln!(f, "    {title}: {{{} }}", names.collect::<Vec<_>>().join(","))?;
        }
        Ok(())
    }
}

#[cold]
pub(super) fn mismatch(problem: &str, found: Type, part: &str, index: usize, expected: impl fmt::Display) -> Fault {
    Fault::because(problem, format!("Type {found} (current frame, {part}[{index}]) is not assignable to {expected}"))
}

impl<'a> Verifier<'_, 'a> {
    /// Makes the frame that of the method's entry.
    pub(super) fn enter(&mut self) {
        let (this, frame) = (self.this_type(), &mut *self.frame);
        frame.locals.clear();
        frame.stack.clear();
        frame.this_is_uninitialized = self.method.name == b"<init>" && this != Type::OBJECT;
        if !self.method.is(access::STATIC) && self.method.name != b"<clinit>" {
            frame.locals.push(if frame.this_is_uninitialized { Type::UninitializedThis } else { this });
        }
        for parameter in MethodDescriptor::new(self.method.descriptor).parameters() {
            push_slots(&mut frame.locals, Type::of_descriptor(parameter));
        }
    }

    #[inline]
    pub(super) fn push(&mut self, value: Type<'a>) -> Verdict {
        push_slots(&mut self.frame.stack, value);
        self.check_depth()
    }

    #[inline]
    fn check_depth(&self) -> Verdict {
        match self.frame.stack.len() <= self.code.max_stack.into() {
            true => Ok(()),
            false => Err(Fault::because("Operand stack overflow", "Exceeded max stack size.")),
        }
    }

    /// The index of the slot that is this many from the top, counting from 1.
    #[inline]
    pub(super) fn below(&self, slots: usize) -> Verdict<usize> {
        let index = self.frame.stack.len().checked_sub(slots);
        index.ok_or_else(|| Fault::because("Operand stack underflow", "Attempt to pop empty stack."))
    }

    /// Checks the value at a stack index, and gives its own type.
    #[inline]
    pub(super) fn expect_at(&mut self, index: usize, expected: Type<'a>, problem: &str) -> Verdict<Type<'a>> {
        let found = self.frame.stack[index];
        match found.is_assignable_to(expected, self.hierarchy)? {
            true => Ok(found),
            false => Err(mismatch(problem, found, "stack", index, expected)),
        }
    }

    pub(super) fn pop(&mut self, expected: Type<'a>) -> Verdict<Type<'a>> {
        let index = self.below(1 + usize::from(expected.is_wide()))?;
        let found = self.expect_at(index, expected, BAD_STACK)?;
        self.frame.stack.truncate(index);
        Ok(found)
    }

    /// Pops one slot, of which `expected` describes what `accepts` accepts.
    pub(super) fn pop_if(&mut self, accepts: impl FnOnce(Type) -> bool, expected: &str) -> Verdict<Type<'a>> {
        let index = self.below(1)?;
        let found = self.frame.stack[index];
        if !accepts(found) {
            return Err(mismatch(BAD_STACK, found, "stack", index, expected));
        }
        self.frame.stack.truncate(index);
        Ok(found)
    }

    /// Pops a reference that may be uninitialized.
    pub(super) fn pop_reference(&mut self) -> Verdict<Type<'a>> {
        self.pop_if(|found| found.is_reference(), "reference type")
    }

    /// No shuffle may part the halves of a `long` or `double`.
    pub(super) fn shuffle(&mut self, shuffle: Shuffle) -> Verdict {
        let (popped, pushed) = shuffle.permutation();
        let base = self.below(popped)?;
        for (slot, &found) in self.frame.stack[base..].iter().enumerate() {
            let is_parted = || {
                let follows_low = |at: usize| at > 0 && usize::from(pushed[at - 1]) + 1 == slot;
                slot == 0 || (0..pushed.len()).any(|at| usize::from(pushed[at]) == slot && !follows_low(at))
            };
            if found == Type::Top || found == Type::High && is_parted() {
                return Err(mismatch(BAD_STACK, found, "stack", base + slot, "category1 type"));
            }
        }
        shuffle.apply(&mut self.frame.stack);
        self.check_depth()
    }

    fn check_local(&self, local: u16, kind: Kind, problem: &str) -> Verdict<usize> {
        let end = usize::from(local) + usize::from(kind.slots());
        require(end <= self.code.max_locals.into(), problem).map(|()| end)
    }

    pub(super) fn load(&mut self, kind: Kind, local: u16) -> Verdict<Type<'a>> {
        self.check_local(local, kind, "Illegal local variable number")?;
        let (found, problem) = (self.frame.local(local.into()), "Bad local variable type");
        match kind {
            Kind::Reference if found.is_reference() => Ok(found),
            Kind::Reference => Err(mismatch(problem, found, "locals", local.into(), "reference type")),
            _ if found == Type::of_kind(kind) => Ok(found),
            _ => Err(mismatch(problem, found, "locals", local.into(), Type::of_kind(kind))),
        }
    }

    pub(super) fn store(&mut self, kind: Kind, local: u16) -> Verdict {
        let value = match kind {
            Kind::Reference => {
                self.pop_if(|it| it.is_reference() || matches!(it, Type::ReturnAddress(_)), "reference type")?
            }
            _ => self.pop(Type::of_kind(kind))?,
        };
        let (start, end) = (usize::from(local), self.check_local(local, kind, "Local variable table overflow")?);
        let locals = &mut self.frame.locals;
        locals.resize(end.max(locals.len()), Type::Top);
        if start > 0 && locals[start - 1].is_wide() {
            locals[start - 1] = Type::Top;
        }
        if locals[end - 1].is_wide() {
            locals[end] = Type::Top;
        }
        locals[end - 1] = Type::High;
        locals[start] = value;
        Ok(())
    }
}

//! Quickening: giving an operation whose reference is resolved its operands and its real handler.

use rjit_classfile::{Bci, Instruction, InvokeKind};

use super::op::{B, Handler, Op, X};
use super::translation::Translation;
use super::{invoke, memory};
use crate::link::resolve::{Call, FieldUse};
use crate::{Class, Field, Method, Thread};

#[derive(Clone, Copy)]
pub(super) struct Quickening {
    pub handler: Handler,
    /// Fields of the operation, and their values.
    pub first: (usize, u32),
    pub second: Option<(usize, u32)>,
}

impl Quickening {
    pub fn new(handler: Handler, operand: u32) -> Self {
        Self { handler, first: (B, operand), second: None }
    }

    pub fn of_field(field: &Field, usage: FieldUse) -> Self {
        let second = usage.is_static.then(|| (X, field.class().mirror_root().address()));
        Self { second, ..Self::new(memory::field_access(field, usage.is_put), field.offset()) }
    }

    pub fn of_call(call: &Call, is_profiled: bool) -> Self {
        let (handler, target) = invoke::choose(call, is_profiled);
        Self { handler, first: (invoke::TARGET, target), second: call.appendix.map(|it| (invoke::EXTRA, it.address())) }
    }

    pub fn of_new(class: &Class) -> Self {
        Self::new(memory::allocate::<false>, class.address())
    }

    pub fn of_type_test(instruction: &Instruction, target: &Class, is_profiled: bool) -> Self {
        Self::new(memory::type_test(matches!(instruction, Instruction::CheckCast(_)), is_profiled), target.address())
    }

    /// Writes the operands, and if `is_lasting` the handler.
    ///
    /// # Safety
    /// `op` was translated from the instruction that this was made for.
    pub unsafe fn apply(self, op: Op, is_lasting: bool) {
        // SAFETY: passed on from the caller.
        unsafe {
            std::iter::once(self.first).chain(self.second).for_each(|(field, value)| op.set_word(field, value));
            if is_lasting {
                op.set_handler(self.handler);
            }
        }
    }
}

/// Whether code of `user` may from now on use `class` without asking for its initialization.
pub(super) fn is_ready(class: &Class, user: &Method) -> bool {
    // No thread but the initializing one gets into a class's static methods before it is done.
    class.is_initialized() || user.is_static() && user.class() == class
}

/// An operation that names a class or a member.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub offset: u32,
    pub bci: Bci,
    pub pool_index: u16,
}

impl Translation {
    /// Quickens one of its own sites before it has run, if the program could not tell.
    pub(super) fn quicken_quietly(&self, thread: &mut Thread, site: Site) -> Option<()> {
        let (method, class, index) = (self.method, self.method.class(), site.pool_index);
        // Resolving an array class would make it.
        let named = class.pool().class_name(index).or_else(|| Some(class.pool().member(index)?.class_name));
        named.filter(|name| !name.starts_with(b"["))?;
        let (instruction, _) = rjit_classfile::decode(self.bytecode, site.bci).ok()?;
        let quickening = match instruction {
            Instruction::Invoke(kind, _) => {
                let call = method.resolve_call_quietly(thread, kind, index)?;
                (kind != InvokeKind::Static || is_ready(call.method.class(), method))
                    .then(|| Quickening::of_call(&call, self.style.is_profiled))
            }
            Instruction::New(_) => {
                let made = class.resolve_class_quietly(thread, index)?;
                (made.is_instantiable() && !made.is_mirror_class() && is_ready(made, method))
                    .then(|| Quickening::of_new(made))
            }
            Instruction::CheckCast(_) | Instruction::InstanceOf(_) => {
                let target = class.resolve_class_quietly(thread, index)?;
                Some(Quickening::of_type_test(&instruction, target, self.style.is_profiled))
            }
            _ => {
                let (usage, _) = FieldUse::of(&instruction)?;
                let field = method.resolve_field_quietly(thread, index, usage)?;
                (!usage.is_static || is_ready(field.class(), method)).then(|| Quickening::of_field(field, usage))
            }
        }?;
        // SAFETY: the translator noted this operation for the instruction at the site.
        unsafe { quickening.apply(self.first_op().plus(site.offset as usize), true) };
        Some(())
    }
}

//! Frame states: what the interpreter needs to take over.

use rjit_abi::frames::Resume;

use super::{Access, StateId, Value};
use crate::vm::{At, ClassId};

/// The state of one Java method.
#[derive(Clone, Debug)]
pub struct State {
    pub at: At,
    pub resume: Resume,
    /// The call that this method is inlined into.
    pub caller: Option<StateId>,
    /// The locals, then the stack, then the locked objects.
    pub slots: Vec<Value>,
    pub locals: u16,
    pub stack: u16,
    /// A bit for each of this scope's locks that was left out because an earlier one is of the same object.
    pub nested_locks: u16,
    /// Whether this scope or an outer one has a handler here or holds a lock.
    pub catches: bool,
    /// The objects that deoptimization must make, for this scope and the outer ones.
    pub removed: Vec<Removed>,
}

/// An object that escape analysis removed, as it is at one state.
#[derive(Clone, Debug, PartialEq)]
pub struct Removed {
    /// The `Op::Virtual` that stands for it.
    pub name: Value,
    pub class: ClassId,
    pub length: u16,
    pub is_cached_box: bool,
    /// Those that are not zero. An element's index is folded into its offset.
    pub fields: Vec<(Access, Value)>,
    /// `[flag, object]`: where the `int` flag is 0, it is that object after all, or null.
    pub unless: Option<[Value; 2]>,
}

impl State {
    /// A site can say of only this many locks that they were left out.
    pub const MAX_ELIDED_LOCKS: usize = 16;

    pub fn locks(&self) -> &[Value] {
        &self.slots[usize::from(self.locals + self.stack)..]
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        let removed = self.removed.iter();
        let parts = removed.flat_map(|it| it.fields.iter().map(|field| field.1).chain(it.unless.into_iter().flatten()));
        self.slots.iter().copied().chain(parts)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let parts = self
            .removed
            .iter_mut()
            .flat_map(|it| it.fields.iter_mut().map(|field| &mut field.1).chain(it.unless.iter_mut().flatten()));
        self.slots.iter_mut().chain(parts)
    }
}

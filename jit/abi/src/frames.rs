//! What the runtime knows about a compiled frame stopped at a call.
//!
//! At each such site, every live reference and every value of the frame state is a constant or lies in
//! a frame slot. So collecting, deoptimizing and listing locks read the frame from outside, and the
//! code needs no path of its own for them. After a site, compiled code reloads references from their slots.
//!
//! Methods, classes and object constants are indices into tables that are bound at installation.

use serde::{Deserialize, Serialize};

/// The 8 bytes at `frame pointer - 8 * n`. A 32-bit value lies in the low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FrameSlot(pub u16);

/// A run of entries in one of [`FrameTable`]'s arrays. Runs may be shared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    pub start: u32,
    pub len: u32,
}

impl Run {
    pub fn of<T>(self, entries: &[T]) -> &[T] {
        &entries[self.start as usize..][..self.len as usize]
    }
}

/// Where one local, stack entry, lock or field gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    /// Zero or null; also a dead local, and the second slot of a `long` or `double`.
    Zero,
    SmallInt(i16),
    /// An index into [`FrameTable::constants`].
    Constant(u16),
    Primitive(FrameSlot),
    Reference(FrameSlot),
    /// An index into the code's object constants.
    Object(u16),
    /// An index into the site's removed objects.
    Removed(u16),
}

/// The state of one Java method within a compiled frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    /// The scope that this one is inlined into. That one is stopped in its call, arguments popped.
    pub caller: Option<u32>,
    pub method: u16,
    pub bci: u16,
    /// The start, in [`FrameTable::locations`], of the locals, then the stack, then the locked objects
    /// (outermost first, starting with a synchronized method's own).
    pub locations: u32,
    /// Locals past this count are dead.
    pub locals: u16,
    pub stack: u16,
    pub locks: u16,
}

/// An allocation that the compiler removed, and that deoptimization must make after all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RemovedObject {
    pub class: u16,
    /// Unused unless the class is an array class.
    pub length: u16,
    /// In [`FrameTable::fields`].
    pub fields: Run,
    /// It stands for `valueOf` of its one field, so a value in that box class's cache gives the cached object.
    pub is_cached_box: bool,
    /// A flag and a reference. Where the flag's 32 bits are zero, nothing is made: it is that object, or null.
    pub unless: Option<[Location; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RemovedField {
    pub offset: u16,
    /// 1, 2, 4 or 8; a reference takes 4, and is known by its location.
    pub size: u8,
    pub value: Location,
}

/// How the interpreter continues the innermost scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Resume {
    /// The state is the one before the bytecode, which runs again. A helper's result is dropped.
    Before,
    /// The bytecode's operands are popped. A call's result is pushed, and the next bytecode runs.
    After,
    /// The state is the method's entry: a synchronized method has yet to take its lock.
    Entry,
}

/// What happens to the frame when the call throws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum OnThrow {
    /// No scope has a handler here or holds a lock.
    Unwind,
    /// The interpreter finds the handler. [`Reason::Threw`] is recorded for each scope.
    Deoptimize,
    /// Continue at this code offset, with the stack pointer [`FrameTable::frame_size`] below the frame pointer.
    Land(u32),
}

/// Why code went back to the interpreter. It is recorded for the bytecode, so that the next
/// compilation does not make the same bet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    /// A path that the profile never saw.
    Unreached,
    /// A constant that was not resolved, or a class that was not initialized.
    Unresolved,
    NullCheck,
    BoundsCheck,
    ZeroDivisor,
    /// A failed cast or array store.
    CastCheck,
    /// A class that the type profile did not predict.
    TypeProfile,
    /// A check that was moved out of a loop.
    LoopPredicate,
    /// The same for a bounds check that only some iterations make.
    OccasionalCheck,
    /// An intrinsic met a case that it does not cover.
    Intrinsic,
    /// An exception was thrown by this bytecode or came out of its call. The interpreter records it too.
    Threw,
    /// The side of a branch that was compiled as rare keeps running.
    Underestimated,
    /// One of several bets that share an exit. The profile learns which when the interpreter gets there.
    Shared,
    /// `-XX:+StressDeopt`. Nothing is recorded, and the code stays.
    Stress,
}

/// The bet that a call of `Stub::Deoptimize` lost. It may belong to a later bytecode than the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trap {
    pub reason: Reason,
    pub method: u16,
    pub bci: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The code offset that the call returns to.
    pub return_offset: u32,
    /// The innermost scope.
    pub scope: u32,
    /// In [`FrameTable::references`]: each slot that holds a live reference, once, the state's included.
    pub references: Run,
    /// In [`FrameTable::removed`].
    pub removed: Run,
    /// Bit `n` is set when the compiler left out the `n`th lock, counting from the outermost scope's
    /// first. Deoptimization takes those. Later locks than the 16th are never left out.
    pub elided_locks: u16,
    pub resume: Resume,
    pub on_throw: OnThrow,
    pub trap: Option<Trap>,
}

/// The sites of one compiled method.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrameTable {
    /// Bytes from the frame pointer down to the stack pointer.
    pub frame_size: u32,
    /// Sorted by return offset.
    pub sites: Vec<Site>,
    pub scopes: Vec<Scope>,
    pub locations: Vec<Location>,
    pub references: Vec<FrameSlot>,
    pub constants: Vec<u64>,
    pub removed: Vec<RemovedObject>,
    pub fields: Vec<RemovedField>,
}

impl FrameTable {
    /// The scopes of a site, innermost first.
    pub fn scopes_of(&self, site: &Site) -> impl Iterator<Item = &Scope> {
        let at = |index: u32| &self.scopes[index as usize];
        std::iter::successors(Some(at(site.scope)), move |scope| scope.caller.map(at))
    }

    /// A scope's locals, stack and locked objects.
    pub fn state_of(&self, scope: &Scope) -> [&[Location]; 3] {
        let (locals, rest) = self.locations[scope.locations as usize..].split_at(scope.locals.into());
        let (stack, rest) = rest.split_at(scope.stack.into());
        [locals, stack, &rest[..scope.locks.into()]]
    }
}

//! What a debugger wants of one thread. Others change it only while the thread is stopped.

use rjit_classfile::{Bci, JavaType};

use crate::stack::Frame;
use crate::{Global, Thread, Value};

/// The bits of a thread's interests. Each probe names those that concern it.
pub mod interest {
    pub const STEPS: u16 = 1;
    pub const ENTRIES: u16 = 2;
    pub const EXITS: u16 = 4;
    pub const FIELDS: u16 = 8;
    pub const EXCEPTIONS: u16 = 16;
    /// The exits of some frames that exist already. Newer ones may still run compiled code.
    pub const OLD_EXITS: u16 = 32;
    /// An order waits for the next probe.
    pub(crate) const ORDER: u16 = 64;
    /// Those that keep the thread out of compiled code.
    pub(crate) const INTERPRETING: u16 = STEPS | ENTRIES | EXITS | FIELDS | ORDER;
}

/// A value that any thread may hold for any time.
pub enum Kept {
    /// A primitive or null, as a slot holds it.
    Bits(JavaType, u64),
    Object(Global),
}

impl Kept {
    pub fn new(thread: &Thread, java_type: JavaType, value: Value) -> Self {
        match value {
            Value::Object(Some(object)) => Self::Object(Global::new(object.get(thread))),
            _ => Self::Bits(java_type, value.to_slot(thread)),
        }
    }

    pub fn value(&self, thread: &Thread) -> Value {
        match *self {
            Self::Bits(JavaType::Reference, _) => Value::NULL,
            // SAFETY: the type is primitive.
            Self::Bits(java_type, bits) => unsafe { Value::from_slot(thread, java_type, bits) },
            Self::Object(ref object) => thread.handle(object.get(thread)).into(),
        }
    }

    pub(crate) fn to_slot(&self, thread: &Thread) -> u64 {
        match self {
            Self::Bits(_, bits) => *bits,
            Self::Object(object) => object.get(thread).address() as u64,
        }
    }
}

/// What a frame is to do in place of its next bytecode.
pub(crate) enum Order {
    Return(Kept),
    Throw(Global),
    /// Vanish, and have the caller repeat its call at `bci`. The arguments go with their slots.
    Drop {
        bci: Bci,
        arguments: Vec<(u16, Kept)>,
    },
    /// The caller's part of that.
    Repeat {
        bci: Bci,
        arguments: Vec<(u16, Kept)>,
    },
}

/// A new value for a local of a compiled frame, which gets it when it deoptimizes.
pub(crate) struct Assignment {
    pub frame_pointer: usize,
    /// Counted from the innermost.
    pub scope: usize,
    pub slot: u16,
    pub value: Kept,
}

#[derive(Default)]
pub(crate) struct Watch {
    pub interests: u16,
    /// Set while an instruction is being resolved, which is no step of the program.
    pub hides_steps: bool,
    /// The [height](Thread::height) of the newest frame that [`interest::OLD_EXITS`] is about.
    pub watched_height: usize,
    /// The exception that is on its way, once its throw has been reported. A root.
    pub reported_exception: usize,
    /// With the height of the frame that it is for.
    pub order: Option<(usize, Order)>,
    pub assignments: Vec<Assignment>,
}

impl Watch {
    #[inline(always)]
    pub fn wants(&self, interests: u16) -> bool {
        self.interests & interests != 0
    }

    /// Whether compiled frames that the thread has, or is given, must deoptimize.
    pub fn needs_interpreted_frames(&self) -> bool {
        self.wants(interest::INTERPRETING | interest::OLD_EXITS)
    }

    /// Whether something here is about frames on this very stack, which must then not move.
    pub fn pins_frames(&self) -> bool {
        self.order.is_some() || !self.assignments.is_empty()
    }
}

impl Thread {
    pub fn set_interests(&mut self, interests: u16, watched_height: usize) {
        self.watch.interests = interests | self.watch.interests & interest::ORDER;
        self.watch.watched_height = watched_height;
        if self.watch.needs_interpreted_frames() {
            let frames: Vec<_> = self.frames().collect();
            for frame in frames {
                if let Frame::Compiled(frame) = frame {
                    frame.patch(self);
                }
            }
        }
    }

    pub(crate) fn set_order(&mut self, order: Option<(usize, Order)>) {
        let others = self.watch.interests & !interest::ORDER;
        self.watch.interests = if order.is_some() { interest::ORDER } else { 0 };
        self.watch.order = order;
        self.set_interests(others, self.watch.watched_height);
    }

    /// Whether the newest frame must not move to compiled code.
    #[inline]
    pub(crate) fn must_interpret_newest(&self) -> bool {
        self.watch.wants(interest::INTERPRETING)
            || self.watch.wants(interest::OLD_EXITS) && self.height() <= self.watch.watched_height
    }

    /// Applies the assignments for one scope of a frame that is deoptimizing.
    pub(crate) fn assign_locals(&mut self, frame_pointer: usize, scope: usize, locals: &mut [u64]) {
        let is_due = |it: &mut Assignment| (it.frame_pointer, it.scope) == (frame_pointer, scope);
        for due in self.watch.assignments.extract_if(.., is_due).collect::<Vec<_>>() {
            locals[usize::from(due.slot)] = due.value.to_slot(self);
        }
    }
}

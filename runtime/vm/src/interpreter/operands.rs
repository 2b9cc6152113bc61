//! The operand stack at translation time.
//!
//! Each position of the stack has a slot of its own, but a value that is a constant or a copy is not
//! moved there until it must be. Between blocks every value is in its own slot.
//!
//! Invariant: an operand names a local, or the own slot of a position at or below it that holds itself.

use rjit_classfile::{Kind, Shuffle};

use super::emit::Emitter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Slot(u16),
    /// The bits of a value, or null.
    Constant(i64),
    /// The second half of a `long` or `double`.
    Filler,
}

pub(super) struct Operands {
    pub stack: Vec<Operand>,
    max_locals: u16,
}

impl Operands {
    pub fn new(max_locals: u16, max_stack: u16) -> Self {
        Self { stack: Vec::with_capacity(usize::from(max_stack) + 2), max_locals }
    }

    fn own_slot(&self, position: usize) -> u16 {
        self.max_locals + position as u16
    }

    /// The slot of the next value to be pushed.
    pub fn free_slot(&self) -> u16 {
        self.own_slot(self.stack.len())
    }

    pub fn reset(&mut self, depth: u16) {
        self.stack.clear();
        self.stack.extend((0..depth).map(|position| Operand::Slot(self.max_locals + position)));
    }

    #[inline]
    pub fn push(&mut self, operand: Operand, slots: u16) {
        let depth = self.stack.len() + usize::from(slots);
        self.stack.extend([operand, Operand::Filler]);
        self.stack.truncate(depth);
    }

    #[inline]
    pub fn pop(&mut self, kind: Kind) -> Operand {
        let position = self.stack.len() - usize::from(kind.slots());
        let operand = self.stack[position];
        self.stack.truncate(position);
        operand
    }

    /// Pops a value, and gives a slot that holds it.
    #[inline]
    pub fn pop_slot(&mut self, out: &mut Emitter, kind: Kind) -> u16 {
        let operand = self.pop(kind);
        self.in_slot(out, operand, self.stack.len())
    }

    /// A slot that holds an operand which was popped from `position`.
    #[inline]
    pub fn in_slot(&self, out: &mut Emitter, operand: Operand, position: usize) -> u16 {
        match operand {
            Operand::Slot(slot) => return slot,
            Operand::Constant(value) => out.constant(self.own_slot(position), value),
            Operand::Filler => {}
        }
        self.own_slot(position)
    }

    pub fn store(out: &mut Emitter, slot: u16, operand: Operand) {
        match operand {
            Operand::Slot(source) => out.copy(slot, source),
            Operand::Constant(value) => out.constant(slot, value),
            Operand::Filler => {}
        }
    }

    /// Moves the operands that `needs_move` picks to their own slots.
    pub fn settle(&mut self, out: &mut Emitter, from: usize, needs_move: impl Fn(Operand) -> bool) {
        for position in from..self.stack.len() {
            let (operand, own) = (self.stack[position], self.own_slot(position));
            if operand != Operand::Slot(own) && operand != Operand::Filler && needs_move(operand) {
                Self::store(out, own, operand);
                self.stack[position] = Operand::Slot(own);
            }
        }
    }

    pub fn settle_all(&mut self, out: &mut Emitter) {
        self.settle(out, 0, |_| true);
    }

    pub fn shuffle(&mut self, out: &mut Emitter, shuffle: Shuffle) {
        if let (Shuffle::Dup, Some(&top)) = (shuffle, self.stack.last()) {
            return self.stack.push(top);
        }
        let (pops, order) = shuffle.permutation();
        let base = self.stack.len() - pops;
        let is_in_reach = |operand: &Operand| matches!(*operand, Operand::Slot(slot) if slot >= self.own_slot(base));
        let keeps_places = order.iter().take(pops).zip(0..).all(|(&source, place)| source == place);
        if keeps_places || !self.stack[base..].iter().any(is_in_reach) {
            shuffle.apply(&mut self.stack).expect("the stack's depth was checked");
            return;
        }
        // A swap is a `dup_x1` and a `pop`. Copying from the top down saves each value before it is overwritten.
        let steps = if shuffle == Shuffle::Swap { Shuffle::DupX1.permutation().1 } else { order };
        self.settle(out, base, |_| true);
        let mut values = self.stack.split_off(base);
        self.stack.resize(base + steps.len(), Operand::Filler);
        for (place, &source) in steps.iter().enumerate().rev() {
            let (value, own) = (&mut values[usize::from(source)], self.own_slot(base + place));
            Self::store(out, own, *value);
            if *value != Operand::Filler {
                *value = Operand::Slot(own);
            }
            self.stack[base + place] = *value;
        }
        self.stack.truncate(base + order.len());
    }
}

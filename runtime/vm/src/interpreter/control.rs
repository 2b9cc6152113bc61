//! Handlers that branch, loop, switch and return.

use std::sync::atomic::Ordering::Relaxed;

use rjit_abi::layout::profile;
use rjit_classfile::{Condition, JavaType, Kind};

use super::frame::InterpretedFrame;
use super::invoke::RESULT_FROM_END;
use super::op::{A, B, Bits, Handler, WIDE, X, Y, cell, count, handlers, second};
use super::slow;

/// The outcomes of comparing two values, as bits of the set for which a branch is taken.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

#[inline(always)]
fn is_among<T: PartialOrd, const OUTCOMES: u8>(a: T, b: T) -> bool {
    let is_inverted = OUTCOMES & UNORDERED != 0;
    let holds = match if is_inverted { !OUTCOMES & (LESS | EQUAL | GREATER) } else { OUTCOMES } {
        LESS => a < b,
        EQUAL => a == b,
        GREATER => a > b,
        outcomes if outcomes == LESS | EQUAL => a <= b,
        _ => a >= b,
    };
    holds != is_inverted
}

handlers! {
    pub(super) fn goto(op, slots, thread, shift) {
        next!(op.target(B))
    }

    fn branch[T: Bits + PartialOrd, const OUTCOMES: u8, const IMMEDIATE: bool, const PROFILED: bool](op, slots, thread, shift) {
        if is_among::<T, OUTCOMES>(slots.get(op.half(A)), second::<T, IMMEDIATE>(op, slots)) {
            if PROFILED {
                count(cell(op.word(Y), profile::TAKEN), 1);
            }
            // A conditional move instead would make every later operation wait for the comparison.
            std::arch::asm!("", options(nomem, nostack, preserves_flags));
            next!(op.target(X))
        }
        if PROFILED {
            count(cell(op.word(Y), profile::NOT_TAKEN), 1);
        }
        next!(op.plus(WIDE))
    }

    /// `dst` is the depth of the operand stack, and `y` the profile. With `INCREMENTS`, adds `b` to `a` first.
    fn back_edge[const INCREMENTS: bool, const PROFILED: bool](op, slots, thread, shift) {
        if INCREMENTS {
            slots.set(op.half(A), slots.get::<i32>(op.half(A)).wrapping_add(op.word(B) as i32));
        }
        if PROFILED {
            count(cell(op.word(Y), profile::BACK_EDGES), 1);
            if count(cell(op.word(Y), profile::BUDGET), -1) < 0 {
                hand_to!(slow::loop_budget_spent)
            }
        }
        if thread.poll.load(Relaxed) != 0 {
            hand_to!(slow::poll_in_loop)
        }
        next!(op.target(X))
    }

    /// `b` is the profile.
    pub(super) fn count_entry(op, slots, thread, shift) {
        count(cell(op.word(B), profile::INVOCATIONS), 1);
        if count(cell(op.word(B), profile::BUDGET), -1) < 0 {
            hand_to!(slow::entry_budget_spent)
        }
        next!(op.plus(super::op::NARROW))
    }

    /// `b` is the number of cases, and `x` a table's first key.
    fn switch[const IS_TABLE: bool, const PROFILED: bool](op, slots, thread, shift) {
        let (key, cases) = (slots.get::<i32>(op.half(A)), op.word(B) as usize);
        let case = if IS_TABLE {
            Some(key.wrapping_sub(op.word(X) as i32) as u32 as usize).filter(|&index| index < cases)
        } else {
            std::slice::from_raw_parts(op.plus(WIDE + 4 * (cases + 1)).0.cast::<i32>(), cases).binary_search(&key).ok()
        };
        let entry = case.map_or(0, |index| index + 1);
        if PROFILED {
            count(cell(op.word(Y), entry as u32), 1);
        }
        next!(op.target(WIDE + 4 * entry))
    }

    /// Returns `b`, cut to `BITS` bits and extended as `SIGNED` says.
    fn leave[const BITS: u32, const SIGNED: bool, const IMMEDIATE: bool](op, slots, thread, shift) {
        let value = second::<u64, IMMEDIATE>(op, slots) << (64 - BITS);
        let value = if SIGNED { ((value as i64) >> (64 - BITS)) as u64 } else { value >> (64 - BITS) };
        let caller = InterpretedFrame::at(op, slots).caller();
        let (end, slots) = (caller.end_of_call(), caller.slots);
        slots.set(end.plus(RESULT_FROM_END.wrapping_neg()).half(0), value);
        end.handler()(end, slots, thread, shift)
    }
}

/// A branch's test.
pub(super) struct Comparison {
    pub kind: Kind,
    pub condition: Condition,
    /// For floats, what the comparison gives for NaN.
    pub unordered: i8,
}

impl Comparison {
    pub fn handler(&self, is_constant: bool, is_profiled: bool) -> Handler {
        let outcomes =
            [(-1, LESS), (0, EQUAL), (1, GREATER)].into_iter().filter(|&(order, _)| self.condition.holds(order, 0));
        let is_float = matches!(self.kind, Kind::Float | Kind::Double);
        // "Not equal" is always written as the opposite of "equal".
        let is_inverted =
            if is_float { self.condition.holds(self.unordered, 0) } else { self.condition == Condition::Ne };
        let outcomes = outcomes.map(|(_, bit)| bit).sum::<u8>() | if is_inverted { UNORDERED } else { 0 };
        macro_rules! choose {
            ($type:ty, $immediate:literal, $($outcomes:literal)*) => {
                match (outcomes, is_profiled) {
                    $(($outcomes, true) => branch::<$type, $outcomes, $immediate, true> as Handler,
                    ($outcomes, false) => branch::<$type, $outcomes, $immediate, false>,)*
                    _ => unreachable!("no condition has these outcomes"),
                }
            };
        }
        match (self.kind, is_constant) {
            (Kind::Int, true) => choose!(i32, true, 1 2 3 4 6 13),
            (Kind::Int, false) => choose!(i32, false, 1 2 3 4 6 13),
            (Kind::Long | Kind::Reference, true) => choose!(i64, true, 1 2 3 4 6 13),
            (Kind::Long | Kind::Reference, false) => choose!(i64, false, 1 2 3 4 6 13),
            (Kind::Float, _) => choose!(f32, false, 1 2 3 4 6 9 11 12 13 14),
            (Kind::Double, _) => choose!(f64, false, 1 2 3 4 6 9 11 12 13 14),
        }
    }
}

/// One of the four forms of a handler with two switches, which come after any other parameters.
macro_rules! by_flags {
    ($handler:ident $(<$($parameter:tt),*>)?, $first:expr, $second:expr) => {
        match ($first, $second) {
            (true, true) => $handler::<$($($parameter,)*)? true, true> as Handler,
            (true, false) => $handler::<$($($parameter,)*)? true, false>,
            (false, true) => $handler::<$($($parameter,)*)? false, true>,
            (false, false) => $handler::<$($($parameter,)*)? false, false>,
        }
    };
}

pub(super) use by_flags;

pub(super) fn back_edge_handler(increments: bool, is_profiled: bool) -> Handler {
    by_flags!(back_edge, increments, is_profiled)
}

pub(super) fn switch_handler(is_table: bool, is_profiled: bool) -> Handler {
    by_flags!(switch, is_table, is_profiled)
}

pub(super) fn return_handler(result: JavaType, is_constant: bool) -> Handler {
    match result {
        JavaType::Boolean => by_flags!(leave<1>, false, is_constant),
        JavaType::Byte => by_flags!(leave<8>, true, is_constant),
        JavaType::Char | JavaType::Short => by_flags!(leave<16>, result == JavaType::Short, is_constant),
        _ => by_flags!(leave<64>, false, is_constant),
    }
}

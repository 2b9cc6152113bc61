//! The format of operations, and what every handler is made of.
//!
//! An operation is a handler's address and then `dst: u16, a: u16, b: u32`; a wide one adds `x: u32,
//! y: u32`. `dst` and `a` are slots, and `b` is a slot or a constant. Calls and switches are longer.
//!
//! Handlers trust their operands. That is sound because the translator and [`super::slow`] are the only
//! writers, for bytecode that is verified or belongs to the class library. An operation that starts out
//! unresolved gets its operands first and its handler last, and racing threads write the same values.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::Thread;

pub(super) const NARROW: usize = 16;
pub(super) const WIDE: usize = 24;

/// Why handlers came back. The stub acts on the first four, and the activation's loop on the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Exit {
    /// Call the compiled code that the thread's registers describe; the result is no float.
    Call,
    CallForFloat,
    /// The activation is over, with a result or with a pending exception.
    Return,
    Throw,
    /// Go on at the top frame's operation.
    Continue,
    /// The same, but with the stack's `substitute` as its handler.
    Substitute,
    /// Find a handler for the pending exception.
    Raise,
}

/// The last argument is the heap's shift, which thereby stays in a register.
pub(super) type Handler = unsafe extern "C" fn(Op, Slots, &mut Thread, u32) -> Exit;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Op(pub *const u8);

pub(super) const DST: usize = 8;
pub(super) const A: usize = 10;
pub(super) const B: usize = 12;
pub(super) const X: usize = 16;
pub(super) const Y: usize = 20;

/// # Safety
/// For all of these: the operation has the field.
impl Op {
    #[inline(always)]
    pub unsafe fn half(self, offset: usize) -> usize {
        // SAFETY: passed on from the caller.
        unsafe { *self.0.add(offset).cast::<u16>() }.into()
    }

    #[inline(always)]
    pub unsafe fn word(self, offset: usize) -> u32 {
        // SAFETY: passed on from the caller.
        unsafe { *self.0.add(offset).cast::<u32>() }
    }

    #[inline(always)]
    pub unsafe fn handler(self) -> Handler {
        // SAFETY: every operation starts with a handler.
        unsafe { std::mem::transmute::<usize, Handler>((*self.0.cast::<AtomicUsize>()).load(Acquire)) }
    }

    pub unsafe fn set_word(self, offset: usize, value: u32) {
        // SAFETY: passed on from the caller.
        unsafe { &*self.0.add(offset).cast::<AtomicU32>() }.store(value, Relaxed);
    }

    pub unsafe fn set_handler(self, handler: Handler) {
        // SAFETY: as in `handler`.
        unsafe { &*self.0.cast::<AtomicUsize>() }.store(handler as usize, Release);
    }

    #[inline(always)]
    pub fn plus(self, bytes: usize) -> Op {
        Op(self.0.wrapping_add(bytes))
    }

    /// The target of the jump whose distance is at `offset`.
    #[inline(always)]
    pub unsafe fn target(self, offset: usize) -> Op {
        // SAFETY: passed on from the caller.
        Op(self.0.wrapping_offset(unsafe { self.word(offset) } as i32 as isize))
    }
}

/// A frame's locals, then its operand stack. Slots are always written whole, so that a later load of
/// any width is forwarded from the store; the upper half of a 32-bit value means nothing.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Slots(pub *mut u64);

/// # Safety
/// For both: the frame has the slot.
impl Slots {
    #[inline(always)]
    pub unsafe fn get<T: Bits>(self, slot: usize) -> T {
        // SAFETY: passed on from the caller.
        T::from_slot(unsafe { *self.0.add(slot) })
    }

    #[inline(always)]
    pub unsafe fn set<T: Bits>(self, slot: usize, value: T) {
        // SAFETY: passed on from the caller.
        unsafe { *self.0.add(slot) = value.to_slot() }
    }
}

pub(super) trait Bits: Copy {
    fn from_slot(bits: u64) -> Self;
    fn to_slot(self) -> u64;
}

macro_rules! bits {
    ($($type:ty: $from:expr, $to:expr;)*) => {$(
        impl Bits for $type {
            #[inline(always)]
            fn from_slot(bits: u64) -> Self {
                $from(bits)
            }

            #[inline(always)]
            fn to_slot(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

bits! {
    u64: |bits| bits, |value| value;
    usize: |bits| bits as usize, |value| value as u64;
    i32: |bits| bits as i32, |value| u64::from(value as u32);
    i64: |bits| bits as i64, |value| value as u64;
    f32: |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    f64: f64::from_bits, f64::to_bits;
}

/// Operand `b`: a slot's value, or with `IMMEDIATE` the field itself, sign-extended.
///
/// # Safety
/// The operation has such an operand.
#[inline(always)]
pub(super) unsafe fn second<T: Bits, const IMMEDIATE: bool>(op: Op, slots: Slots) -> T {
    // SAFETY: passed on from the caller.
    unsafe { if IMMEDIATE { T::from_slot(op.word(B) as i32 as u64) } else { slots.get(op.word(B) as usize) } }
}

/// A cell of a profile.
///
/// # Safety
/// `cells` is the address of a live profile's cell, and `index` stays within its site.
#[inline(always)]
pub(super) unsafe fn cell(cells: u32, index: u32) -> &'static AtomicU32 {
    // SAFETY: passed on from the caller.
    unsafe { &*(cells as usize as *const AtomicU32).add(index as usize) }
}

/// Adds without locking the bus: a lost count does no harm.
#[inline(always)]
pub(super) fn count(cell: &AtomicU32, amount: i32) -> i32 {
    let sum = cell.load(Relaxed).wrapping_add_signed(amount);
    cell.store(sum, Relaxed);
    sum as i32
}

/// Defines handlers. In a body, `next!(op)` goes on to an operation and `hand_to!(handler)` lets
/// another handler take this one over. Both must end up as jumps, so a handler keeps nothing on the stack.
macro_rules! handlers {
    ($($(#[$attribute:meta])* $visibility:vis fn $name:ident $([$($generics:tt)*])? ($op:ident, $slots:ident, $thread:ident, $shift:ident) $body:block)*) => {$(
        $(#[$attribute])*
        $visibility unsafe extern "C" fn $name $(<$($generics)*>)? (
            $op: $crate::interpreter::op::Op,
            $slots: $crate::interpreter::op::Slots,
            $thread: &mut $crate::Thread,
            $shift: u32,
        ) -> $crate::interpreter::op::Exit {
            #[allow(unused_macros, reason = "each handler uses only some")]
            macro_rules! next {
                ($next:expr) => {{
                    let next = $next;
                    return next.handler()(next, $slots, $thread, $shift);
                }};
            }
            #[allow(unused_macros, reason = "each handler uses only some")]
            macro_rules! hand_to {
                ($handler:expr) => {
                    return $handler($op, $slots, $thread, $shift)
                };
            }
            // SAFETY: the operands were written for this handler; see the module that defines this macro.
            unsafe { $body }
        }
    )*};
}

pub(super) use handlers;

//! Moving a call's arguments between frame slots and the registers of compiled code.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rjit_abi::call::{FLOAT_REGISTERS, INTEGER_REGISTERS};
use rjit_classfile::{Kind, MethodDescriptor};

use crate::{Method, Thread};

/// The kinds of a method's arguments, so that a call need not read its descriptor: two bits each, the
/// first lowest, then a 1. It is 0 when there are too many, and before the method's first use.
#[derive(Default)]
pub(crate) struct ArgumentPlan(AtomicU32);

const IS_WIDE: u32 = 1;
const IS_FLOAT: u32 = 2;

fn shapes(descriptor: &[u8], is_static: bool) -> impl Iterator<Item = u32> {
    let kinds =
        (!is_static).then_some(Kind::Reference).into_iter().chain(MethodDescriptor::new(descriptor).parameter_kinds());
    kinds.map(|kind| match kind {
        Kind::Int | Kind::Reference => 0,
        Kind::Long => IS_WIDE,
        Kind::Float => IS_FLOAT,
        Kind::Double => IS_FLOAT | IS_WIDE,
    })
}

impl ArgumentPlan {
    pub fn set(&self, descriptor: &[u8], is_static: bool) {
        let (mut bits, mut width) = (0, 0);
        for shape in shapes(descriptor, is_static) {
            if width == u32::BITS - 2 {
                return;
            }
            bits |= shape << width;
            width += 2;
        }
        self.0.store(bits | 1 << width, Relaxed);
    }
}

/// Visits each argument's slot number, with its place in the thread.
#[inline(always)]
pub(crate) fn for_each(thread: &mut Thread, method: &Method, mut visit: impl FnMut(usize, &mut u64)) {
    let (mut slot, mut integers, mut floats, mut others) = (0, 1, 0, 0);
    let take = |next: &mut usize| std::mem::replace(next, *next + 1);
    let mut place = |shape: u32| {
        let place = match shape & IS_FLOAT {
            0 if integers < INTEGER_REGISTERS => &mut thread.registers.integers[take(&mut integers)],
            IS_FLOAT if floats < FLOAT_REGISTERS => &mut thread.registers.floats[take(&mut floats)],
            _ => &mut thread.arguments[take(&mut others) & 0xff],
        };
        visit(slot, place);
        slot += 1 + (shape & IS_WIDE) as usize;
    };
    let mut plan = method.argument_plan.0.load(Relaxed);
    if plan == 0 {
        std::hint::cold_path();
        shapes(method.descriptor(), method.is_static()).for_each(&mut place);
    }
    while plan > 1 {
        place(plan & (IS_WIDE | IS_FLOAT));
        plan >>= 2;
    }
}

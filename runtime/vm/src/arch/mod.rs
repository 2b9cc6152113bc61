//! The stubs that join Rust, the interpreter and compiled code. Each processor has them under the same names.
//!
//! Every stub and compiled method keeps a frame record: the caller's frame pointer, then the return
//! address, with the frame pointer register pointing at the pair.
//!
//! An *activation* is a frame of `rjit_interpret`. It calls Rust to run interpreted frames, and Rust
//! returns to it to call compiled code. So no Rust frame lies between Java frames unless Rust itself
//! called Java, and activations hold no state: unwinding and moving stacks only deal with frame records.

pub mod signal;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("rjit runs on Linux, on x86-64 and aarch64");

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod processor;

use std::arch::global_asm;
use std::mem::offset_of;
use std::ops::Range;

pub use processor::*;
use rjit_abi::call::Stub;

use crate::code::{deoptimize, helpers};
use crate::interpreter::{Exit, activation};
use crate::native::NativeCode;
use crate::stack::{ANCHOR_IS_ACTIVATION, ANCHOR_IS_NATIVE, frozen, unwind};
use crate::thread::Registers;
use crate::{Handle, Method, Thread};

global_asm!(
    stubs!(),
    anchor = const offset_of!(Thread, anchor),
    result = const offset_of!(Thread, result),
    float_result = const offset_of!(Thread, float_result),
    integers = const offset_of!(Thread, registers) + offset_of!(Registers, integers),
    floats = const offset_of!(Thread, registers) + offset_of!(Registers, floats),
    target = const offset_of!(Thread, registers) + offset_of!(Registers, target),
    exception = const offset_of!(Thread, exception),
    activity = const Method::ACTIVITY_OFFSET,
    native = const Method::NATIVE_OFFSET_IN_ACTIVITY,
    direct = const offset_of!(NativeCode, direct),
    data = const offset_of!(NativeCode, data),
    is_native = const ANCHOR_IS_NATIVE,
    is_activation = const ANCHOR_IS_ACTIVATION,
    return_action = const Exit::Return as u32,
    saved_anchor = const SAVED_ANCHOR,
    fill = sym frozen::fill,
    kernel = sym crate::native::run_kernel,
    called = sym activation::called,
    returned = sym activation::returned,
    resume = sym activation::resume,
    unwind = sym unwind::find_handler,
    deoptimize = sym deoptimize::deoptimize_caller,
    helper = sym helpers::run,
);

unsafe extern "C" {
    fn rjit_enter(thread: *mut std::ffi::c_void, first_step: usize, frozen_size: usize, frozen: Option<Handle>);
    fn rjit_enter_return();
    fn rjit_native();
    fn rjit_kernel();
    fn rjit_interpret();
    fn rjit_interpret_end();
    fn rjit_deoptimize_on_return();
    fn rjit_deoptimize();
    fn rjit_helper();
    fn rjit_preserving_helper();
}

fn address(stub: unsafe extern "C" fn()) -> usize {
    stub as usize
}

/// Runs an activation that starts with `first_step`, or else the compiled code for which the thread's registers are
/// ready. It ends with both of the thread's results, or its exception, set.
///
/// # Safety
/// The interpreter stack is as `first_step` expects it.
#[inline]
pub(crate) unsafe fn enter(thread: &mut Thread, first_step: Option<activation::Step>) {
    // SAFETY: the stub keeps the C convention; the rest is passed on from the caller.
    unsafe { rjit_enter(std::ptr::from_mut(thread).cast(), first_step.map_or(0, |step| step as usize), 0, None) }
}

/// Like [`enter`], for an activation that continues frozen frames, `size` bytes of which are native.
///
/// # Safety
/// `frozen` is a frozen stack, for which there is room.
#[inline]
pub(crate) unsafe fn thaw(thread: &mut Thread, size: usize, frozen: Handle) {
    // SAFETY: as in `enter`.
    unsafe { rjit_enter(std::ptr::from_mut(thread).cast(), 0, size, Some(frozen)) }
}

/// The return address of a frame that Rust called.
#[inline]
pub(crate) fn enter_return() -> usize {
    address(rjit_enter_return)
}

/// The code of activations; it starts with the entry of interpreted methods.
#[inline]
pub(crate) fn activation_code() -> Range<usize> {
    address(rjit_interpret)..address(rjit_interpret_end)
}

pub(crate) fn native_entry() -> usize {
    address(rjit_native)
}

pub(crate) fn kernel_entry() -> usize {
    address(rjit_kernel)
}

#[inline]
pub(crate) fn deoptimize_on_return() -> usize {
    address(rjit_deoptimize_on_return)
}

pub fn stub_address(stub: Stub) -> usize {
    address(match stub {
        Stub::PreservingHelper => rjit_preserving_helper,
        Stub::Helper => rjit_helper,
        Stub::Deoptimize => rjit_deoptimize,
    })
}

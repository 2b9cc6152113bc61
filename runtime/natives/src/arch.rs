//! What depends on the processor.

use std::ffi::c_void;

/// Where a signal interrupted its thread.
///
/// # Safety
/// `context` is the third argument of a signal handler.
pub unsafe fn program_counter(context: *mut c_void) -> usize {
    // SAFETY: passed on from the caller.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    let counter = registers.gregs[libc::REG_RIP as usize];
    #[cfg(target_arch = "aarch64")]
    let counter = registers.pc;
    counter as usize
}

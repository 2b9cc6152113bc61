//! What depends on the processor.

use std::ffi::c_void;

/// Where a signal interrupted its thread.
///
/// # Safety
/// `context` is the third argument of a signal handler.
#[cfg(target_arch = "x86_64")]
pub unsafe fn program_counter(context: *mut c_void) -> usize {
    // SAFETY: passed on from the caller.
    unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize] as usize }
}

//! The registers of the code that a signal interrupted.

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

/// Makes the interrupted code go on as if it had called `target`, to return to `return_address`.
///
/// # Safety
/// As for [`program_counter`], and the code keeps nothing below its stack pointer.
#[cfg(target_arch = "x86_64")]
pub unsafe fn divert(context: *mut c_void, return_address: usize, target: usize) {
    // SAFETY: passed on from the caller. The kernel puts a handler's frame well below the stack pointer.
    unsafe {
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        registers[libc::REG_RSP as usize] -= 8;
        *(registers[libc::REG_RSP as usize] as *mut usize) = return_address;
        registers[libc::REG_RIP as usize] = target as i64;
    }
}

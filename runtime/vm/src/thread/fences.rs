//! A pair of fences of which one is free. Together they order as two full fences do, because the heavy one has
//! the kernel interrupt every core that runs this process.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the system call takes no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Optional. It takes a moment while the process has one thread, and milliseconds later on.
pub fn prepare() {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

#[inline(always)]
pub(super) fn light_fence() {
    compiler_fence(SeqCst);
}

pub(super) fn heavy_fence() {
    let fence = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    if !fence() {
        prepare();
        if !fence() {
            let cause = std::io::Error::last_os_error();
            crate::fatal(format_args!("cannot stop a thread in native code: membarrier of Linux 4.14 failed: {cause}"));
        }
    }
}

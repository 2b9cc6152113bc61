//! aarch64.

use std::io;
use std::ops::Range;
use std::sync::Once;

macro_rules! stubs {
    () => {
        include_str!("aarch64.s")
    };
}

pub(super) use stubs;

/// Where the entry stub keeps the anchor of the Java frames below it, from its frame pointer.
pub(crate) const SAVED_ANCHOR: isize = -160;

/// A branch reaches only 128 MB, less than the code heap, so compiled code calls stubs by their full address.
pub fn far_jump(_: usize) -> Option<Vec<u8>> {
    None
}

/// Makes new code safe to run on every core: its cache lines are cleaned and invalidated, and then each
/// running thread is made to drop the instructions that it has fetched ahead.
pub(crate) fn publish_code(code: Range<usize>) -> io::Result<()> {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    static REGISTER: Once = Once::new();
    // SAFETY: the system call takes no memory.
    let barrier = |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    REGISTER.call_once(|| _ = barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE));
    // SAFETY: the range is mapped and readable.
    unsafe { __clear_cache(code.start, code.end) };
    if barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE) == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

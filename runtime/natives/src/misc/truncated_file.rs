//! Turns an access beyond the end of a mapped file into `InternalError`, in any tier.
//!
//! The faulting instruction has to finish, so a page of zeros stands in for the file's page. The thread's next
//! method entry or back edge puts the file's page back and throws. Like HotSpot's, the error thus comes a little late.

use std::cell::Cell;

use rjit_vm::{Thread, Thrown, errors};

use super::unsafe_support::page_size;

/// A page's address, and where its real mapping is kept meanwhile.
type StandIn = Option<(usize, usize)>;

thread_local! {
    /// Newest first. One instruction may touch two pages of each of two files.
    static STAND_INS: Cell<[StandIn; 4]> = const { Cell::new([None; 4]) };
}

fn put_back(stand_in: StandIn) {
    if let Some((page, kept)) = stand_in {
        let (size, flags) = (page_size(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: the page is the stand-in, since this thread has called nothing that could unmap it.
        unsafe { libc::mremap(kept as *mut _, size, size, flags, page) };
    }
}

fn throw(thread: &mut Thread) -> Thrown {
    STAND_INS.take().into_iter().for_each(put_back);
    thread.throw(&errors::INTERNAL, "a fault occurred in a recent unsafe memory access operation")
}

/// For the handler of SIGBUS. Returns false if the fault is in native code, or in a mapping that is not shared.
pub fn survive(address: usize) -> bool {
    // SAFETY: only the thread's atomics and one cell are used.
    let Some(thread) = Thread::current().map(|thread| unsafe { thread.as_ref() }).filter(|thread| !thread.is_stopped())
    else {
        return false;
    };
    let (size, page) = (page_size(), address & !(page_size() - 1));
    // SAFETY: an old size of 0 asks for a second view of the page, which is then replaced in one step.
    let kept = unsafe {
        let kept = libc::mremap(page as *mut _, 0, size, libc::MREMAP_MAYMOVE);
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED);
        if kept == libc::MAP_FAILED || libc::mmap(page as *mut _, size, access, flags, -1, 0) == libc::MAP_FAILED {
            return false;
        }
        kept as usize
    };
    let [a, b, c, oldest] = STAND_INS.get();
    put_back(oldest);
    STAND_INS.set([Some((page, kept)), a, b, c]);
    thread.defer_error(throw);
    true
}

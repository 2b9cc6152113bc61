//! Turns an access beyond the end of a mapped file into `InternalError`, in any tier.
//!
//! The faulting instruction has to finish, so a page of zeros stands in for the file's page. The thread's next
//! method entry or back edge puts the file's page back and throws. Like HotSpot's, the error thus comes a little late.
//! Until then other threads see the zeros too, and only those that had already faulted get the error.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rjit_heap::page_size;
use rjit_vm::{Thread, Thrown, errors};

/// A page's address, and where its real mapping is kept meanwhile.
type StandIn = Option<(usize, usize)>;

thread_local! {
    /// Newest first. One instruction may touch two pages of each of two files.
    static STAND_INS: Cell<[StandIn; 4]> = const { Cell::new([None; 4]) };
}

/// How many stand-ins all threads have set out to make, and how many of those are gone.
static BEGUN: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

fn put_back(stand_in: StandIn) {
    if let Some((page, kept)) = stand_in {
        let (size, flags) = (page_size(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: the page is the stand-in, since this thread has called nothing that could unmap it.
        unsafe { libc::mremap(kept as *mut _, size, size, flags, page) };
        ENDED.fetch_add(1, SeqCst);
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
    let ended_before = ENDED.load(SeqCst);
    // SAFETY: an old size of 0 asks for a second view of the page, and changes nothing else.
    let kept = unsafe { libc::mremap(page as *mut _, 0, size, libc::MREMAP_MAYMOVE) };
    if kept == libc::MAP_FAILED {
        // The page is private. If that may be another thread's stand-in, the access is simply tried again.
        let is_contended = BEGUN.load(SeqCst) > ended_before + STAND_INS.get().iter().flatten().count();
        if is_contended {
            thread.defer_error(throw);
        }
        return is_contended;
    }
    BEGUN.fetch_add(1, SeqCst);
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED);
    // SAFETY: the page is replaced in one step, and its real mapping is kept.
    if unsafe { libc::mmap(page as *mut _, size, access, flags, -1, 0) } == libc::MAP_FAILED {
        return false;
    }
    let [a, b, c, oldest] = STAND_INS.get();
    put_back(oldest);
    STAND_INS.set([Some((page, kept as usize)), a, b, c]);
    thread.defer_error(throw);
    true
}

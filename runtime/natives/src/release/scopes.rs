//! Closing a shared arena while other threads may be using its memory.
//!
//! The library has marked the arena closed, and each access checks that first. Two kinds of access can have missed
//! the mark: one that is under way, and one in compiled code that checked once for a whole loop. The first is
//! waited for, and the second deoptimizes. Only a newest frame can be in such a loop, since a call forces a new check.

use rjit_vm::{Method, Thread};

/// An access is at most this many frames below the top of its stack.
const DEPTH: usize = 10;

fn is_access(method: &Method) -> bool {
    method.class().is_boot_class("jdk/internal/misc/ScopedMemoryAccess")
        && (method.name().ends_with(b"Internal") || method.name().ends_with(b"Scoped"))
}

/// Returns true, once the memory can be freed.
pub fn close(thread: &mut Thread) -> bool {
    // A thread that has been seen outside any access sees the mark in its next one.
    let mut unseen: Option<Vec<u32>> = None;
    while unseen.as_ref().is_none_or(|unseen| !unseen.is_empty()) {
        thread.blocking(std::thread::yield_now);
        let find_accessing = |other: &mut Thread| {
            let index = other.peer().index();
            if unseen.is_none() {
                other.deoptimize_newest();
            }
            let is_accessing = other.java_frames().take(DEPTH).any(|frame| is_access(frame.method));
            (is_accessing && unseen.as_ref().is_none_or(|unseen| unseen.contains(&index))).then_some(index)
        };
        unseen = Some(thread.stop_the_world(|_, world| world.threads().filter_map(find_accessing).collect()));
    }
    true
}

//! What the JDK's tools ask of a running VM: to be listed by `jps`, to answer `jcmd`, and to describe its heap.

pub mod attach;
pub mod commands;
pub mod heap_dump;
mod histogram;
pub mod listing;

use rjit_heap::Cause;
use rjit_vm::thread::safepoint::World;
use rjit_vm::{Obj, Thread, gc, vm};

/// Stops the world, collects so that every object left is live, and runs `inspect`.
fn with_live_heap<R>(thread: &mut Thread, inspect: impl FnOnce(&LiveHeap, &mut World) -> R) -> R {
    thread.stop_the_world(|thread, world| {
        gc::collect_stopped(thread, world, Cause::Explicit);
        inspect(&LiveHeap { thread }, world)
    })
}

struct LiveHeap<'a> {
    thread: &'a Thread,
}

impl<'a> LiveHeap<'a> {
    fn for_each(&self, mut visit: impl FnMut(Obj<'a>)) {
        // SAFETY: the world is stopped while this exists, and the walk gives objects' addresses.
        unsafe { vm().heap.walk(|address| Obj::at(address).into_iter().for_each(&mut visit)) }
    }
}

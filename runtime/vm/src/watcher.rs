//! How a profiler follows the VM. Without one, each event costs one test.

use std::sync::OnceLock;

use crate::{Class, Thread};

pub trait Watcher: Sync {
    /// The thread has reached a safepoint after [`Thread::request_sample`]. This must pass no other.
    fn sample(&self, thread: &Thread);

    /// A collection has ended. The world is stopped, as for the next one.
    fn collected(&self, collection: &rjit_heap::Collection);

    fn classes_unloading(&self, is_dead: &dyn Fn(&Class) -> bool);

    /// The process is about to end.
    fn before_exit(&self, thread: &mut Thread);
}

pub static WATCHER: OnceLock<&'static dyn Watcher> = OnceLock::new();

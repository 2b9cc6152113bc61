//! Gives memory back when the program stops allocating.

use std::sync::Once;
use std::thread::sleep;
use std::time::Duration;

use rjit_heap::Cause;

use crate::thread::{NATIVE_STACK_RESERVE, Peer};
use crate::{Thread, vm};

/// A heap smaller than this has too little to give back to be worth a thread.
const WATCHED_SIZE: usize = 48 << 20;
/// The program is idle once it has needed no collection for this long.
const IDLE_TIME: Duration = Duration::from_secs(10);
/// Between the pauses that take a concurrent collection to its end.
const STEP_TIME: Duration = Duration::from_millis(200);
const STACK_SIZE: usize = 64 << 10;

/// After each collection.
pub(super) fn watch(committed: usize) {
    static STARTED: Once = Once::new();
    if committed >= WATCHED_SIZE {
        let builder =
            std::thread::Builder::new().name("GC Idle".into()).stack_size(2 * STACK_SIZE + NATIVE_STACK_RESERVE);
        // Without the thread, memory is only given back later.
        STARTED.call_once(|| drop(builder.spawn(collect_when_idle)));
    }
}

fn collect_when_idle() {
    let heap = vm().heap;
    loop {
        let mut collections = heap.collections();
        sleep(IDLE_TIME);
        while heap.collections() == collections
            && heap.has_idle_work()
            && let Ok(thread) = Thread::attach(Peer::new(), STACK_SIZE)
        {
            thread.collect(Cause::Idle);
            // SAFETY: the thread ran no Java, and this is its last use.
            unsafe { thread.detach() };
            collections += 1;
            sleep(STEP_TIME);
        }
    }
}

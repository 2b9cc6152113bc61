//! The JVM Tool Interface. The JDK's own `libinstrument.so` and `libjdwp.so` run on it, as do other native agents.
//!
//! - `agents` loads the libraries and leads them through the phases of the VM.
//! - An `environment` is one agent's view, with its `capabilities`. `functions` is the table behind it, in the types
//!   of `abi`.
//! - `events` calls the agents back, and `class_files` lets them change classes.
//! - `threads` finds a thread's frames, and keeps the VM told of what is wanted of each. `tags` marks objects.
//!
//! As in JNI, C code is trusted to pass valid pointers and identifiers. Null and wrong types of object are refused.

mod abi;
mod agents;
mod capabilities;
mod class_files;
mod environment;
mod events;
mod functions;
mod tags;
mod threads;

use std::sync::{Arc, OnceLock};

use rjit_vm::thread::Peer;
use rjit_vm::{Handle, JResult, Obj, Thread};

pub use agents::{Phase, attach, enter_phase, find_symbol, load_given, properties};
pub use environment::new_environment;
pub use events::request_dumps;
pub use threads::{thread_ends, thread_starts, thread_switched};

/// What this crate needs from the layer that knows `java.lang.Thread` and boots the library.
pub trait Host: Sync {
    /// The live platform threads.
    fn threads(&self, thread: &Thread) -> Vec<Handle>;

    /// `None` unless this is a live platform thread.
    fn peer_of(&self, object: Obj<'_>) -> Option<Arc<Peer>>;

    /// Starts a new thread, which runs `body` in place of its `run` method.
    fn start(&self, thread: &mut Thread, object: Handle, body: Box<dyn FnOnce(&mut Thread) + Send>) -> JResult<()>;

    fn system_group(&self) -> Handle;

    /// The system properties that the VM gives. A later value replaces an earlier one.
    fn properties(&self) -> Vec<(String, String)>;

    fn cpu_time(&self, peer: &Peer) -> Option<i64>;

    fn processor_count(&self) -> i32;
}

static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

/// Must come before any agent or native library runs.
pub fn install(host: &'static dyn Host) {
    HOST.get_or_init(|| host);
}

fn host() -> &'static dyn Host {
    *HOST.get().expect("the host is installed")
}

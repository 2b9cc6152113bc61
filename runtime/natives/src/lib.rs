//! Everything that the class library asks of a VM, on top of `rjit_vm` and `rjit_jni`.
//!
//! - [`launch()`] boots the library, runs the program and ends the process.
//! - `table` lists the built-in natives, which `builtin` adapts from typed Rust functions. Their bodies are in
//!   `lang`, `reflect`, `invoke` and `misc`, after the packages that declare them.
//! - `snapshot` and `bootstrap` spare start-up the two dearest jobs: the module graph and `invokedynamic`.
//! - `threads` starts and ends Java threads, and `crash` reports faults.
//! - `release` has what JDK 21 and 25 add, and `foreign` their calls to and from C.
//! - `management` serves the platform's beans and thread dumps, and `diagnosis` the JDK's tools.
//! - `hooks` plugs all this into the VM and into JNI, and `exports` satisfies the JDK's native libraries.

mod bootstrap;
mod builtin;
mod convert;
mod crash;
mod diagnosis;
mod exports;
mod foreign;
mod hooks;
mod invoke;
mod lang;
mod launch;
mod management;
mod misc;
mod reflect;
mod release;
mod snapshot;
mod table;
mod threads;

use rjit_vm::{Thread, Thrown, errors};

pub use launch::launch;

/// Refuses a feature by name. Each is listed in `docs/compatibility.md`.
fn unsupported(thread: &mut Thread, feature: &str) -> Thrown {
    thread.throw(&errors::UNSUPPORTED_OPERATION, format_args!("rjit does not support {feature}"))
}

//! The Java Native Interface.
//!
//! - `binding` finds the C function of a native method, and `call` calls it.
//! - `env` is the guard that every call from C passes, and `reference` what a `jobject` is.
//! - `functions` is the table behind `JNIEnv`, and `invocation` the one behind `JavaVM`.
//! - `exports` has the plain C services that the JDK's libraries import.
//!
//! C code is trusted to keep the rules of JNI, so an [`Env`], [`Ref`] or [`CText`] that it passes is
//! taken as valid. Where a wrong type of object would corrupt the heap, the process ends with a message.

mod arch;
mod binding;
mod call;
mod env;
mod exports;
mod functions;
mod invocation;
mod reference;
mod tables;

pub use binding::bind;
pub use call::code_for;
pub use env::{CText, Env, Status, ToC};
pub use functions::functions;
pub use invocation::{Services, attach_until_exit, install, java_vm};
pub use reference::Ref;
pub use tables::{Entry, flatten};

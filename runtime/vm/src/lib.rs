//! The core of the virtual machine.
//!
//! - [`vm`]: the one [`Vm`]. Natives and compilers plug in through [`Hooks`] and [`Tiers`].
//! - [`class`] and [`link`]: loading, linking, initialization and resolution.
//! - [`object`], [`known`], [`errors`] and [`Thread::call`]: Java's objects and methods, from Rust.
//! - [`thread`]: threads, safepoints and monitors. [`gc`] joins them to the heap.
//! - `interpreter`, [`profile`] and [`code`]: running methods. [`stack`] walks their frames.
//! - [`agent`]: events, breakpoints and a debugger's view of frames.

pub mod agent;
pub mod arch;
mod call;
pub mod class;
pub mod code;
pub mod counters;
pub mod errors;
pub mod gc;
mod hooks;
mod interpreter;
pub mod intrinsics;
pub mod known;
pub mod library;
pub mod link;
pub mod lookahead;
pub mod metadata;
pub mod native;
pub mod object;
pub mod profile;
pub mod release;
pub mod stack;
pub mod thread;
mod vm;
pub mod watcher;

pub use call::Value;
pub use class::{Class, Field, Loader, Method, Module};
pub use errors::{JResult, Thrown};
pub use hooks::{Hooks, Tiers};
pub use interpreter::record_object;
pub use object::{Global, Handle, Obj};
pub use thread::Thread;
pub use vm::{StartError, Vm, fatal, vm};

//! What differs between processors: the stubs that join Rust, the interpreter and compiled code.
//!
//! Every stub and compiled method keeps a frame record: the caller's frame pointer, then the return
//! address, with the frame pointer register pointing at the pair.

#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("rjit runs on Linux x86-64");

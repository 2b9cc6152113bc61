//! The contract between compiled code and the runtime.
//!
//! - [`layout`]: the address space, objects, classes, methods, threads and profiles.
//! - [`call`]: how compiled code is called, and how it calls the runtime.
//! - [`frames`]: what the runtime must know to scan, unwind and deoptimize a compiled frame.

#![forbid(unsafe_code)]

pub mod call;
pub mod frames;
pub mod layout;

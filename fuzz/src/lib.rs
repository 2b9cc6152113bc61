//! What must hold for any bytes that rjit parses. The fuzzers in `targets` and the seeded tests share these checks.

pub mod cache;
pub mod class_file;
pub mod classes;
pub mod command_line;
#[path = "../../jit/tests/passes/mock.rs"]
mod mock;

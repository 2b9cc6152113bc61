//! What must hold for any bytes that rjit parses. The fuzzers in `targets` and the seeded tests share these checks.

pub mod cache;
pub mod class_file;
pub mod classes;
pub mod command_line;
#[path = "../../jit/tests/passes/mock.rs"]
mod mock;

/// A file that is cut short and written again would go to the disk at once.
fn write_anew(path: &std::path::Path, bytes: &[u8]) {
    _ = std::fs::remove_file(path);
    std::fs::write(path, bytes).unwrap();
}

//! The natives of `jdk.internal`.

pub mod perf;
pub mod signal;
pub mod truncated_file;
pub mod unsafe_access;
pub mod unsafe_support;

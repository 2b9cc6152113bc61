//! The collectors, driven by a mock virtual machine through the crate's public interface.

mod classes;
mod generations;
mod graphs;
mod limits;
mod mock;
mod references;

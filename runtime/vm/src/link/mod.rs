//! From symbolic references to classes, members and constants.

pub mod access;
mod call_errors;
pub mod constant;
mod failure;
pub mod invoke;
pub(crate) mod pool;
mod quiet;
mod remembered;
pub mod resolve;
pub(crate) mod verify;

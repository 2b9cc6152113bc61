//! The natives of `java.lang` and `java.lang.ref`.

pub mod arraycopy;
pub mod assertions;
pub mod class;
pub mod loader;
pub mod module;
pub mod object;
pub mod reference;
pub mod security;
pub mod stack_walk;
pub mod system;
pub mod thread;
pub mod throwable;

//! A stack of what one thread has under way, for a thread-local variable.
//!
//! It has no destructor, and holds memory only while it has entries. Libraries call Java from the destructors of
//! their own thread-local keys, by when Rust has dropped every thread-local value that has one.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

pub struct Nesting<T>(RefCell<ManuallyDrop<Vec<T>>>);

impl<T> Nesting<T> {
    pub const fn empty() -> Self {
        Self(RefCell::new(ManuallyDrop::new(Vec::new())))
    }

    /// Runs `body` with one more entry.
    pub fn within<R>(&self, entry: T, body: impl FnOnce() -> R) -> R {
        self.0.borrow_mut().push(entry);
        let result = body();
        let mut entries = self.0.borrow_mut();
        entries.pop();
        if entries.is_empty() {
            entries.shrink_to_fit();
        }
        result
    }

    /// The entries come outermost first.
    pub fn inspect<R>(&self, look: impl FnOnce(&mut [T]) -> R) -> R {
        look(&mut self.0.borrow_mut())
    }
}

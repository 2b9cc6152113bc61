//! Breakpoints. A method that has one is only interpreted, and the probe of each bytecode reads that bytecode's mark.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use rjit_classfile::Bci;

use crate::{Method, Thread, metadata};

pub(crate) struct Breakpoints {
    total: AtomicU32,
    /// How many agents stop at each bytecode index. One more, for the probe at the entry, stays 0.
    marks: &'static [AtomicU8],
}

impl Breakpoints {
    pub fn mark_address(&self, bci: Option<Bci>) -> u32 {
        metadata::address_of(&self.marks[bci.map_or(self.marks.len() - 1, usize::from)])
    }

    /// # Safety
    /// Nothing uses it again.
    pub unsafe fn free(&self) {
        // SAFETY: passed on from the caller; `Method::breakpoints` allocated both.
        unsafe {
            metadata::free_slice(self.marks);
            metadata::free(self);
        }
    }
}

impl Method {
    pub(crate) fn breakpoints(&self) -> &'static Breakpoints {
        let link = &self.activity().breakpoints;
        let make = || {
            let length = self.code().map_or(0, |code| code.bytecode.len());
            let marks = metadata::allocate_slice((0..length + 1).map(|_| AtomicU8::new(0)));
            metadata::allocate(Breakpoints { total: AtomicU32::new(0), marks })
        };
        // SAFETY: they were never published.
        link.get_or_make(make, |breakpoints| unsafe { breakpoints.free() })
    }

    pub fn has_breakpoints(&self) -> bool {
        let breakpoints = self.existing_activity().and_then(|activity| activity.breakpoints.get());
        breakpoints.is_some_and(|breakpoints| breakpoints.total.load(Relaxed) != 0)
    }

    /// An instruction must start at `bci`.
    pub fn add_breakpoint(&'static self, thread: &mut Thread, bci: Bci) {
        let breakpoints = self.breakpoints();
        breakpoints.marks[usize::from(bci)].fetch_add(1, Relaxed);
        breakpoints.total.fetch_add(1, Relaxed);
        thread.stop_the_world(|_, world| super::invalidate(world, &[self]));
    }

    pub fn remove_breakpoint(&self, bci: Bci) {
        let breakpoints = self.breakpoints();
        breakpoints.marks[usize::from(bci)].fetch_sub(1, Relaxed);
        breakpoints.total.fetch_sub(1, Relaxed);
    }
}

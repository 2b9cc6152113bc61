//! Keeping a helper thread off the processor of the thread that it helps.
//!
//! A kernel that saves power, or runs in a virtual machine, starts a thread on its parent's processor and moves it
//! only once both have been busy for some milliseconds. A short program is over by then.

/// A set of processors.
#[derive(Clone, Copy)]
pub struct Processors(libc::cpu_set_t);

/// The processor that the calling thread is on, or `usize::MAX`.
pub fn current() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sched_getcpu() as usize }
}

impl Processors {
    /// Those that the calling thread may use.
    pub fn allowed() -> Self {
        // SAFETY: a set may be all zeros, and the call is given its size.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sched_getaffinity(0, size_of_val(&set), &mut set);
            Self(set)
        }
    }

    /// `None` if that leaves none.
    pub fn without(mut self, processor: usize) -> Option<Self> {
        // SAFETY: the number is checked to be within the set.
        unsafe {
            (processor < libc::CPU_SETSIZE as usize).then(|| libc::CPU_CLR(processor, &mut self.0))?;
            (libc::CPU_COUNT(&self.0) != 0).then_some(self)
        }
    }

    /// Confines a thread to these, if the system allows it.
    ///
    /// # Safety
    /// The thread has not ended.
    pub unsafe fn confine(&self, thread: libc::pthread_t) {
        // SAFETY: passed on from the caller.
        unsafe { libc::pthread_setaffinity_np(thread, size_of_val(&self.0), &self.0) };
    }

    pub fn confine_caller(&self) {
        // SAFETY: the calling thread is running.
        unsafe { self.confine(libc::pthread_self()) };
    }
}

/// Moves the calling thread off `processor` if it is there, and leaves it free to come back.
pub fn leave(processor: usize) {
    let allowed = Processors::allowed();
    if let Some(others) = allowed.without(processor).filter(|_| current() == processor) {
        others.confine_caller();
        allowed.confine_caller();
    }
}

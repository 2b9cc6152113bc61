//! When a thread's stacks count as full.

use super::Thread;
use crate::JResult;
use crate::class::Annotation;

/// How far past its limit a stack may go for the library's lock code.
const OVERDRAFT: usize = 16 << 10;
/// No chain of calls within that code is longer.
const DEEPEST_LOCK_CODE: usize = 32;

impl Thread {
    /// Throws `StackOverflowError` when the native stack is used up. Recursion in the runtime calls this.
    #[inline]
    pub fn check_stack(&mut self) -> JResult<()> {
        let top = crate::arch::stack_pointer();
        if top > self.native_limit { Ok(()) } else { self.overflow(self.native_limit - top) }
    }

    /// The same for the interpreter's stack, which needs `size` more bytes.
    #[inline]
    pub(crate) fn check_interpreter_stack(&mut self, size: u32) -> JResult<()> {
        if self.interpreter.has_room(size) { Ok(()) } else { self.overflow(self.interpreter.shortfall(size)) }
    }

    /// Throws for a stack that is `excess` bytes too deep, unless that would leave a lock half changed.
    /// The limit stays where it is, so the first call after the lock code throws instead.
    #[cold]
    pub(crate) fn overflow(&mut self, excess: usize) -> JResult<()> {
        let is_spared = excess < OVERDRAFT
            && self
                .java_frames()
                .take(DEEPEST_LOCK_CODE)
                .any(|frame| frame.method.has(Annotation::ReservedStackAccess));
        if is_spared { Ok(()) } else { Err(self.throw_stack_overflow()) }
    }

    /// Runs `body` with some of the stack that is kept back from Java.
    pub(crate) fn with_reserved_stack<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        const LENT: usize = 32 << 10;
        self.move_stack_limits(LENT as isize);
        let result = body(self);
        self.move_stack_limits(-(LENT as isize));
        result
    }

    fn move_stack_limits(&mut self, more: isize) {
        self.native_limit = self.native_limit.wrapping_sub_signed(more);
        self.interpreter.limit = self.interpreter.limit.wrapping_add_signed(more);
        self.poll_at_entry();
    }
}

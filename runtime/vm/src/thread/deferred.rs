//! Exceptions that a thread throws later, at the first safepoint that can: `Thread.stop`, and faults in mapped files.

use super::safepoint::DEFERRED_ERROR;
use crate::object::Global;
use crate::{Obj, Thread};

impl Thread {
    /// Makes the next method entry, back edge or wait throw. The thread is stopped, or is the caller, which may be
    /// a signal handler.
    pub fn defer_error(&self, throw: fn(&mut Thread) -> crate::Thrown) {
        self.deferred_error.set(Some(throw));
        self.request(DEFERRED_ERROR);
    }

    pub(crate) fn take_deferred_error(&self) -> Option<super::Throw> {
        self.deferred_error.take().inspect(|_| self.signals().withdraw(DEFERRED_ERROR))
    }

    #[inline]
    pub(crate) fn throw_deferred_error(&mut self) -> crate::JResult<()> {
        self.take_deferred_error().map_or(Ok(()), |throw| Err(throw(self)))
    }

    /// As `Thread.stop` does, for a thread that is stopped.
    pub fn send_exception(&self, exception: Obj<'_>) {
        *self.peer().sent_exception.lock() = Some(Global::new(exception));
        self.defer_error(|thread| {
            let sent = thread.peer().sent_exception.lock().take().expect("it was sent with the request");
            thread.throw_object(sent.handle())
        });
        self.peer().interrupt();
    }
}

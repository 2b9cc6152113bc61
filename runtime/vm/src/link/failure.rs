//! What is kept of a failed resolution, so that later attempts fail alike.
//!
//! The error itself is not kept: its stack trace would keep the class of every caller loaded.

use rjit_heap::Root;

use crate::errors::{CAUSE, MESSAGE};
use crate::{Class, Handle, JResult, Obj, Thread, Thrown};

#[derive(Clone, Copy)]
pub(super) struct Failure {
    error: Outline,
    cause: Option<Outline>,
}

#[derive(Clone, Copy)]
struct Outline {
    /// The nearest that is never unloaded.
    class: &'static Class,
    message: Option<Root>,
}

impl Outline {
    fn of(throwable: Obj<'_>, keeper: &Class) -> Self {
        let class = throwable.class().ancestry().find(|class| !class.is_unloadable()).expect("`Throwable` stays");
        Self { class, message: throwable.reference(&MESSAGE).map(|message| keeper.retain(message)) }
    }

    fn construct(self, thread: &mut Thread) -> JResult<Handle> {
        let message = self.message.and_then(|message| thread.rooted(message)).map(|message| thread.handle(message));
        thread.construct_throwable(self.class, message)
    }
}

impl Failure {
    pub fn of(error: Obj<'_>, keeper: &Class) -> Self {
        let cause = error.reference(&CAUSE).filter(|&cause| cause != error);
        Self { error: Outline::of(error, keeper), cause: cause.map(|cause| Outline::of(cause, keeper)) }
    }

    pub fn throw_again(self, thread: &mut Thread) -> Thrown {
        thread.throw_made(|thread| {
            let error = self.error.construct(thread)?;
            match self.cause.map(|cause| cause.construct(thread)) {
                Some(Ok(cause)) => error.get(thread).set_reference(&CAUSE, Some(cause.get(thread))),
                // Its class may have no such constructor, and the error matters more.
                Some(Err(_)) => _ = thread.take_exception(),
                None => {}
            }
            Ok(error)
        })
    }
}

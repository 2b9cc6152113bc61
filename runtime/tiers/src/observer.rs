//! How a profiler follows the compiler. Each call comes from a running thread, and must pass no safepoint.

use std::sync::OnceLock;
use std::time::Duration;

use rjit_abi::frames::Trap;
use rjit_jit::notes::Notes;
use rjit_jit::{Compiler, Error, MethodId, Request, Tier};
use rjit_vm::code::CompiledCode;
use rjit_vm::{Class, Method, Thread};

use crate::Tiering;
use crate::ledger::Target;
use crate::session::{Findings, Session};

/// The compiler's notes, with the methods and classes that their ids index. Method 0 is the compiled one.
pub struct Explanation<'a> {
    pub notes: &'a Notes,
    pub methods: &'a [&'static Method],
    pub classes: &'a [&'static Class],
}

pub trait Observer: Sync {
    /// Only the optimizing tier explains itself.
    fn compiled(&self, target: Target, tier: Tier, time: Duration, outcome: Result<Option<Explanation>, &Error>);

    /// Follows [`Self::compiled`] unless the code is refused, and precedes [`Self::loaded`].
    fn installed(&self, code: &CompiledCode, tier: Tier);

    /// The code that was just installed came from the cache.
    fn loaded(&self, target: Target);

    fn trapped(&self, code: &CompiledCode, trap: Trap);

    fn retired(&self, code: &CompiledCode, why: &str);

    fn freed(&self, code: &CompiledCode);
}

pub static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();

pub(crate) static TIERING: OnceLock<&'static Tiering> = OnceLock::new();

impl Findings {
    pub(crate) fn explanation(&self) -> Option<Explanation<'_>> {
        let (methods, classes) = (&self.bindings.methods, &self.bindings.classes);
        self.notes.as_ref().map(|notes| Explanation { notes, methods, classes })
    }
}

/// Optimizes `target` as it would be now, and makes no code. The cache keeps no notes, so this stands in for them.
/// The thread needs a stack of [`crate::COMPILER_STACK_SIZE`].
pub fn rehearse<R>(thread: &mut Thread, target: Target, read: impl FnOnce(Explanation) -> R) -> Option<R> {
    let (tiering, compiler) = (TIERING.get()?, Compiler::new().ok()?);
    let options = tiering.settings.compiler_options();
    let request = Request { method: MethodId(0), osr_bci: target.loop_entry, tier: Tier::Optimizing, options };
    thread.scope(|thread| {
        let session = Session::begin(thread, target.method, tiering.cache.as_ref(), true);
        // A failure leaves no notes.
        let _ = crate::worker::catching_panics(target, || compiler.rehearse(&session, &request));
        session.finish().explanation().map(read)
    })
}

pub fn uses_cache() -> bool {
    TIERING.get().is_some_and(|tiering| tiering.cache.is_some())
}

//! Calls into and out of compiled code.
//!
//! **Java calls** preserve no register but the frame pointer and the pinned thread, so unwinding,
//! deoptimizing and moving a stack restore nothing. That is Cranelift's `winch` convention. (It keeps x28
//! on aarch64, which is harmless since no value stays in a register across a call.) The first
//! argument is the callee's method, and the target is the word at its `method::ENTRY`. Then come the
//! Java arguments, receiver first: integers and references in the remaining [`INTEGER_REGISTERS`],
//! floats in [`FLOAT_REGISTERS`], and those left over, in order, in the thread's `ARGUMENTS`, which
//! the callee reads before its first safepoint. Nothing is passed on the stack. The upper half of a
//! 32-bit value is undefined everywhere; `boolean`, `byte`, `char` and `short` are extended to 32 bits.
//! The caller checks that the receiver is not null and that a static callee's class is initialized.
//! A synchronized callee takes its own lock.
//!
//! **On-stack replacement** is a Java call with one argument: the address of the interpreter frame's
//! u64 slots, to be read before the first safepoint. They are the locals (a `long` or `double` in the
//! first of its two), then the objects that the frame has locked, outermost first and starting with a
//! synchronized method's own. The operand stack is empty. The compiled frame takes over the locks.
//!
//! **Helpers** are reached through a [`Stub`], whose one argument is the [`Helper`]'s number. Operands
//! go in the thread's `ARGUMENTS` and the result comes back in its `RESULT`. Every helper call is a
//! safepoint and needs a site: it may collect, throw, or come back to a deoptimized frame.

use serde::{Deserialize, Serialize};

/// Integer argument registers, the one that carries the method included. Every processor uses this many.
pub const INTEGER_REGISTERS: usize = 6;
pub const FLOAT_REGISTERS: usize = 8;

/// The runtime's entry points for compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stub {
    /// Runs a helper under `preserve_all`, for cold paths. Its site cannot have a landing pad.
    PreservingHelper,
    /// Runs a helper under the Java convention. Its site may have a landing pad.
    Helper,
    /// Leaves for the interpreter at this call's site. It takes no argument and never returns.
    Deoptimize,
}

macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What compiled code asks the runtime to do. Classes and methods are passed as addresses.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[repr(u32)]
        pub enum Helper { $($(#[$doc])* $name,)* }

        impl Helper {
            /// Indexed by number.
            pub const ALL: &[Helper] = &[$(Helper::$name,)*];
        }
    };
}

helpers! {
    /// `()`: the stack check failed. Throws `StackOverflowError` or stops for a safepoint. Its site's
    /// state is the method's entry, before a synchronized method has its lock, and it must unwind.
    Enter,
    /// `()`: stops for a safepoint, and throws what was sent to the thread.
    Poll,
    /// `(class) -> object`, for an initialized class.
    NewInstance,
    /// `(array class, length: i32) -> array`. Throws for a negative length.
    NewArray,
    /// `(array class, dimensions: i32, length: i32...) -> array`.
    NewMultiArray,
    /// `(object)`, not null. It never throws; its site resumes after the lock is taken.
    MonitorEnter,
    /// `(object)`, which this thread has locked. It neither stops nor throws, so it needs no site.
    MonitorExit,
    /// `(exception)`, not null. Never returns.
    Throw,
    /// `(operand: u64, operand: u64) -> exception`: makes, without throwing it, what the bytecode at
    /// the site throws when its check fails. The operands are `(0, 0)` for a null pointer or division
    /// by zero, `(array, index)` for an index out of bounds, and `(object, 0)` for a cast or array store.
    NullPointerException,
    ArithmeticException,
    IndexException,
    ClassCastException,
    ArrayStoreException,
    /// `(class)`: initializes it, or returns at once when this thread is doing so.
    InitializeClass,
    /// `(sub, sup) -> bool`. It neither stops nor throws, so it needs no site.
    IsSubtype,
    /// `(object) -> i32`, not null.
    IdentityHash,
    /// `(object)`: ends `Object.<init>` for an object whose class has `IS_FINALIZABLE`.
    RegisterFinalizer,
    /// `(method)`: the profile's budget ran out in code that profiles.
    BudgetSpent,
}

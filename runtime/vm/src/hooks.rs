//! The traits through which the layers above plug into the core: natives, and the tier policy.

use std::ffi::c_void;

use rjit_abi::frames::Trap;
use rjit_classfile::{Bci, DynamicRef};

use crate::code::CompiledCode;
use crate::native::NativeCode;
use crate::{Class, Handle, JResult, Method, Thread};

/// What the layer of natives does for the core.
pub trait Hooks: Sync {
    fn jni_functions(&self) -> *const c_void;

    /// The code of a native method, at its first call. Throws `UnsatisfiedLinkError` if there is none.
    fn bind_native(&self, thread: &mut Thread, method: &'static Method) -> JResult<NativeCode>;

    /// Native code to interpret in place of a boot class's `@IntrinsicCandidate` method.
    fn replacement(&self, method: &'static Method) -> Option<NativeCode>;

    /// What to try first for every call of a method of a boot class.
    fn kernel(&self, method: &Method) -> Option<crate::native::Kernel>;

    /// Links a call site without its bootstrap method: a static method that takes the site's arguments, and
    /// an object to pass after them. `None` leaves the site to the class library.
    fn link_call_site(
        &self,
        _thread: &mut Thread,
        _caller: &'static Class,
        _site: &DynamicRef<'static>,
    ) -> Option<(&'static Method, Option<Handle>)> {
        None
    }

    /// A class's `<clinit>` has returned, and the class is about to count as initialized.
    fn initializer_ran(&self, thread: &mut Thread, class: &'static Class) -> JResult<()>;

    /// A collection has ended, and the world is still stopped.
    fn collected(&self, collection: &rjit_heap::Collection, before: &rjit_heap::Statistics);

    /// An `OutOfMemoryError` is about to be thrown.
    fn out_of_memory(&self, thread: &mut Thread, message: &str);
}

/// The tier policy. Without one, the interpreter runs everything and does not profile.
pub trait Tiers: Sync {
    /// The budget of a new profile.
    fn first_budget(&self) -> i32;

    /// A method is about to be translated for the interpreter, which code installed now makes needless.
    /// The caller's frame cannot be walked, so this must pass no safepoint.
    fn before_translation(&self, thread: &mut Thread, method: &'static Method);

    /// A method with bytecode is about to run for the first time. Code installed now serves that call.
    fn first_call(&'static self, thread: &mut Thread, method: &'static Method);

    /// An interpreted method's budget ran out, at its entry or at the loop header `in_loop`, where the
    /// operand stack is empty. The policy sets a new budget. For a loop it may answer with code to enter
    /// there, which must have been current since the last safepoint.
    fn budget_spent(
        &'static self,
        thread: &mut Thread,
        method: &'static Method,
        in_loop: Option<Bci>,
    ) -> Option<&'static CompiledCode>;

    /// The same, from code that profiles.
    fn compiled_budget_spent(&'static self, thread: &mut Thread, method: &'static Method);

    /// A frame of `code` is deoptimizing for a lost bet, which is already recorded in its method.
    fn trapped(&'static self, thread: &mut Thread, code: &'static CompiledCode, trap: Trap);

    /// A class has been made from a class file.
    fn class_defined(&self, class: &'static Class);

    /// The class is now among its supertypes' subtypes, and can have instances once this returns.
    /// Threads that race to link a class each call this.
    fn class_linked(&self, thread: &mut Thread, class: &'static Class);

    /// The target of a mutable or volatile call site has changed.
    fn call_site_changed(&self, thread: &mut Thread, site: Handle);

    /// The classes for which `is_dead` holds are about to be freed, with their methods. The world is
    /// stopped, as for the next one.
    fn classes_unloading(&self, is_dead: &dyn Fn(&Class) -> bool);

    /// All code is about to be invalidated, as `gc::needs_snapshot_barrier` has come true. The world is stopped.
    fn barrier_changing(&self);

    /// The code for which `is_affected` holds is about to be invalidated for an agent. The world is stopped.
    fn methods_altered(&self, is_affected: &dyn Fn(&CompiledCode) -> bool);

    fn code_freed(&self, code: &'static CompiledCode);

    /// The method that the calling thread is compiling. A panic meanwhile is caught.
    fn method_being_compiled(&self) -> Option<&'static Method>;

    /// Whether methods are waiting for a compiler that is at work.
    fn is_behind(&self) -> bool;

    /// Whether the next two have a cache behind them.
    fn remembers(&self, thread: &Thread) -> bool;

    /// What an earlier run of this program gave to [`Self::remember`].
    fn recall(&self, key: u64) -> Option<Vec<u8>>;

    fn remember(&self, key: u64, bytes: &[u8]);

    /// The process is about to end.
    fn before_exit(&self, thread: &mut Thread);
}

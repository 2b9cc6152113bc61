//! How the interpreter calls a method that is not bytecode. Such a call has a frame like any other.

use crate::interpreter::{activation, arguments};
use crate::stack::native_frame;
pub use crate::stack::native_frame::{DirectFunction, INTEGER_ARGUMENTS, NativeFrame, Source, sources, sources_of};
use crate::{Handle, JResult, Method, Thread, metadata};

/// Returns the result as a slot holds it: an `int` of its type's range, a float's bits, or an object's
/// current address. Handles that it makes are released afterwards. The frame has taken any lock.
pub type NativeFunction = fn(&mut Thread, NativeCall) -> JResult<u64>;

#[derive(Clone, Copy)]
pub struct NativeCode {
    pub function: NativeFunction,
    /// For the function's own use, such as the address of the C function that it calls.
    pub data: usize,
    /// What compiled code calls instead, in a [`NativeFrame`].
    pub direct: Option<DirectFunction>,
    /// Whether `data` is the method's entry. See [`Self::with_entry`].
    is_entry: bool,
}

impl NativeCode {
    pub fn new(function: NativeFunction, data: usize, direct: Option<DirectFunction>) -> Self {
        Self { function, data, direct, is_entry: false }
    }

    /// For a function that has no data, and does not care what kind of frame it runs in.
    pub fn built_in(method: &Method, function: NativeFunction) -> Self {
        Self::new(function, function as usize, native_frame::through_slots(method))
    }

    /// For machine code that takes a Java call itself. No stack walk sees its frame.
    ///
    /// # Safety
    /// It never throws. Before a safepoint it is done with its references, and has put its frame pointer at
    /// [`Thread::ANCHOR_OFFSET`].
    pub unsafe fn with_entry(entry: usize) -> Self {
        fn enter(thread: &mut Thread, call: NativeCall) -> JResult<u64> {
            arguments::for_each(thread, call.method, |slot, value| *value = call.bits(slot));
            // SAFETY: the arguments are in place, and the data is the entry.
            unsafe { activation::call_entry(thread, call.method, call.data) }
        }
        Self { function: enter, data: entry, direct: None, is_entry: true }
    }

    /// Where a Java call of its method goes.
    pub(crate) fn entry(&self) -> usize {
        if self.is_entry { self.data } else { crate::arch::native_entry() }
    }
}

/// Does a method's work without a frame, a safepoint or an exception, or declines so that the method runs.
/// It reads [`Thread::kernel_argument`]. Its method takes and returns no floats.
pub type Kernel = fn(&mut Thread) -> Option<u64>;

/// What the stub gets back from a kernel.
#[repr(C)]
pub(crate) struct KernelOutcome {
    result: u64,
    is_done: u64,
}

/// Compiled code has called a method with a kernel; the registers hold its arguments.
pub(crate) unsafe extern "C" fn run_kernel(thread: &mut Thread, method: u32) -> KernelOutcome {
    // SAFETY: a Java call passes its method first.
    let result =
        unsafe { metadata::at::<Method>(method) }.existing_activity().and_then(|activity| activity.kernel?(thread));
    KernelOutcome { result: result.unwrap_or(0), is_done: result.is_some().into() }
}

impl Thread {
    /// They start with the arguments of a call that miss the registers. Any call of Java overwrites them.
    #[inline(always)]
    pub fn argument_words(&mut self) -> &mut [u64; rjit_abi::layout::thread::ARGUMENT_COUNT] {
        &mut self.arguments
    }

    /// An argument of the running kernel, the receiver first. The upper half of a 32-bit value is undefined.
    #[inline(always)]
    pub fn kernel_argument(&self, index: usize) -> u64 {
        let in_registers = &self.registers.integers[1..];
        in_registers.get(index).copied().unwrap_or_else(|| self.arguments[index - in_registers.len()])
    }
}

/// One call of a native method.
#[derive(Clone, Copy)]
pub struct NativeCall {
    pub method: &'static Method,
    pub data: usize,
    pub(crate) slots: *mut u64,
}

impl NativeCall {
    /// An argument by its slot, the receiver first; `long` and `double` lie in the first of their two.
    /// The upper half of a 32-bit value is undefined.
    #[inline(always)]
    pub fn bits(self, slot: usize) -> u64 {
        assert!(slot < self.method.argument_slots());
        // SAFETY: the frame holds that many arguments.
        unsafe { *self.slots.add(slot) }
    }

    /// A reference argument. Its handle is the frame's own slot, so it costs nothing.
    ///
    /// # Safety
    /// The method's descriptor has a reference in this slot.
    #[inline(always)]
    pub unsafe fn handle(self, slot: usize) -> Option<Handle> {
        // SAFETY: the collector updates a native frame's reference arguments until it returns.
        unsafe { Handle::from_slot(self.slots.add(slot).cast()) }
    }
}

impl Method {
    /// Whether its calls go to a [`Kernel`]. Such a method is neither compiled nor inlined.
    pub fn has_kernel(&self) -> bool {
        self.existing_activity().map_or_else(|| self.find_kernel(), |activity| activity.kernel).is_some()
    }

    pub(crate) fn find_kernel(&self) -> Option<Kernel> {
        let may_have_one = self.class().loader().is_boot() && !crate::agent::is_debugged();
        may_have_one.then(|| crate::vm().hooks().kernel(self))?
    }

    /// Binds a native method, as `RegisterNatives` does, or unbinds it.
    pub fn set_native(&self, code: Option<NativeCode>) {
        // An earlier binding may still be running, so it is kept; only a change of binding costs memory.
        let link = &self.activity().native;
        let is_same = |old: &NativeCode, new: NativeCode| {
            old.data == new.data && std::ptr::fn_addr_eq(old.function, new.function)
        };
        if !link.get().zip(code).is_some_and(|(old, new)| is_same(old, new)) {
            link.set(code.map(metadata::allocate));
            self.update_entries();
        }
    }
}

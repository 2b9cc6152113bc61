//! How the interpreter calls a method that is not bytecode. Such a call has a frame like any other.

use crate::{Handle, JResult, Method, Thread, metadata};

/// Returns the result as a slot holds it: an `int` of its type's range, a float's bits, or an object's
/// current address. Handles that it makes are released afterwards. The frame has taken any lock.
pub type NativeFunction = fn(&mut Thread, NativeCall) -> JResult<u64>;

#[derive(Clone, Copy)]
pub struct NativeCode {
    pub function: NativeFunction,
    /// For the function's own use, such as the address of the C function that it calls.
    pub data: usize,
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
    /// Binds a native method, as `RegisterNatives` does, or unbinds it.
    pub fn set_native(&self, code: Option<NativeCode>) {
        // An earlier binding may still be running, so it is kept; only a change of binding costs memory.
        let link = &self.activity().native;
        let is_same = |old: &NativeCode, new: NativeCode| {
            old.data == new.data && std::ptr::fn_addr_eq(old.function, new.function)
        };
        if !link.get().zip(code).is_some_and(|(old, new)| is_same(old, new)) {
            link.set(code.map(metadata::allocate));
        }
    }
}

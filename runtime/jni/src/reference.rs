//! `jobject`: the address of a slot that the collector updates, with its kind in the two low bits.
//!
//! A local reference is a handle of the thread or an argument slot of the native method's frame.
//! Global and weak references are root slots of the heap.

use rjit_heap::{Root, RootKind};
use rjit_vm::object::address_or_null;
use rjit_vm::thread::safepoint::Calm;
use rjit_vm::{Class, Handle, JResult, Obj, Thread};

const KIND_MASK: usize = 3;
const LOCAL: usize = 0;
const WEAK: usize = 1;
const GLOBAL: usize = 2;
/// The class that a static native method gets: the class's own root, which no one may delete.
const MIRROR: usize = 3;

/// A `jobject` of any kind, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ref(usize);

impl Ref {
    pub const NULL: Self = Self(0);

    /// # Safety
    /// `bits` came from C as a valid `jobject`.
    #[inline(always)]
    pub unsafe fn from_bits(bits: u64) -> Self {
        Self(bits as usize)
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.0 as u64
    }

    /// A local reference that lasts as long as the handle.
    #[inline(always)]
    pub(crate) fn of(handle: Option<Handle>) -> Self {
        Self(handle.map_or(0, |handle| handle.slot() as usize))
    }

    #[inline(always)]
    pub(crate) fn of_class(class: &Class) -> Self {
        Self(class.mirror_root().address() as usize | MIRROR)
    }

    /// A reference in the current local frame.
    #[inline(always)]
    pub fn new_local(thread: &mut Thread, object: impl FnOnce(&Thread) -> Option<Obj<'_>>) -> Self {
        let (address, floor) = (address_or_null(object(thread)), thread.native_handles);
        // SAFETY: no safepoint has passed since the address was read.
        Self::of((address != 0).then(|| unsafe { thread.reusing_handle(address, floor) }))
    }

    pub(crate) fn new_root(object: Option<Obj<'_>>, is_weak: bool) -> Self {
        let (kind, bits) = if is_weak { (RootKind::Weak, WEAK) } else { (RootKind::Strong, GLOBAL) };
        Self(object.map_or(0, |object| Root::new(object.address(), kind).address() as usize | bits))
    }

    fn root(self) -> Root {
        Root::from_address((self.0 & !KIND_MASK) as u32)
    }

    /// Deletes a global or weak reference. Any other is left alone.
    pub(crate) fn delete_root(self) {
        if matches!(self.0 & KIND_MASK, WEAK | GLOBAL) {
            self.root().free();
        }
    }

    /// Deletes a local reference. Any other is left alone.
    pub(crate) fn delete_local(self, thread: &mut Thread) {
        if let Some(handle) = (self.0 & KIND_MASK == LOCAL).then(|| self.handle(thread)).flatten() {
            thread.release_handle(handle, thread.native_handles);
        }
    }

    /// As `jobjectRefType`.
    pub(crate) fn kind(self) -> i32 {
        match self.0 & KIND_MASK {
            GLOBAL => 2,
            WEAK => 3,
            _ => (self.0 != 0).into(),
        }
    }

    /// The address of a strongly held object, read without leaving native code.
    #[inline(always)]
    pub(crate) fn address_during(self, calm: Calm) -> Option<usize> {
        // SAFETY: a reference that is not null is the address of a slot.
        let read = || unsafe { ((self.0 & !KIND_MASK) as *const usize).read_volatile() };
        calm.confirm((self.0 != 0 && self.0 & KIND_MASK != WEAK).then(read)?)
    }

    /// The object's address or 0, only for comparing: it does not keep a weak reference's object alive.
    #[inline(always)]
    pub(crate) fn peek(self, _running: &Thread) -> usize {
        // SAFETY: a reference that is not null is the address of a slot.
        if self.0 == 0 { 0 } else { unsafe { ((self.0 & !KIND_MASK) as *const usize).read_volatile() } }
    }

    #[inline(always)]
    pub fn get(self, thread: &Thread) -> Option<Obj<'_>> {
        if self.0 & KIND_MASK == WEAK {
            return thread.rooted(self.root());
        }
        // SAFETY: the collector keeps the slot current, and cannot run while the thread is borrowed.
        unsafe { Obj::at(self.peek(thread)) }
    }

    #[inline(always)]
    pub fn handle(self, thread: &Thread) -> Option<Handle> {
        match self.0 & KIND_MASK {
            // SAFETY: the slot is strong, and C keeps it for the length of the call.
            LOCAL => unsafe { Handle::from_slot(self.0 as *mut usize) },
            // Other threads may delete a root, and the collector may clear one.
            _ => self.get(thread).map(|object| thread.handle(object)),
        }
    }

    /// Throws `NullPointerException` for null.
    #[inline(always)]
    pub fn non_null(self, thread: &mut Thread) -> JResult<Handle> {
        self.handle(thread).ok_or_else(|| thread.throw_null_pointer())
    }

    /// The class that a `jclass` stands for. Throws `NullPointerException` for null.
    #[inline]
    pub fn class(self, thread: &mut Thread) -> JResult<&'static Class> {
        Ok(self.non_null(thread)?.get(thread).mirrored_class())
    }
}

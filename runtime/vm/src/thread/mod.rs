//! A thread that runs Java: its state, and how it joins and leaves the VM.

mod abandoned;
pub(crate) mod bias;
pub mod continuation;
mod deferred;
pub mod fences;
pub mod monitor;
mod nesting;
mod overflow;
mod peer;
pub mod placement;
mod protocol;
pub mod safepoint;
pub mod waits;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::marker::PhantomPinned;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering, fence};

use rjit_abi::call::{FLOAT_REGISTERS, INTEGER_REGISTERS};
use rjit_abi::layout::{lock, thread as layout};
use rjit_heap::Tlab;

use fences::{heavy_fence, light_fence};
pub use nesting::Nesting;
pub use peer::{Event, Peer, Status};
pub use protocol::{IN_C, RUNNING};

use crate::interpreter::InterpreterStack;
use crate::object::{Global, HandleStack};
use crate::{Handle, Obj};

/// Native stack kept free below the Java frames, for the runtime and for native libraries.
pub const NATIVE_STACK_RESERVE: usize = 160 << 10;

type Throw = fn(&mut Thread) -> crate::Thrown;

/// The argument registers of a Java call, where the stubs save and load them.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Registers {
    pub integers: [u64; INTEGER_REGISTERS],
    pub floats: [u64; FLOAT_REGISTERS],
    /// The code that an activation is to call.
    pub target: usize,
}

/// What native code has asked of its thread through JNI.
#[derive(Default)]
pub struct JniState {
    /// For each local frame, `native_handles` outside it and inside it.
    pub local_frames: Vec<[crate::object::HandleMark; 2]>,
    /// The object of each `MonitorEnter` that has had no `MonitorExit`.
    pub monitors: Vec<Global>,
}

/// The pinned register points here. Other threads touch the atomic fields at any time, and the rest
/// only while this thread is stopped.
#[repr(C)]
pub struct Thread {
    pub(crate) stack_limit: AtomicUsize,
    pub(crate) poll: AtomicU32,
    pub(crate) lock_word: u32,
    pub(crate) tlab: Tlab,
    _tlab_room: [u8; 48 - size_of::<Tlab>()],
    java_thread: usize,
    pub(crate) exception: usize,
    pub(crate) result: u64,
    pub(crate) float_result: u64,
    /// The newest frame record of generated code; see [`crate::stack`].
    pub(crate) anchor: usize,
    /// An interpreted call needs its frame to end below this. A safepoint request lowers it to 0.
    pub(crate) interpreter_limit: AtomicUsize,
    pub(crate) state: AtomicU32,
    hash_seed: Cell<u32>,
    /// The JNI function table. The address of this field is the thread's `JNIEnv*`.
    pub jni_functions: *const c_void,
    pub(crate) registers: Registers,
    _registers_room: [u8; 128 - size_of::<Registers>()],
    pub(crate) arguments: [u64; layout::ARGUMENT_COUNT],
    carrier_thread: usize,
    scoped_value_cache: usize,
    card_sink: u8,
    samplers: [u32; 2],
    pub(crate) interpreter: InterpreterStack,
    pub(crate) handles: HandleStack,
    /// What `stack_limit` holds when no safepoint is requested.
    pub(crate) native_limit: usize,
    /// Compiled frames that must deoptimize when control returns to them: the return address by frame pointer.
    pub(crate) patched_returns: BTreeMap<usize, usize>,
    pub(crate) mover: crate::stack::movable::Mover,
    /// While set, allocation fails at once: the heap has just been found full.
    pub(crate) is_making_out_of_memory: bool,
    /// While set, allocation passes no safepoint, and fails without throwing when there is no room.
    pub(crate) allocates_quietly: bool,
    /// The handle mark of the native method that is running, below which JNI must not release.
    pub native_handles: crate::object::HandleMark,
    pub jni: JniState,
    carrier: continuation::Carrier,
    pub(crate) deferred_error: Cell<Option<Throw>>,
    pub(crate) watch: crate::agent::watch::Watch,
    peer: Arc<Peer>,
    /// The collector writes to a stopped thread, so `&mut Thread` must not promise exclusive access.
    _pinned: PhantomPinned,
}

const _: () = {
    assert!(offset_of!(Thread, stack_limit) == layout::STACK_LIMIT as usize);
    assert!(offset_of!(Thread, poll) == layout::POLL as usize);
    assert!(offset_of!(Thread, lock_word) == layout::LOCK_WORD as usize);
    assert!(offset_of!(Thread, tlab) + offset_of!(Tlab, top) == layout::TLAB_TOP as usize);
    assert!(offset_of!(Thread, tlab) + offset_of!(Tlab, end) == layout::TLAB_END as usize);
    assert!(offset_of!(Thread, java_thread) == layout::JAVA_THREAD as usize);
    assert!(offset_of!(Thread, exception) == layout::EXCEPTION as usize);
    assert!(offset_of!(Thread, result) == layout::RESULT as usize);
    assert!(offset_of!(Thread, arguments) == layout::ARGUMENTS as usize);
    assert!(offset_of!(Thread, carrier_thread) == layout::CARRIER_THREAD as usize);
    assert!(offset_of!(Thread, scoped_value_cache) == layout::SCOPED_VALUE_CACHE as usize);
    assert!(offset_of!(Thread, card_sink) == layout::CARD_SINK as usize);
    assert!(offset_of!(Thread, samplers) == layout::SAMPLERS as usize);
};

/// Compiled code may check for null by faulting, and C may have started the thread with every signal blocked.
fn accept_faults() {
    // SAFETY: the set is this function's own, and is emptied before use.
    unsafe {
        let mut faults = std::mem::zeroed();
        libc::sigemptyset(&mut faults);
        libc::sigaddset(&mut faults, libc::SIGSEGV);
        libc::sigaddset(&mut faults, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &faults, std::ptr::null_mut());
    }
}

/// The lowest address of the calling OS thread's stack.
pub fn stack_bottom() -> Option<usize> {
    let (mut attributes, mut bottom, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once they have been filled.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then(|| {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            bottom as usize
        })
    }
}

/// The kernel's id of the thread that is ending the process, or 0.
static EXITING_THREAD: AtomicU32 = AtomicU32::new(0);

/// Whether the world has stopped for good. A thread that attaches or runs Java from now on waits for the end.
pub fn is_exiting() -> bool {
    EXITING_THREAD.load(Ordering::Relaxed) != 0
}

thread_local! {
    static CURRENT: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) };
}

impl Thread {
    /// For stubs that call C, and do what [`Self::enter_c`] and [`Self::leave_native`] do.
    pub const STATE_OFFSET: i32 = offset_of!(Self, state) as i32;
    pub const ANCHOR_OFFSET: i32 = offset_of!(Self, anchor) as i32;

    /// Makes the calling OS thread one that runs Java, until [`Self::detach`].
    ///
    /// Java frames may take `stack_size` bytes. The OS thread must have that much stack left, and
    /// [`NATIVE_STACK_RESERVE`] besides.
    pub fn attach(peer: Arc<Peer>, stack_size: usize) -> std::io::Result<&'static mut Thread> {
        assert!(CURRENT.get().is_null(), "this thread is already attached");
        // SAFETY: the call has no precondition.
        let os_id = unsafe { libc::gettid() } as u32;
        if EXITING_THREAD.load(Ordering::Relaxed) == os_id {
            return Err(std::io::Error::other("this thread is ending the process"));
        }
        accept_faults();
        let interpreter = InterpreterStack::new(stack_size)?;
        let native_limit = crate::arch::stack_pointer() - stack_size;
        let handles = HandleStack::default();
        peer.os_id.store(os_id, Ordering::Relaxed);
        let thread = Box::leak(Box::new(Thread {
            stack_limit: AtomicUsize::new(native_limit),
            poll: AtomicU32::new(0),
            lock_word: peer.index() << lock::OWNER_SHIFT | lock::THIN,
            tlab: Tlab::default(),
            _tlab_room: [0; _],
            java_thread: 0,
            exception: 0,
            result: 0,
            float_result: 0,
            anchor: 0,
            interpreter_limit: AtomicUsize::new(interpreter.limit),
            state: AtomicU32::new(protocol::STOPPED),
            hash_seed: Cell::new(peer.serial().wrapping_mul(0x9e37_79b9) | 1),
            jni_functions: crate::vm().hooks().jni_functions(),
            registers: Registers::default(),
            _registers_room: [0; _],
            arguments: [0; _],
            carrier_thread: 0,
            scoped_value_cache: 0,
            card_sink: 0,
            samplers: [0; _],
            interpreter,
            native_handles: handles.mark(),
            jni: JniState::default(),
            carrier: Default::default(),
            handles,
            native_limit,
            patched_returns: BTreeMap::new(),
            mover: Default::default(),
            is_making_out_of_memory: false,
            allocates_quietly: false,
            deferred_error: Cell::new(None),
            watch: Default::default(),
            peer,
            _pinned: PhantomPinned,
        }));
        CURRENT.set(thread);
        safepoint::register(thread);
        Ok(thread)
    }

    /// # Safety
    /// The thread has no Java frames, and no reference to it is used again.
    pub unsafe fn detach(&mut self) {
        crate::counters::BYTES_OF_ENDED_THREADS.add(self.allocated_bytes());
        self.replace_spare_owner(0);
        safepoint::unregister(self);
        CURRENT.set(std::ptr::null_mut());
        // SAFETY: `attach` leaked this box, and no other thread can find it any more.
        drop(unsafe { Box::from_raw(self) });
    }

    /// The calling thread, if it is attached.
    #[inline]
    pub fn current() -> Option<std::ptr::NonNull<Thread>> {
        std::ptr::NonNull::new(CURRENT.get())
    }

    #[inline]
    pub fn peer(&self) -> &Arc<Peer> {
        &self.peer
    }

    #[inline]
    pub fn java_thread(&self) -> Option<Obj<'_>> {
        // SAFETY: the collector keeps the field current.
        unsafe { Obj::at(self.java_thread) }
    }

    pub fn set_java_thread(&mut self, object: Handle) {
        self.java_thread = object.get(self).address();
        self.carrier_thread = self.peer.java_thread.get_or_init(|| Global::new(object.get(self))).get(self).address();
    }

    pub fn allocated_bytes(&self) -> u64 {
        self.tlab.allocated_bytes()
    }

    /// Visits each reference that the thread holds outside its frames.
    pub(crate) fn visit_own_roots(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        visit(&mut self.java_thread);
        visit(&mut self.carrier_thread);
        visit(&mut self.scoped_value_cache);
        visit(&mut self.exception);
        visit(&mut self.watch.reported_exception);
        self.handles.visit(visit);
        self.interpreter.locks.iter_mut().for_each(|record| visit(&mut record.object));
    }
}

//! `jdk.internal.vm.Continuation`, on [frozen stacks](crate::stack::frozen), and the virtual threads that run in them.
//!
//! Where virtual threads own their monitors, each carrier keeps a spare lock-owner index and lends it to the one
//! that it runs. A thread that leaves while its frames hold locks takes that index along, so no lock word changes.

use std::sync::OnceLock;

use rjit_abi::layout::lock::{EPOCH_SHIFT, OWNER_SHIFT, THIN};

use super::abandoned::{self, Locked};
use super::{peer, safepoint};
use crate::known::Reference;
use crate::release::Trait;
use crate::stack::JavaFrame;
use crate::stack::frozen::Pause;
use crate::stack::movable::{Movable, Pinned};
use crate::{Global, Handle, JResult, Obj, Thread, known_classes, known_fields, known_methods};

known_classes!(CHUNK = "jdk/internal/vm/StackChunk";);
known_methods!(ENTER = "jdk/internal/vm/Continuation" "enter" "(Ljdk/internal/vm/Continuation;Z)V";);
known_fields! {
    RUNNING: Reference = "java/lang/Thread" "cont";
    BINDINGS: Reference = "java/lang/Thread" "scopedValueBindings";
    TAIL: Reference = "jdk/internal/vm/Continuation" "tail";
    FRAMES: Reference = "jdk/internal/vm/Continuation" "vmFrames";
    OWNER: u32 = "jdk/internal/vm/Continuation" "vmOwner";
    CHUNK_BOTTOM: i32 = "jdk/internal/vm/StackChunk" "bottom";
}

/// Threads that would take a higher index away stay on their carriers, which leaves some for platform threads.
const MOST_OWNERS: u32 = (1 << (EPOCH_SHIFT - OWNER_SHIFT)) - (1 << 17);

/// The state of a thread as a carrier.
#[derive(Default)]
pub(crate) struct Carrier {
    /// 0 when there is none.
    spare_owner: u32,
    /// For the `wait` that is about to run again: whether it was notified.
    pub(super) ended_wait: Option<bool>,
    pub(super) entry: Entry,
}

/// About the innermost continuation that is running.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pins: u32,
    is_virtual: bool,
    pub owns_monitors: bool,
    has_frozen_locks: bool,
}

/// Whether the frame is the carrier's call of a continuation.
pub fn is_entry(frame: &JavaFrame) -> bool {
    let method = frame.method;
    method.is_native()
        && method.name() == b"enterSpecial"
        && method.class().is_boot_class("jdk/internal/vm/Continuation")
}

/// The library takes a continuation for suspended while it has a chunk that is not empty. One serves them all.
#[inline]
fn suspension_mark(thread: &mut Thread) -> JResult<Handle> {
    static MARK: OnceLock<Global> = OnceLock::new();
    if let Some(mark) = MARK.get() {
        return Ok(mark.handle());
    }
    let chunk = CHUNK.allocate(thread)?.get(thread);
    chunk.set(&CHUNK_BOTTOM, 1);
    Ok(MARK.get_or_init(|| Global::new(chunk)).handle())
}

impl Thread {
    /// The platform thread, also while a virtual one is mounted on it.
    #[inline]
    pub fn carrier_thread(&self) -> Option<Obj<'_>> {
        // SAFETY: the collector keeps the field current.
        unsafe { Obj::at(self.carrier_thread) }
    }

    #[inline]
    pub(super) fn running_continuation(&self) -> Obj<'_> {
        self.carrier_thread().and_then(|carrier| carrier.reference(&RUNNING)).expect("a continuation is running")
    }

    /// Starts or resumes a continuation, and returns when it ends or suspends.
    #[inline]
    pub fn run_continuation(&mut self, continuation: Handle, is_started: bool, is_virtual: bool) -> JResult<()> {
        let (outer, lock_word) = (self.carrier.entry, self.lock_word);
        let owns_monitors = is_virtual && Trait::UnmountingMonitors.holds();
        self.carrier.entry = Entry { is_virtual, owns_monitors, ..Entry::default() };
        let brought = continuation.get(self).get(&OWNER);
        if owns_monitors {
            if brought != 0 || self.carrier.spare_owner == 0 {
                self.replace_spare_owner(if brought != 0 { brought } else { peer::new_owner_index() });
            }
            self.lock_word = self.carrier.spare_owner << OWNER_SHIFT | THIN;
        }
        let result = if !is_started {
            ENTER.get(self).and_then(|enter| self.call_movable(enter, &[continuation.into(), false.into()]))
        } else if !owns_monitors || self.take_awaited_monitor(continuation) {
            if brought != 0 {
                abandoned::come_back(brought);
            }
            let object = continuation.get(self);
            let frozen = self.handle(object.reference(&FRAMES).expect("a suspended continuation has frames"));
            object.set_reference(&FRAMES, None);
            object.set_reference(&TAIL, None);
            self.thaw(frozen, 0)
        } else {
            self.carrier.entry.has_frozen_locks = brought != 0;
            Ok(())
        };
        let taken = if self.carrier.entry.has_frozen_locks { std::mem::take(&mut self.carrier.spare_owner) } else { 0 };
        if taken != 0 {
            safepoint::answer_for(self, taken, false);
        }
        continuation.get(self).set(&OWNER, taken);
        (self.carrier.entry, self.lock_word) = (outer, lock_word);
        result
    }

    /// With 0, the thread is left without one.
    pub(super) fn replace_spare_owner(&mut self, index: u32) {
        let old = std::mem::replace(&mut self.carrier.spare_owner, index);
        if old != 0 {
            safepoint::answer_for(self, old, false);
            peer::free_owner_index(old);
        }
        if index != 0 {
            safepoint::answer_for(self, index, true);
        }
    }

    /// The frames of the running continuation, if it can suspend here.
    #[inline]
    pub fn suspendable(&mut self) -> Result<Movable, Pinned> {
        if self.carrier.entry.pins != 0 || self.watch.pins_frames() {
            return Err(Pinned::CriticalSection);
        }
        let movable = self.movable()?;
        let may_take_locks = self.carrier.entry.owns_monitors && self.carrier.spare_owner < MOST_OWNERS;
        if movable.holds_locks && !may_take_locks || !self.jni.monitors.is_empty() {
            return Err(Pinned::Monitor);
        }
        Ok(movable)
    }

    /// Freezes the running continuation's frames into it.
    #[inline]
    pub fn suspend(&mut self, movable: Movable, pause: Pause) -> JResult<()> {
        let (mark, locked) = (suspension_mark(self)?, movable.holds_locks.then(|| Locked::by(self)).flatten());
        let frozen = self.freeze(movable, pause)?;
        self.carrier.entry.has_frozen_locks = locked.is_some();
        if let Some(locked) = locked {
            abandoned::leave(self.carrier.spare_owner, locked);
        }
        let continuation = self.running_continuation();
        continuation.set_reference(&FRAMES, Some(frozen.get(self)));
        continuation.set_reference(&TAIL, Some(mark.get(self)));
        Ok(())
    }

    /// Counts a critical section in or out. Returns false if the count would leave its range.
    #[inline]
    pub fn pin(&mut self, change: i32) -> bool {
        let (is_running, entry) = (self.runs_movably(), &mut self.carrier.entry);
        !is_running || entry.pins.checked_add_signed(change).map(|pins| entry.pins = pins).is_some()
    }

    /// The frames of a continuation, if it is suspended.
    pub fn suspended_frames(&self, continuation: Obj<'_>) -> Vec<JavaFrame> {
        continuation.reference(&FRAMES).map_or_else(Vec::new, |frozen| self.frozen_frames(frozen))
    }

    /// [`Self::java_frames`] of the current Java thread: for a virtual one, without those of its carrier.
    pub fn own_frames(&self) -> impl Iterator<Item = JavaFrame> {
        self.java_frames().take_while(|frame| !self.is_carrier_call(frame))
    }

    /// Whether the frames of the mounted virtual thread end just before this one.
    #[inline]
    pub fn is_carrier_call(&self, frame: &JavaFrame) -> bool {
        self.carrier.entry.is_virtual && is_entry(frame)
    }

    /// The counterpart of [`Self::own_frames`], without those of a mounted virtual thread.
    pub fn carrier_frames(&self) -> impl Iterator<Item = JavaFrame> {
        let is_virtual = self.carrier.entry.is_virtual;
        self.java_frames().skip_while(move |frame| is_virtual && !is_entry(frame)).skip(is_virtual.into())
    }

    #[inline]
    pub fn scoped_value_cache(&self) -> Option<Obj<'_>> {
        // SAFETY: the collector keeps the field current.
        unsafe { Obj::at(self.scoped_value_cache) }
    }

    #[inline]
    pub fn set_scoped_value_cache(&mut self, cache: Option<Handle>) {
        self.scoped_value_cache = cache.map_or(0, |cache| cache.get(self).address());
    }

    /// Makes the library find its scoped values again from the stack. The `finally` blocks that unbind them may
    /// fail too while stack or memory is short.
    pub(crate) fn forget_scoped_values(&mut self) {
        if let Some(object) = self.java_thread().filter(|_| Trait::VirtualThreads.holds()) {
            object.set_reference(&BINDINGS, None);
            self.scoped_value_cache = 0;
        }
    }
}

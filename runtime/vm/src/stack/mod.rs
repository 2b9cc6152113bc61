//! Walking a thread's Java frames, newest first.
//!
//! The native stack is a chain of frame records that starts at the thread's anchor. A record's return
//! address tells what owns the frame above it: compiled code, an activation of the interpreter, or the
//! entry from Rust, which saved the anchor of the older part. An activation stands for the frames on
//! the interpreter's own stack down to the next boundary frame.

pub mod backtrace;
pub mod frozen;
pub mod movable;
pub(crate) mod native_frame;
pub(crate) mod roots;
pub(crate) mod unwind;

use rjit_abi::frames::{FrameSlot, Location, Site};

use crate::code::CompiledCode;
use crate::interpreter::InterpretedFrame;
use crate::native::NativeFrame;
use crate::{Method, Obj, Thread, arch};

/// Set in the anchor when its record belongs to an activation, whose frames then come first.
pub(crate) const ANCHOR_IS_ACTIVATION: usize = 1;
/// Set when the record is that of a [`NativeFrame`].
pub(crate) const ANCHOR_IS_NATIVE: usize = 2;
const ANCHOR_KIND: usize = ANCHOR_IS_ACTIVATION | ANCHOR_IS_NATIVE;

/// A saved frame pointer and a return address, on the stack of this thread or of a stopped one.
#[derive(Clone, Copy)]
pub(crate) struct Record(usize);

impl Record {
    #[inline]
    pub fn address(self) -> usize {
        self.0
    }

    /// The record of the frame that this one returns to.
    #[inline]
    pub fn caller(self) -> Record {
        // SAFETY: records come only from a stack that stands still.
        Record(unsafe { *(self.0 as *const usize) })
    }

    #[inline]
    pub fn return_address(self) -> usize {
        // SAFETY: as in `caller`.
        unsafe { *(self.0 as *const usize).add(1) }
    }

    fn set_return_address(self, address: usize) {
        // SAFETY: as in `caller`; callers swap between a site and the stub that stands in for it.
        unsafe { *(self.0 as *mut usize).add(1) = address };
    }

    /// For a record that returns to the entry from Rust: the anchor of the older frames.
    #[inline]
    fn saved_anchor(self) -> usize {
        assert_eq!(self.return_address(), arch::enter_return());
        // SAFETY: the entry stub keeps it there.
        unsafe { *(self.caller().0.wrapping_add_signed(arch::SAVED_ANCHOR) as *const usize) }
    }
}

/// A compiled frame that is stopped at a site.
#[derive(Clone, Copy)]
pub struct CompiledFrame {
    /// The record that returns into this frame.
    pub(crate) record: Record,
    pub code: &'static CompiledCode,
    pub site: &'static Site,
}

impl CompiledFrame {
    /// The frame that `record` returns to, if it is a compiled one.
    #[inline(always)]
    pub(crate) fn above(record: Record, thread: &Thread) -> Option<Self> {
        let mut address = record.return_address();
        if address == arch::deoptimize_on_return() {
            address = *thread.patched_returns.get(&record.caller().address()).expect("a patch is recorded");
        }
        let code = CompiledCode::containing(address)?;
        let Some(site) = code.site_at(address) else {
            crate::fatal(format_args!("compiled {} has no site at offset {}", code.method, address - code.address()))
        };
        Some(Self { record, code, site })
    }

    #[inline]
    fn holds_locks(self) -> bool {
        self.code.takes_locks() && self.code.frames.scopes_of(self.site).any(|scope| scope.locks != 0)
    }

    pub(crate) fn is_patched(self) -> bool {
        self.record.return_address() == arch::deoptimize_on_return()
    }

    /// Makes the frame deoptimize when control comes back to it.
    pub(crate) fn patch(self, thread: &mut Thread) {
        if !self.is_patched() {
            thread.patched_returns.insert(self.record.caller().address(), self.record.return_address());
            self.record.set_return_address(arch::deoptimize_on_return());
        }
    }

    pub(crate) fn unpatch(self, thread: &mut Thread) {
        thread.patched_returns.remove(&self.record.caller().address());
        self.record.set_return_address(self.code.address() + self.site.return_offset as usize);
    }

    pub(crate) fn slot(self, slot: FrameSlot) -> *mut usize {
        (self.record.caller().address() - 8 * usize::from(slot.0)) as *mut usize
    }

    /// The bits of a value. An object that the compiler removed has none.
    pub(crate) fn read(self, location: Location) -> Option<u64> {
        Some(match location {
            Location::Zero => 0,
            Location::SmallInt(value) => value as u64,
            Location::Constant(index) => self.code.frames.constants[usize::from(index)],
            // SAFETY: the site says that the slot is in the frame and holds this value.
            Location::Primitive(slot) | Location::Reference(slot) => unsafe { *self.slot(slot) as u64 },
            Location::Object(index) => self.code.objects[usize::from(index)].get() as u64,
            Location::Removed(_) => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Frame {
    Interpreted(InterpretedFrame),
    Compiled(CompiledFrame),
    Native(NativeFrame),
}

struct Frames<'t> {
    thread: &'t Thread,
    /// The next record to look above; at address 0 when the walk is over.
    record: Record,
    in_activation: bool,
    in_native: bool,
    interpreted: InterpretedFrame,
}

impl Frames<'_> {
    fn start_at(&mut self, anchor: usize) {
        self.in_activation = anchor & ANCHOR_IS_ACTIVATION != 0;
        self.in_native = anchor & ANCHOR_IS_NATIVE != 0;
        self.record = Record(anchor & !ANCHOR_KIND);
    }

    /// Stops with the record that returns to an entry from Rust. The walk is not over.
    #[inline(always)]
    fn next_before_entry(&mut self) -> Option<Frame> {
        if std::mem::take(&mut self.in_native) {
            return Some(Frame::Native(NativeFrame::below(self.record)));
        }
        loop {
            if self.in_activation {
                let frame = self.interpreted;
                self.interpreted = frame.caller();
                self.in_activation = !frame.is_boundary();
                if self.in_activation {
                    return Some(Frame::Interpreted(frame));
                }
            }
            let record = self.record;
            if record.return_address() == arch::enter_return() {
                return None;
            }
            self.record = record.caller();
            if let Some(frame) = CompiledFrame::above(record, self.thread) {
                return Some(Frame::Compiled(frame));
            }
            assert!(arch::activation_code().contains(&record.return_address()), "the stack is damaged");
            self.in_activation = true;
        }
    }
}

impl Iterator for Frames<'_> {
    type Item = Frame;

    #[inline]
    fn next(&mut self) -> Option<Frame> {
        while self.record.0 != 0 {
            if let frame @ Some(_) = self.next_before_entry() {
                return frame;
            }
            self.start_at(self.record.saved_anchor());
        }
        None
    }
}

/// One call of one Java method, inlined or not.
#[derive(Clone, Copy)]
pub struct JavaFrame {
    pub method: &'static Method,
    /// An index into [`Method::code`].
    pub bci: u16,
}

impl Frame {
    /// The Java frames that this one stands for, innermost first.
    pub fn java_frames(self) -> impl Iterator<Item = JavaFrame> {
        let (interpreted, compiled) = match self {
            Frame::Interpreted(frame) => (Some(JavaFrame { method: frame.method(), bci: frame.bci() }), None),
            Frame::Compiled(frame) => (None, Some(frame)),
            Frame::Native(frame) => (Some(JavaFrame { method: frame.method(), bci: 0 }), None),
        };
        let inlined = compiled.into_iter().flat_map(|CompiledFrame { code, site, .. }| {
            code.frames
                .scopes_of(site)
                .map(|scope| JavaFrame { method: code.methods[usize::from(scope.method)], bci: scope.bci })
        });
        interpreted.into_iter().chain(inlined)
    }
}

impl Thread {
    /// The physical frames. A `&Thread` is always the caller's own or a stopped one.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        self.walk()
    }

    fn walk(&self) -> Frames<'_> {
        let mut frames = Frames {
            thread: self,
            record: Record(0),
            in_activation: false,
            in_native: false,
            interpreted: self.interpreter.top,
        };
        frames.start_at(self.anchor);
        frames
    }

    /// Every Java frame, hidden and native ones included, newest first.
    pub fn java_frames(&self) -> impl Iterator<Item = JavaFrame> {
        self.frames().flat_map(Frame::java_frames)
    }

    /// A local of the frame at `depth` in [`Self::java_frames`].
    ///
    /// # Safety
    /// The local holds a reference that the method goes on to use.
    pub unsafe fn reference_in_local(&self, depth: usize, local: usize) -> Option<Obj<'_>> {
        let mut scopes =
            self.frames().flat_map(|frame| (0..frame.java_frames().count()).map(move |scope| (frame, scope)));
        let bits = match scopes.nth(depth)? {
            // SAFETY: passed on from the caller.
            (Frame::Interpreted(frame), _) => unsafe { frame.local(local) },
            (Frame::Native(_), _) => panic!("a native method has no locals"),
            (Frame::Compiled(frame), scope) => {
                let [locals, _, _] = frame.code.frames.state_of(frame.code.frames.scopes_of(frame.site).nth(scope)?);
                frame.read(locals[local]).expect("an object that a stack walk reads is not removed")
            }
        };
        // SAFETY: the collector keeps a live local current.
        unsafe { Obj::at(bits as usize) }
    }

    /// The objects that frames have locked, each with the frame's position in [`Self::java_frames`].
    pub fn locked_objects(&self) -> Vec<(usize, Obj<'_>)> {
        let mut locked = Vec::new();
        let mut depth = 0;
        for frame in self.frames() {
            match frame {
                Frame::Interpreted(frame) => {
                    locked.extend(self.interpreter.locks_of(frame).map(|object| (depth, object)));
                    depth += 1;
                }
                Frame::Native(frame) => {
                    locked.extend(frame.lock_object(self).map(|object| (depth, object.address())));
                    depth += 1;
                }
                Frame::Compiled(frame) => {
                    for scope in frame.code.frames.scopes_of(frame.site) {
                        let [_, _, locks] = frame.code.frames.state_of(scope);
                        locked.extend(locks.iter().rev().filter_map(|&lock| Some((depth, frame.read(lock)? as usize))));
                        depth += 1;
                    }
                }
            }
        }
        // SAFETY: frames hold current addresses while the thread is borrowed.
        locked.into_iter().filter_map(|(depth, address)| Some((depth, unsafe { Obj::at(address) }?))).collect()
    }

    /// Makes the newest frame deoptimize, if it is compiled, so that it reads memory afresh. The thread is stopped.
    pub fn deoptimize_newest(&mut self) {
        let newest = self.frames().next();
        if let Some(Frame::Compiled(frame)) = newest {
            frame.patch(self);
        }
    }

    /// The record that the newest stub made, which returns into the compiled frame that called it.
    #[inline]
    pub(crate) fn newest_record(&self) -> Record {
        Record(self.anchor & !ANCHOR_KIND)
    }

    /// The compiled frame that called the running helper.
    pub(crate) fn calling_frame(&self) -> CompiledFrame {
        CompiledFrame::above(self.newest_record(), self).expect("only compiled code calls helpers")
    }
}

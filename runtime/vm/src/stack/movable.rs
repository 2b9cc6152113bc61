//! Finding the frames that may be [frozen](super::frozen), and where they hold references.
//!
//! Threads park under the same calls again and again, so a carrier remembers each [`Layout`] that it has walked. To
//! use one again it only compares the words that link the frames.

use super::{Frame, Record, roots};
use crate::code::CompiledCode;
use crate::interpreter::InterpretedFrame;
use crate::{Class, Handle, JResult, Method, Obj, Thread, Value, counters, known};

/// Why frames cannot move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    /// Native code or the runtime has a frame among them.
    NativeFrame,
    /// They hold a lock that belongs to the OS thread.
    Monitor,
    /// The class library has asked that they stay.
    CriticalSection,
}

const LAYOUTS: usize = 64;

/// What a thread needs to move frames.
#[derive(Default)]
pub(crate) struct Mover {
    /// The tops of both stacks, below the frames that may move.
    base: Option<(usize, InterpretedFrame)>,
    /// Empty until the first use.
    layouts: Vec<Option<Box<Layout>>>,
    /// The address of the frozen stack that was last thawed here, and the collections until then. It is no root.
    pub(super) spent: (usize, u64),
}

/// The ends of a stretch of frames. Only a collection frees code, so between two an address keeps its meaning.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Key {
    collections: u64,
    anchor: usize,
    top_position: usize,
    top_slots: usize,
    below_slots: usize,
}

/// What follows from the calls that a stretch of frames stands in.
#[derive(Default)]
pub(super) struct Layout {
    key: Key,
    /// Each frame record and each interpreted frame's header, with what it holds.
    links: Vec<(*const [usize; 2], [usize; 2])>,
    /// The record that returns to the entry from Rust.
    base: usize,
    pub frames: u32,
    has_compiled_locks: bool,
    /// Each slot of a reference, in the order of the marks.
    pub slots: Vec<*mut usize>,
    /// A bit for each of the native words followed by the interpreter's, set for those slots.
    pub marks: Vec<u64>,
    code: Vec<&'static CompiledCode>,
    /// Those of interpreted frames that can be unloaded.
    classes: Vec<&'static Class>,
    /// The address of the keeper, or 0.
    keeper: usize,
}

impl Layout {
    #[inline(always)]
    fn fits(&self, key: Key) -> bool {
        // SAFETY: with equal keys, the places are in the used parts of this thread's stacks.
        self.key == key && self.links.iter().all(|&(place, words)| unsafe { *place } == words)
    }

    #[cold]
    fn of(thread: &Thread, key: Key, below: InterpretedFrame) -> Box<Self> {
        let (mut layout, mut walk) = (Box::new(Self { key, ..Self::default() }), thread.walk());
        let (mut native, mut interpreted) = (Vec::new(), Vec::new());
        while let Some(frame) = walk.next_before_entry() {
            layout.frames += 1;
            match frame {
                Frame::Interpreted(frame) => {
                    frame.visit_references(&mut |slot| interpreted.push(slot));
                    layout.classes.extend(Some(frame.method().class()).filter(|class| class.is_unloadable()));
                }
                Frame::Compiled(frame) => {
                    native.extend(roots::slots_of(frame));
                    layout.code.push(frame.code);
                    layout.has_compiled_locks |= frame.holds_locks();
                }
                // That is the caller, which does not move.
                Frame::Native(_) => {}
            }
        }
        layout.code.dedup_by_key(|code| code.address());
        let (newest, base) = (thread.newest_record(), walk.record.address());
        let first = thread.interpreter.boundary_above(below).map_or(0, |boundary| boundary.slot(0) as usize);
        let origins = [newest.address(), first.wrapping_sub(base - newest.address())];
        for (mut slots, origin) in [native, interpreted].into_iter().zip(origins) {
            slots.sort_unstable();
            for number in slots.iter().map(|&slot| (slot as usize).wrapping_sub(origin) / 8) {
                layout.marks.resize(number / 64 + 1, 0);
                layout.marks[number / 64] |= 1 << (number % 64);
            }
            layout.slots.append(&mut slots);
        }

        let records = std::iter::successors(Some(newest), |record| (record.address() != base).then(|| record.caller()));
        let frames = std::iter::successors(Some(thread.interpreter.top), |frame| Some(frame.caller()));
        let headers = frames.take_while(|frame| frame.slot(0) != below.slot(0)).map(InterpretedFrame::header_words);
        let places = records.map(|record| record.address() as *const [usize; 2]).chain(headers);
        // SAFETY: they are in frames of the running thread.
        layout.links.extend(places.map(|place| (place, unsafe { *place })));
        layout.base = base;
        layout
    }

    /// An object that keeps the frames' code and classes for as long as it lives.
    #[inline(always)]
    pub fn keeper(&mut self, thread: &mut Thread) -> JResult<Handle> {
        // SAFETY: no collection has moved it, or begun to mark.
        let known = unsafe { Obj::at(self.keeper) }.filter(|_| self.key.collections == counters::COLLECTIONS.get());
        known.map(|keeper| thread.handle(keeper)).map_or_else(|| self.new_keeper(thread), Ok)
    }

    #[cold]
    fn new_keeper(&mut self, thread: &mut Thread) -> JResult<Handle> {
        let keeper = keeper_of(thread, &self.code, &self.classes)?;
        self.keeper = keeper.get(thread).address();
        Ok(keeper)
    }
}

/// An array of the classes' mirrors and of each code's own keeper, which is such an array for the classes it names.
fn keeper_of(thread: &mut Thread, code: &[&CompiledCode], classes: &[&'static Class]) -> JResult<Handle> {
    let object = known::OBJECT.load(thread)?;
    thread.new_array_from(object, 0..code.len() + classes.len(), |thread, index| {
        let Some(root) = code.get(index).map(|code| code.keeper_root()) else {
            return Ok(Some(thread.handle(classes[index - code.len()].mirror(thread))));
        };
        if root.peek() == 0 {
            let made = keeper_of(thread, &[], &code[index].unloadable_classes().collect::<Vec<_>>())?;
            _ = root.compare_and_set(0, made.get(thread).address());
        }
        Ok(thread.rooted(root).map(|keeper| thread.handle(keeper)))
    })
}

/// The frames that can move.
pub struct Movable {
    /// The top of the interpreter's stack at the entry from Rust.
    pub(super) below: InterpretedFrame,
    pub(super) layout: Box<Layout>,
    /// Where the layout is remembered, unless it rests on a frame that is to deoptimize.
    index: Option<usize>,
    pub holds_locks: bool,
}

impl Movable {
    /// The record that returns to the newest entry from Rust.
    #[inline(always)]
    pub(super) fn base(&self) -> Record {
        Record(self.layout.base)
    }

    #[inline(always)]
    pub(super) fn remember(self, mover: &mut Mover) {
        if let Some(index) = self.index {
            mover.layouts[index] = Some(self.layout);
        }
    }
}

impl Thread {
    /// Runs a method so that its frames may be [frozen](Self::freeze).
    pub fn call_movable(&mut self, method: &'static Method, arguments: &[Value]) -> JResult<()> {
        self.movably(|thread| thread.call(method, arguments).map(drop))
    }

    #[inline(always)]
    pub(super) fn movably(&mut self, body: impl FnOnce(&mut Thread) -> JResult<()>) -> JResult<()> {
        let outer = self.mover.base.replace((self.anchor, self.interpreter.top));
        let result = body(self);
        self.mover.base = outer;
        result
    }

    #[inline]
    pub(crate) fn runs_movably(&self) -> bool {
        self.mover.base.is_some()
    }

    /// The frames above [`Self::call_movable`] or [`Self::thaw`].
    #[inline(always)]
    pub fn movable(&mut self) -> Result<Movable, Pinned> {
        let ((base_anchor, below), top) = (self.mover.base.ok_or(Pinned::NativeFrame)?, self.interpreter.top);
        let [top_slots, below_slots] = [top, below].map(|frame| frame.slot(0) as usize);
        let (collections, anchor) = (counters::COLLECTIONS.get(), self.anchor);
        let key = Key { collections, anchor, top_position: top.position(), top_slots, below_slots };
        if self.mover.layouts.is_empty() {
            self.mover.layouts.resize_with(LAYOUTS, || None);
        }
        let hash = (anchor ^ key.top_position << 16 ^ self.newest_record().return_address() << 32)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let is_unpatched = self.patched_returns.keys().next().is_none_or(|&frame| frame > base_anchor.wrapping_sub(1));
        let index = is_unpatched.then_some(hash >> (usize::BITS - LAYOUTS.ilog2()));
        let known = index.and_then(|index| self.mover.layouts[index].take()).filter(|layout| layout.fits(key));
        let layout = known.unwrap_or_else(|| Layout::of(self, key, below));
        if Record(layout.base).saved_anchor() != base_anchor {
            return Err(Pinned::NativeFrame);
        } else if self.interpreter.locks.len() > u16::MAX.into() {
            return Err(Pinned::Monitor);
        }
        let holds_locks = layout.has_compiled_locks || self.interpreter.locks_above(below) != 0;
        Ok(Movable { below, layout, index, holds_locks })
    }
}

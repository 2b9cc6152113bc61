//! References that last across safepoints: a thread's handles, and global roots.

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use rjit_heap::{Root, RootKind};

use super::Obj;
use crate::Thread;

/// A slot that holds an object, never null. `Option<Handle>` has the layout of a JNI `jobject`.
///
/// A handle lasts until the [`Thread::scope`] or native call that made it ends. No type enforces that: one that is
/// used later reads a slot that is stale or reused.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(NonNull<usize>);

impl Handle {
    #[inline(always)]
    pub fn get(self, _thread: &Thread) -> Obj<'_> {
        // SAFETY: the collector keeps the slot current, and cannot run while the thread is borrowed.
        unsafe { Obj::at(self.0.read_volatile()) }.expect("a handle was used after its release")
    }

    /// A handle to an existing slot, or `None` if it holds null.
    ///
    /// # Safety
    /// The collector updates `slot`, and does not clear it, for as long as the handle is used.
    #[inline(always)]
    pub unsafe fn from_slot(slot: *mut usize) -> Option<Handle> {
        // SAFETY: passed on from the caller.
        NonNull::new(slot).filter(|slot| unsafe { slot.read_volatile() } != 0).map(Handle)
    }

    #[inline]
    pub fn slot(self) -> *mut usize {
        self.0.as_ptr()
    }
}

/// Keeps an object alive, for any thread, until it is dropped.
pub struct Global(Root);

impl Global {
    pub fn new(object: Obj<'_>) -> Self {
        Self(Root::new(object.address(), RootKind::Strong))
    }

    pub fn handle(&self) -> Handle {
        Handle(NonNull::new(self.0.address() as usize as *mut usize).expect("roots have addresses"))
    }

    pub fn get<'gc>(&self, thread: &'gc Thread) -> Obj<'gc> {
        self.handle().get(thread)
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        self.0.free();
    }
}

/// A height of the handle stack to return to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HandleMark(usize);

const CHUNK: usize = 128;

/// Slots in chunks, so that growing moves none.
#[derive(Default)]
pub(crate) struct HandleStack {
    #[expect(clippy::vec_box, reason = "handles point into the chunks")]
    chunks: UnsafeCell<Vec<Box<[Cell<usize>; CHUNK]>>>,
    len: Cell<usize>,
    /// Slots that were empty at the last search for such, and the height at which to search again.
    holes: Vec<usize>,
    next_search: usize,
}

impl HandleStack {
    #[inline]
    fn push(&self, address: usize) -> Handle {
        let index = self.len.replace(self.len.get() + 1);
        // SAFETY: only the owning thread pushes, and no borrow of the list lasts while it grows.
        let chunks = || unsafe { &*self.chunks.get() };
        if index / CHUNK == chunks().len() {
            self.grow();
        }
        let slot = &chunks()[index / CHUNK][index % CHUNK];
        slot.set(address);
        Handle(NonNull::from(slot).cast())
    }

    #[cold]
    #[inline(never)]
    fn grow(&self) {
        // SAFETY: as in `push`.
        unsafe { &mut *self.chunks.get() }.push(Box::new([const { Cell::new(0) }; CHUNK]));
    }

    #[inline]
    pub fn mark(&self) -> HandleMark {
        HandleMark(self.len.get())
    }

    pub fn visit(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        let slots = self.chunks.get_mut().iter_mut().flat_map(|chunk| chunk.iter_mut());
        slots.take(self.len.get()).for_each(|slot| visit(slot.get_mut()));
    }

    /// An emptied slot at or above `floor`. Searches are spaced so that each push pays a constant share.
    #[cold]
    fn take_hole(&mut self, floor: usize) -> Option<&Cell<usize>> {
        let (chunks, len) = (self.chunks.get_mut(), self.len.get());
        let slot = |index: usize| &chunks[index / CHUNK][index % CHUNK];
        if self.holes.is_empty() && len >= self.next_search {
            self.holes.extend((floor..len).filter(|&index| slot(index).get() == 0));
            self.next_search = len + (len - floor).saturating_sub(2 * self.holes.len());
        }
        let mut holes = std::iter::from_fn(|| self.holes.pop()).filter(|index| (floor..len).contains(index));
        let index = holes.find(|&index| slot(index).get() == 0)?;
        Some(&self.chunks.get_mut()[index / CHUNK][index % CHUNK])
    }

    fn top_slot(&mut self) -> Option<*mut usize> {
        let index = self.len.get().checked_sub(1)?;
        Some(self.chunks.get_mut()[index / CHUNK][index % CHUNK].as_ptr())
    }
}

impl Thread {
    #[inline]
    pub fn handle(&self, object: Obj<'_>) -> Handle {
        self.handles.push(object.address())
    }

    /// Replaces each of these [argument words](Self::argument_words) that is not null by the address of a new handle.
    ///
    /// # Safety
    /// They hold current references.
    #[inline]
    pub unsafe fn handle_arguments(&mut self, mut words: &[u8]) {
        while let [_, ..] = words {
            let HandleStack { chunks, len, .. } = &mut self.handles;
            let Some(chunk) = chunks.get_mut().get_mut(len.get() / CHUNK) else {
                self.handles.grow();
                continue;
            };
            let slots = &mut chunk[len.get() % CHUNK..];
            let (run, rest) = words.split_at(words.len().min(slots.len()));
            for (slot, &word) in slots.iter_mut().zip(run) {
                let word = &mut self.arguments[usize::from(word)];
                slot.set(*word as usize);
                if *word != 0 {
                    *word = slot.as_ptr() as u64;
                }
            }
            (*len.get_mut(), words) = (len.get() + run.len(), rest);
        }
    }

    /// The object in a root slot, or `None` once the collector has cleared it.
    #[inline]
    pub fn rooted(&self, root: Root) -> Option<Obj<'_>> {
        // SAFETY: the collector keeps roots current, and cannot run while the thread is borrowed.
        unsafe { Obj::at(root.get()) }
    }

    #[inline]
    pub fn handle_mark(&self) -> HandleMark {
        self.handles.mark()
    }

    /// Ends every handle made since `mark`.
    #[inline]
    pub fn release_handles(&mut self, mark: HandleMark) {
        self.handles.len.set(mark.0);
    }

    /// Ends one handle early. Its slot is reused at once if it is the newest above `floor`.
    pub fn release_handle(&mut self, handle: Handle, floor: HandleMark) {
        // SAFETY: the slot is live until now, and the collector accepts null in it.
        unsafe { handle.0.write(0) };
        self.trim_handles(floor);
    }

    /// Takes the emptied slots above `floor` off the top of the stack.
    pub fn trim_handles(&mut self, floor: HandleMark) {
        // SAFETY: `top_slot` gives a slot of this stack.
        while self.handles.len.get() > floor.0 && self.handles.top_slot().is_some_and(|top| unsafe { *top } == 0) {
            *self.handles.len.get_mut() -= 1;
        }
    }

    /// A handle that may take a slot above `floor` which [`Self::release_handle`] emptied.
    ///
    /// # Safety
    /// `address` is an object's current address.
    #[inline]
    pub unsafe fn reusing_handle(&mut self, address: usize, floor: HandleMark) -> Handle {
        if self.handles.len.get() >= floor.0 + CHUNK
            && let Some(slot) = self.handles.take_hole(floor.0)
        {
            slot.set(address);
            return Handle(NonNull::from(slot).cast());
        }
        self.handles.push(address)
    }

    /// Runs `body`, then ends the handles that it made.
    #[inline]
    pub fn scope<R>(&mut self, body: impl FnOnce(&mut Thread) -> R) -> R {
        let mark = self.handle_mark();
        let result = body(self);
        self.release_handles(mark);
        result
    }

    /// Like [`Self::scope`], but one handle survives.
    pub fn scope_keeping(
        &mut self,
        body: impl FnOnce(&mut Thread) -> crate::JResult<Handle>,
    ) -> crate::JResult<Handle> {
        let address = self.scope(|thread| body(thread).map(|handle| handle.get(thread).address()))?;
        Ok(self.handles.push(address))
    }
}

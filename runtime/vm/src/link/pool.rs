//! What a class's constant-pool entries and call sites have resolved to. The first outcome stands,
//! failures included.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_classfile::{Bci, BootstrapMethod, BootstrapMethods, Tag};
use rjit_heap::Root;

use super::failure::Failure;
use crate::{Class, JResult, Method, Thread, Thrown, errors, metadata};

/// A resolved method reference or `invokedynamic`.
pub struct Linked {
    pub method: &'static Method,
    /// The class that the reference names.
    pub named_class: &'static Class,
    /// For an adapter: an argument to pass after the others.
    pub appendix: Option<Root>,
}

/// Something that resolves once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Entry(u16),
    /// A method's position, and the index of an `invokedynamic` in it.
    CallSite(usize, Bci),
}

/// What an entry holds once its error is among the failures.
const FAILED: u32 = 1;

#[derive(Default)]
pub(crate) struct ResolvedPool {
    /// By tag: the address of a class, a field, a [`Linked`] or a root. Unresolved entries hold 0.
    entries: OnceLock<Box<[AtomicU32]>>,
    rare: Mutex<Option<Box<Rare>>>,
}

#[derive(Default)]
struct Rare {
    call_sites: HashMap<Key, u32>,
    failures: HashMap<Key, Failure>,
    bootstrap_methods: Option<BootstrapMethods<'static>>,
}

impl ResolvedPool {
    #[inline]
    pub(super) fn get(&self, key: Key) -> Option<u32> {
        self.outcome(key).filter(|&value| value != FAILED)
    }

    #[inline]
    fn outcome(&self, key: Key) -> Option<u32> {
        match key {
            Key::Entry(index) => {
                Some(self.entries.get()?.get(usize::from(index))?.load(Acquire)).filter(|&value| value != 0)
            }
            Key::CallSite(..) => self.rare.lock().as_ref()?.call_sites.get(&key).copied(),
        }
    }

    /// A bit for each entry, set if it is resolved.
    pub fn bitmap(&self) -> Vec<u8> {
        let entries = self.entries.get().map_or(&[][..], |entries| entries);
        crate::lookahead::bitmap(entries, |entry| entry.load(Acquire) > FAILED)
    }

    /// # Safety
    /// `class`, which owns the pool, is never used again.
    pub unsafe fn free(&self, class: &Class) {
        let is_method = |index: u16| matches!(class.pool().tag(index), Some(Tag::Method | Tag::InterfaceMethod));
        let entries = self.entries.get().into_iter().flatten().zip(0..).filter(|&(_, index)| is_method(index));
        let call_sites = self.rare.lock().take().into_iter().flat_map(|rare| rare.call_sites.into_values());
        for address in
            entries.map(|(entry, _)| entry.load(Acquire)).chain(call_sites).filter(|&address| address > FAILED)
        {
            // SAFETY: these hold a `Linked` that only this class refers to.
            unsafe { metadata::free(metadata::at::<Linked>(address)) };
        }
    }
}

impl Class {
    pub fn bootstrap_method(&'static self, index: u16) -> Option<BootstrapMethod<'static>> {
        let file = self.file()?;
        self.resolved
            .rare
            .lock()
            .get_or_insert_default()
            .bootstrap_methods
            .get_or_insert_with(|| file.bootstrap_methods())
            .get(index)
    }

    /// Whether a class that one of its entries failed to resolve to has been loaded since. The entry still fails.
    pub fn has_outlived_failure(&self) -> bool {
        let failed: Vec<Key> =
            self.resolved.rare.lock().iter().flat_map(|rare| rare.failures.keys().copied()).collect();
        let is_loaded =
            |index| self.pool().class_name(index).is_some_and(|name| self.loader().find_loaded(name).is_some());
        failed.into_iter().any(|key| matches!(key, Key::Entry(index) if is_loaded(index)))
    }

    /// The value of `key`, which `resolve` works out if no thread has yet.
    #[inline]
    pub(super) fn resolve_once(
        &'static self,
        thread: &mut Thread,
        key: Key,
        resolve: impl FnOnce(&mut Thread) -> JResult<u32>,
    ) -> JResult<u32> {
        let value = match self.resolved.outcome(key) {
            Some(value) => value,
            None => match thread.scope(resolve) {
                Ok(value) => self.settle(key, value).err().unwrap_or(value),
                Err(thrown) => self.settle_failure(thread, key).ok_or(thrown)?,
            },
        };
        if value == FAILED { Err(self.throw_failure(thread, key)) } else { Ok(value) }
    }

    fn entry(&self, index: u16) -> &AtomicU32 {
        let empty = || (0..self.pool().count()).map(|_| AtomicU32::new(0)).collect();
        &self.resolved.entries.get_or_init(empty)[usize::from(index)]
    }

    /// Makes `value` the entry's outcome, unless it has one. Returns whether it did.
    pub(super) fn offer(&self, index: u16, value: u32) -> bool {
        self.settle(Key::Entry(index), value).is_ok()
    }

    /// The error is the outcome that came first.
    #[inline]
    fn settle(&self, key: Key, value: u32) -> Result<(), u32> {
        match key {
            Key::Entry(index) => self.entry(index).compare_exchange(0, value, AcqRel, Acquire).map(drop),
            Key::CallSite(..) => {
                let mut rare = self.resolved.rare.lock();
                rare.get_or_insert_default().call_sites.try_insert(key, value).map(drop).map_err(|it| *it.entry.get())
            }
        }
    }

    /// Remembers the pending exception. If another outcome came first, it drops the exception and gives that.
    #[cold]
    fn settle_failure(&self, thread: &mut Thread, key: Key) -> Option<u32> {
        // Other throwables, such as running out of memory, say nothing about the reference.
        let earlier = match thread.pending_exception().filter(|_| thread.is_throwing(&errors::LINKAGE)) {
            Some(error) => {
                let failure = Failure::of(error, self);
                self.resolved.rare.lock().get_or_insert_default().failures.entry(key).or_insert(failure);
                self.settle(key, FAILED).err()
            }
            None => self.resolved.outcome(key),
        };
        earlier.inspect(|_| thread.exception = 0)
    }

    #[cold]
    fn throw_failure(&self, thread: &mut Thread, key: Key) -> Thrown {
        let failure = self.resolved.rare.lock().as_ref().and_then(|rare| rare.failures.get(&key).copied());
        failure.expect("the error is entered first").throw_again(thread)
    }
}

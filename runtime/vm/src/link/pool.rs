//! What a class's constant-pool entries and call sites have resolved to. The first outcome stands,
//! failures included.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_classfile::{Bci, BootstrapMethod, BootstrapMethods, Tag};
use rjit_heap::Root;

use crate::known::Reference;
use crate::{Class, JResult, Method, Thread, Thrown, errors, known_fields, metadata};

known_fields!(MESSAGE: Reference = "java/lang/Throwable" "detailMessage";);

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

#[derive(Default)]
pub(crate) struct ResolvedPool {
    /// By tag: the address of a class, a field, a [`Linked`] or a root. Unresolved entries hold 0.
    entries: OnceLock<Box<[AtomicU32]>>,
    rare: Mutex<Option<Box<Rare>>>,
}

#[derive(Default)]
struct Rare {
    call_sites: HashMap<Key, u32>,
    /// The error of each failure.
    failures: HashMap<Key, Root>,
    bootstrap_methods: Option<BootstrapMethods<'static>>,
}

impl ResolvedPool {
    #[inline]
    pub(super) fn get(&self, key: Key) -> Option<u32> {
        match key {
            Key::Entry(index) => {
                Some(self.entries.get()?.get(usize::from(index))?.load(Acquire)).filter(|&value| value != 0)
            }
            Key::CallSite(..) => self.rare.lock().as_ref()?.call_sites.get(&key).copied(),
        }
    }

    fn failure(&self, key: Key) -> Option<Root> {
        self.rare.lock().as_ref()?.failures.get(&key).copied()
    }

    /// # Safety
    /// `class`, which owns the pool, is never used again.
    pub unsafe fn free(&self, class: &Class) {
        let is_method = |index: u16| matches!(class.pool().tag(index), Some(Tag::Method | Tag::InterfaceMethod));
        let entries = self.entries.get().into_iter().flatten().zip(0..).filter(|&(_, index)| is_method(index));
        let call_sites = self.rare.lock().take().into_iter().flat_map(|rare| rare.call_sites.into_values());
        for address in entries.map(|(entry, _)| entry.load(Acquire)).chain(call_sites).filter(|&address| address != 0) {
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

    /// The value of `key`, which `resolve` works out if no thread has yet.
    #[inline]
    pub(super) fn resolve_once(
        &'static self,
        thread: &mut Thread,
        key: Key,
        resolve: impl FnOnce(&mut Thread) -> JResult<u32>,
    ) -> JResult<u32> {
        if let Some(value) = self.resolved.get(key) {
            return Ok(value);
        }
        if let Some(failure) = self.resolved.failure(key) {
            return Err(throw_again(thread, failure));
        }
        let outcome = thread.scope(resolve);
        self.settle(thread, key, outcome)
    }

    fn entry(&self, index: u16) -> &AtomicU32 {
        let empty = || (0..self.pool().count()).map(|_| AtomicU32::new(0)).collect();
        &self.resolved.entries.get_or_init(empty)[usize::from(index)]
    }

    /// Makes `value` the entry's outcome, unless it has one. Returns whether it did.
    pub(super) fn offer(&self, index: u16, value: u32) -> bool {
        let rare = self.resolved.rare.lock();
        let has_failed = rare.as_ref().is_some_and(|rare| rare.failures.contains_key(&Key::Entry(index)));
        !has_failed && self.entry(index).compare_exchange(0, value, AcqRel, Acquire).is_ok()
    }

    fn settle(&'static self, thread: &mut Thread, key: Key, outcome: JResult<u32>) -> JResult<u32> {
        // Other throwables, such as running out of memory, say nothing about the reference.
        let error = thread.pending_exception().filter(|_| outcome.is_err() && thread.is_throwing(&errors::LINKAGE));
        let mut rare = self.resolved.rare.lock();
        if let Some(failure) = rare.as_ref().and_then(|rare| rare.failures.get(&key).copied()) {
            drop(rare);
            return Err(throw_again(thread, failure));
        }
        let entry = |index: u16| self.entry(index);
        let earlier = match key {
            Key::Entry(index) => Some(entry(index).load(Acquire)).filter(|&value| value != 0),
            Key::CallSite(..) => rare.as_ref().and_then(|rare| rare.call_sites.get(&key).copied()),
        };
        match (earlier, &outcome, key) {
            (Some(earlier), ..) => {
                thread.exception = 0;
                return Ok(earlier);
            }
            (None, &Ok(value), Key::Entry(index)) => drop(entry(index).swap(value, AcqRel)),
            (None, &Ok(value), Key::CallSite(..)) => drop(rare.get_or_insert_default().call_sites.insert(key, value)),
            (None, Err(_), _) => {
                rare.get_or_insert_default().failures.extend(error.map(|error| (key, self.retain(error))))
            }
        }
        outcome
    }
}

/// Throws a new error like the first one.
fn throw_again(thread: &mut Thread, failure: Root) -> Thrown {
    thread.throw_made(|thread| {
        let first = thread.handle(thread.rooted(failure).expect("the class keeps its errors"));
        let message = first.get(thread).reference(&MESSAGE).map(|message| thread.handle(message));
        let again = thread.construct_throwable(first.get(thread).class(), message)?;
        if let Some(cause) = first.get(thread).reference(&errors::CAUSE).filter(|&cause| cause != first.get(thread)) {
            again.get(thread).set_reference(&errors::CAUSE, Some(cause));
        }
        Ok(again)
    })
}

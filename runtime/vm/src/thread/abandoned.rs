//! Taking back the lock-owner indices of virtual threads that were collected while they held locks.
//!
//! An index is free once every object that it has locked is dead. The thread's frames refer to those objects, so it is
//! then dead too.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rjit_heap::{Root, RootKind};
use smallvec::SmallVec;

use super::peer;
use crate::Thread;

/// Weak references to the objects that one owner has locked.
pub(super) struct Locked(SmallVec<Root, 4>);

impl Locked {
    /// `None` if the thread's frames hold no lock under its present index.
    pub fn by(thread: &Thread) -> Option<Self> {
        let objects = thread.locked_objects().into_iter().filter(|&(_, object)| thread.holds_lock(object));
        let roots: SmallVec<_, _> = objects.map(|(_, object)| Root::new(object.address(), RootKind::Weak)).collect();
        (!roots.is_empty()).then(|| Self(roots))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        self.0.iter().for_each(|root| root.free());
    }
}

struct Away {
    owners: BTreeMap<u32, Locked>,
    /// Searches are spaced so that each departure pays a constant share.
    next_search: usize,
}

const FIRST_SEARCH: usize = 1024;

static AWAY: Mutex<Away> = Mutex::new(Away { owners: BTreeMap::new(), next_search: FIRST_SEARCH });

/// Notes that a virtual thread takes an index off its carrier.
pub(super) fn leave(index: u32, locked: Locked) {
    let away = &mut *AWAY.lock();
    if away.owners.len() >= away.next_search {
        let dead = away.owners.extract_if(.., |_, locked| locked.0.iter().all(|root| root.peek() == 0));
        dead.for_each(|(index, _)| peer::free_owner_index(index));
        away.next_search = FIRST_SEARCH.max(away.owners.len() + away.owners.len() / 4);
    }
    away.owners.insert(index, locked);
}

pub(super) fn come_back(index: u32) {
    AWAY.lock().owners.remove(&index);
}

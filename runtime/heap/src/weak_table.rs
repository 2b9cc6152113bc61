//! Objects by a hash of their contents, held weakly: interned strings, and the arrays that strings may share.

use hashbrown::HashTable;

use crate::{Root, RootKind};

#[derive(Default)]
pub struct WeakTable(HashTable<(u32, Root)>);

/// The table reads both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl WeakTable {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    /// `matches` is also shown roots whose objects have died.
    #[inline]
    pub fn find(&self, hash: u32, matches: impl Fn(Root) -> bool) -> Option<Root> {
        self.0.find(spread(hash), |&(other, root)| other == hash && matches(root)).map(|entry| entry.1)
    }

    /// A full table forgets the dead before it grows.
    pub fn insert(&mut self, hash: u32, object: usize) {
        let rehash = |&(hash, _): &(u32, Root)| spread(hash);
        if self.0.len() == self.0.capacity() {
            self.0.extract_if(|(_, root)| root.peek() == 0).for_each(|(_, root)| root.free());
            self.0.reserve(self.0.len() / 2, rehash);
        }
        self.0.insert_unique(spread(hash), (hash, Root::new(object, RootKind::Weak)), rehash);
    }
}

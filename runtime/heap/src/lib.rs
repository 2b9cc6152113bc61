//! The Java heap and its collectors. Objects are addresses here, 0 is null, and a class is a [`Shape`].
//!
//! - What the VM uses: `heap`, `config`, `machine`, `report`, `shape`, `object`, `access`, `tlab`, `root` and `mutators`.
//! - How memory is kept: `memory`, `region`, `space`, `cards` and `bitmap`.
//! - What to do and when: `collector` and `sizing`.
//! - Copying: `young` drives `evacuate`, which finds old slots through `old_scan`.
//! - The old generation: `mark`, then `compact` in a pause, or `concurrent`, `snapshot` and `mixed` beside the program.
//! - Shared by all of them: `references`, `tracing`, `gang`, `deduplicate`, `weak_table` and `verify`.

mod access;
mod bitmap;
mod cards;
mod collector;
mod compact;
mod concurrent;
mod config;
mod deduplicate;
mod evacuate;
mod gang;
mod heap;
mod machine;
mod mark;
mod memory;
mod mixed;
mod mutators;
mod object;
mod old_scan;
mod references;
mod region;
mod report;
mod root;
mod shape;
mod sizing;
mod snapshot;
mod space;
mod tlab;
mod tracing;
mod verify;
mod weak_table;
mod young;

pub use access::{
    before_overwriting, compare_and_exchange_reference, copy_references, copy_references_while, fenced, load_reference,
    load_referent, store_reference, swap_reference,
};
pub use cards::{dirty_card, dirty_cards};
pub use config::{Config, FreeRatios, HeapError, Policy};
pub use deduplicate::StringLayout;
pub use heap::Heap;
pub use machine::{available_memory, page_size};
pub use memory::{populate, prefer_huge_pages, reserve};
pub use mutators::Mutators;
pub use object::{align, array_size, compress, decompress, object_size, shift};
pub use references::ReferenceLayout;
pub use report::{Cause, Collection, CollectionKind, Statistics, Totals, Usage};
pub use root::{Root, RootKind};
pub use shape::{InstanceKind, Shape, Strength};
pub use snapshot::keep_alive;
pub use tlab::Tlab;
pub use weak_table::WeakTable;

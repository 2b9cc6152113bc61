//! The Java heap and its collectors. Objects are addresses here, 0 is null, and a class is a [`Shape`].
//!
//! - What the VM uses: `heap`, `config`, `report`, `shape`, `object`, `tlab`, `root` and `mutators`.
//! - How memory is kept: `memory`, `region`, `space`, `cards` and `bitmap`.

mod bitmap;
mod cards;
mod config;
mod heap;
mod memory;
mod mutators;
mod object;
mod references;
mod region;
mod report;
mod root;
mod shape;
mod space;
mod tlab;

pub use cards::{dirty_card, dirty_cards};
pub use config::{Config, HeapError, Policy};
pub use heap::Heap;
pub use memory::reserve;
pub use mutators::Mutators;
pub use object::{align, array_size, compress, decompress, load_reference, object_size, shift, store_reference};
pub use references::ReferenceLayout;
pub use report::{Cause, Collection, CollectionKind, Statistics, Totals, Usage};
pub use root::{Root, RootKind};
pub use shape::{InstanceKind, Shape, Strength};
pub use tlab::Tlab;

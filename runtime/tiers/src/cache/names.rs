//! Names for classes that mean the same in every process.
//!
//! A name is a hash of all that a class's layout, tables and code follow from: its bytes, its supertypes'
//! names, its module, and how its loader relates to theirs. A hidden class's own name is left out of its
//! bytes, as it carries a counter; its host and the class of its class data go in instead.

use hashbrown::HashMap;
use rjit_vm::class::define::MIRROR_CLASS_DATA;
use rjit_vm::class::loader::LoaderKind;
use rjit_vm::{Class, Thread};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Its lowest bit says whether the name [is unique](Self::is_unique).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name(#[serde(with = "postcard::fixint::le")] pub u64);

impl Name {
    /// Whether a process has at most one such class, with supertypes of which the same is true. That holds
    /// for the named classes of the built-in loaders. Whatever relates such classes follows from their names.
    pub fn is_unique(self) -> bool {
        self.0 & 1 != 0
    }

    /// A key for something that belongs to the class.
    pub fn key(self, parts: [u32; 3]) -> u64 {
        xxh3_64_with_seed(parts.map(u32::to_le_bytes).as_flattened(), self.0)
    }
}

/// A class or an array class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeName {
    pub element: Name,
    pub dimensions: u8,
    /// Among the classes with this name, in order of definition. It is only a hint.
    pub twin: u8,
}

/// An array class's element and dimensions; any other class with 0.
pub fn element_of(class: &'static Class) -> (&'static Class, u8) {
    let nest = std::iter::successors(Some(class), |class| class.component()).zip(0..=u8::MAX);
    nest.last().unwrap_or((class, 0))
}

#[derive(Default)]
pub struct Names {
    /// Classes are hashed only once a name is looked up.
    unlisted: Vec<&'static Class>,
    by_address: HashMap<u32, (&'static Class, Name)>,
    by_name: HashMap<Name, SmallVec<&'static Class, 1>>,
}

impl Names {
    pub fn add(&mut self, class: &'static Class) {
        self.unlisted.push(class);
    }

    /// `class` is no array class.
    pub fn of(&mut self, thread: &Thread, class: &'static Class) -> Name {
        if let Some(&(_, name)) = self.by_address.get(&class.address()) {
            return name;
        }
        let loader = class.loader();
        let mut is_unique = loader.is_permanent() && !class.is_hidden();
        let module = xxh3_64(class.module().name().unwrap_or_default().as_bytes());
        let mut parts: SmallVec<u64, 16> = [content_hash(class), module, loader.kind() as u64].into_iter().collect();
        for supertype in class.superclass().into_iter().chain(class.interfaces().iter().copied()) {
            let name = self.of(thread, supertype);
            is_unique &= name.is_unique();
            parts.push(name.0);
        }
        // Overriding depends on which superclasses share the class's package, and so its loader.
        parts.extend(class.ancestry().map(|above| u64::from(above.loader() == loader)));
        if class.is_hidden() {
            let host = class.known_nest_host().filter(|&host| host != class);
            let data = class.mirror(thread).reference(&MIRROR_CLASS_DATA).map(|data| element_of(data.class()).0);
            parts.extend([host, data].map(|other| other.map_or(0, content_hash)));
            parts.push(if class.is_interface() { class.interface_hash().into() } else { 1 });
        }
        let bytes: SmallVec<u8, 128> = parts.iter().flat_map(|part| part.to_le_bytes()).collect();
        let name = Name(xxh3_64(&bytes) & !1 | u64::from(is_unique));
        self.by_address.insert(class.address(), (class, name));
        name
    }

    pub fn type_name(&mut self, thread: &Thread, class: &'static Class) -> TypeName {
        let (class, dimensions) = element_of(class);
        let element = self.of(thread, class);
        let twin = self.classes(thread, element).iter().position(|&twin| twin == class).unwrap_or(0);
        TypeName { element, dimensions, twin: twin.min(u8::MAX.into()) as u8 }
    }

    /// The loaded classes with this name.
    pub fn classes(&mut self, thread: &Thread, name: Name) -> &[&'static Class] {
        for class in std::mem::take(&mut self.unlisted) {
            let name = self.of(thread, class);
            self.by_name.entry(name).or_default().push(class);
        }
        self.by_name.get(&name).map_or(&[], SmallVec::as_slice)
    }

    /// The element class that `name` most likely means to code of `user`. It may be unloaded at the next safepoint.
    pub fn guess(&mut self, thread: &Thread, name: TypeName, user: &Class) -> Option<&'static Class> {
        let twins = self.classes(thread, name.element);
        let is_neighbour = |twin: &&&Class| !twin.is_hidden() && twin.loader() == user.loader();
        let likely = twins.iter().find(is_neighbour).or(twins.get(usize::from(name.twin)));
        likely.or(twins.last().filter(|twin| twin.is_unloadable())).copied()
    }

    pub fn forget(&mut self, is_dead: &dyn Fn(&Class) -> bool) {
        self.unlisted.retain(|class| !is_dead(class));
        self.by_address.retain(|_, entry| !is_dead(entry.0));
        self.by_name.retain(|_, twins| {
            twins.retain(|class| !is_dead(class));
            !twins.is_empty()
        });
    }
}

fn content_hash(class: &'static Class) -> u64 {
    let is_numbered = class.is_hidden() || class.loader().kind() == LoaderKind::Reflection;
    let Some(file) = class.file().filter(|_| is_numbered) else { return class.content_hash() };
    // The name is a constant of the pool, after its two bytes of length.
    let start = file.name.as_ptr().addr() - file.bytes().as_ptr().addr();
    let (before, after) = (&file.bytes()[..start - 2], &file.bytes()[start + file.name.len()..]);
    xxh3_64_with_seed(after, xxh3_64(before))
}

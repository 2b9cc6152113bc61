//! Finding and selecting methods, and the tables that make selection quick.
//!
//! The virtual table holds only methods of classes. A call that resolves to an interface's method goes
//! through the interface table, whichever instruction makes it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rjit_abi::layout::class as abi;
use rjit_classfile::{ClassFile, access};
use smallvec::SmallVec;

use super::method::signature_hash;
use super::{Class, Method, Special};
use crate::metadata;

/// How a call of a resolved method finds its target.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Dispatch {
    Direct,
    Virtual {
        index: u32,
    },
    /// In the table of the interface that declares the method.
    Interface {
        index: u32,
    },
}

#[repr(C)]
pub(super) struct InterfaceEntry {
    interface: u32,
    /// The address of the selected methods, once the class is linked. Only classes with instances have them.
    methods: AtomicU32,
}

impl Method {
    /// How `invokevirtual` and `invokeinterface` call it.
    #[inline]
    pub fn dispatch(&self) -> Dispatch {
        match self.index {
            Self::NO_INDEX => Dispatch::Direct,
            index if self.class().is_interface() => Dispatch::Interface { index },
            _ if self.is(access::FINAL) || self.class().is(access::FINAL) => Dispatch::Direct,
            index => Dispatch::Virtual { index },
        }
    }

    /// The index in its table, for a method whose dispatch is not direct.
    #[inline(always)]
    pub fn table_index(&self) -> u32 {
        self.index
    }

    fn is_inherited(&self) -> bool {
        !self.is(access::STATIC | access::PRIVATE)
    }
}

impl Class {
    /// A method that this class itself declares.
    pub fn declared_method(&self, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        self.declared_with_hash(signature_hash(name, descriptor), name, descriptor)
    }

    fn declared_with_hash(&self, hash: u32, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        self.methods.iter().find(|m| m.hash == hash && m.name() == name && m.descriptor() == descriptor)
    }

    fn declared_like(&self, method: &Method) -> Option<&'static Method> {
        self.methods.iter().find(|own| own.has_signature_of(method))
    }

    /// Method lookup as resolution does it: in the class and its superclasses, then in the superinterfaces.
    pub fn find_method(&'static self, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        let hash = signature_hash(name, descriptor);
        let declared = |class: &Class| class.declared_with_hash(hash, name, descriptor);
        // An interface sees only the public instance methods of `Object`.
        let is_visible = |method: &&Method| {
            !self.is_interface() || method.class() == self || method.is(access::PUBLIC) && !method.is_static()
        };
        self.ancestry().find_map(|class| declared(class).filter(is_visible)).or_else(|| {
            let any =
                self.all_interfaces.iter().find_map(|interface| declared(interface).filter(|m| m.is_inherited()))?;
            Some(self.default_method(any).ok().flatten().unwrap_or(any))
        })
    }

    /// The superinterfaces' methods like `method` that no other of them overrides.
    pub(crate) fn most_specific(&self, method: &Method) -> SmallVec<&'static Method, 4> {
        let candidates: SmallVec<&'static Method, 4> = self
            .all_interfaces
            .iter()
            .filter_map(|interface| interface.declared_like(method).filter(|m| m.is_inherited()))
            .collect();
        let is_overridden =
            |m: &Method| candidates.iter().any(|&other| other != m && other.class().is_subtype_of(m.class()));
        candidates.iter().copied().filter(|m| !is_overridden(m)).collect()
    }

    /// The one most specific default method. It is an error if there are several.
    fn default_method(&self, method: &Method) -> Result<Option<&'static Method>, ()> {
        let mut defaults = self.most_specific(method).into_iter().filter(|method| !method.is_abstract());
        let first = defaults.next();
        if defaults.next().is_some() { Err(()) } else { Ok(first) }
    }

    /// Whether this class inherits several default methods like `method`, and no way to choose.
    pub(crate) fn has_conflicting_defaults(&self, method: &Method) -> bool {
        method.class().is_interface() && method.class() != self && self.default_method(method).is_err()
    }

    #[inline(always)]
    pub(crate) fn virtual_method(&self, index: u32) -> &'static Method {
        debug_assert!(index < self.vtable_length);
        // SAFETY: callers pass the index of a method of this class or a superclass, which the table has.
        unsafe { metadata::at(*std::ptr::from_ref(self).byte_offset(abi::vtable_entry(index) as isize).cast::<u32>()) }
    }

    /// Where probes for this interface start.
    pub fn interface_hash(&self) -> u32 {
        self.interface_hash
    }

    pub(crate) fn interface_hash_of(name: &[u8]) -> u32 {
        xxhash_rust::xxh3::xxh3_64(name) as u32
    }

    #[inline(always)]
    pub(super) fn interface_methods(&self, interface: &Class) -> Option<&'static AtomicU32> {
        let mut address = self.itable + (interface.interface_hash & self.itable_mask);
        loop {
            // SAFETY: the mask keeps the start inside the table, and an empty entry ends every run.
            let entry = unsafe { metadata::at::<InterfaceEntry>(address) };
            match entry.interface {
                found if found == interface.address() => return Some(&entry.methods),
                0 => return None,
                _ => address += size_of::<InterfaceEntry>() as u32,
            }
        }
    }

    #[inline(always)]
    pub(crate) fn implements(&self, interface: &Class) -> bool {
        self.interface_methods(interface).is_some()
    }

    /// The target of `method`, which an interface declares, on an instance of this class.
    #[inline(always)]
    pub(crate) fn interface_method(&self, method: &Method) -> Option<&'static Method> {
        let table = self.interface_methods(method.class())?.load(Relaxed);
        // SAFETY: a class with instances is linked, so its table has an entry for each of the interface's indices.
        Some(unsafe { metadata::at(*metadata::at::<u32>(table + 4 * method.index)) })
    }

    /// What a virtual or interface call of `method` runs on an instance of this class, which may be an
    /// [unusable](Method::is_unusable) method. `None` if the class is no subtype of the method's, or is
    /// one that cannot have instances yet.
    pub fn select(&self, method: &'static Method) -> Option<&'static Method> {
        match method.dispatch() {
            _ if !self.is_subtype_of(method.class()) => None,
            Dispatch::Direct => Some(method),
            Dispatch::Virtual { index } => Some(self.virtual_method(index)),
            Dispatch::Interface { .. } => {
                (self.interface_methods(method.class())?.load(Relaxed) != 0).then(|| self.interface_method(method))?
            }
        }
    }

    pub(super) fn virtual_methods(&self) -> impl Iterator<Item = &'static Method> {
        (0..self.vtable_length).map(|index| self.virtual_method(index))
    }

    /// Selects a method for each method of each interface, unless that is done.
    pub(crate) fn fill_interface_tables(&'static self) {
        let mut ties = self.ties.lock();
        if std::mem::replace(&mut ties.has_tables, true) || !self.is_instantiable() || self.all_interfaces.is_empty() {
            return;
        }
        let by_hash = ByHash::of(Some(self));
        // The new methods of a final class have no virtual index.
        let in_classes = |method: &Method| {
            let like = by_hash.indices(method.hash).map(|index| self.virtual_method(index));
            let quick = like.filter(|m| m.has_signature_of(method)).last().filter(|m| m.is(access::PUBLIC));
            quick.or_else(|| self.ancestry().find_map(|class| class.declared_like(method).filter(|m| m.is_inherited())))
        };
        for interface in self.all_interfaces {
            let methods = interface.methods.iter().filter(|method| method.index != Method::NO_INDEX);
            let selected: SmallVec<u32, 32> = methods
                .map(|method| match in_classes(method) {
                    Some(found) if found.is(access::PUBLIC) => found,
                    Some(found) => found.stand_in(Special::Inaccessible, None),
                    None => match self.default_method(method) {
                        Ok(Some(default)) => default,
                        Ok(None) => self.most_specific(method)[0],
                        Err(()) => method.stand_in(Special::Conflict, None),
                    },
                })
                .map(Method::address)
                .collect();
            if !selected.is_empty() {
                let table = metadata::address_of(metadata::allocate_slice(selected.into_iter()));
                self.interface_methods(interface).expect("it is a superinterface").store(table, Release);
            }
        }
    }

    /// # Safety
    /// The class is never used again, but its interfaces still exist.
    pub(super) unsafe fn free_interface_tables(&self) {
        for interface in self.all_interfaces {
            let table = self.interface_methods(interface).map_or(0, |methods| methods.load(Relaxed));
            let length = interface.methods.iter().filter(|method| method.index != Method::NO_INDEX).count();
            if table != 0 {
                // SAFETY: `fill_interface_tables` allocated the table with this length.
                unsafe { metadata::free_bytes(table as usize as *const u8, 4 * length) };
            }
        }
        let size = interface_table_length(self.all_interfaces.len()).1 * size_of::<InterfaceEntry>();
        // SAFETY: `new_interface_table` allocated it with this size.
        unsafe { metadata::free_bytes(self.itable as usize as *const u8, size) };
    }
}

/// The number of home entries, and that with room for the longest possible run and its end.
fn interface_table_length(interfaces: usize) -> (usize, usize) {
    let homes = (2 * interfaces).next_power_of_two();
    (homes, homes + interfaces)
}

/// The address and the mask of a table of these interfaces.
pub(super) fn new_interface_table(interfaces: &[&'static Class]) -> (u32, u32) {
    let (homes, length) = interface_table_length(interfaces.len());
    let table =
        metadata::allocate_slice((0..length).map(|_| InterfaceEntry { interface: 0, methods: AtomicU32::new(0) }));
    let mask = (homes - 1) * size_of::<InterfaceEntry>();
    for interface in interfaces {
        let home = (interface.interface_hash as usize & mask) / size_of::<InterfaceEntry>();
        table[home..].iter_mut().find(|entry| entry.interface == 0).expect("there is room").interface =
            interface.address();
    }
    (metadata::address_of(table), mask as u32)
}

/// The indices of a virtual table, by their methods' hashes.
struct ByHash {
    /// The lowest index with these low bits. Chains end in [`Method::NO_INDEX`].
    heads: Vec<u32>,
    /// By index: the hash, and the next index of its chain.
    links: Vec<(u32, u32)>,
}

impl ByHash {
    fn of(class: Option<&Class>) -> Self {
        let mut links: Vec<_> = class.map_or(Vec::new(), |it| it.virtual_methods().map(|m| (m.hash, 0)).collect());
        let mut heads = vec![Method::NO_INDEX; (4 * links.len()).next_power_of_two()];
        let mask = heads.len() - 1;
        for (index, (hash, next)) in links.iter_mut().enumerate().rev() {
            *next = std::mem::replace(&mut heads[*hash as usize & mask], index as u32);
        }
        Self { heads, links }
    }

    /// In ascending order.
    fn indices(&self, hash: u32) -> impl Iterator<Item = u32> {
        let mut next = self.heads[hash as usize & (self.heads.len() - 1)];
        std::iter::from_fn(move || {
            loop {
                let &(found, after) = self.links.get(next as usize)?;
                let index = std::mem::replace(&mut next, after);
                if found == hash {
                    return Some(index);
                }
            }
        })
    }
}

/// A class that is being defined, as far as overriding depends on it.
pub(super) struct Overrider<'a> {
    pub file: &'a ClassFile<'static>,
    pub superclass: Option<&'static Class>,
    pub shares_package_with: &'a dyn Fn(&Class) -> bool,
}

/// An entry of a virtual table that is being planned.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Inherited(&'static Method),
    /// The position of one of the class's own methods.
    Own(usize),
}

impl Overrider<'_> {
    /// Gives `methods` their indices, and plans the virtual table. The error is a final method that is overridden.
    pub fn plan(&self, methods: &mut [Method]) -> Result<Vec<Entry>, &'static Method> {
        let by_hash = ByHash::of(self.superclass.filter(|_| !self.file.is_interface()));
        let mut table = Vec::with_capacity(self.superclass.map_or(0, |it| it.vtable_length as usize) + methods.len());
        self.superclass.inspect(|superclass| table.extend(superclass.virtual_methods().map(Entry::Inherited)));
        let mut interface_indices = 0..;
        for (position, (method, member)) in methods.iter_mut().zip(self.file.methods()).enumerate() {
            if !method.is_inherited() || member.name == b"<init>" {
                continue;
            }
            if self.file.is_interface() {
                method.index = interface_indices.next().unwrap_or_default();
                continue;
            }
            for index in by_hash.indices(method.hash) {
                let above = self.superclass.expect("something is inherited").virtual_method(index);
                if above.name() != member.name || above.descriptor() != member.descriptor || !self.can_override(index) {
                    continue;
                }
                if above.is(access::FINAL) {
                    return Err(above);
                }
                table[index as usize] = Entry::Own(position);
                // A package-private entry can also be overridden by classes that do not reach this method.
                if above.is(access::PUBLIC | access::PROTECTED) && method.is(access::PUBLIC | access::PROTECTED) {
                    method.index = index;
                }
            }
            if method.index == Method::NO_INDEX && (self.file.access & access::FINAL == 0) {
                method.index = table.len() as u32;
                table.push(Entry::Own(position));
            }
        }
        Ok(table)
    }

    /// Overriding is transitive, so it is enough to reach any method that the entry has held.
    /// Before version 51 only the latest counts.
    fn can_override(&self, index: u32) -> bool {
        let ancestors =
            self.superclass.into_iter().flat_map(Class::ancestry).take_while(|class| index < class.vtable_length);
        ancestors
            .take(if self.file.version.major < 51 { 1 } else { usize::MAX })
            .map(|class| class.virtual_method(index))
            .any(|method| method.is(access::PUBLIC | access::PROTECTED) || (self.shares_package_with)(method.class()))
    }
}

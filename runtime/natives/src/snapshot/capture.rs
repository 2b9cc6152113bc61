//! Writes down the objects of the boot layer. It passes no safepoint.

use std::io;

use hashbrown::HashMap;
use rjit_abi::layout::object::{ARRAY_ELEMENTS, HEADER_SIZE};
use rjit_classfile::JavaType;
use rjit_vm::class::all_classes;
use rjit_vm::{Class, Field, Global, Obj, Thread, known};

use super::{Id, List, ROOTS, Snapshot, reference_offsets};
use crate::lang::module::Entry;

/// The classes whose static fields hold parts of the graph, and in a later run get them from it or need none.
const SERVED_BY_THE_GRAPH: &[&str] = &[
    "java/lang/System",
    "jdk/internal/loader/ArchivedClassLoaders",
    "jdk/internal/module/ArchivedBootLayer",
    "jdk/internal/module/ArchivedModuleGraph",
    "jdk/internal/module/Builder",
    "jdk/internal/loader/ClassLoaders",
    "jdk/internal/loader/BuiltinClassLoader",
    "jdk/internal/module/ModuleLoaderMap$Mapper",
];

/// The fields that belong to one run, and are saved as zero. The class library or the journal sets them again.
const OF_ONE_RUN: [(&str, &str); 4] = [
    ("jdk/internal/loader/BuiltinClassLoader", "ucp"),
    ("java/lang/ClassLoader", "classLoaderValueMap"),
    ("java/lang/ClassLoader", "vmLoader"),
    ("java/lang/Module", "vmModule"),
];

/// How to copy the instances of a class.
struct Plan {
    index: u16,
    references: Vec<u32>,
    zeroed: Vec<u32>,
}

struct Capture<'gc> {
    thread: &'gc Thread,
    snapshot: Snapshot<'static>,
    /// By address, as are the next two.
    ids: HashMap<usize, Id>,
    constants: HashMap<usize, &'static Field>,
    plans: HashMap<u32, Plan>,
    strings: Vec<Obj<'gc>>,
    objects: Vec<Obj<'gc>>,
}

/// The other classes' static references, each with its object's address. Classes that were loaded first come last.
fn statics(thread: &Thread) -> Vec<(usize, &'static Field)> {
    let is_served = |class: &Class| SERVED_BY_THE_GRAPH.iter().any(|name| class.is_boot_class(name));
    let fields = all_classes().into_iter().rev().filter(|class| !is_served(class)).flat_map(Class::fields);
    let fields = fields.filter(|field| field.is_static() && field.java_type() == JavaType::Reference);
    fields.map(|field| (field.class().mirror(thread).load_field(field) as usize, field)).collect()
}

impl<'gc> Capture<'gc> {
    fn plan(&mut self, class: &'static Class) -> &Plan {
        self.plans.entry(class.address()).or_insert_with(|| {
            let field_in = |holder: &Class| {
                let names = OF_ONE_RUN.iter().filter(|row| holder.is_boot_class(row.0));
                names.filter_map(|row| holder.field_named(row.1)).map(Field::offset).collect::<Vec<_>>()
            };
            let zeroed: Vec<_> = class.ancestry().flat_map(field_in).collect();
            let references = reference_offsets(class).into_iter().filter(|offset| !zeroed.contains(offset)).collect();
            self.snapshot.class_names.push(class.name());
            Plan { index: self.snapshot.class_names.len() as u16 - 1, references, zeroed }
        })
    }

    fn id(&mut self, object: Option<Obj<'gc>>) -> Id {
        let Some(object) = object else { return Id::default() };
        if let Some(&id) = self.ids.get(&object.address()) {
            return id;
        }
        let id = if known::STRING.if_loaded() == Some(object.class()) {
            self.strings.push(object);
            Id::new(List::Strings, self.strings.len() - 1)
        } else if let Some(&field) = self.constants.get(&object.address()) {
            let holder = self.plan(field.class()).index;
            self.snapshot.constants.push((holder, field.position() as u16));
            Id::new(List::Constants, self.snapshot.constants.len() - 1)
        } else {
            self.objects.push(object);
            Id::new(List::Objects, self.objects.len() - 1)
        };
        self.snapshot
            .identity_hashes
            .extend(Some((id, self.thread.existing_hash(object))).filter(|entry| entry.1 != 0));
        self.ids.insert(object.address(), id);
        id
    }

    /// Appends what follows the object's header.
    fn copy(&mut self, object: Obj<'gc>, contents: &mut Vec<u8>) -> io::Result<()> {
        let class = object.class();
        let is_special =
            class.is_mirror_class() || class.ancestry().any(|class| class.is_boot_class("java/lang/ref/Reference"));
        if is_special || class.element().is_hidden() || !class.loader().is_boot() {
            return Err(io::Error::other(format!("it reaches a {class}")));
        }
        let plan = self.plan(class);
        let (index, zeroed) = (plan.index, smallvec::SmallVec::<u32, 4>::from(&plan.zeroed[..]));
        let mut references = smallvec::SmallVec::<u32, 32>::from(&plan.references[..]);
        let length = if class.is_array() { object.length() as u32 } else { 0 };
        if class.is_reference_array() {
            references.extend((0..length).map(|index| ARRAY_ELEMENTS as u32 + 4 * index));
        }
        self.snapshot.objects.push((index, length));
        let start = contents.len();
        // SAFETY: the words are within the object.
        contents.extend(
            (HEADER_SIZE..object.size() as u32)
                .step_by(8)
                .flat_map(|offset| unsafe { object.read::<u64>(offset) }.to_ne_bytes()),
        );
        let mut overwrite = |offset: u32, id: Id| {
            contents[start + (offset - HEADER_SIZE) as usize..][..4].copy_from_slice(&id.0.to_ne_bytes());
        };
        zeroed.into_iter().for_each(|offset| overwrite(offset, Id::default()));
        // SAFETY: these are the offsets of the object's references.
        references.into_iter().for_each(|offset| overwrite(offset, self.id(unsafe { object.read_reference(offset) })));
        Ok(())
    }
}

pub fn capture(thread: &Thread, journal: &[Entry<Option<Global>>]) -> io::Result<Vec<u8>> {
    let (snapshot, plans, strings, objects) = Default::default();
    let statics = statics(thread);
    let constants = statics.iter().copied().filter(|(_, field)| field.is_final() || field.is_stable()).collect();
    let mut capture =
        Capture { thread, snapshot, ids: HashMap::with_capacity(20_000), constants, plans, strings, objects };
    for (index, (class, name)) in ROOTS.iter().enumerate() {
        let field = class.if_loaded().and_then(|class| class.field_named(name));
        // SAFETY: the field is a static reference.
        let root = field.and_then(|field| unsafe { field.class().mirror(thread).read_reference(field.offset()) });
        capture.snapshot.roots[index] =
            capture.id(Some(root.ok_or_else(|| io::Error::other("the library offers none"))?));
    }
    for (change, objects) in journal {
        let ids = objects.each_ref().map(|object| capture.id(object.as_ref().map(|object| object.get(thread))));
        capture.snapshot.journal.push((*change, ids));
    }
    let mut contents = Vec::new();
    while let Some(&object) = capture.objects.get(capture.snapshot.objects.len()) {
        capture.copy(object, &mut contents)?;
    }
    // A later run would have two objects for one.
    let is_copied =
        |address| capture.ids.get(address).is_some_and(|id| id.list_and_index().0 == List::Objects as usize);
    if let Some((_, field)) = statics.iter().find(|(address, _)| is_copied(address)) {
        return Err(io::Error::other(format!("{field} holds a part of it")));
    }
    let texts: Vec<_> =
        capture.strings.iter().map(|&string| (string.text().to_utf8(), thread.is_interned(string))).collect();
    let strings = texts.iter().map(|(text, is_interned)| (&**text, *is_interned)).collect();
    postcard::to_vec(&Snapshot { strings, contents: &contents, ..capture.snapshot }).map_err(io::Error::other)
}

//! Class loaders: each one's namespace, and asking it for a class.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};

use hashbrown::{HashMap, HashTable};
use parking_lot::{Mutex, RwLock};
use rjit_classfile::{JavaType, descriptor, mutf8};
use rjit_heap::{Root, RootKind};
use xxhash_rust::xxh3::xxh3_64;

use super::define::ADD_CLASS;
use super::module::Package;
use super::{Class, Module, constraints};
use crate::known::Reference;
use crate::metadata::{self, Link};
use crate::object::string::Text;
use crate::{Handle, JResult, Obj, Thread, errors, known_fields, known_methods, vm};

known_fields! {
    VM_LOADER: u32 = "java/lang/ClassLoader" "vmLoader";
    NAME_AND_ID: Reference = "java/lang/ClassLoader" "nameAndId";
    PARENT: Reference = "java/lang/ClassLoader" "parent";
    PARALLEL_LOCKS: Reference = "java/lang/ClassLoader" "parallelLockMap";
}

known_methods!(LOAD_CLASS = "java/lang/ClassLoader" "loadClass" "(Ljava/lang/String;)Ljava/lang/Class;";);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LoaderKind {
    Boot,
    Platform,
    Application,
    /// Holds one accessor that reflection generated, which is exempt from verification and access checks.
    Reflection,
    Custom,
}

pub struct Loader {
    kind: LoaderKind,
    /// Never used for another loader.
    serial: u32,
    /// Weak: the loader's classes hold it through their mirrors.
    pub(super) object: Option<Root>,
    /// The classes that it has defined or initiated, but no arrays.
    pub(super) classes: RwLock<HashTable<&'static Class>>,
    /// The packages of its named modules.
    pub(super) packages: RwLock<HashMap<Box<[u8]>, Package>>,
    pub(super) modules: Mutex<Vec<&'static Module>>,
    unnamed_module: Link<Module>,
}

pub(super) static LOADERS: Mutex<Vec<&'static Loader>> = Mutex::new(Vec::new());

impl Loader {
    pub(crate) fn new(kind: LoaderKind, object: Option<Root>) -> &'static Self {
        static SERIALS: AtomicU32 = AtomicU32::new(0);
        let loader = metadata::allocate(Self {
            kind,
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            object,
            classes: RwLock::new(HashTable::with_capacity(if kind == LoaderKind::Boot { 800 } else { 0 })),
            packages: RwLock::default(),
            modules: Mutex::default(),
            unnamed_module: Link::empty(),
        });
        loader.unnamed_module.set(Some(Module::new(loader, None)));
        loader
    }

    /// The loader that a `ClassLoader` stands for; null is the boot loader. It lasts as long as the object.
    pub fn of(object: Option<Obj<'_>>) -> &'static Loader {
        let Some(object) = object else { return vm().boot_loader() };
        // SAFETY: only the code below writes the field, and the loader is freed after its object.
        let at = |address| unsafe { metadata::at(address) };
        let existing = || Some(object.get(&VM_LOADER)).filter(|&address| address != 0).map(at);
        existing().unwrap_or_else(|| {
            let mut loaders = LOADERS.lock();
            existing().unwrap_or_else(|| {
                let kinds = [
                    ("jdk/internal/loader/ClassLoaders$PlatformClassLoader", LoaderKind::Platform),
                    ("jdk/internal/loader/ClassLoaders$AppClassLoader", LoaderKind::Application),
                    ("jdk/internal/reflect/DelegatingClassLoader", LoaderKind::Reflection),
                ];
                let kind = kinds
                    .iter()
                    .find(|row| object.class().is_boot_class(row.0))
                    .map_or(LoaderKind::Custom, |row| row.1);
                let loader = Self::new(kind, Some(Root::new(object.address(), RootKind::Weak)));
                loaders.push(loader);
                std::sync::atomic::fence(Ordering::Release);
                object.set(&VM_LOADER, metadata::address_of(loader));
                loader
            })
        })
    }

    pub fn kind(&self) -> LoaderKind {
        self.kind
    }

    pub fn serial(&self) -> u32 {
        self.serial
    }

    pub fn is_boot(&self) -> bool {
        self.kind == LoaderKind::Boot
    }

    /// Whether its classes are the JDK's own.
    pub fn is_privileged(&self) -> bool {
        matches!(self.kind, LoaderKind::Boot | LoaderKind::Platform)
    }

    pub fn is_permanent(&self) -> bool {
        self.is_privileged() || self.kind == LoaderKind::Application
    }

    /// `None` for the boot loader.
    pub fn object<'gc>(&self, thread: &'gc Thread) -> Option<Obj<'gc>> {
        thread.rooted(self.object?)
    }

    pub fn unnamed_module(&self) -> &'static Module {
        self.unnamed_module.get().expect("it is set when the loader is made")
    }

    /// As error messages name it: `'app'`, or its class and identity.
    pub fn describe<'a>(&'a self, thread: &'a Thread) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.object(thread).map(|object| (object, object.reference(&NAME_AND_ID))) {
            None => f.write_str("'bootstrap'"),
            Some((_, Some(name))) => write!(f, "{}", name.text()),
            Some((object, None)) => write!(f, "{}", object.class()),
        })
    }

    /// The class that this loader already knows by `name`, which may be an array's. Nothing is loaded or made.
    pub fn find_loaded(&self, name: &[u8]) -> Option<&'static Class> {
        let (dimensions, element) = name.split_at(name.iter().take_while(|&&byte| byte == b'[').count());
        let find = |name: &[u8]| self.classes.read().find(xxh3_64(name), |class| class.name == name).copied();
        if dimensions.is_empty() {
            return find(name);
        }
        let element = descriptor::class_name(element).map_or_else(|| primitive_named(element), find)?;
        dimensions.iter().try_fold(element, |class, _| class.existing_array_class())
    }

    /// Loads a class or array class by its internal name. The boot loader answers `None` for one that it
    /// lacks; other loaders throw what they like. A new handle keeps an unloadable result alive.
    pub fn load(&'static self, thread: &mut Thread, name: &[u8]) -> JResult<Option<&'static Class>> {
        let class = match (self.find_loaded(name), name.strip_prefix(b"[")) {
            (Some(class), _) => Some(class),
            (None, Some(component)) if name.iter().take_while(|&&byte| byte == b'[').count() <= 255 => {
                let component = match descriptor::class_name(component) {
                    Some(inner) if component[0] == b'[' || !inner.starts_with(b"[") => self.load(thread, inner)?,
                    Some(_) => None,
                    None => primitive_named(component),
                };
                component.map(|component| component.array_class(thread)).transpose()?
            }
            (None, Some(_)) => None,
            (None, None) => thread.scope(|thread| match self.object(thread) {
                Some(object) => self.ask(thread, thread.handle(object), name),
                None => vm().boot_path.load(thread, name),
            })?,
        };
        Ok(class.inspect(|class| class.hold(thread)))
    }

    /// Like [`Self::load`], but a missing class is a `NoClassDefFoundError`.
    pub fn resolve(&'static self, thread: &mut Thread, name: &[u8]) -> JResult<&'static Class> {
        let cause = match self.load(thread, name) {
            Ok(Some(class)) => return Ok(class),
            Ok(None) => None,
            Err(thrown) if !thread.is_throwing(&errors::CLASS_NOT_FOUND) => return Err(thrown),
            Err(_) => thread.take_exception(),
        };
        Err(thread.throw_caused(&errors::NO_CLASS_DEF_FOUND, mutf8::to_str(name), cause))
    }

    /// The class of a field descriptor, or of `V`.
    pub fn resolve_type(&'static self, thread: &mut Thread, descriptor: &[u8]) -> JResult<&'static Class> {
        match descriptor::class_name(descriptor) {
            Some(name) => self.resolve(thread, name),
            None => Ok(vm().primitive_class(JavaType::of(descriptor))),
        }
    }

    /// Whether `other` is this loader or one of its parents, which it keeps alive.
    fn descends_from(&self, thread: &Thread, other: &Loader) -> bool {
        let mut ancestry = std::iter::successors(self.object(thread), |loader| loader.reference(&PARENT));
        ancestry.any(|loader| Some(loader) == other.object(thread))
    }

    fn ask(&'static self, thread: &mut Thread, object: Handle, name: &[u8]) -> JResult<Option<&'static Class>> {
        let ask = |thread: &mut Thread| {
            if let Some(class) = self.find_loaded(name) {
                return Ok(Some(class));
            }
            let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
            let argument = thread.new_string(Text::from_utf8(&dotted))?;
            let answer = LOAD_CLASS.call(thread, &[object.into(), argument.into()])?.object();
            let Some(class) =
                answer.map(|mirror| mirror.get(thread).mirrored_class()).filter(|class| class.name == name)
            else {
                return Ok(None);
            };
            // It must give this same class for as long as it lives.
            if class.is_unloadable && !self.descends_from(thread, class.loader) {
                ADD_CLASS.call(thread, &[object.into(), answer.into()])?;
            }
            self.record(thread, class).map(Some)
        };
        if object.get(thread).reference(&PARALLEL_LOCKS).is_some() {
            ask(thread)
        } else {
            thread.synchronized(object, ask)
        }
    }

    /// Enters a class in the namespace unless its name is taken, and gives the class that has the name.
    pub(super) fn record(&'static self, thread: &mut Thread, class: &'static Class) -> JResult<&'static Class> {
        let enter = || {
            let mut classes = self.classes.write();
            let entry =
                classes.entry(xxh3_64(class.name), |other| other.name == class.name, |other| xxh3_64(other.name));
            *entry.or_insert(class).get()
        };
        constraints::admit(self, class, enter).map_err(|other| {
            let (loader, kind) = (self.describe(thread).to_string(), class.kind_name());
            let message = format!(
                "loader constraint violation: loader {loader} wants to load {kind} {class}. A different {} with the same name \
                 was previously loaded by {}. ({})",
                other.kind_name(),
                other.loader.describe(thread),
                other.describe_module(thread),
            );
            thread.throw(&errors::LINKAGE, message)
        })
    }

    /// Enters a class that this loader has just defined. Threads may race to load a boot class, and the
    /// loser gets the winner's. In any other loader a second definition is an error.
    pub(super) fn publish(
        &'static self,
        thread: &mut Thread,
        class: &'static Class,
    ) -> JResult<Option<&'static Class>> {
        match self.record(thread, class)? {
            recorded if recorded == class => Ok(None),
            earlier if self.is_boot() && super::BootPath::is_loading() => Ok(Some(earlier)),
            earlier => {
                let (loader, kind, place) =
                    (self.describe(thread).to_string(), class.kind_name(), earlier.describe_module(thread));
                let message = format!("loader {loader} attempted duplicate {kind} definition for {class}. ({place})");
                Err(thread.throw(&errors::LINKAGE, message))
            }
        }
    }
}

fn primitive_named(descriptor: &[u8]) -> Option<&'static Class> {
    let java_type = JavaType::PRIMITIVES.into_iter().find(|java_type| descriptor == [java_type.letter()])?;
    Some(vm().primitive_class(java_type))
}

impl Class {
    /// Keeps the class loaded until the current handle scope ends.
    pub fn hold(&self, thread: &Thread) {
        if self.is_unloadable {
            thread.handle(self.mirror(thread));
        }
    }

    /// `class`, `abstract class` or `interface`.
    pub fn kind_name(&self) -> &'static str {
        match self {
            _ if self.is_interface() => "interface",
            _ if self.is_instantiable() || self.file.is_none() => "class",
            _ => "abstract class",
        }
    }
}

impl PartialEq for Loader {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

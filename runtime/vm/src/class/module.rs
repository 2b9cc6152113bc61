//! Modules, as far as linking depends on them: who reads whom, and who may see a package.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use rjit_heap::{Root, RootKind};

use super::define::MIRROR_MODULE;
use super::{Class, Loader};
use crate::known::Reference;
use crate::{Obj, Thread, known_fields, metadata, vm};

known_fields! {
    VM_MODULE: u32 = "java/lang/Module" "vmModule";
    MODULE_LOADER: Reference = "java/lang/Module" "loader";
    UNNAMED_MODULE: Reference = "java/lang/ClassLoader" "unnamedModule";
}

pub struct Module {
    /// `None` for a loader's unnamed module.
    name: Option<Box<str>>,
    loader: &'static Loader,
    /// Other modules are remembered by this, so that unloading one leaves nothing dangling.
    serial: u32,
    /// Weak, except for the boot loader's: a loader holds its modules.
    pub(super) object: OnceLock<Root>,
    details: OnceLock<Details>,
    reads: Mutex<Vec<u32>>,
    reads_unnamed: AtomicBool,
}

/// What the class library says of a named module when it defines it.
pub struct Details {
    /// An open module exports every package to everyone.
    pub is_open: bool,
    pub version: Option<String>,
    pub location: Option<String>,
}

pub(super) struct Package {
    module: &'static Module,
    to_all: bool,
    to_unnamed: bool,
    to: Vec<u32>,
}

/// Who is given a package, or whom a module is made to read.
#[derive(Clone, Copy)]
pub enum Audience {
    Everyone,
    AllUnnamed,
    Module(&'static Module),
}

impl Module {
    pub(crate) fn new(loader: &'static Loader, name: Option<&str>) -> &'static Self {
        static SERIALS: AtomicU32 = AtomicU32::new(0);
        let module = metadata::allocate(Self {
            name: name.map(Box::from),
            loader,
            serial: SERIALS.fetch_add(1, Relaxed),
            object: OnceLock::new(),
            details: OnceLock::new(),
            reads: Mutex::default(),
            reads_unnamed: AtomicBool::new(false),
        });
        loader.modules.lock().push(module);
        module
    }

    /// Defines the named module of a `java.lang.Module`, with its packages in internal form.
    /// The error is the message of an `IllegalStateException`.
    pub fn define(
        thread: &Thread,
        object: Obj<'_>,
        name: &str,
        details: Details,
        packages: Vec<Box<[u8]>>,
    ) -> Result<(), String> {
        let loader = Loader::of(object.reference(&MODULE_LOADER));
        let mut table = loader.packages.write();
        if loader.modules.lock().iter().any(|module| module.name() == Some(name) && module.details().is_some()) {
            return Err(format!("Module {name} is already defined"));
        }
        if let Some((package, taken)) = packages.iter().find_map(|package| table.get_key_value(package)) {
            let (package, other) = (String::from_utf8_lossy(package), taken.module.name().unwrap_or_default());
            return Err(format!(
                "Package {package} for module {name} is already in another module, {other}, defined to the class loader"
            ));
        }
        let is_base = loader.is_boot() && name == "java.base";
        let module = if is_base { vm().java_base() } else { Self::new(loader, Some(name)) };
        module.details.get_or_init(|| details);
        table.extend(
            packages
                .into_iter()
                .map(|name| (name, Package { module, to_all: false, to_unnamed: false, to: Vec::new() })),
        );
        drop(table);
        module.bind(thread, object);
        Ok(())
    }

    /// Joins a module of the runtime to its object. Boot classes may have been waiting for that.
    pub fn bind(&'static self, thread: &Thread, object: Obj<'_>) {
        let kind = if self.loader.is_permanent() { RootKind::Strong } else { RootKind::Weak };
        self.object.get_or_init(|| Root::new(object.address(), kind));
        object.set(&VM_MODULE, metadata::address_of(self));
        if self == vm().java_base() || self == vm().boot_loader().unnamed_module() {
            for class in super::all_classes().into_iter().filter(|class| class.module == self) {
                class.mirror(thread).set_reference(&MIRROR_MODULE, Some(object));
            }
        }
    }

    /// The modules of all loaders. They stay valid until the next safepoint.
    pub fn all() -> Vec<&'static Module> {
        let loaders = super::loader::LOADERS.lock();
        [vm().boot_loader()].iter().chain(&*loaders).flat_map(|loader| loader.modules.lock().clone()).collect()
    }

    /// The module that a `java.lang.Module` stands for.
    pub fn of(object: Obj<'_>) -> &'static Module {
        match object.get(&VM_MODULE) {
            0 => Loader::of(object.reference(&MODULE_LOADER)).unnamed_module(),
            // SAFETY: only `bind` writes the field, and the object keeps the module's loader alive.
            address => unsafe { metadata::at(address) },
        }
    }

    /// `None` early in booting.
    pub fn object<'gc>(&self, thread: &'gc Thread) -> Option<Obj<'gc>> {
        match self.object.get() {
            Some(&root) => thread.rooted(root),
            None => self.loader.object(thread)?.reference(&UNNAMED_MODULE),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn details(&self) -> Option<&Details> {
        self.details.get()
    }

    pub fn add_reads(&self, read: Audience) {
        match read {
            Audience::Module(other) => self.reads.lock().push(other.serial),
            Audience::AllUnnamed | Audience::Everyone => self.reads_unnamed.store(true, Relaxed),
        }
    }

    /// Returns false if the package, in internal form, is not this module's.
    pub fn add_export(&self, package: &[u8], audience: Audience) -> bool {
        let mut packages = self.loader.packages.write();
        let Some(package) = packages.get_mut(package).filter(|package| package.module == self) else {
            return self.name.is_none();
        };
        match audience {
            Audience::Everyone => package.to_all = true,
            Audience::AllUnnamed => package.to_unnamed = true,
            Audience::Module(other) => package.to.push(other.serial),
        }
        true
    }

    pub fn reads(&self, other: &Module) -> bool {
        self == other
            || self.name.is_none()
            || other == vm().java_base()
            || other.name.is_none() && self.reads_unnamed.load(Relaxed)
            || self.reads.lock().contains(&other.serial)
    }

    pub fn exports(&self, package: &[u8], to: &Module) -> bool {
        self == to
            || self.details().is_none_or(|details| details.is_open)
            || (self.loader.packages.read().get(package)).is_some_and(|package| {
                package.to_all || package.to_unnamed && to.name.is_none() || package.to.contains(&to.serial)
            })
    }

    /// As access errors name it: `module java.base`, or `unnamed module @0x1b6d3586`.
    pub fn describe<'a>(&'a self, thread: &'a Thread) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.name() {
            Some(name) => write!(f, "module {name}"),
            None => {
                write!(f, "unnamed module @{:#x}", self.object(thread).map_or(0, |object| thread.identity_hash(object)))
            }
        })
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Loader {
    /// The module of this loader that has the package, which is in internal form.
    pub fn module_of(&self, package: &[u8]) -> &'static Module {
        match self.packages.read().get(package) {
            Some(package) => package.module,
            None if self.is_boot() && vm().java_base().details().is_none() => vm().java_base(),
            None => self.unnamed_module(),
        }
    }
}

impl Class {
    fn place(&self, thread: &Thread) -> String {
        let module = match (self.module.name(), self.module.details().and_then(|details| details.version.as_deref())) {
            (None, _) => "unnamed module".to_owned(),
            (Some(name), Some(version)) if !self.loader.is_privileged() => format!("module {name}@{version}"),
            (Some(name), _) => format!("module {name}"),
        };
        format!("in {module} of loader {}", self.loader.describe(thread))
    }

    /// `A is in unnamed module of loader 'app'`
    pub fn describe_module(&self, thread: &Thread) -> String {
        format!("{self} is {}", self.place(thread))
    }

    /// [`Self::describe_module`] for two classes, in one clause where they share a module.
    pub fn describe_modules(&self, other: &Class, thread: &Thread) -> String {
        match self.module == other.module {
            true => format!("{self} and {other} are {}", self.place(thread)),
            false => format!("{}; {}", self.describe_module(thread), other.describe_module(thread)),
        }
    }
}

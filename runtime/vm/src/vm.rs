//! The virtual machine of this process.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use std::{fmt, io};

use rjit_classfile::JavaType;
use rjit_heap::{Heap, HeapError};
use rjit_options::{Jdk, Options};

use crate::class::loader::LoaderKind;
use crate::class::{BootPath, define_primitives};
use crate::metadata::Link;
use crate::{Class, Hooks, JResult, Loader, Module, Thread, Tiers, known};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Heap(#[from] HeapError),
    #[error("cannot reserve address space for classes: {0}\n  raise `ulimit -v`")]
    NoMetadataSpace(io::Error),
    #[error("no class library at {}: {cause}\n  point JAVA_HOME at a JDK's top folder", path.display())]
    NoClassLibrary { path: PathBuf, cause: io::Error },
}

pub struct Vm {
    pub options: Options,
    pub jdk: Jdk,
    pub heap: &'static Heap,
    pub started: Instant,
    /// These start as the options say, and the management beans may switch them.
    pub logs_gc: AtomicBool,
    pub logs_class_load: AtomicBool,
    pub(crate) boot_path: BootPath,
    pub(crate) primitives: [Link<Class>; JavaType::Void as usize + 1],
    boot_loader: &'static Loader,
    java_base: &'static Module,
    hooks: &'static dyn Hooks,
    tiers: OnceLock<&'static dyn Tiers>,
}

const METADATA_FOR_BOOTING: usize = 3 << 20;

static VM: OnceLock<Vm> = OnceLock::new();

#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

impl Vm {
    /// Makes the VM. Then a thread attaches, calls [`Thread::load_core_classes`], and boots the class library.
    pub fn create(options: Options, jdk: Jdk, hooks: &'static dyn Hooks) -> Result<&'static Vm, StartError> {
        let started = Instant::now();
        let heap = Heap::new(crate::gc::heap_config(&options))?;
        rjit_heap::reserve(rjit_abi::layout::space::METADATA).map_err(StartError::NoMetadataSpace)?;
        crate::metadata::expect(METADATA_FOR_BOOTING);
        let path = jdk.home.join("lib/modules");
        let boot_path = BootPath::open(&path, &options).map_err(|cause| StartError::NoClassLibrary { path, cause })?;
        let boot_loader = Loader::new(LoaderKind::Boot, None);
        let java_base = Module::new(boot_loader, Some("java.base"));
        let (primitives, tiers) = Default::default();
        Ok(VM.get_or_init(|| Vm {
            logs_gc: options.log.gc.into(),
            logs_class_load: options.log.class_load.into(),
            options,
            jdk,
            heap,
            started,
            boot_path,
            primitives,
            boot_loader,
            java_base,
            hooks,
            tiers,
        }))
    }

    /// Installs the tier policy. Methods that ran before this do not profile.
    pub fn set_tiers(&self, tiers: &'static dyn Tiers) {
        self.tiers.get_or_init(|| tiers);
    }

    #[inline]
    pub fn tiers(&self) -> Option<&'static dyn Tiers> {
        self.tiers.get().copied()
    }

    pub(crate) fn hooks(&self) -> &'static dyn Hooks {
        self.hooks
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.boot_loader
    }

    pub fn java_base(&self) -> &'static Module {
        self.java_base
    }

    /// The class of a primitive type or of `void`.
    #[inline]
    pub fn primitive_class(&self, java_type: JavaType) -> &'static Class {
        self.primitives[java_type as usize].get().expect("the type is primitive")
    }

    /// The JDK's `lib/modules`, mapped for reading.
    pub fn module_image(&self) -> &[u8] {
        self.boot_path.image.bytes()
    }

    /// The entry of `-Xbootclasspath/a` from which a class of this package has been loaded.
    pub fn appended_location(&self, package: &[u8]) -> Option<&std::path::Path> {
        self.boot_path.appended_location(package)
    }

    /// Adds a folder or a jar to the end of `-Xbootclasspath/a`.
    pub fn append_to_boot_path(&self, path: PathBuf) {
        self.boot_path.append(path);
    }

    pub fn is_jar(&self, path: &std::path::Path) -> bool {
        crate::class::open_jar(path).is_some()
    }

    /// Prints one line of `-Xlog`, decorated as HotSpot does.
    pub fn log(&self, tags: &str, message: impl fmt::Display) {
        self.options.log.write(format_args!("[{:.3}s][info][{tags}] {message}", self.started.elapsed().as_secs_f64()));
    }

    pub(crate) fn log_class_load(&self, class: &Class, source: Option<&str>) {
        if self.logs_class_load.load(Relaxed) {
            let module = class.module().name().map(|module| format!("jrt:/{module}"));
            self.log(
                "class,load",
                format_args!("{class} source: {}", source.or(module.as_deref()).unwrap_or("__JVM_DefineClass__")),
            );
        }
    }

    pub fn max_stack_trace_depth(&self) -> usize {
        Some(self.options.max_stack_trace_depth).filter(|&depth| depth != 0).unwrap_or(usize::MAX)
    }
}

impl Thread {
    /// Loads what any allocation needs: `Object`, `Class`, the primitive types and `String`. It runs no Java.
    pub fn load_core_classes(&mut self) -> JResult<()> {
        known::CLASS.load(self)?;
        define_primitives(self)?;
        known::STRING.load(self)?;
        // Laying this class out tells the collector where every reference object has its fields.
        crate::gc::SOFT_REFERENCE.load(self).map(drop)
    }
}

/// Ends the process for a fault that no Java program can handle.
#[track_caller]
pub fn fatal(message: fmt::Arguments) -> ! {
    panic!("{message}")
}

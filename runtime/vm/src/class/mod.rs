//! Classes: what is known about one, and how it comes to be.
//!
//! [`loader`] finds or [`define`]s a class, which fixes its [`layout`] and [`dispatch`] tables.
//! [`initialize`] links and initializes it, and [`unload`] ends it.

mod blueprint;
mod boot;
mod compare;
mod constraints;
pub mod define;
pub mod dispatch;
mod field;
mod initialize;
mod jimage;
mod layout;
pub mod loader;
mod method;
pub mod module;
pub mod prepared;
pub mod redefine;
mod synthetic;
pub(crate) mod unload;

use std::fmt;
use std::mem::offset_of;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU32};

use parking_lot::Mutex;
use rjit_abi::layout::class as abi;
use rjit_classfile::{ClassFile, ConstantPool, JavaType, access, descriptor};
use rjit_heap::{Root, RootKind, Shape};

pub(crate) use boot::{BootPath, open_jar};
pub use field::Field;
pub use loader::Loader;
pub use method::{Annotation, Linker, Method};
pub(crate) use method::{Special, source_form};
pub use module::Module;
pub(crate) use synthetic::define_primitives;

use crate::code::CompiledCode;
use crate::link::pool::ResolvedPool;
use crate::metadata::{self, Link};
use crate::thread::bias::BiasPolicy;
use crate::{Obj, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum State {
    Loaded,
    Linked,
    Initializing,
    Erroneous,
    Initialized = abi::INITIALIZED,
}

/// A class, interface, array class or primitive type. Its virtual table lies just below it.
#[repr(C)]
pub struct Class {
    shape: Shape,
    display: [u32; abi::DISPLAY_DEPTH as usize],
    check_offset: u32,
    last_supertype: AtomicU32,
    itable: u32,
    itable_mask: u32,
    component: Link<Class>,
    mirror: Root,
    array_class: Link<Class>,
    state: AtomicU8,
    traits: u8,
    access: u16,
    pub(crate) bias: BiasPolicy,
    modifiers: u16,
    superclass_or_self: u32,

    name: &'static [u8],
    loader: &'static Loader,
    module: &'static Module,
    superclass: Option<&'static Class>,
    interfaces: &'static [&'static Class],
    /// Every superinterface, once.
    all_interfaces: &'static [&'static Class],
    /// The declared fields, then those that the runtime adds.
    fields: &'static [Field],
    methods: &'static [Method],
    initializer: Link<Method>,
    vtable_length: u32,
    /// Where the instance fields end; a subclass's start here.
    fields_end: u32,
    /// Where probes for this interface start.
    interface_hash: u32,
    /// The number of classes above this one in displays.
    depth: u32,
    /// The index of the thread that runs the initializer.
    initializing_thread: AtomicU32,
    pub(crate) nest_host: Link<Class>,
    /// Empty unless an agent has changed the class.
    history: Link<redefine::History>,
    /// `Reference` unless this is a primitive type.
    java_type: JavaType,
    is_unloadable: bool,
    /// Whether a static field has a `ConstantValue`.
    has_constant_fields: bool,
    /// Whether it is an interface with an instance method that has a body.
    has_defaults: bool,
    statics: layout::Statics,
    file: Option<ClassFile<'static>>,
    pub(crate) resolved: ResolvedPool,
    ties: Mutex<Ties>,
    content_hash: OnceLock<u64>,
    pub(crate) inlined: OnceLock<crate::link::verify::InlinedMethods>,
}

/// What a class gathers as the program runs.
#[derive(Default)]
struct Ties {
    /// Linked classes and interfaces that name this one as a direct supertype.
    subtypes: Vec<&'static Class>,
    /// For an unloadable class: the objects that it keeps alive, and the compiled code that names it.
    roots: Vec<Root>,
    code: Vec<&'static CompiledCode>,
    /// What later uses of an erroneous class give as their cause.
    initialization_error: Option<Root>,
    has_tables: bool,
    is_among_subtypes: bool,
    /// Whether an agent may still ask about its methods once it is unloaded.
    has_lasting_ids: bool,
}

const _: () = {
    assert!(offset_of!(Class, display) == abi::DISPLAY as usize);
    assert!(offset_of!(Class, check_offset) == abi::CHECK_OFFSET as usize);
    assert!(offset_of!(Class, last_supertype) == abi::LAST_SUPERTYPE as usize);
    assert!(offset_of!(Class, itable) == abi::ITABLE as usize);
    assert!(offset_of!(Class, itable_mask) == abi::ITABLE_MASK as usize);
    assert!(offset_of!(Class, component) == abi::COMPONENT as usize);
    assert!(offset_of!(Class, mirror) == abi::MIRROR_ROOT as usize);
    assert!(offset_of!(Class, array_class) == abi::ARRAY_CLASS as usize);
    assert!(offset_of!(Class, state) == abi::STATE as usize);
    assert!(offset_of!(Class, traits) == abi::TRAITS as usize);
    assert!(offset_of!(Class, bias) == abi::BIAS as usize);
    assert!(offset_of!(Class, access) == abi::ACCESS as usize);
    assert!(offset_of!(Class, modifiers) == abi::MODIFIERS as usize);
    assert!(offset_of!(Class, superclass_or_self) == abi::SUPERCLASS_OR_SELF as usize);
};

/// Traits beyond those that compiled code reads.
const IS_MIRROR: u8 = 32;
const IS_REFERENCE_ARRAY: u8 = 64;

static ALL: Mutex<Vec<&'static Class>> = Mutex::new(Vec::new());

/// Every class that is loaded now, in order of definition.
pub fn all_classes() -> Vec<&'static Class> {
    ALL.lock().clone()
}

/// A name's package, without the last slash, and the rest.
pub fn split_package(name: &[u8]) -> (&[u8], &[u8]) {
    name.iter().rposition(|&byte| byte == b'/').map_or((&[], name), |slash| (&name[..slash], &name[slash + 1..]))
}

impl Class {
    #[inline(always)]
    pub fn address(&self) -> u32 {
        metadata::address_of(self)
    }

    /// In internal form: `java/lang/String`, `[I`, `int`. A hidden class's ends in `+0x` and its address.
    pub fn name(&self) -> &'static [u8] {
        self.name
    }

    /// The field descriptor of this type.
    pub fn descriptor(&self) -> Vec<u8> {
        match self {
            _ if self.is_primitive() => vec![self.java_type.letter()],
            _ if self.is_array() => self.name.to_vec(),
            _ => [b"L", self.name, b";"].concat(),
        }
    }

    /// In internal form; empty for the unnamed package. An array has its element's.
    pub fn package(&self) -> &'static [u8] {
        split_package(self.element().name).0
    }

    pub fn access(&self) -> u16 {
        self.access
    }

    /// As the source declared them, which for a nested class the access flags do not show.
    pub fn modifiers(&self) -> u16 {
        self.modifiers
    }

    /// Whether any of these access flags is set.
    pub fn is(&self, flags: u16) -> bool {
        self.access & flags != 0
    }

    pub fn loader(&self) -> &'static Loader {
        self.loader
    }

    pub fn module(&self) -> &'static Module {
        self.module
    }

    /// `Object` for an interface or an array, as in class files.
    pub fn superclass(&self) -> Option<&'static Class> {
        self.superclass
    }

    /// This class, then its superclasses.
    pub fn ancestry(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    pub fn interfaces(&self) -> &'static [&'static Class] {
        self.interfaces
    }

    pub fn all_interfaces(&self) -> &'static [&'static Class] {
        self.all_interfaces
    }

    /// The linked classes and interfaces that name this one as a direct supertype.
    pub fn subtypes(&self) -> Vec<&'static Class> {
        self.ties.lock().subtypes.clone()
    }

    /// The fields that the class file declares, in its order.
    pub fn fields(&self) -> &'static [Field] {
        &self.fields[..self.file.as_ref().map_or(0, |file| file.fields().len())]
    }

    /// The declared fields, then those that the runtime adds.
    pub fn all_fields(&self) -> &'static [Field] {
        self.fields
    }

    /// The methods that the class file declares, in its order.
    pub fn methods(&self) -> &'static [Method] {
        self.methods
    }

    /// `None` for arrays and primitive types.
    pub fn file(&'static self) -> Option<&'static ClassFile<'static>> {
        self.file.as_ref()
    }

    /// Panics for arrays and primitive types.
    pub fn pool(&self) -> &ConstantPool<'static> {
        &self.file.as_ref().expect("only classes from files have constant pools").pool
    }

    /// A hash of the class file's bytes, or of the name when there is no file.
    pub fn content_hash(&self) -> u64 {
        *self
            .content_hash
            .get_or_init(|| xxhash_rust::xxh3::xxh3_64(self.file.as_ref().map_or(self.name, ClassFile::bytes)))
    }

    #[inline(always)]
    pub fn component(&self) -> Option<&'static Class> {
        self.component.get()
    }

    /// What is left of an array class without its dimensions; any other class itself.
    pub fn element(&self) -> &Class {
        self.component().map_or(self, Class::element)
    }

    /// `Reference` unless this is a primitive type.
    pub fn java_type(&self) -> JavaType {
        self.java_type
    }

    #[inline(always)]
    pub fn instance_size(&self) -> u32 {
        self.shape.instance_size()
    }

    /// For an array class, log2 of an element's size.
    #[inline(always)]
    pub fn element_shift(&self) -> u8 {
        self.shape.element_shift()
    }

    /// The word at `layout::class::CHECK_OFFSET`.
    pub fn check_offset(&self) -> u32 {
        self.check_offset
    }

    #[inline(always)]
    pub fn mirror<'gc>(&self, thread: &'gc Thread) -> Obj<'gc> {
        thread.rooted(self.mirror).expect("a loaded class has its mirror")
    }

    #[inline]
    pub fn mirror_root(&self) -> Root {
        self.mirror
    }

    #[inline(always)]
    pub fn state(&self) -> State {
        match self.state.load(Acquire) {
            0 => State::Loaded,
            1 => State::Linked,
            2 => State::Initializing,
            3 => State::Erroneous,
            _ => State::Initialized,
        }
    }

    #[inline(always)]
    pub fn is_initialized(&self) -> bool {
        self.state() == State::Initialized
    }

    pub fn is_interface(&self) -> bool {
        self.traits & abi::IS_INTERFACE != 0
    }

    #[inline]
    pub fn is_array(&self) -> bool {
        self.traits & abi::IS_ARRAY != 0
    }

    #[inline]
    pub fn is_reference_array(&self) -> bool {
        self.traits & IS_REFERENCE_ARRAY != 0
    }

    pub fn is_primitive(&self) -> bool {
        self.traits & abi::IS_PRIMITIVE != 0
    }

    pub fn is_hidden(&self) -> bool {
        self.traits & abi::IS_HIDDEN != 0
    }

    pub fn is_finalizable(&self) -> bool {
        self.traits & abi::IS_FINALIZABLE != 0
    }

    /// Whether this is `java.lang.Class`.
    pub fn is_mirror_class(&self) -> bool {
        self.traits & IS_MIRROR != 0
    }

    /// Not abstract, and no interface, array class or primitive type.
    pub fn is_instantiable(&self) -> bool {
        !self.is(access::ABSTRACT | access::INTERFACE)
    }

    pub fn is_record(&self) -> bool {
        self.is(access::FINAL)
            && self.superclass.is_some_and(|superclass| superclass.is_boot_class("java/lang/Record"))
            && self.file.as_ref().is_some_and(|file| file.record_components().is_some())
    }

    /// False for the classes of the built-in loaders, unless they are weak hidden classes.
    pub fn is_unloadable(&self) -> bool {
        self.is_unloadable
    }

    /// Whether this is the boot loader's class of that name.
    pub fn is_boot_class(&self, name: &str) -> bool {
        self.name == name.as_bytes() && self.loader.is_boot()
    }

    pub fn is_in_package_of(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package() == other.package()
    }

    /// Whether a value of this type can be assigned to `target`.
    #[inline(always)]
    pub fn is_subtype_of(&self, target: &Class) -> bool {
        // SAFETY: the offset is that of a display entry or of `last_supertype`.
        let word = unsafe { &*std::ptr::from_ref(self).byte_add(target.check_offset as usize).cast::<AtomicU32>() };
        word.load(Relaxed) == target.address()
            || target.check_offset == abi::LAST_SUPERTYPE as u32 && self.search_supertypes(target)
    }

    #[inline(never)]
    fn search_supertypes(&self, target: &Class) -> bool {
        if self == target {
            return true;
        }
        // Interfaces are not cached: a probe is as quick, and threads would fight over the cache's line.
        if target.is_interface() {
            return self.interface_methods(target).is_some();
        }
        let is_subtype = match (self.component(), target.component()) {
            (Some(own), Some(wanted)) => own.is_subtype_of(wanted),
            _ => self.superclass.is_some_and(|superclass| superclass.ancestry().any(|class| class == target)),
        };
        if is_subtype {
            self.last_supertype.store(target.address(), Relaxed);
        }
        is_subtype
    }

    /// A root that keeps `object` alive for as long as this class is loaded.
    pub fn retain(&self, object: Obj<'_>) -> Root {
        if !self.identity().is_unloadable {
            return Root::new(object.address(), RootKind::Strong);
        }
        let root = Root::new(object.address(), RootKind::Owned);
        self.identity().ties.lock().roots.push(root);
        root
    }

    /// Keeps `other` loaded for as long as this class is.
    pub(crate) fn retain_class(&self, thread: &Thread, other: &Class) {
        // A loader keeps all its classes but the hidden ones.
        if other.is_unloadable && other != self && (other.loader != self.loader || other.element().is_hidden()) {
            self.retain(other.mirror(thread));
        }
    }

    pub(crate) fn add_code(&self, code: &'static CompiledCode) {
        self.ties.lock().code.push(code);
    }

    pub(crate) fn remove_code(&self, code: &CompiledCode) {
        self.ties.lock().code.retain(|other| !std::ptr::eq(*other, code));
    }
}

impl PartialEq for Class {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Class {}

/// As `Class.getName` gives it.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = descriptor::binary_name(self.name);
        match name.rsplit_once('+').filter(|_| self.element().is_hidden()) {
            Some((stem, suffix)) => write!(f, "{stem}/{suffix}"),
            None => f.write_str(&name),
        }
    }
}

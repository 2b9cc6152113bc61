//! Redefinition: giving a class the methods of another class file.
//!
//! Nothing that exists is changed. Each new file becomes a *version*: an unlisted [`Class`] that holds only the file,
//! its resolved constants and its methods. Such a method, a *revision*, belongs to the real class and has the version
//! as its [source](Method::source). Frames and compilations go on with the method that they began with.
//!
//! Invariant: tables, call sites, method handles and machine code name only *originals*, whose entries lead to the
//! current revision. So a redefinition needs to find no reference to a method, only the code that compiled it in.

use parking_lot::Mutex;
use rjit_classfile::{ClassFile, FormatErrorKind};

use super::blueprint::Blueprint;
use super::compare;
pub use super::compare::Mismatch;
use super::define::FileBytes;
use super::synthetic::primitive_blueprint;
use super::{Class, Method};
use crate::agent::{self, Transformed};
use crate::link::verify;
use crate::thread::safepoint::World;
use crate::{Thread, known_fields, metadata, vm};

/// Shared by a class and its versions, which last as long as it does.
pub(super) struct History {
    class: &'static Class,
    newest: metadata::Link<Class>,
    versions: Mutex<Vec<&'static Class>>,
    base: Mutex<Option<Box<[u8]>>>,
    /// The versions' constants that annotations have named. For reflection they follow the class's own.
    reflected: Mutex<Vec<(&'static Class, u16)>>,
}

#[derive(Clone, Copy)]
pub enum Refusal {
    Malformed,
    UnsupportedVersion,
    Mismatch(Mismatch),
    /// The exception is pending, here and for the next.
    Unlinkable,
    Unverifiable,
}

/// A checked class file that is ready to take effect. The caller keeps its class loaded.
pub struct Redefinition {
    version: &'static Class,
    base: Option<Box<[u8]>>,
}

impl Class {
    /// The class of which this is a version, or else itself.
    #[inline]
    pub(crate) fn identity(&self) -> &Class {
        self.history.get().map_or(self, |history| history.class)
    }

    /// The version with the class file that was given last, or else the class itself.
    #[inline]
    pub fn newest(&'static self) -> &'static Class {
        self.history.get().and_then(|history| history.newest.get()).unwrap_or(self)
    }

    pub(super) fn versions(&self) -> Vec<&'static Class> {
        let own = self.history.get().filter(|history| history.class == self);
        own.map_or_else(Vec::new, |history| history.versions.lock().clone())
    }

    fn ensure_history(&'static self) -> &'static History {
        let make = || {
            let (newest, versions, base, reflected) = Default::default();
            metadata::allocate(History { class: self, newest, versions, base, reflected })
        };
        // SAFETY: it was never published.
        self.history.get_or_make(make, |history| unsafe { metadata::free(history) })
    }

    /// The class file that a retransformation starts from.
    pub fn base_file(&'static self) -> Box<[u8]> {
        let base = self.history.get().and_then(|history| history.base.lock().clone());
        base.unwrap_or_else(|| self.newest().file().map_or(&[][..], ClassFile::bytes).into())
    }

    pub(super) fn set_base_file(&'static self, base: Option<Box<[u8]>>) {
        if base.is_some() || self.history.get().is_some() {
            *self.ensure_history().base.lock() = base;
        }
    }

    /// The index by which reflection knows a constant of this class or version, or 0 once there are too many. It must
    /// never change, since reflective objects parse their annotations late.
    pub fn reflected_index(&'static self, index: u16) -> u16 {
        let Some(history) = self.history.get().filter(|it| !compare::is_same_constant([it.class, self], [index; 2]))
        else {
            return index;
        };
        let mut reflected = history.reflected.lock();
        let known = reflected.iter().position(|&(other, at)| compare::is_same_constant([other, self], [at, index]));
        let position = known.unwrap_or_else(|| {
            reflected.push((self, index));
            reflected.len() - 1
        });
        u16::try_from(usize::from(history.class.pool().count()) + position).unwrap_or(0)
    }

    /// The class or version that has the constant with a reflected index, and its index there.
    pub fn reflected_constant(&'static self, index: u16) -> Option<(&'static Class, u16)> {
        match index.checked_sub(self.pool().count()) {
            None => Some((self, index)),
            Some(position) => self.history.get()?.reflected.lock().get(usize::from(position)).copied(),
        }
    }

    pub fn is_redefinable(&self) -> bool {
        self.file.is_some() && !self.is_hidden() && !self.is_boot_class("jdk/internal/vm/Continuation")
    }

    /// Links the class, and checks that the file may take the place of its own. A file that it has had is used again.
    pub fn prepare_redefinition(
        &'static self,
        thread: &mut Thread,
        Transformed { bytes, base }: Transformed,
    ) -> Result<Redefinition, Refusal> {
        self.link(thread).map_err(|_| Refusal::Unlinkable)?;
        let history = self.ensure_history();
        let has_bytes = |version: &&Class| version.file.as_ref().is_some_and(|file| *file.bytes() == *bytes);
        if let Some(version) = self.versions().into_iter().chain([self]).find(has_bytes) {
            return Ok(Redefinition { version, base });
        }
        crate::gc::check_metadata_limit(thread, bytes.len()).map_err(|_| Refusal::Unlinkable)?;
        let bytes = FileBytes(Box::into_raw(bytes));
        // SAFETY: the bytes last until `bytes` is dropped, or else as long as the version.
        let file = parse(unsafe { &*bytes.0 })?;
        let own = self.file().ok_or(Refusal::Malformed)?;
        compare::check_outline(own, &file).map_err(Refusal::Mismatch)?;
        let version = self.new_version(thread, file);
        metadata::charge(bytes.0.len() as isize);
        std::mem::forget(bytes);
        version.history.set(Some(history));
        if verify::verify_version(thread, version).is_err() {
            // SAFETY: only this thread has seen the version.
            unsafe { version.free_version() };
            return Err(Refusal::Unverifiable);
        }
        history.versions.lock().push(version);
        Ok(Redefinition { version, base })
    }

    fn new_version(&'static self, thread: &Thread, file: ClassFile<'static>) -> &'static Class {
        let revision = |(position, member): (usize, rjit_classfile::Member)| {
            let original = self.declared_method(member.name, member.descriptor).expect("the outlines are the same");
            original.revision(position, &member)
        };
        let blueprint = Blueprint {
            name: self.name,
            access: self.access,
            traits: 0,
            loader: self.loader,
            module: self.module,
            methods: file.methods().enumerate().map(revision).collect(),
            file: Some(file),
            ..primitive_blueprint(self.java_type)
        };
        blueprint.place(thread)
    }

    /// # Safety
    /// Nothing refers to the version any more.
    unsafe fn free_version(&'static self) {
        self.history.set(None);
        // SAFETY: passed on from the caller.
        unsafe {
            self.free_interface_tables();
            self.free();
        }
    }

    /// # Safety
    /// Nothing refers to the class any more.
    pub(super) unsafe fn free_history(&self) {
        let Some(history) = self.history.get() else { return };
        // SAFETY: only the class refers to its history and its versions.
        unsafe {
            self.versions().into_iter().for_each(|version| version.free_version());
            metadata::free(history);
        }
    }

    /// Makes reflection forget what it has cached about the class and those that inherit from it.
    fn outdate_reflection(&'static self, thread: &Thread) {
        known_fields!(COUNT: i32 = "java/lang/Class" "classRedefinedCount";);
        let heirs = super::all_classes().into_iter().filter(|class| class.is_subtype_of(self));
        for mirror in heirs.filter_map(|class| thread.rooted(class.mirror)) {
            mirror.set(&COUNT, mirror.get(&COUNT).wrapping_add(1));
        }
    }
}

fn parse(bytes: &'static [u8]) -> Result<ClassFile<'static>, Refusal> {
    rjit_classfile::check_version(bytes, vm().jdk.class_file_version(), vm().options.enable_preview)
        .and_then(|()| ClassFile::parse(bytes))
        .and_then(|file| rjit_classfile::check_format(&file).map(|()| file))
        .map_err(|error| match error.kind() {
            FormatErrorKind::UnsupportedClassVersion => Refusal::UnsupportedVersion,
            _ => Refusal::Malformed,
        })
}

/// Makes all of these take effect at once. A method whose code stays the same keeps its profile and machine code.
pub fn redefine(thread: &Thread, world: &mut World, redefinitions: Vec<Redefinition>) {
    let mut replaced = Vec::new();
    for Redefinition { version, base } in redefinitions {
        let history = version.history.get().expect("it has been prepared");
        if history.class.newest() != version {
            history.newest.set(Some(version));
            history.class.outdate_reflection(thread);
        }
        *history.base.lock() = base;
        for method in version.methods.iter().filter(|method| !compare::is_same_code(method.current(), method)) {
            replaced.push(method.current());
            method.make_current();
        }
    }
    if !replaced.is_empty() {
        agent::invalidate(world, &replaced);
    }
}

impl Method {
    /// The class or version whose file has this method, and whose constant pool its bytecode uses.
    #[inline(always)]
    pub fn source(&self) -> &'static Class {
        // SAFETY: a method lives exactly as long as its source.
        unsafe { metadata::at(self.source) }
    }

    #[inline(always)]
    pub fn is_revision(&self) -> bool {
        self.source() != self.class()
    }

    #[inline]
    fn other_version(&self) -> Option<&'static Method> {
        self.existing_activity()?.other_version.get()
    }

    /// The method as its class was first defined, which stands for all its revisions.
    #[inline]
    pub fn original(&self) -> &Method {
        if self.is_revision() { self.other_version().unwrap_or(self) } else { self }
    }

    /// What a call of this method runs now.
    #[inline]
    pub fn current(&self) -> &Method {
        self.original().other_version().unwrap_or(self.original())
    }

    /// Whether the class file that the class was defined from does not say all about the method, so that its code is
    /// of no use to other runs, nor theirs to this one.
    pub fn is_altered(&self) -> bool {
        self.other_version().is_some() || self.has_breakpoints()
    }

    /// The method whose lines and variable names describe this one's code: the same in the newest class file, unless a
    /// revision has replaced it.
    pub fn description(&self) -> &Method {
        let newest = Some(self.class().newest()).filter(|&newest| newest != self.source() && self.current() == self);
        newest.and_then(|newest| newest.declared_method(self.name(), self.descriptor())).unwrap_or(self)
    }

    fn make_current(&'static self) {
        self.original().activity().other_version.set(Some(self).filter(|method| method.is_revision()));
        self.update_entries();
        if self.is_constructor() && self.class().superclass().is_none() {
            agent::watch_object_constructor();
        }
    }
}

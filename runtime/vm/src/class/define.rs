//! Turning a class file into a [`Class`].

use rjit_abi::layout::object;
use rjit_classfile::{ClassFile, FormatError, descriptor, mutf8};
use rjit_heap::Shape;

use super::blueprint::Blueprint;
use super::layout::Statics;
use super::{ALL, Class, Loader, Method, split_package};
use crate::agent::{self, Event, Transformed};
use crate::known::Reference;
use crate::link::access as access_control;
use crate::metadata::{self};
use crate::thread::Nesting;
use crate::{Handle, JResult, Thread, Thrown, counters, errors, known, known_fields, known_methods, vm};

known_fields! {
    pub MIRROR_LOADER: Reference = "java/lang/Class" "classLoader";
    pub MIRROR_MODULE: Reference = "java/lang/Class" "module";
    pub MIRROR_COMPONENT: Reference = "java/lang/Class" "componentType";
    pub MIRROR_CLASS_DATA: Reference = "java/lang/Class" "classData";
    pub MIRROR_PROTECTION_DOMAIN: Reference = "java/lang/Class" "vmProtectionDomain";
    pub MIRROR_SIGNERS: Reference = "java/lang/Class" "vmSigners";
}

known_methods!(pub(super) ADD_CLASS = "java/lang/ClassLoader" "addClass" "(Ljava/lang/Class;)V";);

/// How a class is to be defined.
#[derive(Default)]
pub struct Definition<'a> {
    /// The name that the file must have, in internal form. A hidden class is given this name instead.
    pub name: Option<&'a [u8]>,
    pub protection_domain: Option<Handle>,
    /// Where the file came from, for `-verbose:class`.
    pub source: Option<&'a str>,
    pub hidden: Option<Hidden>,
}

#[derive(Clone, Copy, Default)]
pub struct Hidden {
    /// The host of the nest that the class joins.
    pub nest_host: Option<&'static Class>,
    /// Whether it lives as long as its loader.
    pub is_strong: bool,
    pub class_data: Option<Handle>,
}

/// A class file's bytes. They are freed with this, unless a class takes them over.
pub(super) struct FileBytes(pub *mut [u8]);

impl Drop for FileBytes {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and everything parsed from it is dropped first.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

thread_local! {
    /// The loaders and names of the classes whose supertypes this thread is loading.
    static DEFINING: Nesting<(&'static Loader, &'static [u8])> = const { Nesting::empty() };
}

impl Loader {
    /// Defines a class. The caller keeps the loader alive, and gets a handle that keeps the class alive.
    pub fn define(&'static self, thread: &mut Thread, bytes: Box<[u8]>, how: &Definition) -> JResult<&'static Class> {
        thread.check_stack()?;
        if !self.is_boot() {
            crate::gc::check_metadata_limit(thread, bytes.len())?;
        }
        let Transformed { bytes, base } = match agent::agents().filter(|_| how.hidden.is_none()) {
            Some(agents) => agents.transform(thread, self, how, bytes),
            None => Transformed { bytes, base: None },
        };
        let bytes = FileBytes(Box::into_raw(bytes));
        // SAFETY: the bytes last until `bytes` is dropped, or else as long as the class.
        let file = self.parse(thread, unsafe { &*bytes.0 }, how)?;
        let class = self.derive(thread, file, how)?;
        metadata::charge(bytes.0.len() as isize);
        std::mem::forget(bytes);
        class.set_base_file(base);

        let Some(mirror) = thread.rooted(class.mirror).map(|mirror| thread.handle(mirror)) else {
            class.announce(how.source);
            return self.publish(thread, class).map(|_| class);
        };
        crate::release::set_protection_domain(mirror.get(thread), how.protection_domain.map(|it| it.get(thread)));
        if let Some(hidden) = how.hidden {
            mirror.get(thread).set_reference(&MIRROR_CLASS_DATA, hidden.class_data.map(|data| data.get(thread)));
            class.nest_host.set(hidden.nest_host.or(Some(class)));
            hidden.nest_host.inspect(|host| class.retain_class(thread, host));
        } else if let Some(earlier) = self.publish(thread, class)? {
            return Ok(earlier);
        }
        if class.is_unloadable && how.hidden.is_none_or(|hidden| hidden.is_strong) {
            let loader = self.object(thread).map(|loader| thread.handle(loader));
            ADD_CLASS.call(thread, &[loader.into(), mirror.into()])?;
        }
        class.announce(how.source);
        agent::notify(thread, Event::ClassLoaded(class));
        Ok(class)
    }

    fn parse(
        &'static self,
        thread: &mut Thread,
        bytes: &'static [u8],
        how: &Definition,
    ) -> JResult<ClassFile<'static>> {
        let refuse = |thread: &mut Thread, error: FormatError| {
            let name = how.name.map_or("<Unknown>".into(), mutf8::to_str);
            thread.throw_named(error.java_class(), error.message(&name))
        };
        let file = crate::link::verify::parse(thread, bytes, self).map_err(|error| refuse(thread, error))?;
        if let Some(expected) = how.name.filter(|&name| name != file.name && how.hidden.is_none()) {
            let message = format!("{} (wrong name: {})", mutf8::to_str(expected), mutf8::to_str(file.name));
            return Err(thread.throw(&errors::NO_CLASS_DEF_FOUND, message));
        }
        if !self.is_privileged() && file.name.starts_with(b"java/") {
            let package = descriptor::binary_name(split_package(file.name).0);
            return Err(thread.throw(&errors::SECURITY, format_args!("Prohibited package name: {package}")));
        }
        Ok(file)
    }

    fn load_supertypes(&'static self, thread: &mut Thread, file: &ClassFile<'static>) -> JResult<Vec<&'static Class>> {
        if DEFINING.with(|defining| defining.inspect(|classes| classes.contains(&(self, file.name)))) {
            return Err(thread.throw(&errors::CLASS_CIRCULARITY, mutf8::to_str(file.name)));
        }
        let load = || file.interface_names().chain(file.super_name()).map(|name| self.resolve(thread, name)).collect();
        DEFINING.with(|defining| defining.within((self, file.name), load))
    }

    /// Everything up to a class that no other thread knows yet.
    fn derive(
        &'static self,
        thread: &mut Thread,
        file: ClassFile<'static>,
        how: &Definition,
    ) -> JResult<&'static Class> {
        let mut interfaces = self.load_supertypes(thread, &file)?;
        let superclass = file.super_name().and_then(|_| interfaces.pop());
        let name = how.name.unwrap_or(file.name);
        let module = self.module_of(split_package(name).0);
        let heir = access_control::Heir { name, access: file.access, loader: self, module };
        heir.check_supertypes(thread, superclass, &interfaces)?;

        let blueprint = Blueprint::of_file(file, heir, superclass, interfaces, how.hidden)
            .map_err(|overridden| overrides_final(thread, name, overridden))?;
        let mirror = new_mirror(thread, Statics::of(&blueprint.fields))?;
        let class = blueprint.build(thread, mirror);
        class.interfaces.iter().copied().chain(superclass).for_each(|supertype| class.retain_class(thread, supertype));
        if class.is_mirror_class() {
            give_early_classes_mirrors(thread, class)?;
        }
        Ok(class)
    }
}

fn overrides_final(thread: &mut Thread, name: &[u8], overridden: &Method) -> Thrown {
    let message = format!("class {} overrides final method {overridden}", descriptor::binary_name(name));
    thread.throw(&errors::INCOMPATIBLE_CLASS_CHANGE, message)
}

/// A mirror that names no class yet. There is none before `java.lang.Class` itself exists.
pub(super) fn new_mirror(thread: &mut Thread, statics: Statics) -> JResult<Option<Handle>> {
    let Some(class) = known::CLASS.if_loaded() else { return Ok(None) };
    let size = rjit_heap::align((class.instance_size() + statics.size) as usize);
    let mirror = thread.allocate(class, size, size as u32)?;
    // SAFETY: it is a mirror with room for that many references.
    unsafe { mirror.get(thread).write(object::MIRROR_STATIC_REFERENCES as u32, statics.references) };
    Ok(Some(mirror))
}

/// Static fields follow the instance fields of `java.lang.Class`, which the first few classes cannot
/// know. They have none, but for that class itself.
pub(super) fn statics_start(own_shape: &Shape) -> u32 {
    known::CLASS.if_loaded().map_or(own_shape.instance_size(), Class::instance_size)
}

fn give_early_classes_mirrors(thread: &mut Thread, mirror_class: &'static Class) -> JResult<()> {
    known::CLASS.bind(mirror_class);
    for class in super::all_classes() {
        let statics = class.statics;
        assert!(class == mirror_class || statics.size == 0, "{class} is loaded too early to have static fields");
        new_mirror(thread, statics)?.inspect(|&mirror| class.adopt_mirror(thread, mirror));
    }
    Ok(())
}

impl Class {
    /// From here on it is among [`super::all_classes`].
    pub(super) fn come_alive(&'static self, thread: &Thread, mirror: Option<Handle>) {
        mirror.inspect(|&mirror| self.adopt_mirror(thread, mirror));
        ALL.lock().push(self);
    }

    pub(super) fn announce(&'static self, source: Option<&str>) {
        counters::CLASSES_LOADED.add(1);
        vm().tiers().inspect(|tiers| tiers.class_defined(self));
        vm().log_class_load(self, source);
    }

    fn adopt_mirror(&self, thread: &Thread, mirror: Handle) {
        let mirror = mirror.get(thread);
        // SAFETY: `new_mirror` made the object.
        unsafe { mirror.write(object::MIRROR_CLASS as u32, self.address()) };
        mirror.set_reference(&MIRROR_LOADER, self.loader.object(thread));
        mirror.set_reference(&MIRROR_MODULE, self.module.object(thread));
        mirror.set_reference(&MIRROR_COMPONENT, self.component().map(|component| component.mirror(thread)));
        crate::release::describe_mirror(self, mirror);
        self.mirror.set(mirror.address());
    }
}

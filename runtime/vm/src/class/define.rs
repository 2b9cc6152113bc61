//! Turning a class file into a [`Class`].

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU32};

use parking_lot::Mutex;
use rjit_abi::layout::{class as abi, object};
use rjit_classfile::{ClassFile, FormatError, JavaType, Member, access, descriptor, mutf8};
use rjit_heap::{Root, RootKind, Shape};

use super::dispatch::{Entry, Overrider, new_interface_table};
use super::layout::{Layout, Statics};
use super::{ALL, Class, Field, IS_MIRROR, Loader, Method, Module, State, split_package};
use crate::agent::{self, Event, Transformed};
use crate::known::Reference;
use crate::link::access as access_control;
use crate::metadata::{self, Link};
use crate::{Handle, JResult, Thread, Thrown, counters, errors, known, known_fields, known_methods, vm};

known_fields! {
    pub MIRROR_LOADER: Reference = "java/lang/Class" "classLoader";
    pub MIRROR_MODULE: Reference = "java/lang/Class" "module";
    pub MIRROR_COMPONENT: Reference = "java/lang/Class" "componentType";
    pub MIRROR_CLASS_DATA: Reference = "java/lang/Class" "classData";
    pub MIRROR_PROTECTION_DOMAIN: Reference = "java/lang/Class" "vmProtectionDomain";
    pub MIRROR_SIGNERS: Reference = "java/lang/Class" "vmSigners";
}

known_methods!(ADD_CLASS = "java/lang/ClassLoader" "addClass" "(Ljava/lang/Class;)V";);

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
    static DEFINING: RefCell<Vec<(&'static Loader, &'static [u8])>> = const { RefCell::new(Vec::new()) };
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
            let message = format!("{} (wrong name: {})", mutf8::to_str(file.name), mutf8::to_str(expected));
            return Err(thread.throw(&errors::NO_CLASS_DEF_FOUND, message));
        }
        if !self.is_privileged() && file.name.starts_with(b"java/") {
            let package = descriptor::binary_name(split_package(file.name).0);
            return Err(thread.throw(&errors::SECURITY, format_args!("Prohibited package name: {package}")));
        }
        Ok(file)
    }

    fn load_supertypes(&'static self, thread: &mut Thread, file: &ClassFile<'static>) -> JResult<Vec<&'static Class>> {
        if DEFINING.with_borrow(|defining| defining.contains(&(self, file.name))) {
            return Err(thread.throw(&errors::CLASS_CIRCULARITY, mutf8::to_str(file.name)));
        }
        DEFINING.with_borrow_mut(|defining| defining.push((self, file.name)));
        let supertypes =
            file.interface_names().chain(file.super_name()).map(|name| self.resolve(thread, name)).collect();
        DEFINING.with_borrow_mut(Vec::pop);
        supertypes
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

impl<'a> Blueprint<'a> {
    /// The error is a final method that the class overrides.
    pub fn of_file(
        file: ClassFile<'static>,
        heir: access_control::Heir<'a>,
        superclass: Option<&'static Class>,
        interfaces: Vec<&'static Class>,
        hidden: Option<Hidden>,
    ) -> Result<Self, &'static Method> {
        let access_control::Heir { name, loader, module, .. } = heir;
        let mut methods: Vec<_> =
            file.methods().enumerate().map(|(position, member)| Method::new(0, position, &member)).collect();
        let shares_package_with = |class: &Class| heir.shares_package_with(class);
        let vtable =
            Overrider { file: &file, superclass, shares_package_with: &shares_package_with }.plan(&mut methods)?;
        let Layout { fields, fields_end, shape } = Layout::new(&file, superclass, loader);

        let finalize = super::method::signature_hash(b"finalize", b"()V");
        let finalizer = (methods.iter().filter(|method| method.hash == finalize))
            .filter_map(|method| file.method(method.position()))
            .find(|member| member.name == b"finalize" && member.descriptor == b"()V");
        let is_finalizable = finalizer.map_or(superclass.is_some_and(Class::is_finalizable), |finalizer| {
            vm().options.finalization && finalizer.code(&file.pool).is_none_or(|code| code.bytecode.len() > 1)
        });
        let traits = [
            (file.is_interface(), abi::IS_INTERFACE),
            (hidden.is_some(), abi::IS_HIDDEN),
            (is_finalizable, abi::IS_FINALIZABLE),
            (loader.is_boot() && name == b"java/lang/Class", IS_MIRROR),
        ];
        Ok(Self {
            name,
            access: file.access & access::CLASS_MASK,
            traits: traits.iter().map(|&(has, bit)| if has { bit } else { 0 }).sum(),
            java_type: JavaType::Reference,
            loader,
            module,
            superclass,
            display_parent: superclass.filter(|_| !file.is_interface()),
            has_display_entry: !file.is_interface(),
            component: None,
            interfaces,
            shape,
            fields,
            fields_end,
            methods,
            vtable,
            is_unloadable: vm().options.class_unloading
                && (!loader.is_permanent() || hidden.is_some_and(|hidden| !hidden.is_strong)),
            file: Some(file),
        })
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
fn statics_start(own_shape: &Shape) -> u32 {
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

/// All the parts of a class, before it has an address.
pub(super) struct Blueprint<'a> {
    pub name: &'a [u8],
    pub access: u16,
    pub traits: u8,
    pub java_type: JavaType,
    pub loader: &'static Loader,
    pub module: &'static Module,
    pub superclass: Option<&'static Class>,
    /// The supertype whose display this class extends.
    pub display_parent: Option<&'static Class>,
    /// False for interfaces and their arrays, which a class can reach by several paths.
    pub has_display_entry: bool,
    pub component: Option<&'static Class>,
    pub interfaces: Vec<&'static Class>,
    pub shape: Shape,
    pub fields: Vec<Field>,
    pub fields_end: u32,
    pub methods: Vec<Method>,
    pub vtable: Vec<Entry>,
    pub is_unloadable: bool,
    pub file: Option<ClassFile<'static>>,
}

/// The bytes below a class that its virtual table takes.
pub(super) fn vtable_size(length: usize) -> usize {
    (4 * length).next_multiple_of(8)
}

impl Blueprint<'_> {
    fn modifiers(&self) -> u16 {
        const VISIBILITY: u16 = access::PUBLIC | access::PROTECTED | access::PRIVATE;
        let nested = self.file.as_ref().and_then(|file| {
            file.inner_classes().iter().find(|entry| file.pool.class_name(entry.inner_class) == Some(file.name))
        });
        let declared =
            nested.map_or(self.access, |entry| entry.access) | self.component.map_or(0, |it| it.modifiers & VISIBILITY);
        let hidden = self.component.map_or(0, |it| !it.modifiers & VISIBILITY) | access::SUPER;
        declared & (access::CLASS_MASK | VISIBILITY | access::STATIC) & !hidden
    }

    /// Passes no safepoint. From here on a collection can unload the class, so `mirror` must stay held.
    pub fn build(self, thread: &Thread, mirror: Option<Handle>) -> &'static Class {
        let class = self.place(thread);
        class.come_alive(thread, mirror);
        class
    }

    /// Makes a class that has no mirror yet, and that nothing lists.
    pub fn place(mut self, _running: &Thread) -> &'static Class {
        let (below, modifiers) = (vtable_size(self.vtable.len()), self.modifiers());
        let place = metadata::allocate_bytes(below + size_of::<Class>()).wrapping_add(below).cast::<Class>();
        let address = place as u32;

        let (statics, statics_start) = (Statics::of(&self.fields), statics_start(&self.shape));
        for field in &mut self.fields {
            field.class = address;
            field.offset += if field.is_static() { statics_start } else { 0 };
        }
        let methods = &*metadata::allocate_slice(self.methods.into_iter().map(|method| method.in_class(address)));
        for (entry, index) in self.vtable.iter().zip(0..) {
            let method = match *entry {
                Entry::Inherited(method) => method,
                Entry::Own(position) => &methods[position],
            };
            // SAFETY: the block has room for the table below the class.
            unsafe { place.byte_offset(abi::vtable_entry(index) as isize).cast::<u32>().write(method.address()) };
        }

        let mut all_interfaces: Vec<&'static Class> =
            Vec::with_capacity(self.superclass.map_or(0, |class| class.all_interfaces.len()) + 8);
        self.superclass.inspect(|class| all_interfaces.extend(class.all_interfaces));
        for interface in self.interfaces.iter().flat_map(|direct| std::iter::once(direct).chain(direct.all_interfaces))
        {
            if !all_interfaces.contains(interface) {
                all_interfaces.push(interface);
            }
        }
        let (itable, itable_mask) = new_interface_table(&all_interfaces);

        let parent = self.display_parent.or(self.superclass);
        let mut display = parent.map_or([0; _], |parent| parent.display);
        let depth = parent.map_or(0, |parent| parent.depth + u32::from(self.has_display_entry));
        let own_entry =
            display.get_mut(depth as usize).filter(|_| self.has_display_entry).map(|entry| *entry = address);

        let name = match &self.file {
            Some(file) if self.traits & abi::IS_HIDDEN == 0 => file.name,
            Some(_) => {
                metadata::allocate_slice([self.name, format!("+{address:#018x}").as_bytes()].concat().into_iter())
            }
            None => metadata::allocate_slice(self.name.iter().copied()),
        };
        let is_constant = |field: Member| {
            field.is(access::STATIC)
                && self.file.iter().any(|it| field.attributes.constant_value_index(&it.pool).is_some())
        };
        let hash = super::method::signature_hash(b"<clinit>", b"()V");
        let is_initializer = |method: &&Method| {
            let member = || self.file.as_ref()?.method(method.position());
            method.hash == hash && member().is_some_and(|it| it.name == b"<clinit>" && it.descriptor == b"()V")
        };
        let class = Class {
            initializer: Link::new(methods.iter().find(is_initializer)),
            has_constant_fields: self.file.as_ref().is_some_and(|file| file.fields().any(is_constant)),
            has_defaults: self.traits & abi::IS_INTERFACE != 0
                && methods.iter().any(|method| !method.is(access::ABSTRACT | access::STATIC)),
            statics,
            shape: self.shape,
            display,
            check_offset: own_entry.map_or(abi::LAST_SUPERTYPE as u32, |()| abi::DISPLAY as u32 + 4 * depth),
            last_supertype: AtomicU32::new(0),
            itable,
            itable_mask,
            component: Link::new(self.component),
            mirror: Root::new(0, if self.is_unloadable { RootKind::Owned } else { RootKind::Strong }),
            array_class: Link::empty(),
            state: AtomicU8::new(if self.file.is_some() { State::Loaded } else { State::Initialized } as u8),
            traits: self.traits,
            access: self.access,
            modifiers,
            bias: crate::thread::bias::BiasPolicy::new(),
            name,
            loader: self.loader,
            module: self.module,
            superclass: self.superclass,
            interfaces: metadata::allocate_slice(self.interfaces.into_iter()),
            all_interfaces: metadata::allocate_slice(all_interfaces.into_iter()),
            fields: metadata::allocate_slice(self.fields.into_iter()),
            methods,
            vtable_length: self.vtable.len() as u32,
            fields_end: self.fields_end,
            interface_hash: Class::interface_hash_of(self.name),
            depth,
            initializing_thread: AtomicU32::new(0),
            nest_host: Link::empty(),
            history: Link::empty(),
            java_type: self.java_type,
            is_unloadable: self.is_unloadable,
            file: self.file,
            resolved: Default::default(),
            ties: Mutex::default(),
            content_hash: OnceLock::new(),
            inlined: OnceLock::new(),
        };
        // SAFETY: the block is fresh and aligned, with room for a class at `place`.
        unsafe {
            place.write(class);
            &*place
        }
    }
}

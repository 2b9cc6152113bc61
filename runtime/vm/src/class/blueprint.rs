//! Laying out a class in the metadata space, from a class file or from parts that the runtime made up.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU32};

use parking_lot::Mutex;
use rjit_abi::layout::class as abi;
use rjit_classfile::{ClassFile, JavaType, Member, access};
use rjit_heap::{Root, RootKind, Shape};

use super::define::{Hidden, statics_start};
use super::dispatch::{Entry, Overrider, new_interface_table};
use super::layout::{Layout, Statics};
use super::{Class, Field, IS_MIRROR, Loader, Method, Module, State};
use crate::link::access as access_control;
use crate::metadata::{self, Link};
use crate::{Handle, Thread, vm};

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
            superclass_or_self: self
                .superclass
                .filter(|_| self.traits & abi::IS_INTERFACE == 0)
                .map_or(address, Class::address),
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

//! The classes that have no class file: primitive types and arrays.

use rjit_abi::layout::{class as abi, object};
use rjit_classfile::{JavaType, access};
use rjit_heap::{InstanceKind, Shape};

use super::blueprint::Blueprint;
use super::define::new_mirror;
use super::dispatch::Entry;
use super::layout::Statics;
use super::{Class, IS_REFERENCE_ARRAY};
use crate::{JResult, Thread, errors, known, vm};

const MAX_DIMENSIONS: usize = 255;

pub(super) fn primitive_blueprint(java_type: JavaType) -> Blueprint<'static> {
    Blueprint {
        name: java_type.name().as_bytes(),
        access: access::PUBLIC | access::FINAL | access::ABSTRACT,
        traits: abi::IS_PRIMITIVE,
        java_type,
        loader: vm().boot_loader(),
        module: vm().java_base(),
        superclass: None,
        display_parent: None,
        has_display_entry: true,
        component: None,
        interfaces: Vec::new(),
        shape: Shape::instance(object::HEADER_SIZE, &[], InstanceKind::Plain),
        fields: Vec::new(),
        fields_end: object::HEADER_SIZE,
        methods: Vec::new(),
        vtable: Vec::new(),
        is_unloadable: false,
        file: None,
    }
}

pub(crate) fn define_primitives(thread: &mut Thread) -> JResult<()> {
    for java_type in JavaType::PRIMITIVES.into_iter().chain([JavaType::Void]) {
        let mirror = new_mirror(thread, Statics::default())?;
        let class = primitive_blueprint(java_type).build(thread, mirror);
        vm().primitives[java_type as usize].set(Some(class));
        vm().tiers().inspect(|tiers| tiers.class_defined(class));
    }
    Ok(())
}

impl Class {
    /// The class of arrays of this class, if it has been made.
    pub fn existing_array_class(&self) -> Option<&'static Class> {
        self.array_class.get()
    }

    /// The class of arrays of this class. It runs no Java code unless it fails.
    #[inline]
    pub fn array_class(&'static self, thread: &mut Thread) -> JResult<&'static Class> {
        self.array_class.get().map_or_else(|| thread.scope(|thread| self.define_array(thread)), Ok)
    }

    #[cold]
    fn define_array(&'static self, thread: &mut Thread) -> JResult<&'static Class> {
        if self.java_type == JavaType::Void
            || self.name.iter().take_while(|&&byte| byte == b'[').count() == MAX_DIMENSIONS
        {
            return Err(thread.throw_bare(&errors::ILLEGAL_ARGUMENT));
        }
        let object = known::OBJECT.load(thread)?;
        let interfaces = vec![known::CLONEABLE.load(thread)?, known::SERIALIZABLE.load(thread)?];
        // `String[]` extends `Object[]`, and so does `int[][]`; `Object[]` and `int[]` extend `Object`.
        let above = self.display[..self.display.len().min(self.depth as usize + 1)]
            .iter()
            .rfind(|&&entry| entry != self.address());
        // SAFETY: a display holds supertypes of its class.
        let above = above.map(|&entry| unsafe { crate::metadata::at::<Class>(entry) });
        let display_parent = above.map(|above| above.array_class(thread)).transpose()?;
        let mirror = new_mirror(thread, Statics::default())?;

        // Held so that only one thread makes the class; nothing below passes a safepoint.
        let _ties = self.ties.lock();
        if let Some(class) = self.array_class.get() {
            return Ok(class);
        }
        let class = Blueprint {
            name: &[b"[", &self.descriptor()[..]].concat(),
            access: self.access & access::PUBLIC | access::FINAL | access::ABSTRACT,
            traits: abi::IS_ARRAY | if self.is_primitive() { 0 } else { IS_REFERENCE_ARRAY },
            java_type: JavaType::Reference,
            loader: self.loader,
            module: self.module,
            superclass: Some(object),
            display_parent,
            has_display_entry: self.check_offset != abi::LAST_SUPERTYPE as u32,
            component: Some(self),
            interfaces,
            shape: match self.is_primitive() {
                true => Shape::primitive_array(self.java_type.size().ilog2() as u8),
                false => Shape::reference_array(),
            },
            vtable: object.virtual_methods().map(Entry::Inherited).collect(),
            is_unloadable: self.is_unloadable,
            ..primitive_blueprint(JavaType::Void)
        }
        .build(thread, mirror);
        self.array_class.set(Some(class));
        Ok(class)
    }
}

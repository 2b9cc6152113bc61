//! Fields, and finding one by name.

use std::fmt;

use rjit_classfile::{Attributes, JavaType, access, mutf8};

use super::Class;
use crate::metadata;

pub struct Field {
    pub(super) name: &'static [u8],
    pub(super) descriptor: &'static [u8],
    pub(super) class: u32,
    pub(super) offset: u32,
    pub(super) access: u16,
    pub(super) position: u16,
    pub(super) java_type: JavaType,
}

impl Field {
    pub fn class(&self) -> &'static Class {
        // SAFETY: a field lives exactly as long as its class.
        unsafe { metadata::at(self.class) }
    }

    pub fn name(&self) -> &'static [u8] {
        self.name
    }

    pub fn descriptor(&self) -> &'static [u8] {
        self.descriptor
    }

    pub fn java_type(&self) -> JavaType {
        self.java_type
    }

    /// In an instance, or for a static field in the class's mirror.
    pub fn offset(&self) -> u32 {
        self.offset
    }

    pub fn size(&self) -> u32 {
        self.java_type.size() as u32
    }

    /// Its index in [`Class::all_fields`].
    pub fn position(&self) -> usize {
        self.position.into()
    }

    pub fn access(&self) -> u16 {
        self.access
    }

    pub fn is_static(&self) -> bool {
        self.access & access::STATIC != 0
    }

    pub fn is_final(&self) -> bool {
        self.access & access::FINAL != 0
    }

    pub fn is_volatile(&self) -> bool {
        self.access & access::VOLATILE != 0
    }

    /// Whether reflection refuses to change it.
    pub fn is_trusted_final(&self) -> bool {
        self.is_final() && (self.is_static() || self.class().is_hidden() || self.class().is_record())
    }

    /// `@Stable`, which only the class library may use.
    pub fn is_stable(&self) -> bool {
        let mut annotations = self.attributes_in(self.class()).annotation_types(self.class().pool());
        self.class().loader().is_privileged() && annotations.any(|name| name == b"Ljdk/internal/vm/annotation/Stable;")
    }

    /// `version` is its class, or a version of that.
    pub fn attributes_in(&self, version: &'static Class) -> Attributes<'static> {
        version.file().and_then(|file| file.field(self.position())).map(|member| member.attributes).unwrap_or_default()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.class(), mutf8::to_str(self.name))
    }
}

impl Class {
    /// A field that this class itself declares, or that the runtime added to it.
    pub fn field_named(&self, name: &str) -> Option<&'static Field> {
        self.all_fields().iter().find(|field| field.name == name.as_bytes())
    }

    /// Field lookup as resolution does it: here, in the superinterfaces, then in the superclass.
    pub fn find_field(&self, name: &[u8], descriptor: &[u8]) -> Option<&'static Field> {
        let declared = self.fields().iter().find(|field| field.name == name && field.descriptor == descriptor);
        let mut supertypes = self.interfaces().iter().copied().chain(self.superclass());
        declared.or_else(|| supertypes.find_map(|supertype| supertype.find_field(name, descriptor)))
    }
}

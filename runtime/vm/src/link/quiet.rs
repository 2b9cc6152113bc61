//! Resolution ahead of the program, for the compiler and for code from the cache.
//!
//! It succeeds only where the program could not tell: no Java code runs, no class is loaded, and nothing
//! is thrown or remembered as a failure. It passes no safepoint.

use rjit_classfile::{Constant, InvokeKind, MemberRef, access, descriptor};
use rjit_heap::Root;

use super::pool::{Key, Linked};
use super::resolve::{Call, FieldUse};
use crate::class::loader::LoaderKind;
use crate::{Class, Field, JResult, Loader, Method, Thread, metadata, vm};

/// Runs `allocate`, which can only fail for want of room.
fn try_allocating<R>(thread: &mut Thread, allocate: impl FnOnce(&mut Thread) -> JResult<R>) -> Option<R> {
    thread.allocates_quietly = true;
    let result = allocate(thread).ok();
    thread.allocates_quietly = false;
    result
}

impl Loader {
    /// The class that this loader would give for `name`, if that is certain without asking it.
    pub fn find_quietly(&'static self, thread: &mut Thread, name: &[u8]) -> Option<&'static Class> {
        self.find_loaded(name).or_else(|| match name.strip_prefix(b"[") {
            Some(component) => {
                let primitive = || Some(vm().primitive_class(descriptor::JavaType::of(component)));
                let component =
                    descriptor::class_name(component).map_or_else(primitive, |name| self.find_quietly(thread, name));
                component?.array_class_quietly(thread)
            }
            // The built-in loaders always leave the packages of the boot loader's modules to it.
            None if matches!(self.kind(), LoaderKind::Platform | LoaderKind::Application) => {
                vm().boot_loader().find_loaded(name).filter(|class| class.module().name().is_some())
            }
            None => None,
        })
    }
}

impl Class {
    pub fn array_class_quietly(&'static self, thread: &mut Thread) -> Option<&'static Class> {
        let has_arrays = self.java_type() != descriptor::JavaType::Void
            && !self.name().starts_with(&[b'['; 255])
            && crate::known::CLONEABLE.if_loaded().is_some();
        self.existing_array_class()
            .or_else(|| has_arrays.then(|| try_allocating(thread, |thread| self.array_class(thread)))?)
    }

    pub fn resolve_class_quietly(&'static self, thread: &mut Thread, index: u16) -> Option<&'static Class> {
        self.resolved_class(index).or_else(|| {
            let name = self.pool().class_name(index)?;
            let class =
                if self.file()?.name == name { self.identity() } else { self.loader().find_quietly(thread, name)? };
            if !self.can_access_class(class) || !self.loader().is_boot() && thread.has_security_manager() {
                return None;
            }
            self.identity().retain_class(thread, class);
            self.offer(index, class.address());
            self.resolved_class(index)
        })
    }

    /// Of the constants that are not resolved yet, only strings and classes can be.
    pub fn resolve_constant_quietly(&'static self, thread: &mut Thread, index: u16) -> Option<Root> {
        self.resolved_constant(index).or_else(|| match self.pool().get(index)? {
            Constant::Class(_) => self.resolve_class_quietly(thread, index).map(Class::mirror_root),
            Constant::String(text) => {
                let string = try_allocating(thread, |thread| thread.intern_utf8(text))?;
                self.offer(index, self.retain(string.get(thread)).address());
                self.resolved_constant(index)
            }
            _ => None,
        })
    }

    /// The reference at `index` and the class that it names, unless it is resolved already.
    fn open_member(&'static self, thread: &mut Thread, index: u16) -> Option<(MemberRef<'static>, &'static Class)> {
        let member = self.pool().member(index).filter(|_| self.resolved.get(Key::Entry(index)).is_none())?;
        Some((member, self.resolve_class_quietly(thread, member.class_index)?))
    }

    fn may_use(
        &'static self,
        thread: &mut Thread,
        named: &Class,
        holder: &'static Class,
        flags: u16,
        descriptor: &[u8],
    ) -> bool {
        let mut has_host = |class: &'static Class| {
            let claim = class.file().and_then(|file| file.nest_host()).filter(|_| class.known_nest_host().is_none());
            claim.is_none_or(|index| class.resolve_class_quietly(thread, index).is_some())
        };
        (flags & access::PRIVATE == 0 || self == holder || has_host(self) && has_host(holder))
            && self.can_access_member(thread, named, holder, flags).unwrap_or(false)
            && self.loader().constrain_quietly(holder.loader(), descriptor)
    }

    fn try_field_entry(&'static self, thread: &mut Thread, index: u16) -> Option<bool> {
        let (member, named) = self.open_member(thread, index)?;
        let field = named.find_field(member.name, member.descriptor)?;
        let is_allowed = self.identity().may_use(thread, named, field.class(), field.access(), member.descriptor);
        is_allowed.then(|| self.offer(index, metadata::address_of(field)))
    }

    fn try_method_entry(&'static self, thread: &mut Thread, index: u16) -> Option<()> {
        let (member, named_class) = self.open_member(thread, index)?;
        let method = named_class.find_referenced_method(member.name, member.descriptor)?;
        let needs_adapter = method.linker().is_none() && named_class.polymorphic_method(member.name).is_some();
        let flags = if named_class.is_array() && member.name == b"clone" { access::PUBLIC } else { method.access() };
        if needs_adapter
            || named_class.is_interface() != member.is_interface
            || !self.identity().may_use(thread, named_class, method.class(), flags, method.descriptor())
        {
            return None;
        }
        let linked = metadata::allocate(Linked { method, named_class, appendix: None });
        // SAFETY: what the pool did not take was never published.
        (!self.offer(index, metadata::address_of(linked))).then(|| unsafe { metadata::free(linked) })
    }
}

impl Method {
    pub fn resolve_field_quietly(&self, thread: &mut Thread, index: u16, usage: FieldUse) -> Option<&'static Field> {
        self.source().try_field_entry(thread, index);
        self.resolved_field(index, usage)
    }

    pub fn resolve_call_quietly(&self, thread: &mut Thread, kind: InvokeKind, index: u16) -> Option<Call> {
        self.source().try_method_entry(thread, index);
        self.resolved_call(kind, index)
    }
}

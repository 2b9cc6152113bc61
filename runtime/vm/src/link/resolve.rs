//! Resolving classes, fields and methods, and the checks that each instruction adds.
//!
//! For each `resolve_x` there is a `resolved_x` that loads nothing and runs nothing. It answers `None`
//! until the reference is resolved, and whenever the instruction would throw.

use rjit_classfile::{Instruction, InvokeKind, MemberRef, access, descriptor, mutf8};
use rjit_heap::Root;

use super::pool::Key;
pub use super::pool::Linked;
use crate::class::dispatch::Dispatch;
use crate::class::source_form;
use crate::stack::JavaFrame;
use crate::{Class, Field, JResult, Method, Thread, Thrown, errors, metadata};

/// What a call instruction does.
#[derive(Clone, Copy)]
pub struct Call {
    /// For `invokespecial`, the selected method. For `invokedynamic`, `invokeExact` and their like, a static adapter.
    pub method: &'static Method,
    pub dispatch: Dispatch,
    pub named_class: &'static Class,
    /// Passed after the other arguments.
    pub appendix: Option<Root>,
    pub(crate) linked: &'static Linked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FieldUse {
    pub is_static: bool,
    pub is_put: bool,
}

impl FieldUse {
    /// The use that a field instruction makes, and its constant-pool index.
    pub fn of(instruction: &Instruction) -> Option<(Self, u16)> {
        let (is_static, is_put, index) = match *instruction {
            Instruction::GetField(index) => (false, false, index),
            Instruction::PutField(index) => (false, true, index),
            Instruction::GetStatic(index) => (true, false, index),
            Instruction::PutStatic(index) => (true, true, index),
            _ => return None,
        };
        Some((Self { is_static, is_put }, index))
    }
}

/// An error to throw, not yet made.
type Refusal = (&'static crate::known::KnownClass, String);

fn refuse(thread: &mut Thread, (class, message): Refusal) -> Thrown {
    thread.throw(class, message)
}

impl Class {
    fn member_ref(&self, index: u16) -> MemberRef<'static> {
        self.pool().member(index).expect("a checked instruction names a member")
    }

    /// The class in a class entry. `index` must be that of one, here and likewise below.
    #[inline]
    pub fn resolved_class(&self, index: u16) -> Option<&'static Class> {
        // SAFETY: a class entry holds a class, which this one keeps loaded.
        self.resolved.get(Key::Entry(index)).map(|address| unsafe { metadata::at(address) })
    }

    pub fn resolve_class(&'static self, thread: &mut Thread, index: u16) -> JResult<&'static Class> {
        let name = self.pool().class_name(index).expect("the entry is a class");
        let address = self.resolve_once(thread, Key::Entry(index), |thread| {
            self.identity().resolve_name(thread, name).map(Class::address)
        })?;
        // SAFETY: as in `resolved_class`.
        Ok(unsafe { metadata::at(address) })
    }

    /// Loads a class for this one to use, and checks that it may.
    pub(super) fn resolve_name(&'static self, thread: &mut Thread, name: &[u8]) -> JResult<&'static Class> {
        // A hidden class cannot be found by its name.
        if self.file().is_some_and(|file| file.name == name) {
            return Ok(self);
        }
        let class = self.loader().resolve(thread, name)?;
        self.check_package_access(thread, class)?;
        self.check_class_access(thread, class)?;
        self.retain_class(thread, class);
        Ok(class)
    }

    /// Resolves a field reference from this class, with its access check and loader constraints.
    pub fn link_field(
        &'static self,
        thread: &mut Thread,
        named: &'static Class,
        name: &[u8],
        descriptor: &[u8],
    ) -> JResult<&'static Field> {
        let Some(field) = named.find_field(name, descriptor) else {
            return Err(crate::release::throw_no_such_field(thread, named, name, descriptor));
        };
        if !self.can_access_member(thread, named, field.class(), field.access())? {
            let (flags, places) = (restriction(field.access()), self.describe_modules(field.class(), thread));
            return Err(thread.throw(
                &errors::ILLEGAL_ACCESS,
                format_args!("class {self} tried to access {flags}field {field} ({places})"),
            ));
        }
        self.constrain(thread, field.class(), descriptor, || format!("field \"{}\"", mutf8::to_str(name)))?;
        Ok(field)
    }

    /// Resolves a method reference from this class. `is_interface` says which kind of reference it is.
    pub fn link_method(
        &'static self,
        thread: &mut Thread,
        named: &'static Class,
        name: &[u8],
        descriptor: &[u8],
        is_interface: bool,
    ) -> JResult<&'static Method> {
        let method = named.look_up_method(thread, name, descriptor, is_interface)?;
        let is_array_clone = named.is_array() && name == b"clone";
        if !is_array_clone && !self.can_access_member(thread, named, method.class(), method.access())? {
            let kind = if method.is_abstract() { "abstract " } else { "" };
            let (flags, places) = (restriction(method.access()), self.describe_modules(method.class(), thread));
            let message =
                format!("class {self} tried to access {kind}{flags}method '{}' ({places})", method.source_form());
            return Err(thread.throw(&errors::ILLEGAL_ACCESS, message));
        }
        if method.linker().is_none() {
            self.constrain(thread, method.class(), method.descriptor(), || {
                format!("method '{}'", method.source_form())
            })?;
        }
        Ok(method)
    }

    /// The method that a reference to this class finds, with no check of access.
    pub fn look_up_method(
        &'static self,
        thread: &mut Thread,
        name: &[u8],
        descriptor: &[u8],
        is_interface: bool,
    ) -> JResult<&'static Method> {
        if self.is_interface() != is_interface {
            if self.find_method(name, descriptor).is_some_and(Method::is_static) {
                let (method, tag) =
                    (source_form(Some(self), name, descriptor), if is_interface { "" } else { "Interface" });
                let message = format!("Method '{method}' must be {tag}Methodref constant");
                return Err(thread.throw(&errors::INCOMPATIBLE_CLASS_CHANGE, message));
            }
            let (found, expected) = if is_interface { ("class", "interface") } else { ("interface", "class") };
            return Err(thread.throw(
                &errors::INCOMPATIBLE_CLASS_CHANGE,
                format_args!("Found {found} {self}, but {expected} was expected"),
            ));
        }
        self.find_referenced_method(name, descriptor).ok_or_else(|| {
            thread.throw(&errors::NO_SUCH_METHOD, format_args!("'{}'", source_form(Some(self), name, descriptor)))
        })
    }

    pub(super) fn find_referenced_method(&'static self, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
        match self.polymorphic_method(name) {
            Some(declared) => Some(super::invoke::linker_for(declared, descriptor).unwrap_or(declared)),
            None if name == b"<init>" => self.declared_method(name, descriptor),
            None => self.find_method(name, descriptor),
        }
    }

    fn constrain(
        &self,
        thread: &mut Thread,
        holder: &Class,
        descriptor: &[u8],
        member: impl Fn() -> String,
    ) -> JResult<()> {
        let Err(name) = self.loader().constrain(holder.loader(), descriptor) else { return Ok(()) };
        let message = format!(
            "loader constraint violation: when resolving {} the class loader {} of the current class, {self}, and the class \
             loader {} for the member's defining class, {holder}, have different Class objects for the type {} used in the \
             signature ({})",
            member(),
            self.loader().describe(thread),
            holder.loader().describe(thread),
            descriptor::binary_name(name),
            self.describe_modules(holder, thread),
        );
        Err(thread.throw(&errors::LINKAGE, message))
    }

    pub fn resolve_field_entry(&'static self, thread: &mut Thread, index: u16) -> JResult<&'static Field> {
        let address = self.resolve_once(thread, Key::Entry(index), |thread| {
            let member = self.member_ref(index);
            let named = self.resolve_class(thread, member.class_index)?;
            self.identity().link_field(thread, named, member.name, member.descriptor).map(metadata::address_of)
        })?;
        // SAFETY: a field entry holds a field, whose class this one keeps loaded.
        Ok(unsafe { metadata::at(address) })
    }

    pub fn resolve_method_entry(&'static self, thread: &mut Thread, index: u16) -> JResult<&'static Linked> {
        let address = self.resolve_once(thread, Key::Entry(index), |thread| {
            let member = self.member_ref(index);
            let named_class = self.resolve_class(thread, member.class_index)?;
            let method = self.identity().link_method(
                thread,
                named_class,
                member.name,
                member.descriptor,
                member.is_interface,
            )?;
            let linked = match method.linker().is_none() && named_class.polymorphic_method(member.name).is_some() {
                true => self.identity().link_adapter(thread, named_class, &member)?,
                false => Linked { method, named_class, appendix: None },
            };
            Ok(metadata::address_of(metadata::allocate(linked)))
        })?;
        // SAFETY: a method entry holds a `Linked`.
        Ok(unsafe { metadata::at(address) })
    }
}

fn restriction(flags: u16) -> &'static str {
    match flags {
        _ if flags & access::PROTECTED != 0 => "protected ",
        _ if flags & access::PRIVATE != 0 => "private ",
        _ => "",
    }
}

impl Method {
    /// The field that an instruction of this method uses. Its class may still need initializing.
    pub fn resolve_field(&self, thread: &mut Thread, index: u16, usage: FieldUse) -> JResult<&'static Field> {
        let field = self.source().resolve_field_entry(thread, index)?;
        self.check_field_use(field, usage).map_err(|refusal| refuse(thread, refusal))
    }

    pub fn resolved_field(&self, index: u16, usage: FieldUse) -> Option<&'static Field> {
        // SAFETY: as in `resolve_field_entry`.
        self.check_field_use(unsafe { metadata::at(self.source().resolved.get(Key::Entry(index))?) }, usage).ok()
    }

    fn check_field_use(&self, field: &'static Field, usage: FieldUse) -> Result<&'static Field, Refusal> {
        let kind = if usage.is_static { "static" } else { "non-static" };
        if field.is_static() != usage.is_static {
            return Err((&errors::INCOMPATIBLE_CLASS_CHANGE, format!("Expected {kind} field {field}")));
        }
        if !usage.is_put || !field.is_final() {
            return Ok(field);
        }
        let (class, initializer) = (self.class(), if usage.is_static { "<clinit>" } else { "<init>" });
        let culprit = if field.class() != class {
            format!("class ({class}) than the field's declaring class")
        } else if class.file().is_some_and(|file| file.version.major >= 53) && self.name() != initializer.as_bytes() {
            format!("method ({}) than the initializer method {initializer} ", mutf8::to_str(self.name()))
        } else {
            return Ok(field);
        };
        Err((
            &errors::ILLEGAL_ACCESS,
            format!("Update to {kind} final field {field} attempted from a different {culprit}"),
        ))
    }

    /// The call that an instruction of this method makes. A static callee's class may still need initializing.
    pub fn resolve_call(&self, thread: &mut Thread, kind: InvokeKind, index: u16) -> JResult<Call> {
        let linked = self.source().resolve_method_entry(thread, index)?;
        self.check_call(linked, kind).map_err(|refusal| refuse(thread, refusal))
    }

    pub fn resolved_call(&self, kind: InvokeKind, index: u16) -> Option<Call> {
        // SAFETY: as in `resolve_method_entry`.
        self.check_call(unsafe { metadata::at(self.source().resolved.get(Key::Entry(index))?) }, kind).ok()
    }

    fn check_call(&self, linked: &'static Linked, kind: InvokeKind) -> Result<Call, Refusal> {
        let Linked { method, named_class, .. } = *linked;
        let call = Call::direct(linked);
        let is_adapter = method.is_static() && method.class() != named_class && named_class.has_polymorphic_methods();
        if is_adapter && kind == InvokeKind::Virtual {
            return Ok(call);
        }
        if method.is_static() != (kind == InvokeKind::Static) {
            let expected = match kind {
                InvokeKind::Static => "Expected static",
                InvokeKind::Virtual => "Expecting non-static",
                InvokeKind::Special | InvokeKind::Interface => "Expected instance not static",
            };
            return Err((&errors::INCOMPATIBLE_CLASS_CHANGE, format!("{expected} method '{}'", method.source_form())));
        }
        match kind {
            InvokeKind::Static => Ok(call),
            InvokeKind::Virtual | InvokeKind::Interface => Ok(Call { dispatch: method.dispatch(), ..call }),
            InvokeKind::Special => {
                self.class().select_special(named_class, method).map(|method| Call { method, ..call })
            }
        }
    }
}

impl Call {
    pub(super) fn direct(linked: &'static Linked) -> Self {
        let Linked { method, named_class, appendix } = *linked;
        Self { method, dispatch: Dispatch::Direct, named_class, appendix, linked }
    }
}

impl Class {
    /// What `invokespecial` in this class runs for a resolved method.
    fn select_special(
        &'static self,
        named: &'static Class,
        method: &'static Method,
    ) -> Result<&'static Method, Refusal> {
        let is_magic = self.loader().kind() == crate::class::loader::LoaderKind::Reflection;
        if named.is_interface() && named != self && !self.interfaces().contains(&named) && !is_magic {
            let message = format!(
                "Interface method reference: '{}', is in an indirect superinterface of {self}",
                method.source_form()
            );
            return Err((&errors::INCOMPATIBLE_CLASS_CHANGE, message));
        }
        // A call to a superclass starts at the direct one, which may have gained an override since compiling.
        let is_super_call =
            !named.is_interface() && named != self && self.is_subtype_of(named) && !method.is_constructor();
        let start = self.superclass().filter(|_| is_super_call).unwrap_or(named);
        let selected = if start == named { None } else { start.find_method(method.name(), method.descriptor()) };
        let selected = selected.filter(|found| !found.is_static()).unwrap_or(method);
        if start.has_conflicting_defaults(selected) {
            Err((&errors::INCOMPATIBLE_CLASS_CHANGE, super::call_errors::conflict(start, selected)))
        } else if selected.is_abstract() {
            Err((
                &errors::ABSTRACT_METHOD,
                format!("'{}'", source_form(Some(named), method.name(), method.descriptor())),
            ))
        } else {
            Ok(selected)
        }
    }

    /// As `invokespecial` in this class selects, for method handles.
    pub fn special_target(
        &'static self,
        thread: &mut Thread,
        named: &'static Class,
        method: &'static Method,
    ) -> JResult<&'static Method> {
        self.select_special(named, method).map_err(|refusal| refuse(thread, refusal))
    }
}

/// The class that the `checkcast` at a frame's position names.
pub(crate) fn cast_target(thread: &mut Thread, frame: JavaFrame) -> JResult<&'static Class> {
    let Instruction::CheckCast(index) = frame.method.instruction_at(frame.bci) else {
        panic!("{} casts nothing there", frame.method)
    };
    frame.method.source().resolve_class(thread, index)
}

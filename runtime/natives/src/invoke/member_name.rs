//! `MemberName`: resolving one, and binding it to a method or a field.

use rjit_classfile::{ReferenceKind, access};
use rjit_vm::class::Annotation;
use rjit_vm::class::dispatch::Dispatch;
use rjit_vm::known::{self, Reference};
use rjit_vm::link::invoke::{bind_member, member_target};
use rjit_vm::object::string::Text;
use rjit_vm::{Class, Field, Handle, JResult, Method, Obj, Thread, errors, known_fields};

use crate::builtin::Returned;
use crate::convert::{mirror, object_array, set_references};
use crate::reflect::members::{field_of, is_field, method_of};

known_fields! {
    CLASS: Reference = "java/lang/invoke/MemberName" "clazz";
    NAME: Reference = "java/lang/invoke/MemberName" "name";
    TYPE: Reference = "java/lang/invoke/MemberName" "type";
    FLAGS: i32 = "java/lang/invoke/MemberName" "flags";
    VM_INDEX: u32 = "java/lang/invoke/MemberName" "vmindex";
    RESULT_TYPE: Reference = "java/lang/invoke/MethodType" "rtype";
    PARAMETER_TYPES: Reference = "java/lang/invoke/MethodType" "ptypes";
}

const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const KIND_SHIFT: i32 = 24;
/// The mode of the public lookup.
const UNCONDITIONAL: i32 = 0x20;

fn set_identity(thread: &Thread, member: Obj<'_>, class: &Class, flags: i32, kind: ReferenceKind) {
    member.set_reference(&CLASS, Some(class.mirror(thread)));
    member.set(&FLAGS, flags | (kind as i32) << KIND_SHIFT);
}

/// The way that `invokestatic`, `invokevirtual` or `invokeinterface` would call it.
fn natural_kind(method: &Method) -> ReferenceKind {
    match method.dispatch() {
        _ if method.is_static() => ReferenceKind::InvokeStatic,
        Dispatch::Direct => ReferenceKind::InvokeSpecial,
        Dispatch::Virtual { .. } => ReferenceKind::InvokeVirtual,
        Dispatch::Interface { .. } => ReferenceKind::InvokeInterface,
    }
}

/// `class` is the method's own, or a subtype of it.
fn bind_as(thread: &Thread, member: Obj<'_>, method: &'static Method, class: &Class, kind: ReferenceKind) {
    let modifiers = if method.linker().is_some() { method.access() & !access::VARARGS } else { method.access() };
    let category = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let sensitivity = if method.has(Annotation::CallerSensitive) { CALLER_SENSITIVE } else { 0 };
    set_identity(thread, member, class, i32::from(modifiers) | category | sensitivity, kind);
    bind_member(member, method);
}

pub fn bind_method(thread: &Thread, member: Obj<'_>, method: &'static Method) {
    bind_as(thread, member, method, method.class(), natural_kind(method));
}

fn bind_field(thread: &Thread, member: Obj<'_>, field: &Field, is_setter: bool) {
    let kind = match (is_setter, field.is_static()) {
        (false, false) => ReferenceKind::GetField,
        (false, true) => ReferenceKind::GetStatic,
        (true, false) => ReferenceKind::PutField,
        (true, true) => ReferenceKind::PutStatic,
    };
    let trust = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    set_identity(
        thread,
        member,
        field.class(),
        i32::from(field.access() & access::FIELD_MASK) | IS_FIELD | trust,
        kind,
    );
    member.set(&VM_INDEX, field.offset());
}

/// Binds it to what a `Field`, `Method` or `Constructor` stands for. A signature-polymorphic method is left to Java.
pub fn init(thread: &mut Thread, member: Handle, reflected: Handle) {
    let (member, reflected) = (member.get(thread), reflected.get(thread));
    if is_field(reflected) {
        return bind_field(thread, member, field_of(reflected), false);
    }
    let method = method_of(reflected);
    if method.class().polymorphic_method(method.name()).is_none() {
        bind_method(thread, member, method);
    }
}

/// Gives a bound method its name and type. Fields always have theirs.
pub fn expand(thread: &mut Thread, member: Handle) -> JResult<()> {
    let method =
        member_target(member.get(thread)).ok_or_else(|| thread.throw(&errors::INTERNAL, "nothing to expand"))?;
    if member.get(thread).reference(&NAME).is_none() {
        let name = thread.intern_utf8(method.name())?;
        set_references!(thread, member, NAME => name);
    }
    if member.get(thread).reference(&TYPE).is_none() {
        let descriptor = thread.new_string(Text::from_utf8(method.descriptor()))?;
        set_references!(thread, member, TYPE => descriptor);
    }
    Ok(())
}

/// The descriptor of a `Class`, a `MethodType`, or a `String` that is one.
fn descriptor_of(java_type: Obj<'_>) -> Option<Vec<u8>> {
    if java_type.class().is_mirror_class() {
        return Some(java_type.mirrored_class().descriptor());
    } else if known::STRING.if_loaded() == Some(java_type.class()) {
        return Some(java_type.text().to_utf8().into_owned());
    }
    let mut descriptor = vec![b'('];
    for parameter in java_type.reference(&PARAMETER_TYPES)?.references().iter() {
        descriptor.extend(parameter?.mirrored_class().descriptor());
    }
    descriptor.push(b')');
    descriptor.extend(java_type.reference(&RESULT_TYPE)?.mirrored_class().descriptor());
    Some(descriptor)
}

/// What an unresolved `MemberName` asks for.
struct Query {
    class: &'static Class,
    name: Vec<u8>,
    descriptor: Vec<u8>,
    kind: ReferenceKind,
    /// The class whose access counts; `None` for a trusted lookup.
    caller: Option<&'static Class>,
    /// False for the public lookup, whose class is arbitrary.
    constrains_loaders: bool,
}

impl Query {
    fn read(member: Obj<'_>, caller: Option<&'static Class>, modes: i32) -> Option<Self> {
        Some(Self {
            class: member.reference(&CLASS)?.mirrored_class(),
            name: member.reference(&NAME)?.text().to_utf8().into_owned(),
            descriptor: descriptor_of(member.reference(&TYPE)?)?,
            kind: ReferenceKind::from_number((member.get(&FLAGS) >> KIND_SHIFT) as u8 & 0xf)?,
            caller,
            constrains_loaders: modes & UNCONDITIONAL == 0,
        })
    }

    fn resolve_field(&self, thread: &mut Thread, member: Handle) -> JResult<()> {
        let Self { class, name, descriptor, .. } = self;
        let field = class
            .find_field(name, descriptor)
            .ok_or_else(|| rjit_vm::release::throw_no_such_field(thread, class, name, descriptor))?;
        // `Lookup` reports a field that is out of reach in its own words.
        if let Some(caller) = self.caller.filter(|_| self.constrains_loaders)
            && caller.can_access_member(thread, class, field.class(), field.access())?
        {
            caller.link_field(thread, class, name, descriptor)?;
        }
        bind_field(
            thread,
            member.get(thread),
            field,
            matches!(self.kind, ReferenceKind::PutField | ReferenceKind::PutStatic),
        );
        Ok(())
    }

    fn resolve_method(&self, thread: &mut Thread, member: Handle) -> JResult<()> {
        let Self { class, name, descriptor, kind, .. } = self;
        let is_interface = match kind {
            ReferenceKind::InvokeInterface => true,
            ReferenceKind::InvokeVirtual => false,
            _ => class.is_interface(),
        };
        let method = class.look_up_method(thread, name, descriptor, is_interface)?;
        if let Some(caller) = self.caller
            && (self.constrains_loaders || !caller.can_access_member(thread, class, method.class(), method.access())?)
        {
            caller.link_method(thread, class, name, descriptor, is_interface)?;
        }
        if method.linker().is_none() && class.polymorphic_method(name).is_some() || name == b"<clinit>" {
            return Err(thread.throw(&errors::NO_SUCH_METHOD, "method resolution failed"));
        }
        if method.is_static() != (*kind == ReferenceKind::InvokeStatic) {
            let wanted = if method.is_static() { "Expecting non-static" } else { "Expected static" };
            let message = format_args!("{wanted} method '{}'", method.source_form());
            return Err(thread.throw(&errors::INCOMPATIBLE_CLASS_CHANGE, message));
        }
        let (method, class, kind) = match (kind, natural_kind(method)) {
            (ReferenceKind::InvokeSpecial, _) => {
                let method = self.caller.map_or(Ok(method), |caller| caller.special_target(thread, class, method))?;
                if method.is_abstract() {
                    return Err(thread.throw(&errors::ABSTRACT_METHOD, format_args!("'{}'", method.source_form())));
                }
                (method, method.class(), ReferenceKind::InvokeSpecial)
            }
            // To Java, a method that a class takes from an interface is a virtual method of that class.
            (ReferenceKind::InvokeVirtual, ReferenceKind::InvokeInterface) => {
                (method, *class, ReferenceKind::InvokeVirtual)
            }
            (_, natural) => (method, method.class(), natural),
        };
        bind_as(thread, member.get(thread), method, class, kind);
        Ok(())
    }
}

/// A speculative resolution answers null where it would have thrown.
pub fn resolve(
    thread: &mut Thread,
    member: Handle,
    caller: Option<&'static Class>,
    modes: i32,
    is_speculative: bool,
) -> JResult<Option<Handle>> {
    if member_target(member.get(thread)).is_some() {
        return Ok(Some(member));
    }
    let query = Query::read(member.get(thread), caller, modes);
    let query = query.ok_or_else(|| thread.throw(&errors::ILLEGAL_ARGUMENT, "nothing to resolve"))?;
    let is_field = member.get(thread).get(&FLAGS) & IS_FIELD != 0;
    if is_speculative
        && !is_field
        && query.class.polymorphic_method(&query.name).is_none()
        && query.class.find_method(&query.name, &query.descriptor).is_none()
    {
        return Ok(None);
    }
    query.class.link(thread)?;
    match if is_field { query.resolve_field(thread, member) } else { query.resolve_method(thread, member) } {
        Err(_) if is_speculative => Ok(thread.take_exception().and(None)),
        result => result.map(|()| Some(member)),
    }
}

pub fn field_offset(thread: &mut Thread, member: Handle) -> i64 {
    member.get(thread).get(&VM_INDEX).into()
}

pub fn static_field_base(thread: &mut Thread, member: Handle) -> Returned {
    member.get(thread).reference(&CLASS).into()
}

/// For the class library's assertions: an index that is negative for a direct call, and the target.
pub fn vm_info(thread: &mut Thread, member: Handle) -> JResult<Handle> {
    let bound = member.get(thread);
    let kind = bound.get(&FLAGS) >> KIND_SHIFT;
    let is_direct = (ReferenceKind::InvokeStatic as i32..=ReferenceKind::NewInvokeSpecial as i32).contains(&kind);
    let index = if is_direct { -1 } else { i64::from(bound.get(&VM_INDEX)) };
    let holder = bound.reference(&CLASS).filter(|_| bound.get(&FLAGS) & IS_FIELD != 0);
    let target = holder.map_or(member, |holder| mirror(thread, holder.mirrored_class()));
    let index = thread.box_value(rjit_classfile::JavaType::Long, index.into())?;
    object_array(thread, &[index, Some(target)])
}

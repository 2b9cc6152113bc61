//! `java.lang.Class`: names, supertypes, nesting and attributes. Members are in [`crate::reflect::members`].

use rjit_classfile::{Annotations, InnerClass, JavaType};
use rjit_vm::class::define::MIRROR_SIGNERS;
use rjit_vm::known::Reference;
use rjit_vm::{Class, Handle, JResult, Thread, errors, known_fields, vm};

use crate::convert::{class_array, mirror, object_array, optional_string, set_references};
use crate::reflect::description::Description;

known_fields!(NAME: Reference = "java/lang/Class" "name";);

/// What `Class.getName` gives, interned and remembered in the mirror.
pub fn name(thread: &mut Thread, class: &'static Class) -> JResult<Handle> {
    if let Some(name) = class.mirror(thread).reference(&NAME) {
        return Ok(thread.handle(name));
    }
    let mut dotted: Vec<u8> = class.name().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    if let Some(plus) = dotted.iter().rposition(|&byte| byte == b'+').filter(|_| class.element().is_hidden()) {
        dotted[plus] = b'/';
    }
    let name = thread.intern_utf8(&dotted)?;
    class.mirror(thread).set_reference(&NAME, Some(name.get(thread)));
    Ok(name)
}

pub fn primitive(thread: &mut Thread, name: Handle) -> JResult<&'static Class> {
    let name = name.get(thread).text().to_string();
    let found = JavaType::PRIMITIVES.into_iter().chain([JavaType::Void]).find(|java_type| java_type.name() == name);
    found.map(|java_type| vm().primitive_class(java_type)).ok_or_else(|| thread.throw(&errors::CLASS_NOT_FOUND, name))
}

pub fn is_instance(thread: &mut Thread, class: &'static Class, object: Option<Handle>) -> bool {
    object.is_some_and(|object| object.get(thread).is_instance_of(class))
}

pub fn superclass(_: &mut Thread, class: &'static Class) -> Option<&'static Class> {
    class.superclass().filter(|_| !class.is_interface())
}

pub fn interfaces(thread: &mut Thread, class: &'static Class) -> JResult<Handle> {
    class_array(thread, class.interfaces(), |_, interface| Ok(interface))
}

/// The entry of `holder`'s `InnerClasses` that is about the class with this name.
fn inner_class_entry(holder: &'static Class, name: &[u8]) -> Option<InnerClass> {
    let file = holder.file()?;
    file.inner_classes().iter().find(|entry| file.pool.class_name(entry.inner_class) == Some(name))
}

fn own_entry(class: &'static Class) -> Option<InnerClass> {
    inner_class_entry(class, class.file()?.name)
}

pub fn signers(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    let signers = class.mirror(thread).reference(&MIRROR_SIGNERS).map(|signers| thread.handle(signers));
    signers.map(|signers| thread.clone_object(signers)).transpose()
}

pub fn set_signers(thread: &mut Thread, class: &'static Class, signers: Option<Handle>) {
    if class.file().is_some() {
        set_references!(thread, mirror(thread, class), MIRROR_SIGNERS => signers);
    }
}

/// The class, the name and the descriptor.
pub fn enclosing_method(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    let Some(enclosing) = class.file().and_then(|file| file.enclosing_method()) else { return Ok(None) };
    let holder = class.resolve_class(thread, enclosing.class)?;
    let (name, descriptor) = class.pool().name_and_type(enclosing.method).unzip();
    let parts = [Some(mirror(thread, holder)), optional_string(thread, name)?, optional_string(thread, descriptor)?];
    object_array(thread, &parts).map(Some)
}

/// Both classes must say that one is a member of the other.
fn check_membership(thread: &mut Thread, outer: &'static Class, inner: &'static Class) -> JResult<()> {
    match inner_class_entry(outer, inner.name()) {
        Some(entry) if outer.pool().class_name(entry.outer_class) == Some(outer.name()) => Ok(()),
        _ => Err(thread.throw(
            &errors::INCOMPATIBLE_CLASS_CHANGE,
            format_args!("{outer} and {inner} disagree on InnerClasses attribute"),
        )),
    }
}

pub fn declaring_class(thread: &mut Thread, class: &'static Class) -> JResult<Option<&'static Class>> {
    let Some(entry) = own_entry(class).filter(|entry| entry.outer_class != 0) else { return Ok(None) };
    let outer = class.resolve_class(thread, entry.outer_class)?;
    check_membership(thread, outer, class).map(|()| Some(outer))
}

pub fn declared_classes(thread: &mut Thread, class: &'static Class) -> JResult<Handle> {
    let entries = class.file().into_iter().flat_map(|file| file.inner_classes());
    let members: Vec<_> =
        entries.filter(|entry| class.pool().class_name(entry.outer_class) == Some(class.name())).collect();
    class_array(thread, members, |thread, entry| class.resolve_class(thread, entry.inner_class))
}

pub fn simple_binary_name(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    own_entry(class).and_then(|entry| class.pool().utf8(entry.name)).map(|name| thread.intern_utf8(name)).transpose()
}

pub fn generic_signature(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    Description::of_class(class).map_or(Ok(None), |it| it.signature(thread))
}

pub fn annotations(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    Description::of_class(class).map_or(Ok(None), |it| it.annotations(thread, Annotations::Plain))
}

pub fn type_annotations(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    Description::of_class(class).map_or(Ok(None), |it| it.annotations(thread, Annotations::OfTypes))
}

/// The classes in these constants that can be loaded.
fn loadable(
    thread: &mut Thread,
    class: &'static Class,
    indices: impl IntoIterator<Item = u16>,
) -> JResult<Vec<&'static Class>> {
    rjit_vm::known_classes!(VIRTUAL_MACHINE_ERROR = "java/lang/VirtualMachineError";);
    let mut classes = Vec::new();
    for index in indices {
        match class.resolve_class(thread, index) {
            Ok(found) => classes.push(found),
            Err(thrown) if thread.is_throwing(&VIRTUAL_MACHINE_ERROR) => return Err(thrown),
            Err(_) => drop(thread.take_exception()),
        }
    }
    Ok(classes)
}

pub fn nest_members(thread: &mut Thread, class: &'static Class) -> JResult<Handle> {
    let host = class.nest_host(thread)?;
    let mut members = vec![host];
    for member in loadable(thread, host, host.file().into_iter().flat_map(|file| file.nest_members()))? {
        if member.nest_host(thread)? == host {
            members.push(member);
        }
    }
    class_array(thread, members, |_, member| Ok(member))
}

pub fn permitted_subclasses(thread: &mut Thread, class: &'static Class) -> JResult<Option<Handle>> {
    let Some(indices) = class.file().and_then(|file| file.permitted_subclasses()) else { return Ok(None) };
    let subclasses = loadable(thread, class, indices)?;
    class_array(thread, subclasses, |_, subclass| Ok(subclass)).map(Some)
}

//! `-ea` and `-da`, as the class library asks about them.

use rjit_classfile::JavaType;
use rjit_vm::known::Reference;
use rjit_vm::{Class, Handle, JResult, Thread, known_classes, known_fields, vm};

use crate::convert::{set_references, string_array};

known_classes!(DIRECTIVES = "java/lang/AssertionStatusDirectives";);

known_fields! {
    CLASSES: Reference = "java/lang/AssertionStatusDirectives" "classes";
    CLASSES_ENABLED: Reference = "java/lang/AssertionStatusDirectives" "classEnabled";
    PACKAGES: Reference = "java/lang/AssertionStatusDirectives" "packages";
    PACKAGES_ENABLED: Reference = "java/lang/AssertionStatusDirectives" "packageEnabled";
    DEFAULT: u8 = "java/lang/AssertionStatusDirectives" "deflt";
}

pub fn is_enabled(_: &mut Thread, class: &'static Class) -> bool {
    class.file().is_some() && vm().options.assertions.enabled_for(&class.to_string(), class.loader().is_boot())
}

/// A `String[]` of the names, and a `boolean[]` of their settings.
fn columns(thread: &mut Thread, rules: &[(String, bool)]) -> JResult<(Handle, Handle)> {
    let settings: Vec<u8> = rules.iter().map(|rule| rule.1.into()).collect();
    Ok((
        string_array(thread, rules.iter().map(|rule| &*rule.0))?,
        thread.new_primitive_array(JavaType::Boolean, &settings)?,
    ))
}

pub fn directives(thread: &mut Thread) -> JResult<Handle> {
    let assertions = &vm().options.assertions;
    let object = DIRECTIVES.allocate(thread)?;
    let (classes, packages) = (columns(thread, &assertions.classes)?, columns(thread, &assertions.packages)?);
    set_references!(thread, object, CLASSES => classes.0, CLASSES_ENABLED => classes.1);
    set_references!(thread, object, PACKAGES => packages.0, PACKAGES_ENABLED => packages.1);
    object.get(thread).set(&DEFAULT, assertions.user.into());
    Ok(object)
}

//! Which reflective calls need no method handle.
//!
//! Since JDK 21 the first reflective call sets up most of `java.lang.invoke` and generates classes, which takes
//! half as long as booting. The library itself makes such calls to list an enum's constants and to make its
//! providers, once each. It also has accessors that just call the VM, and asks for each member whether to use one.

use rjit_classfile::access;
use rjit_vm::class::State;
use rjit_vm::known::Reference;
use rjit_vm::{Class, Obj, known_fields, vm};

known_fields! {
    CONSTRUCTED: Reference = "java/lang/reflect/Constructor" "clazz";
    HOLDER: Reference = "java/lang/reflect/Method" "clazz";
    SLOT: i32 = "java/lang/reflect/Method" "slot";
}

/// Whether it is one of the JDK's that no program can reflect on.
fn is_concealed(class: &Class) -> bool {
    class.loader().is_privileged() && !class.module().exports(class.package(), vm().boot_loader().unnamed_module())
}

/// The two kinds of accessor differ in stack traces, so it says yes only for the library's own business.
pub fn prefers_native_accessor(member: Obj<'_>) -> Option<i32> {
    if member.class().is_boot_class("java/lang/reflect/Constructor") {
        return is_concealed(member.reference(&CONSTRUCTED)?.mirrored_class()).then_some(1);
    }
    let class = member.reference(&HOLDER)?.mirrored_class();
    let method = class.methods().get(member.get(&SLOT) as usize).filter(|method| method.argument_slots() == 0)?;
    let runs_no_initializer = matches!(class.state(), State::Initializing | State::Initialized);
    let lists_constants = class.is(access::ENUM) && method.name() == b"values";
    (is_concealed(class) || lists_constants && (runs_no_initializer || class.loader().is_privileged())).then_some(1)
}

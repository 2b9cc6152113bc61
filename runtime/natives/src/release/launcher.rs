//! The steps of booting and launching that differ by release.

use rjit_vm::release::Trait;
use rjit_vm::{Class, Handle, JResult, Thread, Value, errors, known_classes, known_methods};

use crate::lang::system::SYSTEM;

known_classes! {
    HELPER = "sun/launcher/LauncherHelper";
    HANDLE_NATIVES = "java/lang/invoke/MethodHandleNatives";
}

known_methods! {
    NEW_GROUP = "java/lang/ThreadGroup" "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/String;IZ)V";
    NEW_LISTING_GROUP = "java/lang/ThreadGroup" "<init>" "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    ADD_TO_GROUP = "java/lang/ThreadGroup" "add" "(Ljava/lang/Thread;)V";
    OFFER_BOOT_LAYER = "jdk/internal/module/ArchivedBootLayer" "archive" "(Ljava/lang/ModuleLayer;)V";
}

pub fn new_group(thread: &mut Thread, parent: Handle, name: Handle) -> JResult<Handle> {
    const MAX_PRIORITY: i32 = 10;
    match Trait::VirtualThreads.holds() {
        true => NEW_GROUP.construct(thread, &[parent.into(), name.into(), MAX_PRIORITY.into(), false.into()]),
        false => NEW_LISTING_GROUP.construct(thread, &[Value::NULL, parent.into(), name.into()]),
    }
}

pub fn add_to_group(thread: &mut Thread, group: Handle, object: Handle) -> JResult<()> {
    if Trait::VirtualThreads.holds() {
        Ok(())
    } else {
        ADD_TO_GROUP.call(thread, &[group.into(), object.into()]).map(drop)
    }
}

/// Reflection waits for this class, whose initializer announces `java.lang.invoke`.
pub fn enable_reflection(thread: &mut Thread) -> JResult<()> {
    if Trait::HandleReflection.holds() { HANDLE_NATIVES.initialize(thread).map(drop) } else { Ok(()) }
}

/// Puts the boot layer where a snapshot looks for it.
pub fn offer_boot_layer(thread: &mut Thread) -> JResult<()> {
    if Trait::WithheldBootLayer.holds() {
        let system = SYSTEM.load(thread)?;
        let layer = system.field_named("bootLayer").and_then(|field| system.mirror(thread).load_reference_field(field));
        OFFER_BOOT_LAYER.call(thread, &[layer.map(|layer| thread.handle(layer)).into()])?;
    }
    Ok(())
}

pub fn source_launcher() -> &'static str {
    match Trait::SourcePrograms.holds() {
        true => "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher",
        false => "jdk.compiler/com.sun.tools.javac.launcher.Main",
    }
}

/// Whether the `main` that the library's launcher chose is static, and whether it takes the arguments.
fn form_of_main(thread: &Thread) -> (bool, bool) {
    const WITHOUT_ARGUMENTS: u64 = 1;
    const NOT_STATIC: u64 = 2;
    let read =
        |name| HELPER.if_loaded().and_then(|helper| Some(helper.mirror(thread).load_field(helper.field_named(name)?)));
    match Trait::SourcePrograms.holds() {
        true => (read("isStaticMain") != Some(0), read("noArgMain") != Some(1)),
        false => read("mainType").map_or((true, true), |bits| (bits & NOT_STATIC == 0, bits & WITHOUT_ARGUMENTS == 0)),
    }
}

/// The class is initialized.
pub fn call_main(thread: &mut Thread, class: &'static Class, arguments: Handle) -> JResult<()> {
    let (is_static, takes_arguments) = form_of_main(thread);
    let main = class.find_method(b"main", if takes_arguments { b"([Ljava/lang/String;)V" } else { b"()V" });
    let main = main
        .filter(|main| main.is_static() == is_static)
        .ok_or_else(|| thread.throw(&errors::NO_SUCH_METHOD, "main"))?;
    if is_static {
        return thread.call(main, &[arguments.into()][..takes_arguments.into()]).map(drop);
    }
    let constructor =
        class.declared_method(b"<init>", b"()V").ok_or_else(|| thread.throw(&errors::NO_SUCH_METHOD, "<init>"))?;
    crate::reflect::call::allocate(thread, class).and_then(|instance| {
        thread.call(constructor, &[instance.into()])?;
        thread.call_virtual(main, &[instance.into(), arguments.into()][..1 + usize::from(takes_arguments)]).map(drop)
    })
}

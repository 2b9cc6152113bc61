//! Who is calling: `Reflection.getCallerClass`, and what the security manager reads from the stack.

use rjit_vm::class::Annotation;
use rjit_vm::class::define::MIRROR_PROTECTION_DOMAIN;
use rjit_vm::known::Reference;
use rjit_vm::{Class, Handle, JResult, Method, Obj, Thread, errors, known_classes, known_fields};

use crate::builtin::{Returned, Unused};
use crate::convert::{class_array, set_references};

known_classes! {
    CONTEXT = "java/security/AccessControlContext";
    PROTECTION_DOMAIN = "java/security/ProtectionDomain";
}

known_fields! {
    DOMAINS: Reference = "java/security/AccessControlContext" "context";
    PRIVILEGED_CONTEXT: Reference = "java/security/AccessControlContext" "privilegedContext";
    IS_PRIVILEGED: u8 = "java/security/AccessControlContext" "isPrivileged";
    IS_AUTHORIZED: u8 = "java/security/AccessControlContext" "isAuthorized";
    INHERITED_CONTEXT: Reference = "java/lang/Thread" "inheritedAccessControlContext";
}

pub fn caller_class(thread: &mut Thread) -> JResult<Option<&'static Class>> {
    let mut methods = thread.java_frames().skip(1).map(|frame| frame.method);
    if methods.next().is_none_or(|asker| asker.has(Annotation::CallerSensitive)) {
        return Ok(methods.find(|method| !method.is_reflection_frame()).map(Method::class));
    }
    drop(methods);
    Err(thread.throw(&errors::INTERNAL, "CallerSensitive annotation expected at frame 1"))
}

pub fn class_context(thread: &mut Thread, _manager: Unused) -> JResult<Handle> {
    let methods = thread.java_frames().map(|frame| frame.method);
    let methods: Vec<_> = methods.filter(|method| !method.is_reflection_frame() && !method.is_native()).collect();
    class_array(thread, methods, |_, method| Ok(method.class()))
}

pub fn protection_domain(thread: &mut Thread, class: &'static Class) -> Returned {
    class.mirror(thread).reference(&MIRROR_PROTECTION_DOMAIN).into()
}

pub fn inherited_context(thread: &mut Thread) -> Returned {
    thread.java_thread().and_then(|object| object.reference(&INHERITED_CONTEXT)).into()
}

/// The domains on the stack down to the newest `doPrivileged`. Null means that only the JDK's privileged code is there.
pub fn stack_context(thread: &mut Thread) -> JResult<Option<Handle>> {
    let mut domains: Vec<Obj<'_>> = Vec::new();
    let mut privileged = None;
    for (depth, frame) in thread.own_frames().enumerate() {
        let mut mirror = Some(frame.method.class().mirror(thread));
        if frame.method.class().is_boot_class("java/security/AccessController")
            && frame.method.name() == b"executePrivileged"
        {
            // SAFETY: its locals are the action, a context and the calling class, all live throughout.
            let [context, caller] = [1, 2].map(|local| unsafe { thread.reference_in_local(depth, local) });
            (privileged, mirror) = (Some(context.map(|context| thread.handle(context))), caller);
        }
        let domain = mirror.and_then(|mirror| mirror.reference(&MIRROR_PROTECTION_DOMAIN));
        domains.extend(domain.filter(|domain| domains.last() != Some(domain)));
        if privileged.is_some() {
            break;
        }
    }
    let domains: Vec<_> = domains.into_iter().map(|domain| thread.handle(domain)).collect();
    if domains.is_empty() && matches!(privileged, Some(None)) {
        return Ok(None);
    }
    let context = CONTEXT.allocate(thread)?;
    if !domains.is_empty() {
        let component = PROTECTION_DOMAIN.load(thread)?;
        let domains = thread.new_array_from(component, domains, |_, domain| Ok(Some(domain)))?;
        set_references!(thread, context, DOMAINS => domains);
    }
    set_references!(thread, context, PRIVILEGED_CONTEXT => privileged.flatten());
    context.get(thread).set(&IS_PRIVILEGED, privileged.is_some().into());
    context.get(thread).set(&IS_AUTHORIZED, 1);
    Ok(Some(context))
}

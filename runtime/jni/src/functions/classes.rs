//! Classes: finding and defining them, their members as reflection has them, and registering natives.

use rjit_classfile::{MethodDescriptor, descriptor, mutf8};
use rjit_vm::class::define::Definition;
use rjit_vm::{Class, Field, Handle, JResult, Loader, Method, Thread, errors, known_methods};

use crate::invocation::services;
use crate::{CText, Ref, Status, code_for};

known_methods! {
    LOADING_CLASS = "jdk/internal/loader/NativeLibraries" "getFromClass" "()Ljava/lang/Class;";
    SYSTEM_LOADER = "java/lang/ClassLoader" "getSystemClassLoader" "()Ljava/lang/ClassLoader;";
}

/// The loader of the running native method, of the class whose library is loading, or else the system's.
fn context_loader(thread: &mut Thread) -> JResult<&'static Loader> {
    let caller = thread.java_frames().next().map(|frame| frame.method.class());
    match caller {
        Some(class) if class.is_boot_class("jdk/internal/loader/NativeLibraries") => {
            let loading = LOADING_CLASS.call(thread, &[])?.object();
            Ok(loading.map_or(class, |mirror| mirror.get(thread).mirrored_class()).loader())
        }
        Some(class) => Ok(class.loader()),
        None => Ok(Loader::of(SYSTEM_LOADER.call(thread, &[])?.object().map(|loader| loader.get(thread)))),
    }
}

/// A `JNINativeMethod`.
#[repr(C)]
pub struct Registration {
    name: CText,
    descriptor: CText,
    function: usize,
}

impl Registration {
    fn apply(&self, thread: &mut Thread, class: &'static Class) -> JResult<()> {
        let (name, text) = (self.name.or_empty(), self.descriptor.or_empty());
        let fault = match class.ancestry().find_map(|class| class.declared_method(name, text)) {
            Some(method) if method.is_native() => {
                method.set_native((self.function != 0).then(|| code_for(method, self.function)));
                return Ok(());
            }
            Some(_) => "is not declared as native",
            None if super::methods::has_method_named(class, name) => "name or signature does not match",
            None => {
                let (name, text) = (mutf8::to_str(name), mutf8::to_str(text));
                return Err(
                    thread.throw(&errors::NO_SUCH_METHOD, format_args!("Method {class}.{name}{text} not found"))
                );
            }
        };
        let (signature, name) = (MethodDescriptor::new(text), mutf8::to_str(name));
        let (result, parameters) = (descriptor::source_name(signature.result()), signature.source_parameters());
        Err(thread
            .throw(&errors::NO_SUCH_METHOD, format_args!("Method '{result} {class}.{name}({parameters})' {fault}")))
    }
}

crate::entries! {
    pub fn define(thread, name: CText, loader: Ref, bytes: *const u8, length: i32) -> &'static Class {
        let loader = Loader::of(loader.handle(thread).map(|loader| loader.get(thread)));
        // SAFETY: C passes that many bytes.
        let bytes = if length > 0 { unsafe { std::slice::from_raw_parts(bytes, length as usize) } } else { &[] };
        loader.define(thread, bytes.into(), &Definition { name: name.bytes(), ..Definition::default() })
    }

    pub fn find(thread, name: CText) -> &'static Class {
        let Some(name) = name.bytes() else { return Err(thread.throw(&errors::NO_CLASS_DEF_FOUND, "No class name given")) };
        // Libraries pass descriptors too, and HotSpot accepts them.
        let name = name.strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";")).unwrap_or(name);
        let class = context_loader(thread)?.resolve(thread, name)?;
        class.initialize(thread).map(|()| class)
    }

    pub fn from_reflected_method(thread, reflected: Ref) -> &'static Method {
        let method = services().method_of(reflected.non_null(thread)?.get(thread));
        method.class().initialize(thread).map(|()| method)
    }

    pub fn from_reflected_field(thread, reflected: Ref) -> &'static Field {
        let field = services().field_of(reflected.non_null(thread)?.get(thread));
        field.class().initialize(thread).map(|()| field)
    }

    pub fn to_reflected_method(thread, _class: Ref, method: &'static Method) -> Handle {
        services().reflect_method(thread, method)
    }

    pub fn to_reflected_field(thread, _class: Ref, field: &'static Field) -> Handle {
        services().reflect_field(thread, field)
    }

    pub fn superclass(thread, class: Ref) -> Option<&'static Class> {
        let class = class.class(thread)?;
        Ok(class.superclass().filter(|_| !class.is_interface()))
    }

    pub fn is_assignable(thread, from: Ref, to: Ref) -> bool {
        Ok(from.class(thread)?.is_subtype_of(to.class(thread)?))
    }

    pub fn module(thread, class: Ref) -> Option<Handle> {
        match class.get(thread).map(|object| object.class().is_mirror_class()) {
            None => Err(thread.throw(&errors::NULL_POINTER, "class is null")),
            Some(false) => Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "Invalid class")),
            Some(true) => Ok(class.class(thread)?.module().object(thread).map(|module| thread.handle(module))),
        }
    }

    pub fn register_natives(thread, class: Ref, registrations: *const Registration, count: i32) -> Status {
        let class = class.class(thread)?;
        // SAFETY: C passes that many.
        (0..count).try_for_each(|index| unsafe { &*registrations.add(index as usize) }.apply(thread, class)).map(|()| Status)
    }

    pub fn unregister_natives(thread, class: Ref) -> Status {
        class.class(thread)?.methods().iter().filter(|method| method.is_native()).for_each(|method| method.set_native(None));
        Ok(Status)
    }
}

//! Classes: listing and describing them, redefining them, and adding places to look for them.

use rjit_classfile::{ClassFile, access};
use rjit_jni::{CText, Ref};
use rjit_vm::class::redefine::{self, Mismatch, Refusal};
use rjit_vm::class::{State, all_classes};
use rjit_vm::{Class, Field, Loader, errors, known_methods, vm};

use super::general::{find_property, string};
use crate::abi::{Error, List, MethodId, Out, Outcome, Text, text};
use crate::capabilities::{CONSTANT_POOL, DEBUG_EXTENSION, REDEFINE, RETRANSFORM, SOURCE_FILE};
use crate::environment::{Call, environments, functions};
use crate::{Phase, agents, class_files};

known_methods!(SYSTEM_LOADER = "java/lang/ClassLoader" "getSystemClassLoader" "()Ljava/lang/ClassLoader;";);

/// A `jvmtiClassDefinition`.
#[repr(C)]
pub struct Definition {
    class: Ref,
    length: i32,
    bytes: List<u8>,
}

/// A class that lost a race for its name was never seen by the program.
fn is_public_knowledge(class: &&'static Class) -> bool {
    let element = class.element();
    !class.is_primitive()
        && (element.is_hidden()
            || element.is_primitive()
            || class.loader().find_loaded(element.name()) == Some(element))
}

/// The descriptor, with a dot before the suffix of a hidden class's name.
fn signature_of(class: &Class) -> Vec<u8> {
    let mut descriptor = class.descriptor();
    if let Some(plus) = descriptor.iter_mut().rfind(|byte| **byte == b'+').filter(|_| class.element().is_hidden()) {
        *plus = b'.';
    }
    descriptor
}

fn append_to_property(key: &str, entry: &str) {
    let earlier = find_property(key).filter(|path| !path.is_empty());
    agents::set_property(key.into(), earlier.map_or_else(|| entry.into(), |path| format!("{path}:{entry}")));
}

impl Call<'_> {
    fn file(&self, mirror: Ref) -> Outcome<&'static ClassFile<'static>> {
        self.class(mirror)?.newest().file().ok_or(Error::ABSENT_INFORMATION)
    }

    fn prepared(&self, mirror: Ref) -> Outcome<&'static Class> {
        let class = self.class(mirror)?;
        Error::CLASS_NOT_PREPARED.unless(class.state() != State::Loaded).map(|()| class)
    }

    fn error_for(&self, refusal: Refusal) -> Error {
        let thrown = [
            (&errors::OUT_OF_MEMORY, Error::OUT_OF_MEMORY),
            (&errors::VERIFY, Error::FAILS_VERIFICATION),
            (&errors::CLASS_CIRCULARITY, Error::CIRCULAR_CLASS_DEFINITION),
        ];
        let thrown = thrown.into_iter().find(|row| self.thread.is_throwing(row.0)).map(|row| row.1);
        match refusal {
            Refusal::Malformed => Error::INVALID_CLASS_FORMAT,
            Refusal::UnsupportedVersion => Error::UNSUPPORTED_VERSION,
            Refusal::Unlinkable => thrown.unwrap_or(Error::INVALID_CLASS),
            Refusal::Unverifiable => thrown.unwrap_or(Error::FAILS_VERIFICATION),
            Refusal::Mismatch(Mismatch::Name) => Error::NAMES_DONT_MATCH,
            Refusal::Mismatch(Mismatch::Supertypes) => Error::UNSUPPORTED_REDEFINITION_HIERARCHY_CHANGED,
            Refusal::Mismatch(Mismatch::Modifiers) => Error::UNSUPPORTED_REDEFINITION_CLASS_MODIFIERS_CHANGED,
            Refusal::Mismatch(Mismatch::Attributes) => Error::UNSUPPORTED_REDEFINITION_CLASS_ATTRIBUTE_CHANGED,
            Refusal::Mismatch(Mismatch::Fields) => Error::UNSUPPORTED_REDEFINITION_SCHEMA_CHANGED,
            Refusal::Mismatch(Mismatch::MethodAdded) => Error::UNSUPPORTED_REDEFINITION_METHOD_ADDED,
            Refusal::Mismatch(Mismatch::MethodDeleted) => Error::UNSUPPORTED_REDEFINITION_METHOD_DELETED,
            Refusal::Mismatch(Mismatch::MethodModifiers) => Error::UNSUPPORTED_REDEFINITION_METHOD_MODIFIERS_CHANGED,
        }
    }

    /// Changes all of the classes or none. One without bytes is retransformed.
    fn redefine(&mut self, requests: Vec<(&'static Class, Option<&[u8]>)>) -> Outcome {
        Error::UNMODIFIABLE_CLASS.unless(requests.iter().all(|request| request.0.is_redefinable()))?;
        Error::INVALID_CLASS.unless(requests.iter().all(|request| request.0.state() != State::Erroneous))?;
        let mut prepared = Vec::new();
        for &(class, bytes) in &requests {
            let transformed = class_files::on_redefinition(self.thread, class, bytes);
            prepared.push(class.prepare_redefinition(self.thread, transformed).map_err(|it| self.error_for(it))?);
        }
        self.thread.stop_the_world(|thread, world| {
            for environment in environments() {
                environment.state.lock().clear_breakpoints(|method| requests.iter().any(|it| it.0 == method.class()));
            }
            redefine::redefine(thread, world, prepared);
        });
        Ok(())
    }
}

functions! {
    fn loaded(call, count: Out<i32>, out: Out<Out<Ref>>) {
        call.give_classes(count, out, all_classes().into_iter().filter(is_public_knowledge))
    }

    fn of_loader(call, loader: Ref, count: Out<i32>, out: Out<Out<Ref>>) {
        let loader = Loader::of(loader.get(call.thread));
        let is_known = |class: &&Class| loader.find_loaded(class.name()) == Some(class);
        call.give_classes(count, out, all_classes().into_iter().filter(is_known))
    }

    fn signature(call, class: Ref, plain: Out<Text>, generic: Out<Text>) {
        let class = call.class(class)?;
        plain.offer(|| text(&*signature_of(class)))?;
        generic.offer(|| text(class.newest().file().and_then(|file| file.attributes.signature(&file.pool))))
    }

    fn status(call, class: Ref, out: Out<i32>) {
        const VERIFIED_AND_PREPARED: i32 = 3;
        const INITIALIZED: i32 = 4;
        const ERROR: i32 = 8;
        const ARRAY: i32 = 16;
        const PRIMITIVE: i32 = 32;
        let class = call.class(class)?;
        out.set(match class.state() {
            _ if class.is_array() => ARRAY,
            _ if class.is_primitive() => PRIMITIVE,
            State::Loaded => 0,
            State::Linked | State::Initializing => VERIFIED_AND_PREPARED,
            State::Initialized => VERIFIED_AND_PREPARED | INITIALIZED,
            State::Erroneous => VERIFIED_AND_PREPARED | ERROR,
        })
    }

    #[needs(SOURCE_FILE)]
    fn source_file(call, class: Ref, out: Out<Text>) {
        out.set(text(call.file(class)?.source_file().ok_or(Error::ABSENT_INFORMATION)?)?)
    }

    #[needs(DEBUG_EXTENSION)]
    fn debug_extension(call, class: Ref, out: Out<Text>) {
        let file = call.file(class)?;
        out.set(text(file.attributes.find(&file.pool, "SourceDebugExtension").ok_or(Error::ABSENT_INFORMATION)?)?)
    }

    fn modifiers(call, class: Ref, out: Out<i32>) {
        let class = call.class(class)?;
        out.set((class.modifiers() | class.access() & access::SUPER).into())
    }

    fn methods(call, class: Ref, count: Out<i32>, out: Out<Out<MethodId>>) {
        out.set_all(count, call.prepared(class)?.methods().iter().map(|method| MethodId::of(method.current())))
    }

    fn fields(call, class: Ref, count: Out<i32>, out: Out<Out<&'static Field>>) {
        out.set_all(count, call.prepared(class)?.fields())
    }

    fn interfaces(call, class: Ref, count: Out<i32>, out: Out<Out<Ref>>) {
        let class = call.prepared(class)?;
        call.give_classes(count, out, class.interfaces().iter().copied().filter(|_| !class.is_array()))
    }

    fn version(call, class: Ref, minor: Out<i32>, major: Out<i32>) {
        let version = call.file(class)?.version;
        minor.set(version.minor.into()).and(major.set(version.major.into()))
    }

    #[needs(CONSTANT_POOL)]
    fn constant_pool(call, class: Ref, entries: Out<i32>, length: Out<i32>, out: Out<Out<u8>>) {
        let file = call.file(class)?;
        entries.set(file.pool.count().into())?;
        out.set_all(length, file.pool_bytes().iter().copied())
    }

    fn is_interface(call, class: Ref, out: Out<bool>) {
        out.set(call.class(class)?.is_interface())
    }

    fn is_array(call, class: Ref, out: Out<bool>) {
        out.set(call.class(class)?.is_array())
    }

    fn is_modifiable(call, class: Ref, out: Out<bool>) {
        out.set(call.class(class)?.is_redefinable())
    }

    fn loader(call, class: Ref, out: Out<Ref>) {
        let class = call.class(class)?;
        call.give_found(out, |thread| class.loader().object(thread))
    }

    #[needs(REDEFINE)]
    fn redefine(call, count: i32, definitions: List<Definition>) {
        let mut requests = Vec::new();
        for Definition { class, length, bytes } in definitions.of_length(count)? {
            requests.push((call.class(*class)?, Some(bytes.of_length(*length)?)));
        }
        call.redefine(requests)
    }

    #[needs(RETRANSFORM)]
    fn retransform(call, count: i32, classes: List<Ref>) {
        let requests = classes.of_length(count)?.iter().map(|&class| Ok((call.class(class)?, None)));
        call.redefine(requests.collect::<Outcome<_>>()?)
    }

    /// A running VM takes only jars.
    fn add_to_boot_path(_env, entry: CText) {
        let (entry, is_loading) = (string(entry)?, Phase::now() == Phase::OnLoad);
        Error::ILLEGAL_ARGUMENT.unless(is_loading || vm().is_jar(entry.as_ref()))?;
        vm().append_to_boot_path(entry.clone().into());
        if is_loading {
            append_to_property("jdk.boot.class.path.append", &entry);
        }
        Ok(())
    }

    fn add_to_class_path(env, entry: CText) {
        let entry = string(entry)?;
        if Phase::now() == Phase::OnLoad {
            append_to_property("java.class.path", &entry);
            return Ok(());
        }
        Error::ILLEGAL_ARGUMENT.unless(vm().is_jar(entry.as_ref()))?;
        env.enter(|call| {
            let loader = SYSTEM_LOADER.call(call.thread, &[])?.object().ok_or(Error::WRONG_PHASE)?;
            let class = loader.get(call.thread).class();
            let append = class.find_method(b"appendToClassPathForInstrumentation", b"(Ljava/lang/String;)V");
            let (append, path) = (append.ok_or(Error::CLASS_LOADER_UNSUPPORTED)?, call.thread.new_string(&*entry)?);
            Ok(call.thread.call(append, &[loader.into(), path.into()]).map(drop)?)
        })
    }
}

//! Modules. The class library makes each change, and tells the VM in turn.

use rjit_jni::{CText, Ref};
use rjit_vm::known::KnownMethod;
use rjit_vm::{Handle, Loader, Module, Value, known_methods};

use crate::abi::{Error, Out, Outcome};
use crate::environment::{Call, functions};

known_methods! {
    READ = "jdk/internal/module/Modules" "addReads" "(Ljava/lang/Module;Ljava/lang/Module;)V";
    EXPORT = "jdk/internal/module/Modules" "addExports" "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V";
    OPEN = "jdk/internal/module/Modules" "addOpens" "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V";
    USE = "jdk/internal/module/Modules" "addUses" "(Ljava/lang/Module;Ljava/lang/Class;)V";
    PROVIDE = "jdk/internal/module/Modules" "addProvides" "(Ljava/lang/Module;Ljava/lang/Class;Ljava/lang/Class;)V";
}

impl Call<'_> {
    fn module(&self, given: Ref) -> Outcome<Handle> {
        Error::NULL_POINTER.unless(given.bits() != 0)?;
        self.instance(given, "java/lang/Module", Error::INVALID_MODULE)
    }

    fn mirror(&self, given: Ref) -> Outcome<Value> {
        Ok(self.instance(given, "java/lang/Class", Error::INVALID_CLASS)?.into())
    }

    fn change_module(&mut self, change: &KnownMethod, arguments: &[Value]) -> Outcome {
        change.call(self.thread, arguments).map(drop).map_err(|_| Error::ILLEGAL_ARGUMENT)
    }
}

functions! {
    fn all(call, count: Out<i32>, out: Out<Out<Ref>>) {
        let objects = Module::all().into_iter().filter_map(|module| module.object(call.thread));
        call.give_all(count, out, objects.map(|object| call.thread.handle(object)).collect())
    }

    fn named(call, loader: Ref, package: CText, out: Out<Ref>) {
        let loader = (loader.bits() != 0).then(|| call.instance(loader, "java/lang/ClassLoader", Error::ILLEGAL_ARGUMENT));
        let loader = Loader::of(loader.transpose()?.map(|loader| loader.get(call.thread)));
        let module = loader.module_of(package.bytes().ok_or(Error::NULL_POINTER)?);
        call.give_found(out, |thread| module.name().and(module.object(thread)))
    }

    fn is_modifiable(call, module: Ref, out: Out<bool>) {
        call.module(module).and_then(|_| out.set(true))
    }

    fn add_reads(call, module: Ref, other: Ref) {
        call.change_module(&READ, &[call.module(module)?.into(), call.module(other)?.into()])
    }

    fn add_package[const OPENS: bool](call, module: Ref, package: CText, to: Ref) {
        let package = package.to_java(call.thread)?.ok_or(Error::NULL_POINTER)?;
        let arguments = [call.module(module)?.into(), package.into(), call.module(to)?.into()];
        call.change_module(if OPENS { &OPEN } else { &EXPORT }, &arguments)
    }

    fn add_uses(call, module: Ref, service: Ref) {
        call.change_module(&USE, &[call.module(module)?.into(), call.mirror(service)?])
    }

    fn add_provides(call, module: Ref, service: Ref, provider: Ref) {
        call.change_module(&PROVIDE, &[call.module(module)?.into(), call.mirror(service)?, call.mirror(provider)?])
    }
}

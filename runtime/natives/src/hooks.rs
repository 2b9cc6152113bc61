//! What the VM's core, JNI and JVMTI call back for.

use std::ffi::{CStr, c_void};
use std::io::{self, Write};
use std::sync::Arc;

use rjit_classfile::DynamicRef;
use rjit_vm::native::NativeCode;
use rjit_vm::thread::Peer;
use rjit_vm::{Class, Field, Handle, Hooks, JResult, Method, Obj, Thread, fatal, vm};

use crate::misc::unsafe_support;
use crate::reflect::members;
use crate::{launch, table, threads};

pub struct Natives;

impl Hooks for Natives {
    fn jni_functions(&self) -> *const c_void {
        rjit_jni::functions()
    }

    fn bind_native(&self, thread: &mut Thread, method: &'static Method) -> JResult<NativeCode> {
        let built_in = || table::native(method).map(|function| NativeCode::built_in(method, function));
        let code = method.class().loader().is_boot().then(|| crate::release::native(method).or_else(built_in));
        code.flatten().map_or_else(|| rjit_jni::bind(thread, method), Ok)
    }

    fn kernel(&self, method: &Method) -> Option<rjit_vm::native::Kernel> {
        rjit_kernels::find(method)
    }

    fn replacement(&self, method: &'static Method) -> Option<NativeCode> {
        table::replacement(method).map(|function| NativeCode::built_in(method, function))
    }

    fn link_call_site(
        &self,
        thread: &mut Thread,
        caller: &'static Class,
        site: &DynamicRef<'static>,
    ) -> Option<(&'static Method, Option<Handle>)> {
        crate::bootstrap::link(thread, caller, site)
    }

    fn initializer_ran(&self, thread: &mut Thread, class: &'static Class) -> JResult<()> {
        if class.is_boot_class("jdk/internal/misc/UnsafeConstants") {
            unsafe_support::set_constants(thread, class);
        }
        Ok(())
    }

    fn collected(&self, collection: &rjit_heap::Collection, before: &rjit_heap::Statistics) {
        crate::management::collected(collection, before);
    }

    fn out_of_memory(&self, thread: &mut Thread, message: &str) {
        if crate::management::flags::with_current(|options| options.heap_dump_on_out_of_memory) {
            crate::diagnosis::heap_dump::write_for_error(thread, message);
        }
        crate::diagnosis::commands::run_for_error(thread, message);
        if vm().options.crash_on_out_of_memory {
            fatal(format_args!("Aborting due to java.lang.OutOfMemoryError: {message}"));
        } else if vm().options.exit_on_out_of_memory {
            _ = writeln!(io::stdout(), "Terminating due to java.lang.OutOfMemoryError: {message}");
            launch::halt(thread, 3);
        }
    }
}

impl rjit_jni::Services for Natives {
    fn attach(&self, thread: &mut Thread, name: Option<Handle>, group: Option<Handle>, is_daemon: bool) -> JResult<()> {
        threads::adopt_into_group(thread, group.unwrap_or_else(launch::main_group), name, is_daemon)
    }

    fn detach(&self, thread: &mut Thread) {
        threads::end(thread);
    }

    fn destroy(&self, thread: &mut Thread) {
        launch::shut_down(thread);
    }

    fn tool_interface(&self, version: i32) -> Option<*const c_void> {
        rjit_jvmti::new_environment(version)
    }

    fn agent_function(&self, name: &CStr) -> Option<usize> {
        rjit_jvmti::find_symbol(name)
    }

    fn method_of(&self, reflected: Obj<'_>) -> &'static Method {
        members::method_of(reflected)
    }

    fn field_of(&self, reflected: Obj<'_>) -> &'static Field {
        members::field_of(reflected)
    }

    fn reflect_method(&self, thread: &mut Thread, method: &'static Method) -> JResult<Handle> {
        members::new_executable(thread, method)
    }

    fn reflect_field(&self, thread: &mut Thread, field: &'static Field) -> JResult<Handle> {
        members::new_field(thread, field)
    }
}

impl rjit_jvmti::Host for Natives {
    fn threads(&self, thread: &Thread) -> Vec<Handle> {
        threads::all(thread)
    }

    fn peer_of(&self, object: Obj<'_>) -> Option<Arc<Peer>> {
        threads::peer_of(object)
    }

    fn start(&self, thread: &mut Thread, object: Handle, body: Box<dyn FnOnce(&mut Thread) + Send>) -> JResult<()> {
        threads::start_with(thread, object, |thread, _| {
            body(thread);
            Ok(())
        })
    }

    fn system_group(&self) -> Handle {
        launch::system_group()
    }

    fn properties(&self) -> Vec<(String, String)> {
        launch::properties::with_words(|words| {
            words.chunks(2).map(|it| (it[0].to_string(), it[1].to_string())).collect()
        })
    }

    fn cpu_time(&self, peer: &Peer) -> Option<i64> {
        crate::management::cpu_time(peer, true)
    }

    fn processor_count(&self) -> i32 {
        crate::lang::system::processor_count()
    }
}

//! The VM's side of `java.lang.foreign.Linker`: calls of C functions, and C functions that call Java.
//!
//! The library breaks each argument into primitives and names a register or a stack slot for each. `convention`
//! reads those places, and `downcall` and `upcall` have Cranelift make a stub that moves values between them and
//! Java. Stubs are never freed: equal downcalls share one, and that of a closed upcall serves the next of its shape.

mod convention;
pub mod downcall;
pub mod upcall;

use cranelift_codegen::ir::{Signature, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use parking_lot::Mutex;
use rjit_vm::{JResult, Thread};

/// Makes a C function. `body` gets its parameters, and returns.
fn make_stub(
    thread: &mut Thread,
    signature: Signature,
    body: impl FnOnce(&mut FunctionBuilder, &[Value]),
) -> JResult<usize> {
    static MODULE: Mutex<Option<JITModule>> = Mutex::new(None);
    let made = thread.blocking(|| -> Result<usize, Box<ModuleError>> {
        let mut module = MODULE.lock();
        let module = match &mut *module {
            Some(module) => module,
            empty => empty.insert(JITModule::new(JITBuilder::with_flags(
                &[("enable_pinned_reg", "true"), ("preserve_frame_pointers", "true")],
                default_libcall_names(),
            )?)),
        };
        let (id, mut context) = (module.declare_anonymous_function(&signature)?, module.make_context());
        context.func.signature = signature;
        let mut scratch = FunctionBuilderContext::new();
        let mut code = FunctionBuilder::new(&mut context.func, &mut scratch);
        let entry = code.create_block();
        code.append_block_params_for_function_params(entry);
        code.switch_to_block(entry);
        code.seal_block(entry);
        let parameters = code.block_params(entry).to_vec();
        body(&mut code, &parameters);
        code.finalize(module.target_config());
        module.define_function(id, &mut context)?;
        module.finalize_definitions()?;
        Ok(module.get_finalized_function(id) as usize)
    });
    made.map_err(|cause| thread.throw_out_of_memory(&format!("cannot make a stub for a foreign call: {cause}")))
}

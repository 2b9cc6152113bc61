//! Calls from Java to C.
//!
//! Each shape of call is a native method of its own, which `linkToNative` reaches through the `NativeEntryPoint`.
//! Its stub is that method's entry, so compiled code calls it with no marshalling.

use std::sync::LazyLock;

use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Signature, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;
use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_abi::call::{FLOAT_REGISTERS, INTEGER_REGISTERS};
use rjit_abi::layout::thread::{ARGUMENTS, POLL};
use rjit_classfile::JavaType;
use rjit_vm::link::invoke::new_downcall_method;
use rjit_vm::native::{NativeCode, Source, sources};
use rjit_vm::thread::{IN_C, RUNNING};
use rjit_vm::{Handle, JResult, Method, Thread};

use super::convention::{Place, Shape, as_type, call, call_runtime, call_variadic, fill, signature, widen};
use crate::builtin::Unused;

/// By shape, and by whether collections may go on during the call.
type Methods = HashMap<(Shape, bool), &'static Method>;
static METHODS: LazyLock<Mutex<Methods>> = LazyLock::new(Mutex::default);

extern "C" fn poll(thread: &mut Thread) {
    thread.poll();
}

/// On x86-64 a plain store releases, and Cranelift would follow an atomic one with a fence.
fn set_state(code: &mut FunctionBuilder, thread: Value, state: u32) {
    let (state, place) =
        (code.ins().iconst(I32, i64::from(state)), code.ins().iadd_imm_s(thread, i64::from(Thread::STATE_OFFSET)));
    match cfg!(target_arch = "x86_64") {
        true => code.ins().store(MemFlagsData::trusted(), state, place, 0),
        false => code.ins().atomic_store(MemFlagsData::trusted(), state, place),
    };
}

/// As [`Thread::leave_native`] does after [`Thread::enter_c`].
fn leave_c(code: &mut FunctionBuilder) {
    let thread = code.ins().get_pinned_reg(I64);
    set_state(code, thread, RUNNING);
    let place = code.ins().iadd_imm_s(thread, i64::from(POLL));
    let requests = code.ins().atomic_load(I32, MemFlagsData::trusted(), place);
    let (stop, done) = (code.create_block(), code.create_block());
    code.ins().brif(requests, stop, &[], done, &[]);
    code.set_cold_block(stop);
    code.switch_to_block(stop);
    call_runtime(code, poll as *const (), &[thread]);
    code.ins().jump(done, &[]);
    code.switch_to_block(done);
    code.seal_all_blocks();
}

/// The buffer is a segment that the library has checked and keeps open.
extern "C" fn save_errno(buffer: &mut i32) {
    // SAFETY: the place is this thread's own.
    *buffer = unsafe { *libc::__errno_location() };
}

fn write_stub(code: &mut FunctionBuilder, parameters: &[Value], method: &Method, shape: &Shape, is_blocking: bool) {
    let (integers, floats) = parameters.split_at(INTEGER_REGISTERS);
    let (thread, frame) = (code.ins().get_pinned_reg(I64), code.ins().get_frame_pointer(I64));
    code.ins().store(MemFlagsData::trusted(), frame, thread, Thread::ANCHOR_OFFSET);
    let mut values: Vec<(Place, Value)> = Vec::new();
    for (&(_, place), (java_type, source)) in shape.arguments.iter().zip(sources(method)) {
        let value = match source {
            Source::Integer(index) => integers[1 + usize::from(index)],
            Source::Float(index) => floats[usize::from(index)],
            Source::Spilled(index) => {
                code.ins().load(I64, MemFlagsData::trusted(), thread, ARGUMENTS + 8 * i32::from(index))
            }
        };
        match values.last_mut().filter(|_| place == Place::Offset) {
            Some((_, base)) => *base = code.ins().iadd(*base, value),
            None if matches!(source, Source::Float(_)) => values.push((place, value)),
            None => values.push((place, widen(code, value, java_type))),
        }
    }
    let find = |wanted| values.iter().find(|it| it.0 == wanted).map(|it| it.1);
    let passed: Vec<_> = values.iter().filter_map(|&(it, value)| Some((shape.parameter(it)?, value))).collect();
    let (target, c_signature) = (find(Place::Target).expect("a downcall has a target"), shape.c_signature());
    let arguments = fill(code, &c_signature.params, &passed);

    if is_blocking {
        set_state(code, thread, IN_C);
    }
    let results =
        if find(Place::VectorCount).is_some() { call_variadic } else { call }(code, target, c_signature, &arguments);
    if let Some(buffer) = find(Place::ErrorBuffer) {
        call_runtime(code, save_errno as *const (), &[buffer]);
    }
    if is_blocking {
        leave_c(code);
    }
    if let Some(buffer) = find(Place::ResultBuffer) {
        for (index, offset) in shape.buffered_results() {
            code.ins().store(MemFlagsData::new(), results[index], buffer, offset);
        }
    }
    let result = as_type(code, shape.results.first().map_or(target, |&index| results[index]), I64);
    let result = widen(code, result, shape.result);
    let result = as_type(code, result, code.func.signature.returns[0].value_type);
    code.ins().return_(&[result]);
}

/// `makeDowncallStub`. It gives the address of the shape's method.
#[allow(clippy::too_many_arguments, reason = "they are the native method's")]
pub fn make(
    thread: &mut Thread,
    method_type: Handle,
    _abi: Unused,
    arguments: Handle,
    results: Handle,
    _has_result_buffer: bool,
    _captured: i32,
    is_blocking: bool,
) -> JResult<i64> {
    let shape = Shape::read(method_type.get(thread), arguments.get(thread), results.get(thread));
    let key = (shape.ok_or_else(|| thread.throw_null_pointer())?, is_blocking);
    if let Some(method) = METHODS.lock().get(&key) {
        return Ok(method.address().into());
    }
    let method = new_downcall_method(thread, key.0.arguments.iter().map(|it| it.0), key.0.result)?;
    let result = if matches!(key.0.result, JavaType::Float | JavaType::Double) { F64 } else { I64 };
    let registers = [I64; INTEGER_REGISTERS].into_iter().chain([F64; FLOAT_REGISTERS]);
    let java_call = Signature { call_conv: CallConv::Winch, ..signature(registers, &[result]) };
    let stub = super::make_stub(thread, java_call, |code, parameters| {
        write_stub(code, parameters, method, &key.0, is_blocking)
    })?;
    // SAFETY: the stub sets the anchor first, and only a call that lets no collection run takes references.
    method.set_native(Some(unsafe { NativeCode::with_entry(stub) }));
    Ok(METHODS.lock().entry(key).or_insert(method).address().into())
}

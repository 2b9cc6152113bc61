//! Calls from Java to C.
//!
//! Each shape of call is a native method of its own, which `linkToNative` reaches through the `NativeEntryPoint`.
//! Its stub is that method's [direct function](DirectFunction), so compiled code enters it with no marshalling.

use std::sync::LazyLock;

use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use cranelift_frontend::FunctionBuilder;
use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_abi::layout::thread::ARGUMENTS;
use rjit_classfile::JavaType;
use rjit_vm::link::invoke::new_downcall_method;
use rjit_vm::native::{DirectFunction, INTEGER_ARGUMENTS, NativeCall, NativeCode};
use rjit_vm::{Handle, JResult, Method, Thread};

use super::convention::{
    FLOAT_ARGUMENTS, Place, Shape, as_type, call, call_runtime, call_variadic, fill, signature, widen,
};
use crate::builtin::Unused;

/// By shape, and by whether collections may go on during the call.
type Methods = HashMap<(Shape, bool), &'static Method>;
static METHODS: LazyLock<Mutex<Methods>> = LazyLock::new(Mutex::default);

/// Where a Java call passes an argument.
enum Source {
    /// In the frame, after the method.
    Integer(usize),
    Float(usize),
    /// In the thread.
    Spilled(usize),
}

fn sources(types: impl Iterator<Item = JavaType>) -> impl Iterator<Item = Source> {
    let (mut integers, mut floats, mut spilled) = (1..=INTEGER_ARGUMENTS, 0..FLOAT_ARGUMENTS, 0);
    types.map(move |java_type| {
        let in_register = match java_type {
            JavaType::Float | JavaType::Double => floats.next().map(Source::Float),
            _ => integers.next().map(Source::Integer),
        };
        in_register.unwrap_or_else(|| {
            spilled += 1;
            Source::Spilled(spilled - 1)
        })
    })
}

extern "C" fn enter_native(thread: &mut Thread) {
    thread.enter_c();
}

extern "C" fn leave_native(thread: &mut Thread) {
    thread.leave_native();
}

/// The buffer is a segment that the library has checked and keeps open.
extern "C" fn save_errno(buffer: &mut i32) {
    // SAFETY: the place is this thread's own.
    *buffer = unsafe { *libc::__errno_location() };
}

fn write_stub(code: &mut FunctionBuilder, parameters: &[Value], shape: &Shape, is_blocking: bool) {
    let [thread, frame, _data, floats @ ..] = parameters else { unreachable!("a direct function has these") };
    let mut values: Vec<(Place, Value)> = Vec::new();
    for (&(java_type, place), source) in shape.arguments.iter().zip(sources(shape.arguments.iter().map(|it| it.0))) {
        let value = match source {
            Source::Integer(index) => code.ins().load(I64, MemFlagsData::trusted(), *frame, 8 * index as i32),
            Source::Float(index) => floats[index],
            Source::Spilled(index) => {
                code.ins().load(I64, MemFlagsData::trusted(), *thread, ARGUMENTS + 8 * index as i32)
            }
        };
        match values.last_mut().filter(|_| place == Place::Offset) {
            Some((_, base)) => *base = code.ins().iadd(*base, value),
            None if matches!(source, Source::Float(_)) => values.push((place, value)),
            None => values.push((place, widen(code, value, java_type))),
        }
    }
    let find = |wanted| values.iter().find(|it| it.0 == wanted).map(|it| it.1);
    let passed: Vec<_> =
        values.iter().filter_map(|&(it, value)| if let Place::C(at) = it { Some((at, value)) } else { None }).collect();
    let (target, c_signature) = (find(Place::Target).expect("a downcall has a target"), shape.c_signature());
    let arguments = fill(code, &c_signature.params, &passed);

    if is_blocking {
        call_runtime(code, enter_native as *const (), &[*thread]);
    }
    let results =
        if find(Place::VectorCount).is_some() { call_variadic } else { call }(code, target, c_signature, &arguments);
    if let Some(buffer) = find(Place::ErrorBuffer) {
        call_runtime(code, save_errno as *const (), &[buffer]);
    }
    if is_blocking {
        call_runtime(code, leave_native as *const (), &[*thread]);
    }
    if let Some(buffer) = find(Place::ResultBuffer) {
        for (index, offset) in shape.buffered_results() {
            code.ins().store(MemFlagsData::new(), results[index], buffer, offset);
        }
    }
    let result = as_type(code, results[shape.results.first().copied().unwrap_or(0)], I64);
    let result = widen(code, result, shape.result);
    code.ins().return_(&[result]);
}

/// Lays the slots out as compiled code would pass them.
fn call_interpreted(thread: &mut Thread, call: NativeCall) -> JResult<u64> {
    type Stub = unsafe extern "C" fn(*mut Thread, *const u64, usize, f64, f64, f64, f64, f64, f64, f64, f64) -> u64;
    let (mut frame, mut floats, mut slot) = ([0; 1 + INTEGER_ARGUMENTS], [0.0; FLOAT_ARGUMENTS], 0);
    let types = || call.method.signature().parameter_types();
    for (java_type, source) in types().zip(sources(types())) {
        match source {
            Source::Integer(index) => frame[index] = call.bits(slot),
            Source::Float(index) => floats[index] = f64::from_bits(call.bits(slot)),
            Source::Spilled(index) => thread.spill_argument(index, call.bits(slot)),
        }
        slot += usize::from(java_type.slots());
    }
    let [s, t, u, v, w, x, y, z] = floats;
    // SAFETY: the data is the stub, which reads its frame as plain words. The program vouches for the C function.
    Ok(unsafe { std::mem::transmute::<usize, Stub>(call.data)(thread, frame.as_ptr(), 0, s, t, u, v, w, x, y, z) })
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
    let direct_signature = signature([I64; 3].into_iter().chain([F64; FLOAT_ARGUMENTS]), &[I64]);
    let stub = super::make_stub(thread, direct_signature, |code, parameters| {
        write_stub(code, parameters, &key.0, is_blocking)
    })?;
    let method = new_downcall_method(thread, key.0.arguments.iter().map(|it| it.0), key.0.result)?;
    // SAFETY: the stub has that signature.
    let direct = Some(unsafe { std::mem::transmute::<usize, DirectFunction>(stub) });
    method.set_native(Some(NativeCode { function: call_interpreted, data: stub, direct }));
    Ok(METHODS.lock().entry(key).or_insert(method).address().into())
}

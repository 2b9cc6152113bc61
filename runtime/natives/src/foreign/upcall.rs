//! Calls from C to Java. A stub gathers its arguments in an array, and [`enter`] calls the method handle.

use std::sync::LazyLock;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value};
use cranelift_frontend::FunctionBuilder;
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use rjit_vm::known::Reference;
use rjit_vm::link::invoke::handle_target;
use rjit_vm::{Global, Handle, JResult, Thread, errors, fatal, known_fields};
use smallvec::SmallVec;

use super::convention::{Place, Shape, call_runtime, fill};
use crate::builtin::Unused;

known_fields! {
    TYPE: Reference = "java/lang/invoke/MethodHandle" "type";
    ARGUMENTS: Reference = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" "argRegs";
    RESULTS: Reference = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" "retRegs";
}

/// Room for two vector registers.
const RESULT_BUFFER_SIZE: u32 = 32;

/// What one stub calls.
struct Callee {
    shape: Shape,
    /// `None` while the stub is idle.
    handle: RwLock<Option<Global>>,
}

#[derive(Default)]
struct Stubs {
    by_address: HashMap<usize, &'static Callee>,
    idle: HashMap<&'static Shape, Vec<usize>>,
}

static STUBS: LazyLock<Mutex<Stubs>> = LazyLock::new(Mutex::default);

fn call_handle(thread: &mut Thread, callee: &Callee, words: &[u64]) -> JResult<u64> {
    let handle = callee.handle.read().as_ref().map(|handle| thread.handle(handle.get(thread)));
    let handle = handle.unwrap_or_else(|| fatal(format_args!("C called an upcall stub whose arena is closed")));
    // SAFETY: the library allows an upcall only primitive arguments.
    let values = words
        .iter()
        .zip(&callee.shape.arguments)
        .map(|(&bits, it)| unsafe { rjit_vm::Value::from_slot(thread, it.0, bits) });
    let arguments: SmallVec<[_; 8]> = [handle.into()].into_iter().chain(values).collect();
    let method = handle_target(handle.get(thread)).expect("a method handle is prepared");
    thread.call(method, &arguments).map(|result| result.to_slot(thread))
}

/// Gives the result as a slot holds it. An exception cannot pass through C, so it ends the process.
unsafe extern "C" fn enter(callee: &Callee, words: *const u64) -> u64 {
    // SAFETY: the stub has stored a word for each argument.
    let words = unsafe { std::slice::from_raw_parts(words, callee.shape.arguments.len()) };
    let env =
        rjit_jni::attach_until_exit().unwrap_or_else(|| fatal(format_args!("cannot attach a thread for an upcall")));
    env.run(|thread| {
        thread.scope(|thread| call_handle(thread, callee, words)).unwrap_or_else(|_| {
            let exception = thread.pending_exception().expect("the call threw");
            let message = errors::message_of(exception).map(|text| format!(": {text}")).unwrap_or_default();
            fatal(format_args!("an upcall threw {}{message}", exception.class()))
        })
    })
}

fn write_stub(code: &mut FunctionBuilder, parameters: &[Value], callee: &'static Callee) {
    let shape = &callee.shape;
    let mut reserve = |size| {
        let slot = code.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, size, 4));
        code.ins().stack_addr(I64, slot, 0)
    };
    let (words, buffer) = (reserve(8 * shape.arguments.len() as u32 + 8), reserve(RESULT_BUFFER_SIZE));
    for (&(_, place), offset) in shape.arguments.iter().zip((0..).step_by(8)) {
        let value = if let Place::C(index) = place { parameters[index] } else { buffer };
        code.ins().store(MemFlagsData::trusted(), value, words, offset);
    }
    let callee = code.ins().iconst(I64, std::ptr::from_ref(callee) as i64);
    let result = call_runtime(code, enter as *const (), &[callee, words]);
    let results: Vec<_> = match shape.results[..] {
        [index] => vec![(index, result)],
        _ => (shape.buffered_results())
            .map(|(index, offset)| (index, code.ins().load(I64, MemFlagsData::trusted(), buffer, offset)))
            .collect(),
    };
    let results = fill(code, &shape.c_signature().returns, &results);
    code.ins().return_(&results);
}

/// `makeUpcallStub`.
pub fn make(
    thread: &mut Thread,
    handle: Handle,
    _abi: Unused,
    places: Handle,
    _has_result_buffer: bool,
    _buffer_size: i64,
) -> JResult<i64> {
    let read = || {
        let places = places.get(thread);
        Shape::read(handle.get(thread).reference(&TYPE)?, places.reference(&ARGUMENTS)?, places.reference(&RESULTS)?)
    };
    let shape = read().ok_or_else(|| thread.throw_null_pointer())?;
    let idle = STUBS.lock().idle.get_mut(&shape).and_then(Vec::pop);
    let address = match idle {
        Some(address) => address,
        None => {
            let callee = &*Box::leak(Box::new(Callee { shape, handle: RwLock::default() }));
            let address = super::make_stub(thread, callee.shape.c_signature(), |code, parameters| {
                write_stub(code, parameters, callee)
            })?;
            STUBS.lock().by_address.insert(address, callee);
            address
        }
    };
    *STUBS.lock().by_address[&address].handle.write() = Some(Global::new(handle.get(thread)));
    Ok(address as i64)
}

/// `freeUpcallStub0`. Returns false for anything but a stub in use.
pub fn free(_: &mut Thread, address: i64) -> bool {
    let stubs = &mut *STUBS.lock();
    let callee =
        stubs.by_address.get(&(address as usize)).copied().filter(|callee| callee.handle.write().take().is_some());
    callee.map(|callee| stubs.idle.entry(&callee.shape).or_default().push(address as usize)).is_some()
}

//! Calls from C to Java. A stub gathers its arguments in slots, and [`enter`] calls the method handle.

use std::sync::LazyLock;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value};
use cranelift_frontend::FunctionBuilder;
use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_heap::{Root, RootKind};
use rjit_vm::known::Reference;
use rjit_vm::link::invoke::handle_target;
use rjit_vm::{Handle, JResult, Thread, errors, fatal, known_fields};

use super::convention::{Place, Shape, as_type, call_runtime, fill, widen};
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
    /// Null while the stub is idle.
    handle: Root,
}

#[derive(Default)]
struct Stubs {
    by_address: HashMap<usize, &'static Callee>,
    idle: HashMap<&'static Shape, Vec<usize>>,
}

static STUBS: LazyLock<Mutex<Stubs>> = LazyLock::new(Mutex::default);

/// Gives the result as a slot holds it. An exception cannot pass through C, so it ends the process.
unsafe extern "C" fn enter(callee: &Callee, slots: *mut u64, count: usize) -> u64 {
    let env =
        rjit_jni::attach_until_exit().unwrap_or_else(|| fatal(format_args!("cannot attach a thread for an upcall")));
    env.run(|thread| {
        let handle = thread.rooted(callee.handle);
        let handle = handle.unwrap_or_else(|| fatal(format_args!("C called an upcall stub whose arena is closed")));
        let method = handle_target(handle).expect("a method handle is prepared");
        // SAFETY: the stub has filled the slots after the first, with primitives of the handle's type.
        let result = unsafe {
            *slots = handle.address() as u64;
            thread.call_with_slots(method, std::slice::from_raw_parts(slots, count))
        };
        result.unwrap_or_else(|_| {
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
    let (slots, buffer) = (reserve(16 * shape.arguments.len() as u32 + 8), reserve(RESULT_BUFFER_SIZE));
    let mut count = 1;
    for &(java_type, place) in &shape.arguments {
        let value = as_type(code, if let Place::C(index) = place { parameters[index] } else { buffer }, I64);
        let value = widen(code, value, java_type);
        code.ins().store(MemFlagsData::trusted(), value, slots, 8 * count);
        count += i32::from(java_type.slots());
    }
    let [callee, count] = [std::ptr::from_ref(callee) as i64, count.into()].map(|word| code.ins().iconst(I64, word));
    let result = call_runtime(code, enter as *const (), &[callee, slots, count]);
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
            let callee = &*Box::leak(Box::new(Callee { shape, handle: Root::new(0, RootKind::Strong) }));
            let address = super::make_stub(thread, callee.shape.c_signature(), |code, parameters| {
                write_stub(code, parameters, callee)
            })?;
            STUBS.lock().by_address.insert(address, callee);
            address
        }
    };
    STUBS.lock().by_address[&address].handle.set(handle.get(thread).address());
    Ok(address as i64)
}

/// `freeUpcallStub0`. Returns false for anything but a stub in use.
pub fn free(_: &mut Thread, address: i64) -> bool {
    let stubs = &mut *STUBS.lock();
    let callee = stubs.by_address.get(&(address as usize)).copied().filter(|callee| callee.handle.get() != 0);
    let callee = callee.inspect(|callee| callee.handle.set(0));
    callee.map(|callee| stubs.idle.entry(&callee.shape).or_default().push(address as usize)).is_some()
}

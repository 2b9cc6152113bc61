//! Calls from C to Java. A stub puts its arguments where a Java call takes them, and [`finish`] calls the handle's method.

use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value};
use cranelift_frontend::FunctionBuilder;
use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_classfile::JavaType;
use rjit_heap::{Root, RootKind};
use rjit_vm::known::Reference;
use rjit_vm::link::invoke::handle_target;
use rjit_vm::native::sources_of;
use rjit_vm::{Handle, JResult, Method, Thread, errors, fatal, known_fields};

use super::convention::{RESULT_BUFFER_SIZE, Shape, as_type, call_runtime, fill, widen};
use crate::builtin::Unused;

known_fields! {
    TYPE: Reference = "java/lang/invoke/MethodHandle" "type";
    ARGUMENTS: Reference = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" "argRegs";
    RESULTS: Reference = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" "retRegs";
}

/// What one stub calls.
struct Callee {
    shape: Shape,
    /// Null while the stub is idle.
    handle: Root,
    /// What `invokeBasic` called when the stub was made, and the mirror of its class. The handle may change its form.
    method: AtomicPtr<Method>,
    holder: Root,
}

#[derive(Default)]
struct Stubs {
    by_address: HashMap<usize, &'static Callee>,
    idle: HashMap<&'static Shape, Vec<usize>>,
}

static STUBS: LazyLock<Mutex<Stubs>> = LazyLock::new(Mutex::default);

/// Makes the calling thread run Java, so that the stub may put the arguments in it.
extern "C" fn begin() -> NonNull<Thread> {
    let mut thread = Thread::current().unwrap_or_else(|| {
        let attached = rjit_jni::attach_until_exit().and_then(|_| Thread::current());
        attached.unwrap_or_else(|| fatal(format_args!("cannot attach a thread for an upcall")))
    });
    // SAFETY: this is the calling thread, whose Rust callers wait for C to return.
    unsafe { thread.as_mut() }.leave_native();
    thread
}

/// Gives the result as a slot holds it. An exception cannot pass through C, so it ends the process.
unsafe extern "C" fn finish(thread: &mut Thread, callee: &Callee) -> u64 {
    let handle = thread.rooted(callee.handle);
    let handle = handle.unwrap_or_else(|| fatal(format_args!("C called an upcall stub whose arena is closed")));
    // SAFETY: the method is the handle's, and stays loaded with it. The stub has put primitives of its type in place.
    let result = unsafe { thread.call_prepared(&*callee.method.load(Relaxed), handle.address()) };
    let result = result.unwrap_or_else(|_| {
        let exception = thread.pending_exception().expect("the call threw");
        let message = errors::message_of(exception).map(|text| format!(": {text}")).unwrap_or_default();
        fatal(format_args!("an upcall threw {}{message}", exception.class()))
    });
    thread.enter_c();
    result
}

fn write_stub(code: &mut FunctionBuilder, parameters: &[Value], callee: &'static Callee) {
    let shape = &callee.shape;
    let buffer = code.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, RESULT_BUFFER_SIZE, 4));
    let thread = call_runtime(code, begin as *const (), &[]);
    let buffer = code.ins().stack_addr(I64, buffer, 0);
    let types = [JavaType::Reference].into_iter().chain(shape.arguments.iter().map(|it| it.0));
    for (&(_, place), (java_type, source)) in shape.arguments.iter().zip(sources_of(types).skip(1)) {
        let value = as_type(code, shape.parameter(place).map_or(buffer, |index| parameters[index]), I64);
        let value = widen(code, value, java_type);
        code.ins().store(MemFlagsData::trusted(), value, thread, source.offset());
    }
    let callee = code.ins().iconst(I64, std::ptr::from_ref(callee) as i64);
    let result = call_runtime(code, finish as *const (), &[thread, callee]);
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
            let [handle, holder] = [0; 2].map(|null| Root::new(null, RootKind::Strong));
            let callee = &*Box::leak(Box::new(Callee { shape, handle, method: AtomicPtr::default(), holder }));
            let address = super::make_stub(thread, callee.shape.c_signature(), |code, parameters| {
                write_stub(code, parameters, callee)
            })?;
            STUBS.lock().by_address.insert(address, callee);
            address
        }
    };
    let (callee, handle) = (STUBS.lock().by_address[&address], handle.get(thread));
    let method = handle_target(handle).expect("a method handle is prepared");
    callee.method.store(std::ptr::from_ref(method).cast_mut(), Relaxed);
    callee.holder.set(method.class().mirror(thread).address());
    callee.handle.set(handle.address());
    Ok(address as i64)
}

/// `freeUpcallStub0`. Returns false for anything but a stub in use.
pub fn free(_: &mut Thread, address: i64) -> bool {
    let stubs = &mut *STUBS.lock();
    let callee = stubs.by_address.get(&(address as usize)).copied().filter(|callee| callee.handle.get() != 0);
    let callee = callee.inspect(|callee| [callee.handle, callee.holder].iter().for_each(|root| root.set(0)));
    callee.map(|callee| stubs.idle.entry(&callee.shape).or_default().push(address as usize)).is_some()
}

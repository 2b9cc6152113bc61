//! Calling the C function of a native method.
//!
//! Where each argument goes is worked out once, when the method is bound. A reference is passed as the
//! address of its slot in the Java frame, so a call makes no handle. Compiled code takes a shorter way
//! when all arguments come in registers, since Java and C pass those in nearly the same ones.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::LazyLock;

use hashbrown::HashSet;
use parking_lot::Mutex;
use rjit_classfile::JavaType;
use rjit_vm::native::{DirectFunction, NativeCall, NativeCode, NativeFrame};
use rjit_vm::object::address_or_null;
use rjit_vm::{JResult, Method, Thread, Value};

use crate::arch::{FLOAT_REGISTERS, INTEGER_REGISTERS, Returned, call_c, call_with};
use crate::{Env, Ref};

const REGISTERS: usize = INTEGER_REGISTERS + FLOAT_REGISTERS;
/// A method has at most 255 arguments.
const MAX_WORDS: usize = REGISTERS + 256;

/// One argument: its slot in the Java frame, and its place among the words of [`call_c`].
#[derive(PartialEq, Eq, Hash)]
struct Move {
    slot: u8,
    is_reference: bool,
    word: u16,
}

#[derive(PartialEq, Eq, Hash)]
struct Plan {
    function: usize,
    moves: Box<[Move]>,
    stack_words: usize,
    /// A bit for each reference among the arguments of a [`NativeFrame`].
    references: u8,
}

/// Equal plans are shared, so that binding again, or in a class loaded again, takes no more memory.
static PLANS: LazyLock<Mutex<HashSet<&'static Plan>>> = LazyLock::new(Mutex::default);

impl Plan {
    fn new(method: &Method, function: usize) -> Self {
        // The environment and the class come first. A receiver takes the class's place.
        let mut integers = 1 + usize::from(method.is_static())..INTEGER_REGISTERS;
        let (mut floats, mut stack_words, mut next_slot) = (INTEGER_REGISTERS..REGISTERS, 0, 0);
        let receiver = (!method.is_static()).then_some(JavaType::Reference);
        let moves = receiver.into_iter().chain(method.signature().parameter_types()).map(|java_type| {
            let is_float = matches!(java_type, JavaType::Float | JavaType::Double);
            let word = if is_float { floats.next() } else { integers.next() }.unwrap_or_else(|| {
                stack_words += 1;
                REGISTERS + stack_words - 1
            });
            let slot = next_slot as u8;
            next_slot += java_type.slots();
            Move { slot, is_reference: java_type == JavaType::Reference, word: word as u16 }
        });
        let references = NativeFrame::references(method).filter(|&index| index < 8).map(|index| 1 << index).sum();
        Self { function, moves: moves.collect(), stack_words, references }
    }
}

/// The code that calls the C function at `address` as the body of `method`.
pub fn code_for(method: &Method, address: usize) -> NativeCode {
    let plan = Plan::new(method, address);
    let mut plans = PLANS.lock();
    let plan = plans.get(&plan).copied().unwrap_or_else(|| Box::leak(Box::new(plan)));
    plans.insert(plan);
    let direct: DirectFunction = if method.is_static() { call_directly::<true> } else { call_directly::<false> };
    NativeCode {
        function: call_function,
        data: std::ptr::from_ref(plan) as usize,
        direct: NativeFrame::suits(method).then_some(direct),
    }
}

fn call_function(thread: &mut Thread, call: NativeCall) -> JResult<u64> {
    // SAFETY: `code_for` pairs this function with a plan, and plans are never freed.
    let plan = unsafe { &*(call.data as *const Plan) };
    let mut words = [MaybeUninit::<u64>::uninit(); MAX_WORDS];
    words[0].write(Env::of(NonNull::from(&mut *thread)).address() as u64);
    words[1].write(Ref::of_class(call.method.class()).bits());
    for &Move { slot, is_reference, word } in &plan.moves {
        words[usize::from(word)].write(match is_reference {
            // SAFETY: the plan was made from the method's descriptor.
            true => Ref::of(unsafe { call.handle(slot.into()) }).bits(),
            false => call.bits(slot.into()),
        });
    }

    // SAFETY: the words follow the descriptor, which whoever bound the function vouches for.
    run_c(thread, call.method, || unsafe { call_c(words.as_ptr().cast(), plan.function, plan.stack_words) })
}

#[allow(clippy::too_many_arguments, reason = "they are the float argument registers")]
unsafe extern "C" fn call_directly<const IS_STATIC: bool>(
    thread: &mut Thread,
    frame: NativeFrame,
    plan: usize,
    s: f64,
    t: f64,
    u: f64,
    v: f64,
    w: f64,
    x: f64,
    y: f64,
    z: f64,
) -> u64 {
    // SAFETY: as in `call_function`.
    let (plan, method) = (unsafe { &*(plan as *const Plan) }, frame.method());
    let mut rest = std::array::from_fn(|index| {
        // SAFETY: the frame has a place for each register.
        let bits = unsafe { *frame.argument(index) };
        if plan.references >> index & 1 != 0 && bits != 0 { frame.argument(index) as u64 } else { bits }
    });
    let this = if IS_STATIC { Ref::of_class(method.class()).bits() } else { rest[0] };
    if !IS_STATIC {
        rest = std::array::from_fn(|index| rest[(index + 1) % rest.len()]);
    }
    let first = [Env::of(NonNull::from(&mut *thread)).address() as u64, this];
    // SAFETY: the registers follow the descriptor, which whoever bound the function vouches for.
    run_c(thread, method, || unsafe { call_with(plan.function, first, rest, [s, t, u, v, w, x, y, z]) }).unwrap_or(0)
}

/// Runs C in a local frame of its own, and gives the result as a slot holds it.
#[inline(always)]
fn run_c(thread: &mut Thread, method: &Method, call: impl FnOnce() -> Returned) -> JResult<u64> {
    let floor = thread.handle_mark();
    let outer_floor = std::mem::replace(&mut thread.native_handles, floor);
    let returned = thread.blocking(call);
    thread.native_handles = outer_floor;
    thread.release_handles(floor);
    thread.check()?;

    Ok(match method.result() {
        JavaType::Float => returned.float.to_bits() as u32 as u64,
        JavaType::Double => returned.float.to_bits(),
        // SAFETY: the function returned a `jobject`. No safepoint can have passed since its handle was released.
        JavaType::Reference => address_or_null(unsafe { Ref::from_bits(returned.integer) }.get(thread)) as u64,
        // SAFETY: the type is primitive.
        java_type => unsafe { Value::from_slot(thread, java_type, returned.integer) }.to_slot(thread),
    })
}

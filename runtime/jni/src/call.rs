//! Calling the C function of a native method.
//!
//! Every call gathers its arguments in the thread's argument words, where compiled code has already left those that
//! miss its registers. [`call_c`] picks them from there in an order that was worked out when the method was bound.
//! Floats in registers need no move, since Java and C pass them in the same ones.
//!
//! A reference is passed as the address of its place in the Java frame, so only a spilled one needs a handle.

use std::ptr::NonNull;
use std::sync::LazyLock;

use hashbrown::HashSet;
use parking_lot::Mutex;
use rjit_abi::call::FLOAT_REGISTERS;
use rjit_abi::layout::thread::ARGUMENT_COUNT;
use rjit_classfile::JavaType;
use rjit_classfile::access::SYNCHRONIZED;
use rjit_vm::native::{DirectFunction, INTEGER_ARGUMENTS, NativeCall, NativeCode, NativeFrame, Source, sources};
use rjit_vm::object::address_or_null;
use rjit_vm::{JResult, Method, Thread, Value};

use crate::arch::{INTEGER_REGISTERS, Returned, call_c};
use crate::{Env, Ref};

/// The words for what came in integer registers, and for the class. Of 255 arguments, none spills that far.
/// A byte can name each.
const FIRST_INTEGER: usize = 256 - INTEGER_ARGUMENTS;
const _: () = assert!(FIRST_INTEGER + INTEGER_ARGUMENTS <= ARGUMENT_COUNT);
const CLASS: usize = FIRST_INTEGER - 1;
/// C's integer registers after the one that carries the environment.
const REGISTERS: usize = INTEGER_REGISTERS - 1;

#[derive(PartialEq, Eq, Hash)]
struct Plan {
    function: usize,
    /// The word for each of [`REGISTERS`], then for an even number of stack words.
    order: Box<[u8]>,
    /// All ones for each reference among the arguments of a [`NativeFrame`].
    reference_masks: [u64; INTEGER_ARGUMENTS],
    arguments: Box<[(JavaType, Source)]>,
    spilled_references: Box<[u8]>,
}

/// Equal plans are shared, so that binding again, or in a class loaded again, takes no more memory.
static PLANS: LazyLock<Mutex<HashSet<&'static Plan>>> = LazyLock::new(Mutex::default);

impl Plan {
    fn new(method: &Method, function: usize) -> Self {
        let arguments: Box<[_]> = sources(method).collect();
        let (mut order, mut stack) = (Vec::from_iter(method.is_static().then_some(CLASS as u8)), Vec::new());
        let (mut reference_masks, mut spilled_references) = ([0; _], Vec::new());
        for &(java_type, source) in &arguments {
            let is_reference = java_type == JavaType::Reference;
            let word = match source {
                Source::Float(_) => continue,
                Source::Integer(index) => {
                    reference_masks[usize::from(index)] = if is_reference { u64::MAX } else { 0 };
                    FIRST_INTEGER as u8 + index
                }
                Source::Spilled(index) => {
                    spilled_references.extend(is_reference.then_some(index));
                    index
                }
            };
            let is_float = matches!(java_type, JavaType::Float | JavaType::Double);
            if is_float || order.len() == REGISTERS { &mut stack } else { &mut order }.push(word);
        }
        order.resize(REGISTERS, CLASS as u8);
        stack.resize(stack.len().next_multiple_of(2), CLASS as u8);
        order.append(&mut stack);
        Self {
            function,
            order: order.into(),
            reference_masks,
            arguments,
            spilled_references: spilled_references.into(),
        }
    }

    /// Runs C in a local frame of its own, and gives the result as a slot holds it.
    ///
    /// # Safety
    /// The thread's argument words and the floats are those of a call of `method`, for which the plan was made.
    #[inline(always)]
    unsafe fn call(&self, thread: &mut Thread, method: &Method, floats: [f64; FLOAT_REGISTERS]) -> JResult<u64> {
        thread.argument_words()[CLASS] = Ref::of_class(method.class()).bits();
        let (words, env) = (thread.argument_words().as_ptr(), Env::of(NonNull::from(&mut *thread)).address());
        let (floor, stack_words, [s, t, u, v, w, x, y, z]) =
            (thread.handle_mark(), self.order.len() - REGISTERS, floats);
        let outer_floor = std::mem::replace(&mut thread.native_handles, floor);
        thread.enter_c();
        // SAFETY: the words follow the descriptor, which whoever bound the function vouches for.
        let returned =
            unsafe { call_c(env, words, self.order.as_ptr(), self.function, stack_words, s, t, u, v, w, x, y, z) };
        thread.leave_native();
        thread.native_handles = outer_floor;
        thread.release_handles(floor);
        thread.check()?;

        let (java_type, Returned { integer, float }) = (method.result(), returned);
        // Tests cost the commonest types less than a jump through a table would.
        Ok(if matches!(java_type, JavaType::Int | JavaType::Void) {
            integer as i32 as u64
        } else if java_type == JavaType::Long {
            integer
        } else {
            convert_result(thread, java_type, integer, float)
        })
    }
}

#[inline(never)]
fn convert_result(thread: &Thread, java_type: JavaType, integer: u64, float: f64) -> u64 {
    match java_type {
        JavaType::Float => float.to_bits() as u32 as u64,
        JavaType::Double => float.to_bits(),
        // SAFETY: the function returned a `jobject`. No safepoint can have passed since its handle was released.
        JavaType::Reference => address_or_null(unsafe { Ref::from_bits(integer) }.get(thread)) as u64,
        // SAFETY: the type is primitive.
        _ => unsafe { Value::from_slot(thread, java_type, integer) }.to_slot(thread),
    }
}

/// The code that calls the C function at `address` as the body of `method`.
pub fn code_for(method: &Method, address: usize) -> NativeCode {
    let plan = Plan::new(method, address);
    let mut plans = PLANS.lock();
    let plan = plans.get(&plan).copied().unwrap_or_else(|| Box::leak(Box::new(plan)));
    plans.insert(plan);
    let direct: DirectFunction = match (method.is(SYNCHRONIZED), plan.spilled_references.is_empty()) {
        (true, _) => call_compiled::<true, true>,
        (false, false) => call_compiled::<true, false>,
        (false, true) => call_compiled::<false, false>,
    };
    NativeCode::new(call_interpreted, std::ptr::from_ref(plan) as usize, Some(direct))
}

fn call_interpreted(thread: &mut Thread, call: NativeCall) -> JResult<u64> {
    // SAFETY: `code_for` pairs this function with a plan, and plans are never freed.
    let (plan, mut floats, mut slot) = (unsafe { &*(call.data as *const Plan) }, [0.0; _], 0);
    for &(java_type, source) in &plan.arguments {
        let bits = match java_type {
            // SAFETY: the plan was made from the method's descriptor.
            JavaType::Reference => Ref::of(unsafe { call.handle(slot) }).bits(),
            _ => call.bits(slot),
        };
        match source {
            Source::Integer(index) => thread.argument_words()[FIRST_INTEGER + usize::from(index)] = bits,
            Source::Float(index) => floats[usize::from(index)] = f64::from_bits(bits),
            Source::Spilled(index) => thread.argument_words()[usize::from(index)] = bits,
        }
        slot += usize::from(java_type.slots());
    }
    // SAFETY: the arguments are in place.
    unsafe { plan.call(thread, call.method, floats) }
}

#[allow(clippy::too_many_arguments, reason = "they are the float argument registers")]
unsafe extern "C" fn call_compiled<const MAKES_HANDLES: bool, const LOCKS: bool>(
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
    // SAFETY: as in `call_interpreted`.
    let (plan, mark) = (unsafe { &*(plan as *const Plan) }, thread.handle_mark());
    let mut lock = None;
    if MAKES_HANDLES {
        // SAFETY: the plan was made from the method's descriptor, and no safepoint has passed since the call.
        unsafe { thread.handle_arguments(&plan.spilled_references) };
    }
    if LOCKS {
        // C may delete its reference to the receiver, so the lock has its own.
        lock = frame.lock_object(thread).map(|object| thread.handle(object));
        if let Some(object) = lock.filter(|object| !thread.try_lock(object.get(thread))) {
            let words = *thread.argument_words();
            thread.lock(object);
            *thread.argument_words() = words;
        }
    }
    for (index, &mask) in plan.reference_masks.iter().enumerate() {
        let place = frame.argument(index);
        // SAFETY: the frame has a place for each register. Volatile, since a merged load would wait for separate stores.
        let bits = unsafe { place.read_volatile() };
        thread.argument_words()[FIRST_INTEGER + index] = if bits & mask != 0 { place as u64 } else { bits };
    }
    // SAFETY: the arguments are in place.
    let result = unsafe { plan.call(thread, frame.method(), [s, t, u, v, w, x, y, z]) };
    if MAKES_HANDLES {
        lock.map(|object| thread.unlock(object.get(thread)));
        thread.release_handles(mark);
    }
    result.unwrap_or(0)
}

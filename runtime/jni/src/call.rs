//! Calling the C function of a native method.
//!
//! Where each argument goes is worked out once, when the method is bound. A reference is passed as the
//! address of its slot in the Java frame, so a call makes no handle. Compiled code needs no plan
//! when all arguments come in registers, since Java and C pass those in nearly the same ones.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::LazyLock;

use hashbrown::HashSet;
use parking_lot::Mutex;
use rjit_classfile::JavaType;
use rjit_classfile::access::SYNCHRONIZED;
use rjit_vm::native::{DirectFunction, INTEGER_ARGUMENTS, NativeCall, NativeCode, NativeFrame};
use rjit_vm::object::address_or_null;
use rjit_vm::{JResult, Method, Obj, Thread, Value};

use crate::arch::{FLOAT_REGISTERS, INTEGER_REGISTERS, Returned, call_c, call_with};
use crate::{Env, Ref};

const REGISTERS: usize = INTEGER_REGISTERS + FLOAT_REGISTERS;
/// A method has at most 255 arguments.
const MAX_WORDS: usize = REGISTERS + 256;

/// How many integer or reference arguments beyond Java's registers [`call_wide`] passes on.
const FEW_SPILLED: usize = 4;

/// Where compiled code passes an argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Integer(u8),
    Float(u8),
    Spilled(u8),
}

/// One argument: its slot in an interpreted frame, and its place among the words of [`call_c`].
#[derive(PartialEq, Eq, Hash)]
struct Move {
    slot: u8,
    source: Source,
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
    /// The same for the first spilled arguments, if the method takes no lock and spills few, none of them a float.
    spilled_references: Option<u8>,
}

/// Equal plans are shared, so that binding again, or in a class loaded again, takes no more memory.
static PLANS: LazyLock<Mutex<HashSet<&'static Plan>>> = LazyLock::new(Mutex::default);

fn is_float(java_type: JavaType) -> bool {
    matches!(java_type, JavaType::Float | JavaType::Double)
}

impl Plan {
    fn new(method: &Method, function: usize) -> Self {
        // The environment and the class come first. A receiver takes the class's place.
        let mut integers = 1 + usize::from(method.is_static())..INTEGER_REGISTERS;
        let (mut floats, mut stack_words, mut next_slot) = (INTEGER_REGISTERS..REGISTERS, 0, 0);
        let (mut java_integers, mut spilled) = (0..INTEGER_ARGUMENTS as u8, 0..u8::MAX);
        let receiver = (!method.is_static()).then_some(JavaType::Reference);
        let moves = receiver.into_iter().chain(method.signature().parameter_types()).map(|java_type| {
            let is_float = is_float(java_type);
            let in_register = match is_float {
                true => floats.clone().next().map(|word| Source::Float((word - INTEGER_REGISTERS) as u8)),
                false => java_integers.next().map(Source::Integer),
            };
            let source = in_register.or_else(|| spilled.next().map(Source::Spilled)).expect("at most 255 arguments");
            let word = if is_float { floats.next() } else { integers.next() }.unwrap_or_else(|| {
                stack_words += 1;
                REGISTERS + stack_words - 1
            });
            let slot = next_slot as u8;
            next_slot += java_type.slots();
            Move { slot, source, is_reference: java_type == JavaType::Reference, word: word as u16 }
        });
        let references = NativeFrame::references(method).map(|index| 1 << index).sum();
        let moves: Box<[Move]> = moves.collect();
        let float_count = method.signature().parameter_types().filter(|&java_type| is_float(java_type)).count();
        let is_wide = float_count <= FLOAT_REGISTERS && usize::from(spilled.start) <= FEW_SPILLED;
        let spilled_references = (is_wide && !method.is(SYNCHRONIZED)).then(|| {
            let spilled = moves.iter().filter(|step| matches!(step.source, Source::Spilled(_)));
            spilled.enumerate().map(|(index, step)| u8::from(step.is_reference) << index).sum()
        });
        Self { function, moves, stack_words, references, spilled_references }
    }
}

/// The code that calls the C function at `address` as the body of `method`.
pub fn code_for(method: &Method, address: usize) -> NativeCode {
    let plan = Plan::new(method, address);
    let mut plans = PLANS.lock();
    let plan = plans.get(&plan).copied().unwrap_or_else(|| Box::leak(Box::new(plan)));
    plans.insert(plan);
    let direct: DirectFunction = match (NativeFrame::is_plain(method), method.is_static()) {
        (true, true) => call_in_registers::<true>,
        (true, false) => call_in_registers::<false>,
        (false, _) if plan.spilled_references.is_none() => call_by_plan,
        (false, true) => call_wide::<true>,
        (false, false) => call_wide::<false>,
    };
    NativeCode { function: call_interpreted, data: std::ptr::from_ref(plan) as usize, direct: Some(direct) }
}

type Words = [MaybeUninit<u64>; MAX_WORDS];

/// Writes the environment, and the class that a receiver may then replace.
#[inline(always)]
fn begin_words(words: &mut Words, thread: &mut Thread, method: &Method) {
    words[0].write(Env::of(NonNull::from(thread)).address() as u64);
    words[1].write(Ref::of_class(method.class()).bits());
}

fn call_interpreted(thread: &mut Thread, call: NativeCall) -> JResult<u64> {
    // SAFETY: `code_for` pairs this function with a plan, and plans are never freed.
    let (plan, mut words) = (unsafe { &*(call.data as *const Plan) }, [MaybeUninit::uninit(); _]);
    begin_words(&mut words, thread, call.method);
    for &Move { slot, is_reference, word, .. } in &plan.moves {
        words[usize::from(word)].write(match is_reference {
            // SAFETY: the plan was made from the method's descriptor.
            true => Ref::of(unsafe { call.handle(slot.into()) }).bits(),
            false => call.bits(slot.into()),
        });
    }

    // SAFETY: the words follow the descriptor, which whoever bound the function vouches for.
    run_c(thread, call.method, || unsafe { call_c(words.as_ptr().cast(), plan.function, plan.stack_words) })
}

/// For compiled code that calls a synchronized method, or one with many arguments.
#[allow(clippy::too_many_arguments, reason = "they are the float argument registers")]
unsafe extern "C" fn call_by_plan(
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
    let (plan, mut words) = (unsafe { &*(plan as *const Plan) }, [MaybeUninit::uninit(); _]);
    let (method, floats, mark) = (frame.method(), [s, t, u, v, w, x, y, z], thread.handle_mark());
    begin_words(&mut words, thread, method);
    for &Move { source, is_reference, word, .. } in &plan.moves {
        // SAFETY: the plan was made from the method's descriptor, and no safepoint has passed since the call.
        words[usize::from(word)].write(unsafe {
            match source {
                Source::Float(index) => floats[usize::from(index)].to_bits(),
                Source::Integer(index) => pass(frame.argument(index.into()), is_reference),
                Source::Spilled(index) => pass_spilled(thread, index.into(), is_reference),
            }
        });
    }
    // C may delete its reference to the receiver, so the lock has its own.
    let lock = frame.lock_object(thread).map(|object| thread.handle(object)).inspect(|&object| thread.lock(object));
    // SAFETY: as in `call_interpreted`.
    let result = run_c(thread, method, || unsafe { call_c(words.as_ptr().cast(), plan.function, plan.stack_words) });
    lock.map(|object| thread.unlock(object.get(thread)));
    thread.release_handles(mark);
    result.unwrap_or(0)
}

/// What C gets for the argument at `place`: a reference that is not null goes as that address.
///
/// # Safety
/// `place` is in a [`NativeFrame`].
#[inline(always)]
unsafe fn pass(place: *mut u64, is_reference: bool) -> u64 {
    // SAFETY: passed on from the caller. Volatile, since a merged load would wait for the frame's separate stores.
    let bits = unsafe { place.read_volatile() };
    if is_reference && bits != 0 { place as u64 } else { bits }
}

/// What C gets for an argument that came in the thread. A reference needs a handle.
///
/// # Safety
/// `is_reference` is true to the method's descriptor, and no safepoint has passed since the call.
#[inline(always)]
unsafe fn pass_spilled(thread: &Thread, index: usize, is_reference: bool) -> u64 {
    #[inline(never)]
    fn keep(thread: &Thread, object: Obj<'_>) -> u64 {
        Ref::of(Some(thread.handle(object))).bits()
    }
    let bits = thread.kernel_argument(INTEGER_ARGUMENTS + index);
    // SAFETY: passed on from the caller.
    if is_reference { unsafe { Obj::at(bits as usize) }.map_or(0, |object| keep(thread, object)) } else { bits }
}

/// For a method with a few more arguments than registers. They go straight to their places on C's stack.
#[allow(clippy::too_many_arguments, reason = "they are the float argument registers")]
unsafe extern "C" fn call_wide<const IS_STATIC: bool>(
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
    #[rustfmt::skip]
    type Wide<R> = unsafe extern "C" fn(
        u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64,
    ) -> R;
    // SAFETY: as in `call_interpreted`.
    let (plan, method, mark) = (unsafe { &*(plan as *const Plan) }, frame.method(), thread.handle_mark());
    let spilled_references = plan.spilled_references.unwrap_or(0);
    // SAFETY: the frame has a place for each register.
    let [a, b, c, d, e]: [_; INTEGER_ARGUMENTS] =
        std::array::from_fn(|index| unsafe { pass(frame.argument(index), plan.references >> index & 1 != 0) });
    // SAFETY: the plan was made from the method's descriptor, and no safepoint has passed since the call.
    let [f, g, h, i]: [_; FEW_SPILLED] = unsafe {
        [
            pass_spilled(thread, 0, spilled_references & 1 != 0),
            pass_spilled(thread, 1, spilled_references & 2 != 0),
            pass_spilled(thread, 2, spilled_references & 4 != 0),
            pass_spilled(thread, 3, spilled_references & 8 != 0),
        ]
    };
    let env = Env::of(NonNull::from(&mut *thread)).address() as u64;
    let [this, a, b, c, d, e, f, g, h, i] = match IS_STATIC {
        true => [Ref::of_class(method.class()).bits(), a, b, c, d, e, f, g, h, i],
        false => [a, b, c, d, e, f, g, h, i, 0],
    };
    // SAFETY: the arguments follow the descriptor, and the convention lets a function ignore further ones.
    let result = run_c(thread, method, || unsafe {
        if is_float(method.result()) {
            let function = std::mem::transmute::<usize, Wide<f64>>(plan.function);
            Returned { integer: 0, float: function(env, this, a, b, c, d, e, f, g, h, i, s, t, u, v, w, x, y, z) }
        } else {
            let function = std::mem::transmute::<usize, Wide<u64>>(plan.function);
            Returned { integer: function(env, this, a, b, c, d, e, f, g, h, i, s, t, u, v, w, x, y, z), float: 0.0 }
        }
    });
    thread.release_handles(mark);
    result.unwrap_or(0)
}

#[allow(clippy::too_many_arguments, reason = "they are the float argument registers")]
unsafe extern "C" fn call_in_registers<const IS_STATIC: bool>(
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
    let (plan, method) = (unsafe { &*(plan as *const Plan) }, frame.method());
    // SAFETY: the frame has a place for each register.
    let mut rest =
        std::array::from_fn(|index| unsafe { pass(frame.argument(index), plan.references >> index & 1 != 0) });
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
    thread.enter_c();
    let returned = call();
    thread.leave_native();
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

//! Deoptimization: turns one compiled frame into the interpreter frames it stands for.
//!
//! Objects that escape analysis removed are all allocated first and filled in afterwards, because they
//! may point at each other. While that may collect, the compiled frame is still the one that the
//! collector scans; values are read from it only once nothing can move any more.

use rjit_abi::frames::{Location, OnThrow, Reason, RemovedObject, Resume, Scope, Trap};
use rjit_classfile::flow::{Blocks, Liveness};
use rjit_classfile::{Instruction, JavaType};
use smallvec::SmallVec;

use crate::interpreter::activation::{self, ResumePoint};
use crate::stack::CompiledFrame;
use crate::{Handle, JResult, Method, Obj, Thread, Value, counters, vm};

/// Builds the frames for the compiled frame that called the stub, which then resumes the interpreter.
pub(crate) extern "C" fn deoptimize_caller(thread: &mut Thread) {
    counters::DEOPTIMIZATIONS.add(1);
    let frame = thread.calling_frame();
    thread.scope(|thread| {
        let table = &frame.code.frames;
        let mut scopes: SmallVec<&Scope, 8> = table.scopes_of(frame.site).collect();
        scopes.reverse();
        let method_of = |scope: &Scope| frame.code.methods[usize::from(scope.method)];
        let innermost = scopes[scopes.len() - 1];

        // This comes before anything that may stop the thread, which is when a bias can be revoked.
        let is_elided =
            |index: usize| frame.site.elided_locks.checked_shr(index as u32).is_some_and(|bits| bits & 1 != 0);
        let locks = scopes.iter().flat_map(|scope| table.state_of(scope)[2]).enumerate();
        for (_, &lock) in locks.filter(|&(index, _)| !is_elided(index)) {
            // SAFETY: the value is a reference, which the collector has kept current.
            unsafe { Obj::at(read(thread, frame, &[], lock) as usize) }.inspect(|&it| thread.count_brief_entry(it));
        }

        let mut exception = thread.take_exception();
        let returned = match (frame.site.resume, exception) {
            (Resume::After, None) => call_result(thread, method_of(innermost), innermost.bci),
            _ => None,
        };
        record_cause(thread, frame, exception.is_some());
        let removed = materialize(thread, frame).unwrap_or_else(|_| {
            exception = thread.take_exception();
            let error = exception.as_mut().expect("allocating has thrown");
            thread.interpreter.doomed_frames = count_doomed(thread, frame, &scopes, error);
            Vec::new()
        });

        let read = |thread: &Thread, location: Location| read(thread, frame, &removed, location);
        let mut lock_index = 0;
        activation::begin(thread);
        for (depth, scope) in scopes.iter().enumerate() {
            let [locals, stack, locks] = table.state_of(scope);
            let position = match frame.site.resume {
                _ if depth + 1 < scopes.len() => ResumePoint::InCall,
                Resume::Before => ResumePoint::Before,
                Resume::After => ResumePoint::After(returned.map(|value| value.to_slot(thread))),
                Resume::Entry => ResumePoint::Entry,
            };
            let values =
                |locations: &[Location]| locations.iter().map(|&l| read(thread, l)).collect::<SmallVec<u64, 16>>();
            let (mut locals, stack, locks) = (values(locals), values(stack), values(locks));
            thread.assign_locals(frame.record.caller().address(), scopes.len() - 1 - depth, &mut locals);
            activation::rebuild(thread, method_of(scope), scope.bci, position, exception.is_some(), &locals, &stack);
            for address in locks {
                let is_elided = is_elided(lock_index);
                lock_index += 1;
                // SAFETY: the value is a reference, and nothing collects any more.
                let Some(object) = (unsafe { Obj::at(address as usize) }) else { continue };
                // The lock was left out because no other thread can hold it.
                assert!(!is_elided || thread.try_lock(object), "an elided lock is contended");
                thread.interpreter.record_lock(address as usize);
            }
        }
        thread.exception = exception.map_or(0, |exception| exception.get(thread).address());
    });
    frame.unpatch(thread);
}

/// How many frames, from the innermost, may not catch the error of failing to allocate their removed objects.
/// Null stands in for those, and no bytecode may ever see it.
#[cold]
fn count_doomed(thread: &mut Thread, frame: CompiledFrame, scopes: &[&Scope], error: &mut Handle) -> usize {
    let table = &frame.code.frames;
    let is_lost = |location: &Location| match *location {
        Location::Removed(index) => {
            existing(frame, &frame.site.removed.of(&table.removed)[usize::from(index)]).is_none()
        }
        _ => false,
    };
    let is_whole = |scope: &&Scope| !table.state_of(scope).into_iter().flatten().any(is_lost);
    let mut can_catch = |depth: usize| {
        let (scope, method) = (scopes[depth], frame.code.methods[usize::from(scopes[depth].method)]);
        let Some(handler) = activation::catching_handler(thread, method, scope.bci, error) else { return false };
        let ([locals, _, locks], code) = (table.state_of(scope), method.code().expect("it has a handler"));
        let blocks = Blocks::new(&code, method.source().pool()).expect("it has been compiled");
        let needed = Liveness::new(&blocks).before(handler);
        let lacks_local = needed.iter().any(|local| locals.get(usize::from(local)).is_some_and(is_lost));
        !lacks_local && !locks.iter().any(is_lost) && scopes[..depth].iter().all(is_whole)
    };
    (0..scopes.len()).rev().take_while(|&depth| !can_catch(depth)).count()
}

/// What the call at `bci` returned into the frame, if it is a call with a result.
fn call_result(thread: &Thread, method: &'static Method, bci: u16) -> Option<Value> {
    let result = match method.instruction_at(bci) {
        Instruction::Invoke(..) | Instruction::InvokeDynamic(_) => method.result_of_call_at(bci),
        _ => JavaType::Void,
    };
    let bits = if matches!(result, JavaType::Float | JavaType::Double) { thread.float_result } else { thread.result };
    // SAFETY: the call has just returned these bits, and no safepoint has passed.
    (result != JavaType::Void).then(|| unsafe { Value::from_slot(thread, result, bits) })
}

fn record_cause(thread: &mut Thread, frame: CompiledFrame, is_throwing: bool) {
    let code = frame.code;
    let trap = if is_throwing && frame.site.on_throw == OnThrow::Deoptimize {
        let mut traps =
            code.frames.scopes_of(frame.site).map(|s| Trap { reason: Reason::Threw, method: s.method, bci: s.bci });
        let innermost = traps.next();
        traps.for_each(|trap| code.methods[usize::from(trap.method)].record_trap(trap.bci, trap.reason));
        innermost
    } else {
        frame.site.trap.filter(|trap| trap.reason != Reason::Stress)
    };
    if let Some(trap) = trap {
        // Code goes on for a while after a trap, but has lost that bet only once. A shared exit names no bet.
        let mut lost = code.state.lost_bets.lock();
        if trap.reason == Reason::Shared || !lost.contains(&trap) {
            code.methods[usize::from(trap.method)].record_trap(trap.bci, trap.reason);
            lost.extend((trap.reason != Reason::Shared).then_some(trap));
        }
        drop(lost);
        vm().tiers().inspect(|tiers| tiers.trapped(thread, code, trap));
    }
}

fn read(thread: &Thread, frame: CompiledFrame, removed: &[Handle], location: Location) -> u64 {
    match location {
        // Where memory ran out, null stands in while the frames throw that error.
        Location::Removed(index) => {
            if let Some(bits) = existing(frame, &frame.site.removed.of(&frame.code.frames.removed)[usize::from(index)])
            {
                return bits;
            }
            removed.get(usize::from(index)).map_or(0, |object| object.get(thread).address() as u64)
        }
        _ => frame.read(location).expect("only removed objects have no bits"),
    }
}

/// The reference that a removed object stands for after all, on the path that was taken. Its own is then unused.
fn existing(frame: CompiledFrame, object: &RemovedObject) -> Option<u64> {
    let [flag, reference] = object.unless?.map(|location| frame.read(location));
    reference.filter(|_| flag.is_some_and(|flag| flag as u32 == 0))
}

fn materialize(thread: &mut Thread, frame: CompiledFrame) -> JResult<Vec<Handle>> {
    let table = &frame.code.frames;
    let removed = frame.site.removed.of(&table.removed);
    let objects = removed.iter().map(|object| allocate(thread, frame, object)).collect::<JResult<Vec<_>>>()?;
    let is_filled = |object: &RemovedObject| !object.is_cached_box && existing(frame, object).is_none();
    for (description, object) in removed.iter().zip(&objects).filter(|(description, _)| is_filled(description)) {
        for field in description.fields.of(&table.fields) {
            let (object, bits) = (object.get(thread), read(thread, frame, &objects, field.value));
            // SAFETY: the compiler describes fields of this object's class, with values of their types.
            unsafe {
                match field.value {
                    Location::Reference(_) | Location::Object(_) | Location::Removed(_) => {
                        object.write_reference(field.offset.into(), Obj::at(bits as usize));
                    }
                    _ => object.write_sized(field.offset.into(), field.size.into(), bits),
                }
            }
        }
    }
    Ok(objects)
}

fn allocate(thread: &mut Thread, frame: CompiledFrame, object: &RemovedObject) -> JResult<Handle> {
    let class = frame.code.classes[usize::from(object.class)];
    if class.is_array() {
        thread.new_array(class, object.length.into())
    } else if object.is_cached_box {
        let field = object.fields.of(&frame.code.frames.fields).first();
        thread.box_of_class(class, field.and_then(|field| frame.read(field.value)).unwrap_or(0))
    } else {
        thread.new_instance(class)
    }
}

//! Objects, references to them, local frames and monitors.

use rjit_vm::{Class, Global, Handle, JResult, Thread, errors, vm};

use crate::invocation::{JAVA_VM, JavaVm, Out, versions};
use crate::{Env, Ref, Status};

/// The most local references that one request may ask room for, as under HotSpot. There is no limit on making them.
const MAX_CAPACITY: i32 = 65536;

pub extern "C" fn version() -> i32 {
    versions()[versions().len() - 1]
}

pub extern "C" fn java_vm(_: Env, out: Out<&JavaVm>) -> i32 {
    out.write(&JAVA_VM);
    0
}

/// The class, initialized. Throws unless it can have plain instances.
pub fn instantiable(thread: &mut Thread, class: Ref) -> JResult<&'static Class> {
    let class = class.class(thread)?;
    class.prepare_for_instances(thread).map(|()| class)
}

/// An instance on which no constructor has run.
pub fn instantiate(thread: &mut Thread, class: Ref) -> JResult<Handle> {
    instantiable(thread, class).and_then(|class| thread.new_instance(class))
}

pub extern "C" fn ensure_capacity(_: Env, capacity: i32) -> i32 {
    if (0..=MAX_CAPACITY).contains(&capacity) { 0 } else { -1 }
}

/// Forgets the frames that native methods left open when they returned.
fn drop_abandoned_frames(thread: &mut Thread) {
    let floor = thread.native_handles;
    while thread.jni.local_frames.pop_if(|&mut [_, inside]| inside > floor).is_some() {}
}

pub extern "C" fn push_local_frame(env: Env, capacity: i32) -> i32 {
    if ensure_capacity(env, capacity) != 0 {
        return -1;
    }
    env.run(|thread| {
        drop_abandoned_frames(thread);
        let outside = thread.native_handles;
        // An emptied handle below the frame gives every frame a floor of its own.
        let spacer = thread.handle(vm().primitive_class(rjit_classfile::JavaType::Void).mirror(thread));
        let inside = thread.handle_mark();
        thread.release_handle(spacer, inside);
        thread.native_handles = inside;
        thread.jni.local_frames.push([outside, inside]);
        0
    })
}

pub extern "C" fn pop_local_frame(env: Env, result: Ref) -> Ref {
    env.run(|thread| {
        drop_abandoned_frames(thread);
        let floor = thread.native_handles;
        let result = result.handle(thread);
        if let Some([outside, inside]) = thread.jni.local_frames.pop_if(|&mut [_, inside]| inside == floor) {
            thread.native_handles = outside;
            thread.release_handles(inside);
            thread.trim_handles(outside);
        }
        // A released handle can be read until the next is made.
        Ref::new_local(thread, |thread| result.map(|result| result.get(thread)))
    })
}

pub extern "C" fn new_local(env: Env, object: Ref) -> Ref {
    env.run(|thread| Ref::new_local(thread, |thread| object.get(thread)))
}

pub extern "C" fn delete_local(env: Env, object: Ref) {
    env.run(|thread| object.delete_local(thread));
}

pub extern "C" fn new_root<const IS_WEAK: bool>(env: Env, object: Ref) -> Ref {
    env.run(|thread| Ref::new_root(object.get(thread), IS_WEAK))
}

pub extern "C" fn delete_root(_: Env, object: Ref) {
    object.delete_root();
}

pub extern "C" fn reference_kind(_: Env, object: Ref) -> i32 {
    object.kind()
}

pub extern "C" fn is_same(env: Env, first: Ref, second: Ref) -> u8 {
    env.run(|thread| (first.peek(thread) == second.peek(thread)).into())
}

crate::entries! {
    pub fn allocate(thread, class: Ref) -> Handle {
        instantiate(thread, class)
    }

    pub fn class_of(thread, object: Ref) -> &'static Class {
        Ok(object.non_null(thread)?.get(thread).class())
    }

    pub fn is_virtual_thread(thread, object: Ref) -> bool {
        Ok(object.handle(thread).is_some_and(|it| rjit_vm::release::is_virtual_thread(it.get(thread))))
    }

    pub fn is_instance(thread, object: Ref, class: Ref) -> bool {
        let Some(object) = object.handle(thread) else { return Ok(true) };
        class.class(thread).map(|class| object.get(thread).is_instance_of(class))
    }

    pub fn enter_monitor(thread, object: Ref) -> Status {
        let object = object.non_null(thread)?;
        thread.lock(object);
        let held = Global::new(object.get(thread));
        thread.jni.monitors.push(held);
        Ok(Status)
    }

    pub fn exit_monitor(thread, object: Ref) -> Status {
        let object = object.non_null(thread)?;
        // A lock that a Java frame took is not C's to release.
        let Some(index) = thread.jni.monitors.iter().rposition(|held| held.get(thread) == object.get(thread)) else {
            return Err(thread.throw(&errors::ILLEGAL_MONITOR_STATE, "current thread is not owner"));
        };
        thread.jni.monitors.remove(index);
        thread.unlock(object.get(thread));
        Ok(Status)
    }
}

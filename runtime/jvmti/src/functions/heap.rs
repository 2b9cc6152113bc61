//! Objects and their tags, and walks of the heap, which call the agent while the world is stopped.

use std::ffi::c_void;

use hashbrown::HashSet;
use rjit_classfile::JavaType;
use rjit_heap::{Cause, Root};
use rjit_jni::Ref;
use rjit_vm::class::define::MIRROR_PROTECTION_DOMAIN;
use rjit_vm::thread::safepoint::World;
use rjit_vm::{Class, Field, Obj, Thread, gc, vm};

use crate::abi::{Error, List, Out, Outcome};
use crate::capabilities::TAGS;
use crate::environment::{Call, functions};
use crate::tags::Tags;

type Data = *const c_void;

/// A `jvmtiHeapReferenceInfo`, of which only the index of a field or element is ever given.
type Detail = [i64; 8];

/// The start of a `jvmtiHeapCallbacks`.
#[repr(C)]
pub struct Callbacks {
    object: Option<extern "C" fn(i64, i64, &mut i64, i32, Data) -> i32>,
    reference: Option<extern "C" fn(Edge, Option<&Detail>, i64, i64, i64, &mut i64, *mut i64, i32, Data) -> i32>,
    /// For primitive fields, arrays and strings.
    values: [usize; 3],
}

/// A `jvmtiHeapReferenceKind`.
#[derive(Clone, Copy)]
#[repr(i32)]
enum Edge {
    Class = 1,
    Field = 2,
    Element = 3,
    Loader = 4,
    ProtectionDomain = 6,
    Interface = 7,
    StaticField = 8,
    Superclass = 10,
    SystemClass = 22,
    Thread = 26,
    OtherRoot = 27,
}

const VISIT: i32 = 0x100;
const ABORT: i32 = 0x8000;

/// An edge, its target, and for a field or element its index.
type Target<'gc> = (Edge, Obj<'gc>, Option<usize>);

/// The fields of a class with those that it inherits, each with the index that JVMTI gives it.
fn indexed_fields(class: &'static Class) -> impl Iterator<Item = (&'static Field, usize)> {
    let first = class.all_interfaces().iter().map(|interface| interface.fields().len()).sum();
    let ancestry: Vec<_> = class.ancestry().take(if class.is_interface() { 1 } else { usize::MAX }).collect();
    ancestry.into_iter().rev().flat_map(Class::fields).zip(first..).filter(|it| it.0.java_type() == JavaType::Reference)
}

fn targets<'gc>(thread: &'gc Thread, object: Obj<'gc>) -> Vec<Target<'gc>> {
    let (class, mirror) = (object.class(), |class: &Class| class.mirror(thread));
    let load = |edge| move |(field, index)| Some((edge, object.load_reference_field(field)?, Some(index)));
    if let Some(own) = class.is_mirror_class().then(|| object.mirrored_class()).filter(|own| !own.is_primitive()) {
        let ties = [
            (Edge::Superclass, own.superclass().map(mirror)),
            (Edge::Loader, own.loader().object(thread)),
            (Edge::ProtectionDomain, object.reference(&MIRROR_PROTECTION_DOMAIN)),
        ];
        let ties = ties.into_iter().chain(own.interfaces().iter().map(|it| (Edge::Interface, Some(mirror(it)))));
        let statics = indexed_fields(own).filter(|it| it.0.is_static() && it.0.class() == own);
        return ties
            .filter_map(|(edge, to)| Some((edge, to?, None)))
            .chain(statics.filter_map(load(Edge::StaticField)))
            .collect();
    }
    let elements = class.is_reference_array().then(|| object.references().iter().enumerate()).into_iter().flatten();
    let elements = elements.filter_map(|(index, to)| Some((Edge::Element, to?, Some(index))));
    let fields = indexed_fields(class).filter(|it| !it.0.is_static()).filter_map(load(Edge::Field));
    [(Edge::Class, mirror(class), None)].into_iter().chain(elements).chain(fields).collect()
}

fn roots<'gc>(thread: &'gc Thread, world: &'gc mut World) -> Vec<Target<'gc>> {
    let mut roots = Vec::new();
    Root::for_each_strong(|root, _| {
        let edge = |object: Obj| if object.class().is_mirror_class() { Edge::SystemClass } else { Edge::OtherRoot };
        roots.extend(thread.rooted(root).map(|object| (edge(object), object, None)));
    });
    for other in world.threads().map(|other| &*other) {
        roots.extend(other.java_thread().map(|object| (Edge::Thread, object, None)));
        other.for_each_reference(|_, object| roots.push((Edge::OtherRoot, object, None)));
    }
    roots
}

struct Walk<'a> {
    thread: &'a Thread,
    tags: &'a mut Tags,
    filter: i32,
    class: Option<&'static Class>,
}

impl Walk<'_> {
    fn class_tag(&mut self, object: Obj<'_>) -> i64 {
        self.tags.get(self.thread, object.class().mirror(self.thread))
    }

    /// Unless the object is filtered out, calls `report` with its class's tag, its size, its tag and its length.
    fn offer(&mut self, object: Obj<'_>, report: impl FnOnce(i64, i64, &mut i64, i32) -> i32) -> i32 {
        let (tag, class_tag) = (self.tags.get(self.thread, object), self.class_tag(object));
        let traits = if tag != 0 { 4 } else { 8 } | if class_tag != 0 { 16 } else { 32 };
        if self.filter & traits != 0 || self.class.is_some_and(|class| class != object.class()) {
            return VISIT;
        }
        let (mut new_tag, length) = (tag, if object.class().is_array() { object.length() as i32 } else { -1 });
        let control = report(class_tag, object.size() as i64, &mut new_tag, length);
        if new_tag != tag {
            self.tags.set(self.thread, object, new_tag);
        }
        control
    }
}

impl Call<'_> {
    fn walk(
        &mut self,
        filter: i32,
        class: Ref,
        callbacks: Option<&Callbacks>,
        collects: bool,
        body: impl FnOnce(Walk, &mut World, &Callbacks),
    ) -> Outcome {
        let callbacks = callbacks.ok_or(Error::NULL_POINTER)?;
        Error::NOT_AVAILABLE.unless(callbacks.values == [0; 3])?;
        let (class, environment) = ((class.bits() != 0).then(|| self.class(class)).transpose()?, self.environment);
        self.thread.stop_the_world(|thread, world| {
            if collects {
                gc::collect_stopped(thread, world, Cause::Explicit);
            }
            body(Walk { thread, tags: &mut environment.tags.lock(), filter, class }, world, callbacks);
        });
        Ok(())
    }
}

functions! {
    fn size(call, object: Ref, out: Out<i64>) {
        out.set(call.object(object)?.get(call.thread).size() as i64)
    }

    fn hash_code(call, object: Ref, out: Out<i32>) {
        out.set(call.thread.identity_hash(call.object(object)?.get(call.thread)))
    }

    fn collect(call) {
        call.thread.collect(Cause::Explicit);
        Ok(())
    }

    #[needs(TAGS)]
    fn tag(call, object: Ref, out: Out<i64>) {
        out.set(call.environment.tags.lock().get(call.thread, call.object(object)?.get(call.thread)))
    }

    #[needs(TAGS)]
    fn set_tag(call, object: Ref, tag: i64) {
        call.environment.tags.lock().set(call.thread, call.object(object)?.get(call.thread), tag);
        Ok(())
    }

    #[needs(TAGS)]
    fn with_tags(call, length: i32, wanted: List<i64>, count: Out<i32>, objects: Out<Out<Ref>>, tags: Out<Out<i64>>) {
        let wanted: HashSet<i64> = wanted.of_length(length)?.iter().copied().collect();
        Error::ILLEGAL_ARGUMENT.unless(!wanted.contains(&0))?;
        let (found, their_tags): (Vec<_>, Vec<_>) = (call.environment.tags.lock().all(call.thread))
            .filter(|entry| wanted.contains(&entry.1))
            .map(|(object, tag)| (call.thread.handle(object), tag))
            .unzip();
        count.set(found.len() as i32)?;
        tags.offer(|| Out::copy_of(their_tags))?;
        if objects.is_null() { Ok(()) } else { call.give_all(count, objects, found) }
    }

    #[needs(TAGS)]
    fn iterate(call, filter: i32, class: Ref, callbacks: Option<&Callbacks>, data: Data) {
        call.walk(filter, class, callbacks, true, |mut walk, _, callbacks| {
            let (Some(callback), mut control) = (callbacks.object, 0) else { return };
            let mut visit = |object| {
                if control & ABORT == 0 {
                    control = walk.offer(object, |class_tag, size, tag, length| callback(class_tag, size, tag, length, data));
                }
            };
            // SAFETY: the world is stopped after a full collection, and the walk gives objects' addresses.
            unsafe { vm().heap.walk(|address| Obj::at(address).into_iter().for_each(&mut visit)) };
        })
    }

    #[needs(TAGS)]
    fn follow_references(call, filter: i32, class: Ref, start: Ref, callbacks: Option<&Callbacks>, data: Data) {
        let start = start.handle(call.thread);
        call.walk(filter, class, callbacks, false, |mut walk, world, callbacks| {
            let (Some(callback), thread) = (callbacks.reference, walk.thread) else { return };
            let start = start.map(|start| start.get(thread));
            let (mut pending, mut seen) = (vec![start], HashSet::<usize>::from_iter(start.map(Obj::address)));
            let mut all_roots = if start.is_none() { roots(thread, world) } else { Vec::new() };
            while let Some(from) = pending.pop() {
                for (edge, to, index) in from.map_or_else(|| std::mem::take(&mut all_roots), |from| targets(thread, from)) {
                    let (from_class_tag, from_tag) = from.map_or((0, 0), |it| (walk.class_tag(it), walk.tags.get(thread, it)));
                    let (detail, mut new_from_tag) = (index.map(|index| [index as i64; _]), from_tag);
                    let control = walk.offer(to, |class_tag, size, tag, length| {
                        let referrer = from.map_or(std::ptr::null_mut(), |from| if from == to { &raw mut *tag } else { &raw mut new_from_tag });
                        callback(edge, detail.as_ref(), class_tag, from_class_tag, size, tag, referrer, length, data)
                    });
                    from.filter(|_| new_from_tag != from_tag).inspect(|&from| walk.tags.set(thread, from, new_from_tag));
                    if control & ABORT != 0 {
                        return;
                    } else if control & VISIT != 0 && seen.insert(to.address()) {
                        pending.push(Some(to));
                    }
                }
            }
        })
    }
}

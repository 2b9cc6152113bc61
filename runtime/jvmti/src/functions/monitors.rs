//! Who holds and who awaits the locks of Java objects.

use std::mem::offset_of;

use rjit_jni::Ref;
use rjit_vm::thread::Status;
use rjit_vm::{Global, Handle, Obj, Thread};

use crate::abi::{Out, Outcome};
use crate::capabilities::{CONTENDED_MONITOR, MONITOR_DEPTHS, MONITOR_USAGE, OWNED_MONITORS};
use crate::environment::{Call, functions};
use crate::threads::status_of;

/// A `jvmtiMonitorStackDepthInfo`.
#[repr(C)]
pub struct Held {
    monitor: Ref,
    depth: i32,
}

/// A `jvmtiMonitorUsage`.
#[repr(C)]
pub struct Usage {
    owner: Ref,
    entries: i32,
    entrant_count: i32,
    entrants: Out<Ref>,
    waiter_count: i32,
    waiters: Out<Ref>,
}

/// Each entry of a lock, newest first, with the depth of its frame. JNI's have -1. One that is waited on is not held.
fn entries(thread: &Thread, is_carrying: bool) -> Vec<(Obj<'_>, i32)> {
    let positions: Vec<_> = thread.places(is_carrying).map(|place| place.position).collect();
    let in_frames = thread.locked_objects().into_iter();
    let in_frames =
        in_frames.filter_map(|(position, object)| Some((object, positions.binary_search(&position).ok()? as i32)));
    let from_jni = thread.jni.monitors.iter().map(|object| (object.get(thread), -1));
    in_frames.chain(from_jni).filter(|entry| Some(entry.0) != thread.awaited_object()).collect()
}

fn is_blocked(thread: &Thread) -> bool {
    thread.carrier_thread().is_some_and(|object| status_of(object, thread) == Status::Blocked as i32)
}

impl Call<'_> {
    fn owned(&mut self, given: Ref) -> Outcome<Vec<(Handle, i32)>> {
        let owned = self.with_stack(self.live_thread(given)?, |target, is_carrying| {
            let (mut all, mut seen) = (entries(target, is_carrying), hashbrown::HashSet::new());
            all.retain(|entry| seen.insert(entry.0.address()));
            all.into_iter().map(|(object, depth)| (Global::new(object), depth)).collect::<Vec<_>>()
        });
        Ok(owned
            .iter()
            .flatten()
            .map(|(object, depth)| (self.thread.handle(object.get(self.thread)), *depth))
            .collect())
    }
}

functions! {
    #[needs(OWNED_MONITORS)]
    fn owned(call, thread: Ref, count: Out<i32>, out: Out<Out<Ref>>) {
        let owned = call.owned(thread)?;
        call.give_all(count, out, owned.into_iter().map(|held| held.0).collect())
    }

    #[needs(MONITOR_DEPTHS)]
    fn owned_with_depths(call, thread: Ref, count: Out<i32>, out: Out<Out<Held>>) {
        let owned = call.owned(thread)?;
        let array = Out::copy_of(owned.iter().map(|&(_, depth)| Held { monitor: Ref::NULL, depth }).collect())?;
        count.set(owned.len() as i32).and(out.set(array))?;
        owned.iter().enumerate().try_for_each(|(index, held)| call.give(array.at(index).field(offset_of!(Held, monitor)), held.0))
    }

    #[needs(CONTENDED_MONITOR)]
    fn contended(call, thread: Ref, out: Out<Ref>) {
        let awaited = call.with_stack(call.live_thread(thread)?, |target, is_carrying| {
            let counts = !is_carrying && (is_blocked(target) || !rjit_vm::release::Trait::UncontendedWaits.holds());
            target.awaited_object().filter(|_| counts).map(Global::new)
        });
        call.give(out, awaited.flatten().map(|object| call.thread.handle(object.get(call.thread))))
    }

    #[needs(MONITOR_USAGE)]
    fn usage(call, object: Ref, out: Out<Usage>) {
        let object = call.object(object)?;
        let (mut owner, mut count, mut entrants, mut waiters) = (None, 0, Vec::new(), Vec::new());
        call.thread.stop_the_world(|thread, world| {
            for other in world.threads() {
                let Some(own) = other.java_thread().map(|it| thread.handle(it)) else { continue };
                let held = entries(other, false).iter().filter(|entry| entry.0 == object.get(thread)).count();
                if other.awaited_object() == Some(object.get(thread)) {
                    if is_blocked(other) { &mut entrants } else { &mut waiters }.push(own);
                } else if held != 0 {
                    (owner, count) = (Some(own), held as i32);
                }
            }
        });
        call.give(out.field(offset_of!(Usage, owner)), owner)?;
        out.field(offset_of!(Usage, entries)).set(count)?;
        call.give_all(out.field(offset_of!(Usage, entrant_count)), out.field(offset_of!(Usage, entrants)), entrants)?;
        call.give_all(out.field(offset_of!(Usage, waiter_count)), out.field(offset_of!(Usage, waiters)), waiters)
    }
}

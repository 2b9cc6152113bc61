//! Java threads, platform and virtual: finding their frames, and telling the VM what agents want of them.
//!
//! Agents' wishes are kept by thread id, but the VM knows only OS threads. So each of those is [refreshed](refresh)
//! when a wish changes, and when a virtual thread mounts or leaves it.

use std::sync::LazyLock;

use hashbrown::HashSet;
use parking_lot::Mutex;
use rjit_jni::Ref;
use rjit_vm::agent::watch::interest;
use rjit_vm::known::Reference;
use rjit_vm::known::THREAD_ID;
use rjit_vm::release::STATUS;
use rjit_vm::release::is_virtual_thread;
use rjit_vm::stack::JavaFrame;
use rjit_vm::thread::Status;
use rjit_vm::thread::continuation::is_entry;
use rjit_vm::{Handle, Obj, Thread, agent, known_fields};

use crate::abi::{Error, Outcome};
use crate::environment::{Call, environments};
use crate::events::{self, Kind};
use crate::{Phase, host};

known_fields! {
    pub INTERRUPTED: u8 = "java/lang/Thread" "interrupted";
    VIRTUAL_STATE: i32 = "java/lang/VirtualThread" "state";
    CARRIER: Reference = "java/lang/VirtualThread" "carrierThread";
    CONTINUATION: Reference = "java/lang/VirtualThread" "cont";
}

pub fn id_of(object: Obj<'_>) -> i64 {
    object.get(&THREAD_ID)
}

/// `None` until the thread's object has been constructed.
pub fn current_id(thread: &Thread) -> Option<i64> {
    thread.java_thread().map(id_of).filter(|&id| id != 0)
}

/// The calling thread, if it is attached and counts as stopped. In a collection's callback it does not.
pub fn in_native() -> Option<&'static Thread> {
    // SAFETY: this is the calling thread, which cannot detach while it is in a function of this crate.
    Thread::current().map(|thread| unsafe { thread.as_ref() }).filter(|thread| thread.is_stopped())
}

#[derive(Default)]
pub struct Suspensions {
    all_virtual: bool,
    platform: HashSet<i64>,
    /// The virtual threads for which the opposite of `all_virtual` holds.
    exceptions: HashSet<i64>,
}

pub static SUSPENSIONS: LazyLock<Mutex<Suspensions>> = LazyLock::new(Mutex::default);

impl Suspensions {
    pub fn holds(&self, object: Obj<'_>) -> bool {
        match is_virtual_thread(object) {
            true => self.all_virtual != self.exceptions.contains(&id_of(object)),
            false => self.platform.contains(&id_of(object)),
        }
    }

    pub fn set(&mut self, object: Obj<'_>, is_suspended: bool) {
        let (set, is_listed) = match is_virtual_thread(object) {
            true => (&mut self.exceptions, is_suspended != self.all_virtual),
            false => (&mut self.platform, is_suspended),
        };
        _ = if is_listed { set.insert(id_of(object)) } else { set.remove(&id_of(object)) };
    }

    /// For all virtual threads but those that stay as they are.
    pub fn set_all_virtual(&mut self, is_suspended: bool, unchanged: &[Obj<'_>]) {
        self.exceptions = unchanged.iter().filter(|&&it| self.holds(it) != is_suspended).map(|&it| id_of(it)).collect();
        self.all_virtual = is_suspended;
    }
}

/// `Thread.threadStatus`, or the same for a virtual thread, whose states differ in number by release but not in name.
pub fn status_of(object: Obj<'_>, thread: &Thread) -> i32 {
    const IS_BEING_READ: i32 = 1 << 8;
    const UNMOUNTED: [(&str, Status); 6] = [
        ("PARKED", Status::Parked),
        ("TIMED_PARKED", Status::TimedParked),
        ("BLOCKED", Status::Blocked),
        ("WAIT", Status::Waiting),
        ("TIMED_WAIT", Status::TimedWaiting),
        ("TERMINATED", Status::Terminated),
    ];
    if !is_virtual_thread(object) {
        return STATUS.of(object);
    }
    let (class, state) = (object.class(), object.get(&VIRTUAL_STATE) & !IS_BEING_READ);
    let is = |name| class.field_named(name).is_some_and(|field| class.mirror(thread).load_field(field) == state as u64);
    match (UNMOUNTED.iter().find(|row| is(row.0)), object.reference(&CARRIER)) {
        _ if is("NEW") => 0,
        (Some(row), _) => row.1 as i32,
        (None, carrier) => carrier.map_or(Status::Runnable as i32, |carrier| STATUS.of(carrier)),
    }
}

pub fn is_alive(object: Obj<'_>, thread: &Thread) -> bool {
    const ALIVE: i32 = 1;
    status_of(object, thread) & ALIVE != 0
}

impl Call<'_> {
    /// Null is the current thread.
    pub fn any_thread(&self, given: Ref) -> Outcome<Handle> {
        match given.bits() {
            0 => self.thread.java_thread().map(|object| self.thread.handle(object)).ok_or(Error::INVALID_THREAD),
            _ => self.instance(given, "java/lang/Thread", Error::INVALID_THREAD),
        }
    }

    pub fn live_thread(&self, given: Ref) -> Outcome<Handle> {
        let object = self.any_thread(given)?;
        let is_live = self.is_current(object) || is_alive(object.get(self.thread), self.thread);
        Error::THREAD_NOT_ALIVE.unless(is_live).map(|()| object)
    }

    /// The id of a live thread.
    pub fn thread_id(&self, given: Ref) -> Outcome<i64> {
        Ok(id_of(self.live_thread(given)?.get(self.thread)))
    }

    pub fn is_current(&self, object: Handle) -> bool {
        self.thread.java_thread() == Some(object.get(self.thread))
    }

    /// Runs `inspect` on the OS thread that has the frames of `object`, which stands still meanwhile. It is told whether
    /// `object` is only carrying a virtual thread there. `None` for a virtual thread that is not mounted.
    pub fn with_stack<R>(&mut self, object: Handle, inspect: impl FnOnce(&mut Thread, bool) -> R) -> Option<R> {
        if self.is_current(object) {
            return Some(inspect(self.thread, false));
        }
        self.thread.stop_the_world(|thread, world| {
            let (target, is_carrying) = world.threads().find_map(|other| {
                let is_carrying = relation(other, object.get(thread))?;
                Some((other, is_carrying))
            })?;
            Some(inspect(target, is_carrying))
        })
    }

    /// At most `limit` frames, newest first. They stay valid until the next safepoint.
    pub fn frames(&mut self, object: Handle, limit: usize) -> Vec<JavaFrame> {
        let mounted = self.with_stack(object, |target, is_carrying| mounted_frames(target, is_carrying, limit));
        mounted.unwrap_or_else(|| unmounted_frames(self.thread, object.get(self.thread), limit))
    }

    /// Tells the VM of a change in what is wanted of one thread, or of any.
    pub fn refresh(&mut self, object: Option<Handle>) {
        match object.filter(|&object| self.is_current(object)) {
            Some(_) => refresh(self.thread),
            None => self.thread.stop_the_world(|_, world| world.threads().for_each(refresh)),
        }
        self.thread.poll();
    }
}

/// Whether `object` is only carrying a virtual thread, if its frames are on this OS thread.
pub fn relation(thread: &Thread, object: Obj<'_>) -> Option<bool> {
    let is_current = thread.java_thread() == Some(object);
    (thread.carrier_thread() == Some(object) || is_current && !is_in_transit(thread)).then_some(!is_current)
}

/// Whether a virtual thread counts as current while its frames are frozen, and the carrier's own are running.
pub fn is_in_transit(thread: &Thread) -> bool {
    thread.java_thread() != thread.carrier_thread()
        && thread.java_frames().position(|frame| is_entry(&frame)).is_none_or(|own| own == 0)
}

pub fn mounted_frames(thread: &Thread, is_carrying: bool, limit: usize) -> Vec<JavaFrame> {
    thread.places(is_carrying).map(|place| place.java).take(limit).collect()
}

pub fn unmounted_frames(thread: &Thread, object: Obj<'_>, limit: usize) -> Vec<JavaFrame> {
    let continuation = is_virtual_thread(object).then(|| object.reference(&CONTINUATION)).flatten();
    let frames = continuation.into_iter().flat_map(|continuation| thread.suspended_frames(continuation));
    frames.filter(|frame| !frame.method.is_stand_in()).take(limit).collect()
}

/// Works out what is wanted of the Java thread that an OS thread runs now. That is the caller, or is stopped.
pub fn refresh(thread: &mut Thread) {
    const INTERESTS: [(Kind, u16); 5] = [
        (Kind::Step, interest::STEPS),
        (Kind::Entry, interest::ENTRIES),
        (Kind::Exit, interest::EXITS),
        (Kind::Exception, interest::EXCEPTIONS),
        (Kind::ExceptionCatch, interest::EXCEPTIONS),
    ];
    let Some((object, id)) = thread.java_thread().zip(current_id(thread)) else { return };
    // Only a debugger hears when the Java thread changes.
    let held = thread.carrier_thread().filter(|_| !agent::is_debugged()).unwrap_or(object);
    thread.set_suspended(SUSPENSIONS.lock().holds(held));
    let (mut interests, mut height) = (0, 0);
    for environment in environments().into_iter().filter(|_| Phase::now() == Phase::Live) {
        let state = environment.state.lock();
        let wants = |kind| state.callback(kind, Some(id)).is_some();
        interests |= INTERESTS.iter().filter(|row| wants(row.0)).fold(0, |all, row| all | row.1);
        if !state.watches.is_empty() && (wants(Kind::FieldRead) || wants(Kind::FieldWrite)) {
            interests |= interest::FIELDS;
        }
        height = state.threads.get(&id).into_iter().flat_map(|own| &own.pops).fold(height, |most, &it| most.max(it));
    }
    thread.set_interests(interests | if height != 0 { interest::OLD_EXITS } else { 0 }, height);
}

/// A virtual thread has mounted or left the calling thread.
#[inline]
pub fn thread_switched(thread: &mut Thread) {
    if agent::is_debugged() {
        refresh(thread);
    }
}

/// The current Java thread, platform or virtual, is about to run its task.
#[inline]
pub fn thread_starts(thread: &mut Thread) {
    if agent::is_listening() {
        thread_switched(thread);
        let kind =
            if thread.java_thread().is_some_and(is_virtual_thread) { Kind::VirtualStart } else { Kind::ThreadStart };
        events::post(thread, kind, &[]);
    }
}

/// The counterpart of [`thread_starts`]. The thread is still alive.
#[inline]
pub fn thread_ends(thread: &mut Thread) {
    let Some(object) = thread.java_thread().filter(|_| agent::is_listening()) else { return };
    let (id, was_virtual) = (id_of(object), is_virtual_thread(object));
    if was_virtual || host().peer_of(object).is_some() {
        events::post(thread, if was_virtual { Kind::VirtualEnd } else { Kind::ThreadEnd }, &[]);
    }
    environments().iter().for_each(|environment| _ = environment.state.lock().threads.remove(&id));
}

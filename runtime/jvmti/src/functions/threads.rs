//! Threads and their groups: listing, describing, suspending, and running an agent's own.

use std::mem::offset_of;

use rjit_jni::{Env, Ref};
use rjit_vm::known::Reference;
use rjit_vm::known::THREAD_NAME;
use rjit_vm::release::{IS_DAEMON, PRIORITY, Trait, is_virtual_thread};
use rjit_vm::{Global, Handle, Obj, Thread, errors, known_classes, known_fields, known_methods};

use crate::abi::{Error, List, Out, Outcome, Text, text};
use crate::capabilities::{CPU_TIME, OWN_CPU_TIME, SIGNAL, SUSPEND, VIRTUAL_THREADS};
use crate::environment::{Call, functions};
use crate::threads::{INTERRUPTED, SUSPENSIONS, is_alive, status_of};
use crate::{events, host};

known_classes!(CONSTANTS = "java/lang/Thread$Constants";);
known_methods!(INTERRUPT = "java/lang/Thread" "interrupt" "()V";);

known_fields! {
    CONTEXT_LOADER: Reference = "java/lang/Thread" "contextClassLoader";
    GROUP: Reference = "java/lang/Thread" "group";
    HOLDER: Reference = "java/lang/Thread" "holder";
    HELD_GROUP: Reference = "java/lang/Thread$FieldHolder" "group";
    GROUP_NAME: Reference = "java/lang/ThreadGroup" "name";
    PARENT: Reference = "java/lang/ThreadGroup" "parent";
    MAX_PRIORITY: i32 = "java/lang/ThreadGroup" "maxPriority";
    GROUP_IS_DAEMON: u8 = "java/lang/ThreadGroup" "daemon";
    SUBGROUPS: Reference = "java/lang/ThreadGroup" "groups";
    WEAK_SUBGROUPS: Reference = "java/lang/ThreadGroup" "weaks";
    REFERENT: Reference = "java/lang/ref/Reference" "referent";
}

/// A `jvmtiThreadInfo`.
#[repr(C)]
pub struct ThreadInfo {
    name: Text,
    priority: i32,
    is_daemon: bool,
    group: Ref,
    context_loader: Ref,
}

/// A `jvmtiThreadGroupInfo`.
#[repr(C)]
pub struct GroupInfo {
    parent: Ref,
    name: Text,
    max_priority: i32,
    is_daemon: bool,
}

fn name(string: Option<Obj<'_>>) -> Outcome<Text> {
    text(&*string.map(|string| string.text().to_utf8()).unwrap_or_default())
}

fn group_of<'gc>(object: Obj<'gc>, thread: &'gc Thread) -> Option<Obj<'gc>> {
    if is_virtual_thread(object) {
        let constants = CONSTANTS.if_loaded()?;
        constants.mirror(thread).load_reference_field(constants.field_named("VTHREAD_GROUP")?)
    } else if Trait::VirtualThreads.holds() {
        object.reference(&HOLDER)?.reference(&HELD_GROUP)
    } else {
        object.reference(&GROUP)
    }
}

fn subgroups(group: Obj<'_>) -> impl Iterator<Item = Obj<'_>> {
    let weak = Trait::VirtualThreads.holds().then(|| group.reference(&WEAK_SUBGROUPS)).flatten();
    let [strong, weak] = [group.reference(&SUBGROUPS), weak]
        .map(|all| all.into_iter().flat_map(|all| all.references().iter().flatten()));
    let weak = weak.filter_map(|reference| reference.reference(&REFERENT));
    strong.chain(weak.inspect(|group| rjit_heap::keep_alive(group.address())))
}

impl Call<'_> {
    fn group(&self, given: Ref) -> Outcome<Handle> {
        self.instance(given, "java/lang/ThreadGroup", Error::INVALID_THREAD_GROUP)
    }

    /// Notes that a thread is suspended or resumed. It takes effect at the next refresh.
    fn note_suspension(&self, given: Ref, suspends: bool) -> Outcome {
        let (object, mut suspensions) = (self.live_thread(given)?.get(self.thread), SUSPENSIONS.lock());
        Error::NOT_AVAILABLE.unless(!is_virtual_thread(object) || rjit_vm::agent::is_debugged())?;
        let error = if suspends { Error::THREAD_SUSPENDED } else { Error::THREAD_NOT_SUSPENDED };
        error.unless(suspensions.holds(object) != suspends).map(|()| suspensions.set(object, suspends))
    }

    fn give_cpu_time(&self, given: Ref, out: Out<i64>) -> Outcome {
        let object = self.live_thread(given)?.get(self.thread);
        Error::UNSUPPORTED_OPERATION.unless(!is_virtual_thread(object))?;
        out.set(host().peer_of(object).and_then(|peer| host().cpu_time(&peer)).ok_or(Error::THREAD_NOT_ALIVE)?)
    }
}

functions! {
    fn all(call, count: Out<i32>, out: Out<Out<Ref>>) {
        call.give_all(count, out, host().threads(call.thread))
    }

    fn current(call, out: Out<Ref>) {
        call.give_found(out, Thread::java_thread)
    }

    fn state(call, thread: Ref, out: Out<i32>) {
        const SUSPENDED: i32 = 1 << 20;
        const IS_INTERRUPTED: i32 = 1 << 21;
        let object = call.any_thread(thread)?.get(call.thread);
        let flags = [(SUSPENSIONS.lock().holds(object), SUSPENDED), (object.get(&INTERRUPTED) != 0, IS_INTERRUPTED)];
        let flags = flags.iter().filter(|flag| flag.0 && is_alive(object, call.thread)).map(|flag| flag.1);
        out.set(status_of(object, call.thread) | flags.sum::<i32>())
    }

    fn info(call, thread: Ref, out: Out<ThreadInfo>) {
        const NORMAL_PRIORITY: i32 = 5;
        let handle = call.any_thread(thread)?;
        let object = handle.get(call.thread);
        let (priority, is_daemon) = if is_virtual_thread(object) { (NORMAL_PRIORITY, true) } else { (PRIORITY.of(object), IS_DAEMON.of(object) != 0) };
        let has_ended = status_of(object, call.thread) == rjit_vm::thread::Status::Terminated as i32;
        out.set(ThreadInfo { name: name(object.reference(&THREAD_NAME))?, priority, is_daemon, group: Ref::NULL, context_loader: Ref::NULL })?;
        call.give_found(out.field(offset_of!(ThreadInfo, group)), |thread| group_of(handle.get(thread), thread).filter(|_| !has_ended))?;
        call.give_found(out.field(offset_of!(ThreadInfo, context_loader)), |thread| handle.get(thread).reference(&CONTEXT_LOADER))
    }

    #[needs(SUSPEND)]
    fn suspend[const SUSPENDS: bool](call, thread: Ref) {
        call.note_suspension(thread, SUSPENDS).map(|()| call.refresh(None))
    }

    #[needs(SUSPEND)]
    fn suspend_list[const SUSPENDS: bool](call, count: i32, threads: List<Ref>, results: Out<Error>) {
        let mut threads = threads.of_length(count)?.iter().enumerate();
        let noted = threads.try_for_each(|(index, &thread)| results.at(index).set(Error::of(call.note_suspension(thread, SUSPENDS))));
        call.refresh(None);
        noted
    }

    #[needs(SUSPEND | VIRTUAL_THREADS)]
    fn suspend_virtual[const SUSPENDS: bool](call, count: i32, exceptions: List<Ref>) {
        Error::NOT_AVAILABLE.unless(rjit_vm::agent::is_debugged())?;
        let exceptions = exceptions.of_length(count)?.iter().map(|&it| Ok(call.any_thread(it)?.get(call.thread)));
        let exceptions = exceptions.collect::<Outcome<Vec<_>>>()?;
        Error::INVALID_THREAD.unless(exceptions.iter().all(|&object| is_virtual_thread(object)))?;
        SUSPENSIONS.lock().set_all_virtual(SUSPENDS, &exceptions);
        call.refresh(None);
        Ok(())
    }

    #[needs(SIGNAL)]
    fn interrupt(call, thread: Ref) {
        let object = call.live_thread(thread)?;
        // No Java may run for a platform thread, since the locks that `interrupt` takes may belong to suspended threads.
        match host().peer_of(object.get(call.thread)) {
            Some(peer) => {
                object.get(call.thread).set(&INTERRUPTED, 1);
                peer.interrupt();
            }
            None => _ = INTERRUPT.call(call.thread, &[object.into()])?,
        }
        Ok(())
    }

    /// The exception takes effect at a probe, so only under a debugger.
    #[needs(SIGNAL)]
    fn stop(call, thread: Ref, exception: Ref) {
        Error::NOT_AVAILABLE.unless(rjit_vm::agent::is_debugged())?;
        let exception = call.instance(exception, "java/lang/Throwable", Error::INVALID_OBJECT)?;
        let (object, exception) = (call.live_thread(thread)?, Global::new(exception.get(call.thread)));
        let order = |target: &mut Thread, is_carrying: bool| {
            Error::OPAQUE_FRAME.unless(!is_carrying)?;
            target.order_throw(exception);
            // One that waits must wake up for it.
            if let Some(own) = target.carrier_thread().filter(|&it| status_of(it, target) != rjit_vm::thread::Status::Runnable as i32) {
                own.set(&INTERRUPTED, 1);
                target.peer().interrupt();
            }
            Ok(())
        };
        call.with_stack(object, order).unwrap_or(Err(Error::OPAQUE_FRAME))
    }

    fn run_agent(call, thread: Ref, function: usize, argument: u64, priority: i32) {
        let (object, environment) = (call.instance(thread, "java/lang/Thread", Error::INVALID_THREAD)?, call.environment);
        let fresh = object.get(call.thread);
        Error::UNSUPPORTED_OPERATION.unless(!is_virtual_thread(fresh))?;
        Error::INVALID_THREAD.unless(status_of(fresh, call.thread) == 0)?;
        Error::INVALID_PRIORITY.unless((1..=10).contains(&priority))?;
        Error::NULL_POINTER.unless(function != 0)?;
        PRIORITY.set(fresh, priority);
        IS_DAEMON.set(fresh, 1);
        let run = move |thread: &mut Thread| {
            let words = [Env::current().map_or(0, |jni| jni.address() as u64), argument];
            events::in_local_frame(thread, |thread| thread.blocking(|| events::call(function, environment, &words)));
        };
        let started = host().start(call.thread, object, Box::new(run));
        started.map_err(|thrown| if call.thread.is_throwing(&errors::OUT_OF_MEMORY) { Error::OUT_OF_MEMORY } else { thrown.into() })
    }

    fn storage(call, thread: Ref, out: Out<usize>) {
        let id = call.thread_id(thread)?;
        out.set(call.environment.state.lock().threads.get(&id).map_or(0, |own| own.storage))
    }

    fn set_storage(call, thread: Ref, data: usize) {
        let id = call.thread_id(thread)?;
        call.environment.state.lock().threads.entry(id).or_default().storage = data;
        Ok(())
    }

    #[needs(OWN_CPU_TIME)]
    fn own_cpu_time(call, out: Out<i64>) {
        call.give_cpu_time(Ref::NULL, out)
    }

    #[needs(CPU_TIME)]
    fn cpu_time(call, thread: Ref, out: Out<i64>) {
        call.give_cpu_time(thread, out)
    }

    fn top_groups(call, count: Out<i32>, out: Out<Out<Ref>>) {
        call.give_all(count, out, vec![host().system_group()])
    }

    fn group_info(call, group: Ref, out: Out<GroupInfo>) {
        let handle = call.group(group)?;
        let group = handle.get(call.thread);
        let (max_priority, is_daemon) = (group.get(&MAX_PRIORITY), group.get(&GROUP_IS_DAEMON) != 0);
        out.set(GroupInfo { parent: Ref::NULL, name: name(group.reference(&GROUP_NAME))?, max_priority, is_daemon })?;
        call.give_found(out.field(offset_of!(GroupInfo, parent)), |thread| handle.get(thread).reference(&PARENT))
    }

    fn group_children(call, group: Ref, thread_count: Out<i32>, threads: Out<Out<Ref>>, group_count: Out<i32>, groups: Out<Out<Ref>>) {
        let (thread, group) = (&*call.thread, call.group(group)?.get(call.thread));
        let mut members = host().threads(thread);
        members.retain(|member| group_of(member.get(thread), thread) == Some(group));
        let children = subgroups(group).map(|child| thread.handle(child)).collect();
        call.give_all(thread_count, threads, members)?;
        call.give_all(group_count, groups, children)
    }
}

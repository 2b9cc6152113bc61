//! `ThreadMXBean`: `ThreadInfo`, deadlocks, and each thread's processor time and allocation.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::{HashMap, HashSet};
use rjit_classfile::JavaType;
use rjit_jni::Ref;
use rjit_vm::thread::Peer;
use rjit_vm::thread::waits::IS_TIMING_WAITS;
use rjit_vm::{Handle, JResult, Thread, Value, counters, known_classes, known_methods};

use super::snapshot::{Detail, Snapshot, deadlocks};
use crate::convert::object_array;
use crate::lang::throwable::new_stack_trace;
use crate::threads;

known_classes! {
    THREAD = "java/lang/Thread";
    INFO = "java/lang/management/ThreadInfo";
}
known_methods! {
    NEW_INFO = "java/lang/management/ThreadInfo" "<init>"
        "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";
}

/// Added to the status of a thread that a debugger holds, or that runs native code.
const SUSPENDED: i32 = 0x0010_0000;
const IN_NATIVE: i32 = 0x40_0000;
/// The answer for a thread that is not alive, or a figure that is not measured.
const UNKNOWN: i64 = -1;

/// In nanoseconds. `None` once the thread has ended.
pub fn cpu_time(peer: &Peer, counts_kernel: bool) -> Option<i64> {
    // Linux names a thread's clocks by its id. The C library offers only the one that counts both modes.
    const OF_THREAD: i32 = 4;
    let clock = !(peer.os_id() as i32) << 3 | OF_THREAD | if counts_kernel { 2 } else { 1 };
    let mut time = MaybeUninit::uninit();
    // SAFETY: the call fills `time` when it succeeds.
    let time = unsafe { (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init()) };
    time.map(|time| time.tv_sec * 1_000_000_000 + time.tv_nsec)
}

/// The id 0 stands for the current thread.
fn peer_with_id(thread: &Thread, id: i64) -> Option<Arc<Peer>> {
    if id == 0 { Some(Arc::clone(thread.peer())) } else { threads::peer_with_id(id) }
}

fn cpu_time_with_id(thread: &Thread, id: i64, counts_kernel: u8) -> Option<i64> {
    cpu_time(&*peer_with_id(thread, id)?, counts_kernel != 0)
}

fn allocation_with_id(thread: &Thread, id: i64) -> Option<i64> {
    let peer = peer_with_id(thread, id)?;
    let is_own = Arc::ptr_eq(&peer, thread.peer());
    Some(if is_own { thread.allocated_bytes() } else { thread.allocated_bytes_of(&peer)? } as i64)
}

fn read_ids(thread: &mut Thread, ids: Ref) -> JResult<Vec<i64>> {
    Ok(ids.non_null(thread)?.get(thread).array().as_slice().to_vec())
}

fn answer_each(
    thread: &mut Thread,
    ids: Ref,
    answers: Ref,
    answer: impl Fn(&Thread, i64) -> Option<i64>,
) -> JResult<()> {
    let figures: Vec<_> = read_ids(thread, ids)?.into_iter().map(|id| answer(thread, id).unwrap_or(UNKNOWN)).collect();
    answers.non_null(thread).map(|answers| answers.get(thread).array().copy_from(0, &figures))
}

fn new_info(thread: &mut Thread, snapshot: &Snapshot) -> JResult<Handle> {
    let Snapshot { peer, monitors, .. } = snapshot;
    let times = IS_TIMING_WAITS.load(Relaxed).then(|| peer.waits.read());
    let [blocked, waited] =
        times.map_or([UNKNOWN; 2], |times| [times.blocked, times.waited].map(|time| time.as_millis() as i64));
    let depths: Vec<_> = monitors.iter().map(|held| held.0.map_or(-1, |depth| depth as i32)).collect();
    let arguments = [
        snapshot.object.into(),
        (snapshot.status
            | if snapshot.is_in_native { IN_NATIVE } else { 0 }
            | if snapshot.is_suspended { SUSPENDED } else { 0 })
        .into(),
        snapshot.awaited.into(),
        snapshot.owner.into(),
        Value::Long(peer.blocked_count.load(Relaxed) as i64),
        blocked.into(),
        Value::Long(peer.waited_count.load(Relaxed) as i64),
        waited.into(),
        new_stack_trace(thread, &snapshot.frames)?.into(),
        object_array(thread, &monitors.iter().map(|held| Some(held.1)).collect::<Vec<_>>())?.into(),
        thread.new_primitive_array(JavaType::Int, &depths)?.into(),
        object_array(thread, &snapshot.synchronizers.iter().copied().map(Some).collect::<Vec<_>>())?.into(),
    ];
    NEW_INFO.construct(thread, &arguments)
}

/// A `ThreadInfo[]` with an entry for each id, or without ids for every thread.
fn new_infos(thread: &mut Thread, ids: Option<Vec<i64>>, detail: Detail) -> JResult<Handle> {
    let wanted: Option<HashSet<_>> = ids.as_ref().map(|ids| ids.iter().copied().collect());
    let snapshots = Snapshot::take(thread, detail, |id| wanted.as_ref().is_none_or(|wanted| wanted.contains(&id)));
    let by_id: HashMap<_, _> = snapshots.iter().map(|snapshot| (snapshot.id, snapshot)).collect();
    let (class, ids) =
        (INFO.load(thread)?, ids.unwrap_or_else(|| snapshots.iter().map(|snapshot| snapshot.id).collect()));
    thread
        .new_array_from(class, ids, |thread, id| by_id.get(&id).map(|snapshot| new_info(thread, snapshot)).transpose())
}

/// A `Thread[]`, or null when there is no deadlock.
fn deadlocked_threads(thread: &mut Thread, counts_synchronizers: bool) -> JResult<Option<Handle>> {
    let (class, snapshots) = (THREAD.load(thread)?, Snapshot::take(thread, Detail::default(), |_| true));
    let members = deadlocks(thread, &snapshots, counts_synchronizers).concat();
    (!members.is_empty())
        .then(|| thread.new_array_from(class, members, |_, member| Ok(Some(member.object))))
        .transpose()
}

rjit_jni::entries! {
    /// A depth of -1 asks for every frame.
    pub fn fill_infos(thread, ids: Ref, max_depth: i32, out: Ref) -> i32 {
        let (ids, out) = (read_ids(thread, ids)?, out.non_null(thread)?);
        let infos = new_infos(thread, Some(ids), Detail { max_depth: max_depth as usize, ..Detail::default() })?;
        infos.get(thread).references().iter().enumerate().for_each(|(index, info)| out.get(thread).references().set(index, info));
        Ok(0)
    }

    pub fn dump(thread, ids: Ref, monitors: u8, synchronizers: u8, max_depth: i32) -> Handle {
        let ids = ids.handle(thread).map(|_| read_ids(thread, ids)).transpose()?;
        new_infos(thread, ids, Detail { max_depth: max_depth as usize, monitors: monitors != 0, synchronizers: synchronizers != 0 })
    }

    pub fn find_monitor_deadlocks(thread) -> Option<Handle> {
        deadlocked_threads(thread, false)
    }

    pub fn find_deadlocks(thread, monitors_only: u8) -> Option<Handle> {
        deadlocked_threads(thread, monitors_only == 0)
    }

    pub fn cpu_time_of(thread, id: i64, counts_kernel: u8) -> i64 {
        Ok(cpu_time_with_id(thread, id, counts_kernel).unwrap_or(UNKNOWN))
    }

    pub fn cpu_times(thread, ids: Ref, times: Ref, counts_kernel: u8) {
        answer_each(thread, ids, times, |thread, id| cpu_time_with_id(thread, id, counts_kernel))
    }

    pub fn allocation_of(thread, id: i64) -> i64 {
        Ok(allocation_with_id(thread, id).unwrap_or(UNKNOWN))
    }

    pub fn allocations_of(thread, ids: Ref, sizes: Ref) {
        answer_each(thread, ids, sizes, allocation_with_id)
    }

    pub fn total_allocation(thread) -> u64 {
        Ok(thread.stop_the_world(|_, world| {
            counters::BYTES_OF_ENDED_THREADS.get() + world.threads().map(|other| other.allocated_bytes()).sum::<u64>()
        }))
    }
}

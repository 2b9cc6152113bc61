//! What every thread is doing at one moment: its frames, the locks that it holds and the one it waits for.

use std::sync::Arc;

use hashbrown::HashMap;
use rjit_heap::Cause;
use rjit_vm::known::Reference;
use rjit_vm::stack::JavaFrame;
use rjit_vm::thread::safepoint::World;
use rjit_vm::thread::{Peer, Status};
use rjit_vm::{Handle, Obj, Thread, known_classes, known_fields, vm};

use rjit_vm::known::THREAD_ID;

known_classes!(SYNCHRONIZER = "java/util/concurrent/locks/AbstractOwnableSynchronizer";);
known_fields! {
    PARK_BLOCKER: Reference = "java/lang/Thread" "parkBlocker";
    OWNER: Reference = "java/util/concurrent/locks/AbstractOwnableSynchronizer" "exclusiveOwnerThread";
}

/// How much a snapshot holds.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    pub max_depth: usize,
    pub monitors: bool,
    /// Finding these takes a full collection and a walk of the heap.
    pub synchronizers: bool,
}

pub struct Snapshot {
    pub object: Handle,
    pub id: i64,
    pub peer: Arc<Peer>,
    /// A [`Status`].
    pub status: i32,
    pub is_in_native: bool,
    pub is_suspended: bool,
    pub frames: Vec<JavaFrame>,
    /// Each with the index of the frame that locked it, or `None` if JNI did.
    pub monitors: Vec<(Option<usize>, Handle)>,
    pub synchronizers: Vec<Handle>,
    /// The monitor that it enters or waits on, or the blocker that it parked with.
    pub awaited: Option<Handle>,
    /// The `java.lang.Thread` that holds `awaited`.
    pub owner: Option<Handle>,
}

fn is_parked(status: i32) -> bool {
    status == Status::Parked as i32 || status == Status::TimedParked as i32
}

fn synchronizer_owner(object: Obj<'_>) -> Option<Obj<'_>> {
    SYNCHRONIZER.if_loaded().filter(|class| object.is_instance_of(class)).and_then(|_| object.reference(&OWNER))
}

/// The synchronizers that are held, by their owner's id.
fn held_synchronizers(thread: &Thread, world: &mut World) -> HashMap<i64, Vec<Handle>> {
    rjit_vm::gc::collect_stopped(thread, world, Cause::Explicit);
    let mut held = HashMap::<_, Vec<_>>::new();
    // SAFETY: the world is stopped, and the walk gives the addresses of objects.
    unsafe {
        vm().heap.walk(|address| {
            if let Some((object, owner)) =
                Obj::at(address).and_then(|object| Some((object, synchronizer_owner(object)?)))
            {
                held.entry(owner.get(&THREAD_ID)).or_default().push(thread.handle(object));
            }
        });
    }
    held
}

impl Snapshot {
    /// The live threads whose id is wanted, oldest first. Their handles last for the caller's scope.
    pub fn take(thread: &mut Thread, detail: Detail, is_wanted: impl Fn(i64) -> bool) -> Vec<Snapshot> {
        thread.stop_the_world(|thread, world| {
            let mut synchronizers =
                if detail.synchronizers { held_synchronizers(thread, world) } else { HashMap::new() };
            let others: Vec<&Thread> = world.threads().map(|other| &*other).collect();
            let by_index: HashMap<_, _> =
                others.iter().filter_map(|other| Some((other.peer().index(), other.java_thread()?))).collect();
            let snapshots = others.iter().filter_map(|other| {
                let object = other.java_thread().filter(|object| is_wanted(object.get(&THREAD_ID)))?;
                let snapshot = Self::of(thread, other, object, detail, &by_index);
                Some(Self { synchronizers: synchronizers.remove(&snapshot.id).unwrap_or_default(), ..snapshot })
            });
            snapshots.filter(|snapshot| snapshot.status != Status::Terminated as i32).collect()
        })
    }

    fn of(thread: &Thread, other: &Thread, object: Obj<'_>, detail: Detail, by_index: &HashMap<u32, Obj<'_>>) -> Self {
        let status = rjit_vm::release::STATUS.of(object);
        let (awaited, owner) = if is_parked(status) {
            let blocker = object.reference(&PARK_BLOCKER);
            (blocker, blocker.and_then(synchronizer_owner))
        } else {
            let monitor = other.awaited_object().filter(|_| status != Status::Runnable as i32);
            (monitor, monitor.and_then(|monitor| by_index.get(&monitor.lock_owner()?).copied()))
        };
        let frames: Vec<_> = other.java_frames().take(detail.max_depth).collect();
        frames.iter().for_each(|frame| frame.method.class().hold(thread));
        let mut monitors = Vec::new();
        if detail.monitors {
            let in_frames = other.locked_objects().into_iter().filter(|&(depth, _)| depth < frames.len());
            let by_jni = other.jni.monitors.iter().map(|held| (None, held.get(thread)));
            let all = in_frames.map(|(depth, object)| (Some(depth), object)).chain(by_jni);
            // A thread gives up the monitor that it waits on.
            let held = all.filter(|(_, object)| object.lock_owner() == Some(other.peer().index()));
            monitors.extend(held.map(|(depth, object)| (depth, thread.handle(object))));
        }
        let is_in_native_method = other.java_frames().next().is_none_or(|frame| frame.method.is_native());
        Self {
            object: thread.handle(object),
            id: object.get(&THREAD_ID),
            peer: Arc::clone(other.peer()),
            status,
            is_suspended: other.peer().is_suspended(),
            is_in_native: status == Status::Runnable as i32 && other.is_stopped() && is_in_native_method,
            frames,
            monitors,
            synchronizers: Vec::new(),
            awaited: awaited.map(|object| thread.handle(object)),
            owner: owner.map(|object| thread.handle(object)),
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.status == Status::Blocked as i32
    }

    pub fn is_parked(&self) -> bool {
        is_parked(self.status)
    }
}

/// The rings of threads in which each waits for a lock that the next holds.
pub fn deadlocks<'s>(thread: &Thread, snapshots: &'s [Snapshot], counts_synchronizers: bool) -> Vec<Vec<&'s Snapshot>> {
    let by_id: HashMap<_, _> = snapshots.iter().enumerate().map(|(index, snapshot)| (snapshot.id, index)).collect();
    let holder = |snapshot: &Snapshot| {
        let owner = snapshot.owner.filter(|_| snapshot.is_blocked() || counts_synchronizers && snapshot.is_parked())?;
        by_id.get(&owner.get(thread).get(&THREAD_ID)).copied()
    };
    let rings = cycles(&snapshots.iter().map(holder).collect::<Vec<_>>());
    rings.into_iter().map(|ring| ring.into_iter().map(|index| &snapshots[index]).collect()).collect()
}

/// The cycles of a graph in which each node has at most one successor.
fn cycles(next: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut is_seen = vec![false; next.len()];
    let found = (0..next.len()).filter_map(|start| {
        let walk = std::iter::successors(Some(start), |&node| next[node]);
        let mut path: Vec<_> = walk.take_while(|&node| !std::mem::replace(&mut is_seen[node], true)).collect();
        let end = next[*path.last()?]?;
        Some(path.split_off(path.iter().position(|&node| node == end)?))
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn nodes_that_only_lead_to_a_cycle_are_not_in_it() {
        let next = [Some(1), Some(2), Some(1), Some(0), None, Some(4), Some(6)];
        assert_eq!(super::cycles(&next), [vec![1, 2], vec![6]]);
    }
}

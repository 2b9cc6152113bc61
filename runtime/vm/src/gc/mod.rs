//! The VM's side of garbage collection: stopping threads, finding roots, and waking the reference handler.

mod config;
mod idle;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};
use rjit_heap::{Cause, CollectionKind, Mutators, Policy, Root, Tlab};

pub use config::free_ratios;
pub(crate) use config::heap_config;

use crate::class::unload::{self, Unloaded};
use crate::object::string;
use crate::stack::roots;
use crate::thread::monitor;
use crate::thread::safepoint::World;
use crate::{Class, Handle, JResult, Obj, Thread, code, counters, known_classes, metadata, vm};

known_classes!(pub(crate) SOFT_REFERENCE = "java/lang/ref/SoftReference";);

/// Under `-XX:+StressGC`, every so many refills of an allocation buffer collect.
const STRESS_INTERVAL: u32 = 4;

static PENDING_LOCK: Mutex<()> = Mutex::new(());
static REFERENCES_PENDING: Condvar = Condvar::new();

static HAS_TURNED_CONCURRENT: AtomicBool = AtomicBool::new(false);

/// Whether compiled code must have the snapshot barrier. It can only come true, and only at a safepoint.
pub fn needs_snapshot_barrier() -> bool {
    vm().heap.config().policy == Policy::Concurrent || HAS_TURNED_CONCURRENT.load(Relaxed)
}

struct Roots<'w> {
    world: &'w mut World,
    unloaded: Unloaded,
}

impl Mutators for Roots<'_> {
    fn tlabs(&mut self, visit: &mut dyn FnMut(&mut Tlab)) {
        self.world.threads().for_each(|thread| visit(&mut thread.tlab));
    }

    fn stack_roots(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        for thread in self.world.threads() {
            thread.visit_own_roots(visit);
            roots::visit_frames(thread, visit);
        }
    }

    fn class_roots(&mut self, class: u32, is_reached: &dyn Fn(u32) -> bool, visit: &mut dyn FnMut(Root)) {
        // SAFETY: the heap passes the addresses of classes that it has reached.
        unsafe { metadata::at::<Class>(class) }.visit_owned_roots(is_reached, visit);
    }

    fn live_classes(&mut self, visit: &mut dyn FnMut(u32)) {
        let mut visit = |class: &'static Class| visit(class.address());
        for thread in self.world.threads() {
            thread.frames().for_each(|frame| frame.visit_unloadable_classes(&mut visit));
        }
    }

    fn after_marking(&mut self, is_class_live: &dyn Fn(u32) -> bool) {
        // A class that was being defined when concurrent marking began is known only by its mirror, which is newer.
        // SAFETY: the classes asked about are loaded.
        let has_mirror = |class| unsafe { metadata::at::<Class>(class) }.mirror_root().peek() != 0;
        self.unloaded = unload::unlink_dead(self.world, &|class| is_class_live(class) || has_mirror(class));
    }

    fn require_snapshot_barrier(&mut self) -> bool {
        if !needs_snapshot_barrier() {
            HAS_TURNED_CONCURRENT.store(true, Relaxed);
            vm().tiers().inspect(|tiers| tiers.barrier_changing());
            code::invalidate_stopped(self.world, |_| true);
        }
        true
    }
}

pub fn collect_stopped(thread: &Thread, world: &mut World, cause: Cause) {
    if vm().options.deduplicate_strings {
        string::enable_deduplication();
    }
    monitor::deflate_idle(thread);
    code::sweep_retired(world);
    let mut roots = Roots { world, unloaded: Unloaded::default() };
    let before = vm().heap.statistics();
    crate::agent::agents().inspect(|agents| agents.collecting(false));
    let collection = vm().heap.collect(cause, &mut roots);
    roots.unloaded.free();
    counters::COLLECTIONS.add(1);
    counters::CONCURRENT_MARKINGS.add((collection.kind == CollectionKind::Remark).into());
    counters::MIXED_COLLECTIONS.add((collection.kind == CollectionKind::Mixed).into());
    crate::watcher::WATCHER.get().inspect(|watcher| watcher.collected(&collection));
    vm().hooks().collected(&collection, &before);
    crate::agent::agents().inspect(|agents| agents.collecting(true));
    idle::watch(collection.committed);
    if let Some((class, clock)) =
        SOFT_REFERENCE.if_loaded().and_then(|class| Some((class, class.field_named("clock")?)))
    {
        // SAFETY: the field is a `long`.
        unsafe { class.mirror(thread).store_field(clock, vm().heap.soft_clock() as u64) };
    }
    if vm().logs_gc.load(Relaxed) {
        vm().log("gc", collection);
    }
    if vm().heap.has_pending_references() {
        drop(PENDING_LOCK.lock());
        REFERENCES_PENDING.notify_all();
    }
}

/// Finds room when the thread's buffer has none, collecting if need be.
#[cold]
pub(crate) fn allocate_slowly(thread: &mut Thread, size: usize, has_references: bool) -> JResult<usize> {
    static REFILLS: AtomicU32 = AtomicU32::new(0);
    let heap = vm().heap;
    if thread.allocates_quietly {
        return heap.allocate_slow(&mut thread.tlab, size, has_references).ok_or(crate::Thrown(()));
    }
    if vm().options.stress_gc && REFILLS.fetch_add(1, Relaxed).is_multiple_of(STRESS_INTERVAL) {
        thread.collect(Cause::Stress);
    }
    let attempt = |thread: &mut Thread| heap.allocate_slow(&mut thread.tlab, size, has_references);
    let address = attempt(thread).or_else(|| {
        // Loaders and modules take metadata too, and a young collection frees none.
        if !thread.is_making_out_of_memory {
            collect_for_metadata(thread, 0);
        }
        let causes = [Cause::Allocation { size }, Cause::LastResort { size }];
        let causes = causes.into_iter().take(if thread.is_making_out_of_memory { 0 } else { 2 });
        // Another thread may collect first, and each attempt comes before others can take the room.
        thread.stop_the_world(|thread, world| {
            attempt(thread).or_else(|| {
                causes.into_iter().find_map(|cause| {
                    collect_stopped(thread, world, cause);
                    attempt(thread)
                })
            })
        })
    });
    address.ok_or_else(|| thread.throw_out_of_memory("Java heap space"))
}

fn metadata_limit() -> usize {
    vm().options.max_metaspace.unwrap_or(usize::MAX).min(rjit_abi::layout::space::METADATA.len() / 8 * 7)
}

/// Classes take little of the heap, so a program that makes many must be made to collect for their sake.
fn collect_for_metadata(thread: &mut Thread, more: usize) {
    const FIRST_THRESHOLD: usize = 48 << 20;
    static THRESHOLD: AtomicUsize = AtomicUsize::new(FIRST_THRESHOLD);
    if metadata::used() + more > THRESHOLD.load(Relaxed).min(metadata_limit()) {
        thread.collect(Cause::Metadata);
        THRESHOLD.store((2 * metadata::used()).max(FIRST_THRESHOLD), Relaxed);
    }
}

pub(crate) fn check_metadata_limit(thread: &mut Thread, more: usize) -> JResult<()> {
    collect_for_metadata(thread, more);
    let fits = || metadata::used() + more <= metadata_limit();
    if !fits() {
        thread.collect(Cause::LastResort { size: 0 });
    }
    if fits() { Ok(()) } else { Err(thread.throw_out_of_memory("Metaspace")) }
}

impl Thread {
    pub fn collect(&mut self, cause: Cause) {
        self.stop_the_world(|thread, world| collect_stopped(thread, world, cause));
    }

    /// Blocks until a collection has cleared some reference.
    pub fn wait_for_pending_references(&mut self) {
        self.blocking(|| {
            REFERENCES_PENDING.wait_while(&mut PENDING_LOCK.lock(), |()| !vm().heap.has_pending_references())
        });
    }

    /// The first of the cleared references, which are chained through `discovered`.
    pub fn take_pending_references(&self) -> Option<Handle> {
        // SAFETY: the heap gives 0 or an object's current address.
        unsafe { Obj::at(vm().heap.take_pending_references()) }.map(|first| self.handle(first))
    }
}

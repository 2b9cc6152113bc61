//! Takes the VM's events as they come. One lock guards it all, and is never held across a safepoint.

use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rjit_abi::frames::Trap;
use rjit_classfile::Bci;
use rjit_jit::{Error, Tier};
use rjit_tiers::Target;
use rjit_tiers::observer::{Explanation, Observer};
use rjit_vm::code::CompiledCode;
use rjit_vm::watcher::Watcher;
use rjit_vm::{Class, Thread, vm};

use crate::model::*;
use crate::names::Names;
use crate::stacks::{Stack, Tree};
use crate::{Output, clock, explain, summary};

/// Of each sort. Later ones are only counted.
const MAX_EVENTS: usize = 50_000;
/// When there would be more slices, each two become one.
const MAX_SLICES: usize = 240;
const FIRST_SLICE_MS: f64 = 8.0;

pub struct Recorder {
    /// Taken at exit, while other threads still run.
    record: Mutex<Option<Record>>,
    output: Output,
    written: Once,
}

/// One installed piece of code.
pub struct Version {
    pub target: (MethodIndex, Option<Bci>),
    pub tier: Kind,
    pub ticks: u64,
    pub code: Code,
}

#[derive(Default)]
pub struct Record {
    pub names: Names,
    pub tree: Tree,
    pub timeline: Timeline,
    pub totals: Totals,
    pub methods: HashMap<MethodIndex, HotMethod>,
    /// By the code's id.
    pub versions: HashMap<u32, Version>,
    latest: HashMap<(MethodIndex, Option<Bci>), u32>,
    /// Those of code that has been compiled but is not yet installed.
    fresh: HashMap<(MethodIndex, Option<Bci>), Decisions>,
}

pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

fn now() -> f64 {
    millis(vm().started.elapsed())
}

fn kind_of(tier: Tier) -> Kind {
    if tier == Tier::Quick { Kind::Quick } else { Kind::Optimized }
}

fn list<T>(events: &mut Vec<T>, totals: &mut Totals, event: T) {
    if events.len() < MAX_EVENTS { events.push(event) } else { totals.events_left_out += 1 }
}

impl Record {
    fn method(&mut self, method: MethodIndex) -> &mut HotMethod {
        self.methods.entry(method).or_insert_with(|| HotMethod { method, ..HotMethod::default() })
    }

    fn key(&mut self, target: Target) -> (MethodIndex, Option<Bci>) {
        (self.names.of(target.method), target.loop_entry)
    }

    fn count(&mut self, kind: Kind, ticks: u64) {
        let (Timeline { slices, slice_ms, .. }, now) = (&mut self.timeline, now());
        while now >= *slice_ms * MAX_SLICES as f64 {
            (*slices, *slice_ms) = (slices.chunks(2).map(|pair| pair.iter().sum()).collect(), 2.0 * *slice_ms);
        }
        let index = (now / *slice_ms) as usize;
        slices.resize(slices.len().max(index + 1), Samples::default());
        slices[index].add(kind, ticks);
    }

    fn count_activity(&mut self, name: &'static str, kind: Kind, ticks: u32) {
        if ticks > 0 {
            self.tree.add([(self.names.of_activity(name), kind)].into_iter(), ticks.into());
            self.count(kind, ticks.into());
        }
    }

    fn count_stackless_ticks(&mut self) {
        self.count_activity("Collections and other pauses", Kind::Collector, clock::STOPPED_TICKS.swap(0, Relaxed));
        self.count_activity("Helper threads", Kind::Runtime, clock::OTHER_TICKS.swap(0, Relaxed));
    }

    fn count_stack(&mut self, stack: &Stack, (method, kind): (&'static rjit_vm::Method, Kind), ticks: u64) {
        let cut = stack.is_cut.then(|| (self.names.of_activity("Deep stacks, without their start"), Kind::Runtime));
        let shown = stack.frames.iter().rev().filter(|frame| !frame.0.is_hidden() || frame.0 == method);
        self.tree.add(cut.into_iter().chain(shown.map(|&(method, kind)| (self.names.of(method), kind))), ticks);
        self.count(kind, ticks);
        let method = self.names.of(method);
        self.method(method).samples.add(kind, ticks);
        if let Some(version) = stack.code.and_then(|code| self.versions.get_mut(&code.id)) {
            version.ticks += ticks;
        }
    }

    fn deoptimized(&mut self, code: &CompiledCode, reason: String, place: Option<Place>) {
        let method = self.names.of(code.method);
        self.method(method).deoptimizations += 1;
        self.totals.deoptimizations += 1;
        let event = Deoptimization { at_ms: now(), method, reason, place };
        list(&mut self.timeline.deoptimizations, &mut self.totals, event);
    }
}

impl Recorder {
    pub(crate) fn new(output: Output) -> Self {
        let timeline = Timeline { slice_ms: FIRST_SLICE_MS, ..Timeline::default() };
        Self { record: Mutex::new(Some(Record { timeline, ..Record::default() })), output, written: Once::new() }
    }

    pub fn record(&self) -> Option<MappedMutexGuard<'_, Record>> {
        MutexGuard::try_map(self.record.lock(), Option::as_mut).ok()
    }
}

impl Watcher for Recorder {
    fn sample(&self, thread: &Thread) {
        let ((ticks @ 1.., address), Some(mut record)) = (clock::take_ticks(), self.record()) else { return };
        let tier_of = |code: &CompiledCode| record.versions.get(&code.id).map_or(Kind::Optimized, |it| it.tier);
        let stack = Stack::of(thread, address, tier_of);
        match stack.running() {
            Some(running) => record.count_stack(&stack, running, ticks.into()),
            None if std::thread::current().name() == Some(rjit_tiers::COMPILER_THREAD) => {
                record.count_activity("JIT compiler", Kind::Compiler, ticks);
            }
            None => record.count_activity("The VM, outside Java", Kind::Runtime, ticks),
        }
        record.count_stackless_ticks();
    }

    fn collected(&self, collection: &rjit_heap::Collection) {
        let Some(record) = &mut *self.record.lock() else { return };
        let (totals, ms) = (&mut record.totals, millis(collection.pause));
        totals.collections += 1;
        totals.explicit_collections += u64::from(collection.cause == rjit_heap::Cause::Explicit);
        totals.pause_ms += ms;
        totals.longest_pause_ms = totals.longest_pause_ms.max(ms);
        totals.peak_heap_bytes = totals.peak_heap_bytes.max(collection.used_before);
        let event = Collection {
            end_ms: now(),
            ms,
            kind: format!("{:?}", collection.kind),
            cause: collection.cause.name(),
            bytes_before: collection.used_before,
            after: Heap { used_bytes: collection.used_after, committed_bytes: collection.committed },
        };
        list(&mut record.timeline.collections, totals, event);
        record.count_stackless_ticks();
    }

    fn classes_unloading(&self, is_dead: &dyn Fn(&Class) -> bool) {
        self.record().into_iter().for_each(|mut record| record.names.forget(is_dead));
    }

    /// A second thread that ends the process waits for the first one's report.
    fn before_exit(&self, thread: &mut Thread) {
        let write = || {
            let (wall, cpu) = (vm().started.elapsed(), clock::stop());
            let hot = summary::hot_methods(self, wall);
            let mut record = self.record.lock().take().expect("the report is written once");
            record.count_stackless_ticks();
            self.output.write(&summary::report(record, hot, wall, cpu));
        };
        thread.blocking(|| self.written.call_once(write));
    }
}

impl Observer for Recorder {
    fn compiled(&self, target: Target, tier: Tier, time: Duration, outcome: Result<Option<Explanation>, &Error>) {
        let Some(record) = &mut *self.record.lock() else { return };
        let (key @ (method, loop_entry), failure) =
            (record.key(target), outcome.as_ref().err().map(|it| it.to_string()));
        if let Ok(Some(explanation)) = outcome {
            record.fresh.insert(key, explain::decisions(explanation, &mut record.names));
        }
        let history = record.method(method);
        history.compilations += 1;
        history.failure.clone_from(&failure);
        record.totals.compilations += 1;
        let (end_ms, ms, is_loop, tier) = (now(), millis(time), loop_entry.is_some(), kind_of(tier));
        let event = Compilation { end_ms, ms, method, is_loop, tier, from_cache: false, failure };
        list(&mut record.timeline.compilations, &mut record.totals, event);
    }

    fn installed(&self, code: &CompiledCode, tier: Tier) {
        let Some(record) = &mut *self.record.lock() else { return };
        let target = record.key(Target::of(code));
        let (bytes, is_loop, decisions) = (code.block.len(), target.1.is_some(), record.fresh.remove(&target));
        let described = Code { bytes, is_loop, from_cache: false, decisions };
        record.versions.insert(code.id, Version { target, tier: kind_of(tier), ticks: 0, code: described });
        record.latest.insert(target, code.id);
    }

    fn loaded(&self, target: Target) {
        let Some(record) = &mut *self.record.lock() else { return };
        let key @ (method, loop_entry) = record.key(target);
        let Some(version) = record.latest.get(&key).and_then(|id| record.versions.get_mut(id)) else { return };
        (version.code.from_cache, version.code.decisions) = (true, None);
        record.totals.cache_hits += 1;
        let (is_loop, tier) = (loop_entry.is_some(), version.tier);
        let event = Compilation { end_ms: now(), ms: 0.0, method, is_loop, tier, from_cache: true, failure: None };
        list(&mut record.timeline.compilations, &mut record.totals, event);
    }

    fn trapped(&self, code: &CompiledCode, trap: Trap) {
        let Some(record) = &mut *self.record.lock() else { return };
        let place = record.names.place(code.methods[usize::from(trap.method)], trap.bci);
        record.deoptimized(code, explain::trap_reason(trap.reason).into(), Some(place));
    }

    fn retired(&self, code: &CompiledCode, why: &str) {
        let Some(record) = &mut *self.record.lock() else { return };
        record.deoptimized(code, format!("its code was dropped: {why}"), None);
    }

    fn freed(&self, code: &CompiledCode) {
        let Some(record) = &mut *self.record.lock() else { return };
        if record.versions.get(&code.id).is_some_and(|version| version.ticks == 0) {
            record.versions.remove(&code.id);
        }
    }
}

//! Makes the report from the record, at exit.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use rjit_classfile::Bci;
use rjit_tiers::observer::rehearse;
use rjit_tiers::{COMPILER_STACK_SIZE, Target};
use rjit_vm::thread::Peer;
use rjit_vm::{Thread, vm};

use crate::model::{Heap, HotMethod, Kind, Report};
use crate::recorder::{Record, Recorder, millis};
use crate::{explain, findings};

const HOT_METHODS: usize = 40;
/// Explaining cached code may add this share to the run. The hottest is explained in any case.
const REHEARSAL_SHARE: f64 = 0.02;

/// The hottest first. The calling thread must be stopped.
pub fn hot_methods(recorder: &Recorder, wall: Duration) -> Vec<HotMethod> {
    let record = recorder.record().expect("it is taken later");
    let mut hottest: Vec<&HotMethod> = record.methods.values().filter(|it| it.samples.total() > 0).collect();
    hottest.sort_by_key(|it| (Reverse(it.samples.total()), it.method));
    let with_code = |&hot: &&HotMethod| {
        let own = record.versions.values().filter(|it| it.target.0 == hot.method && it.tier == Kind::Optimized);
        let version = own.max_by_key(|it| it.ticks);
        (HotMethod { code: version.map(|it| it.code.clone()), ..hot.clone() }, version.and_then(|it| it.target.1))
    };
    let mut hot: Vec<_> = hottest.iter().take(HOT_METHODS).map(with_code).collect();
    drop(record);
    let deadline = Instant::now() + wall.mul_f64(REHEARSAL_SHARE);
    // Without a thread, cached code goes unexplained.
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(COMPILER_STACK_SIZE);
        let _ = builder.spawn_scoped(scope, || explain_cached(recorder, &mut hot, deadline));
    });
    hot.into_iter().map(|it| it.0).collect()
}

fn explain_cached(recorder: &Recorder, hot: &mut [(HotMethod, Option<Bci>)], deadline: Instant) {
    let Ok(thread) = Thread::attach(Peer::new(), COMPILER_STACK_SIZE / 2) else { return };
    for (HotMethod { method, code, .. }, loop_entry) in hot {
        let Some(code) = code.as_mut().filter(|code| code.from_cache) else { continue };
        let Some(method) = recorder.record().and_then(|record| record.names.method(*method)) else { continue };
        let read = |explanation: rjit_tiers::observer::Explanation| {
            Some(explain::decisions(explanation, &mut recorder.record()?.names))
        };
        code.decisions = rehearse(thread, Target { method, loop_entry: *loop_entry }, read).flatten();
        if Instant::now() > deadline {
            break;
        }
    }
    // The process ends soon, and until then this thread must hold up no collection.
    // SAFETY: it has no Java frames, and is not used again.
    unsafe { thread.detach() };
}

pub fn report(record: Record, hot: Vec<HotMethod>, wall: Duration, cpu: Duration) -> Report {
    let Record { names, tree, mut timeline, mut totals, methods, .. } = record;
    let heap = vm().heap.statistics();
    let pools = [heap.eden, heap.survivor, heap.old];
    let used_bytes = pools.iter().map(|pool| pool.used).sum();
    timeline.final_heap = Heap { used_bytes, committed_bytes: pools.iter().map(|pool| pool.committed).sum() };
    totals.peak_heap_bytes = totals.peak_heap_bytes.max(used_bytes);
    totals.uses_cache = rjit_tiers::observer::uses_cache();
    let mut report = Report {
        command: vm().options.property("sun.java.command").unwrap_or_default().to_string_lossy().into(),
        rjit: env!("CARGO_PKG_VERSION"),
        jdk: vm().jdk.version.to_string(),
        wall_ms: millis(wall),
        cpu_ms: millis(cpu),
        findings: Vec::new(),
        kinds: Kind::ALL.into(),
        samples: timeline.slices.iter().sum(),
        totals,
        hot,
        timeline,
        flame: tree.nodes,
        methods: names.all,
    };
    let unsettled = methods.values().max_by_key(|it| (it.deoptimizations, Reverse(it.method)));
    report.findings = findings::of(&report, unsettled);
    report
}

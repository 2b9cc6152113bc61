//! Makes the report from the record, at exit.

use std::cmp::Reverse;
use std::time::Duration;

use rjit_vm::vm;

use crate::model::{Heap, HotMethod, Kind, Report, Samples};
use crate::recorder::{Record, Recorder, millis};
use crate::{findings, rehearsal};

const HOT_METHODS: usize = 40;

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
    let (mut hot, loop_entries): (Vec<_>, Vec<_>) = hottest.iter().take(HOT_METHODS).map(with_code).unzip();
    let samples = record.timeline.slices.iter().map(Samples::total).sum();
    drop(record);
    rehearsal::explain_cached(&mut hot, &loop_entries, samples, wall);
    hot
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

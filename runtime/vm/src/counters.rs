//! Counts of what the VM has done, for tests and the management beans.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Counter {
    pub name: &'static str,
    count: AtomicU64,
}

impl Counter {
    pub fn add(&self, amount: u64) {
        self.count.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.count.load(Relaxed)
    }
}

macro_rules! counters {
    ($($counter:ident $name:literal,)*) => {
        $(pub static $counter: Counter = Counter { name: $name, count: AtomicU64::new(0) };)*

        pub static ALL: &[&Counter] = &[$(&$counter,)*];
    };
}

counters! {
    CLASSES_LOADED "classes_loaded",
    CLASSES_UNLOADED "classes_unloaded",
    BYTES_OF_ENDED_THREADS "bytes_of_ended_threads",
    COLLECTIONS "collections",
    CONCURRENT_MARKINGS "concurrent_markings",
    MIXED_COLLECTIONS "mixed_collections",
    COMPILATIONS "compilations",
    LOOP_COMPILATIONS "loop_compilations",
    COMPILATION_FAILURES "compilation_failures",
    COMPILATION_MICROS "compilation_micros",
    CACHE_INSTALLS "cache_installs",
    TRANSLATIONS_AHEAD "translations_ahead",
    DEOPTIMIZATIONS "deoptimizations",
    BIAS_REVOCATIONS "bias_revocations",
    MONITOR_DEFLATIONS "monitor_deflations",
}

//! The report as data, which is also its JSON. `docs/report.md` describes each field.

use serde::Serialize;

/// An index into [`Report::methods`].
pub type MethodIndex = u32;

/// What a sample was spent on.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Interpreted,
    Quick,
    Optimized,
    Inlined,
    Native,
    Collector,
    Compiler,
    Runtime,
}

impl Kind {
    pub const ALL: [Kind; 8] = {
        use Kind::*;
        [Interpreted, Quick, Optimized, Inlined, Native, Collector, Compiler, Runtime]
    };
}

/// Samples of each [`Kind`].
#[derive(Clone, Copy, Default, Serialize)]
pub struct Samples([u64; Kind::ALL.len()]);

impl Samples {
    pub fn add(&mut self, kind: Kind, count: u64) {
        self.0[kind as usize] += count;
    }

    pub fn of(&self, kind: Kind) -> u64 {
        self.0[kind as usize]
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl<'a> std::iter::Sum<&'a Samples> for Samples {
    fn sum<I: Iterator<Item = &'a Samples>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self(std::array::from_fn(|kind| sum.0[kind] + next.0[kind])))
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    pub command: String,
    pub rjit: &'static str,
    pub jdk: String,
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub findings: Vec<Finding>,
    pub kinds: Vec<Kind>,
    pub samples: Samples,
    pub totals: Totals,
    pub hot: Vec<HotMethod>,
    pub timeline: Timeline,
    pub flame: Vec<FlameNode>,
    pub methods: Vec<MethodName>,
}

#[derive(Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub is_problem: bool,
    pub title: String,
    pub detail: String,
    pub method: Option<MethodIndex>,
}

/// These go on counting when a list of the timeline is full.
#[derive(Default, Serialize)]
pub struct Totals {
    pub compilations: u64,
    pub cache_hits: u64,
    pub uses_cache: bool,
    pub deoptimizations: u64,
    pub collections: u64,
    pub explicit_collections: u64,
    pub pause_ms: f64,
    pub longest_pause_ms: f64,
    pub peak_heap_bytes: usize,
    pub events_left_out: u64,
}

/// With no class, it is an activity of the VM.
#[derive(Default, Serialize)]
pub struct MethodName {
    pub class: String,
    pub name: String,
    pub parameters: String,
    pub file: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Place {
    pub method: MethodIndex,
    pub line: Option<u16>,
}

/// One method on one call path. Its samples include those of its callees.
#[derive(Serialize)]
pub struct FlameNode {
    pub parent: Option<u32>,
    pub method: MethodIndex,
    pub samples: Samples,
}

#[derive(Default, Serialize)]
pub struct Timeline {
    pub slice_ms: f64,
    pub slices: Vec<Samples>,
    pub compilations: Vec<Compilation>,
    pub deoptimizations: Vec<Deoptimization>,
    pub collections: Vec<Collection>,
    pub final_heap: Heap,
}

#[derive(Serialize)]
pub struct Compilation {
    pub end_ms: f64,
    pub ms: f64,
    pub method: MethodIndex,
    pub is_loop: bool,
    pub tier: Kind,
    pub from_cache: bool,
    pub failure: Option<String>,
}

#[derive(Serialize)]
pub struct Deoptimization {
    pub at_ms: f64,
    pub method: MethodIndex,
    pub reason: String,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Heap {
    pub used_bytes: usize,
    pub committed_bytes: usize,
}

#[derive(Serialize)]
pub struct Collection {
    pub end_ms: f64,
    pub ms: f64,
    pub kind: String,
    pub cause: &'static str,
    pub bytes_before: usize,
    pub after: Heap,
}

/// A method with the samples that fell in its own code, which includes what was inlined into it.
#[derive(Clone, Default, Serialize)]
pub struct HotMethod {
    pub method: MethodIndex,
    pub samples: Samples,
    pub compilations: u32,
    pub deoptimizations: u32,
    /// Why the compiler left it alone.
    pub failure: Option<String>,
    /// The optimized version in which most samples fell.
    pub code: Option<Code>,
}

#[derive(Clone, Default, Serialize)]
pub struct Code {
    pub bytes: usize,
    pub is_loop: bool,
    pub from_cache: bool,
    pub decisions: Option<Decisions>,
}

#[derive(Clone, Default, Serialize)]
pub struct Decisions {
    pub calls: Vec<Call>,
    pub allocations: Vec<Site>,
    pub locks: Vec<Site>,
}

#[derive(Clone, Serialize)]
pub struct Call {
    /// The index of the inlined call that it lies in.
    pub within: Option<u32>,
    pub place: Place,
    pub callee: MethodIndex,
    pub frequency: f32,
    pub is_inlined: bool,
    pub reason: &'static str,
}

/// An allocation or a lock.
#[derive(Clone, Serialize)]
pub struct Site {
    pub within: Option<u32>,
    pub place: Place,
    pub class: Option<String>,
    pub frequency: f32,
    /// The share of its runs in which it is still made or taken.
    pub kept: f32,
    pub reason: String,
    /// Where the reason lies.
    pub because: Option<Place>,
}

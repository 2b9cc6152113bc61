//! Seeded random programs give `java`'s results in the optimizing tier. Most reach it, and every pass fires.

mod bugs;
mod corpus;
mod generator;
#[path = "../support/mod.rs"]
pub mod support;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Mutex;

use corpus::{BATCH, Corpus};
use rjit_jit::Feature;
use support::RJIT;

/// The batches take turns at these. The last also switches off one pass, a different one each time.
const MODES: [&[&str]; 6] = [
    &[],
    &["-XX:+VerifyIR"],
    &["-XX:Tier3InvocationThreshold=500", "-XX:Tier4InvocationThreshold=10000"],
    &["-XX:+StressDeopt"],
    &["-XX:+StressGC"],
    &["-XX:+VerifyIR"],
];

/// `RJIT_SEEDS=0..20000` chooses others.
fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("RJIT_SEEDS") else { return 0..BATCH * MODES.len() as u64 };
    let (start, end) = range.split_once("..").expect("RJIT_SEEDS is START..END");
    start.parse().expect("a number")..end.parse().expect("a number")
}

#[derive(Default)]
struct Tally {
    differences: Vec<String>,
    /// The programs all of whose test methods were optimized.
    optimized: usize,
    compilations: usize,
    /// For each pass, the programs in whose random methods it changed something.
    fired: BTreeMap<String, usize>,
}

impl Tally {
    /// Reads the output of `-XX:+PrintCompilation`, in which each program's result follows its compilations.
    fn count(&mut self, output: &str) {
        let is_random = |line: &str| line.contains(" 4  P") && (line.contains("::test") || line.contains("::helper"));
        let (mut tests, mut passes) = (HashSet::new(), HashSet::new());
        for line in output.lines() {
            if line.starts_with('P') {
                self.optimized += usize::from(tests.drain().count() == generator::TESTS);
                passes.drain().for_each(|pass| *self.fired.entry(String::from(pass)).or_default() += 1);
            } else if let Some((start, applied)) = line.split_once(" us").filter(|_| is_random(line)) {
                self.compilations += 1;
                tests.extend(start.split_once("::test").and_then(|(_, rest)| rest.chars().next()));
                passes.extend(applied.split_whitespace());
            }
        }
    }
}

#[test]
fn random_programs_agree_with_java() {
    let (seeds, tally) = (seeds(), Mutex::new(Tally::default()));
    let numbers = Mutex::new(seeds.start / BATCH..seeds.end.div_ceil(BATCH));
    let work = || {
        let mut corpus = Corpus::default();
        for number in std::iter::from_fn(|| numbers.lock().unwrap().next()) {
            let (round, mode) = (number as usize / MODES.len(), number as usize % MODES.len());
            let switch = format!("-XX:DisablePasses={}", Feature::ALL[round % Feature::ALL.len()].name());
            let mut flags = [MODES[mode], &["-XX:+PrintCompilation", "-XX:+AbortVMOnCompilationFailure"]].concat();
            flags.extend((mode == MODES.len() - 1).then_some(&*switch));
            let run = corpus.batch(number).run(RJIT.as_ref(), &flags, seeds.clone());
            let mut tally = tally.lock().unwrap();
            tally.count(&run.outcome.stdout);
            tally.differences.extend(run.difference.map(|it| it.1).inspect(|difference| println!("{difference}")));
        }
    };
    let threads = if seeds.end - seeds.start > 1000 { std::thread::available_parallelism().unwrap().get() } else { 1 };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

    let (Tally { differences, optimized, compilations, fired }, programs) =
        (tally.into_inner().unwrap(), seeds.count());
    println!("{programs} programs, {optimized} optimized, {compilations} compilations; each pass fired in {fired:#?}");
    assert!(differences.is_empty(), "{} batches differ", differences.len());
    assert!(optimized * 10 >= programs * 9, "too few reached the optimizing tier");
    for pass in Feature::ALL {
        assert!(programs < BATCH as usize || fired.contains_key(pass.name()), "{pass:?} never fired");
    }
}

/// `planted.rs` is too slow to run with the other tests, so this keeps its table from going stale.
#[test]
fn each_bug_can_still_be_planted_and_each_pass_has_one() {
    for bug in bugs::BUGS {
        let code = std::fs::read_to_string(support::source(bug.file)).unwrap();
        assert_ne!(bug.planted_in(&code), code);
    }
    for file in support::files_in(&support::source("jit/src/passes")) {
        let is_driver = ["passes/mod.rs", "loops/mod.rs"].iter().any(|driver| file.ends_with(driver));
        assert!(is_driver || bugs::BUGS.iter().any(|bug| file.ends_with(bug.file)), "{} has no bug", file.display());
    }
}

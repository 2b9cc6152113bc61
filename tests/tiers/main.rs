//! The tier policy: what is compiled, in which tier, and that nothing is compiled for ever.

mod claims;
#[path = "../support/mod.rs"]
pub mod support;

use std::sync::LazyLock;

use support::{Outcome, RJIT, command, compiled, scratch, source, tool};

fn run_on(launcher: impl AsRef<std::ffi::OsStr>, flags: &[&str]) -> Outcome {
    let (cache, classes) = (scratch(), compiled(&source("tests/tiers/program")));
    Outcome::of_success(command(launcher, cache.path()).args(flags).arg("-cp").arg(classes).arg("Churn"))
}

/// Runs the program with `-XX:+PrintCompilation`, and checks its result against the JDK's `java`.
fn run(flags: &[&str]) -> Outcome {
    static EXPECTED: LazyLock<String> = LazyLock::new(|| run_on(tool("java"), &[]).stdout);
    let outcome = run_on(RJIT, &[&["-XX:+PrintCompilation", "-XX:+AbortVMOnCompilationFailure"], flags].concat());
    assert!(outcome.stdout.contains(&*EXPECTED), "{}", outcome.stdout);
    outcome
}

/// The lines about compilations that contain `text`.
fn compilations<'a>(outcome: &'a Outcome, text: &str) -> Vec<&'a str> {
    outcome.stdout.lines().filter(|line| line.contains(" bytes in, ") && line.contains(text)).collect()
}

#[test]
fn code_that_keeps_failing_is_compiled_only_a_few_times() {
    let outcome = run(&["-Xbatch"]);
    assert!(outcome.stdout.contains("made not entrant: a call site changed"), "{}", outcome.stdout);
    for method in ["Churn::callSite", "Churn::neverResolves"] {
        assert!((1..=6).contains(&compilations(&outcome, method).len()), "{}", outcome.stdout);
    }
    assert_eq!(compilations(&outcome, "% 4  Churn::oneLongLoop @").len(), 1, "{}", outcome.stdout);
}

#[test]
fn the_flags_choose_the_tiers() {
    let levels = |flag| {
        let outcome = run(&["-Xbatch", flag]);
        ["3  Churn::neverResolves", "4  Churn::neverResolves"].map(|text| !compilations(&outcome, text).is_empty())
    };
    assert_eq!(levels("-XX:TieredStopAtLevel=0"), [false, false]);
    assert_eq!(levels("-XX:TieredStopAtLevel=1"), [true, false]);
    assert_eq!(levels("-XX:TieredStopAtLevel=4"), [false, true]);
    assert_eq!(levels("-XX:Tier3InvocationThreshold=50"), [true, true]);
}

#[test]
fn compilations_can_be_chosen_by_number_and_by_name() {
    assert_eq!(compilations(&run(&["-Xbatch", "-XX:CIStart=3", "-XX:CIStop=5"]), "").len(), 2);
    let only = run(&["-Xbatch", "-XX:CompileOnly=Churn::oneLongLoop"]);
    assert_eq!([compilations(&only, "").len(), compilations(&only, "oneLongLoop").len()], [1, 1]);
}

#[test]
fn a_full_code_heap_leaves_methods_interpreted() {
    let outcome = run(&["-Xbatch", "-XX:ReservedCodeCacheSize=2k"]);
    assert_eq!(outcome.stderr.matches("no room for compiled code").count(), 1, "{}", outcome.stderr);
}

#[test]
fn several_threads_compile_side_by_side() {
    assert_ne!(compilations(&run(&["-XX:CICompilerCount=4", "-XX:CompileThresholdScaling=0.01"]), "").len(), 0);
}

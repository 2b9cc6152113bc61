//! Each file in `tests/programs` prints the same in every mode. A `// flags:` header is passed to both VMs.

use std::path::Path;
use std::process::Command;

use crate::modes::{self, Mode, counter, modes_for};
use crate::support::{Outcome, RJIT, command, compiled, header, scratch, source, tool};
use crate::{assert_same_output, cases};

cases! { "tests/programs", compare:
    arithmetic "Arithmetic",
    atomics_and_locks "AtomicsAndLocks",
    boot_layer "BootLayer",
    broken_bets "BrokenBets",
    bulk_operations "BulkOperations",
    call_sites "CallSites",
    changed_settings "ChangedSettings",
    class_unloading "ClassUnloading",
    context_loader "ContextLoader",
    counting_loops "CountingLoops",
    dispatch "Dispatch",
    empty_loaders "EmptyLoaders",
    exception_messages "ExceptionMessages",
    extremes "Extremes",
    finalization "Finalization",
    forgotten_classes "ForgottenClasses",
    generated_classes "GeneratedClasses",
    generations "Generations",
    guarded_reads "GuardedReads",
    handles "Handles",
    happens_before "HappensBefore",
    hot_loops "HotLoops",
    hot_traces "HotTraces",
    identities "Identities",
    init_order "InitOrder",
    init_triggers "InitTriggers",
    kernels "Kernels",
    loader_delegation "LoaderDelegation",
    loader_lifetimes "LoaderLifetimes",
    loader_namespaces "LoaderNamespaces",
    lock_owners "LockOwners",
    lookups "Lookups",
    memory_exhaustion "MemoryExhaustion",
    monitors "Monitors",
    mutations "Mutations",
    null_messages "NullMessages",
    raw_memory "RawMemory",
    references "References",
    reflection "Reflection",
    reflection_edges "ReflectionEdges",
    removed_objects "RemovedObjects",
    retargeting "Retargeting",
    shuffles "Shuffles",
    stack_exhaustion "StackExhaustion",
    stack_inspection "StackInspection",
    stopped_threads "StoppedThreads",
    string_interning "StringInterning",
    subroutines "Subroutines",
    superclasses "Superclasses",
    syntactic_sugar "SyntacticSugar",
    thread_life_cycle "ThreadLifeCycle",
    thread_states "ThreadStates",
    truncated_file "TruncatedFile",
    try_finally "TryFinally",
    vector_loops "VectorLoops",
    verification "Verification",
}

fn launch(launcher: &Path, flags: &[&str], name: &str, folder: &Path) -> Command {
    let programs = source("tests/programs");
    let mut command = command(launcher, folder);
    command.current_dir(folder).args(flags).args(header(&programs.join(format!("{name}.java")), "flags"));
    command.arg("-cp").arg(compiled(&programs)).arg(name);
    command
}

fn on_java(name: &str) -> Outcome {
    Outcome::of_success(&mut launch(&tool("java"), &[], name, scratch().path()))
}

/// Gives the outcome of the first run.
fn run_in(mode: &Mode, more_flags: &[&str], name: &str, expected: &Outcome) -> Outcome {
    let flags = [mode.flags, more_flags, &["-XX:+PrintCounters", "-XX:+AbortVMOnCompilationFailure"]].concat();
    let folder = scratch();
    let run = |which| {
        let mut command = launch(RJIT.as_ref(), &flags, name, folder.path());
        let (outcome, context) = (Outcome::of(&mut command), format!("{name}, {}, {which} run", mode.name));
        assert_same_output(&context, expected, &outcome);
        mode.check_counters(&context, &outcome);
        outcome
    };
    let first = run("first");
    if mode.repeats {
        run("second");
    }
    first
}

fn compare(name: &str) {
    let expected = on_java(name);
    for mode in modes_for(name) {
        run_in(mode, &[], name, &expected);
    }
}

/// Asserts that a program which agrees with `java` also made each counter reach its minimum.
fn assert_happens(name: &str, mode: &str, more_flags: &[&str], minimums: &[(&str, u64)]) {
    let outcome = run_in(modes::named(mode), more_flags, name, &on_java(name));
    for &(what, minimum) in minimums {
        assert!(counter(&outcome, what) >= minimum, "{name} had fewer than {minimum} {what}\n{}", outcome.stderr);
    }
}

#[test]
fn hot_methods_and_loops_are_compiled() {
    assert_happens("HotLoops", "tiered", &["-Xbatch"], &[("compilations", 10), ("loop_compilations", 1)]);
}

#[test]
fn lost_bets_deoptimize() {
    assert_happens("BrokenBets", "tiered", &["-Xbatch"], &[("deoptimizations", 3)]);
}

#[test]
fn stress_deoptimizes_code_that_lost_no_bet() {
    assert_happens("HotLoops", "stress-deopt", &[], &[("deoptimizations", 20)]);
}

#[test]
fn a_small_heap_is_collected_and_stays_sound() {
    assert_happens("Generations", "tiered", &["-XX:+VerifyHeap"], &[("collections", 10)]);
}

#[test]
fn compiled_code_keeps_the_snapshot_of_concurrent_marking() {
    let proof = [("concurrent_markings", 1), ("mixed_collections", 1), ("loop_compilations", 1)];
    assert_happens("Shuffles", "tiered", &["-XX:+UseG1GC", "-XX:+VerifyHeap"], &proof);
}

#[test]
fn a_heap_too_large_for_the_pause_goal_turns_concurrent() {
    let proof = [("concurrent_markings", 1)];
    assert_happens("Shuffles", "tiered", &["-Xbatch", "-XX:MaxGCPauseMillis=5", "-XX:+VerifyHeap"], &proof);
}

#[test]
fn concurrent_marking_keeps_the_classes_that_running_code_names() {
    let proof = [("concurrent_markings", 24), ("classes_unloaded", 24)];
    assert_happens("ForgottenClasses", "stress-gc", &["-Xbatch", "-XX:+UseG1GC"], &proof);
}

#[test]
fn larger_regions_are_marked_and_evacuated() {
    let flags = ["-XX:+UseG1GC", "-XX:G1HeapRegionSize=1m", "-XX:+VerifyHeap"];
    assert_happens("Shuffles", "tiered", &flags, &[("concurrent_markings", 1), ("mixed_collections", 1)]);
}

#[test]
fn idle_monitors_are_deflated_between_collections() {
    assert_happens("Extremes", "tiered", &[], &[("monitor_deflations", 2)]);
}

#[test]
fn thin_locks_work_in_compiled_code() {
    assert_happens("LockOwners", "tiered", &["-Xbatch", "-XX:-UseBiasedLocking"], &[("compilations", 1)]);
}

#[test]
fn biases_are_revoked_until_their_class_gives_up() {
    let outcome = run_in(modes::named("tiered"), &[], "LockOwners", &on_java("LockOwners"));
    assert!((20..200).contains(&counter(&outcome, "bias_revocations")), "{}", outcome.stderr);
}

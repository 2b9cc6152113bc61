//! What the optimizer removes is really gone at run time, and comes back with its switch.

use crate::support::{Outcome, RJIT, command, compiled, scratch, source};

fn run(flags: &[&str]) -> Outcome {
    let (cache, classes) = (scratch(), compiled(&source("tests/tiers/claims")));
    Outcome::of_success(command(RJIT, cache.path()).arg("-Xbatch").args(flags).arg("-cp").arg(classes).arg("Claims"))
}

/// The workloads that allocated bytes, or took locks.
fn costly<'a>(outcome: &'a Outcome, what: &str) -> Vec<&'a str> {
    let rows = outcome.stdout.lines().filter_map(|line| line.strip_prefix(what)?.trim().split_once(' '));
    rows.filter(|&(_, amount)| amount != "0").map(|(name, _)| name).collect()
}

#[test]
fn no_byte_is_allocated_and_no_lock_is_taken() {
    let outcome = run(&[]);
    assert_eq!(outcome.stdout.lines().filter(|line| line.ends_with(" 0")).count(), 12, "{}", outcome.stdout);
}

#[test]
fn the_switches_bring_them_back() {
    let all = ["merged", "carried", "boxes", "iterator", "lambda", "varargs", "optional", "lockedCycle", "partial"];
    assert_eq!(costly(&run(&["-XX:-DoEscapeAnalysis"]), "bytes"), all);
    assert_eq!(costly(&run(&["-XX:-EliminateAllocations"]), "bytes"), all);
    assert!(costly(&run(&["-XX:-EliminateAutoBox"]), "bytes").contains(&"boxes"));
    let with_locks = run(&["-XX:-EliminateLocks"]);
    assert_eq!(costly(&with_locks, "bytes"), ["lockedCycle"]);
    assert_eq!(costly(&with_locks, "locks"), ["nested", "coarsened", "brief"]);
    // A brief biased lock leaves no mark, whether or not it is coarsened.
    assert_eq!(costly(&run(&["-XX:-UseBiasedLocking"]), "locks"), ["brief"]);
    assert_eq!(costly(&run(&["-XX:-UseBiasedLocking", "-XX:-CoarsenLocks"]), "locks"), ["coarsened", "brief"]);
}

#[test]
fn each_inlining_decision_is_printed_with_its_reason() {
    let log = run(&["-XX:+PrintInlining"]).stdout;
    for (callee, decision) in [
        ("Claims$Point.x", "inline (it is trivial)"),
        ("Claims$Point.plus", "inline (it is small)"),
        ("java/lang/Long.valueOf", "inline (the compiler has special code for it)"),
        ("java/util/function/IntUnaryOperator.applyAsInt", "call (its receivers are of many classes)"),
    ] {
        assert!(
            log.lines().any(|line| line.contains(callee) && line.ends_with(decision)),
            "{callee}: {decision}\n{log}"
        );
    }
}

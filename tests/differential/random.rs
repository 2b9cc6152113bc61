//! Seeded random programs give `java`'s results in the optimizing tier, and most of them do reach it.

use std::ops::Range;

use crate::generator;
use crate::modes::counter;
use crate::support::{Outcome, RJIT, command, scratch, source, tool};

const BATCH: u64 = 100;
const FLAGS: [&str; 6] = [
    "-Xshare:off",
    "-Xbatch",
    "-XX:CompileThresholdScaling=0.02",
    "-XX:CompileOnly=P*",
    "-XX:+VerifyIR",
    "-XX:+PrintCounters",
];

/// `RJIT_SEEDS=1000..21000` chooses others.
fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("RJIT_SEEDS") else { return 0..BATCH };
    let (start, end) = range.split_once("..").expect("RJIT_SEEDS is START..END");
    start.parse().expect("a number")..end.parse().expect("a number")
}

#[test]
fn random_programs_agree_with_java() {
    let (seeds, mut optimized) = (seeds(), 0);
    for start in seeds.clone().step_by(BATCH as usize) {
        let (batch, folder) = (start..seeds.end.min(start + BATCH), scratch());
        let run = |program| {
            let mut command = command(program, folder.path());
            command.current_dir(folder.path());
            command
        };
        let files = batch.clone().map(|seed| {
            let file = folder.path().join(format!("P{seed}.java"));
            std::fs::write(&file, generator::program(seed)).expect("a writable folder");
            file
        });
        Outcome::of_success(
            run(tool("javac"))
                .args(["-J-XX:TieredStopAtLevel=1", "-d", "."])
                .args(files)
                .arg(source("tests/random/Driver.java")),
        );

        let arguments = ["Driver".to_owned(), batch.start.to_string(), batch.end.to_string()];
        let expected = Outcome::of_success(run(tool("java")).arg("-Xint").args(&arguments));
        let actual = Outcome::of_success(run(RJIT.into()).args(FLAGS).arg("-XX:+PrintCompilation").args(&arguments));
        let (results, log): (Vec<_>, Vec<_>) = actual.stdout.lines().partition(|line| line.starts_with('P'));
        assert_eq!(results.len(), batch.clone().count());
        results.into_iter().zip(expected.stdout.lines()).for_each(|(actual, expected)| assert_eq!(actual, expected));
        let failures: Vec<_> = log.iter().filter(|line| line.contains("SKIPPED")).collect();
        assert_eq!(counter(&actual, "compilation_failures"), 0, "in {batch:?}: {failures:#?}");
        optimized += batch.filter(|seed| log.iter().any(|line| line.contains(&format!(" 4  P{seed}::test ")))).count();
    }
    assert!(optimized * 10 >= seeds.count() * 9, "only {optimized} programs reached the optimizing tier");
}

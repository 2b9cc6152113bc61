//! Runs Java on rjit and on the JDK's `java`, which is the oracle: no expected output is stored.
//!
//! `programs` are single Java files, `scenarios` are shell scripts, and `launcher` covers what is rjit's own.

mod launcher;
mod modes;
mod ordering;
mod programs;
mod releases;
mod scenarios;
mod start_up;
#[path = "../support/mod.rs"]
mod support;

/// Fails at the first line on which rjit differs from `java`.
fn assert_same_output(context: &str, expected: &support::Outcome, actual: &support::Outcome) {
    let lines =
        |outcome: &'_ support::Outcome| outcome.stdout.lines().map(String::from).chain(["(the end)".into()]).collect();
    let (ours, theirs): (Vec<_>, Vec<_>) = (lines(actual), lines(expected));
    let errors = &actual.stderr;
    if let Some((index, (ours, theirs))) =
        ours.iter().zip(&theirs).enumerate().find(|(_, (ours, theirs))| ours != theirs)
    {
        panic!("{context}, line {}\n  java: {theirs}\n  rjit: {ours}\n{errors}", index + 1);
    }
    assert_eq!(actual.status, expected.status, "{context}: the exit status differs\n{errors}");
}

/// Defines a test for each name, and one that fails if the folder has something that is not listed.
macro_rules! cases {
    ($folder:literal, $run:ident: $($test:ident $name:literal,)*) => {
        $(#[test] fn $test() { $run($name) })*

        #[test]
        fn every_case_is_listed() {
            for entry in $crate::support::source($folder).read_dir().unwrap() {
                let name = entry.unwrap().path().file_stem().unwrap().to_owned();
                assert!(["support", $($name),*].iter().any(|known| name == *known), "add {name:?} to {}", file!());
            }
        }
    };
}
use cases;

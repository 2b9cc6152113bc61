//! The snapshot of the boot layer and direct linking are used when they should be, and change no result.

use std::fs;
use std::path::Path;

use crate::support::{Outcome, RJIT, command, compiled, files_in, scratch, source};

/// The log's lines, and the program's.
fn run(cache: &Path, flags: &[&str], program: &str) -> (String, String) {
    let classes = compiled(&source("tests/programs"));
    let outcome =
        Outcome::of_success(command(RJIT, cache).arg("-Xint").args(flags).arg("-cp").arg(classes).arg(program));
    outcome.stdout.split_inclusive('\n').partition(|line| line.contains("s][info]["))
}

#[test]
fn the_boot_layer_is_saved_restored_and_replaced_when_damaged() {
    let cache = scratch();
    let (log, built) = run(cache.path(), &["-Xlog:cache"], "BootLayer");
    assert!(log.contains("no boot layer"), "{log}");
    let [file] = &files_in(cache.path())[..] else { panic!("{log}") };
    let assert_run = |flags: &[&str], expected: &str| {
        let (log, output) = run(cache.path(), &[&["-Xlog:cache"], flags].concat(), "BootLayer");
        assert!(log.contains(expected), "{log}");
        assert_eq!(output, built);
    };
    assert_run(&[], "] boot layer from");
    assert_run(&["-XX:+StressGC", "-XX:+VerifyHeap"], "] boot layer from");

    let intact = fs::read(file).unwrap();
    let flipped: Vec<u8> =
        intact.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == intact.len() / 2)).collect();
    for damaged in [&flipped[..], &intact[..intact.len() - 1], &[]] {
        fs::write(file, damaged).unwrap();
        assert_run(&[], "no boot layer");
        assert_run(&[], "] boot layer from");
    }
}

#[test]
fn module_options_bypass_the_saved_boot_layer() {
    let cache = scratch();
    run(cache.path(), &[], "BootLayer");
    let (log, output) = run(cache.path(), &["-Xlog:cache", "--add-opens=java.base/java.lang=ALL-UNNAMED"], "BootLayer");
    assert!(log.is_empty() && output.contains("not open: no exception"), "{log}{output}");
}

#[test]
fn common_call_sites_link_without_the_library_and_act_the_same() {
    let cache = scratch();
    let (direct_log, direct) = run(cache.path(), &["-verbose:class"], "CallSites");
    let (library_log, library) = run(cache.path(), &["-verbose:class", "-XX:-UseDirectLinking"], "CallSites");
    assert_eq!(direct, library);
    for class in ["java.lang.runtime.ObjectMethods ", "java.lang.invoke.InnerClassLambdaMetafactory "] {
        assert!(library_log.contains(class) && !direct_log.contains(class), "{class}");
    }
}

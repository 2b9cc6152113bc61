//! The snapshot of the boot layer, direct linking and the lookahead thread are used when they should be, and change no result.

use std::collections::BTreeSet;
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

/// The lookahead thread races with the program, so what it achieves can only be asked of some run.
#[test]
fn looking_ahead_changes_neither_the_output_nor_the_classes_that_load() {
    let (cache, classes) = (scratch(), compiled(&source("tests/programs")));
    let run = || {
        let mut rjit = command(RJIT, cache.path());
        rjit.args(["-verbose:class", "-XX:+PrintCounters", "-cp"]).arg(&classes).arg("CallSites");
        let outcome = Outcome::of_success(&mut rjit);
        let ahead = outcome.stderr.lines().find_map(|line| line.strip_prefix("translations_ahead ")?.parse().ok());
        let (log, output): (Vec<_>, Vec<_>) = outcome.stdout.lines().partition(|line| line.contains("s][info]["));
        let names = log.iter().filter_map(|line| line.split(' ').nth(1)).filter(|name| !name.contains("/0x"));
        (ahead.unwrap_or(0_u32), output.join("\n"), names.map(String::from).collect::<BTreeSet<_>>())
    };
    // With a boot layer but no route, the classes are those of every later run.
    run();
    files_in(cache.path())
        .iter()
        .filter(|file| file.extension() == Some("index".as_ref()))
        .for_each(|file| fs::remove_file(file).unwrap());
    let (ahead, output, loaded) = run();
    assert_eq!(ahead, 0);
    let is_helped = (0..20).any(|_| {
        let later = run();
        assert_eq!((&later.1, &later.2), (&output, &loaded));
        later.0 > 100
    });
    assert!(is_helped || std::thread::available_parallelism().unwrap().get() == 1);
}

#[test]
fn pattern_switches_and_enum_lists_need_no_method_handles() {
    if rjit_options::Jdk::find().unwrap().release < 21 {
        return;
    }
    let classes = compiled(&source("tests/start_up"));
    let mut rjit = command(RJIT, scratch().path());
    let outcome =
        Outcome::of_success(rjit.args(["-Xshare:off", "-verbose:class", "-cp"]).arg(classes).arg("FirstUses"));
    assert!(outcome.stdout.contains("[RED, GREEN] text 1\n"), "{}", outcome.stdout);
    assert!(!outcome.stdout.contains("java.lang.invoke.LambdaForm "), "{}", outcome.stdout);
}

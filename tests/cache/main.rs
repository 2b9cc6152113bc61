//! The cache of compiled code: that it hits, that it never changes a result, and that no fault of its files hurts.

mod faults;
mod staleness;
#[path = "../support/mod.rs"]
pub mod support;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Outcome, RJIT, command, compiled, files_in, scratch, source, tool};

/// rjit, compiling at fixed points and logging the cache to standard error.
fn rjit(cache: &Path) -> Command {
    let mut command = command(RJIT, cache);
    command.args(["-Xbatch", "-XX:+AbortVMOnCompilationFailure", "-Xlog:cache:stderr"]);
    command
}

/// The methods and loops in the log's lines that start with `verb`, without the numbers of hidden classes.
fn logged(outcome: &Outcome, verb: &str) -> HashSet<String> {
    let targets =
        outcome.stderr.lines().filter_map(|line| line.split_once("[cache] ")?.1.strip_prefix(verb)?.split(',').next());
    let unnumbered = |target: &str| match target.split_once("/0x").zip(target.split_once("::")) {
        Some(((class, _), (_, method))) => {
            format!("{}::{method}", class.trim_end_matches(|it: char| it.is_ascii_digit()))
        }
        None => target.into(),
    };
    targets.map(|target| unnumbered(target.trim())).collect()
}

fn program() -> PathBuf {
    compiled(&source("tests/cache/program"))
}

/// Runs the sample program, and checks its output against the JDK's `java`.
fn run_program(mut rjit: Command, arguments: &[&str]) -> Outcome {
    let expected = Outcome::of_success(command(tool("java"), Path::new("/")).args(arguments).arg("Main"));
    let outcome = Outcome::of_success(rjit.args(arguments).arg("Main"));
    assert_eq!(outcome.stdout, expected.stdout, "{}", outcome.stderr);
    outcome
}

#[test]
fn a_second_javac_with_other_addresses_installs_the_code_of_the_first_and_another_program_borrows_it() {
    let (cache, driver) = (scratch(), compiled(&source("tests/cache/javac")));
    let sources =
        files_in(&source("tests/programs")).into_iter().filter(|file| file.extension() == Some("java".as_ref()));
    let sources: Vec<_> = sources.collect();
    let build = |shift: &str| {
        let classes = scratch();
        let mut command = rjit(cache.path());
        command.args([shift, "-cp"]).arg(&driver).args(["Build", "-nowarn", "-d"]).arg(classes.path()).args(&sources);
        let outcome = Outcome::of_success(&mut command);
        let files: Vec<_> = files_in(classes.path()).iter().map(|file| std::fs::read(file).unwrap()).collect();
        (outcome, files)
    };
    let ((first, first_files), (second, second_files)) = (build("-Dshift=false"), build("-Dshift=true"));
    assert_eq!(first.stdout, second.stdout);
    assert!(first_files.len() > 100 && first_files == second_files);

    let (saved, installed) = (logged(&first, "added"), logged(&second, "hit"));
    let missed: Vec<_> = saved.difference(&installed).collect();
    assert!(
        saved.len() > 500 && missed.len() * 10 <= saved.len(),
        "{} of {} missed: {missed:#?}",
        missed.len(),
        saved.len()
    );
    println!("{} of {} were installed", saved.len() - missed.len(), saved.len());
    // These have the lambdas' bodies inlined, and their string concatenation.
    for wanted in ["Build::describe", "Build$$Lambda$::apply"] {
        assert!(installed.iter().any(|target| target.contains(wanted)), "no {wanted} among the hits");
    }

    // Under its own main class, javac is another program.
    let (mut other, classes) = (command(RJIT, cache.path()), scratch());
    other.args(["-Xlog:cache:stderr", "com.sun.tools.javac.Main", "-nowarn", "-d"]).arg(classes.path()).args(&sources);
    assert!(logged(&Outcome::of_success(&mut other), "borrowed").iter().any(|target| target.starts_with("java.")));
}

#[test]
fn it_can_be_switched_off_listed_and_cleared() {
    let (cache, classes) = (scratch(), program());
    let class_path = ["-cp", classes.to_str().unwrap()];
    let mut off = rjit(cache.path());
    off.arg("-Xshare:off");
    assert!(!run_program(off, &class_path).stderr.contains("[cache] added"));
    assert_eq!(files_in(cache.path()), [] as [PathBuf; 0]);

    run_program(rjit(cache.path()), &class_path);
    let manage = |action| Outcome::of_success(command(RJIT, cache.path()).args(["--cache", action])).stdout;
    assert!(manage("info").lines().any(|line| line.ends_with("entries  Main")), "{}", manage("info"));
    manage("clear");
    assert_eq!(files_in(cache.path()), [] as [PathBuf; 0]);
    assert_eq!(logged(&run_program(rjit(cache.path()), &class_path), "hit"), HashSet::new());
}

//! `cargo test --test planted`: the random programs catch each bug of `bugs.rs`.
//!
//! All bugs go into one copy of the tree, and a system property wakes one at a time. A bug counts as caught
//! only by a wrong result, a crash or a hang: the verifier is off, and a failed compilation just leaves the method interpreted.

mod bugs;
mod corpus;
mod generator;
#[path = "../support/mod.rs"]
pub mod support;

use std::path::{Path, PathBuf};
use std::process::Command;

use corpus::{BATCH, Corpus};
use support::{Outcome, source};

/// The programs that get a chance at each bug, and how many of them one process runs.
const PROGRAMS: u64 = 1000;
const STEP: u64 = 10;

/// The compiler cannot see the VM's options, so it reads the command line.
const SWITCH: &str = r#"
fn is_planted(name: &str) -> bool {
    static BUG: std::sync::LazyLock<Option<String>> =
        std::sync::LazyLock::new(|| std::env::args().find_map(|it| Some(it.strip_prefix("-Dbug=")?.to_owned())));
    BUG.as_deref() == Some(name)
}
"#;

/// Only files that changed are written, so that a second build has little to do.
fn build_with_bugs() -> PathBuf {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("planted");
    let listing = ["ls-files", "--cached", "--others", "--exclude-standard"];
    let files = Outcome::of_success(Command::new("git").args(listing).current_dir(source(""))).stdout;
    for folder in ["classfile", "jit", "runtime", "src"].map(|it| copy.join(it)).iter().filter(|it| it.exists()) {
        let is_gone = |file: &PathBuf| !source("").join(file.strip_prefix(&copy).unwrap()).exists();
        support::files_in(folder).into_iter().filter(is_gone).for_each(|file| std::fs::remove_file(file).unwrap());
    }
    for file in files.lines() {
        let Ok(mut content) = std::fs::read(source(file)) else { continue };
        for bug in bugs::BUGS.iter().filter(|bug| bug.file == file) {
            content = bug.planted_in(std::str::from_utf8(&content).unwrap()).into();
        }
        if file == "jit/src/lib.rs" {
            content.extend(SWITCH.bytes());
        }
        let target = copy.join(file);
        if std::fs::read(&target).ok().as_ref() != Some(&content) {
            std::fs::create_dir_all(target.parent().unwrap()).unwrap();
            std::fs::write(target, content).unwrap();
        }
    }
    Outcome::of_success(Command::new(env!("CARGO")).args(["build", "--target-dir", "target"]).current_dir(&copy));
    copy.join("target/debug/rjit")
}

#[test]
fn every_planted_bug_is_caught() {
    let (rjit, mut corpus) = (build_with_bugs(), Corpus::default());
    let wanted = std::env::var("RJIT_BUGS").unwrap_or_default();
    let mut missed = Vec::new();
    for bug in bugs::BUGS.iter().filter(|bug| wanted.split(',').any(|part| bug.name.contains(part))) {
        let mut run =
            |flags: &[&str], seeds: std::ops::Range<u64>| corpus.batch(seeds.start / BATCH).run(&rjit, flags, seeds);
        let mut starts = (0..PROGRAMS).step_by(STEP as usize);
        let caught = starts.find_map(|start| {
            let run = run(&[&format!("-Dbug={}", bug.name)], start..start + STEP);
            Some((start, run.difference?.0, run.outcome.status == Some(0)))
        });
        let Some((start, seed, has_ended)) = caught else {
            println!("{:32} MISSED", bug.name);
            missed.push(bug.name);
            continue;
        };
        assert_eq!(run(&[], start..seed + 1).difference, None, "it differs with no bug too");
        println!(
            "{:32} caught by P{seed}, in a run with {}",
            bug.name,
            if has_ended { "a wrong result" } else { "a crash or a hang" }
        );
    }
    assert!(missed.is_empty(), "not caught: {missed:?}");
}

//! What only later JDKs have, and runtime images. A file in `tests/releases` names its first in a `// release:` header.

use std::path::{Path, PathBuf};

use crate::modes::modes_for;
use crate::support::{Outcome, RJIT, built_from, command, header, scratch, source, tool};
use crate::{assert_same_output, cases};

cases! { "tests/releases", compare:
    abandoned "Abandoned",
    foreign "Foreign",
    new_language "NewLanguage",
    no_finalizers "NoFinalizers",
    parking "Parking",
    segment_loops "SegmentLoops",
    switches "Switches",
    unmounting_monitors "UnmountingMonitors",
}

/// The program's classes and flags, unless it needs a later JDK.
fn prepare(name: &str) -> Option<(PathBuf, Vec<String>)> {
    let file = source("tests/releases").join(format!("{name}.java"));
    let (first, flags) = (header(&file, "release")[0].parse().unwrap(), header(&file, "flags"));
    if rjit_options::Jdk::find().unwrap().release < first {
        eprintln!("{name} needs JDK {first}");
        return None;
    }
    let modules = flags.iter().filter(|flag| flag.starts_with("--add-modules"));
    let classes = built_from(&file, |classes| {
        Outcome::of_success(command(tool("javac"), classes).args(modules).arg("-d").arg(classes).arg(&file));
    });
    Some((classes, flags))
}

fn compare(name: &str) {
    let Some((classes, flags)) = prepare(name) else { return };
    let launch = |launcher: &Path, more: &[&str], cache: &Path| {
        Outcome::of(command(launcher, cache).args(more).args(&flags).arg("-cp").arg(&classes).arg(name))
    };
    let expected = launch(&tool("java"), &[], scratch().path());
    assert_eq!(expected.status, Some(0), "{name} fails on java\n{}", expected.stderr);
    for mode in modes_for(name) {
        let (cache, flags) = (scratch(), [mode.flags, &["-XX:+AbortVMOnCompilationFailure"]].concat());
        for _ in 0..=usize::from(mode.repeats) {
            assert_same_output(
                &format!("{name}, {}", mode.name),
                &expected,
                &launch(RJIT.as_ref(), &flags, cache.path()),
            );
        }
    }
}

#[test]
fn code_is_freed_with_the_parked_thread_that_ran_it() {
    let Some((classes, _)) = prepare("support/AbandonedCode") else { return };
    let (cache, only) = (scratch(), "-XX:CompileOnly=AbandonedCode::work");
    let mut rjit = command(RJIT, cache.path());
    rjit.args(["-Xbatch", "-Xshare:off", only, "-Djdk.trackAllThreads=false", "-cp"]).arg(classes).arg("AbandonedCode");
    assert_eq!(Outcome::of_success(&mut rjit).stdout, "kept while reachable: true\nfreed afterwards: true\n");
}

#[test]
fn a_source_program_may_have_several_files() {
    if rjit_options::Jdk::find().unwrap().release < 22 {
        return;
    }
    let folder = scratch();
    std::fs::write(folder.path().join("Main.java"), "void main() { IO.println(new Other().name); }").unwrap();
    std::fs::write(folder.path().join("Other.java"), "class Other { String name = \"other\"; }").unwrap();
    let outcome = Outcome::of_success(command(RJIT, folder.path()).arg(folder.path().join("Main.java")));
    assert_eq!(outcome.stdout, "other\n");
}

#[test]
fn a_compressed_runtime_image_runs_a_program() {
    let folder = scratch();
    let (image, example) = (folder.path().join("image"), source("examples/Hello.java"));
    let mut jlink = command(tool("jlink"), folder.path());
    Outcome::of_success(jlink.args(["--add-modules", "java.base", "--compress", "2", "--output"]).arg(&image));
    Outcome::of_success(command(tool("javac"), folder.path()).arg("-d").arg(folder.path()).arg(example));
    let mut rjit = command(RJIT, folder.path());
    let outcome = Outcome::of_success(rjit.env("JAVA_HOME", &image).arg("-cp").arg(folder.path()).arg("Hello"));
    assert!(outcome.stdout.starts_with("Hello from rjit"), "{outcome:?}");
}

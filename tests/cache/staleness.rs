//! Each way in which a program can change under its cached code.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Outcome, built_from, command, compiled, files_in, scratch, source, tool};
use crate::{logged, program, rjit, run_program};

/// The classes in `changes/NAME`, compiled against the program.
fn change(name: &str) -> PathBuf {
    let sources = source("tests/cache/changes").join(name);
    built_from(&sources, |classes| {
        let mut javac = command(tool("javac"), classes);
        Outcome::of_success(javac.arg("-cp").arg(program()).arg("-d").arg(classes).args(files_in(&sources)));
    })
}

/// Runs the program until `method` comes from the cache, and then with other arguments.
fn after_warming(method: &str, before: &[&str], prepare: impl FnOnce(), after: &[&str]) -> (Outcome, Outcome) {
    let cache = scratch();
    run_program(rjit(cache.path()), before);
    let warm = run_program(rjit(cache.path()), before);
    assert!(logged(&warm, "hit").contains(&format!("Main::{method}")), "{}", warm.stderr);
    prepare();
    let changed = run_program(rjit(cache.path()), after);
    assert!(logged(&changed, "hit").contains("Main::unrelated"), "{}", changed.stderr);
    // Now both versions are there to choose from.
    run_program(rjit(cache.path()), after);
    (warm, changed)
}

fn with_change(name: &str) -> (Outcome, Outcome) {
    let (program, change) = (program().display().to_string(), change(name).display().to_string());
    after_warming(name, &["-cp", &program], || (), &["-cp", &format!("{change}:{program}")])
}

fn assert_change_shows(name: &str) {
    let (warm, changed) = with_change(name);
    assert_ne!(warm.stdout, changed.stdout);
}

#[test]
fn a_changed_callee() {
    assert_change_shows("callee");
}

#[test]
fn a_changed_superclass() {
    assert_change_shows("superclass");
}

#[test]
fn a_new_subclass() {
    assert_change_shows("subclass");
}

#[test]
fn a_changed_nest() {
    assert_change_shows("nest");
}

#[test]
fn a_changed_field_layout() {
    assert!(logged(&with_change("layout").1, "miss").iter().any(|line| line.starts_with("Main::layout")));
}

#[test]
fn a_constant_that_varies_is_soon_left_unfolded() {
    let (cache, program) = (scratch(), program().display().to_string());
    let run = |setting: u32| run_program(rjit(cache.path()), &[&format!("-Dsetting={setting}"), "-cp", &program]);
    let hits = [4, 4, 5, 6].map(|setting| logged(&run(setting), "hit").contains("Main::constant"));
    assert_eq!(hits, [false, true, false, true]);
}

#[test]
fn a_jar_with_the_same_size_and_time() {
    let folder = scratch();
    let [jar, other] = ["app.jar", "other.jar"].map(|name| folder.path().join(name));
    let pack = |jar: &Path, library: &Path| {
        let files = files_in(&program()).into_iter().map(|file| file.file_name().unwrap().to_owned());
        let mut command = command(tool("jar"), folder.path());
        command.args(["--create", "--no-compress", "--file"]).arg(jar);
        for file in files {
            command.arg("-C").arg(if file == "Library.class" { library.into() } else { program() }).arg(file);
        }
        Outcome::of_success(&mut command);
    };
    pack(&jar, &program());
    pack(&other, &change("callee"));
    let swap = || {
        let before = fs::metadata(&jar).unwrap();
        assert_eq!(fs::copy(&other, &jar).unwrap(), before.len());
        fs::File::open(&jar).unwrap().set_modified(before.modified().unwrap()).unwrap();
    };
    let class_path = ["-cp", jar.to_str().unwrap()];
    let (warm, changed) = after_warming("callee", &class_path, swap, &class_path);
    assert_ne!(warm.stdout, changed.stdout);
}

#[test]
fn a_class_that_turns_up_after_its_resolution_failed() {
    let (cache, folder, built) = (scratch(), scratch(), compiled(&source("tests/cache/late")));
    for name in ["Main.class", "Late.class"] {
        fs::copy(built.join(name), folder.path().join(name)).unwrap();
    }
    let late = format!("-Dlate={}", built.join("Late.class").display());
    // HotSpot is no oracle here: its compiled code comes to use the class.
    let run = || Outcome::of_success(rjit(cache.path()).arg("-cp").arg(folder.path()).args([&late, "Main"])).stdout;
    assert_eq!(run(), "5001\n");
    fs::remove_file(folder.path().join("Late.class")).unwrap();
    assert_eq!(run(), "0\n");
}

#[test]
fn a_moved_program_still_hits() {
    let (program, moved) = (program(), scratch());
    files_in(&program)
        .iter()
        .for_each(|file| _ = fs::copy(file, moved.path().join(file.file_name().unwrap())).unwrap());
    let (_, changed) =
        after_warming("callee", &["-cp", program.to_str().unwrap()], || (), &["-cp", moved.path().to_str().unwrap()]);
    assert!(logged(&changed, "hit").contains("Main::callee"));
}

#[test]
fn the_classes_of_a_custom_loader_hit() {
    let (loader, program) = (compiled(&source("tests/cache/loader")), format!("-Dprogram={}", program().display()));
    let arguments = [&program, "-cp", loader.to_str().unwrap()];
    after_warming("callee", &arguments, || (), &arguments);
}

#[test]
fn the_environment_locale_time_zone_and_seeds_are_those_of_each_run() {
    let (cache, classes) = (scratch(), compiled(&source("tests/cache/surroundings")));
    let (first, second) = (["a", "de", "UTC"], ["b", "fr", "Europe/Paris"]);
    let outcomes = [first, first, second, second].map(|[variable, language, zone]| {
        let [expected, outcome] = [command(tool("java"), cache.path()), rjit(cache.path())].map(|mut launcher| {
            launcher.env("RJIT_TEST_VARIABLE", variable).env("TZ", zone).arg(format!("-Duser.language={language}"));
            Outcome::of_success(launcher.arg("-cp").arg(&classes).arg("Main"))
        });
        assert_eq!(outcome.stdout, expected.stdout, "{}", outcome.stderr);
        outcome
    });
    assert!(logged(&outcomes[1], "hit").contains("Main::given"), "{}", outcomes[1].stderr);
    let draws: HashSet<_> =
        outcomes.iter().map(|it| it.stderr.lines().find(|line| line.starts_with("drawn "))).collect();
    assert!(draws.len() > 2, "{draws:?}");
}

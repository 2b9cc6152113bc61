//! Each folder in `tests/scenarios` has a `setup.sh`, run once in `$BUILT`, and a `run.sh` whose output is
//! compared. `$JAVA` is the launcher with its flags, and `$CASE` the folder.

use std::path::Path;

use crate::modes::{modes_for, named};
use crate::support::{Outcome, RJIT, built_from, command, or_stand_in, scratch, source, tool};
use crate::{assert_same_output, cases};

cases! { "tests/scenarios", compare:
    agent_tools "agent-tools",
    argument_files "argument-files",
    binary_changes "binary-changes",
    build_tools "build-tools",
    debugger "debugger",
    instrumentation "instrumentation",
    jni "jni",
    jvmti "jvmti",
    launcher "launcher",
    lazy_linking "lazy-linking",
    management "management",
    module_path "module-path",
    native_endings "native-endings",
    shutdown "shutdown",
    tools "tools",
}

fn path_with(first: &Path) -> String {
    format!("{}:{}", first.display(), std::env::var("PATH").unwrap())
}

fn compare(name: &str) {
    let case = source("tests/scenarios").join(name);
    let script = |file: &str, folder: &Path| {
        let mut bash = command("bash", &folder.join(".cache"));
        bash.args(["-e", "-o", "pipefail"]).arg(case.join(file)).current_dir(folder).env("CASE", &case);
        bash
    };
    let built = built_from(&case, |folder| drop(Outcome::of_success(&mut script("setup.sh", folder))));
    // An emulated build needs C code for its own processor, from the `cc` in the folder that this variable names.
    let cross_built = std::env::var("RJIT_STAND_IN_TOOLS").ok().map(|tools| {
        let folder = scratch();
        Outcome::of_success(script("setup.sh", folder.path()).env("PATH", path_with(tools.as_ref())));
        folder
    });
    let run = |launcher: &Path, flags: &[&str]| {
        let built = cross_built.as_ref().filter(|_| launcher == RJIT).map_or(&*built, |folder| folder.path());
        let folder = scratch();
        // A link gives `$JAVA` a short path with no space in it, wherever the launcher is.
        std::os::unix::fs::symlink(or_stand_in(launcher.as_ref()), folder.path().join(".java")).unwrap();
        let path = path_with(folder.path());
        let java = [&[".java"], flags].concat().join(" ");
        Outcome::of(script("run.sh", folder.path()).env("BUILT", built).env("JAVA", java).env("PATH", path))
    };
    let expected = run(&tool("java"), &[]);
    assert_eq!(expected.status, Some(0), "{name} fails on java\n{}", expected.stderr);
    let text = std::fs::read_to_string(case.join("run.sh")).unwrap();
    let only = text.lines().find_map(|line| line.strip_prefix("# mode: "));
    for mode in only.map_or_else(|| modes_for(name), |only| vec![named(only)]) {
        let flags = [mode.flags, &["-XX:+AbortVMOnCompilationFailure"]].concat();
        assert_same_output(&format!("{name}, {}", mode.name), &expected, &run(RJIT.as_ref(), &flags));
    }
}

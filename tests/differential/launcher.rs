//! What the launcher says in its own words, and how it finds the JDK.

use std::process::Command;

use crate::support::{JAVA_HOME, Outcome, RJIT, command, compiled, or_stand_in, scratch, source};

fn rjit(arguments: &[&str], adjust: impl FnOnce(&mut Command) -> &mut Command) -> Outcome {
    Outcome::of(adjust(command(RJIT, scratch().path()).args(arguments)))
}

fn assert_refused(outcome: &Outcome, expected: &[&str]) {
    assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""), "{outcome:?}");
    assert!(expected.iter().all(|part| outcome.stderr.contains(part)), "{outcome:?}");
}

#[test]
fn the_version_names_rjit_on_the_stream_that_java_uses() {
    let (old, new) = (rjit(&["-version"], |it| it), rjit(&["--version"], |it| it));
    let version = format!("version \"{}", rjit_options::Jdk::find().unwrap().release);
    assert!(old.stdout.is_empty() && old.stderr.contains("rjit") && old.stderr.contains(&version), "{old:?}");
    assert!(new.stderr.is_empty() && new.stdout.contains("rjit"), "{new:?}");
}

#[test]
fn help_needs_no_jdk_and_no_arguments_is_a_failure() {
    let help = rjit(&["--help"], |it| it.env("JAVA_HOME", "/nonexistent"));
    assert!(help.status == Some(0) && help.stdout.contains("-Xmx"), "{help:?}");
    assert_refused(&rjit(&[], |it| it), &["Usage: rjit"]);
}

#[test]
fn bad_flags_are_refused_with_advice() {
    assert_refused(
        &rjit(&["-XX:+PrintCompilaton", "Main"], |it| it),
        &["Did you mean '(+/-)PrintCompilation'?", "Could not create the Java Virtual Machine"],
    );
    assert_refused(&rjit(&["-agentlib:none", "Main"], |it| it), &["cannot load the agent none"]);
    assert_refused(&rjit(&["-Xms64m", "-Xmx32m", "Main"], |it| it), &["-Xms"]);
}

#[test]
fn a_missing_or_unsupported_jdk_is_explained() {
    let home = scratch();
    let launch = || rjit(&["Main"], |it| it.env("JAVA_HOME", home.path()));
    assert_refused(&launch(), &["no JDK at", "set JAVA_HOME"]);
    std::fs::write(home.path().join("release"), "JAVA_VERSION=\"11.0.2\"\n").unwrap();
    assert_refused(&launch(), &["unsupported version 11.0.2", "install OpenJDK"]);
    assert_refused(&Outcome::of(Command::new(RJIT).arg("Main").env_clear()), &["no JDK found"]);
}

#[test]
fn the_jdk_is_found_on_the_path_even_behind_rjit_named_java() {
    let shadow = scratch();
    std::os::unix::fs::symlink(RJIT, shadow.path().join("java")).unwrap();
    let path = std::env::join_paths([shadow.path(), &JAVA_HOME.join("bin")]).unwrap();
    let outcome = Outcome::of_success(Command::new(RJIT).arg("--full-version").env_clear().env("PATH", path));
    assert!(outcome.stdout.contains(&*JAVA_HOME.to_string_lossy()), "{outcome:?}");
}

#[test]
fn hotspot_is_never_loaded() {
    let classes = compiled(&source("examples"));
    let outcome = rjit(&["-cp", &classes.to_string_lossy(), "Hello"], |it| it.env("LD_DEBUG", "files"));
    assert!(outcome.stdout.contains("rjit") && outcome.stderr.contains("libjava.so"), "{outcome:?}");
    assert!(!outcome.stderr.contains("server/libjvm.so"), "{outcome:?}");
}

#[test]
fn a_log_goes_to_the_file_that_was_named() {
    let folder = scratch();
    let outcome = rjit(&["-Xlog:class+load:file=classes.log", "--version"], |it| it.current_dir(folder.path()));
    let log = std::fs::read_to_string(folder.path().join("classes.log")).unwrap();
    assert!(log.contains("java.lang.Object") && !outcome.stdout.contains("java.lang.Object"), "{outcome:?}");
}

#[test]
fn each_example_runs_from_its_source() {
    for example in crate::support::files_in(&source("examples")) {
        let outcome = rjit(&[&example.to_string_lossy()], |it| it);
        assert!(outcome.status == Some(0) && !outcome.stdout.is_empty(), "{example:?}: {outcome:?}");
    }
}

#[test]
fn a_made_home_runs_its_tools_and_forked_programs_on_rjit() {
    const FORK: &str = r#"public class Fork { public static void main(String[] args) throws Exception {
        System.out.println(System.getProperty("java.vm.name").contains("rjit") + " " + System.getProperty("java.home"));
        if (args.length > 0) new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-cp", "fork.jar", "Fork").inheritIO().start().waitFor();
    } }"#;
    let folder = scratch();
    let home = folder.path().canonicalize().unwrap().join("a home");
    let make = |home: &std::path::Path| rjit(&["--make-home"], |it| it.arg(home));
    assert_eq!([make(&home).status, make(&home).status], [Some(0); 2]);
    assert_refused(&make(folder.path()), &["is not empty"]);

    std::fs::write(folder.path().join("Fork.java"), FORK).unwrap();
    let run = |tool: &str, arguments: &[&str]| {
        Outcome::of_success(command(home.join("bin").join(tool), folder.path()).current_dir(&folder).args(arguments))
    };
    assert!(run("javac", &["-J-XX:+PrintCounters", "Fork.java"]).stderr.contains("classes_loaded"));
    run("jar", &["cf", "fork.jar", "Fork.class"]);
    assert_eq!(
        run("java", &["-cp", "fork.jar", "Fork", "again"]).stdout,
        format!("true {}\n", home.display()).repeat(2)
    );
    // Its tools find other VMs. This one lists itself, and is running when it asks.
    const LIST: &str = r#"class List { public static void main(String[] args) throws Exception {
        new ProcessBuilder(System.getProperty("java.home") + "/bin/jps", "-m").inheritIO().start().waitFor();
    } }"#;
    std::fs::write(folder.path().join("List.java"), LIST).unwrap();
    assert!(run("java", &["List.java", "its-argument"]).stdout.contains("List.java its-argument\n"));
    // The shell runs snippets in a second VM, which it starts under a debugger.
    std::fs::write(folder.path().join("ask.jsh"), "System.out.println(System.getProperty(\"java.vm.name\"))\n/exit\n")
        .unwrap();
    assert_eq!(run("jshell", &["-J-Djava.util.prefs.userRoot=.", "ask.jsh"]).stdout, "rjit 64-Bit VM\n");
}

#[test]
fn a_stack_overflow_in_c_is_reported() {
    const DIVE: &str = "int JNI_OnLoad(void) { volatile char room[100] = {1}; return JNI_OnLoad() + room[0]; }";
    const LOAD: &str = "class Load { public static void main(String[] args) { System.load(args[0]); } }";
    let folder = scratch();
    for (name, text) in [("dive.c", DIVE), ("Load.java", LOAD)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let cc = std::path::Path::new(&std::env::var_os("RJIT_STAND_IN_TOOLS").unwrap_or_default()).join("cc");
    Outcome::of_success(Command::new(cc).current_dir(&folder).args(["-shared", "-fPIC", "-o", "dive.so", "dive.c"]));
    let outcome = rjit(&["Load.java"], |it| it.current_dir(&folder).arg(folder.path().join("dive.so")));
    assert!(
        ["rjit crashed: SIGSEGV", "dive.so +", "Load.main"].iter().all(|it| outcome.stderr.contains(it)),
        "{outcome:?}"
    );
}

#[test]
fn an_endless_argument_file_is_refused() {
    assert_refused(&rjit(&["@/dev/zero"], |it| it), &["/dev/zero", "over 256 MB"]);
}

#[test]
fn the_perf_map_names_compiled_methods() {
    let (folder, classes) = (scratch(), compiled(&source("examples")));
    let mut bash = command("bash", folder.path());
    // The shell's process number becomes the VM's.
    bash.args(["-c", "echo $$; exec \"$@\"", "-"]).arg(or_stand_in(RJIT.as_ref()));
    let outcome =
        Outcome::of_success(bash.args(["-Xbatch", "-XX:+WritePerfMap", "-cp"]).arg(classes).arg("Mandelbrot"));
    let path = format!("/tmp/perf-{}.map", outcome.stdout.lines().next().unwrap());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let has_range =
        |line: &str| line.split(' ').take(2).all(|number| u64::from_str_radix(number, 16).is_ok_and(|it| it != 0));
    assert!(map.lines().all(has_range) && map.contains("Mandelbrot"), "{map}");
}

#[test]
fn perf_reports_java_names() {
    let (folder, classes) = (scratch(), compiled(&source("examples")));
    let perf = |arguments: &[&str]| {
        let mut perf = command("perf", folder.path());
        perf.current_dir(&folder).args(arguments);
        perf
    };
    let record = || perf(&["record", "--output", "perf.data", "--no-buildid-cache", "--event", "cpu-clock:u"]);
    if Outcome::of(record().arg("true")).status != Some(0) {
        return eprintln!("not tested: this kernel does not let perf sample");
    }
    let mut run = record();
    run.args(["bash", "-c", "echo $$; exec \"$@\"", "-", RJIT, "-Xbatch", "-XX:+WritePerfMap", "-cp"]);
    let process = Outcome::of_success(run.arg(classes).arg("Mandelbrot")).stdout;
    let report = Outcome::of_success(&mut perf(&["report", "--stdio", "--input", "perf.data"])).stdout;
    std::fs::remove_file(format!("/tmp/perf-{}.map", process.lines().next().unwrap())).unwrap();
    assert!(report.contains("Mandelbrot::"), "{report}");
}

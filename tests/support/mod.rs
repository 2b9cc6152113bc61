//! Compiles Java with the JDK's tools, and runs it on rjit and on the JDK's `java`.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub const RJIT: &str = env!("CARGO_BIN_EXE_rjit");

pub static JAVA_HOME: LazyLock<PathBuf> =
    LazyLock::new(|| rjit_options::Jdk::find().unwrap_or_else(|error| panic!("{error}")).home);

/// One of the JDK's programs.
pub fn tool(name: &str) -> PathBuf {
    JAVA_HOME.join("bin").join(name)
}

/// A path from the repository's root.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("cargo's folder for tests is writable")
}

/// An [`isolated`] command that is killed if it hangs.
pub fn command(program: impl AsRef<OsStr>, cache: &Path) -> Command {
    let mut command = isolated("timeout", cache);
    command.args(["--signal=KILL", "600"]).arg(or_stand_in(program.as_ref()));
    command
}

/// `scripts/test-aarch64` puts an emulated build in rjit's place.
pub fn or_stand_in(program: &OsStr) -> OsString {
    std::env::var_os("RJIT_STAND_IN").filter(|_| program == RJIT).unwrap_or_else(|| program.into())
}

/// A command that the caller's settings do not reach.
pub fn isolated(program: impl AsRef<OsStr>, cache: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("JAVA_HOME", &*JAVA_HOME).env("XDG_CACHE_HOME", cache).env("LC_ALL", "C.UTF-8");
    for variable in ["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
        command.env_remove(variable);
    }
    command
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { status: output.status.code(), stdout, stderr }
    }

    /// Panics unless the command exits with 0.
    pub fn of_success(command: &mut Command) -> Self {
        let outcome = Self::of(command);
        assert_eq!(outcome.status, Some(0), "{command:?}\n{}{}", outcome.stdout, outcome.stderr);
        outcome
    }
}

/// Every file below a folder, in order.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let files =
        walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.expect("a readable folder"));
    files.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

/// The folder that `build` fills from the sources. It is built again only when they or the JDK change.
pub fn built_from(sources: &Path, build: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    for file in files_in(sources).into_iter().chain([JAVA_HOME.join("release")]) {
        (std::fs::read(&file).expect("a readable file"), file).hash(&mut hasher);
    }
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("built-{:016x}", hasher.finish()));
    // Tests may be threads or processes, so they take turns through a file.
    let turn = std::fs::File::create(built.with_extension("lock")).expect("a writable folder");
    turn.lock().expect("a lockable file");
    if !built.exists() {
        let building = scratch();
        build(building.path());
        std::fs::rename(building.keep(), &built).expect("a writable folder");
    }
    built
}

/// The class path of all the Java files below a folder.
pub fn compiled(sources: &Path) -> PathBuf {
    built_from(sources, |classes| {
        let files = files_in(sources).into_iter().filter(|file| file.extension() == Some("java".as_ref()));
        Outcome::of_success(command(tool("javac"), classes).arg("-d").arg(classes).args(files));
    })
}

/// The words of a Java file's `// key:` header.
pub fn header(file: &Path, key: &str) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
    let values = text.lines().filter_map(|line| line.strip_prefix("// ")?.strip_prefix(key)?.strip_prefix(':'));
    values.flat_map(str::split_whitespace).map(String::from).collect()
}

//! Whatever happens to the cache's files, the program runs as if there were none.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use crate::support::{JAVA_HOME, Outcome, RJIT, command, files_in, scratch};
use crate::{logged, program, rjit, run_program};

fn run(rjit: Command) -> Outcome {
    run_program(rjit, &["-cp", program().to_str().unwrap()])
}

fn hits(cache: &Path) -> bool {
    logged(&run(rjit(cache)), "hit").contains("Main::unrelated")
}

fn file(cache: &Path, extension: &str) -> PathBuf {
    files_in(cache).into_iter().find(|file| file.extension() == Some(extension.as_ref())).unwrap()
}

#[test]
fn damaged_files_are_dropped_and_written_again() {
    let damages: [fn(&mut Vec<u8>); 2] =
        [|bytes| bytes.iter_mut().step_by(40).for_each(|byte| *byte ^= 4), |bytes| bytes.truncate(20)];
    let cache = scratch();
    run(rjit(cache.path()));
    for (extension, damage) in
        ["code", "index"].into_iter().flat_map(|extension| damages.map(|damage| (extension, damage)))
    {
        let path = file(cache.path(), extension);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        assert_eq!([hits(cache.path()), hits(cache.path())], [false, true], "{extension}");
    }
}

#[test]
fn code_for_other_settings_is_not_used_even_under_the_right_name() {
    let (cache, other) = (scratch(), scratch());
    run(rjit(cache.path()));
    let mut without_inlining = rjit(other.path());
    without_inlining.arg("-XX:-Inline");
    run(without_inlining);
    for extension in ["code", "index"] {
        fs::copy(file(other.path(), extension), file(cache.path(), extension)).unwrap();
    }
    assert!(!hits(cache.path()));
}

#[test]
fn the_folder_is_private_and_code_that_others_could_write_is_not_used() {
    let cache = scratch();
    run(rjit(cache.path()));
    for path in [cache.path().join("rjit"), file(cache.path(), "code"), file(cache.path(), "index")] {
        let private = fs::metadata(&path).unwrap().permissions();
        assert_eq!(private.mode() & 0o077, 0);
        fs::set_permissions(&path, fs::Permissions::from_mode(private.mode() | 0o022)).unwrap();
        assert!(!hits(cache.path()), "{}", path.display());
        fs::set_permissions(&path, private).unwrap();
    }
}

#[test]
fn code_that_another_user_owns_is_not_used() {
    const NOBODY: u32 = 65534;
    let cache = scratch();
    run(rjit(cache.path()));
    // Only root can give a file away.
    if std::os::unix::fs::chown(file(cache.path(), "code"), Some(NOBODY), None).is_ok() {
        assert!(!hits(cache.path()));
    }
}

#[test]
fn what_was_used_longest_ago_is_evicted_by_size_and_by_number() {
    let cache = scratch();
    let folder = cache.path().join("rjit");
    let age = |path: &Path, hours: u64| {
        let time = SystemTime::now() - Duration::from_secs(3600 * hours);
        fs::File::open(path).unwrap().set_modified(time).unwrap();
    };
    let plant = |name: String, size, hours| {
        fs::File::create(folder.join(&name)).unwrap().set_len(size).unwrap();
        age(&folder.join(name), hours);
    };
    let write_another = |flag| {
        let mut other = rjit(cache.path());
        other.arg(flag);
        run(other);
    };
    // The program and the boot layer were written first, but are used last.
    run(rjit(cache.path()));
    let used = files_in(cache.path());
    used.iter().for_each(|path| age(path, 1000));
    assert!(hits(cache.path()));

    (2..4).for_each(|hours| plant(format!("large-{hours}.code"), 600 << 20, hours));
    write_another("-XX:-Inline");
    assert_eq!([2, 3].map(|hours| folder.join(format!("large-{hours}.code")).exists()), [true, false]);
    (4..500).for_each(|hours| plant(format!("small-{hours}.code"), 1, hours));
    write_another("-XX:TieredStopAtLevel=1");
    assert_eq!([300, 499].map(|hours| folder.join(format!("small-{hours}.code")).exists()), [true, false]);
    assert!(used.iter().all(|path| path.exists()));
}

#[test]
fn a_missing_or_unwritable_home_is_no_error() {
    let folder = scratch();
    let mut homeless = rjit(folder.path());
    homeless.env_remove("XDG_CACHE_HOME").env_remove("HOME");
    assert!(run(homeless).stderr.contains("[cache] off"));
    // Not even root can make a folder below a file.
    fs::write(folder.path().join("file"), "").unwrap();
    assert!(run(rjit(&folder.path().join("file"))).stderr.contains("[cache] cannot "));
}

#[test]
fn a_full_disk_is_no_error() {
    let cache = scratch();
    let mut limited = command("sh", cache.path());
    limited.args(["-c", "ulimit -f 16 && exec \"$@\"", "sh", RJIT, "-Xbatch", "-Xlog:cache:stderr"]);
    assert!(run(limited).stderr.contains("[cache] cannot "));
    run(rjit(cache.path()));
    assert!(hits(cache.path()));
}

#[test]
fn runs_side_by_side_share_it() {
    let cache = scratch();
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| run(rjit(cache.path())))));
    assert!(hits(cache.path()));
}

#[test]
fn a_program_that_is_killed_has_saved_as_it_went() {
    let cache = scratch();
    let mut server = Command::new(RJIT);
    server.env("JAVA_HOME", &*JAVA_HOME).env("XDG_CACHE_HOME", cache.path());
    server.args(["-Xbatch", "-Xlog:cache", "-cp"]).arg(program()).args(["Main", "wait"]);
    let mut server = server.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let has_saved =
        lines.any(|line| line.contains("added Main::unrelated")) && lines.any(|line| line.contains("[cache] saved"));
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(has_saved && hits(cache.path()));
}

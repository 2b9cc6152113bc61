//! `cargo bench [-- NAME...]`: time and peak memory of rjit's tiers beside HotSpot's, as a Markdown table.
//!
//! A program that uses `Bench` reports the mean time of an iteration after warming up. Any other is timed as
//! a whole process. On JDK 25, HotSpot also runs from an AOT cache, trained on the same program. Every configuration must print the same result.

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use support::{Outcome, RJIT, compiled, header, isolated, scratch, source, tool};
use wait4::Wait4;

/// How often a short program runs. The median counts.
const PROCESS_RUNS: usize = 9;

struct Configuration {
    title: &'static str,
    launcher: PathBuf,
    flags: &'static [&'static str],
    /// The flags of a run that comes first, if it needs one.
    training: Option<&'static [&'static str]>,
}

struct Sample {
    time: Duration,
    is_steady: bool,
    peak_bytes: u64,
    output: String,
}

/// The last is the one that ratios compare with.
fn configurations() -> Vec<Configuration> {
    let rjit = |title, flags| Configuration { title, launcher: RJIT.into(), flags, training: None };
    let hotspot = |title, flags| Configuration { title, launcher: tool("java"), flags, training: None };
    let has_aot_cache = rjit_options::Jdk::find().unwrap().release >= 25;
    let trained = has_aot_cache.then(|| Configuration {
        training: Some(&["-XX:AOTCacheOutput=trained.aot"]),
        ..hotspot("HotSpot, trained AOT cache", &["-XX:AOTMode=on", "-XX:AOTCache=trained.aot"])
    });
    let others = [
        rjit("rjit -Xint", &["-Xint"]),
        rjit("rjit quick tier", &["-XX:TieredStopAtLevel=1"]),
        rjit("rjit, no cache", &["-Xshare:off"]),
        rjit("rjit", &[]),
        hotspot("HotSpot -Xint", &["-Xint"]),
        hotspot("HotSpot C1", &["-XX:TieredStopAtLevel=1"]),
    ];
    others.into_iter().chain(trained).chain([hotspot("HotSpot", &[])]).collect()
}

fn run_once(launcher: &Path, flags: &[&str], program: &Path, classes: &Path, folder: &Path) -> Sample {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
    let mut command = isolated(launcher, folder);
    command
        .current_dir(folder)
        .args(flags)
        .args(header(program, "flags"))
        .args(["-Dbench.ms=2000", "-cp"])
        .arg(classes);
    command
        .arg(program.file_stem().unwrap())
        .stdout(File::create(&stdout).unwrap())
        .stderr(File::create(&stderr).unwrap());
    let start = Instant::now();
    let ended = command.spawn().unwrap().wait4().unwrap();
    let elapsed = start.elapsed();
    let [output, errors] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
    assert!(ended.status.success(), "{command:?}\n{errors}");
    let steady =
        errors.lines().find_map(|line| line.strip_prefix("steady_ns=")?.parse().ok()).map(Duration::from_nanos);
    Sample { time: steady.unwrap_or(elapsed), is_steady: steady.is_some(), peak_bytes: ended.rusage.maxrss, output }
}

fn measure(configuration: &Configuration, program: &Path, classes: &Path) -> Sample {
    let folder = scratch();
    let run_with = |flags| run_once(&configuration.launcher, flags, program, classes, folder.path());
    configuration.training.map(run_with);
    let run = || run_with(configuration.flags);
    let first = run();
    if first.is_steady {
        return first;
    }
    let mut samples: Vec<_> = std::iter::repeat_with(run).take(PROCESS_RUNS).collect();
    samples.sort_by_key(|sample| sample.time);
    samples.swap_remove(PROCESS_RUNS / 2)
}

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let (sources, configurations) = (source("benches/programs"), configurations());
    // An AOT cache takes classes only from jars.
    let folder = scratch();
    let classes = folder.path().join("programs.jar");
    let mut jar = isolated(tool("jar"), folder.path());
    Outcome::of_success(jar.args(["--create", "--file"]).arg(&classes).arg("-C").arg(compiled(&sources)).arg("."));
    println!("Each cell: milliseconds, peak megabytes, and speed as a multiple of HotSpot's.\n");
    println!("| Program | {} |", configurations.iter().map(|it| it.title).collect::<Vec<_>>().join(" | "));
    println!("|{}", " --- |".repeat(1 + configurations.len()));

    let mut speeds = Vec::new();
    for program in support::files_in(&sources).into_iter().filter(|file| file.parent() == Some(&sources)) {
        let name = program.file_stem().unwrap().to_string_lossy();
        if !wanted.is_empty() && !wanted.iter().any(|wanted| name.contains(wanted)) {
            continue;
        }
        let samples: Vec<_> = configurations.iter().map(|it| measure(it, &program, &classes)).collect();
        let reference = samples.last().unwrap();
        assert!(samples.iter().all(|sample| sample.output == reference.output), "{name}: the results differ");
        let speed = |sample: &Sample| reference.time.div_duration_f64(sample.time);
        let cell = |it: &Sample| {
            format!("{:.1} ms, {} MB, {:.2}x", it.time.as_secs_f64() * 1e3, it.peak_bytes >> 20, speed(it))
        };
        let kind = if reference.is_steady { "iteration" } else { "process" };
        println!("| {name} ({kind}) | {} |", samples.iter().map(cell).collect::<Vec<_>>().join(" | "));
        speeds.extend(reference.is_steady.then(|| samples.iter().map(speed).collect::<Vec<_>>()));
    }
    if !speeds.is_empty() {
        let mean = |column: usize| (speeds.iter().map(|row| row[column].ln()).sum::<f64>() / speeds.len() as f64).exp();
        let means: Vec<_> = (0..configurations.len()).map(|column| format!("{:.2}x", mean(column))).collect();
        println!("| Geometric mean (iterations) | {} |", means.join(" | "));
    }
}

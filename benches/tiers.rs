//! `cargo bench [NAME...]`: time and peak memory of rjit's tiers beside HotSpot's, as a Markdown table.
//!
//! A program that uses `Bench` reports the mean time of an iteration after warming up. Any other is timed as
//! a whole process. Every configuration must print the same result.

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use support::{RJIT, compiled, header, isolated, scratch, source, tool};
use wait4::Wait4;

/// How often a short program runs. The median counts.
const PROCESS_RUNS: usize = 9;

struct Configuration {
    title: &'static str,
    launcher: PathBuf,
    flags: &'static [&'static str],
}

struct Sample {
    time: Duration,
    is_steady: bool,
    peak_bytes: u64,
    output: String,
}

/// The last is the one that ratios compare with.
fn configurations() -> [Configuration; 7] {
    let rjit = |title, flags| Configuration { title, launcher: RJIT.into(), flags };
    let hotspot = |title, flags| Configuration { title, launcher: tool("java"), flags };
    [
        rjit("rjit -Xint", &["-Xint"]),
        rjit("rjit quick tier", &["-XX:TieredStopAtLevel=1"]),
        rjit("rjit, no cache", &["-Xshare:off"]),
        rjit("rjit", &[]),
        hotspot("HotSpot -Xint", &["-Xint"]),
        hotspot("HotSpot C1", &["-XX:TieredStopAtLevel=1"]),
        hotspot("HotSpot", &[]),
    ]
}

fn run_once(configuration: &Configuration, program: &Path, classes: &Path, folder: &Path) -> Sample {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
    let mut command = isolated(&configuration.launcher, folder);
    command.args(configuration.flags).args(header(program, "flags")).args(["-Dbench.ms=2000", "-cp"]).arg(classes);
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
    let run = || run_once(configuration, program, classes, folder.path());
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
    let classes = compiled(&sources);
    println!("Each cell: milliseconds, peak megabytes, and speed as a multiple of HotSpot's.\n");
    println!("| Program | {} |", configurations.each_ref().map(|it| it.title).join(" | "));
    println!("|{}", " --- |".repeat(1 + configurations.len()));

    let mut speeds = Vec::new();
    for program in support::files_in(&sources).into_iter().filter(|file| file.parent() == Some(&sources)) {
        let name = program.file_stem().unwrap().to_string_lossy();
        if !wanted.is_empty() && !wanted.iter().any(|wanted| name.contains(wanted)) {
            continue;
        }
        let samples = configurations.each_ref().map(|configuration| measure(configuration, &program, &classes));
        let [.., reference] = &samples;
        assert!(samples.iter().all(|sample| sample.output == reference.output), "{name}: the results differ");
        let speed = |sample: &Sample| reference.time.div_duration_f64(sample.time);
        let cell = |it: &Sample| {
            format!("{:.1} ms, {} MB, {:.2}x", it.time.as_secs_f64() * 1e3, it.peak_bytes >> 20, speed(it))
        };
        let kind = if reference.is_steady { "iteration" } else { "process" };
        println!("| {name} ({kind}) | {} |", samples.each_ref().map(cell).join(" | "));
        speeds.extend(reference.is_steady.then(|| samples.each_ref().map(speed)));
    }
    if !speeds.is_empty() {
        let mean = |column: usize| (speeds.iter().map(|row| row[column].ln()).sum::<f64>() / speeds.len() as f64).exp();
        let means: Vec<_> = (0..configurations.len()).map(|column| format!("{:.2}x", mean(column))).collect();
        println!("| Geometric mean (iterations) | {} |", means.join(" | "));
    }
}

//! The generated programs in batches: compiled, with the results that the JDK's interpreter gives.
//!
//! A batch is kept until the generator changes, so a repeated run costs only rjit's time.

use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use crate::generator;
use crate::support::{Outcome, built_from, command, isolated, or_stand_in, scratch, source, tool};

pub const BATCH: u64 = 50;
/// Each method is compiled early and at a repeatable point, and only those of the programs are.
const FLAGS: [&str; 5] = [
    "-Xshare:off",
    "-Xbatch",
    "-XX:CompileThresholdScaling=0.02",
    "-XX:CompileOnly=P*",
    "-XX:CompileCommand=exclude,P*::run",
];

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| built_from(&source("tests/random/generator"), |_| ()));

/// Makes the batches that are missing, on a JVM that it starts when it first needs one.
#[derive(Default)]
pub struct Corpus {
    oracle: Option<Child>,
}

pub struct Batch {
    pub seeds: Range<u64>,
    folder: PathBuf,
}

impl Corpus {
    pub fn batch(&mut self, number: u64) -> Batch {
        let batch = Batch { seeds: number * BATCH..(number + 1) * BATCH, folder: FOLDER.join(number.to_string()) };
        if batch.folder.exists() {
            return batch;
        }
        let folder = scratch();
        for file in ["Driver.java", "Program.java"] {
            std::fs::copy(source("tests/random/generator").join(file), folder.path().join(file)).unwrap();
        }
        batch.seeds.clone().for_each(|seed| drop(write_program(seed, folder.path())));
        let oracle = self.oracle.get_or_insert_with(|| {
            let mut java = isolated(tool("java"), &FOLDER);
            java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet"]);
            java.arg("-XX:CompileCommand=exclude,P*::*").arg(source("tests/random/generator/Oracle.java"));
            java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("java starts")
        });
        let Range { start, end } = batch.seeds;
        writeln!(oracle.stdin.as_ref().unwrap(), "{start} {end} {}", folder.path().display()).unwrap();
        let answer = BufReader::new(oracle.stdout.as_mut().unwrap()).lines().next();
        assert!(answer.is_some_and(|line| line.unwrap() == "done"), "java failed on seeds {start}..{end}");
        // Another process may have made it meanwhile.
        let _ = std::fs::rename(folder.path(), &batch.folder);
        batch
    }
}

impl Drop for Corpus {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.oracle.take().map(|mut oracle| oracle.wait());
    }
}

fn write_program(seed: u64, folder: &Path) -> PathBuf {
    let file = folder.join(format!("P{seed}.java"));
    std::fs::write(&file, generator::program(seed)).expect("a writable folder");
    file
}

pub struct Run {
    pub outcome: Outcome,
    /// The first program that printed something else than on `java`, or nothing, and how to repeat that.
    pub difference: Option<(u64, String)>,
}

impl Batch {
    /// Runs those of its programs that are among `seeds`.
    pub fn run(&self, rjit: &Path, flags: &[&str], seeds: Range<u64>) -> Run {
        let seeds = seeds.start.max(self.seeds.start)..seeds.end.min(self.seeds.end);
        // Wrong code may loop for ever. The limit is on processor time, of which a program needs 50 ms.
        let mut command = command("prlimit", &FOLDER);
        command.args([&format!("--cpu={}", seeds.end - seeds.start + 5), "--core=0"]).arg(or_stand_in(rjit.as_ref()));
        command.args(FLAGS).args(flags).arg("-cp").arg(self.folder.join("programs.jar")).arg("Driver");
        let outcome = Outcome::of(command.args([seeds.start, seeds.end].map(|seed| seed.to_string())));
        let expected = std::fs::read_to_string(self.folder.join("expected")).expect("the oracle wrote it");
        let mut results = outcome.stdout.lines().filter(|line| line.starts_with('P'));
        let mut pairs = self.seeds.clone().zip(expected.lines()).filter(|(seed, _)| seeds.contains(seed));
        let difference = pairs.find(|&(_, expected)| results.next() != Some(expected)).map(|(seed, expected)| {
            let (file, errors) = (write_program(seed, &FOLDER), &outcome.stderr);
            (seed, format!("{} does not print {expected}\n{command:?}\n{errors}", file.display()))
        });
        Run { outcome, difference }
    }
}

//! The ways in which rjit runs each case, and what its counters must show afterwards.

use crate::support::Outcome;

pub struct Mode {
    pub name: &'static str,
    pub flags: &'static [&'static str],
    /// Whether the case runs a second time, with the code that the first run cached.
    pub repeats: bool,
    /// Counters that prove that the mode did its work.
    proof: &'static [&'static str],
}

const fn mode(name: &'static str, flags: &'static [&'static str], proof: &'static [&'static str]) -> Mode {
    Mode { name, flags, repeats: false, proof }
}

static ALWAYS: [Mode; 1] = [Mode { repeats: true, ..mode("tiered", &["-XX:+VerifyIR"], &[]) }];

static SAMPLED: [Mode; 4] = [
    mode("interpreter", &["-Xint"], &[]),
    mode("compiled", &["-Xcomp"], &["compilations"]),
    mode("stress-gc", &["-XX:+StressGC"], &["collections"]),
    mode("stress-deopt", &["-Xbatch", "-XX:+StressDeopt"], &[]),
];

/// The modes named in `RJIT_MODES`, or `all`. By default each case gets `tiered` and one of the others, always the same.
pub fn modes_for(case: &str) -> Vec<&'static Mode> {
    let all = || ALWAYS.iter().chain(&SAMPLED);
    let named = |name| all().find(|mode| mode.name == name).unwrap_or_else(|| panic!("RJIT_MODES: no mode {name}"));
    match std::env::var("RJIT_MODES").as_deref() {
        Ok("all") => all().collect(),
        Ok(names) => names.split(',').map(named).collect(),
        Err(_) => {
            ALWAYS.iter().chain([&SAMPLED[case.bytes().map(usize::from).sum::<usize>() % SAMPLED.len()]]).collect()
        }
    }
}

pub fn named(name: &str) -> &'static Mode {
    ALWAYS.iter().chain(&SAMPLED).find(|mode| mode.name == name).expect("a mode's name")
}

/// A line of `-XX:+PrintCounters`.
pub fn counter(outcome: &Outcome, name: &str) -> u64 {
    let value = outcome.stderr.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
    value.unwrap_or_else(|| panic!("no counter {name} in\n{}", outcome.stderr))
}

impl Mode {
    pub fn check_counters(&self, context: &str, outcome: &Outcome) {
        assert_eq!(counter(outcome, "compilation_failures"), 0, "{context}: the compiler failed");
        if self.flags.contains(&"-Xint") {
            assert_eq!(counter(outcome, "compilations"), 0, "{context}: something was compiled");
        }
        for name in self.proof {
            assert!(counter(outcome, name) > 0, "{context}: there were no {name}");
        }
    }
}

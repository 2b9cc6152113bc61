//! `cargo bench --bench passes [NAME...]`: what each pass is worth, as a Markdown table.
//!
//! Each row times a loop that suits the pass, with it and without. So it shows the most that one can expect.

#[path = "../tests/support/mod.rs"]
pub mod support;

use rjit_jit::Feature;
use support::{Outcome, RJIT, command, compiled, scratch, source};

/// The workload's checksum, and the microseconds of an iteration.
fn measure(pass: &str, sign: char) -> (String, f64) {
    let (cache, classes) = (scratch(), compiled(&source("benches/programs")));
    let mut rjit = command(RJIT, cache.path());
    rjit.arg(format!("-XX:{sign}{pass}")).args(["-Xshare:off", "-Dbench.ms=400", "-cp"]).arg(classes);
    let Outcome { stdout, stderr, .. } = Outcome::of_success(rjit.args(["Passes", pass]));
    let nanos: Option<f64> = stderr.lines().find_map(|line| line.strip_prefix("steady_ns=")?.parse().ok());
    (stdout, nanos.expect("`Bench` prints the time") / 1e3)
}

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    println!("| Switch | With the pass, µs | Without, µs | Gain |\n| --- | ---: | ---: | ---: |");
    for pass in Feature::ALL.iter().map(|feature| feature.name()) {
        if wanted.is_empty() || wanted.iter().any(|wanted| pass.contains(wanted)) {
            let [(result, with), (other_result, without)] = ['+', '-'].map(|sign| measure(pass, sign));
            assert_eq!(result, other_result, "{pass} changes the result");
            println!("| `{pass}` | {with:.1} | {without:.1} | {:.2}x |", without / with);
        }
    }
}

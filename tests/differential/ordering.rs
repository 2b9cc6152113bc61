//! The instructions that order memory. Neither x86-64 nor an emulator would show that one is missing.

use crate::support::{Outcome, RJIT, command, compiled, scratch, source};

/// The machine code of one method of `Ordering`, and whether it is for aarch64.
fn instructions_of(method: &str) -> (String, bool) {
    let only = format!("-XX:CompileOnly=Ordering::{method}");
    let mut rjit = command(RJIT, scratch().path());
    rjit.args(["-Xshare:off", "-Xbatch", "-XX:+PrintAssembly", &only, "-cp"]);
    let text = Outcome::of_success(rjit.arg(compiled(&source("tests/ordering"))).arg("Ordering")).stdout;
    assert!(text.contains("ret"), "{method} was not compiled");
    (text.clone(), text.ends_with("aarch64\n"))
}

#[test]
fn each_kind_of_access_gets_its_barrier() {
    // The method; then for x86-64 and for aarch64, what must come in order, each as any of several spellings.
    let cases: [(&str, [&[&str]; 2]); 4] = [
        ("writeVolatile", [&["xchg"], &["swpal|atomic_rmw_loop", "dmb"]]),
        ("readVolatile", [&[], &["ldr", "dmb"]]),
        ("publish", [&["movb"], &["stlr", "strb"]]),
        ("lock", [&["cmpxchg"], &["casal|atomic_cas_loop", "stlr"]]),
    ];
    for (method, expected) in cases {
        let (text, is_aarch64) = instructions_of(method);
        let mut lines = text.lines();
        for spellings in expected[usize::from(is_aarch64)] {
            let is_found = lines.any(|line| spellings.split('|').any(|spelling| line.contains(spelling)));
            assert!(is_found, "{method} lacks {spellings}:\n{text}");
        }
    }
    let (plain, _) = instructions_of("plain");
    assert!(["xchg", "fence", "dmb", "stlr"].iter().all(|barrier| !plain.contains(barrier)), "{plain}");
}

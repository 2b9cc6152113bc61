//! `-XX:+PrintCompilation`, the map of code that `perf` reads, and the events of an observer.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use rjit_classfile::mutf8;
use rjit_jit::{Compiled, Error, Feature, Tier};
use rjit_vm::code::CompiledCode;
use rjit_vm::vm;

use crate::ledger::Target;
use crate::observer::OBSERVER;

pub struct Reporter {
    prints: bool,
    /// Present when there is to be a map; it is made on first use.
    perf_map: Option<OnceLock<Option<File>>>,
    compilations: AtomicU32,
}

/// `java.lang.String::indexOf`, and for a loop ` @ 12`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.method.class(), mutf8::to_str(self.method.name()))?;
        self.loop_entry.map_or(Ok(()), |bci| write!(f, " @ {bci}"))
    }
}

/// As HotSpot numbers the tiers that do the same jobs.
fn level(tier: Tier) -> u8 {
    match tier {
        Tier::Quick => 3,
        Tier::Optimizing => 4,
    }
}

impl Reporter {
    pub fn new(prints: bool, has_perf_map: bool) -> Self {
        Self { prints, perf_map: has_perf_map.then(OnceLock::new), compilations: AtomicU32::new(0) }
    }

    /// Compilations are numbered from 1, for `-XX:CIStart` and `-XX:CIStop`.
    pub fn next_number(&self) -> u32 {
        self.compilations.fetch_add(1, Relaxed) + 1
    }

    fn print(&self, number: impl fmt::Display, target: Target, level: impl fmt::Display, outcome: fmt::Arguments) {
        if self.prints {
            let (millis, mark) =
                (vm().started.elapsed().as_millis(), if target.loop_entry.is_some() { '%' } else { ' ' });
            let size = target.method.code().map_or(0, |code| code.bytecode.len());
            let line = format!("{millis:7} {number:>5} {mark} {level:1}  {target} ({size} bytes)  {outcome}\n");
            let _ = io::stdout().write_all(line.as_bytes());
        }
    }

    pub fn compiled(&self, number: u32, target: Target, tier: Tier, compiled: &Compiled, time: Duration) {
        let (bytecodes, size, micros) = (compiled.bytecode_size, compiled.code.len(), time.as_micros());
        let applied = fmt::from_fn(|f| {
            let mut applied = Feature::ALL.iter().filter(|&&feature| compiled.applied.contains(feature));
            applied.try_for_each(|feature| write!(f, " {}", feature.name()))
        });
        let outcome = format_args!("{bytecodes} bytes in, {size} out, {micros} us{applied}");
        self.print(number, target, level(tier), outcome);
    }

    pub fn skipped(&self, number: u32, target: Target, tier: Tier, error: &Error) {
        self.print(number, target, level(tier), format_args!("COMPILE SKIPPED: {error}"));
    }

    pub fn loaded(&self, target: Target, tier: Tier) {
        OBSERVER.get().inspect(|observer| observer.loaded(target));
        self.print("", target, level(tier), format_args!("from the cache"));
    }

    pub fn trapped(&self, code: &CompiledCode, trap: rjit_abi::frames::Trap) {
        OBSERVER.get().inspect(|observer| observer.trapped(code, trap));
        let place = Target { method: code.methods[usize::from(trap.method)], loop_entry: Some(trap.bci) };
        self.print("", Target::of(code), ' ', format_args!("trap: {:?} at {place}", trap.reason));
    }

    pub fn retired(&self, code: &CompiledCode, why: &str) {
        OBSERVER.get().inspect(|observer| observer.retired(code, why));
        self.print("", Target::of(code), ' ', format_args!("made not entrant: {why}"));
    }

    pub fn code_heap_is_full(&self) {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            let advice = "raise -XX:ReservedCodeCacheSize";
            let _ = writeln!(
                io::stderr(),
                "rjit: there is no room for compiled code, so more methods stay interpreted; {advice}"
            );
        });
    }

    pub fn map_code(&self, code: &CompiledCode, tier: Tier, size: usize) {
        OBSERVER.get().inspect(|observer| observer.installed(code, tier));
        let create = || {
            let path = format!("/tmp/perf-{}.map", std::process::id());
            let _ = std::fs::remove_file(&path);
            File::options().append(true).create_new(true).mode(0o600).open(path).ok()
        };
        if let Some(mut file) = self.perf_map.as_ref().and_then(|map| map.get_or_init(create).as_ref()) {
            let line = format!("{:x} {size:x} {} [{}]\n", code.address(), Target::of(code), level(tier));
            let _ = file.write_all(line.as_bytes());
        }
    }
}

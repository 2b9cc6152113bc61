//! `-XX:OnOutOfMemoryError`.

use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rjit_vm::{Thread, vm};

/// Runs the commands one after another, for the first such error only.
pub fn run_for_error(thread: &mut Thread, message: &str) {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    let commands = &vm().options.on_out_of_memory;
    if commands.is_empty() || HAS_RUN.swap(true, Relaxed) {
        return;
    }
    thread.blocking(|| {
        _ = writeln!(std::io::stdout(), "#\n# java.lang.OutOfMemoryError: {message}");
        for command in commands.iter().map(|it| it.replace("%p", &std::process::id().to_string())) {
            _ = writeln!(std::io::stdout(), "#   Executing /bin/sh -c \"{command}\"...");
            if let Err(error) = Command::new("/bin/sh").args(["-c", &command]).status() {
                eprintln!("rjit: cannot run /bin/sh for -XX:OnOutOfMemoryError: {error}");
            }
        }
    });
}

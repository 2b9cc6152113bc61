//! The life of the process: making the VM, running the program, and ending as `java` does.

mod boot;
mod program;
pub mod properties;

use std::fmt::Display;

use rjit_options::{Jdk, Options};
use rjit_vm::thread::{NATIVE_STACK_RESERVE, Peer};
use rjit_vm::{Thread, Vm, counters, known_classes, known_methods, vm};

pub use boot::{main_group, system_group, wait_until_booted};

use crate::hooks::Natives;
use crate::{crash, misc, threads};

known_classes!(SHUTDOWN = "java/lang/Shutdown";);
known_methods!(RUN_HOOKS = "java/lang/Shutdown" "shutdown" "()V";);

/// Runs what `options` name, and ends the process. `install_tiers` is called before any Java runs.
pub fn launch(options: Options, jdk: Jdk, install_tiers: fn(&mut Thread)) -> ! {
    crash::install();
    rjit_vm::thread::fences::prepare();
    misc::signal::survive_failed_writes();
    rjit_jni::install(&Natives);
    rjit_jvmti::install(&Natives);
    Vm::create(options, jdk, &Natives).unwrap_or_else(|error| fail(error));
    rjit_jvmti::load_given().unwrap_or_else(|error| fail(error));
    let stack_size = threads::stack_size(0);
    // The arguments and the environment may take a quarter of the first thread's stack.
    if stack_size + NATIVE_STACK_RESERVE <= first_thread_stack_limit() / 2 {
        run(stack_size, install_tiers);
    }
    threads::spawn(stack_size, move || run(stack_size, install_tiers))
        .unwrap_or_else(|error| fail(format_args!("cannot start the main thread: {error}\n  lower -Xss")));
    loop {
        std::thread::park();
    }
}

fn first_thread_stack_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to an `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    limit.rlim_cur as usize
}

fn attach(stack_size: usize) -> &'static mut Thread {
    Thread::attach(Peer::new(), stack_size)
        .unwrap_or_else(|error| fail(format_args!("cannot map a stack: {error}\n  lower -Xss")))
}

fn run(stack_size: usize, install_tiers: fn(&mut Thread)) -> ! {
    let thread = attach(stack_size);
    boot::boot(thread, install_tiers);
    let status = i32::from(thread.scope(program::run).is_err());
    threads::end(thread);
    threads::wait_for_user_threads(thread);
    // Registering a hook loads this class. Agents hear of the end on a live thread.
    if SHUTDOWN.if_loaded().is_none() && !rjit_vm::agent::is_listening() {
        halt(thread, status);
    }
    // SAFETY: every Java call has returned, and the reference is replaced.
    unsafe { thread.detach() };
    let thread = attach(stack_size);
    let adopted = thread
        .new_string("DestroyJavaVM")
        .and_then(|name| threads::adopt_into_group(thread, main_group(), Some(name), false));
    if adopted.is_ok() {
        shut_down(thread);
    }
    halt(thread, status)
}

/// Waits for the other threads that are not daemons, and runs the shutdown hooks.
pub fn shut_down(thread: &mut Thread) {
    threads::wait_for_user_threads(thread);
    if RUN_HOOKS.call(thread, &[]).is_err() {
        thread.take_exception();
    }
}

/// Ends the process, without shutdown hooks.
pub fn halt(thread: &mut Thread, status: i32) -> ! {
    thread.take_exception();
    rjit_jvmti::enter_phase(thread, rjit_jvmti::Phase::Dead);
    rjit_vm::watcher::WATCHER.get().inspect(|watcher| watcher.before_exit(thread));
    vm().tiers().inspect(|tiers| tiers.before_exit(thread));
    if vm().options.print_counters {
        counters::ALL.iter().for_each(|counter| eprintln!("{} {}", counter.name, counter.get()));
    }
    crate::diagnosis::listing::remove_files();
    thread.exit_process(status)
}

/// Ends the process for a reason that is the user's to fix.
pub fn fail(reason: impl Display) -> ! {
    eprintln!("rjit: {reason}");
    std::process::exit(1)
}

//! Signals for `jdk.internal.misc.Signal`.
//!
//! The handler only counts and posts a semaphore. One OS thread waits for that, and joins the VM as the
//! "Signal Dispatcher" when the first signal comes, so that a program that gets none pays little.
//! While it has nothing to do, it also lists the process for `jps`.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use rjit_vm::{Handle, JResult, Thread, known_methods, vm};

use crate::diagnosis::{attach, listing};
use crate::threads;

known_methods!(DISPATCH = "jdk/internal/misc/Signal" "dispatch" "(I)V";);

macro_rules! signals {
    ($($signal:ident)*) => { [$((stringify!($signal), libc::$signal)),*] };
}

const SIGNALS: [(&str, c_int); 32] = signals! {
    SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGSTKFLT
    SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGIO SIGPOLL SIGPWR SIGSYS
};

/// The class library's names for the dispositions that are not C functions.
const IGNORED: i64 = 1;
const JAVA_HANDLER: i64 = 2;
const REFUSED: i64 = -1;

struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: POSIX semaphores are made for sharing between threads.
unsafe impl Sync for Semaphore {}

static ARRIVED: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::zeroed()));
static DISPATCHER: Once = Once::new();
static PENDING: [AtomicU32; 65] = [const { AtomicU32::new(0) }; _];

extern "C" fn note_signal(signal: c_int) {
    PENDING[signal as usize].fetch_add(1, SeqCst);
    // SAFETY: the semaphore is initialized before this handler is installed, and posting is safe in one.
    unsafe { libc::sem_post(ARRIVED.0.get().cast()) };
}

fn next_signal() -> c_int {
    loop {
        // SAFETY: the semaphore is initialized before the dispatcher starts.
        unsafe { libc::sem_wait(ARRIVED.0.get().cast()) };
        let take = |count: &AtomicU32| count.try_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok();
        if let Some(signal) = PENDING.iter().position(take) {
            return signal as c_int;
        }
    }
}

/// Lets a short program end before it has paid for being listed. It is less than `jps` takes to start, so a tool that the
/// program itself sets off finds it. A signal cuts the wait short, and stays pending.
fn wait_briefly() {
    let deadline = std::time::UNIX_EPOCH.elapsed().unwrap_or_default() + std::time::Duration::from_millis(15);
    let deadline = libc::timespec { tv_sec: deadline.as_secs() as _, tv_nsec: deadline.subsec_nanos().into() };
    // SAFETY: the semaphore is initialized before the dispatcher starts.
    unsafe {
        if libc::sem_timedwait(ARRIVED.0.get().cast(), &deadline) == 0 {
            libc::sem_post(ARRIVED.0.get().cast());
        }
    }
}

fn dispatch_for_ever(thread: &mut Thread, mut signal: c_int) -> JResult<()> {
    let name = thread.new_string("Signal Dispatcher")?;
    threads::adopt_into_group(thread, crate::launch::system_group(), Some(name), true)?;
    loop {
        thread.scope(|thread| {
            if signal == libc::SIGQUIT {
                if !attach::start_if_asked() {
                    crate::management::print_threads(thread);
                }
            } else if DISPATCH.call(thread, &[signal.into()]).is_err() {
                let class = thread.take_exception().map(|exception| exception.get(thread).class().to_string());
                eprintln!(
                    "rjit: {} while dispatching signal {signal}; the VM may need to be killed",
                    class.unwrap_or_default()
                );
            }
        });
        signal = thread.blocking(next_signal);
    }
}

fn start_dispatcher() {
    // SAFETY: no other thread knows the semaphore yet.
    unsafe { libc::sem_init(ARRIVED.0.get().cast(), 0, 0) };
    let size = threads::stack_size(0);
    let started = threads::spawn(size, move || {
        if vm().options.use_perf_data {
            wait_briefly();
            let _ = listing::publish();
        }
        let first = next_signal();
        crate::launch::wait_until_booted();
        let _ = threads::run_attached(size, |thread| dispatch_for_ever(thread, first));
    });
    started.unwrap_or_else(|error| crate::launch::fail(format_args!("cannot start a thread: {error}")));
}

/// Sets a signal's handler if one is given, and answers with the one it had.
pub fn exchange_handler(signal: c_int, handler: Option<usize>, flags: c_int) -> Option<usize> {
    // SAFETY: zeros are a valid `sigaction`, and the handler is a disposition or a function of the kind that `flags` says.
    unsafe {
        let [mut new, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
        (new.sa_sigaction, new.sa_flags) = (handler.unwrap_or_default(), flags);
        let new = handler.map_or(std::ptr::null(), |_| &raw const new);
        (libc::sigaction(signal, new, &mut old) == 0).then_some(old.sa_sigaction)
    }
}

/// Makes writes report a closed pipe or a full file as errors. A handler, unlike `SIG_IGN`, is not passed on to child processes.
pub fn survive_failed_writes() {
    extern "C" fn do_nothing(_: c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        exchange_handler(signal, Some(do_nothing as *const () as usize), libc::SA_RESTART);
    }
}

/// Makes SIGQUIT print a thread dump, unless `-Xrs` was given.
pub fn dump_threads_on_quit() {
    if !vm().options.reduce_signals {
        DISPATCHER.call_once(start_dispatcher);
        exchange_handler(libc::SIGQUIT, Some(note_signal as *const () as usize), libc::SA_RESTART);
    }
}

pub fn find(thread: &mut Thread, name: Handle) -> i32 {
    let name = name.get(thread).text().to_utf8();
    SIGNALS.iter().find(|row| row.0.as_bytes()["SIG".len()..] == *name).map_or(-1, |row| row.1)
}

pub fn handle(_: &mut Thread, signal: i32, handler: i64) -> i64 {
    match signal {
        libc::SIGFPE | libc::SIGILL | libc::SIGSEGV | libc::SIGQUIT => return REFUSED,
        libc::SIGHUP | libc::SIGINT | libc::SIGTERM if vm().options.reduce_signals => return REFUSED,
        // The parent, such as `nohup`, wants this one ignored.
        libc::SIGHUP | libc::SIGINT | libc::SIGTERM if exchange_handler(signal, None, 0) == Some(libc::SIG_IGN) => {
            return IGNORED;
        }
        _ => DISPATCHER.call_once(start_dispatcher),
    }
    let own = note_signal as *const () as usize;
    let old =
        exchange_handler(signal, Some(if handler == JAVA_HANDLER { own } else { handler as usize }), libc::SA_RESTART);
    old.map_or(REFUSED, |old| if old == own { JAVA_HANDLER } else { old as i64 })
}

pub fn raise(_: &mut Thread, signal: i32) {
    // SAFETY: raising a signal breaks no invariant of Rust's.
    unsafe { libc::raise(signal) };
}

pub fn name(signal: c_int) -> &'static str {
    SIGNALS.iter().find(|row| row.1 == signal).map_or("a signal", |row| row.0)
}

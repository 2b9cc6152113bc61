//! A signal for each slice of processor time, on the thread that used it.
//!
//! A stack can be walked only at a safepoint, so the handler notes where the thread was, and asks it to take
//! its own sample at the next. No other thread is held up, and an idle process costs nothing.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use rjit_vm::Thread;
use rjit_vm::thread::safepoint::Calm;

/// The kernel rounds this up to its own tick, of 1 to 10 ms.
const INTERVAL_MICROS: libc::suseconds_t = 1000;

/// Ticks that need no stack: those while the world is stopped, and those of threads that the VM does not know.
pub static STOPPED_TICKS: AtomicU32 = AtomicU32::new(0);
pub static OTHER_TICKS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static TICKS: AtomicU32 = const { AtomicU32::new(0) };
    static ADDRESS: AtomicUsize = const { AtomicUsize::new(0) };
}

/// The calling thread's ticks since it last asked, and the instruction at which the last one fell.
pub fn take_ticks() -> (u32, usize) {
    (TICKS.with(|ticks| ticks.swap(0, Relaxed)), ADDRESS.with(|address| address.load(Relaxed)))
}

extern "C" fn tick(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    if Calm::now().is_none() {
        STOPPED_TICKS.fetch_add(1, Relaxed);
    } else if let Some(thread) = Thread::current() {
        TICKS.with(|ticks| ticks.fetch_add(1, Relaxed));
        // SAFETY: the kernel passes the interrupted context.
        ADDRESS.with(|address| address.store(unsafe { rjit_vm::arch::signal::program_counter(context) }, Relaxed));
        // SAFETY: a thread is current only while it is attached, and this touches only its atomics.
        unsafe { thread.as_ref() }.request_sample();
    } else {
        OTHER_TICKS.fetch_add(1, Relaxed);
    }
}

fn set_interval(micros: libc::suseconds_t) -> io::Result<()> {
    let interval = libc::timeval { tv_sec: 0, tv_usec: micros };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: the pointer is to an `itimerval`, and the old one is not asked for.
    let result = unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub fn start() -> io::Result<()> {
    // SAFETY: zero is a valid `sigaction`, and the handler touches only atomics.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = tick as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut());
    }
    set_interval(INTERVAL_MICROS)
}

/// Gives the processor time that the process has used.
pub fn stop() -> Duration {
    let _ = set_interval(0);
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

//! The report of a fault in rjit itself, or in a native library.

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rjit_vm::code::CompiledCode;
use rjit_vm::{Method, Thread, vm};

use crate::misc::signal::exchange_handler;
use crate::misc::truncated_file;
use crate::threads;

const MOST_FRAMES: usize = 60;

fn method_being_compiled() -> Option<&'static Method> {
    Thread::current().and_then(|_| vm().tiers()?.method_being_compiled())
}

pub fn install() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" ({place})")).unwrap_or_default();
        let message = panic.payload_as_str().unwrap_or("a panic");
        // The compiler catches its own panics, and leaves the method interpreted.
        if let Some(method) = method_being_compiled() {
            return eprintln!("rjit: compiling {method} failed: {message}{place}");
        }
        // Only here: the unwinder cannot follow a signal through generated code, and faults while holding its lock.
        let native = std::backtrace::Backtrace::capture();
        let is_captured = native.status() == std::backtrace::BacktraceStatus::Captured;
        report(format_args!("{message}{place}{}", if is_captured { format!("\n{native}") } else { String::new() }))
    }));
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
        let flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        exchange_handler(signal, Some(on_fault as *const () as usize), flags);
    }
}

/// Lets a thread that overflows its stack in native code still report it. The handler runs at the far end of that
/// same stack, which costs no memory: a thread that is there anyway stays where it is, and one that is past it is lost.
pub fn prepare_thread() {
    const ROOM: usize = 48 << 10;
    const { assert!(ROOM < rjit_vm::thread::NATIVE_STACK_RESERVE) };
    if let Some(bottom) = rjit_vm::thread::stack_bottom() {
        let stack = libc::stack_t { ss_sp: bottom as *mut _, ss_flags: 0, ss_size: ROOM };
        // SAFETY: the stack outlasts its thread's signals.
        unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) };
    }
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes these to a handler with `SA_SIGINFO`.
    let (address, cause, at) =
        unsafe { ((*info).si_addr(), (*info).si_code, rjit_vm::arch::signal::program_counter(context)) };
    if signal == libc::SIGBUS && cause == libc::BUS_ADRERR && truncated_file::survive(address as usize) {
        return;
    }
    #[cfg(target_arch = "x86_64")]
    if signal == libc::SIGSEGV
        && cause > 0
        && address.addr() < rjit_abi::layout::space::NULL_PAGE
        && CompiledCode::containing(at + 1).is_some()
    {
        // The load stands in for a null check. If it has no site after all, deoptimizing reports that.
        let stub = rjit_vm::arch::stub_address(rjit_abi::call::Stub::Deoptimize);
        // SAFETY: the context is the handler's, and compiled code has no red zone.
        return unsafe { rjit_vm::arch::signal::divert(context, at + 1, stub) };
    }
    exchange_handler(signal, Some(libc::SIG_DFL), 0);
    let name = crate::misc::signal::name(signal);
    report(format_args!("{name} for address {address:p}, in {}", describe_code(at)))
}

fn describe_code(address: usize) -> String {
    if let Some(code) = CompiledCode::containing(address) {
        return format!("compiled {} +{:#x}", code.method, address - code.address());
    }
    // SAFETY: zeros are a valid `Dl_info`, and after a success its file name is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const _, &mut info) == 0 {
            return format!("{address:#x}");
        }
        let file = std::ffi::CStr::from_ptr(info.dli_fname).to_string_lossy();
        format!("{file} +{:#x}", address - info.dli_fbase as usize)
    }
}

/// Each line is written at once, since walking a damaged stack may fault again.
fn report(what: impl Display) -> ! {
    static IS_REPORTING: AtomicBool = AtomicBool::new(false);
    let mut out = std::io::stderr();
    let _ = writeln!(out, "rjit crashed: {what}");
    if let Some(method) = method_being_compiled() {
        let _ = writeln!(out, "  while compiling {method}");
    }
    if let Some(thread) = Thread::current().filter(|_| !IS_REPORTING.swap(true, Relaxed)) {
        // SAFETY: whatever borrowed the thread never goes on.
        let thread = unsafe { thread.as_ref() };
        let _ = writeln!(out, "  in thread \"{}\"", thread.java_thread().map(threads::name_of).unwrap_or_default());
        for frame in thread.java_frames().take(MOST_FRAMES) {
            let line = frame.method.line_of(frame.bci).map(|line| format!(", line {line}")).unwrap_or_default();
            let _ = writeln!(out, "  at {} (bytecode {}{line})", frame.method, frame.bci);
        }
    }
    std::process::abort()
}

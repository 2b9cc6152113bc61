//! The plain C services that the JDK's libraries import: formatted output, mutexes and shared libraries.

use std::ffi::{CStr, VaList, c_char, c_int, c_void};

use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;

use crate::binding::UNSATISFIED_LINK;
use crate::{CText, Env};

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: CText, arguments: VaList) -> c_int;
    fn vfprintf(file: *mut libc::FILE, format: CText, arguments: VaList) -> c_int;
    fn vprintf(format: CText, arguments: VaList) -> c_int;
}

/// As `vsnprintf`, but -1 when the text is cut short.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(buffer: *mut c_char, size: usize, format: CText, arguments: VaList) -> c_int {
    if size as isize <= 0 {
        return -1;
    }
    // SAFETY: the contract is that of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size, format, arguments) };
    if length as usize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut libc::FILE, format: CText, arguments: VaList) -> c_int {
    // SAFETY: the contract is that of `vfprintf`.
    unsafe { vfprintf(file, format, arguments) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_snprintf(buffer: *mut c_char, size: usize, format: CText, arguments: ...) -> c_int {
    // SAFETY: the contract is that of `snprintf`.
    unsafe { jio_vsnprintf(buffer, size, format, arguments) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_fprintf(file: *mut libc::FILE, format: CText, arguments: ...) -> c_int {
    // SAFETY: the contract is that of `fprintf`.
    unsafe { vfprintf(file, format, arguments) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_printf(format: CText, arguments: ...) -> c_int {
    // SAFETY: the contract is that of `printf`.
    unsafe { vprintf(format, arguments) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_mutex: Option<Box<RawMutex>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(mutex: &RawMutex) -> i32 {
    mutex.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(mutex: &RawMutex) {
    // SAFETY: the caller has entered it.
    unsafe { mutex.unlock(Default::default()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, throws: u8) -> usize {
    // SAFETY: the library passes a file's name.
    let path = unsafe { CStr::from_ptr(path) };
    rjit_vm::library::open(path).unwrap_or_else(|cause| {
        Env::current().filter(|_| throws != 0).map_or(0, |env| {
            env.enter::<usize>(|thread| {
                Err(thread.throw(&UNSATISFIED_LINK, format_args!("{}: {cause}", path.to_string_lossy())))
            })
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: *mut c_void) {
    // SAFETY: the handle came from `JVM_LoadLibrary`, and its class loader is gone.
    unsafe { libc::dlclose(library) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: CText) -> *mut c_void {
    // SAFETY: the handle is that of an open library.
    unsafe { libc::dlsym(library, name.as_ptr()) }
}

/// Paths need no conversion on Linux.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: CText) -> CText {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> u8 {
    crate::invocation::versions().contains(&version).into()
}

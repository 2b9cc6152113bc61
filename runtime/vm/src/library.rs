//! Opening shared libraries.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;

use crate::{fatal, vm};

/// The handle of a shared library, or the dynamic linker's complaint.
pub fn open(path: &CStr) -> Result<usize, String> {
    // SAFETY: running a library's initializers is what the program asked for. `dlerror` gives text after a failure.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        if library.is_null() {
            Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        } else {
            Ok(library as usize)
        }
    }
}

/// The handle of a library that every JDK has.
pub fn open_in_jdk(name: &str) -> usize {
    let path = CString::new(vm().jdk.home.join("lib").join(name).into_os_string().into_vec()).unwrap_or_default();
    open(&path).unwrap_or_else(|cause| fatal(format_args!("cannot load the JDK's {name}: {cause}")))
}

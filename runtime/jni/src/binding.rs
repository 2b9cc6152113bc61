//! Finding the C function of a native method by its mangled name.

use std::ffi::CString;
use std::fmt::Write;
use std::sync::LazyLock;

use rjit_classfile::mutf8;
use rjit_vm::native::NativeCode;
use rjit_vm::{JResult, Method, Thread, Value, known_classes};

use crate::code_for;

known_classes!(pub UNSATISFIED_LINK = "java/lang/UnsatisfiedLinkError";);

/// The boot classes need this library before the Java code that loads libraries can run.
static LIBJAVA: LazyLock<usize> = LazyLock::new(|| rjit_vm::library::open_in_jdk("libjava.so"));

/// Appends the escaped form of `name`. `None` if that could be read as an escape that the name lacks.
fn mangle(name: &[u8], into: &mut String) -> Option<()> {
    let mut starts_part = true;
    for unit in mutf8::units(name) {
        match u8::try_from(unit).unwrap_or(0) {
            b'0'..=b'3' if starts_part => return None,
            byte if byte.is_ascii_alphanumeric() => into.push(byte.into()),
            b'/' => into.push('_'),
            b'_' => into.push_str("_1"),
            b';' => into.push_str("_2"),
            b'[' => into.push_str("_3"),
            _ => write!(into, "_0{unit:04x}").ok()?,
        }
        starts_part = unit == u16::from(b'/');
    }
    Some(())
}

/// The short name, then the long one that tells overloads apart.
fn symbol_names(class: &[u8], name: &[u8], parameters: &[u8]) -> Vec<String> {
    let mut short = String::from("Java_");
    if mangle(&[class, b"/", name].concat(), &mut short).is_none() {
        return Vec::new();
    }
    let mut long = format!("{short}__");
    let long = mangle(parameters, &mut long).map(|()| long);
    [short].into_iter().chain(long).collect()
}

/// Looks a native method up in the libraries of its class's loader, then in those of agents.
/// Throws `UnsatisfiedLinkError` if none has it.
pub fn bind(thread: &mut Thread, method: &'static Method) -> JResult<NativeCode> {
    let (descriptor, loader) = (method.descriptor(), method.class().loader());
    let parameters = &descriptor[1..descriptor.len() - method.signature().result().len() - 1];
    let names = symbol_names(method.class().name(), method.name(), parameters);
    for name in names.iter().filter(|_| loader.is_boot()).flat_map(|name| CString::new(name.as_str())) {
        // The dynamic linker's lock may be held by a thread that waits for a collection.
        // SAFETY: the library is never closed.
        let address = thread.blocking(|| unsafe { libc::dlsym(*LIBJAVA as *mut _, name.as_ptr()) });
        if !address.is_null() {
            return Ok(code_for(method, address as usize));
        }
    }
    for name in &names {
        let found = thread.scope(|thread| rjit_vm::release::find_native(thread, method, name))?;
        if let Value::Long(address @ 1..) = found {
            return Ok(code_for(method, address as usize));
        }
    }
    let mut symbols = names.iter().flat_map(|name| CString::new(name.as_str()));
    if let Some(address) =
        thread.blocking(|| symbols.find_map(|name| crate::invocation::services().agent_function(&name)))
    {
        return Ok(code_for(method, address));
    }
    Err(thread.throw(&UNSATISFIED_LINK, format_args!("'{}'", method.source_form())))
}

#[cfg(test)]
mod tests {
    use super::symbol_names;

    #[test]
    fn every_escape_is_applied() {
        let names = symbol_names(b"p/A$B", "f_é".as_bytes(), b"[ILjava/lang/String;");
        assert_eq!(names, ["Java_p_A_00024B_f_1_000e9", "Java_p_A_00024B_f_1_000e9___3ILjava_lang_String_2"]);
    }

    #[test]
    fn a_name_that_imitates_an_escape_has_no_symbol() {
        assert!(symbol_names(b"p/1a", b"f", b"").is_empty());
        assert!(symbol_names(b"p/A", b"0f", b"").is_empty());
        assert_eq!(symbol_names(b"p/4a", b"f", b"Lq/2b;"), ["Java_p_4a_f"]);
    }
}

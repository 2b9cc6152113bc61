//! Any command line gives options or a message.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rjit_options::Options;

const VARIABLES: [&str; 4] = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "CLASSPATH"];

/// The words that the manual has for options, as pieces of inputs.
pub fn words() -> Vec<String> {
    let page = rjit_options::reference_page();
    let quoted = page.split('`').skip(1).step_by(2).filter(|word| word.starts_with('-'));
    let stems = quoted.map(|word| word.split(' ').next().unwrap_or_default());
    let stems = stems.map(|word| word.rfind('=').map_or(word, |equals| &word[..=equals]));
    stems.chain(["@file", "-XX:VMOptionsFile=file", "Main", "1g", "\"", "\n"]).map(String::from).collect()
}

/// The input's parts end with a 0 byte: an argument file, a variable's value, and then the arguments.
/// That file is `file` in the current folder, which is written. Returns whether the line was accepted.
pub fn check(input: &[u8]) -> bool {
    // Only relative paths downwards, so that no file elsewhere is read, or made for a log.
    let leaves_folder = |pair: &[u8]| pair == b".." || pair[1] == b'/' && !pair[0].is_ascii_alphabetic();
    if [b"\0", input].concat().windows(2).any(leaves_folder) {
        return false;
    }
    let mut parts = input.split(|&byte| byte == 0);
    crate::write_anew(Path::new("file"), parts.next().unwrap_or_default());
    let value = parts.next().filter(|value| !value.is_empty()).map(OsStr::from_bytes);
    let environment = |name: &str| value.filter(|it| VARIABLES[it.len() % VARIABLES.len()] == name).map(OsString::from);
    let arguments = parts.map(|part| OsStr::from_bytes(part).into()).collect();
    match Options::parse(rjit_options::java_arguments(arguments), &environment) {
        Ok(options) => {
            assert!(options.settings().all(|setting| !setting.name.is_empty()));
            options.may_compile("java/lang/String", "length");
            true
        }
        Err(error) => {
            assert!(!error.to_string().is_empty());
            false
        }
    }
}

//! Text that stands for several words: argument files, option variables and class path wildcards.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::error::UsageError;

const MAX_FILE_SIZE: u64 = 256 << 20;

/// Splits an environment variable at white space outside quotes.
pub(crate) fn split_variable(name: &'static str, text: &OsStr) -> Result<Vec<OsString>, UsageError> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    for &byte in text.as_bytes() {
        match (byte, quote) {
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    match quote {
        Some(_) => Err(UsageError::UnmatchedQuote(name)),
        None => Ok(words.into_iter().chain(word).map(OsString::from_vec).collect()),
    }
}

pub(crate) fn read_argument_file(path: &Path) -> Result<Vec<OsString>, UsageError> {
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)))
        .and_then(|size| if size as u64 > MAX_FILE_SIZE { Err(io::Error::other("it is over 256 MB")) } else { Ok(()) })
        .map_err(|cause| UsageError::ArgumentFile { path: path.into(), cause })?;
    // Windows editors and shells mark their Unicode files. Other files are bytes, as arguments are.
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) => split_argument_file(encoding.decode(&bytes).0.as_bytes()),
        None => split_argument_file(&bytes),
    })
}

/// `#` starts a comment. Quotes end with their line, and within them `\` escapes or continues the line.
fn split_argument_file(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\n' | b'\r', _) | (b' ' | b'\t' | b'\x0C', None) => {
                quote = None;
                words.extend(word.take());
            }
            (b'#', None) => {
                word = None;
                while bytes.next_if(|byte| !matches!(byte, b'\n' | b'\r')).is_some() {}
            }
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (b'\\', Some(_)) => match bytes.next() {
                Some(b'\n' | b'\r') | None => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                Some(escaped) => {
                    let control = b"nrtf".iter().position(|&letter| letter == escaped);
                    word.get_or_insert_default().push(control.map_or(escaped, |index| b"\n\r\t\x0C"[index]));
                }
            },
            _ if quote == Some(byte) => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// Replaces each `dir/*` with the jars in that folder, in the folder's order. One with no jars stays.
pub(crate) fn expand_wildcards(path: &OsStr) -> OsString {
    let entries = path.as_bytes().split(|&byte| byte == b':').map(|entry| {
        let folder = entry.strip_suffix(b"*").filter(|folder| folder.is_empty() || folder.ends_with(b"/"));
        let jars = folder.map(jars_in).filter(|jars| !jars.is_empty());
        jars.map_or_else(|| entry.to_vec(), |jars| jars.join(&b':'))
    });
    OsString::from_vec(entries.collect::<Vec<_>>().join(&b':'))
}

fn jars_in(folder: &[u8]) -> Vec<Vec<u8>> {
    let entries = Path::new(".").join(OsStr::from_bytes(folder)).read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().into_vec());
    let jars = names.filter(|name| (name.ends_with(b".jar") || name.ends_with(b".JAR")) && !name.contains(&b':'));
    jars.map(|name| [folder, &name].concat()).collect()
}

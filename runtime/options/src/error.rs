//! Why a command line was refused.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    #[error("unrecognized option {option}\n  {}", match suggestion {
        Some(flag) => format!("did you mean {flag}?"),
        None => "`rjit --help` lists the options".into(),
    })]
    Unrecognized { option: String, suggestion: Option<String> },
    #[error("{option} needs a value\n  write {option} {placeholder}")]
    MissingValue { option: String, placeholder: &'static str },
    #[error("cannot use {option}\n  {reason}")]
    Invalid { option: String, reason: String },
    #[error("cannot read the argument file {}: {cause}", path.display())]
    ArgumentFile { path: PathBuf, cause: io::Error },
    #[error("the environment variable {0} has an unmatched quote")]
    UnmatchedQuote(&'static str),
    #[error("{option} is not allowed in {place}\n  put it on the command line")]
    NotAllowed { option: String, place: &'static str },
}

/// The candidate that a misspelt name most likely meant.
pub(crate) fn closest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let candidates = candidates.filter(|it| it.len().abs_diff(name.len()) <= name.len() / 3);
    let distances = candidates.map(|it| (strsim::damerau_levenshtein(&name, &it.to_lowercase()), it));
    distances.min_by_key(|(distance, _)| *distance).filter(|(distance, _)| *distance <= name.len() / 3).map(|it| it.1)
}

//! Why a command line was refused. Scripts look for some of `java`'s words, so those are kept.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    #[error("Unrecognized option: {option}\n  {}", advice(suggestion))]
    Unrecognized { option: String, suggestion: Option<String> },
    #[error("Unrecognized VM option '{setting}'\n  {}", advice(suggestion))]
    UnrecognizedSetting { setting: String, suggestion: Option<String> },
    #[error("{fault} VM option '{setting}'\n  {reason}")]
    InvalidSetting { fault: &'static str, setting: String, reason: String },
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

fn advice(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map_or_else(|| "`rjit --help` lists the options".into(), |it| format!("Did you mean '{it}'?"))
}

/// The candidate that a misspelt name most likely meant.
pub(crate) fn closest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let candidates = candidates.filter(|it| it.len().abs_diff(name.len()) <= name.len() / 3);
    let distances = candidates.map(|it| (strsim::damerau_levenshtein(&name, &it.to_lowercase()), it));
    distances.min_by_key(|(distance, _)| *distance).filter(|(distance, _)| *distance <= name.len() / 3).map(|it| it.1)
}

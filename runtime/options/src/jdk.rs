//! Finds the JDK whose class library rjit runs on.

use std::io;
use std::path::{Path, PathBuf};

/// The releases whose class library rjit can boot.
const SUPPORTED: [u16; 3] = [17, 21, 25];
const ADVICE: &str =
    "install OpenJDK 17, 21 or 25 (on Debian, openjdk-17-jdk-headless) and set JAVA_HOME to its top folder";

#[derive(Debug, thiserror::Error)]
pub enum JdkError {
    #[error("no JDK found: JAVA_HOME is not set and there is no java on PATH\n  {ADVICE}")]
    NotFound,
    #[error("no JDK at {}, where {origin} leads: cannot read {file}: {cause}\n  {ADVICE}", home.display())]
    NotAJdk { home: PathBuf, origin: &'static str, file: &'static str, cause: io::Error },
    #[error("the JDK at {}, where {origin} leads, has the unsupported version {version}\n  {ADVICE}", home.display())]
    Unsupported { home: PathBuf, origin: &'static str, version: String },
}

#[derive(Clone, Debug)]
pub struct Jdk {
    /// `java.home`: absolute, with no symbolic link in it.
    pub home: PathBuf,
    /// The feature release, such as 17.
    pub release: u16,
    /// Such as `17.0.9`.
    pub version: String,
}

impl Jdk {
    /// The made home that this program lies in, else the JDK at `JAVA_HOME`, else the one whose `java` is on `PATH`.
    pub fn find() -> Result<Self, JdkError> {
        if let Some((home, _)) = crate::home::own_home() {
            return Self::at(&home, "this program's own folder");
        }
        if let Some(home) = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
            return Self::at(home.as_ref(), "JAVA_HOME");
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut first_error = None;
        let javas = std::env::split_paths(&path).map(|folder| folder.join("java")).filter(|java| java.exists());
        // A `java` may be a wrapper script, or rjit itself under that name, so later ones get their turn.
        for java in javas.filter_map(|java| java.canonicalize().ok()) {
            match Self::at(java.ancestors().nth(2).unwrap_or(&java), "the java on PATH") {
                Err(error @ JdkError::NotAJdk { .. }) => drop(first_error.get_or_insert(error)),
                found => return found,
            }
        }
        Err(first_error.unwrap_or(JdkError::NotFound))
    }

    fn at(home: &Path, origin: &'static str) -> Result<Self, JdkError> {
        let unreadable = |file| move |cause| JdkError::NotAJdk { home: home.into(), origin, file, cause };
        let description = std::fs::read_to_string(home.join("release")).map_err(unreadable("its release file"))?;
        let home = home.canonicalize().map_err(unreadable("the folder"))?;
        let version = description.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=")).unwrap_or("unknown");
        let version = version.trim().trim_matches('"').to_owned();
        match version.split(|c: char| !c.is_ascii_digit()).next().and_then(|release| release.parse().ok()) {
            Some(release) if SUPPORTED.contains(&release) => Ok(Self { home, release, version }),
            _ => Err(JdkError::Unsupported { home, origin, version }),
        }
    }

    /// The newest major version of class file that it runs.
    pub fn class_file_version(&self) -> u16 {
        self.release + 44
    }
}

//! The command line and the JDK's location.
//!
//! One table (`flags.rs` and `settings.rs`) defines the flags, the help and the reference page.

#![forbid(unsafe_code)]

mod error;
mod flags;
mod help;
mod home;
mod jdk;
mod log;
mod options;
mod parse;
mod settings;
mod value;
mod words;

pub use error::UsageError;
pub use help::{help, reference_page};
pub use home::{HomeError, java_arguments, make_home};
pub use jdk::{Jdk, JdkError};
pub use log::Log;
pub use options::{Agent, Assertions, Collector, Launch, MethodFilter, Mode, Options, Stream, Verification};
pub use parse::Environment;
pub use settings::SettingValue;

//! Why a class file was refused, in the words of the Java error that reports it.

use std::fmt;

/// Stands for the class's name in a message. Only the loader knows it when the file is unreadable.
const CLASS_NAME: &str = "%s";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormatErrorKind {
    ClassFormat,
    UnsupportedClassVersion,
    NoClassDefFound,
}

/// Boxed, so that a `Result` stays small on the parser's fast path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatError(Box<(FormatErrorKind, String)>);

impl FormatError {
    #[cold]
    pub(crate) fn of_kind(kind: FormatErrorKind, template: fmt::Arguments) -> Self {
        Self(Box::new((kind, template.to_string())))
    }

    #[cold]
    pub(crate) fn new(template: fmt::Arguments) -> Self {
        Self::of_kind(FormatErrorKind::ClassFormat, template)
    }

    #[cold]
    pub(crate) fn truncated() -> Self {
        Self::new(format_args!("Truncated class file"))
    }

    pub fn kind(&self) -> FormatErrorKind {
        self.0.0
    }

    /// The internal name of the error to throw.
    pub fn java_class(&self) -> &'static str {
        match self.kind() {
            FormatErrorKind::ClassFormat => "java/lang/ClassFormatError",
            FormatErrorKind::UnsupportedClassVersion => "java/lang/UnsupportedClassVersionError",
            FormatErrorKind::NoClassDefFound => "java/lang/NoClassDefFoundError",
        }
    }

    /// The error's message, for a file that was loaded under this internal name.
    pub fn message(&self, class_name: &str) -> String {
        self.0.1.replace(CLASS_NAME, class_name)
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message("<Unknown>"))
    }
}

impl std::error::Error for FormatError {}

/// A `ClassFormatError`. `%s` in the message becomes the class's name.
macro_rules! malformed {
    ($($message:tt)*) => { $crate::error::FormatError::new(format_args!($($message)*)) };
}
pub(crate) use malformed;

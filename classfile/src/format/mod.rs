//! The format check (JVMS 4.8), in HotSpot's words. It leaves the bytecode itself to the verifier.

mod attributes;
mod constants;
mod members;
mod names;

use crate::access::*;
use crate::class::{ClassFile, Version};
use crate::error::{FormatError, FormatErrorKind, malformed};
use crate::mutf8::to_str;

/// The minor version of a file that uses preview features.
const PREVIEW: u16 = 0xFFFF;

type Checked = Result<(), FormatError>;

/// Fails with a `ClassFormatError` unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::malformed!($($message)*));
        }
    };
}
use require;

/// Checks that a JDK whose newest class files have the major version `newest` can run this one.
/// It comes before parsing, since a later format may not parse.
pub fn check_version(bytes: &[u8], newest: u16, preview_is_enabled: bool) -> Checked {
    let Version { major, minor } = Version::of(bytes)?;
    let version = format_args!("class file version {major}.{minor}");
    let runtime = "this version of the Java Runtime only recognizes";
    let message = match minor {
        _ if major < 45 => format!("%s ({version}) was compiled with an invalid major version"),
        _ if major > newest => format!(
            "%s has been compiled by a more recent version of the Java Runtime ({version}), \
             {runtime} class file versions up to {newest}.0"
        ),
        _ if major < 56 || minor == 0 => return Ok(()),
        PREVIEW if major != newest => format!(
            "%s ({version}) was compiled with preview features that are unsupported. This version of the \
             Java Runtime only recognizes preview features for class file version {newest}.{PREVIEW}"
        ),
        PREVIEW if preview_is_enabled => return Ok(()),
        PREVIEW => format!("Preview features are not enabled for %s ({version}). Try running with '--enable-preview'"),
        _ => format!("%s ({version}) was compiled with an invalid non-zero minor version"),
    };
    Err(FormatError::of_kind(FormatErrorKind::UnsupportedClassVersion, format_args!("{message}")))
}

struct Checker<'c, 'a> {
    file: &'c ClassFile<'a>,
    major: u16,
}

/// Checks all that [`ClassFile::parse`] did not.
pub fn check_format(file: &ClassFile) -> Checked {
    let checker = Checker { file, major: file.version.major };
    checker.class_flags(file.access)?;
    let bootstraps_needed = checker.constants()?;
    checker.supertypes()?;
    checker.fields()?;
    checker.methods()?;
    checker.class_attributes(bootstraps_needed)
}

/// An item that occurs twice.
fn duplicate<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut items: smallvec::SmallVec<T, 16> = items.collect();
    items.sort_unstable();
    items.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

impl Checker<'_, '_> {
    fn class_flags(&self, flags: u16) -> Checked {
        if flags & MODULE != 0 && self.major >= 53 {
            let message = format_args!("%s is not a class because access_flag ACC_MODULE is set");
            return Err(FormatError::of_kind(FormatErrorKind::NoClassDefFound, message));
        }
        let implied = if flags & INTERFACE != 0 && self.major < 50 { ABSTRACT } else { 0 };
        let flags = flags & CLASS_MASK | implied;
        let has = |flag| flags & flag != 0;
        let is_illegal = match has(INTERFACE) {
            true => !has(ABSTRACT) || has(FINAL) || self.major >= 49 && has(SUPER | ENUM),
            false => has(ABSTRACT) && has(FINAL) || self.major >= 49 && has(ANNOTATION),
        };
        require!(!is_illegal, "Illegal class modifiers in class %s: 0x{flags:X}");
        Ok(())
    }

    fn supertypes(&self) -> Checked {
        let (file, object) = (self.file, b"java/lang/Object");
        require!(!file.name.starts_with(b"["), "Bad class name in class file %s");
        match file.super_name() {
            None => require!(file.name == object, "Invalid superclass index 0 in class file %s"),
            Some([b'[', ..]) => return Err(malformed!("Bad superclass name in class file %s")),
            Some(name) => require!(
                !file.is_interface() || name == object,
                "Interfaces must have java.lang.Object as superclass in class file %s"
            ),
        }
        require!(!file.interface_names().any(|name| name.starts_with(b"[")), "Bad interface name in class file %s");
        duplicate(file.interface_names())
            .map_or(Ok(()), |name| Err(malformed!("Duplicate interface name \"{}\" in class file %s", to_str(name))))
    }
}

//! Field and method descriptors, read without allocating.
//!
//! A malformed descriptor gives a meaningless answer but no panic. The format check refuses those.

use crate::mutf8;

/// A type as fields, array elements and results have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum JavaType {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

/// A type as locals and the operand stack have it, in the order of the typed opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Kind {
    /// 2 for `long` and `double`, else 1.
    #[inline]
    pub fn slots(self) -> u16 {
        1 + u16::from(matches!(self, Kind::Long | Kind::Double))
    }

    pub fn java_type(self) -> JavaType {
        match self {
            Kind::Int => JavaType::Int,
            Kind::Long => JavaType::Long,
            Kind::Float => JavaType::Float,
            Kind::Double => JavaType::Double,
            Kind::Reference => JavaType::Reference,
        }
    }
}

impl JavaType {
    pub const PRIMITIVES: [JavaType; 8] =
        [Self::Boolean, Self::Byte, Self::Char, Self::Short, Self::Int, Self::Long, Self::Float, Self::Double];

    /// The type of a field descriptor, or `Void` for `V`.
    #[inline]
    pub fn of(descriptor: &[u8]) -> Self {
        match descriptor.first() {
            Some(b'Z') => Self::Boolean,
            Some(b'B') => Self::Byte,
            Some(b'C') => Self::Char,
            Some(b'S') => Self::Short,
            Some(b'I') => Self::Int,
            Some(b'J') => Self::Long,
            Some(b'F') => Self::Float,
            Some(b'D') => Self::Double,
            Some(b'V') => Self::Void,
            _ => Self::Reference,
        }
    }

    /// Its letter in descriptors; `L` for a reference.
    pub fn letter(self) -> u8 {
        b"ZBCSIJFDLV"[self as usize]
    }

    /// Its keyword in Java; `object` for a reference.
    pub fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "object", "void"][self as usize]
    }

    /// `None` for `Void`.
    #[inline]
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Boolean | Self::Byte | Self::Char | Self::Short | Self::Int => Some(Kind::Int),
            Self::Long => Some(Kind::Long),
            Self::Float => Some(Kind::Float),
            Self::Double => Some(Kind::Double),
            Self::Reference => Some(Kind::Reference),
            Self::Void => None,
        }
    }

    #[inline]
    pub fn slots(self) -> u16 {
        self.kind().map_or(0, Kind::slots)
    }

    /// The bytes that it takes in an object or array, where references are compressed to 4.
    #[inline]
    pub fn size(self) -> usize {
        [1, 1, 2, 2, 4, 8, 4, 8, 4, 0][self as usize]
    }
}

/// Looks at eight bytes at a time. A library's search costs more to call than a class name takes.
#[inline]
fn find_semicolon(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let (words, rest) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(word) ^ (ONES * u64::from(b';'));
        let zeros = differences.wrapping_sub(ONES) & !differences & ONES << 7;
        if zeros != 0 {
            return Some(8 * index + zeros.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|&byte| byte == b';')?)
}

/// Splits the first field descriptor off `bytes`.
#[inline]
fn split_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let element = bytes.iter().position(|&byte| byte != b'[')?;
    let last = match bytes[element] {
        b')' => return None,
        b'L' => element + find_semicolon(&bytes[element..])?,
        _ => element,
    };
    bytes.split_off(..=last)
}

/// The name that a class constant would have for a reference type: `LA;` gives `A`, and `[I` gives `[I`.
#[inline]
pub fn class_name(descriptor: &[u8]) -> Option<&[u8]> {
    match descriptor {
        [b'L', name @ .., b';'] => Some(name),
        [b'[', ..] => Some(descriptor),
        _ => None,
    }
}

/// An internal class name with dots for its slashes, as `Class.getName` gives it.
pub fn binary_name(internal_name: &[u8]) -> String {
    mutf8::to_str(internal_name).replace('/', ".")
}

/// A field descriptor as Java source spells it: `[Ljava/lang/String;` gives `java.lang.String[]`.
pub fn source_name(descriptor: &[u8]) -> String {
    let dimensions = descriptor.iter().take_while(|&&byte| byte == b'[').count();
    let element = &descriptor[dimensions..];
    class_name(element).map_or_else(|| JavaType::of(element).name().into(), binary_name) + &"[]".repeat(dimensions)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodDescriptor<'a>(&'a [u8]);

/// The field descriptors of a method's parameters.
#[derive(Clone, Debug)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = &'a [u8];
    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        split_field(&mut self.0)
    }
}

impl<'a> Parameters<'a> {
    /// The part of the descriptor that has not been read.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// Skips the remaining parameters, and gives the result's descriptor.
    #[inline]
    pub fn result(mut self) -> &'a [u8] {
        while self.next().is_some() {}
        self.0.get(1..).unwrap_or_default()
    }
}

impl<'a> MethodDescriptor<'a> {
    #[inline]
    pub fn new(descriptor: &'a [u8]) -> Self {
        Self(descriptor)
    }

    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters(self.0.get(1..).unwrap_or_default())
    }

    #[inline]
    pub fn parameter_types(self) -> impl Iterator<Item = JavaType> + Clone {
        self.parameters().map(JavaType::of)
    }

    #[inline]
    pub fn parameter_kinds(self) -> impl Iterator<Item = Kind> + Clone {
        self.parameter_types().filter_map(JavaType::kind)
    }

    /// Without the receiver.
    #[inline]
    pub fn parameter_slots(self) -> u16 {
        self.parameter_types().fold(0, |slots, parameter| slots.saturating_add(parameter.slots()))
    }

    /// A field descriptor, or `V`.
    #[inline]
    pub fn result(self) -> &'a [u8] {
        self.parameters().result()
    }

    #[inline]
    pub fn return_type(self) -> JavaType {
        match *self.0 {
            [.., b')', letter] => JavaType::of(&[letter]),
            _ => JavaType::Reference,
        }
    }

    /// The parameters as Java source spells them: `int, java.lang.String[]`.
    pub fn source_parameters(self) -> String {
        self.parameters().map(source_name).collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_descriptor_splits_into_its_types() {
        let descriptor = MethodDescriptor::new(b"(J[[DLa/B)c;Z)[I");
        assert_eq!(descriptor.source_parameters(), "long, double[][], a.B)c, boolean");
        assert_eq!(descriptor.parameter_slots(), 5);
        assert_eq!((descriptor.result(), descriptor.return_type()), (&b"[I"[..], JavaType::Reference));
        assert_eq!(MethodDescriptor::new(b"()V").return_type(), JavaType::Void);
    }
}

//! Verification types, and how they relate. A class is known by its name alone.

use std::fmt;

use super::{Hierarchy, LoadFailed};
use crate::descriptor::{JavaType, Kind};
use crate::instruction::Bci;
use crate::mutf8::to_str;

const OBJECT: &[u8] = b"java/lang/Object";

/// A class or array type.
#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Named<'a> {
    /// The element class; empty if that is primitive.
    class: &'a [u8],
    element: JavaType,
    dimensions: u16,
}

impl PartialEq for Named<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (self.element, self.dimensions) == (other.element, other.dimensions)
            && (std::ptr::eq(self.class, other.class) || self.class == other.class)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type<'a> {
    Top,
    Int,
    Float,
    Long,
    Double,
    /// The second slot of a `long` or `double`.
    High,
    Null,
    UninitializedThis,
    /// With the place of its `new`.
    Uninitialized(Bci),
    /// With the place that it returns to.
    ReturnAddress(Bci),
    Named(Named<'a>),
}

impl<'a> Type<'a> {
    pub const OBJECT: Self = Self::class(OBJECT);
    pub const THROWABLE: Self = Self::class(b"java/lang/Throwable");

    pub const fn class(name: &'a [u8]) -> Self {
        Self::Named(Named { class: name, element: JavaType::Reference, dimensions: 0 })
    }

    pub fn primitive_array(element: JavaType) -> Self {
        Self::Named(Named { class: &[], element, dimensions: 1 })
    }

    /// `Object` stands for references.
    pub fn of_kind(kind: Kind) -> Self {
        [Self::Int, Self::Long, Self::Float, Self::Double, Self::OBJECT][kind as usize]
    }

    /// The type that a class constant names.
    pub fn of_constant(name: &'a [u8]) -> Self {
        if name.starts_with(b"[") { Self::of_descriptor(name) } else { Self::class(name) }
    }

    /// `Top` for `V`.
    pub fn of_descriptor(descriptor: &'a [u8]) -> Self {
        let dimensions = descriptor.iter().take_while(|&&byte| byte == b'[').count();
        let rest = &descriptor[dimensions..];
        let class = if let [b'L', class @ .., b';'] = rest { class } else { &[] };
        Named { class, element: JavaType::of(rest), dimensions: dimensions as u16 }.into()
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    /// Whether it is a reference, initialized or not.
    pub fn is_reference(self) -> bool {
        matches!(self, Self::Null | Self::Named(_) | Self::UninitializedThis | Self::Uninitialized(_))
    }

    pub fn dimensions(self) -> u16 {
        if let Self::Named(named) = self { named.dimensions } else { 0 }
    }

    pub fn array_of(self) -> Self {
        if let Self::Named(named) = self {
            Self::Named(Named { dimensions: named.dimensions + 1, ..named })
        } else {
            self
        }
    }

    /// What an array holds, as it is stored and as it is loaded.
    pub fn component(self) -> Option<(JavaType, Self)> {
        let Self::Named(named) = self else { return None };
        let dimensions = named.dimensions.checked_sub(1)?;
        Some((if dimensions == 0 { named.element } else { JavaType::Reference }, Named { dimensions, ..named }.into()))
    }

    #[inline]
    pub fn is_assignable_to(self, target: Self, hierarchy: &mut dyn Hierarchy) -> Result<bool, LoadFailed> {
        match (self, target) {
            (_, Self::Top) | (Self::Null, Self::Named(_)) => Ok(true),
            _ if self == target => Ok(true),
            (Self::Named(from), Self::Named(to)) => from.is_assignable_to(to, hierarchy),
            _ => Ok(false),
        }
    }

    /// The most precise type that both are assignable to.
    pub fn merge(self, other: Self, hierarchy: &mut dyn Hierarchy<'a>) -> Result<Self, LoadFailed> {
        Ok(match (self, other) {
            _ if self == other => self,
            (Self::Null, named @ Self::Named(_)) | (named @ Self::Named(_), Self::Null) => named,
            (Self::Named(first), Self::Named(second)) => Self::Named(first.merge(second, hierarchy)?),
            _ => Self::Top,
        })
    }
}

impl<'a> From<Named<'a>> for Type<'a> {
    fn from(named: Named<'a>) -> Self {
        match named.element.kind() {
            Some(kind) if kind == Kind::Reference || named.dimensions > 0 => Self::Named(named),
            kind => kind.map_or(Self::Top, Self::of_kind),
        }
    }
}

impl<'a> Named<'a> {
    /// How many of its dimensions are arrays of references.
    fn reference_dimensions(self) -> u16 {
        self.dimensions - u16::from(self.element != JavaType::Reference)
    }

    /// For two different types.
    fn is_assignable_to(self, to: Self, hierarchy: &mut dyn Hierarchy) -> Result<bool, LoadFailed> {
        if to.element != JavaType::Reference || self.reference_dimensions() < to.dimensions {
            Ok(false)
        } else if to.class == OBJECT {
            Ok(true)
        } else if self.dimensions > to.dimensions {
            Ok(matches!(to.class, b"java/lang/Cloneable" | b"java/io/Serializable"))
        } else {
            // Whether a class implements an interface is checked when the interface is used.
            Ok(hierarchy.is_interface(to.class)? || hierarchy.is_subclass(self.class, to.class)?)
        }
    }

    /// For two different types.
    fn merge(self, other: Self, hierarchy: &mut dyn Hierarchy<'a>) -> Result<Self, LoadFailed> {
        let dimensions = self.reference_dimensions().min(other.reference_dimensions());
        let is_subclass_there = |it: Self| it.dimensions == dimensions && it.class != OBJECT;
        let class = match is_subclass_there(self) && is_subclass_there(other) {
            true => hierarchy.common_superclass(self.class, other.class)?,
            false => OBJECT,
        };
        Ok(Self { class, element: JavaType::Reference, dimensions })
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match *self {
            Self::Top => "top",
            Self::Int => "integer",
            Self::Float => "float",
            Self::Long => "long",
            Self::Double => "double",
            Self::High => "2nd",
            Self::Null => "null",
            Self::UninitializedThis => "uninitializedThis",
            Self::Uninitialized(bci) => return write!(f, "uninitialized {bci}"),
            Self::ReturnAddress(_) => "returnAddress",
            Self::Named(Named { class, dimensions: 0, .. }) => return write!(f, "'{}'", to_str(class)),
            Self::Named(Named { class, element, dimensions }) => {
                let end = if element == JavaType::Reference { ";" } else { "" };
                let (brackets, letter) = ("[".repeat(dimensions.into()), char::from(element.letter()));
                return write!(f, "'{brackets}{letter}{}{end}'", to_str(class));
            }
        })
    }
}

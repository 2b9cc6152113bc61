//! What is known about a value: a range for an integer, a class and nullness for a reference.

use super::Kind;
use crate::vm::{ClassId, Storage, Vm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// `None` if there is no value.
    pub kind: Option<Kind>,
    /// The bounds of an integer. A reference counts as 0 when it is null, and otherwise as 1.
    pub low: i64,
    pub high: i64,
    /// Never an interface, or an array of one unless it is exact: the verifier does not check those.
    pub class: Option<ClassId>,
    pub is_exact: bool,
    /// For a constant array: through how many dimensions its elements are `@Stable`.
    pub stable_dimensions: u8,
}

impl Type {
    pub const VOID: Self = Self { kind: None, low: 0, high: 0, class: None, is_exact: false, stable_dimensions: 0 };
    pub const NULL: Self = Self::range(Kind::Reference, 0, 0);
    pub const NON_NULL: Self = Self::range(Kind::Reference, 1, 1);
    pub const INT: Self = Self::of(Kind::Int);
    pub const LONG: Self = Self::of(Kind::Long);
    pub const BOOLEAN: Self = Self::range(Kind::Int, 0, 1);
    pub const NATURAL: Self = Self::range(Kind::Int, 0, i32::MAX as i64);

    /// A class or a method.
    pub const ADDRESS: Self = Self::range(Kind::Int, 1, i32::MAX as i64);

    pub const fn range(kind: Kind, low: i64, high: i64) -> Self {
        Self { kind: Some(kind), low, high, ..Self::VOID }
    }

    pub const fn of(kind: Kind) -> Self {
        match kind {
            Kind::Int => Self::range(kind, i32::MIN as i64, i32::MAX as i64),
            Kind::Reference => Self::range(kind, 0, 1),
            _ => Self::range(kind, i64::MIN, i64::MAX),
        }
    }

    /// The range, or all of the kind if computing within it could wrap.
    pub fn unless_wrapped(kind: Kind, low: i128, high: i128) -> Self {
        let all = Self::of(kind);
        if low < all.low.into() || high > all.high.into() { all } else { Self::range(kind, low as i64, high as i64) }
    }

    pub fn stored(storage: Storage) -> Self {
        match storage {
            Storage::Boolean => Self::BOOLEAN,
            Storage::Byte => Self::range(Kind::Int, -0x80, 0x7f),
            Storage::Char => Self::range(Kind::Int, 0, 0xffff),
            Storage::Short => Self::range(Kind::Int, -0x8000, 0x7fff),
            _ => Self::of(storage.kind()),
        }
    }

    pub fn exactly(class: ClassId) -> Self {
        Self { class: Some(class), is_exact: true, ..Self::NON_NULL }
    }

    /// Null, or an instance of `class`.
    pub fn declared(vm: &dyn Vm, class: ClassId) -> Self {
        let mut element = vm.class(class);
        while let Some((_, component)) = element.component {
            element = vm.class(component);
        }
        let any = Self::of(Kind::Reference);
        let is_exact = element.is_final || element.is_primitive;
        if element.is_interface { any } else { Self { class: Some(class), is_exact, ..any } }
    }

    /// The type of a value with this field descriptor, as the loader of `context` understands it.
    pub fn described(vm: &dyn Vm, context: ClassId, descriptor: &[u8]) -> Self {
        let name = match descriptor {
            b"Ljava/lang/Object;" => return Self::of(Kind::Reference),
            [b'L', name @ .., b';'] => name,
            [b'[', ..] => descriptor,
            _ => return Storage::from_descriptor(descriptor[0]).map_or(Self::VOID, Self::stored),
        };
        vm.find_class(Some(context), name).map_or(Self::of(Kind::Reference), |class| Self::declared(vm, class))
    }

    pub fn is_reference(self) -> bool {
        self.kind == Some(Kind::Reference)
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Some(Kind::Int | Kind::Long))
    }

    pub fn is_null(self) -> bool {
        self.is_reference() && self.high == 0
    }

    pub fn is_non_null(self) -> bool {
        self.low > 0
    }

    pub fn non_null(self) -> Self {
        Self { low: 1, high: 1, ..self }
    }

    pub fn exact_class(self) -> Option<ClassId> {
        self.class.filter(|_| self.is_exact)
    }

    pub fn lies_within(self, other: Self) -> bool {
        self.low >= other.low && self.high <= other.high
    }

    /// What is known of a value that has one type or the other.
    pub fn either(self, other: Self, vm: &dyn Vm) -> Self {
        let (class, is_exact) = match (self.class, other.class) {
            _ if self.is_null() => (other.class, other.is_exact),
            _ if other.is_null() => (self.class, self.is_exact),
            (Some(a), Some(b)) if a == b => (Some(a), self.is_exact && other.is_exact),
            (Some(a), Some(b)) => {
                let mut supers = std::iter::successors(Some(a), |&class| vm.class(class).superclass);
                (supers.find(|&class| vm.is_subtype(b, class)).and_then(|it| Self::declared(vm, it).class), false)
            }
            _ => (None, false),
        };
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { kind: self.kind, low, high, class, is_exact, stable_dimensions: 0 }
    }

    /// What is known of a value that has both types. In dead code, where none has, it is `self`.
    pub fn both(self, other: Self, vm: &dyn Vm) -> Self {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        let is_sharper = match (self.class, other.class) {
            (Some(a), Some(b)) => !self.is_exact && (other.is_exact || (a != b && vm.is_subtype(b, a))),
            (mine, _) => mine.is_none(),
        };
        let Self { class, is_exact, .. } = if is_sharper { other } else { self };
        if low > high { self } else { Self { low, high, class, is_exact, ..self } }
    }
}

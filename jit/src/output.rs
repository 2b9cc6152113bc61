//! What a compilation gives: machine code as data, with no address inside.

use rjit_abi::call::Stub;
use rjit_abi::frames::FrameTable;
use serde::{Deserialize, Serialize};

use crate::vm::{ClassId, MethodId, ObjectId};

macro_rules! leaves {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A routine with the platform's C convention that never stops for a safepoint, allocates or throws.
        /// References are passed as whole addresses, classes and methods as `u32`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Leaf { $($(#[$doc])* $name,)* }

        impl Leaf {
            pub const ALL: &[Leaf] = &[$(Leaf::$name,)*];
        }
    };
}

leaves! {
    /// `(f32, f32) -> f32`
    FloatRemainder,
    /// `(f64, f64) -> f64`
    DoubleRemainder,
    /// `(f64) -> f64`. These and `Pow` must give the very bits that the interpreter's `Math` gives.
    Sin,
    Cos,
    Tan,
    Log,
    Log10,
    Exp,
    /// `(f64, f64) -> f64`
    Pow,
    /// `() -> i64`
    NanoTime,
    CurrentTimeMillis,
    /// `(to: *mut u8, from: *const u8, bytes: usize)`. They may overlap, and no aligned element is torn.
    CopyBytes,
    /// `(to: *mut u32, from: *const u32, count: usize)`. The same for references; it also dirties the cards.
    CopyReferences,
    /// `(a: *const u8, b: *const u8, bytes: usize) -> isize`: where they first differ, or -1.
    Mismatch,
    /// `(cells: *mut u32, object)`: adds an object, which may be null, to a type profile.
    ProfileType,
    /// `(object)`, which may be null: the snapshot barrier.
    KeepAlive,
    /// `(receiver, member name) -> u32`: the method that `linkToVirtual` or `linkToInterface` calls,
    /// or 0 if it would throw.
    SelectMember,
    /// The kernel of the method that is its first operand; see [`Symbol::Kernel`].
    Kernel,
}

/// Something with an address. The numbers index the tables of [`Compiled`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    Class(u16),
    Method(u16),
    /// Cell 0 of a method's profile.
    Profile(u16),
    /// The root slot that holds an object constant.
    Root(u16),
    Stub(Stub),
    Leaf(Leaf),
    /// A leaf that takes a method's arguments and does its work on arrays of primitives. It returns the 32 bits
    /// of the result, or a negative `i64` if it has done nothing.
    Kernel(u16),
}

/// How to write `symbol + addend` into the code. The bytes that were there are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RelocationKind {
    Absolute32,
    Absolute64,
    /// 32 bits, less the address of those bits.
    Relative32,
    /// The 4 KB pages from an `adrp` to the address, and the rest of it in an `add`. Other bits stay.
    RelativePage,
    InPage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: Symbol,
    pub addend: i32,
}

/// One compiled method, entered at its first byte, which must be aligned to [`Compiled::ALIGNMENT`].
///
/// A site that calls `Stub::Deoptimize` with no trap lost no bet: nothing is recorded and the code stays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    pub code: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub frames: FrameTable,
    /// The compiled method first, then each one that was inlined or is called.
    pub methods: Vec<MethodId>,
    pub classes: Vec<ClassId>,
    pub objects: Vec<ObjectId>,
    /// The bytecodes compiled, those of inlined methods included.
    pub bytecode_size: u32,
    /// The optimizations that changed something.
    #[serde(skip)]
    pub applied: crate::Features,
}

impl Compiled {
    pub const ALIGNMENT: usize = 32;

    /// Patches `code`, a copy of [`Compiled::code`] that will run at `base`.
    ///
    /// # Panics
    /// If a symbol is out of its relocation's reach. Only leaves may lie above 2 GB.
    pub fn link(&self, code: &mut [u8], base: usize, mut address_of: impl FnMut(Symbol) -> usize) {
        for &Relocation { offset, kind, symbol, addend } in &self.relocations {
            let target = address_of(symbol) as i64 + i64::from(addend);
            let place = &mut code[offset as usize..];
            let narrow = |value: i64| i32::try_from(value).expect("symbol out of reach").to_le_bytes();
            match kind {
                RelocationKind::Absolute64 => place[..8].copy_from_slice(&target.to_le_bytes()),
                RelocationKind::Absolute32 => place[..4].copy_from_slice(&narrow(target)),
                RelocationKind::RelativePage | RelocationKind::InPage => {
                    let pages = ((target >> 12) - ((base as i64 + i64::from(offset)) >> 12)) as u32;
                    let field = match kind {
                        RelocationKind::InPage => (target as u32 & 0xfff) << 10,
                        _ => (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5,
                    };
                    place.iter_mut().zip(field.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
                }
                RelocationKind::Relative32 => {
                    place[..4].copy_from_slice(&narrow(target - base as i64 - i64::from(offset)));
                }
            }
        }
    }
}

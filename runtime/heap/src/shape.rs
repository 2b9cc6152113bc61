//! The collector's description of a class: how large its objects are and where they hold references.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use rjit_abi::layout::{class, object};

use crate::object::align;

/// What a `java.lang.ref.Reference` promises about its referent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Soft,
    Weak,
    Final,
    Phantom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceKind {
    Plain,
    /// A `java.lang.Class`. It states its own size, and its static references start at the instance size.
    Mirror,
    Reference(Strength),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// Of fixed size, with every reference in [`Shape::near_references`].
    Plain,
    PrimitiveArray,
    ReferenceArray,
    /// Of fixed size, with [`Shape::far_references`].
    Wide,
    Mirror,
    Soft,
    Weak,
    Final,
    Phantom,
}

/// The first 32 bytes of every class. An object's class word is the address of one.
#[derive(Debug)]
#[repr(C)]
pub struct Shape {
    instance_size: u32,
    pub(crate) kind: Kind,
    pub(crate) element_shift: u8,
    /// The last marking that reached this class, or that had begun when it was made.
    epoch: AtomicU16,
    /// Bit `n` stands for offset `LAST_NEAR_OFFSET - 4 * n`. Going up the bits visits fields last to first,
    /// so they come off a stack first to last, and an object's first child is copied right behind it.
    pub(crate) near_references: u64,
    pub(crate) far_references: Box<[u32]>,
}

/// Counts markings.
static EPOCH: AtomicU16 = AtomicU16::new(0);

pub(crate) fn next_epoch() -> u16 {
    EPOCH.fetch_add(1, Relaxed).wrapping_add(1)
}

pub(crate) const NEAR_SLOTS: usize = 64;
pub(crate) const LAST_NEAR_OFFSET: u32 = 4 * (NEAR_SLOTS as u32 - 1);

const _: () = {
    assert!(size_of::<Shape>() == class::DISPLAY as usize);
    assert!(offset_of!(Shape, instance_size) == class::INSTANCE_SIZE as usize);
    assert!(offset_of!(Shape, element_shift) == class::ELEMENT_SHIFT as usize);
};

impl Shape {
    /// `size` includes the header. For a `Reference`, `reference_offsets` leaves out `referent` and nothing else.
    /// The heap must exist already, since it decides the alignment.
    pub fn instance(size: u32, reference_offsets: &[u32], kind: InstanceKind) -> Self {
        let fits = |&offset: &u32| offset % 4 == 0 && offset >= object::HEADER_SIZE && offset + 4 <= size;
        assert!(reference_offsets.iter().all(fits), "references {reference_offsets:?} do not fit {size} bytes");
        let offsets = || reference_offsets.iter().copied();
        let far_references: Box<[u32]> = offsets().filter(|&offset| offset > LAST_NEAR_OFFSET).collect();
        let near = offsets().filter_map(|offset| LAST_NEAR_OFFSET.checked_sub(offset));
        Self {
            instance_size: align(size.max(object::HEADER_SIZE) as usize) as u32,
            kind: match kind {
                InstanceKind::Plain if far_references.is_empty() => Kind::Plain,
                InstanceKind::Plain => Kind::Wide,
                InstanceKind::Mirror => Kind::Mirror,
                InstanceKind::Reference(Strength::Soft) => Kind::Soft,
                InstanceKind::Reference(Strength::Weak) => Kind::Weak,
                InstanceKind::Reference(Strength::Final) => Kind::Final,
                InstanceKind::Reference(Strength::Phantom) => Kind::Phantom,
            },
            element_shift: 0,
            epoch: AtomicU16::new(EPOCH.load(Relaxed)),
            near_references: near.fold(0, |bits, distance| bits | 1 << (distance / 4)),
            far_references,
        }
    }

    pub fn primitive_array(element_shift: u8) -> Self {
        Self { kind: Kind::PrimitiveArray, element_shift, ..Self::instance(0, &[], InstanceKind::Plain) }
    }

    pub fn reference_array() -> Self {
        Self { kind: Kind::ReferenceArray, ..Self::primitive_array(2) }
    }

    #[inline]
    pub fn instance_size(&self) -> u32 {
        self.instance_size
    }

    #[inline]
    pub fn element_shift(&self) -> u8 {
        self.element_shift
    }

    #[inline]
    pub(crate) fn is_reached(&self, epoch: u16) -> bool {
        self.epoch.load(Relaxed) == epoch
    }

    /// Records that marking reached this class. True for one caller in each epoch.
    pub(crate) fn reach(&self, epoch: u16) -> bool {
        self.epoch.swap(epoch, Relaxed) != epoch
    }

    /// # Safety
    /// `class` is the address of a class that is not unloaded while the result is in use.
    #[inline]
    pub(crate) unsafe fn of_class<'a>(class: u32) -> &'a Self {
        // SAFETY: a class starts with its shape.
        unsafe { &*(class as usize as *const Self) }
    }

    #[inline]
    pub(crate) fn class(&self) -> u32 {
        std::ptr::from_ref(self) as usize as u32
    }
}

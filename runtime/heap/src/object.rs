//! Objects and their reference slots: compression, sizes, and the one walk over an object's references.
//!
//! Java threads may race on any slot, and the concurrent marker reads beside them, so every access is atomic.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rjit_abi::layout::object::{ARRAY_ELEMENTS, ARRAY_LENGTH, CLASS};
use rjit_abi::layout::object::{MIRROR_CLASS, MIRROR_SIZE, MIRROR_STATIC_REFERENCES};

use crate::cards;
use crate::shape::{Kind, LAST_NEAR_OFFSET, NEAR_SLOTS, Shape};

pub(crate) const SLOT_SIZE: usize = 4;

static SHIFT: AtomicU32 = AtomicU32::new(3);

/// How far an address is shifted to fit a field: 3, or 4 for a heap past 30 GB. `Heap::new` decides it.
#[inline(always)]
pub fn shift() -> u32 {
    SHIFT.load(Relaxed)
}

pub(crate) fn set_shift(shift: u32) {
    SHIFT.store(shift, Relaxed);
}

#[inline(always)]
pub fn compress(object: usize) -> u32 {
    (object >> shift()) as u32
}

#[inline(always)]
pub fn decompress(reference: u32) -> usize {
    (reference as usize) << shift()
}

/// Rounds a size up to the alignment of objects.
#[inline(always)]
pub fn align(size: usize) -> usize {
    align_to(shift(), size)
}

#[inline(always)]
fn align_to(shift: u32, size: usize) -> usize {
    let mask = (1 << shift) - 1;
    (size + mask) & !mask
}

/// The aligned size of an array, with its header.
#[inline(always)]
pub fn array_size(element_shift: u8, length: usize) -> usize {
    align(ARRAY_ELEMENTS as usize + (length << element_shift))
}

/// # Safety
/// `object` is a live object whose class word, and length or size if it has one, are written.
#[inline]
pub unsafe fn object_size(object: usize) -> usize {
    Object(object).size()
}

/// The address of a compressed reference within an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(usize);

impl Slot {
    /// # Safety
    /// `address` is a reference slot of an object that stays in place while the result is in use.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn cell(&self) -> &AtomicU32 {
        // SAFETY: a slot is an aligned word of the heap.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }

    #[inline(always)]
    pub fn load(self) -> usize {
        decompress(self.cell().load(Relaxed))
    }

    #[inline(always)]
    pub fn store(self, target: usize) {
        self.cell().store(compress(target), Relaxed);
    }

    #[inline(always)]
    pub fn store_and_dirty(self, target: usize) {
        self.store(target);
        self.dirty_card();
    }

    #[inline(always)]
    pub fn dirty_card(self) {
        // SAFETY: a slot lies in the heap.
        unsafe { cards::dirty_card(self.0) };
    }
}

/// Adjacent slots: elements of an array, or the static references of a mirror.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slots {
    start: usize,
    end: usize,
}

impl Slots {
    /// # Safety
    /// As for [`Slot::at`], for every word of `range`.
    #[inline(always)]
    pub unsafe fn at(range: Range<usize>) -> Self {
        Self { start: range.start, end: range.end }
    }

    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    /// Those that lie in `bounds`, which is aligned.
    #[inline(always)]
    pub fn within(self, bounds: &Range<usize>) -> Self {
        Self { start: self.start.max(bounds.start), end: self.end.min(bounds.end) }
    }

    /// The last slot comes first.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Slot> {
        let mut address = self.end;
        std::iter::from_fn(move || {
            (address > self.start).then(|| {
                address -= SLOT_SIZE;
                Slot(address)
            })
        })
    }
}

/// What an object refers to besides its ordinary fields.
pub(crate) enum Tail {
    None,
    Slots(Slots),
    /// It is a `java.lang.ref.Reference`.
    Referent,
}

/// The address of an object. Whatever takes a `shape` works while the class word holds a forwarding mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Object(usize);

impl Object {
    /// # Safety
    /// An object of a loaded class starts at `address`, and stays there while the result is in use.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0
    }

    /// The class word in the low half and the lock word in the high half.
    #[inline(always)]
    pub fn header(&self) -> &AtomicU64 {
        // SAFETY: an object starts with an aligned header.
        unsafe { AtomicU64::from_ptr(self.0 as *mut u64) }
    }

    #[inline(always)]
    fn word(self, offset: i32) -> u32 {
        // SAFETY: callers name an aligned word that this kind of object has.
        unsafe { AtomicU32::from_ptr((self.0 + offset as usize) as *mut u32) }.load(Relaxed)
    }

    #[inline(always)]
    pub fn class(self) -> u32 {
        self.word(CLASS)
    }

    #[inline(always)]
    pub fn shape<'a>(self) -> &'a Shape {
        // SAFETY: a class is loaded for as long as it has live objects.
        unsafe { Shape::of_class(self.class()) }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.size_as(self.shape())
    }

    #[inline(always)]
    pub fn size_as(self, shape: &Shape) -> usize {
        match shape.kind {
            Kind::PrimitiveArray | Kind::ReferenceArray => {
                array_size(shape.element_shift, self.word(ARRAY_LENGTH) as usize)
            }
            Kind::Mirror => align(self.word(MIRROR_SIZE) as usize),
            _ => shape.instance_size() as usize,
        }
    }

    /// The class that this object stands for, if it is a mirror and has been given one.
    #[inline(always)]
    pub fn mirrored_class<'a>(self, shape: &Shape) -> Option<&'a Shape> {
        let class = if shape.kind == Kind::Mirror { self.word(MIRROR_CLASS) } else { 0 };
        // SAFETY: a class is loaded for as long as its mirror lives.
        (class != 0).then(|| unsafe { Shape::of_class(class) })
    }

    /// The size and the [`Shape::near_references`] of an object that has no other references and needs no special
    /// care. That includes short arrays of references.
    #[inline(always)]
    pub fn simple_layout<const SHIFT: u32>(self, shape: &Shape) -> Option<(usize, u64)> {
        const NEAR_ELEMENTS: u32 = NEAR_SLOTS as u32 - ARRAY_ELEMENTS as u32 / 4;
        if shape.kind == Kind::Plain {
            return Some((shape.instance_size() as usize, shape.near_references));
        }
        if !matches!(shape.kind, Kind::PrimitiveArray | Kind::ReferenceArray) {
            return None;
        }
        let length = self.word(ARRAY_LENGTH);
        let size = align_to(SHIFT, ARRAY_ELEMENTS as usize + ((length as usize) << shape.element_shift));
        if shape.kind == Kind::PrimitiveArray {
            return Some((size, 0));
        }
        (length <= NEAR_ELEMENTS).then(|| (size, ((1 << length) - 1) << (NEAR_ELEMENTS - length)))
    }

    /// Visits the slots that `bits`, from this object's shape or layout, stand for.
    #[inline(always)]
    pub fn visit_near(self, mut bits: u64, visit: &mut impl FnMut(Slot)) {
        while bits != 0 {
            visit(Slot(self.0 + LAST_NEAR_OFFSET as usize - SLOT_SIZE * bits.trailing_zeros() as usize));
            bits &= bits - 1;
        }
    }

    /// Visits the ordinary reference fields, and says what else there is.
    #[inline(always)]
    pub fn visit_fields(self, shape: &Shape, visit: &mut impl FnMut(Slot)) -> Tail {
        self.visit_near(shape.near_references, visit);
        let slots = |offset: usize, count: u32| {
            Tail::Slots(Slots { start: self.0 + offset, end: self.0 + offset + SLOT_SIZE * count as usize })
        };
        if matches!(shape.kind, Kind::Plain | Kind::PrimitiveArray) {
            return Tail::None;
        }
        shape.far_references.iter().for_each(|&offset| visit(Slot(self.0 + offset as usize)));
        match shape.kind {
            Kind::Plain | Kind::PrimitiveArray | Kind::Wide => Tail::None,
            Kind::ReferenceArray => slots(ARRAY_ELEMENTS as usize, self.word(ARRAY_LENGTH)),
            Kind::Mirror => slots(shape.instance_size() as usize, self.word(MIRROR_STATIC_REFERENCES)),
            Kind::Soft | Kind::Weak | Kind::Final | Kind::Phantom => Tail::Referent,
        }
    }
}

//! A kernel's arguments and result, and its views of arrays.

use rjit_abi::layout::object::ARRAY_ELEMENTS;
use rjit_vm::object::Primitive;
use rjit_vm::{Obj, Thread};

pub trait Argument<'gc>: Sized {
    /// `None` leaves the call to the bytecode.
    ///
    /// # Safety
    /// `bits` is an argument of the Java type that `Self` stands for.
    unsafe fn from_bits(bits: u64) -> Option<Self>;
}

impl Argument<'_> for i32 {
    unsafe fn from_bits(bits: u64) -> Option<Self> {
        Some(bits as i32)
    }
}

impl Argument<'_> for u64 {
    unsafe fn from_bits(bits: u64) -> Option<Self> {
        Some(bits)
    }
}

/// An `int` that is not negative.
impl Argument<'_> for usize {
    unsafe fn from_bits(bits: u64) -> Option<Self> {
        (bits as i32).try_into().ok()
    }
}

impl<'gc> Argument<'gc> for Option<Obj<'gc>> {
    unsafe fn from_bits(bits: u64) -> Option<Self> {
        // SAFETY: it is a reference, and a kernel passes no safepoint.
        Some(unsafe { Obj::at(bits as usize) })
    }
}

impl<'gc> Argument<'gc> for Obj<'gc> {
    unsafe fn from_bits(bits: u64) -> Option<Self> {
        // SAFETY: passed on from the caller.
        unsafe { Option::<Obj>::from_bits(bits)? }
    }
}

/// An array of primitives, which can be seen as elements of any width.
#[derive(Clone, Copy, PartialEq)]
pub struct Data<'gc> {
    pub object: Obj<'gc>,
    size: usize,
}

impl<'gc> Argument<'gc> for Data<'gc> {
    #[inline(always)]
    unsafe fn from_bits(bits: u64) -> Option<Self> {
        // SAFETY: passed on from the caller.
        Self::of(unsafe { Obj::from_bits(bits)? })
    }
}

impl<'gc> Data<'gc> {
    #[inline(always)]
    pub fn of(object: Obj<'gc>) -> Option<Self> {
        let class = object.class();
        (class.is_array() && !class.is_reference_array())
            .then(|| Self { object, size: object.length() << class.element_shift() })
    }

    /// A new `int[]`, if there is room without collecting.
    pub fn new_ints(length: usize) -> Option<Self> {
        let class = rjit_vm::vm().primitive_class(rjit_classfile::JavaType::Int).existing_array_class()?;
        // SAFETY: a kernel runs on an attached thread, which it does not otherwise use, and passes no safepoint.
        Self::of(unsafe { Thread::current()?.as_mut() }.try_new_array(class, length)?)
    }

    #[inline(always)]
    fn range<T>(self, start: usize, count: usize) -> Option<*mut [T]> {
        let first = (self.object.address() + ARRAY_ELEMENTS as usize) as *mut T;
        (start + count <= self.size / size_of::<T>())
            .then(|| std::ptr::slice_from_raw_parts_mut(first.wrapping_add(start), count))
    }

    #[inline(always)]
    pub fn all<T: Primitive>(self) -> &'gc [T] {
        self.read(0, self.size / size_of::<T>()).unwrap_or_default()
    }

    /// The bytes as words, with the padding that fills the last.
    #[inline(always)]
    pub fn words(self) -> &'gc [u64] {
        Self { size: self.size.next_multiple_of(8), ..self }.all()
    }

    #[inline(always)]
    pub fn read<T: Primitive>(self, start: usize, count: usize) -> Option<&'gc [T]> {
        // SAFETY: the range is inside the array, whose elements are aligned to 8 and stay in place.
        self.range(start, count).map(|range| unsafe { &*range })
    }

    /// # Safety
    /// No other view of the array is used while this one is.
    #[inline(always)]
    pub unsafe fn write<T: Primitive>(self, start: usize, count: usize) -> Option<&'gc mut [T]> {
        // SAFETY: as in `read`, and the caller vouches for the rest.
        self.range(start, count).map(|range| unsafe { &mut *range })
    }

    /// A range to read, and one of another array to write.
    #[inline(always)]
    pub fn pair<S: Primitive, T: Primitive>(
        self,
        from: [usize; 2],
        target: Self,
        to: [usize; 2],
    ) -> Option<(&'gc [S], &'gc mut [T])> {
        // SAFETY: the arrays differ, and a kernel takes no other view of the target.
        Some((self.read(from[0], from[1]).filter(|_| self != target)?, unsafe { target.write(to[0], to[1])? }))
    }
}

pub trait Outcome {
    fn into_bits(self) -> u64;
}

impl Outcome for () {
    fn into_bits(self) -> u64 {
        0
    }
}

impl Outcome for i32 {
    fn into_bits(self) -> u64 {
        self.cast_unsigned().into()
    }
}

impl Outcome for Data<'_> {
    fn into_bits(self) -> u64 {
        self.object.address() as u64
    }
}

/// A function that takes a method's arguments. `Signature` only tells the implementations apart.
pub trait Body<'gc, Signature> {
    /// # Safety
    /// The words start with arguments of the Java types that the function takes.
    unsafe fn run(self, words: [u64; 7]) -> Option<u64>;
}

macro_rules! bodies {
    ($(($($index:literal $type:ident)*))*) => {$(
        impl<'gc, F: Fn($($type),*) -> Option<R>, R: Outcome, $($type: Argument<'gc>),*> Body<'gc, ($($type,)*)> for F {
            #[inline(always)]
            unsafe fn run(self, words: [u64; 7]) -> Option<u64> {
                // SAFETY: passed on from the caller.
                unsafe { self($($type::from_bits(words[$index])?),*) }.map(R::into_bits)
            }
        }
    )*};
}

bodies! { (0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 G) (0 A 1 B 2 C 3 D 4 E 5 G 6 H) }

/// Runs a loop with the widest vectors and products that the processor has.
#[inline(always)]
pub fn widely<R>(length: usize, body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if length >= 16 && std::arch::is_x86_feature_detected!("avx2") && std::arch::is_x86_feature_detected!("bmi2") {
        #[target_feature(enable = "avx2,bmi2")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the processor has the features.
        return unsafe { with_avx2(body) };
    }
    let _ = length;
    body()
}

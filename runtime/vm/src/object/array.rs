//! Bounds-checked views of Java arrays. An index out of range panics: callers check first and throw.

use std::marker::PhantomData;

use rjit_abi::layout::object::{ARRAY_ELEMENTS, ARRAY_LENGTH};

use super::{Obj, Primitive};

#[derive(Clone, Copy)]
pub struct Array<'gc, T>(Obj<'gc>, PhantomData<T>);

#[derive(Clone, Copy)]
pub struct ReferenceArray<'gc>(Obj<'gc>);

impl<'gc> Obj<'gc> {
    /// The length of an array. Panics on any other object.
    #[inline]
    pub fn length(self) -> usize {
        assert!(self.class().is_array(), "expected an array, found a {}", self.class());
        // SAFETY: every array has its length here.
        unsafe { self.read::<u32>(ARRAY_LENGTH as u32) as usize }
    }

    /// Panics unless this is an array of primitives as wide as `T`.
    #[inline]
    pub fn array<T: Primitive>(self) -> Array<'gc, T> {
        let class = self.class();
        let fits = class.component().is_some_and(|c| c.is_primitive()) && 1 << class.element_shift() == size_of::<T>();
        assert!(fits, "expected an array of {}, found a {class}", std::any::type_name::<T>());
        Array(self, PhantomData)
    }

    /// Panics unless this is an array of references.
    #[inline]
    pub fn references(self) -> ReferenceArray<'gc> {
        assert!(self.class().is_reference_array(), "expected an array of objects, found a {}", self.class());
        ReferenceArray(self)
    }

    #[inline]
    fn element_offset(self, index: usize, size: usize) -> usize {
        assert!(index < self.length());
        ARRAY_ELEMENTS as usize + index * size
    }
}

impl<'gc, T: Primitive> Array<'gc, T> {
    pub fn length(self) -> usize {
        self.0.length()
    }

    #[inline]
    pub fn as_ptr(self) -> *mut T {
        (self.0.address() + ARRAY_ELEMENTS as usize) as *mut T
    }

    /// The elements in place. Java code that writes them meanwhile makes the values read arbitrary.
    #[inline]
    pub fn as_slice(self) -> &'gc [T] {
        // SAFETY: the elements are initialized, aligned and stay in place during `'gc`.
        unsafe { std::slice::from_raw_parts(self.as_ptr(), self.length()) }
    }

    pub fn get(self, index: usize) -> T {
        assert!(index < self.length());
        // SAFETY: the element is in bounds and aligned. Java threads may race on it, so it is read just once.
        unsafe { self.as_ptr().add(index).read_volatile() }
    }

    pub fn set(self, index: usize, value: T) {
        self.copy_from(index, &[value]);
    }

    pub fn copy_from(self, start: usize, values: &[T]) {
        assert!(start <= self.length() && values.len() <= self.length() - start);
        // SAFETY: the range is in bounds, and `copy` allows overlap.
        unsafe { std::ptr::copy(values.as_ptr(), self.as_ptr().add(start), values.len()) }
    }
}

impl<'gc> ReferenceArray<'gc> {
    pub fn length(self) -> usize {
        self.0.length()
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<Obj<'gc>> {
        // SAFETY: the element is in bounds, and stays in place as long as the array.
        unsafe { Obj::at(rjit_heap::load_reference(self.0.address() + self.0.element_offset(index, 4))) }
    }

    /// Whether `value` may be stored.
    #[inline]
    pub fn admits(self, value: Option<Obj<'_>>) -> bool {
        value.zip(self.0.class().component()).is_none_or(|(value, component)| value.is_instance_of(component))
    }

    /// Panics unless the array [admits](Self::admits) `value`.
    #[inline]
    pub fn set(self, index: usize, value: Option<Obj<'_>>) {
        assert!(self.admits(value));
        let slot = self.0.address() + self.0.element_offset(index, 4);
        // SAFETY: the element is in bounds and the value has its type.
        unsafe { rjit_heap::store_reference(slot, super::address_or_null(value)) }
    }

    pub fn iter(self) -> impl Iterator<Item = Option<Obj<'gc>>> {
        (0..self.length()).map(move |index| self.get(index))
    }
}

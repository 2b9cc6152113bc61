//! Java objects as Rust sees them.
//!
//! An [`Obj`] is a bare address that borrows the thread. Everything that can reach a safepoint takes
//! `&mut Thread`, so holding an `Obj` while its object may move does not compile. A [`Handle`] names a
//! slot that the collector updates, and so lasts across safepoints.

mod allocate;
mod array;
mod handle;
pub mod string;

use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU32, Ordering};

use rjit_abi::layout::object;

pub use array::{Array, ReferenceArray};
pub(crate) use handle::HandleStack;
pub use handle::{Global, Handle, HandleMark};

use crate::known::{KnownField, Reference};
use crate::{Class, Field, Thread, metadata};

/// A type for which every bit pattern is a value, and that fields and arrays hold.
pub trait Primitive: Copy + Default + 'static {}

impl Primitive for u8 {}
impl Primitive for i8 {}
impl Primitive for u16 {}
impl Primitive for i16 {}
impl Primitive for u32 {}
impl Primitive for i32 {}
impl Primitive for u64 {}
impl Primitive for i64 {}
impl Primitive for f32 {}
impl Primitive for f64 {}

/// An object, never null, that stays where it is during `'gc`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Obj<'gc>(NonZeroUsize, PhantomData<&'gc Thread>);

/// The address of an object, or 0 for null.
#[inline]
pub fn address_or_null(object: Option<Obj<'_>>) -> usize {
    object.map_or(0, Obj::address)
}

impl<'gc> Obj<'gc> {
    /// # Safety
    /// `address` is 0 or an object's current address, and no collection happens during `'gc`.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Option<Self> {
        NonZeroUsize::new(address).map(|address| Self(address, PhantomData))
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.get()
    }

    #[inline(always)]
    pub fn class(self) -> &'static Class {
        // SAFETY: every object starts with the address of its class, which it keeps loaded.
        unsafe { metadata::at(*((self.address() + object::CLASS as usize) as *const u32)) }
    }

    #[inline]
    pub fn is_instance_of(self, class: &Class) -> bool {
        self.class().is_subtype_of(class)
    }

    pub fn size(self) -> usize {
        // SAFETY: this is an object.
        unsafe { rjit_heap::object_size(self.address()) }
    }

    /// The class that this `java.lang.Class` stands for. Panics on any other object.
    pub fn mirrored_class(self) -> &'static Class {
        assert!(self.class().is_mirror_class(), "expected a Class, found a {}", self.class());
        // SAFETY: a mirror holds the address of its class, which it keeps loaded.
        unsafe { metadata::at(self.read(object::MIRROR_CLASS as u32)) }
    }

    #[inline(always)]
    pub(crate) fn lock_word(self) -> &'gc AtomicU32 {
        // SAFETY: every object has this aligned word, and it is only accessed atomically.
        unsafe { AtomicU32::from_ptr((self.address() + object::LOCK as usize) as *mut u32) }
    }

    /// # Safety
    /// The object has a `T` at `offset`.
    #[inline(always)]
    pub unsafe fn read<T: Primitive>(self, offset: u32) -> T {
        // SAFETY: passed on from the caller. Java threads may race, so the access is made exactly once.
        unsafe { ((self.address() + offset as usize) as *const T).read_volatile() }
    }

    /// # Safety
    /// The object has a `T` at `offset`.
    #[inline(always)]
    pub unsafe fn write<T: Primitive>(self, offset: u32, value: T) {
        // SAFETY: as in `read`.
        unsafe { ((self.address() + offset as usize) as *mut T).write_volatile(value) }
    }

    /// # Safety
    /// The object has a reference at `offset`.
    #[inline(always)]
    pub unsafe fn read_reference(self, offset: u32) -> Option<Obj<'gc>> {
        // SAFETY: the slot holds null or an object, which stays in place as long as this one.
        unsafe { Obj::at(rjit_heap::load_reference(self.address() + offset as usize)) }
    }

    /// # Safety
    /// The object has a reference at `offset`, whose type admits `value`.
    #[inline(always)]
    pub unsafe fn write_reference(self, offset: u32, value: Option<Obj<'_>>) {
        // SAFETY: passed on from the caller.
        unsafe { rjit_heap::store_reference(self.address() + offset as usize, address_or_null(value)) }
    }

    /// Reads a field of the class library. This and its kin panic if the object has no such field.
    #[inline]
    pub fn get<T: Primitive>(self, field: &KnownField<T>) -> T {
        // SAFETY: `offset_in` checks the object's class and the field's size.
        unsafe { self.read(field.offset_in(self.class())) }
    }

    #[inline]
    pub fn set<T: Primitive>(self, field: &KnownField<T>, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.write(field.offset_in(self.class()), value) }
    }

    #[inline]
    pub fn reference(self, field: &KnownField<Reference>) -> Option<Obj<'gc>> {
        // SAFETY: as in `get`.
        unsafe { self.read_reference(field.offset_in(self.class())) }
    }

    #[inline]
    pub fn set_reference(self, field: &KnownField<Reference>, value: Option<Obj<'_>>) {
        // SAFETY: as in `get`; the runtime stores only what the field is declared to hold.
        unsafe { self.write_reference(field.offset_in(self.class()), value) }
    }

    /// Reads any field as an interpreter slot would hold it. For a static field, this is the mirror.
    pub fn load_field(self, field: &Field) -> u64 {
        self.assert_has(field);
        use rjit_classfile::JavaType::*;
        let offset = field.offset();
        // SAFETY: the object has the field, and each arm reads the field at its declared type.
        let value = unsafe {
            match field.java_type() {
                Boolean | Byte => self.read::<i8>(offset) as u64,
                Char => self.read::<u16>(offset).into(),
                Short => self.read::<i16>(offset) as u64,
                Int | Float => self.read::<u32>(offset).into(),
                Long | Double => self.read(offset),
                Reference | Void => address_or_null(self.read_reference(offset)) as u64,
            }
        };
        std::sync::atomic::fence(Ordering::Acquire);
        value
    }

    /// Panics unless the field holds a reference.
    pub fn load_reference_field(self, field: &Field) -> Option<Obj<'gc>> {
        assert!(field.java_type() == rjit_classfile::JavaType::Reference, "{field} holds no reference");
        // SAFETY: the value is null or an object, which stays in place as long as this one.
        unsafe { Obj::at(self.load_field(field) as usize) }
    }

    /// The counterpart of [`Self::load_field`].
    ///
    /// # Safety
    /// For a reference field, `value` is 0 or the address of an object that the field admits.
    pub unsafe fn store_field(self, field: &Field, value: u64) {
        self.assert_has(field);
        std::sync::atomic::fence(Ordering::Release);
        // SAFETY: the object has the field, which is written at its declared type.
        unsafe {
            match field.java_type() {
                rjit_classfile::JavaType::Reference => self.write_reference(field.offset(), Obj::at(value as usize)),
                rjit_classfile::JavaType::Boolean => self.write(field.offset(), value as u8 & 1),
                _ => self.write_sized(field.offset(), field.size(), value),
            }
        }
        if field.is_volatile() {
            std::sync::atomic::fence(Ordering::SeqCst);
        }
    }

    /// # Safety
    /// The object has a primitive of `size` bytes at `offset`.
    pub(crate) unsafe fn write_sized(self, offset: u32, size: u32, value: u64) {
        // SAFETY: passed on from the caller.
        unsafe {
            match size {
                1 => self.write(offset, value as u8),
                2 => self.write(offset, value as u16),
                4 => self.write(offset, value as u32),
                _ => self.write(offset, value),
            }
        }
    }

    fn assert_has(self, field: &Field) {
        let has =
            if field.is_static() { self.mirrored_class() == field.class() } else { self.is_instance_of(field.class()) };
        assert!(has, "a {} has no field {field}", self.class());
    }
}

//! The types of `jvmti.h`: errors, places for results, memory that agents free, and method identifiers.

use std::ffi::c_char;

use rjit_classfile::Bci;
use rjit_vm::stack::JavaFrame;
use rjit_vm::{Method, Thrown};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Error(u32);

pub type Outcome<T = ()> = Result<T, Error>;

macro_rules! errors {
    ($($name:ident $number:literal)*) => {
        impl Error {
            $(pub const $name: Self = Self($number);)*

            /// Without the prefix `JVMTI_ERROR_`.
            pub fn name(self) -> Option<&'static str> {
                [$((Self::$name, stringify!($name))),*].into_iter().find(|row| row.0 == self).map(|row| row.1)
            }
        }
    };
}

errors! {
    NONE 0 INVALID_THREAD 10 INVALID_THREAD_GROUP 11 INVALID_PRIORITY 12 THREAD_NOT_SUSPENDED 13 THREAD_SUSPENDED 14
    THREAD_NOT_ALIVE 15 INVALID_OBJECT 20 INVALID_CLASS 21 CLASS_NOT_PREPARED 22 INVALID_METHODID 23 INVALID_LOCATION 24
    INVALID_FIELDID 25 INVALID_MODULE 26 NO_MORE_FRAMES 31 OPAQUE_FRAME 32 TYPE_MISMATCH 34 INVALID_SLOT 35 DUPLICATE 40
    NOT_FOUND 41 INVALID_MONITOR 50 NOT_MONITOR_OWNER 51 INTERRUPT 52 INVALID_CLASS_FORMAT 60
    CIRCULAR_CLASS_DEFINITION 61 FAILS_VERIFICATION 62 UNSUPPORTED_REDEFINITION_METHOD_ADDED 63
    UNSUPPORTED_REDEFINITION_SCHEMA_CHANGED 64 INVALID_TYPESTATE 65 UNSUPPORTED_REDEFINITION_HIERARCHY_CHANGED 66
    UNSUPPORTED_REDEFINITION_METHOD_DELETED 67 UNSUPPORTED_VERSION 68 NAMES_DONT_MATCH 69
    UNSUPPORTED_REDEFINITION_CLASS_MODIFIERS_CHANGED 70 UNSUPPORTED_REDEFINITION_METHOD_MODIFIERS_CHANGED 71
    UNSUPPORTED_REDEFINITION_CLASS_ATTRIBUTE_CHANGED 72 UNSUPPORTED_OPERATION 73 UNMODIFIABLE_CLASS 79
    UNMODIFIABLE_MODULE 80 NOT_AVAILABLE 98 MUST_POSSESS_CAPABILITY 99 NULL_POINTER 100 ABSENT_INFORMATION 101
    INVALID_EVENT_TYPE 102 ILLEGAL_ARGUMENT 103 NATIVE_METHOD 104 CLASS_LOADER_UNSUPPORTED 106 OUT_OF_MEMORY 110
    ACCESS_DENIED 111 WRONG_PHASE 112 INTERNAL 113 UNATTACHED_THREAD 115 INVALID_ENVIRONMENT 116
}

impl Error {
    pub fn of(outcome: Outcome) -> Self {
        outcome.err().unwrap_or(Self::NONE)
    }

    pub fn unless(self, holds: bool) -> Outcome {
        if holds { Ok(()) } else { Err(self) }
    }
}

impl From<Thrown> for Error {
    fn from(_: Thrown) -> Self {
        Self::INTERNAL
    }
}

/// Where C wants a result, or the first of several. It may be null.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    /// Memory for `count` values, which the agent gives to `Deallocate`. It is null for none.
    pub fn allocate(count: usize) -> Outcome<Self> {
        // SAFETY: `calloc` takes any sizes.
        let memory = if count == 0 { std::ptr::null_mut() } else { unsafe { libc::calloc(count, size_of::<T>()) } };
        Error::OUT_OF_MEMORY.unless(count == 0 || !memory.is_null()).map(|()| Self(memory.cast()))
    }

    /// Such memory, filled.
    pub fn copy_of(values: Vec<T>) -> Outcome<Self> {
        let memory = Self::allocate(values.len())?;
        values.into_iter().enumerate().try_for_each(|(index, value)| memory.at(index).set(value)).map(|()| memory)
    }

    /// Gives memory from [`Self::allocate`] back.
    pub fn free(self) {
        // SAFETY: an agent frees only what it was given, and once.
        unsafe { libc::free(self.0.cast()) };
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The place of a later element, which C or the caller has made room for.
    pub fn at(self, index: usize) -> Self {
        if self.is_null() { self } else { Self(self.0.wrapping_add(index)) }
    }

    /// The place of a field of the structure.
    pub fn field<F>(self, offset: usize) -> Out<F> {
        Out(if self.is_null() { self.0 } else { self.0.wrapping_byte_add(offset) }.cast())
    }

    pub fn set(self, value: T) -> Outcome {
        // SAFETY: a pointer that is not null is to room for a value.
        Error::NULL_POINTER.unless(!self.is_null()).map(|()| unsafe { self.0.write(value) })
    }

    /// For a result that C may decline.
    pub fn offer(self, value: impl FnOnce() -> Outcome<T>) -> Outcome {
        if self.is_null() { Ok(()) } else { self.set(value()?) }
    }
}

impl<T> Out<Out<T>> {
    /// Gives a new array and its length.
    pub fn set_all(self, count: Out<i32>, values: impl IntoIterator<Item = T>) -> Outcome {
        let values: Vec<T> = values.into_iter().collect();
        Error::NULL_POINTER.unless(!self.is_null())?;
        count.set(values.len() as i32)?;
        self.set(Out::copy_of(values)?)
    }
}

/// A string for the agent to free, or null.
pub type Text = Out<c_char>;

pub fn text<'a>(bytes: impl Into<Option<&'a [u8]>>) -> Outcome<Text> {
    Out::copy_of(bytes.into().map_or_else(Vec::new, |bytes| bytes.iter().chain(&[0]).map(|&it| it as c_char).collect()))
}

/// An array that C passes.
#[repr(transparent)]
pub struct List<T>(*const T);

impl<T> List<T> {
    pub fn of_length(&self, count: i32) -> Outcome<&[T]> {
        match usize::try_from(count).map_err(|_| Error::ILLEGAL_ARGUMENT)? {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(Error::NULL_POINTER),
            // SAFETY: C passes that many, which last for the call.
            count => Ok(unsafe { std::slice::from_raw_parts(self.0, count) }),
        }
    }
}

/// A `jmethodID`. As in JNI it is the address of an original, which stands for its current revision. Code that a
/// redefinition has replaced is named by its own address, with the low bit set.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MethodId(pub u64);

impl MethodId {
    const OBSOLETE: u64 = 1;

    pub fn of(method: &Method) -> Self {
        match method.current() == method {
            true => Self(method.original().lasting_id().into()),
            false => Self(u64::from(method.lasting_id()) | Self::OBSOLETE),
        }
    }

    pub fn is_obsolete(self) -> bool {
        self.0 & Self::OBSOLETE != 0
    }

    pub fn get(self) -> Outcome<&'static Method> {
        Error::INVALID_METHODID.unless(self.0 != 0)?;
        // SAFETY: C passes an identifier that it was given. Only one from JNI alone ends with its class.
        let method =
            unsafe { Method::with_lasting_id((self.0 & !Self::OBSOLETE) as u32) }.ok_or(Error::INVALID_METHODID)?;
        Ok(if self.is_obsolete() { method } else { method.current() })
    }

    /// The method with an index at which one of its instructions starts.
    pub fn at(self, location: i64) -> Outcome<(&'static Method, Bci)> {
        let method = self.get()?;
        let mut starts = method.code().into_iter().flat_map(|code| code.instructions()).map(|decoded| decoded.bci);
        Ok((method, starts.find(|&bci| i64::from(bci) == location).ok_or(Error::INVALID_LOCATION)?))
    }
}

/// A `jvmtiFrameInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    pub method: MethodId,
    pub index: i64,
}

impl From<JavaFrame> for Location {
    fn from(JavaFrame { method, bci }: JavaFrame) -> Self {
        Self { method: MethodId::of(method), index: if method.is_native() { -1 } else { bci.into() } }
    }
}

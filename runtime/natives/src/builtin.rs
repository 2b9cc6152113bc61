//! Adapts typed Rust functions to the interpreter's way of calling natives.
//!
//! A function's parameter and result types give it a [`Shape`], and it is bound only to a method of that
//! shape. So no table entry can read a primitive as a reference, whichever release of the JDK is running.

use rjit_classfile::JavaType;
use rjit_vm::native::{NativeCall, NativeFunction};
use rjit_vm::object::address_or_null;
use rjit_vm::{Class, Handle, JResult, Method, Obj, Thread};

/// The types of the receiver, the parameters and the result, four bits each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape(u64);

impl Shape {
    const EMPTY: Self = Self(0);

    const fn then(self, java_type: JavaType) -> Self {
        Self(self.0 << 4 | (java_type as u64 + 1))
    }

    pub fn of(method: &Method) -> Self {
        let receiver = (!method.is_static()).then_some(JavaType::Reference);
        let types = receiver.into_iter().chain(method.signature().parameter_types()).chain([method.result()]);
        types.fold(Self::EMPTY, Self::then)
    }
}

/// A type that a built-in can take. One that cannot be null throws `NullPointerException` for it.
pub trait Argument: Sized {
    const TYPE: JavaType;

    /// # Safety
    /// The call has a value of [`Self::TYPE`] in `slot`.
    unsafe fn read(thread: &mut Thread, call: NativeCall, slot: usize) -> JResult<Self>;
}

/// A type that a built-in can return.
pub trait Outcome {
    const TYPE: JavaType;

    fn into_slot(self, thread: &Thread) -> JResult<u64>;
}

/// A reference argument that the built-in does not look at.
pub struct Unused;

/// A result that needs no handle, since no safepoint comes before the return.
pub struct Returned(usize);

impl<'gc> From<Option<Obj<'gc>>> for Returned {
    #[inline(always)]
    fn from(object: Option<Obj<'gc>>) -> Self {
        Self(address_or_null(object))
    }
}

macro_rules! primitives {
    ($($type:ty: $java:ident, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Argument for $type {
            const TYPE: JavaType = JavaType::$java;

            #[inline(always)]
            unsafe fn read(_: &mut Thread, call: NativeCall, slot: usize) -> JResult<Self> {
                Ok($from_bits(call.bits(slot)))
            }
        }

        impl Outcome for $type {
            const TYPE: JavaType = JavaType::$java;

            #[inline(always)]
            fn into_slot(self, _: &Thread) -> JResult<u64> {
                Ok($to_bits(self))
            }
        }
    )*};
}

primitives! {
    bool: Boolean, |bits| bits as u8 != 0, u64::from;
    i8: Byte, |bits| bits as i8, |value| value as u64;
    u16: Char, |bits| bits as u16, u64::from;
    i16: Short, |bits| bits as i16, |value| value as u64;
    i32: Int, |bits| bits as i32, |value| value as u64;
    i64: Long, |bits| bits as i64, |value| value as u64;
    f32: Float, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: Double, f64::from_bits, f64::to_bits;
}

macro_rules! reference_arguments {
    ($($type:ty: |$thread:pat_param, $handle:pat_param| $convert:expr;)*) => {$(
        impl Argument for $type {
            const TYPE: JavaType = JavaType::Reference;

            #[inline(always)]
            unsafe fn read($thread: &mut Thread, call: NativeCall, slot: usize) -> JResult<Self> {
                // SAFETY: passed on from the caller.
                let $handle = unsafe { call.handle(slot) };
                $convert
            }
        }
    )*};
}

reference_arguments! {
    Unused: |_, _| Ok(Unused);
    Option<Handle>: |_, handle| Ok(handle);
    Handle: |thread, handle| handle.ok_or_else(|| thread.throw_null_pointer());
    Option<&'static Class>: |thread, handle| Ok(handle.map(|mirror| mirror.get(thread).mirrored_class()));
    &'static Class: |thread, handle| Ok(handle.ok_or_else(|| thread.throw_null_pointer())?.get(thread).mirrored_class());
}

macro_rules! outcomes {
    ($($type:ty: $java:ident, |$thread:pat_param, $value:pat_param| $address:expr;)*) => {$(
        impl Outcome for $type {
            const TYPE: JavaType = JavaType::$java;

            #[inline(always)]
            fn into_slot(self, $thread: &Thread) -> JResult<u64> {
                let $value = self;
                Ok($address as u64)
            }
        }
    )*};
}

outcomes! {
    (): Void, |_, ()| 0;
    Returned: Reference, |_, returned| returned.0;
    Handle: Reference, |thread, handle| handle.get(thread).address();
    Option<Handle>: Reference, |thread, handle| address_or_null(handle.map(|handle| handle.get(thread)));
    &'static Class: Reference, |thread, class| class.mirror(thread).address();
    Option<&'static Class>: Reference, |thread, class| address_or_null(class.map(|class| class.mirror(thread)));
}

impl<T: Outcome> Outcome for JResult<T> {
    const TYPE: JavaType = T::TYPE;

    #[inline(always)]
    fn into_slot(self, thread: &Thread) -> JResult<u64> {
        self?.into_slot(thread)
    }
}

/// A function, or a closure that captures nothing, from `&mut Thread` and [`Argument`]s to an [`Outcome`].
pub trait Builtin<Arguments>: Copy {
    const SHAPE: Shape;

    /// # Safety
    /// The method that is called has [`Self::SHAPE`].
    unsafe fn run(self, thread: &mut Thread, call: NativeCall) -> JResult<u64>;
}

macro_rules! arities {
    ($(($($argument:ident)*))*) => {$(
        impl<Body, R: Outcome, $($argument: Argument),*> Builtin<($($argument,)*)> for Body
        where
            Body: Fn(&mut Thread, $($argument),*) -> R + Copy,
        {
            const SHAPE: Shape = Shape::EMPTY$(.then($argument::TYPE))*.then(R::TYPE);

            #[inline(always)]
            #[allow(non_snake_case, reason = "each argument is named after its type")]
            unsafe fn run(self, thread: &mut Thread, _call: NativeCall) -> JResult<u64> {
                let _slot = 0;
                $(
                    // SAFETY: the method's shape has this type here.
                    let $argument = unsafe { $argument::read(thread, _call, _slot) }?;
                    let _slot = _slot + usize::from($argument::TYPE.slots());
                )*
                self(thread, $($argument),*).into_slot(thread)
            }
        }
    )*};
}

arities!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));
arities!((A B C D E F G H I J));

/// The native function that runs `body`, if that suits a method of this shape.
#[inline(always)]
pub fn adapt<Body: Builtin<Arguments>, Arguments>(_body: Body, shape: Shape) -> Option<NativeFunction> {
    const { assert!(size_of::<Body>() == 0) };
    // SAFETY: `Body` has no data, and `_body` is one to copy. The function goes only to a method of its shape.
    (shape == Body::SHAPE).then_some(|thread, call| unsafe { std::mem::zeroed::<Body>().run(thread, call) })
}

//! The guard that every call from C runs in, and the conversion of its result.
//!
//! While C runs, its thread counts as stopped and objects move freely. The guard makes the thread run
//! again, gives the body a handle scope, and stops the thread once more before returning.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;
use std::ptr::NonNull;

use rjit_vm::{Class, Handle, JResult, Thread};

use crate::Ref;

/// A `JNIEnv*`, of a thread that is in native code.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(NonNull<u8>);

impl Env {
    #[inline]
    pub(crate) fn of(thread: NonNull<Thread>) -> Self {
        // SAFETY: the field is inside the thread.
        Self(unsafe { thread.cast().add(offset_of!(Thread, jni_functions)) })
    }

    /// For a function that C calls without its environment. `None` if the thread is not attached.
    pub fn current() -> Option<Self> {
        Thread::current().map(Self::of)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline]
    pub(crate) fn thread(self) -> NonNull<Thread> {
        // SAFETY: this undoes `of`.
        unsafe { self.0.sub(offset_of!(Thread, jni_functions)) }.cast()
    }

    /// Runs `body` on the running thread and does nothing else: it has no scope, and sees any exception.
    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce(&mut Thread) -> R) -> R {
        // SAFETY: C may use an environment only on its own thread, whose Rust callers wait for C to return.
        let thread = unsafe { self.thread().as_mut() };
        thread.leave_native();
        let result = body(thread);
        thread.enter_c();
        result
    }

    /// Runs the body of a function that C called. What it throws stays pending for C to see.
    ///
    /// Libraries call on with an exception pending, so one is put aside meanwhile.
    #[inline(always)]
    pub fn enter<R: ToC>(self, body: impl FnOnce(&mut Thread) -> JResult<R>) -> R::C {
        self.run(|thread| {
            let mark = thread.handle_mark();
            let earlier = if thread.check().is_ok() { None } else { put_aside(thread) };
            let result = body(thread);
            if let Some(earlier) = earlier.filter(|_| thread.check().is_ok()) {
                let _ = thread.throw_object(earlier);
            }
            // Handles can be read until the next is made, and `to_c` reads before it makes one.
            thread.release_handles(mark);
            result.map_or(R::THROWN, |result| result.to_c(thread))
        })
    }
}

#[cold]
fn put_aside(thread: &mut Thread) -> Option<Handle> {
    thread.take_exception()
}

/// A result that can be handed to C.
pub trait ToC {
    type C;
    /// What C gets beside an exception.
    const THROWN: Self::C;

    fn to_c(self, thread: &mut Thread) -> Self::C;
}

/// `JNI_OK`, or `JNI_ERR` beside an exception.
pub struct Status;

macro_rules! conversions {
    ($($(<$parameter:ident>)? for $type:ty => $c:ty, $thrown:expr, |$value:pat_param, $thread:pat_param| $convert:expr;)*) => {$(
        impl$(<$parameter>)? ToC for $type {
            type C = $c;
            const THROWN: $c = $thrown;

            #[inline(always)]
            fn to_c(self, $thread: &mut Thread) -> $c {
                let $value = self;
                $convert
            }
        }
    )*};
}

macro_rules! unchanged {
    ($($type:ty),*) => {
        conversions! { $(for $type => $type, 0 as $type, |value, _| value;)* }
    };
}

unchanged!(u8, i8, u16, i16, u32, i32, u64, i64, usize, f32, f64);

conversions! {
    for () => (), (), |(), _| {};
    for bool => u8, 0, |value, _| value.into();
    for Status => i32, -1, |_, _| 0;
    <T> for *const T => *const T, std::ptr::null(), |pointer, _| pointer;
    <T> for *mut T => *mut T, std::ptr::null_mut(), |pointer, _| pointer;
    for Handle => Ref, Ref::NULL, |handle, thread| Ref::new_local(thread, |thread| Some(handle.get(thread)));
    for &'static Class => Ref, Ref::NULL, |class, thread| Ref::new_local(thread, |thread| Some(class.mirror(thread)));
    for &'static rjit_vm::Method => Option<Self>, None, |method, _| Some(method);
    for &'static rjit_vm::Field => Option<Self>, None, |field, _| Some(field);
}

impl<T: ToC> ToC for Option<T> {
    type C = T::C;
    const THROWN: T::C = T::THROWN;

    #[inline(always)]
    fn to_c(self, thread: &mut Thread) -> T::C {
        self.map_or(T::THROWN, |value| value.to_c(thread))
    }
}

/// Defines `extern "C"` functions whose first parameter is the environment and whose body runs in
/// [`Env::enter`]. The body names the thread in that place, and gives a `JResult` of the result type.
#[macro_export]
macro_rules! entries {
    ($($(#[$meta:meta])* $visibility:vis fn $name:ident($thread:pat_param $(, $parameter:ident: $type:ty)* $(,)?)
        $(-> $result:ty)? $body:block)*) => {$(
        $(#[$meta])*
        $visibility extern "C" fn $name(env: $crate::Env $(, $parameter: $type)*) $(-> <$result as $crate::ToC>::C)? {
            env.enter::<$crate::entries!(@result $($result)?)>(|$thread| $body)
        }
    )*};
    (@result) => { () };
    (@result $result:ty) => { $result };
}

/// A `const char*` from C, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CText(*const c_char);

impl CText {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: C passes text that ends in a zero and lasts for the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub(crate) fn or_empty(&self) -> &[u8] {
        self.bytes().unwrap_or_default()
    }

    pub(crate) fn as_ptr(self) -> *const c_char {
        self.0
    }

    /// A `String` of these characters, which are in modified UTF-8.
    pub fn to_java(self, thread: &mut Thread) -> JResult<Option<Handle>> {
        self.bytes().map(|bytes| thread.new_string(rjit_vm::object::string::Text::from_utf8(bytes))).transpose()
    }
}

//! The frame of a native method that compiled code called directly, without an activation.
//!
//! The stub pushes the method and the integer argument registers below its frame record. Floats stay in their
//! registers all the way to the [`DirectFunction`].

use std::mem::offset_of;

use rjit_abi::call::{FLOAT_REGISTERS, INTEGER_REGISTERS};
use rjit_classfile::JavaType;
use rjit_classfile::access::SYNCHRONIZED;

use super::Record;
use crate::native::NativeCall;
use crate::{Method, Obj, Thread, metadata};

/// The integer and reference arguments that a frame has room for.
pub const INTEGER_ARGUMENTS: usize = INTEGER_REGISTERS - 1;

/// As a [`NativeFunction`](crate::native::NativeFunction), but it releases its own handles and leaves an exception
/// pending. It takes its code's `data`, and the float argument registers.
pub type DirectFunction =
    unsafe extern "C" fn(&mut Thread, NativeFrame, usize, f64, f64, f64, f64, f64, f64, f64, f64) -> u64;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct NativeFrame(*mut [u64; INTEGER_REGISTERS]);

/// The receiver's type, then those of the parameters.
fn argument_types(method: &Method) -> impl Iterator<Item = JavaType> + Clone {
    (!method.is_static()).then_some(JavaType::Reference).into_iter().chain(method.signature().parameter_types())
}

fn is_float(java_type: &JavaType) -> bool {
    matches!(java_type, JavaType::Float | JavaType::Double)
}

/// Where compiled code passes an argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// As [`NativeFrame::argument`] counts.
    Integer(u8),
    Float(u8),
    /// In [`Thread::argument_words`].
    Spilled(u8),
}

impl Source {
    /// From the thread's address: where [`Thread::call_prepared`] takes the argument.
    pub fn offset(self) -> i32 {
        let (start, index) = match self {
            Self::Integer(index) => (offset_of!(Thread, registers.integers), index + 1),
            Self::Float(index) => (offset_of!(Thread, registers.floats), index),
            Self::Spilled(index) => (offset_of!(Thread, arguments), index),
        };
        start as i32 + 8 * i32::from(index)
    }
}

/// Each argument of a method, the receiver first.
pub fn sources(method: &Method) -> impl Iterator<Item = (JavaType, Source)> {
    sources_of(argument_types(method))
}

pub fn sources_of(types: impl Iterator<Item = JavaType>) -> impl Iterator<Item = (JavaType, Source)> {
    let (mut integers, mut floats, mut spilled) = (0..INTEGER_ARGUMENTS as u8, 0..FLOAT_REGISTERS as u8, 0..u8::MAX);
    types.map(move |java_type| {
        let in_register = match is_float(&java_type) {
            true => floats.next().map(Source::Float),
            false => integers.next().map(Source::Integer),
        };
        (java_type, in_register.or_else(|| spilled.next().map(Source::Spilled)).expect("at most 255 arguments"))
    })
}

impl NativeFrame {
    pub(super) fn below(record: Record) -> Self {
        Self((record.address() as *mut [u64; INTEGER_REGISTERS]).wrapping_sub(1))
    }

    /// Whether the method takes no lock, and all its arguments come in registers. For any other, the direct
    /// function must itself lock, and keep the references that come in the thread.
    fn is_plain(method: &Method) -> bool {
        !method.is(SYNCHRONIZED) && !sources(method).any(|(_, source)| matches!(source, Source::Spilled(_)))
    }

    /// The indices of the references among the arguments in the method's frame.
    pub(super) fn references(method: &Method) -> impl Iterator<Item = usize> {
        let integers = argument_types(method).filter(|java_type| !is_float(java_type)).take(INTEGER_ARGUMENTS);
        integers.enumerate().filter(|&(_, java_type)| java_type == JavaType::Reference).map(|(index, _)| index)
    }

    #[inline(always)]
    pub fn method(self) -> &'static Method {
        // SAFETY: a Java call passes its method first, and the frame keeps its class loaded.
        unsafe { metadata::at((*self.0)[0] as u32) }
    }

    /// What a synchronized method locks. `None` also once native code has deleted its reference to the receiver.
    #[inline]
    pub fn lock_object(self, thread: &Thread) -> Option<Obj<'_>> {
        let method = Some(self.method()).filter(|method| method.is(SYNCHRONIZED))?;
        if method.is_static() {
            Some(method.class().mirror(thread))
        } else {
            // SAFETY: the collector keeps the receiver current.
            unsafe { Obj::at(*self.argument(0) as usize) }
        }
    }

    /// The place of an integer or reference argument. The collector updates the references.
    #[inline(always)]
    pub fn argument(self, index: usize) -> *mut u64 {
        self.0.cast::<u64>().wrapping_add(1 + index)
    }
}

/// A direct way into any native function, for a method whose arguments lie in the frame just as in slots.
pub(crate) fn through_slots(method: &Method) -> Option<DirectFunction> {
    unsafe extern "C" fn call(
        thread: &mut Thread,
        frame: NativeFrame,
        function: usize,
        _: f64,
        _: f64,
        _: f64,
        _: f64,
        _: f64,
        _: f64,
        _: f64,
        _: f64,
    ) -> u64 {
        // SAFETY: `NativeCode::built_in` makes the function its own data.
        let function: crate::native::NativeFunction = unsafe { std::mem::transmute(function) };
        let call = NativeCall { method: frame.method(), data: 0, slots: frame.argument(0) };
        thread.scope(|thread| function(thread, call)).unwrap_or(0)
    }
    let mut types = argument_types(method).skip_while(|java_type| java_type.slots() == 1 && !is_float(java_type));
    let is_flat = types.next().is_none_or(|last| last == JavaType::Long) && types.next().is_none();
    (is_flat && NativeFrame::is_plain(method)).then_some(call)
}

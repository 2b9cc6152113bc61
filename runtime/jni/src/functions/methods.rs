//! Finding and calling Java methods. Arguments come as `...`, as a `va_list` or as an array of `jvalue`.

use std::ffi::VaList;

use rjit_classfile::{JavaType, mutf8};
use rjit_vm::{Class, JResult, Method, Thread, Value, errors};
use smallvec::SmallVec;

use super::Register;
use crate::{CText, Env, Ref};

/// HotSpot words an error briefly when the name is wholly unknown.
pub fn has_method_named(class: &'static Class, name: &[u8]) -> bool {
    class
        .ancestry()
        .chain(class.all_interfaces().iter().copied())
        .flat_map(|class| class.methods())
        .any(|method| method.name() == name)
}

pub extern "C" fn find<const IS_STATIC: bool>(
    env: Env,
    class: Ref,
    name: CText,
    descriptor: CText,
) -> Option<&'static Method> {
    env.enter(|thread| {
        let (class, name, descriptor) =
            (class.class(thread)?, name.bytes().unwrap_or(b"<init>"), descriptor.or_empty());
        class.initialize(thread)?;
        let found = match name {
            b"<init>" | b"<clinit>" => class.declared_method(name, descriptor),
            _ => class.find_method(name, descriptor),
        };
        found.filter(|method| method.is_static() == IS_STATIC).ok_or_else(|| {
            let is_known_name = has_method_named(class, name);
            let prefix: &[u8] = if IS_STATIC { b"static " } else { b"" };
            let described = [prefix, &class.descriptor(), b".", name, descriptor].concat();
            thread.throw(&errors::NO_SUCH_METHOD, mutf8::to_str(if is_known_name { &described } else { name }))
        })
    })
}

enum Arguments<'a> {
    List(VaList<'a>),
    Array(*const u64),
}

impl Arguments<'_> {
    /// # Safety
    /// C passed another argument, of this type.
    #[inline]
    unsafe fn next(&mut self, thread: &Thread, java_type: JavaType) -> Value {
        // SAFETY: passed on from the caller. A `jvalue` has its value in its low bytes.
        unsafe {
            let bits = match self {
                Self::List(list) => match java_type {
                    JavaType::Float => (list.next_arg::<f64>() as f32).to_bits().into(),
                    JavaType::Double => list.next_arg::<f64>().to_bits(),
                    JavaType::Long | JavaType::Reference => list.next_arg::<u64>(),
                    _ => list.next_arg::<u32>().into(),
                },
                Self::Array(next) => std::mem::replace(next, next.add(1)).read_volatile(),
            };
            match java_type {
                JavaType::Reference => Ref::from_bits(bits).handle(thread).into(),
                _ => Value::from_slot(thread, java_type, bits),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Virtual,
    Exact,
    Static,
    New,
}

/// A family of functions that differ only in the [`Manner`] of their call.
pub trait Family {
    const MANNER: Manner;
}

pub struct Instance;
pub struct Static;
pub struct New;

impl Family for Instance {
    const MANNER: Manner = Manner::Virtual;
}

impl Family for Static {
    const MANNER: Manner = Manner::Static;
}

impl Family for New {
    const MANNER: Manner = Manner::New;
}

/// `target` is the receiver, or else a class.
fn invoke(
    thread: &mut Thread,
    manner: Manner,
    target: Ref,
    method: &'static Method,
    mut arguments: Arguments,
) -> JResult<Value> {
    let mut values = SmallVec::<Value, 8>::new();
    match manner {
        _ if method.is_static() => method.class().initialize(thread)?,
        Manner::New => values.push(super::objects::instantiate(thread, target)?.into()),
        _ => values.push(target.non_null(thread)?.into()),
    }
    for java_type in method.signature().parameter_types() {
        // SAFETY: C passes the arguments that the method's descriptor lists.
        values.push(unsafe { arguments.next(thread, java_type) });
    }
    match manner {
        Manner::Virtual if !method.is_static() => thread.call_virtual(method, &values),
        Manner::New => thread.call(method, &values).map(|_| values[0]),
        _ => thread.call(method, &values),
    }
}

#[inline(always)]
fn enter<R: Register>(env: Env, manner: Manner, target: Ref, method: &'static Method, arguments: Arguments) -> R::C {
    env.enter(|thread| {
        let bits = invoke(thread, manner, target, method, arguments)?.to_slot(thread);
        let java_type = if manner == Manner::New { JavaType::Reference } else { method.result() };
        // SAFETY: the call has just returned these bits.
        Ok(unsafe { R::of(thread, java_type, bits) })
    })
}

pub(super) unsafe extern "C" fn call<F: Family, R: Register>(
    env: Env,
    target: Ref,
    method: &'static Method,
    list: ...
) -> R::C {
    call_v::<F, R>(env, target, method, list)
}

pub(super) extern "C" fn call_v<F: Family, R: Register>(
    env: Env,
    target: Ref,
    method: &'static Method,
    list: VaList,
) -> R::C {
    enter::<R>(env, F::MANNER, target, method, Arguments::List(list))
}

pub(super) extern "C" fn call_a<F: Family, R: Register>(
    env: Env,
    target: Ref,
    method: &'static Method,
    array: *const u64,
) -> R::C {
    enter::<R>(env, F::MANNER, target, method, Arguments::Array(array))
}

pub(super) unsafe extern "C" fn exact<R: Register>(
    env: Env,
    receiver: Ref,
    class: Ref,
    method: &'static Method,
    list: ...
) -> R::C {
    exact_v::<R>(env, receiver, class, method, list)
}

pub(super) extern "C" fn exact_v<R: Register>(
    env: Env,
    receiver: Ref,
    _: Ref,
    method: &'static Method,
    list: VaList,
) -> R::C {
    enter::<R>(env, Manner::Exact, receiver, method, Arguments::List(list))
}

pub(super) extern "C" fn exact_a<R: Register>(
    env: Env,
    receiver: Ref,
    _: Ref,
    method: &'static Method,
    array: *const u64,
) -> R::C {
    enter::<R>(env, Manner::Exact, receiver, method, Arguments::Array(array))
}

//! `Method.invoke` and `Constructor.newInstance`, until the class library generates an accessor.

use rjit_vm::{Class, Handle, JResult, Method, Thread, Value, errors, known_methods};
use smallvec::SmallVec;

use super::members::{method_of, parameter_types};
use super::{throw_mismatch, unbox_as};

known_methods!(WRAP = "java/lang/reflect/InvocationTargetException" "<init>" "(Ljava/lang/Throwable;)V";);

/// Checks and converts the arguments, calls, and wraps whatever the callee throws.
fn call(
    thread: &mut Thread,
    target: &'static Method,
    reflected: Handle,
    receiver: Option<Handle>,
    given: Option<Handle>,
) -> JResult<Value> {
    let types = thread.handle(parameter_types(reflected.get(thread)));
    let count = types.get(thread).length();
    if given.map_or(0, |given| given.get(thread).length()) != count {
        return Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "wrong number of arguments"));
    }
    let mut arguments: SmallVec<Value, 8> = receiver.map(Value::from).into_iter().collect();
    for index in 0..count {
        let wanted = types.get(thread).references().get(index).expect("a parameter has a type").mirrored_class();
        let object =
            given.and_then(|given| given.get(thread).references().get(index)).map(|object| thread.handle(object));
        arguments.push(match object {
            _ if wanted.is_primitive() => unbox_as(thread, object, wanted.java_type())?,
            Some(object) if !object.get(thread).is_instance_of(wanted) => return Err(throw_mismatch(thread)),
            _ => object.into(),
        });
    }
    thread.call(target, &arguments).map_err(|_| {
        let cause = thread.take_exception();
        thread.throw_made(|thread| WRAP.construct(thread, &[cause.into()]))
    })
}

pub fn invoke(
    thread: &mut Thread,
    reflected: Handle,
    receiver: Option<Handle>,
    arguments: Option<Handle>,
) -> JResult<Option<Handle>> {
    let method = method_of(reflected.get(thread));
    method.class().initialize(thread)?;
    let result = if method.is_static() {
        call(thread, method, reflected, None, arguments)?
    } else {
        let class = receiver.ok_or_else(|| thread.throw_null_pointer())?.get(thread).class();
        let Some(target) = class.select(method).filter(|_| class.is_subtype_of(method.class())) else {
            return Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "object is not an instance of declaring class"));
        };
        call(thread, target, reflected, receiver, arguments)?
    };
    thread.box_value(method.result(), result)
}

/// An instance of any class that can have one, on which no constructor has run.
pub fn allocate(thread: &mut Thread, class: &'static Class) -> JResult<Handle> {
    class.prepare_for_instances(thread).and_then(|()| thread.new_instance(class))
}

pub fn new_instance(thread: &mut Thread, reflected: Handle, arguments: Option<Handle>) -> JResult<Handle> {
    let constructor = method_of(reflected.get(thread));
    let object = allocate(thread, constructor.class())?;
    call(thread, constructor, reflected, Some(object), arguments).map(|_| object)
}

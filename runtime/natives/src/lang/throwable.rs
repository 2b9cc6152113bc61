//! Stack traces as Java sees them, and the message of a `NullPointerException`.

use rjit_vm::known::Reference;
use rjit_vm::stack::{JavaFrame, backtrace};
use rjit_vm::{Handle, JResult, Thread, known_classes, known_fields};

use crate::convert::{mirror, set_references};

known_classes!(pub ELEMENT = "java/lang/StackTraceElement";);

known_fields! {
    CLASS: Reference = "java/lang/StackTraceElement" "declaringClassObject";
    CLASS_NAME: Reference = "java/lang/StackTraceElement" "declaringClass";
    LOADER_NAME: Reference = "java/lang/StackTraceElement" "classLoaderName";
    MODULE_NAME: Reference = "java/lang/StackTraceElement" "moduleName";
    MODULE_VERSION: Reference = "java/lang/StackTraceElement" "moduleVersion";
    METHOD_NAME: Reference = "java/lang/StackTraceElement" "methodName";
    FILE_NAME: Reference = "java/lang/StackTraceElement" "fileName";
    LINE: i32 = "java/lang/StackTraceElement" "lineNumber";
    NAME_OF_LOADER: Reference = "java/lang/ClassLoader" "name";
}

pub fn fill_in_stack_trace(thread: &mut Thread, throwable: Handle, _: i32) -> Handle {
    thread.fill_in_stack_trace(throwable);
    throwable
}

/// Fills a `StackTraceElement`. The caller keeps the frame's class loaded.
pub fn describe_frame(thread: &mut Thread, element: Handle, frame: JavaFrame) -> JResult<()> {
    const NO_LINE: i32 = -1;
    const NATIVE_LINE: i32 = -2;
    let JavaFrame { method, bci } = frame;
    let (class, module) = (method.class(), method.class().module());
    let class_name = super::class::name(thread, class)?;
    let mut intern = |text: Option<&[u8]>| text.map(|text| thread.intern_utf8(text)).transpose();
    let method_name = intern(Some(method.name()))?;
    let file_name = intern(method.description().source().file().and_then(|file| file.source_file()))?;
    let module_name = intern(module.name().map(str::as_bytes))?;
    let version = intern(module.details().and_then(|details| details.version.as_deref()).map(str::as_bytes))?;
    set_references!(thread, element,
        CLASS => mirror(thread, class),
        CLASS_NAME => class_name,
        METHOD_NAME => method_name,
        FILE_NAME => file_name,
        MODULE_NAME => module_name,
        MODULE_VERSION => version,
    );
    let element = element.get(thread);
    element.set_reference(
        &LOADER_NAME,
        class.loader().object(thread).and_then(|loader| loader.reference(&NAME_OF_LOADER)),
    );
    element.set(&LINE, if method.is_native() { NATIVE_LINE } else { method.line_of(bci).map_or(NO_LINE, i32::from) });
    Ok(())
}

/// A `StackTraceElement[]`. The caller keeps the frames' classes loaded.
pub fn new_stack_trace(thread: &mut Thread, frames: &[JavaFrame]) -> JResult<Handle> {
    let class = ELEMENT.initialize(thread)?;
    thread.new_array_from(class, frames, |thread, &frame| {
        let element = thread.new_instance(class)?;
        describe_frame(thread, element, frame).map(|()| Some(element))
    })
}

pub fn describe_backtrace(thread: &mut Thread, elements: Handle, throwable: Handle) -> JResult<()> {
    describe_all(thread, elements, backtrace::frames_of(throwable.get(thread)))
}

pub fn describe_frames(thread: &mut Thread, elements: Handle, backtrace: Handle, _depth: i32) -> JResult<()> {
    describe_all(thread, elements, backtrace::decode(backtrace.get(thread)))
}

fn describe_all(thread: &mut Thread, elements: Handle, frames: Vec<JavaFrame>) -> JResult<()> {
    // Another thread may give the throwable a new backtrace meanwhile.
    frames.iter().for_each(|frame| frame.method.class().hold(thread));
    for (index, frame) in frames.into_iter().take(elements.get(thread).length()).enumerate() {
        thread.scope(|thread| {
            let element = elements.get(thread).references().get(index).map(|element| thread.handle(element));
            let element = element.ok_or_else(|| thread.throw_null_pointer())?;
            describe_frame(thread, element, frame)
        })?;
    }
    Ok(())
}

/// What was null, for an exception that a bytecode threw.
pub fn null_pointer_message(thread: &mut Thread, exception: Handle) -> JResult<Option<Handle>> {
    let top = backtrace::origin_of(exception.get(thread));
    let top = top.filter(|top| rjit_vm::vm().options.helpful_null_pointers && !top.method.is_native());
    let message = top.and_then(|JavaFrame { method, bci }| {
        rjit_classfile::null_pointer_message(method.source().pool(), &method.member(), &method.code()?, bci)
    });
    message.map(|message| thread.new_string(&*message)).transpose()
}

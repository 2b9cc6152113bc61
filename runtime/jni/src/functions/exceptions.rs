//! Throwing and catching from C.

use std::io::Write;

use rjit_classfile::mutf8;
use rjit_vm::known::THREAD_NAME;
use rjit_vm::{Thread, known_methods};

use crate::{CText, Env, Ref, Status};

known_methods!(PRINT_STACK_TRACE = "java/lang/Throwable" "printStackTrace" "()V";);

crate::entries! {
    pub fn throw(thread, throwable: Ref) -> Status {
        let throwable = throwable.non_null(thread)?;
        let _ = thread.throw_object(throwable);
        Ok(Status)
    }

    pub fn throw_new(thread, class: Ref, message: CText) -> Status {
        let _ = thread.throw_made(|thread| {
            let (class, message) = (super::objects::instantiable(thread, class)?, message.to_java(thread)?);
            thread.construct_throwable(class, message)
        });
        Ok(Status)
    }
}

pub extern "C" fn check(env: Env) -> u8 {
    // SAFETY: this is the calling thread. A collection may move its exception, but not change whether it has one.
    unsafe { env.thread().as_ref() }.check().is_err().into()
}

pub extern "C" fn occurred(env: Env) -> Ref {
    if check(env) == 0 {
        Ref::NULL
    } else {
        env.run(|thread| Ref::new_local(thread, |thread| thread.pending_exception()))
    }
}

pub extern "C" fn clear(env: Env) {
    if check(env) != 0 {
        env.run(|thread| thread.scope(Thread::take_exception));
    }
}

pub extern "C" fn describe(env: Env) {
    env.run(|thread| {
        thread.scope(|thread| {
            let Some(exception) = thread.take_exception() else { return };
            let name = thread.java_thread().and_then(|object| object.reference(&THREAD_NAME));
            let name = name.map(|name| name.text().to_string()).unwrap_or_default();
            let _ = thread.blocking(|| write!(std::io::stderr(), "Exception in thread \"{name}\" "));
            let _ = PRINT_STACK_TRACE.call(thread, &[exception.into()]).map_err(|_| thread.take_exception());
        });
    });
}

pub extern "C" fn fatal_error(env: Env, message: CText) -> ! {
    let mut report = format!("FATAL ERROR in native method: {}\n", mutf8::to_str(message.or_empty()));
    env.run(|thread| report.extend(thread.java_frames().map(|frame| format!("\tat {}\n", frame.method))));
    let _ = std::io::stdout().write_all(report.as_bytes());
    std::process::abort()
}

//! `JavaVM`: how threads that C started join the VM and leave it.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use rjit_vm::thread::{NATIVE_STACK_RESERVE, Peer, is_exiting, stack_bottom};
use rjit_vm::{Field, Handle, JResult, Method, Obj, Thread};

use crate::{CText, Entry, Env, Ref};

/// What JNI needs from the layer that knows `java.lang.Thread` and `java.lang.reflect`.
pub trait Services: Sync {
    /// Makes and registers the `java.lang.Thread` of a thread that has just attached.
    fn attach(&self, thread: &mut Thread, name: Option<Handle>, group: Option<Handle>, is_daemon: bool) -> JResult<()>;

    /// Ends the `java.lang.Thread` of a thread that is about to detach. An exception may be pending.
    fn detach(&self, thread: &mut Thread);

    /// Waits for the other threads that are not daemons, and runs the shutdown hooks.
    fn destroy(&self, thread: &mut Thread);

    /// A new `jvmtiEnv*`, if `version` is one of JVMTI.
    fn tool_interface(&self, version: i32) -> Option<*const c_void>;

    /// A function in any agent's library.
    fn agent_function(&self, name: &CStr) -> Option<usize>;

    /// What a `java.lang.reflect.Method` or `Constructor` stands for.
    fn method_of(&self, reflected: Obj<'_>) -> &'static Method;

    fn field_of(&self, reflected: Obj<'_>) -> &'static Field;

    fn reflect_method(&self, thread: &mut Thread, method: &'static Method) -> JResult<Handle>;

    fn reflect_field(&self, thread: &mut Thread, field: &'static Field) -> JResult<Handle>;
}

static SERVICES: OnceLock<&'static dyn Services> = OnceLock::new();

/// Must come before any native library runs.
pub fn install(services: &'static dyn Services) {
    SERVICES.get_or_init(|| services);
}

pub(crate) fn services() -> &'static dyn Services {
    *SERVICES.get().expect("the services are installed")
}

/// Oldest first.
const VERSIONS: [i32; 11] =
    [0x1_0001, 0x1_0002, 0x1_0004, 0x1_0006, 0x1_0008, 0x9_0000, 0xa_0000, 0x13_0000, 0x14_0000, 0x15_0000, 0x18_0000];

/// Those that the JDK knows. The upper half of each is the release that brought it.
pub(crate) fn versions() -> &'static [i32] {
    &VERSIONS[..VERSIONS.partition_point(|version| version >> 16 <= rjit_vm::vm().jdk.release.into())]
}

const OK: i32 = 0;
const FAILED: i32 = -1;
const DETACHED: i32 = -2;
const BAD_VERSION: i32 = -3;
const NO_MEMORY: i32 = -4;
const EXISTS: i32 = -5;

/// Where a C function leaves a result.
pub(crate) type Out<'a, T> = &'a mut MaybeUninit<T>;

#[repr(transparent)]
pub(crate) struct JavaVm(&'static [Entry; 8]);

pub(crate) static JAVA_VM: JavaVm = JavaVm(&crate::table! {
    3 * [std::ptr::null::<()>()],
    1 * [destroy, attach::<false>, detach, get_env, attach::<true>],
});

/// The `JavaVM*`.
pub fn java_vm() -> *const c_void {
    std::ptr::from_ref(&JAVA_VM).cast()
}

#[derive(Clone, Copy)]
#[repr(C)]
struct AttachArguments {
    version: i32,
    name: CText,
    group: Ref,
}

/// How much of the calling thread's stack Java frames may take.
fn usable_stack() -> usize {
    /// The first thread's stack may be unlimited.
    const MOST: usize = 8 << 20;
    let left = stack_bottom().map_or(0, |bottom| rjit_vm::arch::stack_pointer().saturating_sub(bottom));
    // Libraries attach threads with small stacks, which could not spare the whole reserve.
    (left - NATIVE_STACK_RESERVE.min(left / 2)).min(MOST)
}

fn attach_thread(arguments: Option<AttachArguments>, is_daemon: bool) -> Result<Env, i32> {
    if let Some(env) = Env::current() {
        return Ok(env);
    }
    let arguments = arguments.filter(|arguments| versions().contains(&arguments.version));
    let thread = Thread::attach(Peer::new(), usable_stack()).map_err(|_| NO_MEMORY)?;
    let attached = thread.scope(|thread| {
        let name = arguments.map_or(Ok(None), |arguments| arguments.name.to_java(thread))?;
        let group = arguments.and_then(|arguments| arguments.group.handle(thread));
        services().attach(thread, name, group, is_daemon)
    });
    if attached.is_err() {
        // SAFETY: Java has returned, and the thread is not used again.
        unsafe { thread.detach() };
        return Err(FAILED);
    }
    thread.enter_native();
    Ok(Env::of(thread.into()))
}

/// The calling thread's environment. One that is new to Java becomes a daemon until it ends.
#[inline]
pub fn attach_until_exit() -> Option<Env> {
    struct Attachment;

    impl Drop for Attachment {
        fn drop(&mut self) {
            detach(&JAVA_VM);
        }
    }

    thread_local!(static ATTACHMENT: Attachment = const { Attachment });
    Env::current().or_else(|| {
        let env = attach_thread(None, true).ok()?;
        // Last, so that it is dropped before the thread-local values that detaching may use.
        ATTACHMENT.with(|_| Some(env))
    })
}

extern "C" fn attach<const IS_DAEMON: bool>(
    _: &JavaVm,
    env: Out<Option<Env>>,
    arguments: Option<&AttachArguments>,
) -> i32 {
    let attached = if is_exiting() { Err(FAILED) } else { attach_thread(arguments.copied(), IS_DAEMON) };
    env.write(attached.ok());
    attached.err().unwrap_or(OK)
}

extern "C" fn detach(_: &JavaVm) -> i32 {
    let Some(env) = Env::current() else { return OK };
    // An exit handler may be waiting for this thread to end.
    if is_exiting() || env.run(|thread| thread.frames().next().is_some()) {
        return FAILED;
    }
    // SAFETY: this is the calling thread, and no Rust frame below refers to it.
    let thread = unsafe { env.thread().as_mut() };
    thread.leave_native();
    for object in std::mem::take(&mut thread.jni.monitors) {
        thread.unlock(object.get(thread));
    }
    services().detach(thread);
    // SAFETY: it has no Java frames, and C may not use its environment again.
    unsafe { thread.detach() };
    OK
}

extern "C" fn destroy(_: &JavaVm) -> i32 {
    let Ok(env) = attach_thread(None, false) else { return FAILED };
    env.run(|thread| {
        if thread.frames().next().is_some() {
            return FAILED;
        }
        thread.scope(|thread| services().destroy(thread));
        OK
    })
}

extern "C" fn get_env(_: &JavaVm, out: Out<usize>, version: i32) -> i32 {
    if let Some(tools) = services().tool_interface(version) {
        out.write(tools as usize);
        return OK;
    }
    let env =
        Env::current().ok_or(DETACHED).and_then(|env| versions().contains(&version).then_some(env).ok_or(BAD_VERSION));
    out.write(env.map_or(0, Env::address));
    env.err().unwrap_or(OK)
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(list: Option<Out<&JavaVm>>, room: i32, count: Option<Out<i32>>) -> i32 {
    if let Some(first) = list.filter(|_| room > 0) {
        first.write(&JAVA_VM);
    }
    if let Some(count) = count {
        count.write(1);
    }
    OK
}

/// Only code that the running VM has loaded can reach this, and a process has one VM.
#[unsafe(no_mangle)]
extern "C" fn JNI_CreateJavaVM() -> i32 {
    EXISTS
}

/// The arguments start with their version. The first version had others, which no VM accepts any more.
#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(version: &i32) -> i32 {
    if versions()[1..].contains(version) { OK } else { FAILED }
}

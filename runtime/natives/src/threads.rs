//! The life of a `java.lang.Thread`: starting it on an OS thread, finding it while it lives, and ending it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::sync::{Arc, mpsc};

use parking_lot::{Condvar, Mutex, RwLock};
use rjit_vm::known::{THREAD_ID, THREAD_NAME};
use rjit_vm::release::{IS_DAEMON, PRIORITY, STACK_SIZE};
use rjit_vm::thread::{NATIVE_STACK_RESERVE, Peer, Status};
use rjit_vm::{Global, Handle, JResult, Obj, Thread, known_fields, known_methods, vm};

known_fields! {
    // The index of a live thread's peer, else 0. `Thread.isAlive` reads it.
    PEER_INDEX: i64 = "java/lang/Thread" "eetop";
}

known_methods! {
    NEW_NAMED = "java/lang/Thread" "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    NEW_UNNAMED = "java/lang/Thread" "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
    RUN = "java/lang/Thread" "run" "()V";
    EXIT = "java/lang/Thread" "exit" "()V";
    DISPATCH_UNCAUGHT = "java/lang/Thread" "dispatchUncaughtException" "(Ljava/lang/Throwable;)V";
}

const NORMAL_PRIORITY: i32 = 5;
const DEFAULT_STACK_SIZE: usize = 1 << 20;
const LEAST_STACK_SIZE: usize = 128 << 10;

/// By index. A thread's `PEER_INDEX` changes only while this is locked for writing.
static LIVE: RwLock<Vec<Option<Arc<Peer>>>> = RwLock::new(Vec::new());

static BY_ID: Mutex<BTreeMap<i64, Arc<Peer>>> = Mutex::new(BTreeMap::new());

/// How many threads are alive, and have been.
#[derive(Clone, Copy)]
pub struct Census {
    users: usize,
    pub daemons: usize,
    pub started: usize,
    pub peak: usize,
}

impl Census {
    pub fn live(&self) -> usize {
        self.users + self.daemons
    }

    pub fn reset_peak(&mut self) {
        self.peak = self.live();
    }

    fn count_like(&mut self, object: Obj<'_>) -> &mut usize {
        if IS_DAEMON.of(object) == 0 { &mut self.users } else { &mut self.daemons }
    }

    fn add(&mut self, object: Obj<'_>) {
        *self.count_like(object) += 1;
        self.started += 1;
        self.peak = self.peak.max(self.live());
    }
}

pub static CENSUS: Mutex<Census> = Mutex::new(Census { users: 0, daemons: 0, started: 0, peak: 0 });
static USER_THREAD_ENDED: Condvar = Condvar::new();

/// `None` unless the thread is alive.
pub fn peer_of(object: Obj<'_>) -> Option<Arc<Peer>> {
    let live = LIVE.read();
    live.get(object.get(&PEER_INDEX) as usize)?.clone()
}

/// The live threads, oldest first.
pub fn all(thread: &Thread) -> Vec<Handle> {
    BY_ID.lock().values().filter_map(|peer| peer.java_thread(thread)).map(|object| thread.handle(object)).collect()
}

pub fn peer_with_id(id: i64) -> Option<Arc<Peer>> {
    BY_ID.lock().get(&id).cloned()
}

pub fn name_of(object: Obj<'_>) -> String {
    object.reference(&THREAD_NAME).map(|name| name.text().to_string()).unwrap_or_default()
}

pub fn name_os_thread(thread: &Thread) {
    let name = thread.java_thread().map(name_of).unwrap_or_default() + "\0";
    // SAFETY: the name ends in a zero. The kernel keeps as much of it as fits.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Makes the current thread the one that runs `object`, which is alive from now on.
fn become_alive(thread: &mut Thread, object: Handle) {
    thread.set_java_thread(object);
    CENSUS.lock().add(object.get(thread));
    thread.peer().set_status(thread, Status::Runnable);
    BY_ID.lock().insert(object.get(thread).get(&THREAD_ID), Arc::clone(thread.peer()));
    let (mut live, index) = (LIVE.write(), thread.peer().index() as usize);
    if live.len() <= index {
        live.resize(index + 1, None);
    }
    live[index] = Some(Arc::clone(thread.peer()));
    object.get(thread).set(&PEER_INDEX, index as i64);
}

/// Gives a thread that Java did not start its object. Its constructor takes it for its own parent.
pub fn adopt(thread: &mut Thread, group: Handle, name: Option<Handle>, is_daemon: bool) -> JResult<Handle> {
    let constructor = if name.is_some() { &NEW_NAMED } else { &NEW_UNNAMED }.get(thread)?;
    let object = thread.new_instance(constructor.class())?;
    PRIORITY.set(object.get(thread), NORMAL_PRIORITY);
    thread.set_java_thread(object);
    thread.call(constructor, &[object.into(), group.into(), name.into()])?;
    IS_DAEMON.set(object.get(thread), is_daemon.into());
    become_alive(thread, object);
    Ok(object)
}

/// The same, for every thread but the first, which the class library adds to its group.
pub fn adopt_into_group(thread: &mut Thread, group: Handle, name: Option<Handle>, is_daemon: bool) -> JResult<()> {
    let object = adopt(thread, group, name, is_daemon)?;
    crate::release::launcher::add_to_group(thread, group, object).map(|()| rjit_jvmti::thread_starts(thread))
}

/// Reports a pending exception as uncaught, and lets the thread's object die.
pub fn end(thread: &mut Thread) {
    let Some(object) = thread.java_thread().map(|object| thread.handle(object)) else { return };
    if let Some(exception) = thread.take_exception() {
        let _ = DISPATCH_UNCAUGHT.call(thread, &[object.into(), exception.into()]);
    }
    if let Some(failure) = thread.take_exception() {
        let (class, name) = (failure.get(thread).class(), name_of(object.get(thread)));
        _ = writeln!(
            io::stderr(),
            "\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\""
        );
    }
    // `Thread.stop` may cut it short.
    for _ in 0..3 {
        if EXIT.call(thread, &[object.into()]).is_ok() {
            break;
        }
        thread.take_exception();
    }
    rjit_jvmti::thread_ends(thread);
    thread.synchronized(object, |thread| {
        thread.peer().set_status(thread, Status::Terminated);
        let mut live = LIVE.write();
        let entry = live.get_mut(thread.peer().index() as usize).and_then(Option::take);
        object.get(thread).set(&PEER_INDEX, 0);
        drop(live);
        BY_ID.lock().remove(&object.get(thread).get(&THREAD_ID));
        *CENSUS.lock().count_like(object.get(thread)) -= usize::from(entry.is_some());
        thread.notify(object, usize::MAX).expect("the lock is held");
    });
    USER_THREAD_ENDED.notify_all();
}

/// Waits until every thread that is alive, the current one aside, is a daemon.
pub fn wait_for_user_threads(thread: &mut Thread) {
    let own = thread.java_thread().is_some_and(|object| peer_of(object).is_some() && IS_DAEMON.of(object) == 0);
    thread.blocking(|| USER_THREAD_ENDED.wait_while(&mut CENSUS.lock(), |census| census.users > own.into()));
}

/// The room for Java frames that a thread gets when it asks for `wanted` bytes, or for 0.
pub fn stack_size(wanted: usize) -> usize {
    let size = if wanted == 0 {
        vm().options.stack_size.filter(|&size| size != 0).unwrap_or(DEFAULT_STACK_SIZE)
    } else {
        wanted
    };
    size.clamp(LEAST_STACK_SIZE, isize::MAX as usize / 2)
}

/// Runs `body` on a new OS thread with room for `stack_size` bytes of Java frames.
///
/// The standard library's threads each map a signal stack, which takes longer than all the rest.
pub fn spawn<Body: FnOnce() + Send + 'static>(stack_size: usize, body: Body) -> io::Result<()> {
    extern "C" fn run<Body: FnOnce()>(body: *mut c_void) -> *mut c_void {
        crate::crash::prepare_thread();
        // SAFETY: `spawn` gave this thread the box.
        (unsafe { Box::from_raw(body.cast::<Body>()) })();
        std::ptr::null_mut()
    }
    /// For thread-local storage and the frames below the first Java one.
    const BASE: usize = 32 << 10;
    let (mut attributes, mut id, body) = (MaybeUninit::uninit(), 0, Box::into_raw(Box::new(body)));
    // SAFETY: the attributes are initialized first, and the box goes either to the thread or back here.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setdetachstate(attributes.as_mut_ptr(), libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_size + NATIVE_STACK_RESERVE + BASE);
        let error = libc::pthread_create(&mut id, attributes.as_ptr(), run::<Body>, body.cast());
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        if error != 0 {
            drop(Box::from_raw(body));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

/// Attaches the calling OS thread for as long as `body` runs, and then ends its Java thread.
pub fn run_attached(stack_size: usize, body: impl FnOnce(&mut Thread) -> JResult<()>) -> io::Result<()> {
    let thread = Thread::attach(Peer::new(), stack_size)?;
    let _reported_below = body(thread);
    end(thread);
    // SAFETY: every Java call has returned, and the reference ends here.
    unsafe { thread.detach() };
    Ok(())
}

/// `Thread.start0`. It returns once the new thread is alive.
pub fn start(thread: &mut Thread, object: Handle) -> JResult<()> {
    start_with(thread, object, |thread, object| RUN.call(thread, &[object.into()]).map(drop))
}

/// The same, with `body` in place of the thread's `run` method.
pub fn start_with(
    thread: &mut Thread,
    object: Handle,
    body: impl FnOnce(&mut Thread, Handle) -> JResult<()> + Send + 'static,
) -> JResult<()> {
    let size = stack_size(STACK_SIZE.of(object.get(thread)).max(0) as usize);
    let shared = Global::new(object.get(thread));
    let (report_start, started) = mpsc::sync_channel(1);
    let run = move |thread: &mut Thread| {
        let object = thread.handle(shared.get(thread));
        drop(shared);
        become_alive(thread, object);
        let _ = report_start.send(());
        name_os_thread(thread);
        rjit_jvmti::thread_starts(thread);
        body(thread, object)
    };
    match thread.blocking(|| spawn(size, move || drop(run_attached(size, run))).is_ok() && started.recv().is_ok()) {
        true => Ok(()),
        false => Err(thread.throw_out_of_memory(
            "unable to create native thread: possibly out of memory or process/resource limits reached",
        )),
    }
}

//! A stack of interpreted and compiled frames moves between OS threads, through a collection and an
//! invalidation, and gives the right result.

use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rjit_heap::Cause;
use rjit_options::{Jdk, Options};
use rjit_vm::native::{Kernel, NativeCall, NativeCode};
use rjit_vm::stack::Frame;
use rjit_vm::stack::frozen::Pause;
use rjit_vm::thread::Peer;
use rjit_vm::{Class, Global, Hooks, JResult, Method, Thread, Vm, counters, vm};

static IS_MOVING: AtomicBool = AtomicBool::new(false);
static FROZEN: Mutex<Option<Global>> = Mutex::new(None);
/// For each pause, how many of its frames were compiled and how many interpreted.
static FRAMES: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

fn pause(thread: &mut Thread, _: NativeCall) -> JResult<u64> {
    if IS_MOVING.load(Relaxed) {
        let compiled = thread.frames().filter(|frame| matches!(frame, Frame::Compiled(_))).count();
        FRAMES.lock().unwrap().push((compiled, thread.frames().count() - compiled));
        let movable = thread.movable().expect("nothing pins the frames");
        let frozen = thread.freeze(movable, Pause::NativeReturns)?;
        *FROZEN.lock().unwrap() = Some(Global::new(frozen.get(thread)));
    }
    Ok(0)
}

struct OnlyPause;

impl Hooks for OnlyPause {
    fn jni_functions(&self) -> *const std::ffi::c_void {
        std::ptr::null()
    }

    fn bind_native(&self, _: &mut Thread, method: &'static Method) -> JResult<NativeCode> {
        assert_eq!(method.name(), b"pause");
        Ok(NativeCode::new(pause, 0, None))
    }

    fn replacement(&self, _: &'static Method) -> Option<NativeCode> {
        None
    }

    fn kernel(&self, _: &Method) -> Option<Kernel> {
        None
    }

    fn initializer_ran(&self, _: &mut Thread, _: &'static Class) -> JResult<()> {
        Ok(())
    }

    fn collected(&self, _: &rjit_heap::Collection, _: &rjit_heap::Statistics) {}

    fn out_of_memory(&self, _: &mut Thread, message: &str) {
        panic!("{message}");
    }
}

fn on_new_thread<R: Send>(body: impl FnOnce(&mut Thread) -> JResult<R> + Send) -> R {
    let run = || {
        let thread = Thread::attach(Peer::new(), 512 << 10).unwrap();
        let result = body(thread).expect("nothing is thrown");
        // SAFETY: the thread has no frames left, and is not used again.
        unsafe { thread.detach() };
        result
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}

#[test]
fn frames_resume_on_other_threads() {
    let (jdk, classes) = (Jdk::find().unwrap(), tempfile::tempdir().unwrap());
    let mut javac = Command::new(jdk.home.join("bin/javac"));
    assert!(javac.arg("-d").arg(classes.path()).arg("tests/Nomad.java").status().unwrap().success());
    let flags = ["-Xbatch", "-Xshare:off", "-XX:CompileOnly=Nomad::compiled", "-XX:-Inline", "Nomad"];
    Vm::create(Options::parse(flags.map(Into::into).into(), &|_| None).unwrap(), jdk, &OnlyPause).unwrap();

    let nomad = on_new_thread(|thread| {
        thread.load_core_classes()?;
        rjit_tiers::install(thread);
        let mut define = |name: &str| {
            let bytes = std::fs::read(classes.path().join(format!("{name}.class"))).unwrap();
            vm().boot_loader().define(thread, bytes.into(), &Default::default())
        };
        define("Nomad$Scale")?;
        define("Nomad$Doubling")?;
        let nomad = define("Nomad")?;
        nomad.initialize(thread).map(|()| nomad)
    });
    let method = |name: &str| nomad.declared_method(name.as_bytes(), b"()V").unwrap();
    let resume = |thread: &mut Thread, number| {
        let frozen = FROZEN.lock().unwrap().take().expect("the stack was frozen");
        thread.collect(Cause::Explicit);
        thread.thaw(frozen.handle(), number)
    };

    on_new_thread(|thread| {
        thread.call(method("warmUp"), &[])?;
        IS_MOVING.store(true, Relaxed);
        thread.call_movable(method("run"), &[])
    });
    on_new_thread(|thread| resume(thread, 2));
    let deoptimizations = counters::DEOPTIMIZATIONS.get();
    on_new_thread(|thread| thread.call(method("breakAssumption"), &[]).map(drop));
    let result = on_new_thread(|thread| {
        resume(thread, 3)?;
        Ok(nomad.mirror(thread).load_field(nomad.field_named("result").unwrap()))
    });

    assert_eq!(*FRAMES.lock().unwrap(), [(4, 6), (4, 6)]);
    assert_eq!(counters::DEOPTIMIZATIONS.get() - deoptimizations, 4);
    // The thread numbers, the doubled scale in four frames, and 0 + 1 + 2 + 3 from two arrays and the halves.
    assert_eq!(result, 3_200_000 + 4 * 2000 + 3 * 6);
}

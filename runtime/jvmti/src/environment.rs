//! `jvmtiEnv`, and the guard that a call from an agent passes.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use rjit_classfile::Bci;
use rjit_jni::{Entry, Env, Ref};
use rjit_vm::{Class, Global, Handle, Method, Obj, Thread, vm};

use crate::abi::{Error, Out, Outcome};
use crate::events::Kind;
use crate::tags::Tags;
use crate::{Phase, events};

/// It is never freed, since a thread may be in its callback when it is disposed of.
#[repr(C)]
pub struct Environment {
    functions: &'static [Entry],
    is_disposed: AtomicBool,
    pub capabilities: AtomicU64,
    pub storage: AtomicUsize,
    /// Neither lock is held across a safepoint.
    pub state: Mutex<State>,
    pub tags: Mutex<Tags>,
}

#[derive(Default)]
pub struct State {
    /// By [`Kind::index`].
    pub callbacks: Vec<usize>,
    /// The bits of the events that are enabled for all threads.
    pub events: u64,
    /// By `Thread.getId`.
    pub threads: HashMap<i64, PerThread>,
    /// By the method's address. Here and in the next, the mirror keeps the class loaded.
    pub breakpoints: HashMap<(u32, Bci), (&'static Method, Global)>,
    /// By the field's address, and whether writes are meant.
    pub watches: HashMap<(u32, bool), Global>,
}

#[derive(Default)]
pub struct PerThread {
    pub events: u64,
    pub storage: usize,
    /// The [heights](Thread::height) of the frames whose end is to be reported.
    pub pops: Vec<usize>,
}

impl State {
    /// The function to call for an event on the thread with this id, if it is enabled there.
    pub fn callback(&self, kind: Kind, thread: Option<i64>) -> Option<usize> {
        let own = || thread.and_then(|id| self.threads.get(&id)).map_or(0, |own| own.events);
        let is_enabled = self.events & kind.bit() != 0 || own() & kind.bit() != 0;
        self.callbacks.get(kind.index()).copied().filter(|&callback| is_enabled && callback != 0)
    }

    pub fn clear_breakpoints(&mut self, is_cleared: impl Fn(&Method) -> bool) {
        for ((_, bci), (method, _)) in self.breakpoints.extract_if(|_, (method, _)| is_cleared(method)) {
            method.remove_breakpoint(bci);
        }
    }
}

static ENVIRONMENTS: RwLock<Vec<&'static Environment>> = RwLock::new(Vec::new());

/// In order of creation.
pub fn environments() -> Vec<&'static Environment> {
    ENVIRONMENTS.read().clone()
}

/// The version that `GetVersionNumber` gives, whose major number is the JDK's release.
pub fn version() -> i32 {
    const INTERFACE: i32 = 0x3000_0000;
    INTERFACE | i32::from(vm().jdk.release) << 16
}

/// For `GetEnv`. `None` unless `wanted` is a version of JVMTI that this JDK has.
pub fn new_environment(wanted: i32) -> Option<*const c_void> {
    const INTERFACE_AND_MAJOR: i32 = 0x7fff_0000;
    (0x3001_0000..=version()).contains(&(wanted & INTERFACE_AND_MAJOR)).then(|| {
        events::listen();
        let (is_disposed, capabilities, storage, state, tags) = Default::default();
        let functions = &crate::functions::FUNCTIONS;
        let environment =
            Box::leak(Box::new(Environment { functions, is_disposed, capabilities, storage, state, tags }));
        ENVIRONMENTS.write().push(environment);
        std::ptr::from_ref(environment).cast()
    })
}

impl Environment {
    pub fn can(&self, capabilities: u64) -> bool {
        self.capabilities.load(Relaxed) & capabilities == capabilities
    }

    pub fn admit(&self, capabilities: u64) -> Outcome {
        Error::INVALID_ENVIRONMENT.unless(!self.is_disposed.load(Relaxed))?;
        Error::MUST_POSSESS_CAPABILITY.unless(self.can(capabilities))
    }

    pub fn dispose(&self) {
        self.is_disposed.store(true, Relaxed);
        ENVIRONMENTS.write().retain(|other| !std::ptr::eq(*other, self));
        std::mem::take(&mut *self.state.lock()).clear_breakpoints(|_| true);
        *self.tags.lock() = Tags::default();
    }

    /// Runs the body of a function that touches objects. A pending exception is put aside meanwhile.
    pub fn enter(&'static self, body: impl FnOnce(&mut Call) -> Outcome) -> Outcome {
        let unattached = if Phase::now() == Phase::OnLoad { Error::WRONG_PHASE } else { Error::UNATTACHED_THREAD };
        let jni = Env::current().ok_or(unattached)?;
        Error::WRONG_PHASE.unless(crate::threads::in_native().is_some())?;
        jni.run(|thread| {
            let (mark, earlier) = (thread.handle_mark(), thread.take_exception());
            let mut call = Call { thread, environment: self, results: Vec::new() };
            let outcome = body(&mut call);
            let Call { thread, results, .. } = call;
            thread.take_exception();
            earlier.map(|earlier| thread.throw_object(earlier));
            let results: Vec<_> = results.into_iter().map(|(out, it)| (out, it.get(thread).address())).collect();
            thread.release_handles(mark);
            for (out, address) in results {
                // SAFETY: no safepoint has passed since the address was read.
                out.set(Ref::new_local(thread, |_| unsafe { Obj::at(address) }))?;
            }
            outcome
        })
    }
}

/// A function in progress. Its handles end with it, but for its results, which become local references.
pub struct Call<'a> {
    pub thread: &'a mut Thread,
    pub environment: &'static Environment,
    results: Vec<(Out<Ref>, Handle)>,
}

impl Call<'_> {
    pub fn give(&mut self, out: Out<Ref>, object: impl Into<Option<Handle>>) -> Outcome {
        out.set(Ref::NULL)?;
        self.results.extend(object.into().map(|object| (out, object)));
        Ok(())
    }

    /// Gives what `find` reads from the heap.
    pub fn give_found(&mut self, out: Out<Ref>, find: impl FnOnce(&Thread) -> Option<Obj<'_>>) -> Outcome {
        self.give(out, find(self.thread).map(|object| self.thread.handle(object)))
    }

    pub fn give_class(&mut self, out: Out<Ref>, class: &Class) -> Outcome {
        self.give_found(out, |thread| Some(class.mirror(thread)))
    }

    pub fn give_all(&mut self, count: Out<i32>, out: Out<Out<Ref>>, objects: Vec<Handle>) -> Outcome {
        let array = Out::allocate(objects.len())?;
        count.set(objects.len() as i32).and_then(|()| out.set(array)).inspect_err(|_| array.free())?;
        objects.into_iter().enumerate().try_for_each(|(index, object)| self.give(array.at(index), object))
    }

    pub fn give_classes(
        &mut self,
        count: Out<i32>,
        out: Out<Out<Ref>>,
        classes: impl IntoIterator<Item = &'static Class>,
    ) -> Outcome {
        let mirrors = classes.into_iter().filter_map(|class| self.thread.rooted(class.mirror_root()));
        let mirrors = mirrors.map(|mirror| self.thread.handle(mirror)).collect();
        self.give_all(count, out, mirrors)
    }

    pub fn object(&self, object: Ref) -> Outcome<Handle> {
        object.handle(self.thread).ok_or(Error::INVALID_OBJECT)
    }

    /// An object of the class library's class with this name.
    pub fn instance(&self, object: Ref, class: &str, otherwise: Error) -> Outcome<Handle> {
        let is_instance = |it: &Handle| it.get(self.thread).class().ancestry().any(|above| above.is_boot_class(class));
        object.handle(self.thread).filter(is_instance).ok_or(otherwise)
    }

    pub fn class(&self, mirror: Ref) -> Outcome<&'static Class> {
        Ok(self.instance(mirror, "java/lang/Class", Error::INVALID_CLASS)?.get(self.thread).mirrored_class())
    }
}

/// Defines functions of the table, each with the capabilities that it needs. A body whose first parameter is `call`
/// runs in [`Environment::enter`]. Any other gets the environment, may run on any thread, and must not touch objects.
macro_rules! functions {
    () => {};
    ($(#[doc = $doc:literal])* $(#[needs($needs:expr)])? fn $name:ident $([$($generics:tt)*])?
        ($first:ident $(, $parameter:ident: $type:ty)* $(,)?) $body:block $($rest:tt)*) => {
        $(#[doc = $doc])*
        pub extern "C" fn $name $(<$($generics)*>)? (
            environment: &'static $crate::environment::Environment $(, $parameter: $type)*
        ) -> $crate::abi::Error {
            let run = || $crate::environment::functions!(@run $first $first environment $body);
            $crate::abi::Error::of(environment.admit(0 $(| $needs)?).and_then(|()| run()))
        }
        $crate::environment::functions!($($rest)*);
    };
    (@run call $call:ident $environment:ident $body:block) => { $environment.enter(|$call| $body) };
    (@run $other:ident $name:ident $environment:ident $body:block) => {{
        let $name = $environment;
        $body
    }};
}
pub(crate) use functions;

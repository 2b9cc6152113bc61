//! Calling agents back. Every parameter of every callback travels as one integer word, so one call serves them all.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rjit_jni::{Env, Ref};
use rjit_vm::agent::{self, Agents, Event, Transformed};
use rjit_vm::class::define::Definition;
use rjit_vm::stack::JavaFrame;
use rjit_vm::{Class, Handle, Loader, Thread, Value, metadata};

use self::Argument::{Object, Word};
use crate::abi::{Location, MethodId};
use crate::environment::{Environment, State, environments};
use crate::{Phase, capabilities, class_files, tags, threads};

macro_rules! kinds {
    ($($name:ident $number:literal $($needs:ident)?,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($name = $number,)* }

        impl Kind {
            /// The event with this number, and the capability that it needs.
            pub fn numbered(number: i32) -> Option<(Self, u64)> {
                match number {
                    $($number => Some((Self::$name, 0 $(| capabilities::$needs)?)),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    VmInit 50, VmDeath 51, ThreadStart 52, ThreadEnd 53, ClassFile 54, ClassLoad 55, ClassPrepare 56, VmStart 57,
    Exception 58 EXCEPTIONS, ExceptionCatch 59 EXCEPTIONS, Step 60 STEPS, FramePop 61 FRAME_POPS,
    Breakpoint 62 BREAKPOINTS, FieldRead 63 FIELD_READS, FieldWrite 64 FIELD_WRITES, Entry 65 ENTRIES, Exit 66 EXITS,
    NativeBind 67 NATIVE_BINDS, CodeLoad 68 COMPILED_METHODS, CodeUnload 69 COMPILED_METHODS,
    GeneratedCode 70 COMPILED_METHODS, DumpRequest 71,
    Wait 73 MONITOR_EVENTS, Waited 74 MONITOR_EVENTS, Contend 75 MONITOR_EVENTS, Entered 76 MONITOR_EVENTS,
    Exhaustion 80 EXHAUSTION, CollectionStart 81 COLLECTIONS, CollectionEnd 82 COLLECTIONS, Free 83 FREES,
    VmAllocation 84 VM_ALLOCATIONS, SampledAllocation 86 SAMPLED_ALLOCATIONS,
    VirtualStart 87 VIRTUAL_THREADS, VirtualEnd 88 VIRTUAL_THREADS,
}

static EVER_ENABLED: AtomicU64 = AtomicU64::new(0);

impl Kind {
    /// Its place in `jvmtiEventCallbacks`.
    pub fn index(self) -> usize {
        self as usize - Self::VmInit as usize
    }

    pub fn bit(self) -> u64 {
        1 << self.index()
    }

    /// Whether it cannot be enabled for single threads.
    pub fn is_global(self) -> bool {
        use Kind::*;
        matches!(self, VmInit | VmStart | VmDeath | ThreadStart | VirtualStart | DumpRequest)
    }

    /// Spares the events that nobody wants the locks.
    fn was_ever_enabled(self) -> bool {
        EVER_ENABLED.load(Relaxed) & self.bit() != 0
    }

    pub fn note_enabled(self) {
        EVER_ENABLED.fetch_or(self.bit(), Relaxed);
    }

    pub fn is_in_season(self) -> bool {
        use Kind::*;
        let is_early = matches!(self, VmStart | ClassFile | ClassLoad | ClassPrepare | ThreadStart | ThreadEnd);
        Phase::now() == Phase::Live || is_early && Phase::now() == Phase::Start
    }
}

#[derive(Clone, Copy)]
pub enum Argument {
    Word(u64),
    Object(Option<Handle>),
}

impl From<Value> for Argument {
    /// As a `jvalue`.
    fn from(value: Value) -> Self {
        match value {
            Value::Object(object) => Object(object),
            Value::Void => Word(0),
            Value::Int(value) => Word(value as u64),
            Value::Long(value) => Word(value as u64),
            Value::Float(value) => Word(value.to_bits().into()),
            Value::Double(value) => Word(value.to_bits()),
        }
    }
}

/// Calls a callback with the environment and these words. The thread counts as stopped, or else the world is.
pub fn call(callback: usize, environment: &Environment, words: &[u64]) {
    type Callback = extern "C" fn(&Environment, u64, u64, u64, u64, u64, u64, u64, u64, u64);
    let [a, b, c, d, e, f, g, h, i] = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
    // SAFETY: the words follow the event's parameters, and the convention lets a function ignore further ones.
    (unsafe { std::mem::transmute::<usize, Callback>(callback) })(environment, a, b, c, d, e, f, g, h, i);
}

/// Runs code of an agent with local references of its own. An exception that it leaves is dropped, and an earlier one stays.
pub fn in_local_frame<R>(thread: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> R {
    thread.scope(|thread| {
        let earlier = thread.take_exception();
        let floor = thread.handle_mark();
        let outer = std::mem::replace(&mut thread.native_handles, floor);
        let result = body(thread);
        thread.native_handles = outer;
        thread.take_exception();
        earlier.map(|earlier| thread.throw_object(earlier));
        result
    })
}

/// Calls a callback whose first parameters are the two environments.
pub fn call_with_jni(thread: &mut Thread, callback: usize, environment: &Environment, arguments: &[Argument]) {
    in_local_frame(thread, |thread| {
        let jni = Env::current().map_or(0, |jni| jni.address() as u64);
        let word = |argument: &Argument| match *argument {
            Word(word) => word,
            Object(object) => Ref::new_local(thread, |thread| Some(object?.get(thread))).bits(),
        };
        let words: Vec<u64> = [jni].into_iter().chain(arguments.iter().map(word)).collect();
        thread.blocking(|| call(callback, environment, &words));
    });
}

/// Posts an event to the environments that have enabled it and for which `cares` holds. Most name the thread first.
fn post_if(thread: &mut Thread, kind: Kind, arguments: &[Argument], mut cares: impl FnMut(&mut State) -> bool) {
    if !kind.was_ever_enabled() {
        return;
    }
    let id = threads::current_id(thread);
    let names_thread = !matches!(kind, Kind::VmStart | Kind::VmDeath);
    for environment in environments() {
        let mut state = environment.state.lock();
        let callback = cares(&mut state).then(|| state.callback(kind, id)).flatten();
        drop(state);
        if let Some(callback) = callback.filter(|_| kind.is_in_season() && (id.is_some() || !names_thread)) {
            thread.scope(|thread| {
                let own = names_thread.then(|| Object(thread.java_thread().map(|object| thread.handle(object))));
                let arguments: Vec<_> = own.into_iter().chain(arguments.iter().copied()).collect();
                call_with_jni(thread, callback, environment, &arguments);
            });
        }
    }
}

pub fn post(thread: &mut Thread, kind: Kind, arguments: &[Argument]) {
    post_if(thread, kind, arguments, |_| true);
}

fn location(frame: impl Into<Option<JavaFrame>>) -> [Argument; 2] {
    frame.into().map(Location::from).map_or([Word(0); 2], |it| [Word(it.method.0), Word(it.index as u64)])
}

fn mirror(thread: &Thread, class: &Class) -> Argument {
    Object(Some(thread.handle(class.mirror(thread))))
}

/// The newest frame ends. Those who asked to be told of that are, if there is something to tell.
fn pop_frame(thread: &mut Thread, arguments: Option<[Argument; 2]>) {
    let Some(id) = threads::current_id(thread) else { return };
    let has_pops = |it: &&Environment| it.state.lock().threads.get(&id).is_some_and(|own| !own.pops.is_empty());
    if !environments().iter().any(has_pops) {
        return;
    }
    let (height, mut has_changed) = (thread.height(), false);
    post_if(thread, Kind::FramePop, arguments.as_ref().map_or(&[], |it| it), |state| {
        let asked = state.threads.get_mut(&id).map(|own| own.pops.extract_if(.., |&mut it| it >= height).min());
        has_changed |= asked.flatten().is_some();
        asked.flatten() == Some(height) && arguments.is_some()
    });
    if has_changed {
        threads::refresh(thread);
    }
}

struct Listener;

/// Makes the VM report its events from now on.
pub fn listen() {
    rjit_vm::class::prepared::stop();
    agent::install(&Listener);
}

impl Agents for Listener {
    fn notify(&self, thread: &mut Thread, event: Event) {
        thread.scope(|thread| match event {
            // The first classes have no mirrors yet.
            Event::ClassLoaded(_) | Event::ClassLinked(_) if Phase::now() < Phase::Start => {}
            Event::ClassLoaded(class) => post(thread, Kind::ClassLoad, &[mirror(thread, class)]),
            Event::ClassLinked(class) => post(thread, Kind::ClassPrepare, &[mirror(thread, class)]),
            _ if threads::is_in_transit(thread) => {}
            Event::Step(at) => post(thread, Kind::Step, &location(at)),
            Event::Breakpoint(at) => post_if(thread, Kind::Breakpoint, &location(at), |state| {
                state.breakpoints.contains_key(&(at.method.address(), at.bci))
            }),
            Event::Entry(method) => post(thread, Kind::Entry, &[Word(MethodId::of(method).0)]),
            Event::Exit(method, result) => {
                let [method, has_thrown] = [Word(MethodId::of(method).0), Word(result.is_none().into())];
                post(thread, Kind::Exit, &[method, has_thrown, result.unwrap_or(Value::Void).into()]);
                pop_frame(thread, Some([method, has_thrown]));
            }
            Event::Dropped => pop_frame(thread, None),
            Event::Field { at, field, object, value } => {
                let ([method, index], key) = (location(at), (metadata::address_of(field), value.is_some()));
                let (letter, class) = (Word(field.descriptor()[0].into()), mirror(thread, field.class()));
                let new_value = value.unwrap_or(Value::Void).into();
                let arguments = [method, index, class, Object(object), Word(key.0.into()), letter, new_value];
                let kind = if value.is_some() { Kind::FieldWrite } else { Kind::FieldRead };
                post_if(thread, kind, &arguments, |state| state.watches.contains_key(&key));
            }
            Event::Throw(at, exception) => {
                let catcher = location(in_local_frame(thread, |thread| thread.catcher_of(exception)));
                post(thread, Kind::Exception, &[&location(at)[..], &[Object(Some(exception))], &catcher].concat());
            }
            Event::Catch(at, exception) => {
                post(thread, Kind::ExceptionCatch, &[&location(at)[..], &[Object(Some(exception))]].concat());
            }
            Event::Contending(object) => post(thread, Kind::Contend, &[Object(Some(object))]),
            Event::Entered(object) => post(thread, Kind::Entered, &[Object(Some(object))]),
            Event::Waiting(object, millis) => post(thread, Kind::Wait, &[Object(Some(object)), Word(millis as u64)]),
            Event::Waited(object, is_late) => post(thread, Kind::Waited, &[Object(Some(object)), Word(is_late.into())]),
        });
    }

    fn transform(
        &self,
        thread: &mut Thread,
        loader: &'static Loader,
        how: &Definition,
        bytes: Box<[u8]>,
    ) -> Transformed {
        class_files::on_load(thread, loader, how, bytes)
    }

    fn collecting(&self, has_ended: bool) {
        post_bare(if has_ended { Kind::CollectionEnd } else { Kind::CollectionStart });
        if has_ended {
            tags::collected();
        }
    }
}

/// Posts an event that has no parameter but the environment.
fn post_bare(kind: Kind) {
    for environment in environments().into_iter().filter(|_| kind.is_in_season()) {
        let callback = environment.state.lock().callback(kind, None);
        callback.inspect(|&callback| call(callback, environment, &[]));
    }
}

/// The user has asked for a thread dump.
pub fn request_dumps(thread: &mut Thread) {
    in_local_frame(thread, |thread| thread.blocking(|| post_bare(Kind::DumpRequest)));
}

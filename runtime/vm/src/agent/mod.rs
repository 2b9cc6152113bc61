//! What the core offers to agents: events, a say in each class file, and a debugger's hold on frames.
//!
//! Without an agent, each event costs one test of [`agents`] on a path that is slow anyway. A debugger must
//! [announce itself](enable_debugging) before any Java runs, since it changes how methods are translated and compiled.

mod breakpoints;
pub mod frames;
pub mod watch;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub(crate) use breakpoints::Breakpoints;

use crate::class::define::Definition;
use crate::code::{self, CompiledCode};
use crate::stack::JavaFrame;
use crate::thread::safepoint::World;
use crate::{Class, Field, Handle, Loader, Method, Thread, Value, vm};

/// Something that the current thread has done, or is about to do.
#[derive(Clone, Copy)]
pub enum Event {
    ClassLoaded(&'static Class),
    ClassLinked(&'static Class),
    Step(JavaFrame),
    Breakpoint(JavaFrame),
    Entry(&'static Method),
    /// With the result, unless an exception ends the method.
    Exit(&'static Method, Option<Value>),
    /// The frame is dropped without returning or throwing.
    Dropped,
    /// A read, or with a value a write.
    Field {
        at: JavaFrame,
        field: &'static Field,
        object: Option<Handle>,
        value: Option<Value>,
    },
    Throw(JavaFrame, Handle),
    Catch(JavaFrame, Handle),
    Contending(Handle),
    Entered(Handle),
    /// With the timeout in milliseconds.
    Waiting(Handle, i64),
    /// With whether the time ran out.
    Waited(Handle, bool),
}

/// A class file that has passed the agents.
pub struct Transformed {
    pub bytes: Box<[u8]>,
    /// Where a retransformation starts from, if not from `bytes`.
    pub base: Option<Box<[u8]>>,
}

pub trait Agents: Sync {
    /// May run Java. A pending exception stays.
    fn notify(&self, thread: &mut Thread, event: Event);

    fn transform(
        &self,
        thread: &mut Thread,
        loader: &'static Loader,
        how: &Definition,
        bytes: Box<[u8]>,
    ) -> Transformed;

    /// A collection begins or ends. The world is stopped.
    fn collecting(&self, has_ended: bool);
}

static AGENTS: OnceLock<&'static dyn Agents> = OnceLock::new();
static IS_DEBUGGED: AtomicBool = AtomicBool::new(false);
static TRACKS_METHODS: AtomicBool = AtomicBool::new(false);
static WATCHES_OBJECT_CONSTRUCTOR: AtomicBool = AtomicBool::new(false);
static ALTERATIONS: AtomicU32 = AtomicU32::new(0);

pub fn install(agents: &'static dyn Agents) {
    AGENTS.get_or_init(|| agents);
}

#[inline]
pub(crate) fn agents() -> Option<&'static dyn Agents> {
    AGENTS.get().copied()
}

/// Whether any agent has asked for an environment.
#[inline]
pub fn is_listening() -> bool {
    agents().is_some()
}

#[inline]
pub(crate) fn notify(thread: &mut Thread, event: Event) {
    if let Some(agents) = agents() {
        agents.notify(thread, event);
    }
}

/// No Java may have run yet.
pub fn enable_debugging() {
    IS_DEBUGGED.store(true, Relaxed);
    track_methods();
    watch_object_constructor();
}

/// Whether each bytecode has a probe, each assigned local stays readable, and only the interpreter throws.
#[inline]
pub fn is_debugged() -> bool {
    IS_DEBUGGED.load(Relaxed)
}

/// Makes later code list every method that it rests on. Code that does not goes at the first alteration.
pub fn track_methods() {
    TRACKS_METHODS.store(true, Relaxed);
}

pub fn tracks_methods() -> bool {
    TRACKS_METHODS.load(Relaxed)
}

pub(crate) fn watch_object_constructor() {
    WATCHES_OBJECT_CONSTRUCTOR.store(true, Relaxed);
}

/// Whether the interpreter must call `Object.<init>`, which it otherwise knows to be empty.
#[inline(always)]
pub(crate) fn watches_object_constructor() -> bool {
    WATCHES_OBJECT_CONSTRUCTOR.load(Relaxed)
}

/// Counts redefinitions and new breakpoints. A compilation during which it changes is out of date.
pub fn alterations() -> u32 {
    ALTERATIONS.load(Relaxed)
}

/// Invalidates the code that may have compiled in any of these methods.
pub(crate) fn invalidate(world: &mut World, methods: &[&'static Method]) {
    ALTERATIONS.fetch_add(1, Relaxed);
    let addresses: hashbrown::HashSet<u32> = methods.iter().map(|method| method.address()).collect();
    let is_affected = |code: &CompiledCode| {
        !code.lists_all_methods || code.methods.iter().any(|method| addresses.contains(&method.address()))
    };
    vm().tiers().inspect(|tiers| tiers.methods_altered(&is_affected));
    code::invalidate_stopped(world, is_affected);
}

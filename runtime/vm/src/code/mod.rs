//! Installed machine code: its life from installation to being freed, and its calls into the runtime.
//!
//! Code is *current* while calls may enter it. *Retired* code takes no new calls, but frames that run
//! it go on. *Invalid* code rests on something that is no longer true, so its frames deoptimize too.
//! A collection frees code that is not current once no frame runs it.

pub(crate) mod deoptimize;
mod heap;
pub(crate) mod helpers;
mod packed;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32};

use parking_lot::Mutex;
use rjit_heap::{Root, RootKind};

pub use heap::CodeHeap;
pub use packed::PackedFrames;

use crate::stack::Frame;
use crate::thread::safepoint::World;
use crate::{Class, Method, Obj, Thread, metadata, vm};

/// A compiled method with its tables bound to this process.
pub struct CompiledCode {
    pub method: &'static Method,
    /// For on-stack replacement: the loop header at which it is entered.
    pub loop_entry: Option<u16>,
    /// The tier policy's own name for this code.
    pub id: u32,
    /// Filled through [`CodeHeap::write`]; the entry is its start.
    pub block: Range<usize>,
    pub frames: PackedFrames,
    pub methods: Box<[&'static Method]>,
    /// Whether `methods` ends with every method that the compiler looked at, as an agent needs.
    pub lists_all_methods: bool,
    /// Every class that the code or its tables name. When one is unloaded, the code goes too.
    pub classes: Box<[&'static Class]>,
    /// From [`CompiledCode::root_for`].
    pub objects: Box<[Root]>,
    pub state: CodeState,
}

#[derive(Default)]
pub struct CodeState {
    is_retired: AtomicBool,
    is_invalid: AtomicBool,
    /// A weak reference to the object that frozen frames of this code hold, since no sweep can find those.
    keeper: OnceLock<Root>,
    /// The last sweep that found a frame of this code.
    seen_in_sweep: AtomicU32,
    lost_bets: Mutex<Vec<rjit_abi::frames::Trap>>,
    /// Answers that would otherwise take a search for each frame that freezes.
    takes_locks: OnceLock<bool>,
    names_unloadable_classes: OnceLock<bool>,
}

static INSTALLED: Mutex<Vec<&'static CompiledCode>> = Mutex::new(Vec::new());
static INVALIDATIONS: AtomicU32 = AtomicU32::new(0);

/// It changes only at safepoints.
#[inline]
pub(crate) fn invalidations() -> u32 {
    INVALIDATIONS.load(Relaxed)
}

impl CompiledCode {
    /// A slot for an object constant of code that does or does not name an unloadable class.
    pub fn root_for(object: Obj<'_>, names_unloadable_class: bool) -> Root {
        Root::new(object.address(), if names_unloadable_class { RootKind::Owned } else { RootKind::Strong })
    }

    /// Makes the code known to stack walks. Unless it is for a loop, calls enter it from now on, and the
    /// method's earlier code is retired. The reference is valid until `Tiers::code_freed` names it.
    pub fn install(self, _running: &Thread) -> &'static CompiledCode {
        let code = metadata::allocate(self);
        CodeHeap::get().expect("the block came from the heap").set_owner(&code.block, Some(code));
        let mut installed = INSTALLED.lock();
        installed.push(code);
        code.unloadable_classes().for_each(|class| class.add_code(code));
        if code.loop_entry.is_none() {
            code.method.compiled_code().inspect(|earlier| earlier.state.is_retired.store(true, Relaxed));
            code.method.set_compiled_code(Some(code));
        }
        code
    }

    #[inline]
    pub fn containing(address: usize) -> Option<&'static CompiledCode> {
        // A call that never returns may be the last instruction.
        CodeHeap::owner_of(address - 1)
    }

    pub fn address(&self) -> usize {
        self.block.start
    }

    /// The site of the call that returns to `address`.
    #[inline]
    pub(crate) fn site_at(&'static self, address: usize) -> Option<&'static rjit_abi::frames::Site> {
        // Walks meet the same calls again and again. A hint is checked, so a stale one does no harm.
        static HINTS: [AtomicU16; 8192] = [const { AtomicU16::new(0) }; _];
        let (hint, offset) = (&HINTS[address / 2 % HINTS.len()], (address - self.address()) as u32);
        let sites = &self.frames.sites;
        sites.get(usize::from(hint.load(Relaxed))).filter(|site| site.return_offset == offset).or_else(|| {
            let index = sites.binary_search_by_key(&offset, |site| site.return_offset).ok()?;
            hint.store(index as u16, Relaxed);
            Some(&sites[index])
        })
    }

    pub fn is_current(&self) -> bool {
        !self.state.is_retired.load(Acquire)
    }

    pub(crate) fn is_invalid(&self) -> bool {
        self.state.is_invalid.load(Relaxed)
    }

    #[inline]
    pub(crate) fn keeper_root(&self) -> Root {
        *self.state.keeper.get_or_init(|| Root::new(0, RootKind::Weak))
    }

    /// Stops new calls from entering. Returns whether the code was current until now.
    pub fn retire(&self) -> bool {
        let _installing = INSTALLED.lock();
        let was_current = !self.state.is_retired.swap(true, AcqRel);
        if was_current && self.loop_entry.is_none() {
            self.method.set_compiled_code(None);
        }
        was_current
    }

    pub(crate) fn unloadable_classes(&self) -> impl Iterator<Item = &'static Class> {
        let holders = self.methods.iter().chain([&self.method]).map(|method| method.class());
        holders.chain(self.classes.iter().copied()).filter(|class| class.is_unloadable())
    }

    #[inline]
    pub(crate) fn names_unloadable_classes(&self) -> bool {
        *self.state.names_unloadable_classes.get_or_init(|| self.unloadable_classes().next().is_some())
    }

    #[inline]
    pub(crate) fn takes_locks(&self) -> bool {
        *self.state.takes_locks.get_or_init(|| self.frames.scopes.iter().any(|scope| scope.locks != 0))
    }
}

impl Thread {
    /// Makes the compiled frame that called the running helper continue in the interpreter.
    pub fn deoptimize_calling_frame(&mut self) {
        self.calling_frame().patch(self);
    }

    /// Retires the code whose [`CompiledCode::id`] is among `ids`, and deoptimizes its frames on every
    /// thread. Ids, unlike references, stay meaningful across the safepoint that this is.
    pub fn invalidate(&mut self, ids: &[u32]) {
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        self.stop_the_world(|_, world| invalidate_stopped(world, |code| ids.binary_search(&code.id).is_ok()));
    }
}

pub(crate) fn invalidate_stopped(world: &mut World, is_named: impl Fn(&CompiledCode) -> bool) {
    INVALIDATIONS.fetch_add(1, Relaxed);
    let named: Vec<_> = INSTALLED.lock().iter().copied().filter(|code| is_named(code)).collect();
    for code in named {
        code.state.is_invalid.store(true, Relaxed);
        code.retire();
    }
    for thread in world.threads() {
        let frames = thread.frames().filter_map(|frame| match frame {
            Frame::Compiled(frame) if is_named(frame.code) => Some(frame),
            _ => None,
        });
        frames.collect::<Vec<_>>().into_iter().for_each(|frame| frame.patch(thread));
    }
}

pub(crate) fn sweep_retired(world: &mut World) {
    if INSTALLED.lock().iter().any(|code| !code.is_current()) {
        sweep(world, &|_| false);
    }
}

/// Frees retired code that no frame runs, and all code that names a class for which `is_dead` holds.
pub(crate) fn sweep(world: &mut World, is_dead: &dyn Fn(&Class) -> bool) {
    static SWEEPS: AtomicU32 = AtomicU32::new(1);
    let sweep = SWEEPS.fetch_add(1, Relaxed);
    for thread in world.threads() {
        for frame in thread.frames() {
            if let Frame::Compiled(frame) = frame {
                frame.code.state.seen_in_sweep.store(sweep, Relaxed);
            }
        }
    }
    let is_unused = |code: &mut &CompiledCode| {
        let is_spent = !code.is_current() && code.state.keeper.get().is_none_or(|keeper| keeper.peek() == 0);
        code.state.seen_in_sweep.load(Relaxed) != sweep && (is_spent || code.unloadable_classes().any(is_dead))
    };
    let unused: Vec<_> = INSTALLED.lock().extract_if(.., is_unused).collect();
    for code in unused {
        code.retire();
        vm().tiers().inspect(|tiers| tiers.code_freed(code));
        code.unloadable_classes().for_each(|class| class.remove_code(code));
        code.objects.iter().chain(code.state.keeper.get()).for_each(|root| root.free());
        CodeHeap::get().expect("the block came from the heap").free(code.block.clone());
        // SAFETY: no frame, method, class or table of the tier policy names the code any more.
        unsafe { metadata::free(code) };
    }
}

//! Joins the compiler to the runtime.
//!
//! - Deciding: `settings`, `policy`, `queue` and the `ledger` that they share.
//! - Compiling: the `worker` thread answers the compiler through `view`. Its `session` records each `fact`
//!   that the code relies on, and reads profiles as `observations`.
//! - Running: `install` binds code to this process and to the `leaves`, and registers its `assumptions`.
//! - `cache` keeps code and profiles for later runs. `report` tells what happened, also to an [`observer`].

mod assumptions;
mod cache;
mod fact;
mod install;
mod leaves;
mod ledger;
mod observations;
pub mod observer;
mod policy;
mod queue;
mod report;
mod session;
mod settings;
mod view;
mod worker;

use parking_lot::{Condvar, Mutex};
use rjit_abi::frames::Trap;
use rjit_classfile::Bci;
use rjit_vm::code::CompiledCode;
use rjit_vm::{Class, Handle, Method, Thread, Tiers, vm};

pub use ledger::Target;
pub use worker::{COMPILER_STACK_SIZE, COMPILER_THREAD};

use crate::cache::Cache;
use crate::ledger::Ledger;
use crate::report::Reporter;
use crate::settings::Settings;

struct Tiering {
    settings: Settings,
    ledger: Mutex<Ledger>,
    /// Both go with the ledger's lock.
    has_work: Condvar,
    has_finished: Condvar,
    cache: Option<Cache>,
    reporter: Reporter,
}

/// Turns compilation on, unless the options say otherwise. Call it before any class is loaded.
pub fn install(thread: &mut Thread) {
    let Some(settings) = Settings::new(&vm().options) else { return };
    let tiering = Box::leak(Box::new(Tiering {
        ledger: Mutex::default(),
        has_work: Condvar::new(),
        has_finished: Condvar::new(),
        cache: Cache::open(&settings),
        reporter: Reporter::new(vm().options.print_compilation, vm().options.perf_map),
        settings,
    }));
    vm().set_tiers(*observer::TIERING.get_or_init(|| tiering));
    rjit_vm::lookahead::start(thread);
}

impl Tiers for Tiering {
    fn first_budget(&self) -> i32 {
        self.settings.first_budget
    }

    fn first_call(&'static self, thread: &mut Thread, method: &'static Method) {
        if self.settings.is_eager && method.compiled_code().is_none() {
            self.request(thread, Target::entry(method), true);
        }
    }

    fn before_translation(&self, thread: &mut Thread, method: &'static Method) {
        self.on_first_use(thread, method);
    }

    fn budget_spent(
        &'static self,
        thread: &mut Thread,
        method: &'static Method,
        in_loop: Option<Bci>,
    ) -> Option<&'static CompiledCode> {
        self.on_budget_spent(thread, method, in_loop)
    }

    fn compiled_budget_spent(&'static self, thread: &mut Thread, method: &'static Method) {
        self.on_compiled_budget_spent(thread, method);
    }

    fn trapped(&'static self, thread: &mut Thread, code: &'static CompiledCode, trap: Trap) {
        self.reporter.trapped(code, trap);
        match trap.reason {
            rjit_abi::frames::Reason::Threw if rjit_vm::agent::is_debugged() => self.on_debugged_catch(code),
            _ => self.on_trap(thread, code),
        }
    }

    fn class_defined(&self, class: &'static Class) {
        self.cache.as_ref().inspect(|cache| cache.class_defined(class));
    }

    fn class_linked(&self, thread: &mut Thread, class: &'static Class) {
        let broken = self.ledger.lock().assumptions.broken_by(class);
        if !broken.is_empty() {
            self.invalidate(thread, &broken, "a new class");
            self.ledger.lock().assumptions.settle(class, &broken);
        }
    }

    fn call_site_changed(&self, thread: &mut Thread, site: Handle) {
        let mut ledger = self.ledger.lock();
        let broken = ledger.assumptions.relying_on_call_site(thread, site);
        if broken.is_empty() {
            return;
        }
        let is_broken = |id: u32| broken.contains(&id);
        let targets: Vec<_> =
            ledger.all_current().filter(|it| is_broken(it.code.id)).map(|it| Target::of(it.code)).collect();
        for target in targets {
            let history = ledger.history(target);
            history.call_site_changes = history.call_site_changes.saturating_add(1);
        }
        drop(ledger);
        self.invalidate(thread, &broken, "a call site changed");
        self.ledger.lock().assumptions.forget_code(is_broken);
    }

    fn classes_unloading(&self, is_dead: &dyn Fn(&Class) -> bool) {
        self.ledger.lock().forget_classes(is_dead);
        self.cache.as_ref().inspect(|cache| cache.forget_classes(is_dead));
    }

    fn barrier_changing(&self) {
        self.expect_retirement(|_| true, "the collector needs the snapshot barrier");
        self.cache.as_ref().inspect(|cache| cache.forget_versions());
    }

    fn methods_altered(&self, is_affected: &dyn Fn(&CompiledCode) -> bool) {
        self.expect_retirement(is_affected, "an agent changed a method");
    }

    fn code_freed(&self, code: &'static CompiledCode) {
        observer::OBSERVER.get().inspect(|observer| observer.freed(code));
        self.ledger.lock().forget_code(code);
    }

    fn method_being_compiled(&self) -> Option<&'static Method> {
        worker::method_being_compiled()
    }

    fn is_behind(&self) -> bool {
        let ledger = self.ledger.lock();
        ledger.compiler_threads != 0 && ledger.queue.len() != 0
    }

    fn remembers(&self, thread: &Thread) -> bool {
        // A sandbox must not rest on a hash that hostile code could forge.
        self.cache.is_some() && !thread.has_security_manager()
    }

    fn recall(&self, key: u64) -> Option<Vec<u8>> {
        self.cache.as_ref()?.recall(key)
    }

    fn remember(&self, key: u64, bytes: &[u8]) {
        self.cache.as_ref().inspect(|cache| cache.remember(key, bytes));
    }

    fn before_exit(&self, thread: &mut Thread) {
        rjit_vm::lookahead::save(thread);
        thread.blocking(|| self.cache.as_ref().inspect(|cache| cache.close()));
    }
}

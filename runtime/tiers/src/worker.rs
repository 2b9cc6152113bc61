//! The compiler threads. They start when there is enough to do, and never run Java.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::time::{Duration, Instant};

use rjit_jit::{Compiled, Compiler, Error, Feature, MethodId, Request, Tier};
use rjit_vm::code::PackedFrames;
use rjit_vm::thread::{Peer, placement};
use rjit_vm::{Thread, counters};

use crate::Tiering;
use crate::assumptions::Assumption;
use crate::cache::Neighbours;
use crate::install::{Refusal, Unit};
use crate::ledger::{Ceiling, Target};
use crate::session::{Findings, Session};

/// The compiler recurses over inlined calls and dominator trees.
pub const COMPILER_STACK_SIZE: usize = 32 << 20;
pub const COMPILER_THREAD: &str = "rjit compiler";
/// After this long without work, the compiler's buffers are freed and the cache is saved.
const IDLE_TIME: Duration = Duration::from_secs(2);
/// A thread costs megabytes, which a short program would not earn back. One starts for each so many targets.
const TASKS_PER_THREAD: usize = 24;
/// The length of the queue from which the compiler counts as behind.
const BACKLOG: usize = 4;
/// After this many lost bets a target is compiled without bets, and after twice as many not at all.
const MAX_LOST_BETS: u8 = 20;
/// After this many invalidations by call sites, a target reads them at run time.
const MAX_CALL_SITE_CHANGES: u8 = 4;

thread_local! {
    static COMPILING: Cell<Option<Target>> = const { Cell::new(None) };
}

/// The method that the calling thread is compiling. A panic meanwhile is caught, and leaves it interpreted.
pub fn method_being_compiled() -> Option<&'static rjit_vm::Method> {
    COMPILING.get().map(|target| target.method)
}

pub(crate) fn catching_panics<T>(target: Target, compile: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    COMPILING.set(Some(target));
    let outcome = catch_unwind(AssertUnwindSafe(compile));
    COMPILING.set(None);
    outcome.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Internal(message.unwrap_or("it panicked").into()))
    })
}

impl Tiering {
    /// Queues `target`. Under `-Xbatch` it also waits for the result.
    pub(crate) fn request(&'static self, thread: &mut Thread, target: Target, is_urgent: bool) {
        let mut ledger = self.ledger.lock();
        ledger.queue.push(target);
        let is_needed = match ledger.compiler_threads {
            0 => is_urgent || self.settings.is_blocking || ledger.queue.len() >= TASKS_PER_THREAD,
            running => ledger.queue.len() > running * TASKS_PER_THREAD && running < self.settings.max_threads(),
        };
        if is_needed {
            let processor = placement::current();
            let work = move || {
                placement::leave(processor);
                self.work();
            };
            let builder = std::thread::Builder::new().name(COMPILER_THREAD.into()).stack_size(COMPILER_STACK_SIZE);
            // Without a thread the program goes on in the interpreter, and the next request tries again.
            ledger.compiler_threads += usize::from(builder.spawn(work).is_ok());
        }
        drop(ledger);
        self.has_work.notify_one();
        if self.settings.is_blocking {
            let is_pending =
                |ledger: &mut crate::ledger::Ledger| ledger.compiler_threads != 0 && ledger.queue.contains(target);
            thread.blocking(|| self.has_finished.wait_while(&mut self.ledger.lock(), is_pending));
        }
    }

    fn work(&self) {
        let Ok(thread) = Thread::attach(Peer::new(), COMPILER_STACK_SIZE / 2) else {
            self.ledger.lock().compiler_threads -= 1;
            self.has_finished.notify_all();
            return;
        };
        let (mut compiler, mut neighbours) = (None, None);
        loop {
            thread.scope(|thread| self.borrow_for_arrivals(thread, &mut neighbours));
            // Taking a target and holding its class must not be parted by a collection.
            let next = self.ledger.lock().queue.start();
            let Some(target) = next else {
                self.wait_for_work(thread, || (compiler, neighbours) = (None, None));
                continue;
            };
            thread.scope(|thread| {
                target.method.class().hold(thread);
                self.compile(thread, &mut compiler, target);
                self.ledger.lock().queue.finish(target);
            });
            self.has_finished.notify_all();
            thread.blocking(|| self.cache.as_ref().inspect(|cache| cache.save_if_due()));
        }
    }

    /// While the compiler is behind, code that other programs compiled bridges the wait.
    fn borrow_for_arrivals(&self, thread: &mut Thread, neighbours: &mut Option<Neighbours>) {
        let mut ledger = self.ledger.lock();
        let Some(cache) = self.cache.as_ref().filter(|_| ledger.queue.len() >= BACKLOG) else {
            return drop(ledger.queue.take_arrivals());
        };
        let mut arrivals = ledger.queue.take_arrivals();
        arrivals.retain(|&target| ledger.known_history(target).is_none_or(|history| history.lost_bets == 0));
        drop(ledger);
        arrivals.iter().for_each(|target| target.method.class().hold(thread));
        let neighbours = thread.blocking(|| neighbours.get_or_insert_with(|| cache.neighbours()));
        for target in arrivals {
            cache.borrow(self, thread, neighbours, target);
            thread.poll();
        }
    }

    fn wait_for_work(&self, thread: &mut Thread, free_buffers: impl FnOnce()) {
        static FIRST_REST: Once = Once::new();
        let is_idle = |ledger: &mut crate::ledger::Ledger| ledger.queue.len() == 0;
        if thread.blocking(|| self.has_work.wait_while_for(&mut self.ledger.lock(), is_idle, IDLE_TIME).timed_out()) {
            free_buffers();
            // A server has started up by now, and may never exit.
            FIRST_REST.call_once(|| rjit_vm::lookahead::save(thread));
            thread.blocking(|| {
                self.cache.as_ref().inspect(|cache| cache.save());
                self.has_work.wait_while(&mut self.ledger.lock(), is_idle);
            });
        }
    }

    fn compile(&self, thread: &mut Thread, compiler: &mut Option<Compiler>, target: Target) {
        let mut ledger = self.ledger.lock();
        let Some(tier) = self.tier_to_compile(&ledger, target) else { return };
        let replaced_rank = ledger.current(target).map_or(0, |current| current.rank);
        let history = ledger.history(target);
        let number = self.reporter.next_number();
        if history.lost_bets >= 2 * MAX_LOST_BETS || !crate::settings::allows(number, target.method) {
            history.ceiling = Ceiling::Interpreter;
            return;
        }
        let mut options = self.settings.compiler_options();
        if history.lost_bets >= MAX_LOST_BETS {
            for feature in [Feature::PruneBranches, Feature::UseTypeProfile, Feature::Inline] {
                options.disabled.insert(feature);
            }
        }
        let folds_call_sites = history.call_site_changes < MAX_CALL_SITE_CHANGES;
        // Classes load in much the same order in every run, so their number tells how far the program has got.
        let rank = (counters::CLASSES_LOADED.get() as u32).max(replaced_rank.max(history.outworn_rank) + 1);
        drop(ledger);

        let (started, alterations) = (Instant::now(), rjit_vm::agent::alterations());
        let mut request = Request { method: MethodId(0), osr_bci: target.loop_entry, tier, options };
        let (mut outcome, mut findings) = self.run_compiler(thread, compiler, target, &request, folds_call_sites);
        if matches!(outcome, Err(Error::TooLarge(_))) {
            request.options.disabled.insert(Feature::Inline);
            (outcome, findings) = self.run_compiler(thread, compiler, target, &request, folds_call_sites);
        }
        counters::COMPILATION_MICROS.add(started.elapsed().as_micros() as u64);
        if let Some(observer) = crate::observer::OBSERVER.get() {
            observer.compiled(target, tier, started.elapsed(), outcome.as_ref().map(|_| findings.explanation()));
        }
        match outcome {
            // The collector changed its barrier meanwhile, or an agent a method. The target is asked for again if it stays hot.
            Ok(_) if request.options.snapshot_barrier != rjit_vm::gc::needs_snapshot_barrier() => {}
            Ok(_) if alterations != rjit_vm::agent::alterations() => {}
            Ok(compiled) => {
                self.reporter.compiled(number, target, tier, &compiled, started.elapsed());
                self.deliver(thread, target, tier, rank, compiled, findings);
            }
            Err(error) => self.give_up(number, target, tier, &error),
        }
    }

    fn run_compiler(
        &self,
        thread: &mut Thread,
        compiler: &mut Option<Compiler>,
        target: Target,
        request: &Request,
        folds_call_sites: bool,
    ) -> (Result<Compiled, Error>, Findings) {
        let session = Session::begin(thread, target.method, self.cache.as_ref(), folds_call_sites);
        let outcome = catching_panics(target, || {
            // A compiler that panics is dropped, as its buffers may be in any state.
            let mut own = compiler.take().map_or_else(Compiler::new, Ok)?;
            let outcome = own.compile(&session, request);
            *compiler = Some(own);
            outcome
        });
        (outcome, session.finish())
    }

    fn deliver(
        &self,
        thread: &mut Thread,
        target: Target,
        tier: Tier,
        rank: u32,
        mut compiled: Compiled,
        mut findings: Findings,
    ) {
        let frames = PackedFrames::pack(&std::mem::take(&mut compiled.frames));
        let entry = self
            .cache
            .as_ref()
            .filter(|_| !findings.bindings.has_altered_methods())
            .map(|cache| cache.prepare(thread, target, tier, &compiled, &frames, &findings));
        let bindings = std::mem::take(&mut findings.bindings);
        let assumptions = findings.facts.iter().filter_map(|&fact| Assumption::behind(&bindings.fact(fact))).collect();
        let outcome = self.install(thread, target, Unit { tier, rank, compiled, frames, bindings, assumptions });
        match outcome {
            Ok(()) => {
                counters::COMPILATIONS.add(1);
                counters::LOOP_COMPILATIONS.add(target.loop_entry.is_some().into());
                // A frame in the interpreter looks for loop code only when its budget runs out.
                target.loop_entry.and(target.method.profile()).inspect(|profile| profile.set_budget(0));
            }
            Err(Refusal::CodeHeapIsFull) => {
                self.ledger.lock().history(target).ceiling = Ceiling::Interpreter;
                return self.reporter.code_heap_is_full();
            }
            Err(Refusal::AssumptionBroke) => {
                let mut ledger = self.ledger.lock();
                let history = ledger.history(target);
                history.lost_bets = history.lost_bets.saturating_add(1);
                return;
            }
            Err(Refusal::Outdone) => {}
        }
        if let Some((cache, entry)) = self.cache.as_ref().zip(entry) {
            thread.blocking(|| cache.add(target, entry, rank));
        }
    }

    fn give_up(&self, number: u32, target: Target, tier: Tier, error: &Error) {
        self.reporter.skipped(number, target, tier, error);
        if matches!(error, Error::Internal(_) | Error::Malformed(_)) {
            counters::COMPILATION_FAILURES.add(1);
            if rjit_vm::vm().options.abort_on_compilation_failure {
                rjit_vm::fatal(format_args!("cannot compile {}: {error}", target.method));
            }
        }
        let is_tier_to_blame = tier == Tier::Optimizing && matches!(error, Error::Internal(_) | Error::TooLarge(_));
        self.ledger.lock().history(target).ceiling =
            if is_tier_to_blame { Ceiling::Quick } else { Ceiling::Interpreter };
    }
}

//! The options, as the policy and the compiler need them.

use std::path::Path;

use rjit_classfile::mutf8;
use rjit_jit::{Feature, Features, Tier};
use rjit_options::{Launch, Mode, Options};
use rjit_vm::{Method, vm};

use crate::ledger::Ceiling;

pub struct Settings {
    pub ceiling: Ceiling,
    /// `-Xcomp`
    pub is_eager: bool,
    pub is_blocking: bool,
    pub first_budget: i32,
    /// In [heat](crate::queue::heat).
    pub quick_threshold: u32,
    pub optimizing_threshold: u32,
    /// In back edges.
    pub loop_threshold: u32,
    /// Code is compiled again after this many traps. A few are cheaper than a compilation.
    pub traps_to_recompile: u32,
    /// The name under which the program's code is cached, unless the cache is off.
    pub cached_program: Option<String>,
    disabled: Features,
    max_threads: std::sync::OnceLock<usize>,
}

impl Settings {
    /// `None` if nothing is to be compiled.
    pub fn new(options: &Options) -> Option<Self> {
        let ceiling = match options.tiered_stop_at_level {
            _ if options.mode == Mode::Interpreted => return None,
            0 => return None,
            1..4 => Ceiling::Quick,
            _ => Ceiling::Optimizing,
        };
        let mut disabled = Features::default();
        let is_disabled = |feature: &&Feature| options.disabled_passes.iter().any(|name| name == feature.name());
        Feature::ALL.iter().filter(is_disabled).for_each(|&feature| disabled.insert(feature));
        // A debugger must find every object, and every lock, in its place.
        let removing = [
            Feature::DoEscapeAnalysis,
            Feature::EliminateAllocations,
            Feature::EliminateAutoBox,
            Feature::EliminateLocks,
        ];
        removing.into_iter().filter(|_| rjit_vm::agent::is_debugged()).for_each(|feature| disabled.insert(feature));
        let is_eager = options.mode == Mode::Compiled;
        // `-Xcomp` is for testing the compiler, so it also reaches the later steps sooner.
        let scale = options.compile_threshold_scaling.max(0.0) * if is_eager { 0.1 } else { 1.0 };
        let [quick_threshold, optimizing_threshold, loop_threshold] =
            [options.quick_threshold, options.optimizing_threshold, options.loop_threshold]
                .map(|it| (f64::from(it) * scale) as u32);
        Some(Self {
            ceiling,
            is_eager,
            is_blocking: is_eager || !options.background_compilation,
            first_budget: quick_threshold.min(optimizing_threshold).clamp(1, 127) as i32,
            quick_threshold,
            optimizing_threshold,
            loop_threshold,
            traps_to_recompile: if is_eager { 1 } else { 4 },
            cached_program: may_cache(options).then(|| program_name(options)),
            disabled,
            max_threads: Default::default(),
        })
    }

    /// Half of the processors, since the program has work to do too.
    pub fn max_threads(&self) -> usize {
        const MOST: usize = 4;
        let options = &vm().options;
        let processors = || std::thread::available_parallelism().map_or(1, usize::from);
        let default = || (options.active_processors.map_or_else(processors, |count| count as usize) / 2).clamp(1, MOST);
        *self.max_threads.get_or_init(|| options.compiler_threads.map_or_else(default, |count| count as usize))
    }

    pub fn top_tier(&self) -> Tier {
        if self.ceiling == Ceiling::Optimizing { Tier::Optimizing } else { Tier::Quick }
    }

    pub fn compiler_options(&self) -> rjit_jit::Options {
        let options = &vm().options;
        rjit_jit::Options {
            reference_shift: rjit_heap::shift() as u8,
            disabled: self.disabled,
            snapshot_barrier: rjit_vm::gc::needs_snapshot_barrier(),
            // The stress mode tests that form of division on every processor.
            slow_long_division: rjit_jit::has_slow_long_division() || options.stress_deopt,
            stress_deopt: options.stress_deopt,
            verify: options.verify_ir,
            print_ir: options.print_ir,
            print_assembly: options.print_assembly,
            print_inlining: options.print_inlining,
        }
    }
}

/// Whether the options let compilation `number` be made.
pub fn allows(number: u32, method: &Method) -> bool {
    let options = &vm().options;
    (options.compile_start..options.compile_stop.unwrap_or(u32::MAX)).contains(&number)
        && options.may_compile(&mutf8::to_str(method.class().name()), &mutf8::to_str(method.name()))
}

pub fn forbids_inlining(method: &Method) -> bool {
    let options = &vm().options;
    let mut filters = [&options.dont_inline, &options.compile_exclude].into_iter().filter(|filter| !filter.is_empty());
    filters.any(|filter| filter.matches(&mutf8::to_str(method.class().name()), &mutf8::to_str(method.name())))
}

/// Whoever watches or steers single compilations wants them to happen.
fn may_cache(options: &Options) -> bool {
    let filters = [&options.compile_only, &options.compile_exclude, &options.dont_inline];
    options.share
        && filters.iter().all(|filter| filter.is_empty())
        && (options.compile_start, options.compile_stop) == (0, None)
        && !(options.print_ir || options.print_assembly || options.print_inlining)
}

/// It only groups what is likely to be wanted together, so it leaves out folders, which may move.
fn program_name(options: &Options) -> String {
    let file_name = |path| Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
    match &options.launch {
        Launch::Class(name) | Launch::Module(name) => name.to_string_lossy().into_owned(),
        Launch::Jar(path) => file_name(path),
        Launch::Source => "source files".into(),
        _ => "the launcher".into(),
    }
}

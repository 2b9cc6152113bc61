//! What the command line asked for, as plain data. Sizes are in bytes.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::log::Log;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Launch {
    Class(OsString),
    Jar(OsString),
    /// `module` or `module/class`.
    Module(OsString),
    /// Runs the JDK's source launcher. The file is the first of the program's arguments.
    Source,
    Version(Stream),
    ListModules,
    DescribeModule(OsString),
    /// Booting the module system does the validating.
    ValidateModules,
    /// This and the following need no VM, so the launcher does them itself.
    Help(Stream),
    /// Nothing was named: the help, as a failure.
    Nothing,
    /// `--full-version` and `-Xinternalversion`.
    FullVersion(Stream),
    CacheInfo,
    CacheClear,
    MakeHome(OsString),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// `-Xint`
    Interpreted,
    #[default]
    Mixed,
    /// `-Xcomp`
    Compiled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Collector {
    #[default]
    Adaptive,
    Serial,
    Parallel,
    Concurrent,
}

/// Which classes are verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    None,
    /// All but the boot loader's.
    #[default]
    Remote,
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// The default outside the boot loader.
    pub user: bool,
    pub system: bool,
    /// Dotted names in command-line order, so that the last match wins. The unnamed package is `""`.
    pub classes: Vec<(String, bool)>,
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether a class with this dotted name starts with its assertions enabled.
    pub fn enabled_for(&self, class: &str, is_boot: bool) -> bool {
        let find = |rules: &[(String, bool)], name: &str| rules.iter().rfind(|rule| rule.0 == name).map(|rule| rule.1);
        let mut packages = class.rmatch_indices('.').map(|(dot, _)| &class[..dot]);
        find(&self.classes, class)
            .or_else(|| packages.find_map(|package| find(&self.packages, package)))
            .or_else(|| find(&self.packages, "").filter(|_| !class.contains('.')))
            .unwrap_or(if is_boot { self.system } else { self.user })
    }
}

/// A native library that watches or changes the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    /// A path, or else a name such as `jdwp`.
    pub library: OsString,
    pub is_path: bool,
    pub options: Option<OsString>,
}

/// Patterns such as `java.util.*::get*`, where `*` matches any text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MethodFilter(pub(crate) Vec<String>);

impl MethodFilter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The class's name may have dots or slashes.
    pub fn matches(&self, class: &str, method: &str) -> bool {
        let name = || format!("{}::{method}", class.replace('/', "."));
        self.0.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(&name()))
    }

    /// Adds `a.B::m`, `a/B.m`, `a.B m` or `a.B`. A descriptor after the method is ignored.
    pub(crate) fn add(&mut self, pattern: &str) {
        let pattern = pattern.split('(').next().unwrap_or_default().trim();
        let old_style = || pattern.rsplit_once('.').filter(|_| pattern.contains('/') || pattern.ends_with(".*"));
        let parts = pattern.split_once("::").or_else(|| pattern.split_once([' ', ','])).or_else(old_style);
        let (class, method) = parts.unwrap_or((pattern, "*"));
        self.0.push(format!("{}::{method}", class.replace('/', ".")));
    }
}

/// Declares the options, each with its default unless that is its type's.
macro_rules! options {
    ($($(#[$doc:meta])* $field:ident: $type:ty $(= $default:expr)?,)*) => {
        #[derive(Clone, Debug)]
        pub struct Options { $($(#[$doc])* pub $field: $type,)* }

        impl Default for Options {
            fn default() -> Self {
                Self { $($field: options!(@default $($default)?),)* }
            }
        }
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
}

options! {
    launch: Launch = Launch::Nothing,
    /// The program's arguments.
    arguments: Vec<OsString>,
    /// The VM's own, for `RuntimeMXBean.getInputArguments`.
    vm_arguments: Vec<OsString>,
    /// System properties with distinct keys. They override the VM's defaults. The launcher's own are among them:
    /// `java.class.path`, `sun.java.command`, `sun.java.launcher`, `jdk.module.*`, `jdk.boot.class.path.append`
    /// and `sun.nio.MaxDirectMemorySize`.
    properties: Vec<(OsString, OsString)>,
    /// Lines for standard error, such as `Picked up JAVA_TOOL_OPTIONS`. The launcher prints them.
    notices: Vec<String>,
    /// The `-XX` settings that were given, by name.
    given: Vec<&'static str>,
    /// Those that were changed after launch.
    changed: Vec<&'static str>,
    /// Print the version, then launch.
    show_version: Option<Stream>,
    /// The whole `-XshowSettings...` argument, for `LauncherHelper.showSettings`.
    show_settings: Option<String>,
    /// Load the main class, but do not run it.
    dry_run: bool,
    print_flags: bool,
    report: Option<PathBuf>,

    boot_append: Vec<PathBuf>,
    /// Each module with one of its `--patch-module` entries.
    patches: Vec<(String, PathBuf)>,
    assertions: Assertions,
    verification: Verification,
    enable_preview: bool,

    max_heap: Option<usize>,
    initial_heap: Option<usize>,
    young_size: Option<usize>,
    /// The memory to assume in place of the machine's or container's.
    max_ram: Option<usize>,
    /// The share of that memory which is the default `max_heap`.
    max_ram_percentage: f64 = 25.0,
    max_metaspace: Option<usize>,
    max_direct_memory: Option<usize>,
    stack_size: Option<usize>,
    collector: Collector,
    max_tenuring: Option<u32>,
    pretenure_size: Option<usize>,
    region_size: Option<usize>,
    gc_threads: Option<u32>,
    pause_goal_millis: Option<u32>,
    soft_millis_per_mb: Option<u32>,
    min_free_ratio: u32,
    max_free_ratio: u32 = 100,
    deduplicate_strings: bool,
    disable_explicit_gc: bool,
    class_unloading: bool = true,
    exit_on_out_of_memory: bool,
    heap_dump_on_out_of_memory: bool,
    heap_dump_path: String,
    use_perf_data: bool = true,
    disable_attach: bool,
    agents: Vec<Agent>,
    dynamic_agents: bool = true,
    crash_on_out_of_memory: bool,
    stress_gc: bool,
    verify_heap: bool,

    active_processors: Option<u32>,
    container_support: bool = true,
    /// `-Xrs`: leave SIGINT, SIGTERM, SIGHUP and SIGQUIT alone.
    reduce_signals: bool,
    biased_locking: bool = true,
    on_out_of_memory: Vec<String>,
    finalization: bool = true,
    restrict_contended: bool = true,
    direct_linking: bool = true,
    prints_warnings: bool = true,
    /// 0 for no limit.
    max_stack_trace_depth: usize = 1024,
    stack_traces: bool = true,
    show_hidden_frames: bool,
    helpful_null_pointers: bool = true,

    mode: Mode,
    /// False under `-Xbatch`.
    background_compilation: bool = true,
    tiered_stop_at_level: u32 = 4,
    /// Calls before each tier, where eight back edges count as a call, and back edges before a loop is entered.
    quick_threshold: u32 = 800,
    optimizing_threshold: u32 = 800,
    loop_threshold: u32 = 20000,
    compile_threshold_scaling: f64 = 1.0,
    compiler_threads: Option<u32>,
    max_code_size: Option<usize>,
    reuses_code_room: bool = true,
    /// Whether compiled code is kept between runs.
    share: bool = true,
    /// The compiler's features and passes that were switched off, by name.
    disabled_passes: Vec<String>,
    compile_only: MethodFilter,
    compile_exclude: MethodFilter,
    dont_inline: MethodFilter,
    /// Only compilations numbered in `compile_start..compile_stop` are made.
    compile_start: u32,
    compile_stop: Option<u32>,
    print_compilation: bool,
    print_inlining: bool,
    print_ir: bool,
    print_assembly: bool,
    verify_ir: bool,
    perf_map: bool,
    stress_deopt: bool,
    abort_on_compilation_failure: bool,
    /// Print the VM's counters to standard error at exit.
    print_counters: bool,
    log: Log,
}

impl Options {
    pub fn property(&self, key: &str) -> Option<&OsStr> {
        self.properties.iter().find(|(known, _)| known == key).map(|(_, value)| &**value)
    }

    pub(crate) fn set_property(&mut self, key: impl Into<OsString>, value: impl Into<OsString>) {
        let (key, value) = (key.into(), value.into());
        match self.properties.iter_mut().find(|(known, _)| *known == key) {
            Some(property) => property.1 = value,
            None => self.properties.push((key, value)),
        }
    }

    /// Whether `-XX:CompileOnly` and `-XX:CompileCommand` let this method be compiled.
    pub fn may_compile(&self, class: &str, method: &str) -> bool {
        (self.compile_only.is_empty() || self.compile_only.matches(class, method))
            && !self.compile_exclude.matches(class, method)
    }
}

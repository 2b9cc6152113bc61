//! The table of `-XX` settings. HotSpot's others, listed in `hotspot_settings.txt`, only tune HotSpot.

use crate::error::{UsageError, closest};
use crate::options::{Collector, Options, Verification};
use crate::value::Value;

/// One name a line. A switch has `+` before it.
const HOTSPOT_SETTINGS: &str = include_str!("hotspot_settings.txt");
/// Those that may be changed while the VM runs.
const WRITABLE: [&str; 4] = ["HeapDumpOnOutOfMemoryError", "HeapDumpPath", "MinHeapFreeRatio", "MaxHeapFreeRatio"];
const IMPROPER: &str = "Improperly specified";
const NO_FLIGHT_RECORDER: &str = "rjit: there is no Flight Recorder; for a profile, use --report FILE.html";

pub(crate) struct Setting {
    pub name: &'static str,
    /// Empty for a switch, which is set to `+` or `-`.
    pub placeholder: &'static str,
    pub help: &'static str,
    set: fn(&mut Options, &str) -> Result<(), String>,
    show: fn(&Options) -> String,
}

const fn placeholder_of<T: Value>(_field: fn(&Options) -> &T) -> &'static str {
    T::PLACEHOLDER
}

/// A row sets a field, chooses a collector, switches a pass, or does something of its own.
macro_rules! setting {
    ($name:literal collector $collector:ident $help:literal) => {
        setting!($name "" $help, |o, sign| {
            if sign == "+" {
                o.collector = Collector::$collector;
            }
            Ok(())
        }, |o| (o.collector == Collector::$collector).show())
    };
    ($name:literal pass $help:literal) => {
        setting!($name "" $help, |o, sign| {
            o.disabled_passes.retain(|pass| pass != $name);
            o.disabled_passes.extend((sign == "-").then(|| $name.into()));
            Ok(())
        }, |o| (!o.disabled_passes.iter().any(|pass| pass == $name)).show())
    };
    ($name:literal $($field:ident).+ $help:literal) => {
        Setting {
            name: $name,
            placeholder: placeholder_of(|o| &o.$($field).+),
            help: $help,
            set: |o, text| Value::parse(text).map(|value| o.$($field).+ = value),
            show: |o| o.$($field).+.show(),
        }
    };
    ($name:literal $placeholder:literal $help:literal, $set:expr, $show:expr) => {
        Setting { name: $name, placeholder: $placeholder, help: $help, set: $set, show: $show }
    };
}

#[rustfmt::skip]
pub(crate) static SETTINGS: &[(&str, &[Setting])] = &[
    ("Memory", &[
        setting!("MaxHeapSize"              max_heap               "The same as -Xmx."),
        setting!("InitialHeapSize"          initial_heap           "The same as -Xms."),
        setting!("MaxNewSize"               young_size             "The same as -Xmn."),
        setting!("MaxRAM"                   max_ram                "The memory to assume in place of the machine's."),
        setting!("MaxRAMPercentage"         max_ram_percentage     "The share of memory that is the default -Xmx."),
        setting!("MaxMetaspaceSize"         max_metaspace          "The limit on class metadata."),
        setting!("MaxDirectMemorySize"      max_direct_memory      "The limit on direct buffers. By default, -Xmx."),
        setting!("UseSerialGC"              collector Serial       "Collect in pauses, on one thread."),
        setting!("UseParallelGC"            collector Parallel     "Collect in pauses, on several threads."),
        setting!("UseG1GC"                  collector Concurrent   "Mark the old generation beside the program."),
        setting!("UseZGC"                   collector Concurrent   "The same as UseG1GC."),
        setting!("UseShenandoahGC"          collector Concurrent   "The same as UseG1GC."),
        setting!("UseConcMarkSweepGC"       collector Concurrent   "The same as UseG1GC."),
        setting!("ParallelGCThreads"        gc_threads             "The most threads that work in a collection."),
        setting!("MaxGCPauseMillis"         pause_goal_millis      "The pause that the collector aims to stay under."),
        setting!("MaxTenuringThreshold"     max_tenuring           "The most collections that an object stays young for."),
        setting!("PretenureSizeThreshold"   pretenure_size         "Objects this large start in the old generation."),
        setting!("G1HeapRegionSize"         region_size            "The size of a region. Objects of half that size never move."),
        setting!("SoftRefLRUPolicyMSPerMB"  soft_millis_per_mb     "How long an unused soft reference lasts for each free MB."),
        setting!("MinHeapFreeRatio" "PERCENT" "The least of the old generation to leave free when it is collected. By default 0.",
            |o, text| percentage(u32::parse(text)?.into()).map(|ratio| o.min_free_ratio = ratio), |o| o.min_free_ratio.show()),
        setting!("MaxHeapFreeRatio" "PERCENT" "The most. By default 100.",
            |o, text| percentage(u32::parse(text)?.into()).map(|ratio| o.max_free_ratio = ratio), |o| o.max_free_ratio.show()),
        setting!("UseStringDeduplication"   deduplicate_strings    "Make old strings with equal contents share their bytes."),
        setting!("DisableExplicitGC"        disable_explicit_gc    "Ignore System.gc()."),
        setting!("ClassUnloading"           class_unloading        "Free the classes of unreachable loaders."),
        setting!("HeapDumpOnOutOfMemoryError" heap_dump_on_out_of_memory "Write an HPROF file when memory first runs out."),
        setting!("HeapDumpPath"             heap_dump_path         "That file, or its folder. %p stands for the process id."),
        setting!("ExitOnOutOfMemoryError"   exit_on_out_of_memory  "Exit with status 3 when memory runs out."),
        setting!("CrashOnOutOfMemoryError"  crash_on_out_of_memory "Abort when memory runs out."),
        setting!("OnOutOfMemoryError" "COMMANDS" "Shell commands, separated by semicolons, to run when memory first runs out. %p is the process id.",
            |o, text| {
                o.on_out_of_memory.extend(text.split([';', '\n']).map(str::trim).filter(|it| !it.is_empty()).map(String::from));
                Ok(())
            },
            |o| o.on_out_of_memory.join("; ")),
        setting!("PrintGC"                  log.gc                 "The same as -Xlog:gc."),
    ]),
    ("Runtime", &[
        setting!("ThreadStackSize" "KB" "The same as -Xss, in kilobytes.",
            |o, text| set_stack_size(o, <usize as Value>::parse(text)?.saturating_mul(1024)),
            |o| (o.stack_size.unwrap_or(1 << 20) / 1024).show()),
        setting!("ActiveProcessorCount" "N" "The processors to assume in place of the machine's, unless it is 0.",
            |o, text| <Option<u32>>::parse(text).map(|count| o.active_processors = count.filter(|&count| count > 0)),
            |o| o.active_processors.show()),
        setting!("UseContainerSupport"      container_support      "Obey the cgroup's limit on memory. Its processor quota always counts."),
        setting!("ReduceSignalUsage"        reduce_signals         "The same as -Xrs."),
        setting!("UseBiasedLocking"         biased_locking         "Let one thread lock an object without atomic instructions."),
        setting!("RestrictContended"        restrict_contended     "Obey @Contended only in the JDK's own classes."),
        setting!("UseDirectLinking"         direct_linking         "Link lambdas, concatenation and records without java.lang.invoke."),
        setting!("MaxJavaStackTraceDepth"   max_stack_trace_depth  "The most frames in a stack trace, or 0 for all."),
        setting!("StackTraceInThrowable"    stack_traces           "Record stack traces in exceptions."),
        setting!("ShowHiddenFrames"         show_hidden_frames     "Show the frames of lambdas and method handles."),
        setting!("ShowCodeDetailsInExceptionMessages" helpful_null_pointers "Say what was null in a NullPointerException."),
        setting!("BytecodeVerificationRemote" "" "Verify classes outside the boot loader.",
            |o, sign| {
                o.verification = if sign == "+" { Verification::Remote } else { Verification::None };
                Ok(())
            },
            |o| (o.verification != Verification::None).show()),
    ]),
    ("Compiler", &[
        setting!("TieredStopAtLevel"        tiered_stop_at_level   "0 interprets, 1-3 add the quick tier, 4 the optimizing tier."),
        setting!("BackgroundCompilation"    background_compilation "Keep running while a method is compiled."),
        setting!("Tier3InvocationThreshold" quick_threshold        "The calls after which a method gets quick code."),
        setting!("Tier4InvocationThreshold" optimizing_threshold   "The calls after which a method is optimized."),
        setting!("Tier4BackEdgeThreshold"   loop_threshold         "The iterations after which a running loop is optimized."),
        Setting { placeholder: "FACTOR", ..setting!("CompileThresholdScaling" compile_threshold_scaling "A factor for those three, up to 100.") },
        setting!("CICompilerCount"          compiler_threads       "The most compiler threads; by default half the processors, up to 4."),
        setting!("ReservedCodeCacheSize" "SIZE" "The limit on compiled code. By default 256m, and up to 2g counts as that.",
            |o, text| {
                let size = Some(Value::parse(text)?).filter(|&size: &usize| size <= 2 << 30);
                size.map(|size| o.max_code_size = Some(size)).ok_or(format!("Invalid ReservedCodeCacheSize={text}: the most is 2g"))
            },
            |o| o.max_code_size.show()),
        setting!("UseCodeCacheFlushing"     reuses_code_room       "Reuse the room of discarded code. Switch it off under qemu-x86_64, which would run the old code."),
        setting!("CompileOnly" "PATTERNS" "Compile only these methods, such as java.util.*::get*,Main::run.",
            |o, text| {
                text.split(',').for_each(|pattern| o.compile_only.add(pattern));
                Ok(())
            },
            |o| o.compile_only.0.join(",")),
        setting!("CompileCommand" "COMMAND,PATTERN" "Obeys compileonly, exclude and dontinline, and accepts the rest.",
            compile_command, |_| String::new()),
        setting!("Inline"                   pass "Inline calls."),
        setting!("PruneBranches"            pass "Leave out paths that the profile never saw."),
        setting!("UseTypeProfile"           pass "Bet on the classes that the profile saw."),
        setting!("UseCHA"                   pass "Bet that a method stays without overrides."),
        setting!("InlineIntrinsics"         pass "Replace well-known methods with special code."),
        setting!("UseValueNumbering"        pass "Remove repeated computations and checks."),
        setting!("EliminateLoads"           pass "Remove loads whose value is known."),
        setting!("EliminateStores"          pass "Remove stores that are overwritten unseen."),
        setting!("EliminateDeadCode"        pass "Remove work whose result is unused."),
        setting!("DoEscapeAnalysis"         pass "Find objects that stay within a compiled method."),
        setting!("EliminateAllocations"     pass "Keep the fields of those objects in registers."),
        setting!("EliminateAutoBox"         pass "Remove the boxing of primitives."),
        setting!("EliminateLocks"           pass "Remove unshared and nested locks, and merge adjacent ones."),
        setting!("CoarsenLocks"             pass "Merge adjacent locks."),
        setting!("ThreadJumps"              pass "Skip a branch on the paths that already decide it."),
        setting!("ConvertBranches"          pass "Turn small branches into conditional moves."),
        setting!("MergeBounds"              pass "Test a lower and an upper bound with one branch."),
        setting!("PeelLoops"                pass "Copy the first iteration of a loop whose checks cannot be moved out."),
        setting!("RotateLoops"              pass "Move the test of a loop to its end."),
        setting!("HoistInvariants"          pass "Move invariant work out of loops."),
        setting!("RangeCheckElimination"    pass "Remove bounds checks from counted loops."),
        setting!("CollapseLoops"            pass "Replace a loop that only counts by its result."),
        setting!("CarryStores"              pass "Keep what a loop stores and reads back in a register."),
        setting!("UseReciprocals"           pass "Multiply where a loop divides by an invariant."),
        setting!("UseCountedLoopSafepoints" pass "Poll for safepoints once in a strip of iterations."),
        setting!("UseSuperWord"             pass "Vectorize loops."),
        setting!("DisablePasses" "NAMES" "Switch off these compiler features or passes.",
            |o, text| {
                o.disabled_passes.extend(text.split(',').map(String::from));
                Ok(())
            },
            |o| o.disabled_passes.join(",")),
    ]),
    ("Diagnostics", &[
        setting!("PrintWarnings"            prints_warnings        "Warn of options that have no effect."),
        setting!("PrintFlagsFinal"          print_flags            "Print each setting's value, then launch."),
        setting!("PrintCompilation"         print_compilation      "Print each compilation and deoptimization."),
        setting!("PrintInlining"            print_inlining         "Print the reason for each inlining decision."),
        setting!("PrintIR"                  print_ir               "Print the IR after each pass."),
        setting!("PrintAssembly"            print_assembly         "Print the machine code."),
        setting!("UsePerfData"              use_perf_data          "Let jps and jcmd list the process."),
        setting!("DisableAttachMechanism"   disable_attach         "Refuse jcmd, jstack, jmap and jinfo."),
        setting!("EnableDynamicAgentLoading" dynamic_agents        "Let tools load agents into the running VM."),
        setting!("PrintCounters"            print_counters         "Print the VM's counters to standard error at exit."),
        setting!("WritePerfMap"             perf_map               "Name compiled code for perf, in /tmp/perf-PID.map."),
        setting!("CIStart"                  compile_start          "Skip the compilations numbered below this, to bisect."),
        setting!("CIStop"                   compile_stop           "Skip the compilations numbered from this on."),
        setting!("VerifyIR"                 verify_ir              "Check the IR after each pass."),
        setting!("VerifyHeap"               verify_heap            "Check the heap around each collection."),
        setting!("StressGC"                 stress_gc              "Collect far more often than needed."),
        setting!("StressDeopt"              stress_deopt           "Make compiled code deoptimize now and then."),
        setting!("AbortVMOnCompilationFailure" abort_on_compilation_failure "Make a compiler failure fatal."),
    ]),
];

fn compile_command(options: &mut Options, text: &str) -> Result<(), String> {
    let (command, pattern) = text.split_once([',', ' ']).unwrap_or((text, ""));
    match command.to_ascii_lowercase().as_str() {
        "compileonly" => options.compile_only.add(pattern),
        "exclude" => options.compile_exclude.add(pattern),
        "dontinline" => options.dont_inline.add(pattern),
        _ => {}
    }
    Ok(())
}

pub(crate) fn percentage(number: f64) -> Result<u32, String> {
    let is_valid = (0.0..=100.0).contains(&number);
    is_valid.then(|| number.round() as u32).ok_or_else(|| format!("{number}% is outside the allowed range, 0 to 100"))
}

/// 0 asks for the default.
pub(crate) fn set_stack_size(options: &mut Options, size: usize) -> Result<(), String> {
    if size != 0 && !(136 << 10..=1 << 30).contains(&size) {
        return Err("a thread's stack has from 136k to 1g".into());
    }
    options.stack_size = Some(size).filter(|&size| size != 0);
    Ok(())
}

fn all() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().flat_map(|(_, settings)| *settings)
}

/// Each name that is accepted, and whether it is a switch.
fn known_names() -> impl Iterator<Item = (&'static str, bool)> {
    let hotspot = HOTSPOT_SETTINGS.lines().map(|line| (line.trim_start_matches('+'), line.starts_with('+')));
    all().map(|setting| (setting.name, setting.placeholder.is_empty())).chain(hotspot)
}

/// Obeys what follows `-XX:`.
pub(crate) fn apply(options: &mut Options, text: &str) -> Result<(), UsageError> {
    // These may stand alone, or take their value after a colon.
    if matches!(
        text.split([':', '=']).next(),
        Some("+FlightRecorder" | "FlightRecorderOptions" | "StartFlightRecording")
    ) {
        if !options.notices.iter().any(|notice| notice == NO_FLIGHT_RECORDER) {
            options.notices.push(NO_FLIGHT_RECORDER.into());
        }
        return Ok(());
    }
    let (sign, written) = text.split_at(text.starts_with(['+', '-']).into());
    let (name, value) = written.split_once('=').map_or((written, None), |(name, value)| (name, Some(value)));
    let invalid = |fault, reason| UsageError::InvalidSetting { fault, setting: written.into(), reason };
    let find = |name| known_names().find(|known| known.0 == name);
    let Some((_, is_switch)) = find(name) else {
        let usage = |(name, is_switch)| if is_switch { format!("(+/-){name}") } else { format!("{name}=<value>") };
        let suggestion = closest(name, known_names().map(|known| known.0)).and_then(find).map(usage);
        return Err(UsageError::UnrecognizedSetting { setting: written.into(), suggestion });
    };
    let misspelt = |fault| {
        let usage = if is_switch { format!("-XX:+{name}") } else { format!("-XX:{name}=VALUE") };
        Err(invalid(fault, format!("write it as {usage}")))
    };
    let value = match (is_switch, sign, value) {
        (true, "", _) => return misspelt("Missing +/- setting for"),
        (true, _, None) => sign,
        (false, "", Some(value)) => value,
        (false, "+" | "-", _) => return misspelt("Unexpected +/- setting in"),
        _ => return misspelt(IMPROPER),
    };
    let Some(setting) = all().find(|setting| setting.name == name) else { return Ok(()) };
    options.given.push(setting.name);
    (setting.set)(options, value).map_err(|reason| invalid(IMPROPER, reason))
}

/// A `-XX` setting as it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingValue {
    pub name: &'static str,
    /// `true` or `false` for a switch.
    pub value: String,
    pub was_given: bool,
    pub was_changed: bool,
}

impl SettingValue {
    pub fn is_writable(&self) -> bool {
        WRITABLE.contains(&self.name)
    }
}

impl Options {
    /// These options with one setting changed, as a tool may ask of a running VM.
    pub fn with_setting(&self, name: &str, value: &str) -> Result<Self, String> {
        let setting = all().find(|it| it.name == name && WRITABLE.contains(&name));
        let setting = setting.ok_or_else(|| format!("flag '{name}' cannot be changed"))?;
        let value = match (setting.placeholder, value) {
            ("", "true" | "1") => "+",
            ("", "false" | "0") => "-",
            ("", _) => return Err(format!("{name} is true or false")),
            _ => value,
        };
        let mut changed = self.clone();
        changed.given.push(setting.name);
        changed.changed.push(setting.name);
        (setting.set)(&mut changed, value).and_then(|()| changed.check_free_ratios()).map(|()| changed)
    }

    pub(crate) fn check_free_ratios(&self) -> Result<(), String> {
        let (min, max) = (self.min_free_ratio, self.max_free_ratio);
        let complaint = || format!("MinHeapFreeRatio ({min}) must be less than or equal to MaxHeapFreeRatio ({max})");
        (min <= max).then_some(()).ok_or_else(complaint)
    }

    pub fn settings(&self) -> impl Iterator<Item = SettingValue> {
        all().map(|it| SettingValue {
            name: it.name,
            value: (it.show)(self),
            was_given: self.given.contains(&it.name),
            was_changed: self.changed.contains(&it.name),
        })
    }
}

//! The bits of `jvmtiCapabilities`, and which of them can be had when.

use rjit_vm::agent;
use rjit_vm::release::Trait;

use crate::Phase;

pub const TAGS: u64 = 1 << 0;
pub const FIELD_WRITES: u64 = 1 << 1;
pub const FIELD_READS: u64 = 1 << 2;
pub const BYTECODES: u64 = 1 << 3;
pub const SYNTHETIC: u64 = 1 << 4;
pub const OWNED_MONITORS: u64 = 1 << 5;
pub const CONTENDED_MONITOR: u64 = 1 << 6;
pub const MONITOR_USAGE: u64 = 1 << 7;
pub const POP_FRAME: u64 = 1 << 8;
pub const REDEFINE: u64 = 1 << 9;
pub const SIGNAL: u64 = 1 << 10;
pub const SOURCE_FILE: u64 = 1 << 11;
pub const LINES: u64 = 1 << 12;
pub const DEBUG_EXTENSION: u64 = 1 << 13;
pub const LOCALS: u64 = 1 << 14;
const METHOD_ORDER: u64 = 1 << 15;
pub const STEPS: u64 = 1 << 16;
pub const EXCEPTIONS: u64 = 1 << 17;
pub const FRAME_POPS: u64 = 1 << 18;
pub const BREAKPOINTS: u64 = 1 << 19;
pub const SUSPEND: u64 = 1 << 20;
const REDEFINE_ANY: u64 = 1 << 21;
pub const OWN_CPU_TIME: u64 = 1 << 22;
pub const CPU_TIME: u64 = 1 << 23;
pub const ENTRIES: u64 = 1 << 24;
pub const EXITS: u64 = 1 << 25;
const ALL_CLASS_FILES: u64 = 1 << 26;
pub const COMPILED_METHODS: u64 = 1 << 27;
pub const MONITOR_EVENTS: u64 = 1 << 28;
pub const VM_ALLOCATIONS: u64 = 1 << 29;
pub const NATIVE_BINDS: u64 = 1 << 30;
pub const COLLECTIONS: u64 = 1 << 31;
pub const FREES: u64 = 1 << 32;
pub const EARLY_RETURN: u64 = 1 << 33;
pub const MONITOR_DEPTHS: u64 = 1 << 34;
pub const CONSTANT_POOL: u64 = 1 << 35;
pub const RETRANSFORM: u64 = 1 << 37;
const RETRANSFORM_ANY: u64 = 1 << 38;
pub const EXHAUSTION: u64 = 1 << 39;
pub const SAMPLED_ALLOCATIONS: u64 = 1 << 43;
pub const VIRTUAL_THREADS: u64 = 1 << 44;

/// These need probes in every method, so some agent must ask for one before any Java runs.
const DEBUGGING: u64 = FIELD_WRITES
    | FIELD_READS
    | POP_FRAME
    | LOCALS
    | STEPS
    | EXCEPTIONS
    | FRAME_POPS
    | BREAKPOINTS
    | ENTRIES
    | EXITS
    | EARLY_RETURN;

const ALWAYS: u64 = TAGS
    | BYTECODES
    | SYNTHETIC
    | OWNED_MONITORS
    | CONTENDED_MONITOR
    | MONITOR_USAGE
    | REDEFINE
    | SIGNAL
    | SOURCE_FILE
    | LINES
    | DEBUG_EXTENSION
    | METHOD_ORDER
    | SUSPEND
    | REDEFINE_ANY
    | OWN_CPU_TIME
    | CPU_TIME
    | ALL_CLASS_FILES
    | MONITOR_EVENTS
    | COLLECTIONS
    | FREES
    | MONITOR_DEPTHS
    | CONSTANT_POOL
    | RETRANSFORM
    | RETRANSFORM_ANY;

pub fn potential() -> u64 {
    let debugging = if Phase::now() == Phase::OnLoad || agent::is_debugged() { DEBUGGING } else { 0 };
    ALWAYS | debugging | if Trait::VirtualThreads.holds() { VIRTUAL_THREADS } else { 0 }
}

/// Readies the VM for capabilities that are among the potential ones.
pub fn provide(capabilities: u64) {
    if capabilities & DEBUGGING != 0 {
        agent::enable_debugging();
    }
    if capabilities & (REDEFINE | RETRANSFORM) != 0 {
        agent::track_methods();
    }
}

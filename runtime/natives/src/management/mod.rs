//! The interface through which `libmanagement.so` and `libmanagement_ext.so` serve `java.lang.management`.

mod dump;
pub mod flags;
mod history;
mod memory;
mod notifications;
mod snapshot;
mod threads;

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rjit_jni::{Entry, Ref};
use rjit_vm::thread::waits::IS_TIMING_WAITS;
use rjit_vm::{Thread, counters, intrinsics, vm};

pub use self::dump::{describe_threads, print_threads};
pub use self::history::collected;
use self::memory::{Manager, Pool};
pub use threads::cpu_time;

/// The interface of JDK 17, and that of 21 and 25.
const VERSIONS: [i32; 2] = [0x2003_0000, 0x2004_0000];

/// Null entries are reserved, never called, or belong to diagnostic commands, which [`support`] denies.
static FUNCTIONS: [Entry; 40] = rjit_jni::table! {
    2 * [std::ptr::null::<()>()],
    1 * [
        version, support, threads::fill_infos, memory::pools, memory::managers, memory::pool_usage, memory::peak_usage,
        threads::allocation_of, threads::allocations_of, memory::total_usage, figure, switch, set_switch,
        std::ptr::null::<()>(), threads::find_monitor_deadlocks, std::ptr::null::<()>(), flags::names, flags::describe,
        internal_thread_times, reset, notifications::set_sensor, notifications::set_threshold, memory::collection_usage,
        memory::describe_extras, memory::last_pause, threads::cpu_time_of, threads::cpu_times, dump_heap,
        threads::find_deadlocks, flags::set, threads::total_allocation, threads::dump, notifications::listen_to_collector,
    ],
    5 * [std::ptr::null::<()>()],
};

/// The later version has one more entry among the first.
static LATER_FUNCTIONS: [Entry; 40] = {
    const INSERTED: usize = 9;
    let (mut functions, mut index) = (FUNCTIONS, INSERTED);
    functions[INSERTED] = Entry(threads::total_allocation as *const ());
    while index + 1 < functions.len() {
        functions[index + 1] = FUNCTIONS[index];
        index += 1;
    }
    functions
};

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(version: i32) -> Option<&'static [Entry; 40]> {
    VERSIONS.iter().position(|&known| known == version).map(|index| [&FUNCTIONS, &LATER_FUNCTIONS][index])
}

extern "C" fn version() -> i32 {
    VERSIONS[usize::from(rjit_vm::release::Trait::VirtualThreads.holds())]
}

/// The figures of `jmmLongAttribute` that rjit keeps.
mod figures {
    pub const CLASSES_LOADED: i32 = 1;
    pub const CLASSES_UNLOADED: i32 = 2;
    pub const THREADS_STARTED: i32 = 3;
    pub const LIVE_THREADS: i32 = 4;
    pub const PEAK_THREADS: i32 = 5;
    pub const DAEMON_THREADS: i32 = 6;
    pub const START_TIME: i32 = 7;
    pub const COMPILATION_TIME: i32 = 8;
    pub const COLLECTION_TIME: i32 = 9;
    pub const COLLECTIONS: i32 = 10;
    pub const UPTIME: i32 = 11;
    pub const FLAG_COUNT: i32 = 104;
    pub const INTERNAL_THREADS: i32 = 109;
    pub const PROCESS_ID: i32 = 201;
    pub const COLLECTOR_EXTRAS: i32 = 401;
}

const RESET_PEAK_THREADS: i32 = 801;
const RESET_WAIT_TIMES: i32 = 803;
const RESET_PEAK_USAGE: i32 = 805;

/// A switch of `jmmBoolAttribute`.
fn switch_numbered(number: i32) -> Option<&'static AtomicBool> {
    // Measuring these costs nothing, so only the library heeds them.
    static CPU_TIME: AtomicBool = AtomicBool::new(true);
    static ALLOCATION: AtomicBool = AtomicBool::new(true);
    const FIRST: usize = 21;
    let switches = [&vm().logs_gc, &vm().logs_class_load, &IS_TIMING_WAITS, &CPU_TIME, &ALLOCATION];
    switches.get((number as usize).wrapping_sub(FIRST)).copied()
}

fn uptime() -> i64 {
    vm().started.elapsed().as_millis() as i64
}

rjit_jni::entries! {
    fn support(_, bits: &mut MaybeUninit<u32>) -> i32 {
        /// Thresholds, compilation time, wait times, both kinds of processor time, monitors, synchronizers, allocation.
        const ALL_BUT_DIAGNOSTIC_COMMANDS: u32 = 0xff;
        bits.write(ALL_BUT_DIAGNOSTIC_COMMANDS);
        Ok(0)
    }

    /// -1 stands for a figure that is not kept.
    fn figure(thread, collector: Ref, which: i32) -> i64 {
        static START_TIME: std::sync::LazyLock<i64> = std::sync::LazyLock::new(|| intrinsics::current_time_millis() - uptime());
        let census = || *crate::threads::CENSUS.lock();
        Ok(match which {
            figures::CLASSES_LOADED => counters::CLASSES_LOADED.get() as i64,
            figures::CLASSES_UNLOADED => counters::CLASSES_UNLOADED.get() as i64,
            figures::THREADS_STARTED => census().started as i64,
            figures::LIVE_THREADS => census().live() as i64,
            figures::PEAK_THREADS => census().peak as i64,
            figures::DAEMON_THREADS => census().daemons as i64,
            figures::START_TIME => *START_TIME,
            figures::COMPILATION_TIME => counters::COMPILATION_MICROS.get() as i64 / 1000,
            figures::COLLECTION_TIME => Manager::of(thread, collector)?.totals().time.as_millis() as i64,
            figures::COLLECTIONS => Manager::of(thread, collector)?.totals().count as i64,
            figures::UPTIME => uptime(),
            figures::FLAG_COUNT => flags::all().len() as i64,
            figures::INTERNAL_THREADS => 0,
            figures::PROCESS_ID => std::process::id().into(),
            figures::COLLECTOR_EXTRAS => memory::EXTRAS.len() as i64,
            _ => -1,
        })
    }

    fn switch(_, number: i32) -> bool {
        Ok(switch_numbered(number).is_some_and(|switch| switch.load(Relaxed)))
    }

    /// Gives the earlier setting.
    fn set_switch(_, number: i32, is_on: u8) -> bool {
        Ok(switch_numbered(number).is_some_and(|switch| switch.swap(is_on != 0, Relaxed)))
    }

    /// The subject is a pool, or the id of a thread with 0 for all.
    fn reset(thread, subject: u64, which: i32) -> bool {
        match which {
            RESET_PEAK_THREADS => crate::threads::CENSUS.lock().reset_peak(),
            RESET_WAIT_TIMES => reset_wait_times(thread, subject as i64),
            // SAFETY: for this statistic the library passes the pool's bean.
            RESET_PEAK_USAGE => history::reset_peak(Pool::of(thread, unsafe { Ref::from_bits(subject) })?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn internal_thread_times(thread) -> i32 {
        Err(crate::unsupported(thread, "HotspotThreadMBean"))
    }

    /// Only live objects are ever written.
    fn dump_heap(thread, path: rjit_jni::Ref) -> i32 {
        let path = path.non_null(thread)?.get(thread).text().to_string();
        let written = crate::diagnosis::heap_dump::write(thread, path.as_ref());
        written.map(|_| 0).map_err(|error| thread.throw_named("java/io/IOException", error))
    }
}

fn reset_wait_times(thread: &Thread, wanted: i64) {
    let all =
        || crate::threads::all(thread).into_iter().filter_map(|it| crate::threads::peer_of(it.get(thread))).collect();
    let peers = if wanted == 0 { all() } else { Vec::from_iter(crate::threads::peer_with_id(wanted)) };
    peers.iter().for_each(|peer| peer.waits.reset());
}

//! `System`, `Runtime` and `jdk.internal.misc.VM`.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rjit_heap::Cause;
use rjit_vm::object::address_or_null;
use rjit_vm::{Handle, JResult, Thread, intrinsics, known_classes, vm};

use crate::builtin::Unused;

known_classes!(pub SYSTEM = "java/lang/System";);

static LAST_EXPLICIT_COLLECTION: Mutex<Option<Instant>> = Mutex::new(None);

/// Sets `in`, `out` or `err`, which are final to Java.
pub fn set_stream(thread: &mut Thread, name: &str, stream: Option<Handle>) -> JResult<()> {
    let system = SYSTEM.load(thread)?;
    let (field, stream) = (system.field_named(name).expect("System has its streams"), stream.map(|it| it.get(thread)));
    // SAFETY: the native method's parameter has the field's type.
    unsafe { system.mirror(thread).store_field(field, address_or_null(stream) as u64) };
    Ok(())
}

/// The nanoseconds since `offset` seconds after the epoch, or -1 if that is too far away.
pub fn nano_time_adjustment(_: &mut Thread, offset: i64) -> i64 {
    let (seconds, nanos) = intrinsics::read_clock(libc::CLOCK_REALTIME);
    let seconds = seconds.checked_sub(offset).filter(|seconds| seconds.unsigned_abs() < 1 << 32);
    seconds.map_or(-1, |seconds| seconds * 1_000_000_000 + nanos)
}

/// It honours the affinity mask and a container's quota.
pub fn processor_count() -> i32 {
    static AVAILABLE: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, Into::into));
    vm().options.active_processors.map_or_else(|| *AVAILABLE as i32, |count| count as i32)
}

pub fn free_memory(_: &mut Thread, _: Unused) -> i64 {
    vm().heap.committed().saturating_sub(vm().heap.used()) as i64
}

pub fn collect(thread: &mut Thread, _: Unused) {
    if !vm().options.disable_explicit_gc {
        thread.collect(Cause::Explicit);
        *LAST_EXPLICIT_COLLECTION.lock() = Some(Instant::now());
    }
}

pub fn time_since_explicit_collection() -> Duration {
    LAST_EXPLICIT_COLLECTION.lock().unwrap_or(vm().started).elapsed()
}

//! The heap's settings, and why a heap may not be had.

use std::io;
use std::time::Duration;

use crate::memory::{GB, MB};
use crate::region::{MAX_AGE, MIN_REGION_SIZE};

/// Which of the collector's mechanisms are used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// As `Parallel` while the old generation is small, and as `Concurrent` once it is large.
    #[default]
    Adaptive,
    /// Everything is done in pauses, by the thread that ran out of memory.
    Serial,
    /// Everything is done in pauses, with more threads when there is much to do.
    Parallel,
    /// The old generation is marked beside the program, and evacuated a little at a time.
    Concurrent,
}

/// `-XX:MinHeapFreeRatio` and `-XX:MaxHeapFreeRatio`: the percentage of the old generation that is free after it is collected.
#[derive(Clone, Copy, Debug)]
pub struct FreeRatios {
    pub min: u32,
    pub max: u32,
}

impl FreeRatios {
    /// The room beside `live` bytes that is nearest to `room`, and within the ratios.
    pub(crate) fn bound(self, live: usize, room: usize) -> usize {
        let room_at = |percent: u32| (live * percent as usize).checked_div(100 - percent as usize).unwrap_or(MAX_SIZE);
        room.max(room_at(self.min)).min(room_at(self.max))
    }
}

/// Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct Config {
    /// `-Xmx`.
    pub max_size: usize,
    /// `-Xms`: the heap may use this much before it tries to save memory. By default 0.
    pub initial_size: usize,
    /// `-Xmn`: a fixed size for the young generation. By default it adapts.
    pub young_size: Option<usize>,
    /// `-XX:G1HeapRegionSize`, which is rounded up to a power of two, and lowered if the heap is too small for it.
    pub region_size: usize,
    /// `-XX:MaxTenuringThreshold`: the most collections that an object survives before promotion, up to 15.
    pub max_tenuring: u8,
    /// `-XX:PretenureSizeThreshold`: objects this large that miss the thread's buffer start out old.
    pub pretenure_size: Option<usize>,
    /// `-XX:+VerifyHeap`: check the whole heap around each collection.
    pub verify: bool,
    pub policy: Policy,
    /// `-XX:ParallelGCThreads`, counting the thread that starts the collection. By default it follows the processors.
    pub workers: Option<usize>,
    /// `-XX:ActiveProcessorCount`.
    pub processors: Option<usize>,
    /// `-XX:MaxGCPauseMillis`.
    pub pause_goal: Duration,
    /// `-XX:SoftRefLRUPolicyMSPerMB`: how long an unused soft reference lasts for each free megabyte.
    pub soft_millis_per_mb: u64,
    pub free_ratios: FreeRatios,
}

impl Config {
    /// The largest heap for a process that may use `memory`: `percentage` of that, or half if that is very little.
    pub fn max_size_for(memory: usize, percentage: f64) -> usize {
        let share = (memory as f64 * percentage / 100.0) as usize;
        share.max((memory / 2).min(128 * MB)).min(crate::machine::mappable_heap()).clamp(MIN_SIZE, MAX_SIZE_AT_SHIFT_3)
    }

    pub(crate) fn fitting_region_size(&self) -> usize {
        let largest = 1 << (self.max_size / MIN_REGIONS).clamp(MIN_REGION_SIZE, MAX_REGION_SIZE).ilog2();
        self.region_size.clamp(MIN_REGION_SIZE, largest).next_power_of_two()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_size: GB,
            initial_size: 0,
            young_size: None,
            region_size: MIN_REGION_SIZE,
            max_tenuring: MAX_AGE,
            pretenure_size: None,
            verify: false,
            policy: Policy::default(),
            workers: None,
            processors: None,
            pause_goal: Duration::from_millis(100),
            soft_millis_per_mb: 1000,
            free_ratios: FreeRatios { min: 0, max: 100 },
        }
    }
}

/// Eden, each age and the old generation fill regions of their own, and a collection needs spare ones.
const MIN_REGIONS: usize = 8;
const MAX_REGION_SIZE: usize = 512 * MB;

pub(crate) const MIN_SIZE: usize = MIN_REGIONS * MIN_REGION_SIZE;
pub(crate) const MAX_SIZE_AT_SHIFT_3: usize = 30 * GB;
pub(crate) const MAX_SIZE: usize = 62 * GB;

#[derive(Debug, thiserror::Error)]
pub enum HeapError {
    #[error("a heap of {} MB is more than 32-bit references can address\n  lower -Xmx to {}g or less", .0 / MB, MAX_SIZE / GB)]
    TooLarge(usize),
    #[error("a heap of {0} bytes is too small\n  raise -Xmx to {min}m or more", min = MIN_SIZE / MB)]
    TooSmall(usize),
    #[error("the initial heap size is larger than the maximum heap size\n  lower -Xms or raise -Xmx")]
    InitialPastMax,
    #[error("cannot reserve address space for a heap of {} MB: {cause}\n  lower -Xmx or raise `ulimit -v`", size / MB)]
    NoAddressSpace { size: usize, cause: io::Error },
}

#[cfg(test)]
mod tests {
    use super::FreeRatios;

    #[test]
    fn room_is_kept_within_the_free_ratios() {
        let ratios = FreeRatios { min: 20, max: 50 };
        assert_eq!([0, 60, 500].map(|room| ratios.bound(100, room)), [25, 60, 100]);
        assert_eq!(FreeRatios { min: 0, max: 100 }.bound(100, 500), 500);
    }
}

//! The heap's settings, from the command line.

use std::time::Duration;

use rjit_heap::{Config, FreeRatios, Policy};
use rjit_options::{Collector, Options};

pub(crate) fn heap_config(options: &Options) -> Config {
    let initial_size = options.initial_heap.unwrap_or(0);
    let share_of_memory = || {
        let memory = options.max_ram.unwrap_or_else(|| rjit_heap::available_memory(options.container_support));
        Config::max_size_for(memory, options.max_ram_percentage).max(initial_size)
    };
    let defaults = Config::default();
    Config {
        max_size: options.max_heap.unwrap_or_else(share_of_memory),
        initial_size,
        young_size: options.young_size,
        region_size: options.region_size.unwrap_or(defaults.region_size),
        max_tenuring: options.max_tenuring.map_or(defaults.max_tenuring, |age| age.try_into().unwrap_or(u8::MAX)),
        pretenure_size: options.pretenure_size.filter(|&size| size > 0),
        verify: options.verify_heap,
        policy: match options.collector {
            Collector::Adaptive => Policy::Adaptive,
            Collector::Serial => Policy::Serial,
            Collector::Parallel => Policy::Parallel,
            Collector::Concurrent => Policy::Concurrent,
        },
        workers: options.gc_threads.map(|count| count as usize),
        processors: options.active_processors.map(|count| count as usize),
        pause_goal: options
            .pause_goal_millis
            .map_or(defaults.pause_goal, |millis| Duration::from_millis(millis.into())),
        soft_millis_per_mb: options.soft_millis_per_mb.map_or(defaults.soft_millis_per_mb, u64::from),
        free_ratios: free_ratios(options),
    }
}

pub fn free_ratios(options: &Options) -> FreeRatios {
    FreeRatios { min: options.min_free_ratio, max: options.max_free_ratio }
}

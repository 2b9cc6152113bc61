//! The function table behind `jvmtiEnv`, in the order of `jvmti.h`, which numbers it from 1.

mod classes;
mod debugging;
mod general;
mod heap;
mod members;
mod modules;
mod monitors;
mod raw_monitors;
mod stacks;
mod threads;

use rjit_jni::{Entry, Ref, table};

use crate::abi::Error;

extern "C" fn unavailable() -> Error {
    Error::NOT_AVAILABLE
}

/// For the functions of a capability that cannot be had.
extern "C" fn incapable() -> Error {
    Error::MUST_POSSESS_CAPABILITY
}

pub static FUNCTIONS: [Entry; 156] = table! {
    1 * [
        unavailable, general::set_event_mode, modules::all, threads::all, threads::suspend::<true>,
        threads::suspend::<false>, threads::stop, threads::interrupt, threads::info, monitors::owned,
    ],
    // 11
    1 * [
        monitors::contended, threads::run_agent, threads::top_groups, threads::group_info, threads::group_children,
        stacks::count, threads::state, threads::current, stacks::location, debugging::notify_pop,
    ],
    // 21
    1 * [
        debugging::local::<Ref>, debugging::local::<i32>, debugging::local::<i64>, debugging::local::<f32>,
        debugging::local::<f64>, debugging::set_local::<Ref>, debugging::set_local::<i32>, debugging::set_local::<i64>,
        debugging::set_local::<f32>, debugging::set_local::<f64>,
    ],
    // 31
    1 * [
        raw_monitors::create, raw_monitors::destroy, raw_monitors::enter, raw_monitors::exit, raw_monitors::wait,
        raw_monitors::notify::<1>, raw_monitors::notify::<{ usize::MAX }>, debugging::set_breakpoint,
        debugging::clear_breakpoint, modules::named,
    ],
    // 41
    1 * [
        debugging::watch::<false, true>, debugging::watch::<false, false>, debugging::watch::<true, true>,
        debugging::watch::<true, false>, classes::is_modifiable, general::allocate, general::deallocate,
        classes::signature, classes::status, classes::source_file,
    ],
    // 51
    1 * [
        classes::modifiers, classes::methods, classes::fields, classes::interfaces, classes::is_interface,
        classes::is_array, classes::loader, heap::hash_code, monitors::usage, members::field_name,
    ],
    // 61
    1 * [
        members::field_class, members::field_modifiers, members::is_field_synthetic, members::name, members::class,
        members::modifiers, debugging::clear_pops, members::max_locals, members::argument_slots, members::lines,
    ],
    // 71
    1 * [
        members::extent, members::variables, incapable, incapable, members::bytecodes, members::is_native,
        members::is_synthetic, classes::loaded, classes::of_loader, debugging::pop_frame,
    ],
    // 81
    1 * [
        debugging::force_return::<Ref>, debugging::force_return::<i32>, debugging::force_return::<i64>,
        debugging::force_return::<f32>, debugging::force_return::<f64>, debugging::force_void_return, classes::redefine,
        general::version, general::capabilities, classes::debug_extension,
    ],
    // 91
    1 * [
        members::is_obsolete, threads::suspend_list::<true>, threads::suspend_list::<false>, modules::add_reads,
        modules::add_package::<false>, modules::add_package::<true>, modules::add_uses, modules::add_provides,
        modules::is_modifiable, stacks::all_traces,
    ],
    // 101
    1 * [
        stacks::listed_traces, threads::storage, threads::set_storage, stacks::trace, unavailable, heap::tag,
        heap::set_tag, heap::collect, unavailable, unavailable,
    ],
    // 111
    1 * [
        unavailable, unavailable, unavailable, heap::with_tags, heap::follow_references, heap::iterate, unavailable,
        threads::suspend_virtual::<true>, threads::suspend_virtual::<false>, unavailable,
    ],
    // 121
    1 * [
        unavailable, general::set_callbacks, incapable, general::extensions, general::extensions, unavailable,
        general::dispose, general::error_name, general::location_format, general::property_names,
    ],
    // 131
    1 * [
        general::property, general::set_property, general::phase, general::timer_info::<true>, threads::own_cpu_time,
        general::timer_info::<true>, threads::cpu_time, general::timer_info::<false>, general::time,
        general::potential_capabilities,
    ],
    // 141
    1 * [
        unavailable, general::add_capabilities, general::relinquish_capabilities, general::processors, classes::version,
        classes::constant_pool, general::storage, general::set_storage, classes::add_to_boot_path, general::set_verbose,
    ],
    // 151
    1 * [
        classes::add_to_class_path, classes::retransform, monitors::owned_with_depths, heap::size, debugging::receiver,
        incapable,
    ],
};

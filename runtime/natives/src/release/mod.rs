//! The natives that JDK 21 and 25 add or reshape, and the steps of launching that differ by release.
//!
//! A row binds by name and shape, so it has no effect on a release that lacks its method. Everything else
//! asks [`Trait`].

pub mod launcher;
mod scopes;
mod threads;

use rjit_vm::native::NativeCode;
use rjit_vm::release::Trait;
use rjit_vm::{Class, Handle, Method, Thread, vm};

use crate::builtin::{Returned, Shape, Unused, adapt};
use crate::foreign::{downcall, upcall};
use crate::lang::{reference, stack_walk, thread, throwable};
use crate::reflect::call;
use crate::table::{NativeFunction, plain, table};

pub use scopes::close as close_scope;

pub fn native(method: &'static Method) -> Option<NativeCode> {
    if !Trait::VirtualThreads.holds() {
        return None;
    }
    let repeating = repeating(method).map(|function| NativeCode::new(function, 0, None));
    repeating.or_else(|| ordinary(method).map(|function| NativeCode::built_in(method, function)))
}

fn file_version(_: &mut Thread, class: &'static Class) -> i32 {
    let (major, minor) =
        class.file().map_or((vm().jdk.class_file_version(), 0), |file| (file.version.major, file.version.minor));
    i32::from(minor) << 16 | i32::from(major)
}

table! {
    /// These may be frozen and called again, which needs an interpreter frame.
    repeating:

    "java/lang/Object" { "wait0" => threads::wait, }
}

table! {
    ordinary:

    "java/lang/Thread" {
        "currentCarrierThread" => |thread: &mut Thread| Returned::from(thread.carrier_thread()),
        "setCurrentThread" => |thread: &mut Thread, _: Unused, object: Handle| {
            thread.set_java_thread(object);
            rjit_jvmti::thread_switched(thread);
        },
        "yield0" => thread::yield_now,
        "sleep0" | "sleepNanos0" => threads::sleep,
        "getNextThreadIdOffset" => threads::address_of_next_id,
        "getStackTrace0" => threads::stack_trace,
        "scopedValueCache" => |thread: &mut Thread| Returned::from(thread.scoped_value_cache()),
        "setScopedValueCache" => |thread: &mut Thread, cache: Option<Handle>| thread.set_scoped_value_cache(cache),
        "findScopedValueBindings" => threads::find_bindings,
        "ensureMaterializedForStackWalk" => plain!(|_: Unused| ()),
    }
    "java/lang/VirtualThread" {
        "registerNatives" => plain!(()),
        "notifyJvmtiStart" => |thread: &mut Thread, _: Unused| rjit_jvmti::thread_starts(thread),
        "notifyJvmtiEnd" => |thread: &mut Thread, _: Unused| rjit_jvmti::thread_ends(thread),
        // Agents hear of mounting from `setCurrentThread`, and no recorder listens.
        "postPinnedEvent" => plain!(|_: Unused| ()),
        "notifyJvmtiMount" | "notifyJvmtiUnmount" | "notifyJvmtiHideFrames" => plain!(|_: Unused, _: bool| ()),
        "notifyJvmtiDisableSuspend" | "notifyJvmtiHideFrames" => plain!(|_: bool| ()),
        "takeVirtualThreadListToUnblock" => threads::next_to_unblock,
    }
    "jdk/internal/vm/Continuation" {
        "registerNatives" => plain!(()),
        "enterSpecial" => Thread::run_continuation,
        "doYield" => threads::suspend,
        "isPinned0" => threads::why_pinned,
        "pin" => threads::pin::<1>,
        "unpin" => threads::pin::<-1>,
    }
    "jdk/internal/vm/ContinuationSupport" { "isSupported0" => plain!(true), }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        "registerNatives" => plain!(()),
        "makeDowncallStub" => downcall::make,
        // All calls of one shape share a stub, which stays.
        "freeDowncallStub0" => plain!(|_: i64| true),
    }
    "jdk/internal/foreign/abi/UpcallLinker" {
        "registerNatives" => plain!(()),
        "makeUpcallStub" => upcall::make,
    }
    "jdk/internal/foreign/abi/UpcallStubs" {
        "registerNatives" => plain!(()),
        "freeUpcallStub0" => upcall::free,
    }
    "java/lang/Class" {
        "getClassFileVersion0" => file_version,
        "getClassAccessFlagsRaw0" => plain!(|class: &'static Class| i32::from(class.access())),
    }
    "java/lang/StackTraceElement" { "initStackTraceElements" => throwable::describe_frames, }
    "java/lang/StackFrameInfo" { "expandStackFrameInfo" => stack_walk::expand, }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" => stack_walk::walk_in,
        "callStackWalk" => stack_walk::walk_counted,
        "fetchStackFrames" => stack_walk::fetch_counted,
        "setContinuation" => stack_walk::go_on_in,
    }
    "java/lang/ref/Finalizer" {
        "isFinalizationEnabled" => plain!(vm().options.finalization),
        "reportComplete" => plain!(|_: Unused| ()),
    }
    "java/lang/ref/PhantomReference" { "clear0" => reference::clear, }
    "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor" { "invoke0" => call::invoke, }
    "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor" { "newInstance0" => call::new_instance, }
    "jdk/internal/misc/CDS" {
        "getCDSConfigStatus" => plain!(0_i32),
        "needsClassInitBarrier0" => plain!(|_: Unused| false),
    }
    "jdk/internal/misc/PreviewFeatures" { "isPreviewEnabled" => plain!(vm().options.enable_preview), }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "closeScope0" => |thread: &mut Thread, _: Unused, _: Unused| scopes::close(thread),
        "closeScope0" => |thread: &mut Thread, _: Unused, _: Unused, _: Unused| _ = scopes::close(thread),
    }
    "jdk/internal/perf/Perf" { "attach0" => crate::misc::perf::attach, }
    "jdk/internal/vm/ThreadSnapshot" { "create" => threads::snapshot, }
    "jdk/internal/vm/vector/VectorSupport" { "getCPUFeatures" => |thread: &mut Thread| thread.new_string(""), }
}

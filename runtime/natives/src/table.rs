//! The table of built-ins: natives that rjit implements itself, and replacements for intrinsic candidates.
//!
//! A row binds only to a method whose descriptor has the [`Shape`] of the row's function, and so one name
//! may have a row for each overload. Any other native comes from the JDK's libraries, through JNI.

use std::sync::atomic::{Ordering, fence};

pub use rjit_vm::native::NativeFunction;
use rjit_vm::{Class, Handle, JResult, Method, Thread, errors, intrinsics, vm};

use crate::builtin::{Returned, Shape, Unused, adapt};
use crate::invoke::{self, member_name};
use crate::lang::{
    arraycopy, assertions, class, loader, module, object, reference, security, stack_walk, system, thread, throwable,
};
use crate::misc::unsafe_access::{self as raw, int, long};
use crate::misc::{perf, signal, unsafe_support};
use crate::reflect::{array, call, constant_pool, members};
use crate::{launch, threads, unsupported};

type Mirror = &'static Class;

/// Defines a function that finds a method's row. The table is code, so it needs no relocation at start-up.
macro_rules! table {
    ($(#[$doc:meta])* $find:ident: $($class:literal { $($($name:literal)|+ => $body:expr,)* })*) => {
        $(#[$doc])*
        pub fn $find(method: &Method) -> Option<NativeFunction> {
            let (class, name) = (method.class().name(), method.name());
            $(if class == $class.as_bytes() {
                let shape = Shape::of(method);
                $(if ($(name == $name.as_bytes())||+) && let Some(function) = adapt($body, shape) {
                    return Some(function);
                })*
            })*
            None
        }
    };
}

/// A closure that takes the thread, without naming it, and then these arguments.
macro_rules! plain {
    (|$($argument:tt: $type:ty),*| $body:expr) => { |_: &mut Thread $(, $argument: $type)*| $body };
    ($body:expr) => { |_: &mut Thread| $body };
}

pub(crate) use {plain, table};

fn nothing(_: &mut Thread) {}

fn nothing_with(_: &mut Thread, _: Unused) {}

fn no_archive(thread: &mut Thread, _: Unused) -> JResult<()> {
    Err(unsupported(thread, "class data sharing"))
}

table! {
    /// For a native method of the boot loader.
    native:

    "jdk/internal/misc/Unsafe" {
        "registerNatives" => nothing,
        "getBoolean" | "getBooleanVolatile" => raw::get_boolean,
        "getByte" => raw::get::<i8>,
        "getChar" => raw::get::<u16>,
        "getShort" => raw::get::<i16>,
        "getInt" => raw::get::<i32>,
        "getLong" => raw::get::<i64>,
        "getFloat" => raw::get::<f32>,
        "getDouble" => raw::get::<f64>,
        "putBoolean" => raw::put::<bool>,
        "putByte" => raw::put::<i8>,
        "putChar" => raw::put::<u16>,
        "putShort" => raw::put::<i16>,
        "putInt" => raw::put::<i32>,
        "putLong" => raw::put::<i64>,
        "putFloat" => raw::put::<f32>,
        "putDouble" => raw::put::<f64>,
        "getByteVolatile" => raw::get_volatile::<i8>,
        "getCharVolatile" => raw::get_volatile::<u16>,
        "getShortVolatile" => raw::get_volatile::<i16>,
        "getIntVolatile" => raw::get_volatile::<i32>,
        "getLongVolatile" => raw::get_volatile::<i64>,
        "getFloatVolatile" => raw::get_volatile::<f32>,
        "getDoubleVolatile" => raw::get_volatile::<f64>,
        "putBooleanVolatile" => raw::put_volatile::<bool>,
        "putByteVolatile" => raw::put_volatile::<i8>,
        "putCharVolatile" => raw::put_volatile::<u16>,
        "putShortVolatile" => raw::put_volatile::<i16>,
        "putIntVolatile" => raw::put_volatile::<i32>,
        "putLongVolatile" => raw::put_volatile::<i64>,
        "putFloatVolatile" => raw::put_volatile::<f32>,
        "putDoubleVolatile" => raw::put_volatile::<f64>,
        "getReference" | "getReferenceVolatile" => raw::reference::get,
        "putReference" => raw::reference::put,
        "putReferenceVolatile" => raw::reference::put_volatile,
        "compareAndSetInt" => int::compare_and_set,
        "compareAndSetLong" => long::compare_and_set,
        "compareAndSetReference" => raw::reference::compare_and_set,
        "compareAndExchangeInt" => int::compare_and_exchange,
        "compareAndExchangeLong" => long::compare_and_exchange,
        "compareAndExchangeReference" => raw::reference::compare_and_exchange,
        "loadFence" => plain!(|_: Unused| fence(Ordering::Acquire)),
        "storeFence" => plain!(|_: Unused| fence(Ordering::Release)),
        "fullFence" => plain!(|_: Unused| fence(Ordering::SeqCst)),
        "allocateMemory0" => raw::allocate_memory,
        "reallocateMemory0" => raw::reallocate_memory,
        "freeMemory0" => raw::free_memory,
        "setMemory0" => raw::set_memory,
        "copyMemory0" => raw::copy_memory,
        "copySwapMemory0" => raw::copy_swapping,
        "objectFieldOffset0" => unsafe_support::field_offset::<false>,
        "objectFieldOffset1" => unsafe_support::named_field_offset,
        "staticFieldOffset0" => unsafe_support::field_offset::<true>,
        "staticFieldBase0" => unsafe_support::static_field_base,
        "arrayBaseOffset0" => unsafe_support::array_base_offset,
        "arrayIndexScale0" => unsafe_support::array_index_scale,
        "getLoadAverage0" => unsafe_support::load_average,
        "shouldBeInitialized0" => plain!(|_: Unused, class: Mirror| !class.is_initialized()),
        "ensureClassInitialized0" => |thread: &mut Thread, _: Unused, class: Mirror| class.initialize(thread),
        "allocateInstance" => |thread: &mut Thread, _: Unused, class: Mirror| call::allocate(thread, class),
        "throwException" => |thread: &mut Thread, _: Unused, it: Handle| JResult::<()>::Err(thread.throw_object(it)),
        "defineClass0" => loader::define_for_unsafe,
        "park" => thread::park,
        "unpark" => thread::unpark,
    }
    "java/lang/Object" {
        "getClass" => |thread: &mut Thread, object: Handle| object.get(thread).class(),
        "hashCode" => object::identity_hash,
        "clone" => object::clone,
        "notify" => |thread: &mut Thread, object: Handle| thread.notify(object, 1),
        "notifyAll" => |thread: &mut Thread, object: Handle| thread.notify(object, usize::MAX),
        "wait" => object::wait,
    }
    "java/lang/Class" {
        "registerNatives" => nothing,
        "forName0" => loader::for_name,
        "getPrimitiveClass" => class::primitive,
        "initClassName" => class::name,
        "isInstance" => class::is_instance,
        "isAssignableFrom" => plain!(|class: Mirror, other: Mirror| other.is_subtype_of(class)),
        "isInterface" => plain!(|class: Mirror| class.is_interface()),
        "isArray" => plain!(|class: Mirror| class.is_array()),
        "isPrimitive" => plain!(|class: Mirror| class.is_primitive()),
        "isHidden" => plain!(|class: Mirror| class.is_hidden()),
        "isRecord0" => plain!(|class: Mirror| class.is_record()),
        "getModifiers" => plain!(|class: Mirror| i32::from(class.modifiers())),
        "getSuperclass" => class::superclass,
        "getInterfaces0" => class::interfaces,
        "getSigners" => class::signers,
        "setSigners" => class::set_signers,
        "getProtectionDomain0" => security::protection_domain,
        "getEnclosingMethod0" => class::enclosing_method,
        "getDeclaringClass0" => class::declaring_class,
        "getDeclaredClasses0" => class::declared_classes,
        "getSimpleBinaryName0" => class::simple_binary_name,
        "getGenericSignature0" => class::generic_signature,
        "getRawAnnotations" => class::annotations,
        "getRawTypeAnnotations" => class::type_annotations,
        "getConstantPool" => constant_pool::of_class,
        "getDeclaredFields0" => members::declared_fields,
        "getDeclaredMethods0" => members::declared_executables::<false>,
        "getDeclaredConstructors0" => members::declared_executables::<true>,
        "getRecordComponents0" => members::record_components,
        "desiredAssertionStatus0" => assertions::is_enabled,
        "getNestHost0" => |thread: &mut Thread, class: Mirror| class.nest_host(thread),
        "getNestMembers0" => class::nest_members,
        "getPermittedSubclasses0" => class::permitted_subclasses,
    }
    "java/lang/System" {
        "registerNatives" => nothing,
        "arraycopy" => arraycopy::arraycopy,
        "identityHashCode" => object::identity_hash,
        "currentTimeMillis" => plain!(intrinsics::current_time_millis()),
        "nanoTime" => plain!(intrinsics::nano_time()),
        "setIn0" => |thread: &mut Thread, stream: Option<Handle>| system::set_stream(thread, "in", stream),
        "setOut0" => |thread: &mut Thread, stream: Option<Handle>| system::set_stream(thread, "out", stream),
        "setErr0" => |thread: &mut Thread, stream: Option<Handle>| system::set_stream(thread, "err", stream),
    }
    "java/lang/Thread" {
        "registerNatives" | "clearInterruptEvent" => nothing,
        "currentThread" => |thread: &mut Thread| Returned::from(thread.java_thread()),
        "yield" => thread::yield_now,
        "sleep" => thread::sleep,
        "start0" => threads::start,
        "holdsLock" => |thread: &mut Thread, object: Handle| thread.holds_lock(object.get(thread)),
        "dumpThreads" => thread::dump,
        "getThreads" => thread::all,
        // Linux gives ordinary threads no priorities, and Java keeps the number itself.
        "setPriority0" => plain!(|_: Unused, _: i32| ()),
        "stop0" => thread::stop,
        "suspend0" => thread::set_suspended::<true>,
        "resume0" => thread::set_suspended::<false>,
        "interrupt0" => thread::interrupt,
        "setNativeName" => thread::set_native_name,
    }
    "java/lang/ClassLoader" {
        "registerNatives" => nothing,
        "defineClass0" => loader::define_for_lookup,
        "defineClass1" => loader::define_from_array,
        "defineClass2" => loader::define_from_buffer,
        "findBootstrapClass" => loader::find_boot_class,
        "findLoadedClass0" => loader::find_loaded,
        "retrieveDirectives" => assertions::directives,
    }
    "java/lang/Module" {
        "defineModule0" => module::define,
        "addReads0" => module::add_reads,
        "addExports0" => module::export_to,
        "addExportsToAll0" => module::export_to_all,
        "addExportsToAllUnnamed0" => |thread: &mut Thread, from: Handle, package: Handle| {
            module::export_to(thread, from, package, None)
        },
    }
    "java/lang/String" { "intern" => object::intern, }
    "java/lang/StringUTF16" { "isBigEndian" => plain!(cfg!(target_endian = "big")), }
    "java/lang/Float" {
        "floatToRawIntBits" => plain!(|value: f32| value.to_bits() as i32),
        "intBitsToFloat" => plain!(|bits: i32| f32::from_bits(bits as u32)),
    }
    "java/lang/Double" {
        "doubleToRawLongBits" => plain!(|value: f64| value.to_bits() as i64),
        "longBitsToDouble" => plain!(|bits: i64| f64::from_bits(bits as u64)),
    }
    "java/lang/StrictMath" { "sqrt" => plain!(|value: f64| value.sqrt()), }
    "java/lang/Runtime" {
        "availableProcessors" => plain!(|_: Unused| system::processor_count()),
        "freeMemory" => system::free_memory,
        "totalMemory" => plain!(|_: Unused| vm().heap.committed() as i64),
        "maxMemory" => plain!(|_: Unused| vm().heap.max() as i64),
        "gc" => system::collect,
    }
    "java/lang/Shutdown" {
        "beforeHalt" => nothing,
        "halt0" => |thread: &mut Thread, status: i32| -> () { launch::halt(thread, status) },
    }
    "java/lang/Throwable" { "fillInStackTrace" => throwable::fill_in_stack_trace, }
    "java/lang/NullPointerException" { "getExtendedNPEMessage" => throwable::null_pointer_message, }
    "java/lang/StackTraceElement" {
        "initStackTraceElements" => throwable::describe_backtrace,
        "initStackTraceElement" => stack_walk::describe,
    }
    "java/lang/StackStreamFactory$AbstractStackWalker" {
        "callStackWalk" => stack_walk::walk,
        "fetchStackFrames" => stack_walk::fetch,
    }
    "java/lang/SecurityManager" { "getClassContext" => security::class_context, }
    "java/security/AccessController" {
        "getProtectionDomain" => security::protection_domain,
        "ensureMaterializedForStackWalk" => nothing_with,
        "getStackAccessControlContext" => security::stack_context,
        "getInheritedAccessControlContext" => security::inherited_context,
    }
    "java/lang/ref/Reference" {
        "getAndClearReferencePendingList" => |thread: &mut Thread| thread.take_pending_references(),
        "hasReferencePendingList" => plain!(vm().heap.has_pending_references()),
        "waitForReferencePendingList" => Thread::wait_for_pending_references,
        "refersTo0" => reference::refers_to,
        "get0" => reference::get,
        "clear0" => reference::clear,
    }
    "java/lang/ref/PhantomReference" { "refersTo0" => reference::refers_to, }
    "java/lang/reflect/Array" {
        "getLength" => array::length,
        "newArray" => array::new,
        "multiNewArray" => array::new_multi,
        "get" => array::get,
        "getBoolean" => array::get_primitive::<bool>,
        "getByte" => array::get_primitive::<i8>,
        "getChar" => array::get_primitive::<u16>,
        "getShort" => array::get_primitive::<i16>,
        "getInt" => array::get_primitive::<i32>,
        "getLong" => array::get_primitive::<i64>,
        "getFloat" => array::get_primitive::<f32>,
        "getDouble" => array::get_primitive::<f64>,
        "set" => array::set,
        "setBoolean" => array::set_primitive::<bool>,
        "setByte" => array::set_primitive::<i8>,
        "setChar" => array::set_primitive::<u16>,
        "setShort" => array::set_primitive::<i16>,
        "setInt" => array::set_primitive::<i32>,
        "setLong" => array::set_primitive::<i64>,
        "setFloat" => array::set_primitive::<f32>,
        "setDouble" => array::set_primitive::<f64>,
    }
    "java/lang/reflect/Executable" {
        "getParameters0" => members::parameters,
        "getTypeAnnotationBytes0" => members::type_annotations,
    }
    "java/lang/reflect/Field" { "getTypeAnnotationBytes0" => members::type_annotations, }
    "jdk/internal/reflect/NativeMethodAccessorImpl" { "invoke0" => call::invoke, }
    "jdk/internal/reflect/NativeConstructorAccessorImpl" { "newInstance0" => call::new_instance, }
    "jdk/internal/reflect/Reflection" {
        "getCallerClass" => security::caller_class,
        "getClassAccessFlags" => plain!(|class: Mirror| i32::from(class.element().access())),
        "areNestMates" => |thread: &mut Thread, class: Mirror, other: Mirror| class.is_nestmate_of(thread, other),
    }
    "jdk/internal/reflect/ConstantPool" {
        "getSize0" => plain!(|_: Unused, class: Mirror| i32::from(class.pool().count())),
        "getTagAt0" => constant_pool::tag,
        "getIntAt0" => constant_pool::int,
        "getLongAt0" => constant_pool::long,
        "getFloatAt0" => constant_pool::float,
        "getDoubleAt0" => constant_pool::double,
        "getStringAt0" => constant_pool::string,
        "getUTF8At0" => constant_pool::utf8,
        "getClassAt0" => constant_pool::class::<true>,
        "getClassAtIfLoaded0" => constant_pool::class::<false>,
        "getFieldAt0" => constant_pool::field::<true>,
        "getFieldAtIfLoaded0" => constant_pool::field::<false>,
        "getMethodAt0" => constant_pool::method::<true>,
        "getMethodAtIfLoaded0" => constant_pool::method::<false>,
        "getClassRefIndexAt0" => constant_pool::class_index,
        "getMemberRefInfoAt0" => constant_pool::member_parts,
        "getNameAndTypeRefIndexAt0" => constant_pool::name_and_type_index,
        "getNameAndTypeRefInfoAt0" => constant_pool::name_and_type,
    }
    "java/lang/invoke/MethodHandleNatives" {
        "registerNatives" => nothing,
        "init" => member_name::init,
        "expand" => member_name::expand,
        "resolve" => member_name::resolve,
        "objectFieldOffset" | "staticFieldOffset" => member_name::field_offset,
        "staticFieldBase" => member_name::static_field_base,
        "getMemberVMInfo" => member_name::vm_info,
        // The VM has no constants of its own by name for the class library's assertions to compare.
        "getNamedCon" => plain!(|_: i32, _: Unused| 0_i32),
        "setCallSiteTargetNormal" | "setCallSiteTargetVolatile" => invoke::set_call_site_target,
        // Compiled code's dependencies are not kept in the context.
        "clearCallSiteContext" => nothing_with,
    }
    "java/lang/invoke/MethodHandle" {
        "invoke" | "invokeExact" => |thread: &mut Thread, _: Unused, _: Unused| {
            JResult::<Handle>::Err(thread.throw(&errors::UNSUPPORTED_OPERATION, "cannot reflectively invoke MethodHandle"))
        },
    }
    "java/util/concurrent/atomic/AtomicLong" { "VMSupportsCS8" => plain!(true), }
    "jdk/internal/misc/VM" {
        "initialize" => nothing,
        "latestUserDefinedLoader0" => loader::latest_user_loader,
        "getNanoTimeAdjustment" => system::nano_time_adjustment,
        "getRuntimeArguments" => launch::properties::vm_arguments,
    }
    "jdk/internal/misc/CDS" {
        "isDumpingClassList0" | "isDumpingArchive0" | "isSharingEnabled0" => plain!(false),
        // A snapshot of the boot layer is in place before the library asks for it, and there is no dump to seed.
        "initializeFromArchive" => nothing_with,
        "defineArchivedModules" => plain!(|_: Unused, _: Unused| ()),
        "getRandomSeedForDumping" => plain!(0_i64),
        "dumpClassList" | "dumpDynamicArchive" => no_archive,
    }
    "jdk/internal/misc/Signal" {
        "findSignal0" => signal::find,
        "handle0" => signal::handle,
        "raise0" => signal::raise,
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives" => nothing,
        "closeScope0" => |thread: &mut Thread, _: Unused, _: Unused, _: Unused| crate::release::close_scope(thread),
    }
    "jdk/internal/perf/Perf" {
        "registerNatives" => nothing,
        "createLong" => perf::create_long,
        "createByteArray" => perf::create_bytes,
        "highResCounter" => plain!(|_: Unused| vm().started.elapsed().as_nanos() as i64),
        "highResFrequency" => plain!(|_: Unused| 1_000_000_000_i64),
        "attach" => |thread: &mut Thread, this: Unused, _user: Unused, process: i32, _mode: i32| perf::attach(thread, this, process),
        "detach" => perf::detach,
    }
    "jdk/internal/loader/BootLoader" {
        "getSystemPackageNames" => loader::boot_package_names,
        "getSystemPackageLocation" => loader::boot_package_location,
        "setBootLoaderUnnamedModule0" => module::set_boot_unnamed,
    }
    "jdk/internal/jimage/NativeImageBuffer" { "getNativeMap" => loader::mapped_image, }
    "jdk/internal/util/SystemProps$Raw" { "vmProperties" => launch::properties::vm_properties, }
    "jdk/internal/vm/VMSupport" {
        "initAgentProperties" => launch::properties::agent_properties,
        "getVMTemporaryDirectory" => |thread: &mut Thread| thread.new_string("/tmp"),
    }
    "jdk/internal/vm/vector/VectorSupport" {
        // The Vector API runs its Java fallbacks, for which -1 means that no vector size is preferred.
        "registerNatives" => plain!(0_i32),
        "getMaxLaneCount" => plain!(|_: Unused| -1_i32),
    }
    "jdk/internal/platform/CgroupMetrics" { "isUseContainerSupport" => plain!(vm().options.container_support), }
}

table! {
    /// For a boot class's method that has bytecode and `@IntrinsicCandidate`.
    replacement:

    "java/lang/Math" {
        "sqrt" => plain!(|value: f64| value.sqrt()),
        "sin" => plain!(|value: f64| intrinsics::sin(value)),
        "cos" => plain!(|value: f64| intrinsics::cos(value)),
        "tan" => plain!(|value: f64| intrinsics::tan(value)),
        "log" => plain!(|value: f64| value.ln()),
        "log10" => plain!(|value: f64| value.log10()),
        "exp" => plain!(|value: f64| value.exp()),
        "pow" => plain!(|base: f64, exponent: f64| intrinsics::pow(base, exponent)),
        "fma" => plain!(|a: f64, b: f64, c: f64| a.mul_add(b, c)),
        "fma" => plain!(|a: f32, b: f32, c: f32| a.mul_add(b, c)),
        "multiplyHigh" => plain!(|a: i64, b: i64| ((i128::from(a) * i128::from(b)) >> 64) as i64),
    }
    "jdk/internal/util/ArraysSupport" { "vectorizedMismatch" => raw::mismatch, }
    "jdk/internal/misc/Unsafe" {
        "getCharUnaligned" => raw::get::<u16>,
        "getShortUnaligned" => raw::get::<i16>,
        "getIntUnaligned" => raw::get::<i32>,
        "getLongUnaligned" => raw::get::<i64>,
        "putCharUnaligned" => raw::put::<u16>,
        "putShortUnaligned" => raw::put::<i16>,
        "putIntUnaligned" => raw::put::<i32>,
        "putLongUnaligned" => raw::put::<i64>,
        "putIntRelease" | "putIntOpaque" => raw::put_release::<i32>,
        "putLongRelease" | "putLongOpaque" => raw::put_release::<i64>,
        "getReferenceAcquire" | "getReferenceOpaque" => raw::reference::get,
        "putReferenceRelease" | "putReferenceOpaque" => raw::reference::put,
        "getAndAddInt" => int::add,
        "getAndAddLong" => long::add,
        "getAndSetInt" => int::swap,
        "getAndSetLong" => long::swap,
        "getAndSetReference" => raw::reference::swap,
    }
}

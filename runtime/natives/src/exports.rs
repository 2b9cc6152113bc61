//! The `JVM_*` functions that the JDK's libraries import, besides those of `rjit_jni`.
//!
//! Most exist only to be called by a native that rjit has [built in](crate::table). The dynamic linker
//! needs them all the same, so they are here and end the process by name.

use rjit_vm::{Handle, fatal, intrinsics};

use crate::lang::{system, thread as threads};
use crate::launch::properties;

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    system::processor_count()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    intrinsics::nano_time()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_CurrentTimeMillis() -> i64 {
    intrinsics::current_time_millis()
}

/// Marks `libjimage.so`, whose one native is built in, as linked statically. Loading it would bring in the C++ runtime.
#[unsafe(no_mangle)]
extern "C" fn JNI_OnLoad_jimage() -> i32 {
    const JNI_VERSION_1_8: i32 = 0x1_0008;
    JNI_VERSION_1_8
}

/// RMI asks for a collection when the last full one is too long ago.
#[unsafe(no_mangle)]
extern "C" fn JVM_MaxObjectInspectionAge() -> i64 {
    system::time_since_explicit_collection().as_millis() as i64
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsForeignLinkerSupported() -> bool {
    true
}

/// No ahead-of-time cache is ever being recorded.
#[unsafe(no_mangle)]
extern "C" fn JVM_AOTEndRecording() -> bool {
    false
}

/// The library warns of an agent that is loaded late, unless the command line has allowed that.
#[unsafe(no_mangle)]
extern "C" fn JVM_PrintWarningAtDynamicAgentLoad() -> bool {
    !rjit_vm::vm().options.given.contains(&"EnableDynamicAgentLoading")
}

/// Whether a container limits the process's memory or processors.
#[unsafe(no_mangle)]
extern "C" fn JVM_IsContainerized() -> bool {
    // SAFETY: the call has no precondition.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    rjit_vm::vm().options.container_support
        && (rjit_heap::available_memory(true) < rjit_heap::available_memory(false)
            || i64::from(system::processor_count()) < online)
}

/// `libjimage.so` asks for it to read a compressed image.
#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> usize {
    rjit_vm::library::open_in_jdk("libzip.so")
}

rjit_jni::entries! {
    #[unsafe(no_mangle)]
    pub fn JVM_GetAllThreads(thread) -> Handle {
        threads::all(thread)
    }

    #[unsafe(no_mangle)]
    pub fn JVM_GetVmArguments(thread) -> Handle {
        properties::vm_arguments(thread)
    }
}

#[cold]
fn refuse(name: &str) -> ! {
    fatal(format_args!("a native library called {name}, which rjit does not provide"))
}

macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> ! {
            refuse(stringify!($name))
        }
    )*};
}

refused! {
    JVM_AddModuleExports JVM_AddModuleExportsToAll JVM_AddModuleExportsToAllUnnamed JVM_AddReadsModule
    JVM_AreNestMates JVM_ArrayCopy JVM_AssertionStatusDirectives JVM_BeforeHalt JVM_CallStackWalk
    JVM_ConstantPoolGetClassAt JVM_ConstantPoolGetClassAtIfLoaded JVM_ConstantPoolGetClassRefIndexAt
    JVM_ConstantPoolGetDoubleAt JVM_ConstantPoolGetFieldAt JVM_ConstantPoolGetFieldAtIfLoaded
    JVM_ConstantPoolGetFloatAt JVM_ConstantPoolGetIntAt JVM_ConstantPoolGetLongAt JVM_ConstantPoolGetMemberRefInfoAt
    JVM_ConstantPoolGetMethodAt JVM_ConstantPoolGetMethodAtIfLoaded JVM_ConstantPoolGetNameAndTypeRefIndexAt
    JVM_ConstantPoolGetNameAndTypeRefInfoAt JVM_ConstantPoolGetSize JVM_ConstantPoolGetStringAt
    JVM_ConstantPoolGetTagAt JVM_ConstantPoolGetUTF8At JVM_CurrentThread JVM_DefineArchivedModules
    JVM_DefineClassWithSource JVM_DefineModule JVM_DesiredAssertionStatus JVM_DumpClassListToFile
    JVM_DumpDynamicArchive JVM_DumpThreads JVM_FillInStackTrace JVM_FindClassFromBootLoader JVM_FindClassFromCaller
    JVM_FindLoadedClass JVM_FindPrimitiveClass JVM_FindSignal JVM_FreeMemory JVM_GC
    JVM_GetAndClearReferencePendingList JVM_GetArrayElement JVM_GetArrayLength JVM_GetCallerClass
    JVM_GetClassAccessFlags JVM_GetClassAnnotations JVM_GetClassConstantPool JVM_GetClassContext
    JVM_GetClassDeclaredConstructors JVM_GetClassDeclaredFields JVM_GetClassDeclaredMethods JVM_GetClassInterfaces
    JVM_GetClassModifiers JVM_GetClassSignature JVM_GetClassSigners JVM_GetClassTypeAnnotations JVM_GetDeclaredClasses
    JVM_GetDeclaringClass JVM_GetEnclosingMethodInfo JVM_GetExtendedNPEMessage JVM_GetFieldTypeAnnotations
    JVM_GetInheritedAccessControlContext JVM_GetMethodParameters JVM_GetMethodTypeAnnotations
    JVM_GetNanoTimeAdjustment JVM_GetNestHost JVM_GetNestMembers JVM_GetPermittedSubclasses
    JVM_GetPrimitiveArrayElement JVM_GetProperties JVM_GetProtectionDomain JVM_GetRandomSeedForDumping
    JVM_GetRecordComponents JVM_GetSimpleBinaryName JVM_GetStackAccessControlContext JVM_GetSystemPackage
    JVM_GetSystemPackages JVM_GetTemporaryDirectory JVM_Halt JVM_HasReferencePendingList JVM_HoldsLock JVM_IHashCode
    JVM_InitAgentProperties JVM_InitClassName JVM_InitStackTraceElement JVM_InitStackTraceElementArray
    JVM_InitializeFromArchive JVM_InternString JVM_Interrupt JVM_InvokeMethod JVM_IsArrayClass JVM_IsCDSDumpingEnabled
    JVM_IsDumpingClassList JVM_IsHiddenClass JVM_IsInterface JVM_IsPrimitiveClass JVM_IsRecord JVM_IsSharingEnabled
    JVM_IsUseContainerSupport JVM_LatestUserDefinedLoader JVM_LogLambdaFormInvoker JVM_LookupDefineClass
    JVM_LookupLambdaProxyClassFromArchive JVM_MaxMemory JVM_MoreStackWalk JVM_NewArray JVM_NewInstanceFromConstructor
    JVM_NewMultiArray JVM_PhantomReferenceRefersTo JVM_RaiseSignal JVM_ReferenceClear JVM_ReferenceRefersTo
    JVM_RegisterLambdaProxyClassForArchiving JVM_RegisterSignal JVM_ResumeThread JVM_SetArrayElement
    JVM_SetBootLoaderUnnamedModule JVM_SetClassSigners JVM_SetNativeThreadName JVM_SetPrimitiveArrayElement
    JVM_SetThreadPriority JVM_Sleep JVM_StartThread JVM_StopThread JVM_SupportsCX8 JVM_SuspendThread JVM_TotalMemory
    JVM_WaitForReferencePendingList JVM_Yield
}

// From JDK 21 and 25.
refused! {
    JVM_CreateThreadSnapshot JVM_CurrentCarrierThread JVM_EnsureMaterializedForStackWalk_func JVM_ExpandStackFrameInfo
    JVM_FindScopedValueBindings JVM_GetCDSConfigStatus JVM_GetClassFileVersion JVM_GetNextThreadIdOffset
    JVM_GetStackTrace JVM_IsContinuationsSupported JVM_IsFinalizationEnabled JVM_IsPreviewEnabled
    JVM_NeedsClassInitBarrierForCDS JVM_ReferenceGet JVM_RegisterContinuationMethods
    JVM_ReportFinalizationComplete JVM_ScopedValueCache JVM_SetCurrentThread JVM_SetScopedValueCache
    JVM_SetStackWalkContinuation JVM_SleepNanos JVM_TakeVirtualThreadListToUnblock JVM_VirtualThreadDisableSuspend
    JVM_VirtualThreadEnd JVM_VirtualThreadHideFrames JVM_VirtualThreadMount JVM_VirtualThreadPinnedEvent
    JVM_VirtualThreadStart JVM_VirtualThreadUnmount
}

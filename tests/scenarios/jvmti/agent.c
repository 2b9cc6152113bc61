// A native agent that uses the parts of JVMTI which the JDK's own agents do not reach in the other scenarios.
#include <jvmti.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jvmtiEnv *tool;
static jrawMonitorID monitor;
static atomic_int collections, frees, waits;

static void check(jvmtiError error, const char *call) {
    if (error != JVMTI_ERROR_NONE) {
        printf("%s fails with %d\n", call, error);
        exit(2);
    }
}

static void show(jvmtiError error, const char *what) {
    char *name;
    (*tool)->GetErrorName(tool, error, &name);
    printf("%s: %s\n", what, name);
    (*tool)->Deallocate(tool, (unsigned char *) name);
}

#define CALL(function, ...) check((*tool)->function(tool, ##__VA_ARGS__), #function)
#define TRY(function, ...) show((*tool)->function(tool, ##__VA_ARGS__), #function)

static void print_phase(const char *when) {
    jvmtiPhase phase;
    CALL(GetPhase, &phase);
    printf("%s in phase %d\n", when, phase);
}

static void started(jvmtiEnv *env, JNIEnv *jni) { print_phase("start"); }

static void ready(jvmtiEnv *env, JNIEnv *jni, jthread thread) { print_phase("init"); }

static void dying(jvmtiEnv *env, JNIEnv *jni) { print_phase("death"); }

static void collected(jvmtiEnv *env) { collections++; }

static void freed(jvmtiEnv *env, jlong tag) { frees += tag == 77; }

static void waited(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object, jboolean timed_out) {
    jlong tag;
    CALL(GetTag, object, &tag);
    waits += tag == 5 && timed_out;
}

static void print_if_own(const char *event, jclass class) {
    char *signature;
    CALL(GetClassSignature, class, &signature, NULL);
    if (strncmp(signature, "LInspected", 10) == 0 && strchr(signature, '.') == NULL) {
        printf("%s %s\n", event, signature);
    }
}

static void loaded(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class) { print_if_own("load", class); }

static void prepared(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class) { print_if_own("prepare", class); }

static void thread_ends(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
    jvmtiThreadInfo info;
    CALL(GetThreadInfo, thread, &info);
    if (strcmp(info.name, "sleeper") == 0) {
        printf("%s ends\n", info.name);
    }
}

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    (*vm)->GetEnv(vm, (void **) &tool, JVMTI_VERSION_1_2);
    print_phase(options);
    TRY(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_OBJECT_FREE, NULL);
    TRY(SetEventNotificationMode, JVMTI_ENABLE, 3, NULL);
    jvmtiCapabilities wanted = {
        .can_tag_objects = 1, .can_generate_object_free_events = 1, .can_generate_garbage_collection_events = 1,
        .can_get_line_numbers = 1, .can_suspend = 1, .can_signal_thread = 1, .can_generate_monitor_events = 1,
        .can_get_bytecodes = 1, .can_get_constant_pool = 1, .can_get_thread_cpu_time = 1,
    };
    CALL(AddCapabilities, &wanted);
    jvmtiEventCallbacks callbacks = {
        .VMStart = started, .VMInit = ready, .VMDeath = dying, .ClassLoad = loaded, .ClassPrepare = prepared,
        .GarbageCollectionFinish = collected, .ObjectFree = freed, .MonitorWaited = waited, .ThreadEnd = thread_ends,
    };
    CALL(SetEventCallbacks, &callbacks, sizeof callbacks);
    for (size_t index = 0; index < sizeof callbacks / sizeof(void *); index++) {
        if (((void **) &callbacks)[index] != NULL) {
            CALL(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_MIN_EVENT_TYPE_VAL + index, NULL);
        }
    }
    CALL(CreateRawMonitor, "test", &monitor);
    CALL(SetSystemProperty, "from.outside", "changed by the agent");
    CALL(AddToSystemClassLoaderSearch, getenv("BUILT"));
    return JNI_OK;
}

JNIEXPORT void Agent_OnUnload(JavaVM *vm) { print_phase("unload"); }

static jint count_object(jlong class_tag, jlong size, jlong *tag, jint length, void *count) {
    ++*(int *) count;
    return 0;
}

static jint tag_by_path(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag,
                       jlong referrer_class_tag, jlong size, jlong *tag, jlong *referrer_tag, jint length, void *data) {
    if (kind == JVMTI_HEAP_REFERENCE_CLASS) {
        return 0;
    }
    *tag = *referrer_tag * 10 + info->field.index;
    return JVMTI_VISIT_OBJECTS;
}

JNIEXPORT void Java_Inspected_heap(JNIEnv *jni, jclass own, jobject first) {
    int count = 0;
    jvmtiHeapCallbacks counting = {.heap_iteration_callback = count_object};
    CALL(ForceGarbageCollection);
    CALL(IterateThroughHeap, 0, (*jni)->GetObjectClass(jni, first), &counting, &count);
    jvmtiHeapCallbacks tagging = {.heap_reference_callback = tag_by_path};
    CALL(SetTag, first, 5);
    CALL(FollowReferences, 0, NULL, first, &tagging, NULL);
    CALL(ForceGarbageCollection);
    printf("%d nodes, after %d collections; tags:", count, collections > 1 ? 2 : 0);
    for (jlong tag = 1; tag < 10000; tag++) {
        CALL(GetObjectsWithTags, 1, &tag, &count, NULL, NULL);
        if (count != 0) {
            printf(" %d", (int) tag);
        }
    }
    printf("\n");
}

JNIEXPORT void Java_Inspected_tag(JNIEnv *jni, jclass own, jobject object) { CALL(SetTag, object, 77); }

JNIEXPORT jint Java_Inspected_frees(JNIEnv *jni, jclass own) { return frees; }

JNIEXPORT jint Java_Inspected_waits(JNIEnv *jni, jclass own) { return waits; }

JNIEXPORT void Java_Inspected_describe(JNIEnv *jni, jclass own) {
    jvmtiFrameInfo frames[4];
    jint count, length, entries;
    unsigned char *bytes;
    CALL(GetStackTrace, NULL, 0, 4, frames, &count);
    for (int index = 0; index < count; index++) {
        char *name, *descriptor;
        CALL(GetMethodName, frames[index].method, &name, &descriptor, NULL);
        printf("%s%s at %d\n", name, descriptor, (int) frames[index].location);
    }
    jvmtiLineNumberEntry *lines;
    TRY(GetLineNumberTable, frames[0].method, &count, &lines);
    CALL(GetLineNumberTable, frames[1].method, &count, &lines);
    CALL(GetBytecodes, frames[1].method, &length, &bytes);
    printf("%d lines from %d, %d bytes\n", count, lines[0].line_number, length);
    CALL(GetConstantPool, own, &entries, &length, &bytes);
    printf("%d constants in %d bytes\n", entries, length);
    TRY(GetStackTrace, NULL, 9, 4, frames, &count);
    TRY(GetClassStatus, NULL, &count);
    TRY(GetFrameCount, own, &count);
    TRY(GetLocalInt, NULL, 1, 0, &count);
    TRY(SetSystemProperty, "from.outside", "too late");
    jvmtiCapabilities late = {.can_generate_single_step_events = 1};
    TRY(AddCapabilities, &late);
}

JNIEXPORT void Java_Inspected_hold(JNIEnv *jni, jclass own, jthread sleeper) {
    jint state;
    jvmtiStackInfo *stacks;
    TRY(ResumeThread, sleeper);
    CALL(SuspendThread, sleeper);
    TRY(SuspendThread, sleeper);
    CALL(GetThreadState, sleeper, &state);
    CALL(GetThreadListStackTraces, 1, &sleeper, 2, &stacks);
    printf("state %x, %d frames\n", state, stacks[0].frame_count);
    CALL(InterruptThread, sleeper);
    CALL(ResumeThread, sleeper);
}

static void answer(jvmtiEnv *env, JNIEnv *jni, void *done) {
    CALL(RawMonitorEnter, monitor);
    *(int *) done = 1;
    CALL(RawMonitorNotifyAll, monitor);
    CALL(RawMonitorExit, monitor);
}

JNIEXPORT void Java_Inspected_converse(JNIEnv *jni, jclass own, jthread fresh) {
    int done = 0;
    TRY(RawMonitorExit, monitor);
    CALL(RawMonitorEnter, monitor);
    CALL(RawMonitorEnter, monitor);
    CALL(RawMonitorWait, monitor, 1);
    CALL(RunAgentThread, fresh, answer, &done, JVMTI_THREAD_NORM_PRIORITY);
    while (!done) {
        CALL(RawMonitorWait, monitor, 0);
    }
    jthread self;
    CALL(GetCurrentThread, &self);
    CALL(InterruptThread, self);
    TRY(RawMonitorWait, monitor, 0);
    CALL(RawMonitorExit, monitor);
    TRY(RawMonitorExit, monitor);
}

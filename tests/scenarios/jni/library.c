// The C half of Jni.java and HotCalls.java. It reports through Jni.say, so that all output has one order.

#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define JNI(name, ...) (*env)->name(env __VA_OPT__(, ) __VA_ARGS__)
#define NATIVE(result, name, ...) JNIEXPORT result Java_Jni_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)
#define OBJECT "Ljava/lang/Object;"

// The name in JNI, the C type, the descriptor, the member of jvalue, and a value with its top bit set.
#define PRIMITIVES(X)                                  \
    X(Boolean, jboolean, "Z", z, 1)                    \
    X(Byte, jbyte, "B", b, -100)                       \
    X(Char, jchar, "C", c, 0xfedc)                     \
    X(Short, jshort, "S", s, -30000)                   \
    X(Int, jint, "I", i, -2000000000)                  \
    X(Long, jlong, "J", j, -(1LL << 50))               \
    X(Float, jfloat, "F", f, -1.5f)                    \
    X(Double, jdouble, "D", d, -1e100)

static JavaVM *vm;
static jclass main_class;
static jmethodID say_method, churn_method;

static void say_object(JNIEnv *env, jobject object) {
    JNI(CallStaticVoidMethod, main_class, say_method, object);
    JNI(DeleteLocalRef, object);
}

#define SAY(...)                                       \
    do {                                               \
        char line[300];                                \
        snprintf(line, sizeof line, __VA_ARGS__);      \
        say_object(env, JNI(NewStringUTF, line));      \
    } while (0)

static void churn(JNIEnv *env, jboolean fully) {
    JNI(CallStaticVoidMethod, main_class, churn_method, fully);
}

static jint doubled(JNIEnv *env, jclass self, jint x) { return 2 * x; }

JNIEXPORT jint JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    vm = loading;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    main_class = JNI(NewGlobalRef, JNI(FindClass, "Jni"));
    say_method = JNI(GetStaticMethodID, main_class, "say", "(" OBJECT ")V");
    churn_method = JNI(GetStaticMethodID, main_class, "churn", "(Z)V");
    JNINativeMethod method = {"registered", "(I)I", doubled};
    SAY("version %x, registering %d", JNI(GetVersion), JNI(RegisterNatives, main_class, &method, 1));
    return JNI_VERSION_10;
}

NATIVE(void, unregister) { JNI(UnregisterNatives, self); }
NATIVE(jint, over_1loaded__I, jint x) { return x + 1; }
NATIVE(jint, over_1loaded___3Ljava_lang_String_2, jarray x) { return JNI(GetArrayLength, x); }
// These leave other bits in the register than their Java type has.
NATIVE(jint, narrowBoolean) { return 0x1234502; }
NATIVE(jint, narrowByte) { return 0x12345f0; }
NATIVE(jint, narrowChar) { return -2; }
NATIVE(jfloat, half, jfloat x) { return x / 2; }

NATIVE(jboolean, isLocked) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    return JNI(CallStaticBooleanMethod, thread, JNI(GetStaticMethodID, thread, "holdsLock", "(" OBJECT ")Z"), self);
}

NATIVE(jint, recurse, jint depth) {
    return JNI(CallStaticIntMethod, self, JNI(GetStaticMethodID, self, "descend", "(I)I"), depth);
}

NATIVE(jobject, many, jboolean z, jbyte b, jchar c, jshort s, jint i, jlong j, jfloat f1, jdouble d1, jobject o1,
       jfloat f2, jdouble d2, jfloat f3, jdouble d3, jfloat f4, jdouble d4, jfloat f5, jdouble d5, jobject o2,
       jobject o3, jint last) {
    jmethodID show =
        JNI(GetStaticMethodID, self, "show", "(ZBCSIJFD" OBJECT "FDFDFDFD" OBJECT OBJECT "I)Ljava/lang/String;");
    churn(env, JNI_TRUE);
    return JNI(CallStaticObjectMethod, self, show, z, b, c, s, i, j, f1, d1, o1, f2, d2, f3, d3, f4, d4, f5, d5, o2, o3,
               last);
}

// Gives `report` the result of each of the nine ways to call a method of one type.
#define CALLS(Name, member, value, method, static_method, report)                           \
    {                                                                                       \
        jvalue array[] = {{.member = value}};                                               \
        report(JNI(Call##Name##Method, derived, method, value));                            \
        report(JNI(Call##Name##MethodA, derived, method, array));                           \
        report(JNI(Call##Name##MethodV, derived, method, list));                            \
        report(JNI(CallNonvirtual##Name##Method, derived, class, method, value));           \
        report(JNI(CallNonvirtual##Name##MethodA, derived, class, method, array));          \
        report(JNI(CallNonvirtual##Name##MethodV, derived, class, method, list));           \
        report(JNI(CallStatic##Name##Method, class, static_method, value));                 \
        report(JNI(CallStatic##Name##MethodA, class, static_method, array));                \
        report(JNI(CallStatic##Name##MethodV, class, static_method, list));                 \
    }

#define NUMBER(value) SAY("%.17g", (double)(value))
#define TEXT(value) say_object(env, value)

// The value comes twice, so that its second copy can be passed on as a va_list.
#define MEMBERS(Name, type, letter, member, name, report)                                                  \
    static void members_##Name(JNIEnv *env, jobject base, jobject derived, jvalue given, ...) {            \
        va_list list;                                                                                      \
        va_start(list, given);                                                                             \
        jclass class = JNI(GetObjectClass, base);                                                          \
        jmethodID method = JNI(GetMethodID, class, "f", "(" letter ")" letter);                            \
        jmethodID static_method = JNI(GetStaticMethodID, class, "s", "(" letter ")" letter);               \
        CALLS(Name, member, given.member, method, static_method, report)                                   \
        jfieldID field = JNI(GetFieldID, JNI(GetObjectClass, derived), name, letter);                      \
        jfieldID static_field = JNI(GetStaticFieldID, class, "s" name, letter);                            \
        JNI(Set##Name##Field, derived, field, given.member);                                               \
        JNI(SetStatic##Name##Field, class, static_field, given.member);                                    \
        churn(env, JNI_FALSE);                                                                             \
        report(JNI(Get##Name##Field, base, field));                                                        \
        report(JNI(Get##Name##Field, derived, field));                                                     \
        report(JNI(GetStatic##Name##Field, class, static_field));                                          \
        va_end(list);                                                                                      \
    }

#define X(Name, type, letter, member, value) MEMBERS(Name, type, letter, member, letter, NUMBER)
PRIMITIVES(X)
#undef X
MEMBERS(Object, jobject, OBJECT, l, "L", TEXT)

static void procedures(JNIEnv *env, jclass class, jobject derived, jstring text, ...) {
    va_list list;
    va_start(list, text);
    CALLS(Void, i, 7, JNI(GetMethodID, class, "v", "(I)V"), JNI(GetStaticMethodID, class, "sv", "(I)V"), (void))
    jmethodID constructor = JNI(GetMethodID, class, "<init>", "(IFLjava/lang/String;)V");
    jfieldID made = JNI(GetFieldID, class, "made", "Ljava/lang/String;");
    jvalue array[] = {{.i = 1}, {.f = 2}, {.l = text}};
    TEXT(JNI(GetObjectField, JNI(NewObject, class, constructor, 3, 4.0f, text), made));
    TEXT(JNI(GetObjectField, JNI(NewObjectA, class, constructor, array), made));
    TEXT(JNI(GetObjectField, JNI(NewObjectV, class, constructor, list), made));
    jobject raw = JNI(AllocObject, class);
    TEXT(JNI(GetObjectField, raw, made));
    JNI(CallVoidMethod, raw, JNI(GetMethodID, class, "<init>", "()V"));
    TEXT(JNI(GetObjectField, raw, made));
    va_end(list);
}

NATIVE(void, members, jobject base, jobject derived) {
#define X(Name, type, letter, member, value) members_##Name(env, base, derived, (jvalue){.member = value}, (type)value);
    PRIMITIVES(X)
#undef X
    jstring text = JNI(NewStringUTF, "text");
    members_Object(env, base, derived, (jvalue){.l = text}, text);
    jclass class = JNI(GetObjectClass, base), greeter = JNI(FindClass, "Jni$Greeter");
    procedures(env, class, derived, text, 5, 6.0f, text);
    TEXT(JNI(CallObjectMethod, derived, JNI(GetMethodID, greeter, "greet", "()Ljava/lang/String;")));
    TEXT(JNI(CallObjectMethod, derived, JNI(GetMethodID, class, "greet", "()Ljava/lang/String;")));
    TEXT(JNI(GetStaticObjectField, class, JNI(GetStaticFieldID, class, "GREETING", "Ljava/lang/String;")));
}

NATIVE(void, arrays) {
#define X(Name, type, letter, member, value)                                          \
    {                                                                                 \
        jarray array = JNI(New##Name##Array, 5);                                      \
        type two[] = {value, value}, all[5];                                          \
        jboolean is_copy = 9;                                                         \
        JNI(Set##Name##ArrayRegion, array, 3, 2, two);                                \
        JNI(Get##Name##ArrayRegion, array, 5, 0, NULL);                               \
        type *elements = JNI(Get##Name##ArrayElements, array, &is_copy);              \
        elements[0] = elements[4];                                                    \
        churn(env, JNI_FALSE);                                                        \
        JNI(Release##Name##ArrayElements, array, elements, JNI_COMMIT);               \
        elements[1] = value;                                                          \
        JNI(Release##Name##ArrayElements, array, elements, JNI_ABORT);                \
        elements = JNI(Get##Name##ArrayElements, array, NULL);                        \
        elements[3] = 0;                                                              \
        JNI(Release##Name##ArrayElements, array, elements, 0);                        \
        JNI(Get##Name##ArrayRegion, array, 0, 5, all);                                \
        TEXT(JNI(GetObjectClass, array));                                             \
        SAY("%d %g %g %g %g", is_copy, 0. + all[0], 0. + all[1], 0. + all[3], 0. + all[4]); \
    }
    PRIMITIVES(X)
#undef X
    jarray objects = JNI(NewObjectArray, 3, JNI(FindClass, "java/lang/CharSequence"), JNI(NewStringUTF, "initial"));
    churn(env, JNI_TRUE);
    JNI(SetObjectArrayElement, objects, 1, JNI(NewStringUTF, "young"));
    JNI(SetObjectArrayElement, objects, 2, NULL);
    churn(env, JNI_FALSE);
    for (int i = 0; i < JNI(GetArrayLength, objects); i++) TEXT(JNI(GetObjectArrayElement, objects, i));
}

NATIVE(void, strings, jstring text) {
    jmethodID equals = JNI(GetMethodID, JNI(GetObjectClass, text), "equals", "(" OBJECT ")Z");
    int length = JNI(GetStringLength, text);
    const jchar *units = JNI(GetStringChars, text, NULL);
    const char *bytes = JNI(GetStringUTFChars, text, NULL);
    SAY("%d units, %d bytes, %zu before the zero", length, JNI(GetStringUTFLength, text), strlen(bytes));
    NUMBER(JNI(CallBooleanMethod, text, equals, JNI(NewString, units, length)));
    NUMBER(JNI(CallBooleanMethod, text, equals, JNI(NewStringUTF, bytes)));
    jchar unit_part[20] = {0};
    char byte_part[60];
    memset(byte_part, '?', sizeof byte_part);
    JNI(GetStringRegion, text, length / 2, length - length / 2, unit_part);
    JNI(GetStringUTFRegion, text, length / 2, length - length / 2, byte_part);
    const jchar *critical = JNI(GetStringCritical, text, NULL);
    int differs = memcmp(critical, units, 2 * length);
    JNI(ReleaseStringCritical, text, critical);
    SAY("%x %x %zu %d", unit_part[0], unit_part[2], strlen(byte_part), differs);
    JNI(ReleaseStringChars, text, units);
    JNI(ReleaseStringUTFChars, text, bytes);
}

NATIVE(void, classes, jbyteArray file, jobject loader) {
    jbyte *bytes = JNI(GetByteArrayElements, file, NULL);
    jclass defined = JNI(DefineClass, "Jni$Defined", loader, bytes, JNI(GetArrayLength, file));
    JNI(ReleaseByteArrayElements, file, bytes, JNI_ABORT);
    TEXT(JNI(NewObject, defined, JNI(GetMethodID, defined, "<init>", "()V")));
    TEXT(JNI(FindClass, "Jni$Lazy"));
    jclass base = JNI(FindClass, "Jni$Base"), greeter = JNI(FindClass, "Jni$Greeter"), array = JNI(FindClass, "[[I");
    TEXT(JNI(GetSuperclass, base));
    TEXT(JNI(GetSuperclass, greeter));
    TEXT(JNI(GetSuperclass, array));
    TEXT(JNI(GetModule, array));
    SAY("%d %d", JNI(IsAssignableFrom, base, greeter), JNI(IsAssignableFrom, greeter, base));
    SAY("%d %d %d", JNI(IsInstanceOf, NULL, base), JNI(IsInstanceOf, file, array),
        JNI(IsInstanceOf, JNI(AllocObject, base), greeter));
    // A library may delete any argument, the class included.
    JNI(DeleteLocalRef, file);
    JNI(DeleteLocalRef, self);
    churn(env, JNI_TRUE);

    int (*format)(char *, size_t, const char *, ...) = dlsym(RTLD_DEFAULT, "jio_snprintf");
    char text[40];
    SAY("%d", format(text, sizeof text, "%d %d %d %d %s %.1f", 1, 2, 3, 4, "five", 6.0));
    SAY("%s", text);
    SAY("%d", format(text, 4, "%d", 12345));
    SAY("%s", text);
}

NATIVE(jobject, reflect, jobject member, jboolean is_field, jboolean is_static) {
    jclass base = JNI(FindClass, "Jni$Base");
    return is_field ? JNI(ToReflectedField, base, JNI(FromReflectedField, member), is_static)
                    : JNI(ToReflectedMethod, base, JNI(FromReflectedMethod, member), is_static);
}

NATIVE(void, references) {
    jobject local = JNI(NewStringUTF, "kept"), global = JNI(NewGlobalRef, local), weak = JNI(NewWeakGlobalRef, local);
    SAY("%d %d %d %d", JNI(GetObjectRefType, local), JNI(GetObjectRefType, global), JNI(GetObjectRefType, weak),
        JNI(GetObjectRefType, NULL));
    JNI(DeleteLocalRef, local);
    churn(env, JNI_TRUE);
    NUMBER(JNI(IsSameObject, weak, global));
    TEXT(JNI(NewLocalRef, weak));
    JNI(DeleteGlobalRef, global);
    churn(env, JNI_TRUE);
    SAY("%d %d %d", JNI(IsSameObject, weak, NULL), !JNI(NewLocalRef, weak), !JNI(NewGlobalRef, weak));
    JNI(DeleteWeakGlobalRef, weak);

    SAY("%d %d %d", JNI(EnsureLocalCapacity, 1000), JNI(EnsureLocalCapacity, -1), JNI(PushLocalFrame, 4));
    weak = JNI(NewWeakGlobalRef, JNI(NewStringUTF, "dropped"));
    JNI(PushLocalFrame, 4);
    local = JNI(PopLocalFrame, JNI(PopLocalFrame, JNI(NewStringUTF, "survivor")));
    churn(env, JNI_TRUE);
    NUMBER(JNI(IsSameObject, weak, NULL));
    TEXT(local);

    // Each reference is deleted only after the next is made, so its slot is never the newest.
    jobject previous = NULL, kept[500];
    for (int i = 0; i < 100000; i++) {
        jobject next = JNI(NewIntArray, i % 7);
        if (i % 200 == 0) kept[i / 200] = JNI(NewLocalRef, next);
        JNI(DeleteLocalRef, previous);
        previous = next;
    }
    churn(env, JNI_TRUE);
    int wrong = 0;
    for (int i = 0; i < 500; i++) wrong += JNI(GetArrayLength, kept[i]) != i * 200 % 7;
    SAY("%d wrong", wrong);
    // Returning closes this frame.
    JNI(PushLocalFrame, 1);
}

NATIVE(void, fault, jint which) {
    jclass base = JNI(FindClass, "Jni$Base"), state = JNI(FindClass, "java/lang/IllegalStateException");
    jarray numbers = JNI(NewIntArray, 3), objects = JNI(NewObjectArray, 2, JNI(GetObjectClass, numbers), NULL);
    jstring text = JNI(NewStringUTF, "text");
    jint room[8];
    JNINativeMethod absent = {"absent", "(I[J)I", doubled}, ordinary = {"descend", "(I)I", doubled};
    switch (which) {
    case 0: JNI(FindClass, "no/Such"); break;
    case 1: JNI(GetMethodID, base, "noSuchName", "()V"); break;
    case 2: JNI(GetStaticMethodID, base, "f", "(I)I"); break;
    case 3: JNI(GetFieldID, base, "sI", "I"); break;
    case 4: JNI(GetStaticFieldID, base, "I", "I"); break;
    case 5: JNI(GetIntArrayRegion, numbers, 2, 2, room); break;
    case 6: JNI(SetIntArrayRegion, numbers, 0, -1, room); break;
    case 7: JNI(GetObjectArrayElement, objects, -1); break;
    case 8: JNI(SetObjectArrayElement, objects, 1, text); break;
    case 9: JNI(GetStringRegion, text, 3, 2, (jchar *)room); break;
    case 10: JNI(NewByteArray, -1); break;
    case 11: JNI(AllocObject, JNI(FindClass, "Jni$Greeter")); break;
    case 12: JNI(MonitorExit, text); break;
    case 13: JNI(RegisterNatives, self, &absent, 1); break;
    case 14: JNI(RegisterNatives, self, &ordinary, 1); break;
    case 15: JNI(ThrowNew, state, "thrown"); break;
    case 16: JNI(ThrowNew, state, NULL); break;
    case 17: JNI(CallIntMethod, NULL, JNI(GetMethodID, base, "f", "(I)I"), 1); break;
    case 18: JNI(DefineClass, "Cut", NULL, (const jbyte *)"\xca\xfe", 2); break;
    case 19: JNI(GetMethodID, JNI(FindClass, "Jni$Derived"), "<init>", "(IFLjava/lang/String;)V"); break;
    case 20: JNI(FindClass, "java.lang.String"); break;
    case 21: {
        JNI(ThrowNew, state, "caught and thrown again");
        jthrowable pending = JNI(ExceptionOccurred);
        int was_pending = JNI(ExceptionCheck);
        JNI(ExceptionClear);
        SAY("%d %d", was_pending, JNI(ExceptionCheck));
        churn(env, JNI_TRUE);
        JNI(Throw, pending);
        // Cleaning up leaves it pending.
        JNI(ReleaseIntArrayElements, numbers, JNI(GetIntArrayElements, numbers, NULL), 0);
        break;
    }
    case 22:
        JNI(ThrowNew, state, "described");
        JNI(ExceptionDescribe);
        break;
    }
}

static JNIEnv *attach(const char *name, jobject group, int is_daemon) {
    JavaVMAttachArgs arguments = {JNI_VERSION_1_8, (char *)name, group};
    JNIEnv *env;
    (is_daemon ? (*vm)->AttachCurrentThreadAsDaemon : (*vm)->AttachCurrentThread)(vm, (void **)&env, &arguments);
    return env;
}

static int is_churning;

static void *keep_churning(void *unused) {
    JNIEnv *env = attach("churner", NULL, 1);
    for (int i = 0; i < 40; i++) churn(env, i % 10 == 0);
    __atomic_store_n(&is_churning, 0, __ATOMIC_SEQ_CST);
    (*vm)->DetachCurrentThread(vm);
    return NULL;
}

// Writes through critical pointers while another thread collects. Gives the number of units read wrongly.
NATIVE(jlong, critical, jintArray array, jstring text) {
    int length = JNI(GetArrayLength, array);
    jlong wrong = 0;
    pthread_t churner;
    is_churning = 1;
    pthread_create(&churner, NULL, keep_churning, NULL);
    for (int round = 1; __atomic_load_n(&is_churning, __ATOMIC_SEQ_CST); round++) {
        jint *numbers = JNI(GetPrimitiveArrayCritical, array, NULL);
        const jchar *units = JNI(GetStringCritical, text, NULL);
        struct timespec pause = {0, 1000000};
        nanosleep(&pause, NULL);
        for (int i = 0; i < length; i++) wrong += ++numbers[i] != round;
        wrong += units[6] != 0x20ac;
        JNI(ReleaseStringCritical, text, units);
        JNI(ReleasePrimitiveArrayCritical, array, numbers, 0);
    }
    pthread_join(churner, NULL);
    jint *numbers = JNI(GetPrimitiveArrayCritical, array, NULL);
    for (int i = 0; i < length; i++) numbers[i] = i;
    JNI(ReleasePrimitiveArrayCritical, array, numbers, 0);
    return wrong;
}

NATIVE(jobject, buffers, jobject direct, jobject in_heap) {
    static char memory[] = "abc";
    *(char *)JNI(GetDirectBufferAddress, direct) = 42;
    SAY("%ld %ld %d", (long)JNI(GetDirectBufferCapacity, direct), (long)JNI(GetDirectBufferCapacity, in_heap),
        !JNI(GetDirectBufferAddress, in_heap));
    return JNI(NewDirectByteBuffer, memory, 3);
}

static jobject shared_lock;

static void *visit(void *group) {
    JNIEnv *env;
    int before = (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
    for (int is_daemon = 0; is_daemon < 2; is_daemon++) {
        env = attach(is_daemon ? "second" : "first", is_daemon ? NULL : group, is_daemon);
        SAY("%d %d", before, attach("again", NULL, 0) == env);
        jclass class = JNI(FindClass, "Jni");
        TEXT(JNI(CallStaticObjectMethod, class, JNI(GetStaticMethodID, class, "describeThread", "()Ljava/lang/String;")));
        JNI(CallStaticIntMethod, class, JNI(GetStaticMethodID, class, "descend", "(I)I"), 1 << 30);
        SAY("overflowed %d", JNI(ExceptionCheck) && (JNI(ExceptionClear), 1));
        for (int i = 0; i < 3; i++) JNI(MonitorEnter, shared_lock);
        NUMBER(JNI(MonitorExit, shared_lock));
        before = (*vm)->DetachCurrentThread(vm);
    }
    return NULL;
}

NATIVE(void, threads, jobject lock, jobject group) {
    shared_lock = JNI(NewGlobalRef, lock);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_t visitor;
    pthread_create(&visitor, &small, visit, JNI(NewGlobalRef, group));
    pthread_join(visitor, NULL);

    jint (*created)(JavaVM **, jsize, jsize *) = dlsym(RTLD_DEFAULT, "JNI_GetCreatedJavaVMs");
    JavaVM *listed, *own;
    jsize count;
    void *other;
    created(&listed, 1, &count);
    JNI(GetJavaVM, &own);
    SAY("%d %d %d", count, listed == vm, own == vm);
    SAY("%d %d", (*vm)->GetEnv(vm, &other, 0x7777), (*vm)->DetachCurrentThread(vm));
}

#define HOT(result, name, ...) JNIEXPORT result Java_HotCalls_##name(JNIEnv *env, jobject self, __VA_ARGS__)

HOT(jdouble, mixed, jint i, jarray a, jfloat f, jlong j, jdouble d, jarray b, jbyte last) {
    return i + JNI(GetArrayLength, a) + 2 * f + j + 4 * d + (b ? JNI(GetArrayLength, b) : -7) + last;
}

HOT(jobject, choose, jobject a, jboolean first, jobject b, jint when) {
    if (when >= 0) {
        jclass class = JNI(GetObjectClass, self);
        JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "disturb", "(I)V"), when);
    }
    return first ? a : b;
}

HOT(jobject, spill, jint a, jlong b, jint c, jobject d, jobject e, jdouble f, jobject g, jint when) {
    jclass class = JNI(GetObjectClass, self);
    JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "checkLock", "(" OBJECT ")V"), self);
    return Java_HotCalls_choose(env, self, g, a + b + c == 6 * f && !e, d, when);
}

HOT(jdouble, wide, jint a, jdouble p, jdouble q, jdouble r, jdouble s, jlong b, jdouble t, jdouble u, jfloat v, jdouble w,
    jarray c, jint d, jfloat x, jarray e, jdouble y, jlong f, jarray g) {
    jdouble all[] = {a, p, q, r, s, b, t, u, v, w, JNI(GetArrayLength, c), d, x, e ? JNI(GetArrayLength, e) : -7, y, f,
                     JNI(GetArrayLength, g)}, sum = 0;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) sum = 2 * sum + all[i];
    return sum;
}

HOT(jobject, fewSpilled, jint a, jlong b, jint c, jobject d, jobject e, jdouble f, jobject g, jint when) {
    return Java_HotCalls_choose(env, self, g, a + b + c == 6 * f && !e, d, when);
}

HOT(jfloat, nine, jint a, jint b, jint c, jint d, jint e, jarray f, jfloat x, jint g, jlong h, jarray i) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + (f ? JNI(GetArrayLength, f) : -7) + 6 * x + 7 * g + 8 * h + JNI(GetArrayLength, i);
}

HOT(jint, countWrongReads, jint reads) {
    jclass holder = JNI(GetObjectClass, self);
    jfieldID whole = JNI(GetFieldID, holder, "whole", "J"), half = JNI(GetFieldID, holder, "half", "F");
    jint wrong = 0;
    while (reads--) wrong += JNI(GetLongField, self, whole) != 1234567890123 || JNI(GetFloatField, self, half) != 0.5f;
    return wrong;
}

HOT(jint, narrow, jint x) { return x; }
HOT(jint, changing, jint x) { return x + 1; }

HOT(void, rebind, jboolean bound) {
    JNINativeMethod method = {"changing", "(I)I", doubled};
    bound ? JNI(RegisterNatives, self, &method, 1) : JNI(UnregisterNatives, self);
}

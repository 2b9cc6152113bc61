// An agent, so that it has JVMTI as well as the native methods.
#include <jvmti.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static JavaVM *vm;
static jvmtiEnv *tool;
static jclass endings;
static jmethodID kept;

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *given, char *options, void *reserved) {
    vm = given;
    return (*vm)->GetEnv(vm, (void **) &tool, JVMTI_VERSION_1_2);
}

static void call(JNIEnv *env, jboolean is_last) {
    (*env)->CallStaticVoidMethod(env, endings, (*env)->GetStaticMethodID(env, endings, "called", "(Z)V"), is_last);
}

static void leave(void *env) {
    call(env, JNI_TRUE);
    (*vm)->DetachCurrentThread(vm);
}

static void *visit(void *unused) {
    JNIEnv *env;
    pthread_key_t key;
    (*vm)->AttachCurrentThread(vm, (void **) &env, NULL);
    pthread_key_create(&key, leave);
    pthread_setspecific(key, env);
    call(env, JNI_FALSE);
    return NULL;
}

JNIEXPORT void JNICALL Java_Endings_callFromDestructor(JNIEnv *env, jclass class) {
    pthread_t thread;
    endings = (*env)->NewGlobalRef(env, class);
    pthread_create(&thread, NULL, visit, NULL);
    pthread_join(thread, NULL);
}

JNIEXPORT void JNICALL Java_Endings_keepMethodOf(JNIEnv *env, jclass class, jclass type) {
    jint count;
    jmethodID *methods;
    (*tool)->GetClassMethods(tool, type, &count, &methods);
    kept = methods[0];
}

JNIEXPORT jstring JNICALL Java_Endings_keptMethodName(JNIEnv *env, jclass class) {
    char *name;
    jvmtiError error = (*tool)->GetMethodName(tool, kept, &name, NULL, NULL);
    if (error != JVMTI_ERROR_NONE) (*tool)->GetErrorName(tool, error, &name);
    return (*env)->NewStringUTF(env, name);
}

static void *read_for_ever(void *file) {
    fgetc(file);
    return NULL;
}

static pthread_t worker;
static sem_t is_attached, may_end;

static void *work(void *unused) {
    JNIEnv *env;
    (*vm)->AttachCurrentThreadAsDaemon(vm, (void **) &env, NULL);
    sem_post(&is_attached);
    while (sem_wait(&may_end) != 0) continue;
    (*vm)->DetachCurrentThread(vm);
    return NULL;
}

static void join_worker(void) {
    sem_post(&may_end);
    pthread_join(worker, NULL);
}

JNIEXPORT void JNICALL Java_Endings_startWorker(JNIEnv *env, jclass class) {
    sem_init(&is_attached, 0, 0);
    sem_init(&may_end, 0, 0);
    pthread_create(&worker, NULL, work, NULL);
    while (sem_wait(&is_attached) != 0) continue;
    atexit(join_worker);
}

static void at_exit(void) {
    JNIEnv *env;
    printf("exit handler, GetEnv gives %d\n", (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8));
}

// A thread that waits for input holds its stream's lock.
JNIEXPORT void JNICALL Java_Endings_prepareExit(JNIEnv *env, jclass class) {
    int ends[2];
    pthread_t thread;
    if (pipe(ends) != 0) abort();
    FILE *file = fdopen(ends[0], "r");
    pthread_create(&thread, NULL, read_for_ever, file);
    while (ftrylockfile(file) == 0) {
        funlockfile(file);
        usleep(1000);
    }
    atexit(at_exit);
}

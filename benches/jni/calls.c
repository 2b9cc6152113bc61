// The C half of Calls.java.

#include <jni.h>

#define NATIVE(result, name, ...) JNIEXPORT result Java_Calls_##name(JNIEnv *env, jobject self, __VA_ARGS__)

NATIVE(jint, empty, jint x) { return x; }

NATIVE(jdouble, mixed, jlong a, jdouble b, jobject c, jint d, jfloat e, jobject f, jlong g, jint h) { return b + h; }

NATIVE(jint, wide, jint a, jint b, jint c, jint d, jint e, jint f, jint g, jint h, jint i, jint j, jint k, jint l) {
    return a + l;
}

NATIVE(void, readField, jint count) {
    jfieldID field = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, self), "field", "I");
    while (count--) (*env)->GetIntField(env, self, field);
}

NATIVE(void, callBack, jint count) {
    jmethodID method = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, self), "target", "(I)I");
    while (count--) (*env)->CallIntMethod(env, self, method, count);
}

NATIVE(void, copyRegion, jbyteArray array, jint count) {
    jbyte copy[64];
    while (count--) (*env)->GetByteArrayRegion(env, array, 0, 64, copy);
}

NATIVE(void, pinArray, jbyteArray array, jint count) {
    while (count--) (*env)->ReleasePrimitiveArrayCritical(env, array, (*env)->GetPrimitiveArrayCritical(env, array, 0), 0);
}

NATIVE(void, makeString, jint count) {
    while (count--) (*env)->DeleteLocalRef(env, (*env)->NewStringUTF(env, "a text of moderate length"));
}

NATIVE(void, readString, jstring text, jint count) {
    while (count--) (*env)->ReleaseStringUTFChars(env, text, (*env)->GetStringUTFChars(env, text, 0));
}

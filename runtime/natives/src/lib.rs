//! What the class library asks of a VM: JNI, the JVM interface and built-in natives.

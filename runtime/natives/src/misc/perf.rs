//! `jdk.internal.perf.Perf`. No other process reads the counters, so they live in the Java heap.

use rjit_classfile::JavaType;
use rjit_vm::{Handle, JResult, Thread, known_methods};

use crate::builtin::Unused;

known_methods!(WRAP = "java/nio/ByteBuffer" "wrap" "([B)Ljava/nio/ByteBuffer;";);

fn buffer(thread: &mut Thread, bytes: &[u8]) -> JResult<Option<Handle>> {
    let array = thread.new_primitive_array(JavaType::Byte, bytes)?;
    Ok(WRAP.call(thread, &[array.into()])?.object())
}

pub fn create_long(
    thread: &mut Thread,
    _: Unused,
    _name: Handle,
    _variability: i32,
    _units: i32,
    value: i64,
) -> JResult<Option<Handle>> {
    buffer(thread, &value.to_ne_bytes())
}

pub fn create_bytes(
    thread: &mut Thread,
    _: Unused,
    _name: Handle,
    _variability: i32,
    _units: i32,
    value: Handle,
    length: i32,
) -> JResult<Option<Handle>> {
    let mut bytes = value.get(thread).array::<u8>().as_slice().to_vec();
    bytes.resize(length.max(0) as usize, 0);
    buffer(thread, &bytes)
}

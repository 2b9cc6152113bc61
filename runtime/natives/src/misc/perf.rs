//! `jdk.internal.perf.Perf`. No other process reads the library's counters, so they live in the Java heap. Those of
//! other VMs, which `jps`, `jcmd` and `jstat` read, are in files.

use std::fs::File;

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use rjit_classfile::JavaType;
use rjit_vm::{Handle, JResult, Thread, errors, known_fields, known_methods, release};

use crate::builtin::Unused;

known_methods!(WRAP = "java/nio/ByteBuffer" "wrap" "([B)Ljava/nio/ByteBuffer;";);
known_fields!(ADDRESS: u64 = "java/nio/Buffer" "address";);

static ATTACHED: Mutex<Vec<MmapRaw>> = Mutex::new(Vec::new());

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

/// A VM that was killed leaves its file, so the newest one counts.
fn map_counters(process: u32) -> Option<MmapRaw> {
    let folders = std::fs::read_dir("/tmp").ok()?.flatten();
    let folders = folders.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"hsperfdata_"));
    let files = folders.map(|folder| folder.path().join(process.to_string())).filter_map(|path| {
        let modified = path.symlink_metadata().ok().filter(|it| it.is_file())?.modified().ok()?;
        Some((modified, path))
    });
    MmapOptions::new().map_raw_read_only(&File::open(files.max()?.1).ok()?).ok()
}

/// Process 0 is this one.
pub fn attach(thread: &mut Thread, _: Unused, process: i32) -> JResult<Handle> {
    let process = if process == 0 { std::process::id() } else { process as u32 };
    let Some(counters) = thread.blocking(|| map_counters(process)) else {
        return Err(thread.throw(&errors::ILLEGAL_ARGUMENT, format_args!("Process not found")));
    };
    let buffer = release::new_direct_buffer(thread, counters.as_ptr() as i64, counters.len() as i64)?;
    ATTACHED.lock().push(counters);
    Ok(buffer)
}

/// The library calls it once the buffer's users are unreachable.
pub fn detach(thread: &mut Thread, _: Unused, buffer: Handle) {
    let address = buffer.get(thread).get(&ADDRESS);
    ATTACHED.lock().retain(|counters| counters.as_ptr() as u64 != address);
}

//! The file by which `jps` and `jcmd` list a VM: HotSpot's performance counters, cut down to the constant
//! ones that those tools read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rjit_vm::vm;

const PROLOGUE_SIZE: usize = 32;
const ENTRY_HEADER_SIZE: usize = 20;

/// The files that must go when the process ends. `None` once it is ending.
static TEMPORARY: Mutex<Option<Vec<PathBuf>>> = Mutex::new(Some(Vec::new()));

/// Runs `make`, and has the file at `path` removed at exit.
pub(super) fn make_temporary<T>(path: &Path, make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let mut paths = TEMPORARY.lock();
    let paths = paths.as_mut().ok_or(io::ErrorKind::Interrupted)?;
    make().inspect(|_| paths.push(path.into()))
}

pub fn remove_files() {
    TEMPORARY.lock().take().into_iter().flatten().for_each(|path| _ = fs::remove_file(path));
}

pub(super) fn user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

/// A constant counter: a `long`, or with `is_text` a string.
fn entry(name: &str, is_text: bool, value: &[u8]) -> Vec<u8> {
    let data = (ENTRY_HEADER_SIZE + name.len() + 1).next_multiple_of(8);
    let length = (data + value.len() + 1).next_multiple_of(8);
    let (elements, kind) = if is_text { (value.len() + 1, [b'B', 0, 5, 1]) } else { (0, [b'J', 0, 1, 1]) };
    let word = |number: usize| (number as u32).to_le_bytes();
    let mut bytes = [word(length), word(ENTRY_HEADER_SIZE), word(elements), kind, word(data)].concat();
    for (part, end) in [(name.as_bytes(), data), (value, length)] {
        bytes.extend(part);
        bytes.resize(end, 0);
    }
    bytes
}

fn contents() -> Vec<u8> {
    let options = &vm().options;
    let command = options.property("sun.java.command").unwrap_or_default();
    let entries = [
        entry("sun.rt.javaCommand", true, command.as_encoded_bytes()),
        entry("java.rt.vmArgs", true, options.vm_arguments.join(" ".as_ref()).as_encoded_bytes()),
        entry("java.rt.vmFlags", true, b""),
        entry("sun.rt.jvmCapabilities", true, if options.disable_attach { b"0" } else { b"1" }),
        entry("java.property.java.vm.version", true, vm().jdk.version.as_bytes()),
        entry("sun.os.hrt.ticks", false, &(vm().started.elapsed().as_nanos() as u64).to_le_bytes()),
    ];
    let used = PROLOGUE_SIZE + entries.iter().map(Vec::len).sum::<usize>();
    // The magic number; little-endian, version 2.0, ready; then sizes, a time stamp and the entries' place and count.
    let words = [0xc0c0_feca, 0x0100_0201, used, 0, 0, 0, PROLOGUE_SIZE, entries.len()];
    words.into_iter().flat_map(|word| (word as u32).to_le_bytes()).chain(entries.concat()).collect()
}

/// The tools look in every folder with this prefix. Failing only leaves the VM unlisted.
pub fn publish() -> io::Result<()> {
    let folder = PathBuf::from(format!("/tmp/hsperfdata_rjit-{}", user()));
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    let metadata = folder.symlink_metadata()?;
    if !metadata.is_dir() || metadata.uid() != user() || metadata.mode() & 0o022 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    // A running VM keeps its file locked, so the others were left by VMs that were killed.
    for entry in folder.read_dir()?.flatten() {
        if File::open(entry.path())
            .is_ok_and(|file| file.metadata().is_ok_and(|it| it.len() > 0) && file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    let path = folder.join(std::process::id().to_string());
    let mut file = make_temporary(&path, || File::options().write(true).create_new(true).mode(0o600).open(&path))?;
    file.lock()?;
    let mut contents = contents();
    // The tools map only whole pages.
    contents.resize(contents.len().next_multiple_of(rjit_heap::page_size()), 0);
    file.write_all(&contents)?;
    std::mem::forget(file);
    Ok(())
}

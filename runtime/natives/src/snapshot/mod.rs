//! The snapshot of the boot layer, which spares later runs from building the JDK's module graph.
//!
//! The class library keeps the boot layer and the built-in loaders in two static fields, for a VM to save,
//! and skips building them when it finds those set. [`capture`] writes down the objects that they reach,
//! and [`restore`] makes them again. The graph follows from the module image alone, unless the command
//! line says something of modules, and then no snapshot is read or written.

mod capture;
mod restore;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::MmapOptions;
use rjit_classfile::JavaType;
use rjit_vm::known::KnownClass;
use rjit_vm::{Class, JResult, Thread, vm};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::lang::module::{Entry, JOURNAL};

/// The static fields that hold the graph.
static ROOTS: [(KnownClass, &str); 2] = [
    (KnownClass::new("jdk/internal/loader/ArchivedClassLoaders"), "archivedClassLoaders"),
    (KnownClass::new("jdk/internal/module/ArchivedBootLayer"), "archivedBootLayer"),
];

/// Names an object of a snapshot by its list and its index there. 0 is null.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Id(u32);

/// The lists of a snapshot.
#[derive(Clone, Copy)]
enum List {
    Strings = 1,
    Constants = 2,
    Objects = 3,
}

impl Id {
    fn new(list: List, index: usize) -> Self {
        Self((index as u32) << 2 | list as u32)
    }

    fn list_and_index(self) -> (usize, usize) {
        (self.0 as usize & 3, self.0 as usize >> 2)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Snapshot<'a> {
    #[serde(borrow)]
    class_names: Vec<&'a [u8]>,
    /// In modified UTF-8, and whether it is interned.
    #[serde(borrow)]
    strings: Vec<(&'a [u8], bool)>,
    /// Objects that class initializers make, such as `Boolean.TRUE`: the class and the position of a static field.
    constants: Vec<(u16, u16)>,
    /// Each object's class, and for an array its length.
    objects: Vec<(u16, u32)>,
    /// What follows the header of each of those, with an [`Id`] for each reference.
    contents: &'a [u8],
    /// The graph's hash tables depend on these.
    identity_hashes: Vec<(Id, u32)>,
    journal: Vec<Entry<Id>>,
    roots: [Id; 2],
}

/// The offsets of the references in an instance.
fn reference_offsets(class: &'static Class) -> Vec<u32> {
    let fields = class.ancestry().flat_map(Class::all_fields);
    fields
        .filter(|field| !field.is_static() && field.java_type() == JavaType::Reference)
        .map(|field| field.offset())
        .collect()
}

fn log(message: std::fmt::Arguments) {
    if vm().options.log.cache {
        vm().log("cache", message);
    }
}

/// The file for this build of rjit and this module image.
fn path() -> io::Result<PathBuf> {
    let image = std::fs::metadata(vm().jdk.home.join("lib/modules"))?;
    let mut key = rjit_cache::build_fingerprint()?;
    let facts =
        [image.dev(), image.ino(), image.size(), image.mtime() as u64, image.ctime() as u64, image.ctime_nsec() as u64];
    key.extend(facts.map(u64::to_le_bytes).as_flattened());
    key.push(rjit_heap::shift() as u8);
    Ok(rjit_cache::location()?.join(format!("boot-layer-{:016x}.objects", xxh3_64(&key))))
}

fn applies() -> bool {
    let options = &vm().options;
    let steers_modules =
        |key: &[u8]| [&b"jdk.module."[..], b"jdk.system.module."].iter().any(|prefix| key.starts_with(prefix));
    options.share
        && options.boot_append.is_empty()
        && rjit_jvmti::properties().is_empty()
        && options.property("java.home").is_none()
        && !options.properties.iter().any(|(key, _)| steers_modules(key.as_encoded_bytes()))
}

/// The file is a snapshot and then its checksum.
fn load(thread: &mut Thread, path: &Path) -> JResult<io::Result<()>> {
    let mapped = rjit_cache::open(path, File::options().read(true)).and_then(|(file, metadata)| {
        rjit_cache::note_use(&file, &metadata);
        // SAFETY: the file is private to this user, and is only ever replaced as a whole.
        unsafe { MmapOptions::new().len(metadata.len() as usize).populate().map(&file) }
    });
    let bytes = match mapped {
        Ok(bytes) => bytes,
        Err(error) => return Ok(Err(error)),
    };
    let intact = bytes.split_last_chunk().filter(|(body, checksum)| xxh3_64(body).to_le_bytes() == **checksum);
    match intact.and_then(|(body, _)| postcard::from_bytes(body).ok()) {
        Some(snapshot) => thread.scope(|thread| restore::restore(thread, &snapshot)),
        None => Ok(Err(io::Error::other("it is damaged"))),
    }
}

/// Concurrent runs each write a draft of their own.
fn save(thread: &Thread, path: &Path) -> io::Result<()> {
    let mut bytes = capture::capture(thread, &JOURNAL.lock().take().unwrap_or_default())?;
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    let draft = path.with_extension(format!("{}.draft", std::process::id()));
    let (mut file, _) = rjit_cache::open(&draft, File::options().write(true).create(true).truncate(true))?;
    file.write_all(&bytes)
        .and_then(|()| std::fs::rename(&draft, path))
        .inspect_err(|_| _ = std::fs::remove_file(&draft))
}

/// Runs `boot`, which makes the boot layer, from a snapshot if there is one. Otherwise it saves one.
pub fn around_module_boot(thread: &mut Thread, boot: impl FnOnce(&mut Thread) -> JResult<()>) -> JResult<()> {
    let mut missing = None;
    if let Some(path) = applies().then(path).and_then(Result::ok) {
        match load(thread, &path)? {
            Ok(()) => log(format_args!("boot layer from {}", path.display())),
            Err(error) => {
                log(format_args!("no boot layer from {}: {error}", path.display()));
                missing = path.parent().is_some_and(|folder| rjit_cache::create(folder).is_ok()).then_some(path);
            }
        }
    }
    *JOURNAL.lock() = missing.as_ref().map(|_| Vec::new());
    boot(thread)?;
    if missing.is_some() {
        crate::release::launcher::offer_boot_layer(thread)?;
    }
    if let Some(Err(error)) = missing.map(|path| save(thread, &path)) {
        log(format_args!("the boot layer was not saved: {error}"));
    }
    // A program gets the same identity hashes with a snapshot as without.
    thread.restart_hashes();
    Ok(())
}

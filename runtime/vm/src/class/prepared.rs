//! The quick way to load a class of the module image, in two steps.
//!
//! *Preparing* reads the file and builds the class. It touches no object and nothing lists the result, so any
//! thread may do it at any time, unseen. *Admitting* gives the class its mirror and its place in the boot loader,
//! at the moment when the program asks for it. Whatever is unusual takes the way of [`super::define`] instead.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use hashbrown::HashTable;
use parking_lot::Mutex;
use rjit_classfile::ClassFile;
use rjit_options::Verification;
use xxhash_rust::xxh3::xxh3_64;

use super::blueprint::Blueprint;
use super::define::new_mirror;
use super::{Class, split_package};
use crate::link::access::Heir;
use crate::{JResult, Thread, known, metadata, vm};

/// Admitted classes stay, so that every thread derives from the same supertypes.
static PREPARED: Mutex<HashTable<(u64, &'static Class)>> = Mutex::new(HashTable::new());
/// The hash of the class that the lookahead thread is building, and of one that a thread of the program is.
static IN_THE_MAKING: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
static IS_STOPPED: AtomicBool = AtomicBool::new(false);

/// The other thread may have lost its processor, so after this long a thread builds the class too.
const LONGEST_WAIT: Duration = Duration::from_micros(150);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builder {
    Lookahead,
    Program,
}

/// Makes every class file that the boot loader finds from now on pass through `Loader::define`.
pub fn stop() {
    IS_STOPPED.store(true, Relaxed);
}

pub(crate) fn is_possible() -> bool {
    let options = &vm().options;
    !IS_STOPPED.load(Relaxed) && options.patches.is_empty() && options.verification != Verification::All
}

fn find(name: &[u8]) -> Option<&'static Class> {
    let hash = xxh3_64(name);
    PREPARED.lock().find(hash, |entry| entry.0 == hash && entry.1.name == name).map(|entry| entry.1)
}

/// The boot loader's class of this name, which may not be admitted yet. `java.lang.Class` must be loaded.
pub(crate) fn prepare(thread: &Thread, name: &[u8], builder: Builder) -> Option<&'static Class> {
    let hash = xxh3_64(name);
    let (own, other) = (&IN_THE_MAKING[builder as usize], &IN_THE_MAKING[1 - builder as usize]);
    if other.load(Relaxed) == hash {
        // Only between two classes can the lookahead thread find something better to do.
        let start = (builder == Builder::Program || own.load(Relaxed) != 0).then(Instant::now)?;
        while other.load(Relaxed) == hash && start.elapsed() < LONGEST_WAIT {
            std::hint::spin_loop();
        }
    }
    find(name).or_else(|| vm().boot_loader().find_loaded(name)).or_else(|| {
        let outer = own.swap(hash, Relaxed);
        let class = build(thread, name, builder).map(|class| {
            PREPARED.lock().entry(hash, |entry| entry.1.name == name, |entry| entry.0).or_insert((hash, class)).get().1
        });
        own.store(outer, Relaxed);
        class
    })
}

fn build(thread: &Thread, name: &[u8], builder: Builder) -> Option<&'static Class> {
    let loader = vm().boot_loader();
    let module = loader.module_of(split_package(name).0);
    let bytes =
        vm().boot_path.image.read_class(module.name()?.as_bytes(), name, metadata::allocate_for_ever).ok()??;
    let file = ClassFile::parse(bytes).ok().filter(|file| file.name == name)?;
    let supertype = |name| prepare(thread, name, builder);
    let interfaces = file.interface_names().map(supertype).collect::<Option<_>>()?;
    let superclass = supertype(file.super_name()?)?;
    let heir = Heir { name: file.name, access: file.access, loader, module };
    Some(Blueprint::of_file(file, heir, Some(superclass), interfaces, None).ok()?.place(thread))
}

impl Class {
    fn is_admitted(&self) -> bool {
        self.mirror.peek() != 0
    }
}

/// `None` leaves the class to the ordinary way.
pub(super) fn load(thread: &mut Thread, name: &[u8]) -> JResult<Option<&'static Class>> {
    if !is_possible() || known::CLASS.if_loaded().is_none() {
        return Ok(None);
    }
    let ahead = find(name);
    let Some(class) = ahead.or_else(|| prepare(thread, name, Builder::Program)) else { return Ok(None) };
    for supertype in class.interfaces.iter().copied().chain(class.superclass) {
        // Something else may have been defined under its name since.
        if !supertype.is_admitted() && class.loader.resolve(thread, supertype.name)? != supertype {
            return Ok(None);
        }
    }
    let mirror = new_mirror(thread, class.statics)?;
    let ties = class.ties.lock();
    let is_first = !class.is_admitted() && class.loader.find_loaded(name).is_none();
    if is_first {
        class.come_alive(thread, mirror);
    }
    drop(ties);
    let recorded = class.loader.record(thread, class)?;
    if is_first {
        crate::lookahead::note_class(class, ahead.is_some());
        class.announce(None);
    }
    Ok(Some(recorded))
}

//! The cache of compiled code and profiles, which later runs start from.
//!
//! A target may have several versions, each compiled at some point of an earlier run. A run installs the
//! highest-ranking one whose facts hold, and moves up when that traps. Until one holds it interprets,
//! which loads and links just what the versions are waiting for.
//!
//! - [`names`] names classes, [`record`] writes facts down with them, and [`replay`] checks them.
//! - [`lookup`] chooses among the versions.

mod lookup;
mod names;
mod record;
mod replay;

use std::fmt;
use std::io;
use std::time::{Duration, Instant};

use cranelift_codegen::settings::{Configurable, SetResult};
use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_cache::folder;
use rjit_cache::pack::{Pack, Usage};
use rjit_jit::{Compiled, Tier};
use rjit_vm::code::PackedFrames;
use rjit_vm::{Class, Field, Method, Thread, counters, vm};
use xxhash_rust::xxh3::xxh3_64;

pub use self::lookup::Lookup;
use self::lookup::Versions;
use self::names::{Names, TypeName};
use crate::ledger::Target;
use crate::observations::Observations;
use crate::session::Findings;
use crate::settings::Settings;

/// A busy compiler saves this often, so that little is lost when the process is killed.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);
/// Optimized code outranks all quick code.
const OPTIMIZED: u32 = 1 << 31;

/// What an entry is about.
#[derive(Clone, Copy)]
enum Topic {
    Entry,
    Loop,
    Profile,
    /// A constant static field whose value differs between runs. Only the entry's presence counts.
    VaryingField,
    /// Code with the snapshot barrier, which a run may come to need halfway.
    EntryWithBarrier,
    LoopWithBarrier,
}

/// Entries that are ready to be written.
pub struct Draft {
    key: u64,
    tier: Tier,
    code: Vec<u8>,
    /// With their keys and varieties.
    profiles: Vec<(u64, u32, Vec<u8>)>,
}

pub struct Neighbours(Vec<Pack>);

pub struct Cache {
    pack: Pack,
    names: Mutex<Names>,
    /// Only for targets that have been looked up and have more to offer, or had and are done.
    versions: Mutex<HashMap<Target, Versions>>,
    /// The rank of each profile and varying field that this run has written.
    written: Mutex<HashMap<u64, u32>>,
    last_save: Mutex<Instant>,
}

/// Writes down the processor's features as the compiler detects them, without setting a compiler up.
struct FeatureList<'a>(&'a mut Vec<u8>);

impl Configurable for FeatureList<'_> {
    fn set(&mut self, name: &str, value: &str) -> SetResult<()> {
        self.0.extend(name.bytes().chain(value.bytes()));
        Ok(())
    }

    fn enable(&mut self, name: &str) -> SetResult<()> {
        self.set(name, "true")
    }
}

/// What shapes code, apart from the classes: the executable, the processor and the settings.
fn configuration(settings: &Settings) -> io::Result<u64> {
    let mut parts = rjit_cache::build_fingerprint()?;
    let mut features = FeatureList(&mut parts);
    cranelift_native::infer_native_flags(&mut features).map_err(io::Error::other)?;
    parts.extend(vm().jdk.home.as_os_str().as_encoded_bytes());
    let (is_debugged, options) = (rjit_vm::agent::is_debugged(), &vm().options);
    let classes = (options.restrict_contended, options.finalization);
    let shape = (settings.compiler_options(), settings.ceiling as u8, settings.is_eager, is_debugged, classes);
    postcard::to_extend(&shape, &mut parts).map_err(io::Error::other)?;
    Ok(xxh3_64(&parts))
}

impl Cache {
    pub fn open(settings: &Settings) -> Option<Self> {
        let program = settings.cached_program.clone()?;
        let stem = rjit_cache::location().and_then(|folder| {
            Ok(folder.join(format!("{:016x}-{:016x}", configuration(settings)?, xxh3_64(program.as_bytes()))))
        });
        let (pack, error) = Pack::open(stem.inspect_err(|error| log(format_args!("off: {error}"))).ok()?, program);
        match error {
            Some(error) => log(format_args!("starting {} afresh: {error}", pack.stem().display())),
            None => log(format_args!("{} entries in {}", pack.rows().len(), pack.stem().display())),
        }
        pack.note_use();
        let (names, versions, written) = Default::default();
        Some(Self { pack, names, versions, written, last_save: Mutex::new(Instant::now()) })
    }

    /// The other programs with code that ran last with this build and these settings.
    pub fn neighbours(&self) -> Neighbours {
        const COUNT: usize = 6;
        const MOST_OPENED: usize = 4 * COUNT;
        let own = self.pack.stem();
        let (folder, name) = (own.parent().unwrap_or(own), own.file_name().unwrap_or_default().to_string_lossy());
        let configuration = name.split('-').next().unwrap_or_default();
        let stems = folder::groups(folder).into_iter().flatten().map(|group| group.stem);
        let stems = stems.filter(|stem| stem.starts_with(configuration) && *stem != name).take(MOST_OPENED);
        let packs = stems.map(|stem| Pack::open(folder.join(stem), String::new()).0);
        Neighbours(packs.filter(Pack::has_versions).take(COUNT).collect())
    }

    /// Whether an earlier run of this program has left code.
    pub fn is_warm(&self) -> bool {
        self.pack.has_versions()
    }

    /// Whether this is the program's first or second run.
    pub fn is_young(&self) -> bool {
        self.pack.is_young()
    }

    pub fn class_defined(&self, class: &'static Class) {
        self.names.lock().add(class);
    }

    /// For when the keys of code change.
    pub fn forget_versions(&self) {
        self.versions.lock().clear();
    }

    pub fn forget_classes(&self, is_dead: &dyn Fn(&Class) -> bool) {
        self.names.lock().forget(is_dead);
        self.versions.lock().retain(|target, _| !is_dead(target.method.class()));
    }

    fn key(&self, thread: &Thread, class: &'static Class, topic: Topic, position: usize, bci: u16) -> u64 {
        self.names.lock().of(thread, class).key([topic as u32, position as u32, bci.into()])
    }

    fn code_key(&self, thread: &Thread, Target { method, loop_entry }: Target) -> u64 {
        let topic = match (loop_entry, rjit_vm::gc::needs_snapshot_barrier()) {
            (None, false) => Topic::Entry,
            (None, true) => Topic::EntryWithBarrier,
            (Some(_), false) => Topic::Loop,
            (Some(_), true) => Topic::LoopWithBarrier,
        };
        self.key(thread, method.class(), topic, method.position(), loop_entry.unwrap_or(0))
    }

    fn profile_key(&self, thread: &Thread, method: &Method) -> u64 {
        self.key(thread, method.class(), Topic::Profile, method.position(), 0)
    }

    fn field_key(&self, thread: &Thread, field: &Field) -> u64 {
        self.key(thread, field.class(), Topic::VaryingField, field.position(), 0)
    }

    fn note_varying(&self, thread: &Thread, field: &Field) {
        let key = self.field_key(thread, field);
        if self.pack.find(key).is_empty() && self.written.lock().insert(key, 0).is_none() {
            self.remember(key, &[]);
        }
    }

    /// Whether runs have found different values in this constant field. Code that folds it would serve one run.
    pub fn varies(&self, thread: &Thread, field: &Field) -> bool {
        let key = self.field_key(thread, field);
        self.recall(key).is_some() || self.written.lock().contains_key(&key)
    }

    pub fn recall(&self, key: u64) -> Option<Vec<u8>> {
        let position = self.pack.find(key).next()?;
        self.pack.read(position).inspect(|_| self.pack.mark(position, Usage::Used))
    }

    pub fn remember(&self, key: u64, bytes: &[u8]) {
        self.write(key, 0, true, bytes);
    }

    /// What earlier runs saw, as far as its classes are loaded. Handles of `thread` keep those.
    pub fn saved_profile(&self, thread: &Thread, method: &Method) -> Option<Observations<&'static Class>> {
        let method = Some(method).filter(|method| !method.is_revision())?;
        let saved: Observations<TypeName> =
            postcard::from_bytes(&self.recall(self.profile_key(thread, method))?).ok()?;
        let mut names = self.names.lock();
        Some(saved.renamed(|name| {
            let element = names.guess(thread, name, method.class()).inspect(|class| class.hold(thread))?;
            (0..name.dimensions).try_fold(element, |class, _| class.existing_array_class())
        }))
    }

    /// Encodes fresh code, and those of its profiles that say more than the saved ones.
    pub fn prepare(
        &self,
        thread: &Thread,
        target: Target,
        tier: Tier,
        compiled: &Compiled,
        frames: &PackedFrames,
        findings: &Findings,
    ) -> Draft {
        let code = record::encode(thread, &mut self.names.lock(), tier, compiled, frames.bytes(), findings);
        let profiles = findings.profiles.iter().filter_map(|(id, seen)| {
            let key = self.profile_key(thread, findings.bindings.methods[id.0 as usize]);
            let saved = self.pack.find(key).next().map(|position| self.pack.rows()[position].rank);
            let variety = seen.observations.variety() + 1;
            if self.written.lock().get(&key).copied().or(saved).is_some_and(|known| known >= variety) {
                return None;
            }
            let mut names = self.names.lock();
            let named = seen.observations.renamed(|class| Some(names.type_name(thread, class)));
            Some((key, variety, postcard::to_vec(&named).ok()?))
        });
        Draft { key: self.code_key(thread, target), tier, code, profiles: profiles.collect() }
    }

    pub fn add(&self, target: Target, draft: Draft, rank: u32) {
        log(format_args!("added {target}"));
        self.write(draft.key, full_rank(draft.tier, rank), false, &draft.code);
        for (key, variety, bytes) in draft.profiles {
            self.written.lock().insert(key, variety);
            self.write(key, variety, true, &bytes);
        }
    }

    fn write(&self, key: u64, rank: u32, is_sole: bool, bytes: &[u8]) {
        if let Err(error) = self.pack.add(key, rank, is_sole, bytes) {
            log(format_args!("cannot write {}: {error}", self.pack.stem().display()));
        }
    }

    pub fn save_if_due(&self) {
        if self.last_save.lock().elapsed() > SAVE_INTERVAL {
            self.save();
        }
    }

    pub fn save(&self) {
        self.report_save(self.pack.save(false));
        *self.last_save.lock() = Instant::now();
    }

    /// Saves for the last time.
    pub fn close(&self) {
        self.report_save(self.pack.save(true));
        let (installed, compiled) = (counters::CACHE_INSTALLS.get(), counters::COMPILATIONS.get());
        log(format_args!("{installed} installed from the cache, {compiled} compiled"));
    }

    fn report_save(&self, outcome: io::Result<usize>) {
        match outcome {
            Ok(0) => {}
            Ok(count) => log(format_args!("saved {count} entries")),
            Err(error) => log(format_args!("cannot save {}: {error}", self.pack.stem().display())),
        }
    }
}

fn full_rank(tier: Tier, rank: u32) -> u32 {
    if tier == Tier::Optimizing { rank | OPTIMIZED } else { rank }
}

fn log(message: fmt::Arguments) {
    if vm().options.log.cache {
        vm().log("cache", message);
    }
}

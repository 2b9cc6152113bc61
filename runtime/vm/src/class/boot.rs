//! Where the boot loader finds class files: module patches, the module image, then the appended path.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rjit_classfile::mutf8;
use zip::ZipArchive;

use super::define::Definition;
use super::jimage::Image;
use super::{Class, split_package};
use crate::{JResult, Thread, errors, vm};

/// A folder or a jar. As under `java`, one that cannot be opened has no classes.
struct PathEntry {
    /// The module that it patches, or `None` on the appended path.
    module: Option<String>,
    path: PathBuf,
    jar: OnceLock<Option<Mutex<ZipArchive<BufReader<File>>>>>,
}

pub(crate) fn open_jar(path: &Path) -> Option<ZipArchive<BufReader<File>>> {
    ZipArchive::new(BufReader::new(File::open(path).ok()?)).ok()
}

impl PathEntry {
    fn new(module: Option<String>, path: PathBuf) -> &'static Self {
        Box::leak(Box::new(Self { module, path, jar: OnceLock::new() }))
    }

    fn read(&self, file_name: &str) -> Option<Vec<u8>> {
        let open = || open_jar(&self.path).map(Mutex::new);
        let Some(jar) = self.jar.get_or_init(open) else { return std::fs::read(self.path.join(file_name)).ok() };
        let mut bytes = Vec::new();
        jar.lock().by_name(file_name).ok()?.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

type Origin = (Box<[u8]>, &'static Path);

pub(crate) struct BootPath {
    pub(crate) image: Image,
    entries: Mutex<Vec<&'static PathEntry>>,
    /// The entry of the appended path that each package first came from.
    appended_packages: Mutex<Vec<Origin>>,
}

/// A class file, and the path entry that it came from.
type Found<'a> = (Box<[u8]>, Option<&'a str>);

thread_local! {
    static IS_LOADING: Cell<bool> = const { Cell::new(false) };
}

impl BootPath {
    pub fn open(image: &Path, options: &rjit_options::Options) -> io::Result<Self> {
        let patches = options.patches.iter().map(|(module, path)| (Some(module.clone()), path.clone()));
        let entries = patches.chain(options.boot_append.iter().map(|path| (None, path.clone())));
        let entries = Mutex::new(entries.map(|(module, path)| PathEntry::new(module, path)).collect());
        Ok(Self { image: Image::open(image)?, entries, appended_packages: Mutex::default() })
    }

    pub fn append(&self, path: PathBuf) {
        self.entries.lock().push(PathEntry::new(None, path));
    }

    /// Whether the class being defined came from this path, and not from a program.
    pub(super) fn is_loading() -> bool {
        IS_LOADING.get()
    }

    pub(super) fn load(&self, thread: &mut Thread, name: &[u8]) -> JResult<Option<&'static Class>> {
        if let Some(class) = super::prepared::load(thread, name)? {
            return Ok(Some(class));
        }
        let loader = vm().boot_loader();
        let found = self.read(loader.module_of(split_package(name).0).name(), name).map_err(|error| {
            thread.throw(&errors::INTERNAL, format_args!("cannot read {} from the JDK: {error}", mutf8::to_str(name)))
        })?;
        let Some((bytes, source)) = found else { return Ok(None) };
        let was_loading = IS_LOADING.replace(true);
        let class = loader.define(thread, bytes, &Definition { name: Some(name), source, ..Definition::default() });
        IS_LOADING.set(was_loading);
        class.map(Some)
    }

    fn read(&self, module: Option<&str>, name: &[u8]) -> io::Result<Option<Found<'_>>> {
        let entries = self.entries.lock().clone();
        for entry in entries.into_iter().filter(|entry| entry.module.as_deref() == module) {
            if let Some(bytes) = entry.read(&format!("{}.class", mutf8::to_str(name))) {
                let package = split_package(name).0;
                if module.is_none() && self.appended_location(package).is_none() {
                    self.appended_packages.lock().push((package.into(), &entry.path));
                }
                return Ok(Some((bytes.into(), entry.path.to_str())));
            }
        }
        let Some(module) = module else { return Ok(None) };
        Ok(self.image.read_class(module.as_bytes(), name, |size| vec![0; size].into())?.map(|bytes| (bytes, None)))
    }

    /// The entry of the appended path from which a class of this package has been loaded.
    pub fn appended_location(&self, package: &[u8]) -> Option<&Path> {
        self.appended_packages.lock().iter().find(|row| *row.0 == *package).map(|row| row.1)
    }
}

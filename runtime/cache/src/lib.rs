//! The cache's folder: where it is, and who may have written it. Compiled code and the boot layer are kept there.
//!
//! A [`pack`] stores one program's entries, and [`folder`] bounds their total.

pub mod folder;
pub mod pack;

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub fn location() -> io::Result<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    base.map(|base| base.join("rjit"))
        .ok_or_else(|| io::Error::other("neither XDG_CACHE_HOME nor HOME is an absolute path"))
}

fn require_private(metadata: &Metadata) -> io::Result<()> {
    // SAFETY: the call has no preconditions.
    let is_private = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0;
    is_private.then_some(()).ok_or_else(|| io::Error::other("another user could have written it"))
}

pub fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    require_private(&fs::metadata(folder)?)
}

/// Opens a file of the cache, unless another user could have written it or put it there.
pub fn open(path: &Path, options: &mut fs::OpenOptions) -> io::Result<(File, Metadata)> {
    let file = options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    require_private(&metadata)?;
    require_private(&fs::metadata(path.parent().unwrap_or(path))?)?;
    metadata.is_file().then_some((file, metadata)).ok_or_else(|| io::Error::other("it is no regular file"))
}

/// Moves a file to the back of the line for eviction.
pub fn note_use(file: &File, metadata: &Metadata) {
    /// The time of last use is kept this exactly, so that most runs write nothing.
    const GRAIN: Duration = Duration::from_secs(3600);
    if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > GRAIN)) {
        let _may_be_read_only = file.set_modified(SystemTime::now());
    }
}

/// Bytes that tell this build of rjit from every other.
pub fn build_fingerprint() -> io::Result<Vec<u8>> {
    // The first page of the executable has the linker's hash of all of it.
    let mut page = vec![0; 4096];
    File::open("/proc/self/exe")?.read_exact(&mut page).map(|()| page)
}

//! The cache's folder: where it is, who may have written it, and how large it may grow.

use std::fmt::Write;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Past this, the programs that ran longest ago are evicted.
pub const MAX_SIZE: u64 = 1 << 30;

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

/// The files that share a stem: one program's cache.
pub struct Group {
    pub stem: String,
    pub files: Vec<PathBuf>,
    pub size: u64,
    pub last_used: SystemTime,
}

/// The most recently used first.
pub fn groups(folder: &Path) -> io::Result<Vec<Group>> {
    let mut groups = hashbrown::HashMap::<String, Group>::new();
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    for entry in entries.flatten() {
        let Some(metadata) = entry.metadata().ok().filter(|metadata| !metadata.is_dir()) else { continue };
        let stem = entry.file_name().to_string_lossy().split('.').next().unwrap_or_default().to_owned();
        let empty =
            |stem: &String| Group { stem: stem.clone(), files: Vec::new(), size: 0, last_used: SystemTime::UNIX_EPOCH };
        let group = groups.entry(stem).or_insert_with_key(empty);
        group.files.push(entry.path());
        group.size += metadata.len();
        group.last_used = group.last_used.max(metadata.modified()?);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.last_used));
    Ok(groups)
}

fn remove(group: &Group) -> io::Result<()> {
    let removed = group.files.iter().map(fs::remove_file);
    removed.filter(|result| !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)).collect()
}

/// Removes the least recently used programs until the rest fit in `limit` bytes.
pub fn evict(folder: &Path, limit: u64) -> io::Result<()> {
    let mut total = 0;
    groups(folder)?.iter().try_for_each(|group| {
        total += group.size;
        if total > limit { remove(group) } else { Ok(()) }
    })
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / f64::from(1 << 20))
}

/// What `rjit --cache info` prints.
pub fn cache_info() -> io::Result<String> {
    let folder = location()?;
    let groups = groups(&folder)?;
    let total = megabytes(groups.iter().map(|group| group.size).sum());
    let mut text =
        format!("{}: {} programs, {total} of at most {}\n", folder.display(), groups.len(), megabytes(MAX_SIZE));
    for group in groups {
        let index = super::pack::Index::read(&folder.join(&group.stem));
        let (program, entries) = index.map_or(("(unreadable)".into(), 0), |index| (index.program, index.rows.len()));
        let _ = writeln!(text, "{:>10} {entries:7} entries  {program}", megabytes(group.size));
    }
    Ok(text)
}

/// Empties the cache, and returns what `rjit --cache clear` prints.
pub fn clear_cache() -> io::Result<String> {
    let folder = location()?;
    let groups = groups(&folder)?;
    groups.iter().try_for_each(remove)?;
    Ok(format!("{}: removed {}\n", folder.display(), megabytes(groups.iter().map(|group| group.size).sum())))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_least_recently_used_programs_go_first() {
        let folder = tempfile::tempdir().unwrap();
        for (name, age) in [("old.code", 30), ("old.index", 30), ("used.code", 40), ("used.index", 1), ("new.code", 2)]
        {
            fs::write(folder.path().join(name), [0; 100]).unwrap();
            File::open(folder.path().join(name))
                .unwrap()
                .set_modified(SystemTime::now() - Duration::from_secs(age))
                .unwrap();
        }
        evict(folder.path(), 450).unwrap();
        let stems: Vec<_> = groups(folder.path()).unwrap().into_iter().map(|group| group.stem).collect();
        assert_eq!(stems, ["used", "new"]);
    }

    #[test]
    fn only_private_regular_files_open() {
        let base = tempfile::tempdir().unwrap();
        let folder = base.path().join("rjit");
        create(&folder).unwrap();
        let (path, link) = (folder.join("a.code"), folder.join("b.code"));
        let opens = |path: &Path| open(path, File::options().read(true)).is_ok();
        open(&path, File::options().write(true).create(true)).unwrap();
        std::os::unix::fs::symlink(&path, &link).unwrap();
        assert!(opens(&path) && !opens(&link));
        for (shared, mode) in [(&path, 0o620), (&folder, 0o707)] {
            fs::set_permissions(shared, fs::Permissions::from_mode(mode)).unwrap();
            assert!(!opens(&path));
            fs::set_permissions(shared, fs::Permissions::from_mode(0o700)).unwrap();
        }
    }
}

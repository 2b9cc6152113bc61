//! What the cache's folder holds, and how large it may grow.

use std::fmt::Write;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::location;
use crate::pack::Index;

/// Past either of these, the programs that ran longest ago are evicted.
pub(crate) const MAX_SIZE: u64 = 1 << 30;
/// Every run that writes lists the folder first, which this keeps quick.
const MAX_PROGRAMS: usize = 400;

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

/// Removes the least recently used programs until the rest are few enough and fit in `limit` bytes.
pub(crate) fn evict(folder: &Path, limit: u64) -> io::Result<()> {
    let mut total = 0;
    groups(folder)?.iter().enumerate().try_for_each(|(newer, group)| {
        total += group.size;
        if total > limit || newer >= MAX_PROGRAMS { remove(group) } else { Ok(()) }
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
        let other = if group.stem.starts_with("boot-layer") { "(the JDK's modules)" } else { "(unreadable)" };
        let index = Index::read(&folder.join(&group.stem));
        let (program, entries) = index.map_or((other.into(), 0), |index| (index.program, index.rows.len()));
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
    use std::fs::File;
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;
    use crate::{create, open};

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

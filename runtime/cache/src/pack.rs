//! One program's entries on disk: a `.code` file that only grows, and an `.index` that is replaced whole.
//!
//! The index holds each entry's checksum, and has one of its own. So whatever becomes of either file, by a
//! crash, a full disk or another run, an entry is read back exactly as it was written or not at all.
//! Entries are read rather than mapped, which keeps them out of memory and makes truncation harmless.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::folder;

/// A program's code file stops growing here.
const MAX_SIZE: u64 = 256 << 20;
const BUFFER_SIZE: usize = 32 << 10;
/// An entry is dropped when this many runs in a row have changed the index without using it.
const MAX_IDLE_RUNS: u32 = 32;
/// How many entries one key may have.
const MAX_VERSIONS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    #[serde(with = "postcard::fixint::le")]
    pub key: u64,
    #[serde(with = "postcard::fixint::le")]
    checksum: u64,
    offset: u32,
    length: u32,
    pub rank: u32,
    last_run: u32,
    /// Whether it takes the place of the key's other entries.
    is_sole: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pub program: String,
    run: u32,
    /// By key, then by descending rank.
    pub rows: Vec<Row>,
}

/// Ties a checksum to the file's name, which stands for the build and its settings.
fn seed(stem: &Path) -> u64 {
    xxh3_64_with_seed(stem.file_name().unwrap_or_default().as_encoded_bytes(), 0)
}

impl Index {
    pub fn read(stem: &Path) -> io::Result<Self> {
        let (mut file, metadata) = crate::open(&stem.with_extension("index"), File::options().read(true))?;
        let mut bytes = vec![0; metadata.len().min(MAX_SIZE) as usize];
        file.read_exact(&mut bytes)?;
        let is_intact = |(checksum, rest): &(&[u8; 8], &[u8])| {
            u64::from_le_bytes(**checksum) == xxh3_64_with_seed(rest, seed(stem))
        };
        let index = bytes.split_first_chunk().filter(is_intact).and_then(|(_, rest)| postcard::from_bytes(rest).ok());
        index.ok_or_else(|| io::Error::other("its index is damaged"))
    }

    pub fn write(&self, stem: &Path) -> io::Result<()> {
        let bytes = postcard::to_vec(self).map_err(io::Error::other)?;
        let checksum = xxh3_64_with_seed(&bytes, seed(stem)).to_le_bytes();
        replace(&stem.with_extension("index"), |file| file.write_all(&[&checksum, &bytes[..]].concat()))
    }

    fn tidy(&mut self) {
        use std::cmp::Reverse;
        let run = self.run;
        self.rows.retain(|row| run.saturating_sub(row.last_run) <= MAX_IDLE_RUNS);
        self.rows.sort_by_key(|row| (row.key, Reverse(row.last_run), Reverse(row.rank), Reverse(row.offset)));
        let versions = self.rows.chunk_by(|a, b| a.key == b.key);
        self.rows = versions
            .flat_map(|rows| rows.iter().take(if rows[0].is_sole { 1 } else { MAX_VERSIONS }))
            .copied()
            .collect();
        self.rows.sort_by_key(|row| (row.key, Reverse(row.rank), Reverse(row.offset)));
    }
}

fn bucket_of(key: u64, count: usize) -> usize {
    (((key >> 32) * count as u64) >> 32) as usize
}

/// Writes a file under another name, and then renames it. The caller holds the code file's lock.
fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let (mut file, _) = crate::open(&draft, File::options().write(true).create(true).truncate(true))?;
    fill(&mut file).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Usage {
    Used = 1,
    /// It is dropped at the next save.
    Useless,
}

#[derive(Default)]
struct Writer {
    file: Option<File>,
    buffer: Vec<u8>,
    /// With offsets into the buffer.
    buffered: Vec<Row>,
    /// In the code file, but not yet in the index.
    added: Vec<Row>,
    /// The number that the index has given this run.
    run: Option<u32>,
    has_stopped: bool,
}

pub struct Pack {
    stem: PathBuf,
    program: String,
    /// As they were when the pack was opened. Later entries serve later runs.
    rows: Vec<Row>,
    /// Keys are hashes, so their top bits lead to within a few rows: this has the first row of each bucket.
    buckets: Vec<u32>,
    usage: Vec<AtomicU8>,
    has_versions: bool,
    is_young: bool,
    reader: Option<File>,
    writer: Mutex<Writer>,
}

impl Pack {
    /// The error says why the pack starts empty.
    pub fn open(stem: PathBuf, program: String) -> (Self, Option<io::Error>) {
        let existing = Index::read(&stem).and_then(|index| {
            Ok((index.rows, Some(crate::open(&stem.with_extension("code"), File::options().read(true))?.0)))
        });
        let ((rows, reader), error): ((Vec<Row>, _), _) =
            existing.map_or_else(|error| (Default::default(), Some(error)), |parts| (parts, None));
        let usage = rows.iter().map(|_| AtomicU8::new(0)).collect();
        let (count, mut buckets) = (rows.len() / 2 + 1, Vec::new());
        for (row, position) in rows.iter().zip(0..) {
            buckets.resize(bucket_of(row.key, count) + 1, position);
        }
        buckets.resize(count, rows.len() as u32);
        let has_versions = rows.iter().any(|row| !row.is_sole);
        let is_young = rows.iter().all(|row| row.last_run <= 1);
        (Self { stem, program, rows, buckets, usage, has_versions, is_young, reader, writer: Mutex::default() }, error)
    }

    /// Moves the program to the back of the line for eviction.
    pub fn note_use(&self) {
        if let Some(file) = &self.reader {
            let _ = file.metadata().map(|metadata| crate::note_use(file, &metadata));
        }
    }

    pub fn stem(&self) -> &Path {
        &self.stem
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Whether at most one earlier run has saved anything.
    pub fn is_young(&self) -> bool {
        self.is_young
    }

    /// Whether any entry is of the kind that has versions, as code is.
    pub fn has_versions(&self) -> bool {
        self.has_versions
    }

    /// The positions of a key's rows, the highest rank first.
    pub fn find(&self, key: u64) -> std::ops::Range<usize> {
        let first = self.buckets[bucket_of(key, self.buckets.len())] as usize;
        let start = first + self.rows[first..].iter().take_while(|row| row.key < key).count();
        start..start + self.rows[start..].iter().take_while(|row| row.key == key).count()
    }

    pub fn mark(&self, position: usize, usage: Usage) {
        self.usage[position].store(usage as u8, Relaxed);
    }

    /// `None` if the entry is damaged.
    pub fn read(&self, position: usize) -> Option<Vec<u8>> {
        let row = &self.rows[position];
        let mut bytes = vec![0; row.length as usize];
        let is_read = self.reader.as_ref()?.read_exact_at(&mut bytes, row.offset.into()).is_ok();
        let is_intact = is_read && xxh3_64_with_seed(&bytes, row.key) == row.checksum;
        if !is_intact {
            self.mark(position, Usage::Useless);
        }
        is_intact.then_some(bytes)
    }

    /// Adds an entry, which the next save makes known. After an error nothing more is written.
    pub fn add(&self, key: u64, rank: u32, is_sole: bool, bytes: &[u8]) -> io::Result<()> {
        let mut writer = self.writer.lock();
        if writer.has_stopped {
            return Ok(());
        }
        let (checksum, offset, length) =
            (xxh3_64_with_seed(bytes, key), writer.buffer.len() as u32, bytes.len() as u32);
        writer.buffered.push(Row { key, checksum, offset, length, rank, last_run: 0, is_sole });
        writer.buffer.extend(bytes);
        if writer.buffer.len() < BUFFER_SIZE { Ok(()) } else { self.flush(&mut writer) }
    }

    fn flush(&self, writer: &mut Writer) -> io::Result<()> {
        let (rows, bytes) = (std::mem::take(&mut writer.buffered), std::mem::take(&mut writer.buffer));
        if !rows.is_empty() {
            let end = self.append(writer, &bytes).inspect_err(|_| writer.has_stopped = true)?;
            let start = end.saturating_sub(bytes.len() as u32);
            writer.added.extend(rows.into_iter().map(|row| Row { offset: start + row.offset, ..row }));
        }
        Ok(())
    }

    fn append(&self, writer: &mut Writer, bytes: &[u8]) -> io::Result<u32> {
        let file = match &mut writer.file {
            Some(file) => file,
            empty => {
                let parent = self.stem.parent().unwrap_or(&self.stem);
                crate::create(parent)?;
                folder::evict(parent, folder::MAX_SIZE)?;
                empty.insert(
                    crate::open(
                        &self.stem.with_extension("code"),
                        File::options().read(true).append(true).create(true),
                    )?
                    .0,
                )
            }
        };
        if file.metadata()?.len() + bytes.len() as u64 > MAX_SIZE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        file.write_all(bytes)?;
        // Another process may have added to it meanwhile.
        let end = file.stream_position()?;
        if end > MAX_SIZE { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(end as u32) }
    }

    /// Merges what this run has added into the index on disk, and returns the number of new entries.
    pub fn save(&self, is_final: bool) -> io::Result<usize> {
        let mut writer = self.writer.lock();
        let writer = &mut *writer;
        let flushed = self.flush(writer);
        // Compacting may make room again.
        let was_stopped = writer.has_stopped;
        writer.has_stopped |= is_final;
        let Some(file) = writer.file.as_ref().filter(|_| was_stopped || !writer.added.is_empty()) else {
            return flushed.map(|()| 0);
        };
        // Waiting for a run that has been suspended could take for ever.
        let lock = || file.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(2)));
        (0..20)
            .try_fold((), |(), _| lock().err().map(drop))
            .map_or(Ok(()), |()| Err(io::Error::other("another run is saving")))?;
        let saved = self.merge(file, &writer.added, &mut writer.run, is_final);
        file.unlock()?;
        saved.map(|()| std::mem::take(&mut writer.added).len()).and_then(|count| flushed.map(|()| count))
    }

    fn merge(&self, file: &File, added: &[Row], run: &mut Option<u32>, may_compact: bool) -> io::Result<()> {
        let (path, metadata) = (self.stem.with_extension("code"), file.metadata()?);
        if fs::metadata(&path)?.ino() != metadata.ino() {
            return Err(io::Error::other("another run has replaced it"));
        }
        let mut index = Index::read(&self.stem).unwrap_or_default();
        let run = *run.get_or_insert(index.run + 1);
        (index.program, index.run) = (self.program.clone(), index.run.max(run));
        index.rows.retain_mut(|row| {
            let own = self.find(row.key).find(|&position| self.rows[position].checksum == row.checksum);
            let usage = own.map_or(0, |position| self.usage[position].load(Relaxed));
            row.last_run = if usage == Usage::Used as u8 { run } else { row.last_run };
            usage != Usage::Useless as u8 && u64::from(row.offset) + u64::from(row.length) <= metadata.len()
        });
        index.rows.extend(added.iter().map(|&row| Row { last_run: run, ..row }));
        index.tidy();

        let live: u64 = index.rows.iter().map(|row| u64::from(row.length)).sum();
        if may_compact && metadata.len() > 2 * live + (1 << 20) {
            replace(&path, |compact| {
                let (mut compact, mut bytes, mut offset) =
                    (io::BufWriter::with_capacity(1 << 16, compact), Vec::new(), 0);
                for row in &mut index.rows {
                    bytes.resize(row.length as usize, 0);
                    file.read_exact_at(&mut bytes, row.offset.into())?;
                    compact.write_all(&bytes)?;
                    (row.offset, offset) = (offset, offset + row.length);
                }
                compact.flush()
            })?;
        }
        index.write(&self.stem)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(folder: &tempfile::TempDir) -> Pack {
        Pack::open(folder.path().join("rjit/pack"), "Main".into()).0
    }

    fn entries(pack: &Pack, key: u64) -> Vec<Option<Vec<u8>>> {
        pack.find(key).map(|position| pack.read(position)).collect()
    }

    fn saved(folder: &tempfile::TempDir, entries: &[(u64, u32, bool, &[u8])]) {
        let pack = open(folder);
        entries.iter().for_each(|&(key, rank, is_sole, bytes)| pack.add(key, rank, is_sole, bytes).unwrap());
        assert_eq!(pack.save(true).unwrap(), entries.len());
    }

    #[test]
    fn versions_come_back_by_rank_and_sole_entries_replace() {
        let folder = tempfile::tempdir().unwrap();
        saved(&folder, &[(1, 5, false, b"five"), (2, 0, true, b"old"), (1, 9, false, b"nine")]);
        saved(&folder, &[(2, 0, true, b"new")]);
        let pack = open(&folder);
        assert_eq!(entries(&pack, 1), [Some(b"nine".into()), Some(b"five".into())]);
        assert_eq!(entries(&pack, 2), [Some(b"new".into())]);
    }

    #[test]
    fn every_key_is_found_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let keys: Vec<_> = (0..500).map(|seed| xxh3_64_with_seed(&[], seed)).chain([0, u64::MAX]).collect();
        saved(&folder, &keys.iter().map(|&key| (key, 0, false, &[][..])).collect::<Vec<_>>());
        let pack = open(&folder);
        assert!(keys.iter().all(|&key| entries(&pack, key) == [Some(vec![])] && pack.find(key ^ 1).is_empty()));
    }

    #[test]
    fn runs_side_by_side_keep_each_others_entries() {
        let folder = tempfile::tempdir().unwrap();
        let (first, second) = (open(&folder), open(&folder));
        for (pack, key, bytes) in [(&first, 1, b"a"), (&second, 2, b"b"), (&first, 3, b"c")] {
            pack.add(key, 0, false, bytes).unwrap();
        }
        assert_eq!((second.save(true).unwrap(), first.save(true).unwrap()), (1, 2));
        let pack = open(&folder);
        assert_eq!([1, 2, 3].map(|key| entries(&pack, key).remove(0).unwrap()), [b"a", b"b", b"c"]);
    }

    #[test]
    fn any_changed_or_missing_byte_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        saved(&folder, &[(1, 0, false, b"machine code")]);
        for name in ["rjit/pack.index", "rjit/pack.code"] {
            let path = folder.path().join(name);
            let intact = fs::read(&path).unwrap();
            for position in 0..intact.len() {
                let mut flipped = intact.clone();
                flipped[position] ^= 1;
                for damaged in [&flipped[..], &intact[..position]] {
                    fs::write(&path, damaged).unwrap();
                    assert!(entries(&open(&folder), 1).iter().all(Option::is_none));
                }
            }
            fs::write(&path, intact).unwrap();
        }
        assert_eq!(entries(&open(&folder), 1), [Some(b"machine code".into())]);
    }

    #[test]
    fn a_killed_run_leaves_the_saved_entries_and_its_garbage_is_compacted_away() {
        let folder = tempfile::tempdir().unwrap();
        saved(&folder, &[(1, 0, false, b"kept")]);
        open(&folder).add(2, 0, false, &vec![7; 2 << 20]).unwrap();
        saved(&folder, &[(3, 0, false, b"later")]);
        let pack = open(&folder);
        assert_eq!(
            [1, 2, 3].map(|key| entries(&pack, key)),
            [vec![Some(b"kept".into())], vec![], vec![Some(b"later".into())]]
        );
        assert_eq!(fs::metadata(folder.path().join("rjit/pack.code")).unwrap().len(), 9);
    }

    #[test]
    fn unused_entries_age_out_and_versions_are_bounded() {
        let folder = tempfile::tempdir().unwrap();
        saved(&folder, &[(1, 0, false, b"used"), (2, 0, false, b"idle")]);
        for rank in 0..=MAX_IDLE_RUNS {
            let pack = open(&folder);
            pack.mark(pack.find(1).start, Usage::Used);
            pack.add(3, rank, false, &[rank as u8]).unwrap();
            pack.save(true).unwrap();
        }
        assert_eq!([1, 2, 3].map(|key| open(&folder).find(key).len()), [1, 0, MAX_VERSIONS]);
    }
}

//! Memory for compiled code. It is mapped only for execution, and written through its file descriptor.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::{MmapMut, MmapOptions};
use parking_lot::Mutex;
use rjit_abi::layout::space::CODE;

use super::CompiledCode;
use crate::metadata::Link;

/// Code is placed in whole granules, each of which knows its owner.
const GRANULE: usize = 64;

pub struct CodeHeap {
    file: File,
    /// The address that the file's first byte stands for.
    file_start: usize,
    owners: MmapMut,
    space: Mutex<Space>,
}

struct Space {
    top: usize,
    /// The ends of the free blocks below `top`, by their starts.
    free: BTreeMap<usize, usize>,
}

static FREED_BLOCKS: AtomicU64 = AtomicU64::new(0);
static HEAP: OnceLock<io::Result<CodeHeap>> = OnceLock::new();

fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"rjit-code".as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: a new descriptor has no other owner.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

impl CodeHeap {
    /// Maps the heap on first use.
    pub fn get() -> Result<&'static CodeHeap, &'static io::Error> {
        HEAP.get_or_init(Self::map).as_ref()
    }

    fn map() -> io::Result<Self> {
        // `perf` looks for Java names only in anonymous memory, which the process's own memory file can write.
        let (file, file_start, sharing) = match crate::vm().options.perf_map {
            true => (File::options().write(true).open("/proc/self/mem")?, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS),
            false => (memory_file()?, CODE.start, libc::MAP_SHARED),
        };
        let (access, flags) = (libc::PROT_READ | libc::PROT_EXEC, sharing | libc::MAP_FIXED_NOREPLACE);
        // SAFETY: with NOREPLACE the call cannot disturb an existing mapping.
        if unsafe { libc::mmap(CODE.start as _, CODE.len(), access, flags, file.as_raw_fd(), 0) } as usize != CODE.start
        {
            return Err(io::Error::last_os_error());
        }
        let owners = MmapOptions::new().len(CODE.len() / GRANULE * size_of::<u32>()).no_reserve_swap().map_anon()?;
        Ok(Self { file, file_start, owners, space: Mutex::new(Space { top: CODE.start, free: BTreeMap::new() }) })
    }

    /// Room for `size` bytes, or `None` when the heap is full.
    pub fn allocate(&self, size: usize) -> Option<Range<usize>> {
        let size = size.next_multiple_of(GRANULE);
        let mut space = self.space.lock();
        if let Some((&start, &end)) = space.free.iter().find(|&(start, end)| end - start >= size) {
            space.free.remove(&start);
            if start + size < end {
                space.free.insert(start + size, end);
            }
            return Some(start..start + size);
        }
        let block = space.top..space.top + size;
        (block.end <= CODE.end).then(|| space.top = block.end)?;
        Some(block)
    }

    /// Fills an allocated block that no thread can be running yet.
    pub fn write(&self, block: &Range<usize>, bytes: &[u8]) -> io::Result<()> {
        assert!(bytes.len() <= block.len());
        self.file.write_all_at(bytes, (block.start - self.file_start) as u64)?;
        crate::arch::publish_code(block.clone())
    }

    /// Changes whenever an address may come to mean other code.
    pub(crate) fn generation() -> u64 {
        FREED_BLOCKS.load(Relaxed)
    }

    pub fn free(&self, mut block: Range<usize>) {
        FREED_BLOCKS.fetch_add(1, Relaxed);
        self.set_owner(&block, None);
        if !crate::vm().options.reuses_code_room {
            return;
        }
        let mut space = self.space.lock();
        if let Some(end) = space.free.remove(&block.end) {
            block.end = end;
        }
        if let Some((&start, _)) = space.free.range(..block.start).next_back().filter(|&(_, &end)| end == block.start) {
            block.start = start;
        }
        space.free.insert(block.start, block.end);
    }

    /// The bytes in use, without mapping the heap if nothing has been compiled.
    pub fn used_so_far() -> usize {
        HEAP.get().and_then(|heap| heap.as_ref().ok()).map_or(0, Self::used)
    }

    pub fn used(&self) -> usize {
        let space = self.space.lock();
        space.top - CODE.start - space.free.iter().map(|(start, end)| end - start).sum::<usize>()
    }

    fn owner(&self, address: usize) -> &Link<CompiledCode> {
        assert!(CODE.contains(&address));
        // SAFETY: the table has a zeroed word for each granule, which is only accessed as a `Link`.
        unsafe { &*self.owners.as_ptr().cast::<Link<CompiledCode>>().add((address - CODE.start) / GRANULE) }
    }

    pub(super) fn set_owner(&self, block: &Range<usize>, owner: Option<&'static CompiledCode>) {
        block.clone().step_by(GRANULE).for_each(|address| self.owner(address).set(owner));
    }

    #[inline]
    pub(super) fn owner_of(address: usize) -> Option<&'static CompiledCode> {
        if CODE.contains(&address) { HEAP.get()?.as_ref().ok()?.owner(address).get() } else { None }
    }
}

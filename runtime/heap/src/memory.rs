//! Address space from the operating system. A page costs nothing until it is touched.

use std::io;
use std::ops::Range;

pub(crate) const KB: usize = 1 << 10;
pub(crate) const MB: usize = 1 << 20;
pub(crate) const GB: usize = 1 << 30;

/// Maps `range` as zeroed, writable memory for the rest of the process. Fails if any of it is taken.
pub fn reserve(range: Range<usize>) -> io::Result<()> {
    Mapping::at(range).map(std::mem::forget)
}

/// Zeroed, writable memory, unmapped on drop.
pub(crate) struct Mapping(Range<usize>);

impl Mapping {
    pub fn anywhere(len: usize) -> io::Result<Self> {
        Self::map(0, len, 0)
    }

    pub fn at(range: Range<usize>) -> io::Result<Self> {
        let mapping = Self::map(range.start, range.len(), libc::MAP_FIXED_NOREPLACE)?;
        // Emulators take the address as a mere hint.
        if mapping.0 == range { Ok(mapping) } else { Err(io::ErrorKind::AddrInUse.into()) }
    }

    fn map(address: usize, len: usize, placement: i32) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
        // SAFETY: the mapping is anonymous and replaces no other.
        let start = unsafe { libc::mmap(address as _, len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(start as usize..start as usize + len))
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own.
        unsafe { libc::munmap(self.0.start as _, self.0.len()) };
    }
}

/// Takes all the page faults of `range` in one system call. A hint: the contents do not change.
pub fn populate(range: Range<usize>) {
    // SAFETY: this advice changes no memory.
    unsafe { libc::madvise(range.start as _, range.len(), libc::MADV_POPULATE_WRITE) };
}

/// Asks that `range` be backed by huge pages when it is touched.
pub fn prefer_huge_pages(range: Range<usize>) {
    // SAFETY: this advice changes no memory.
    unsafe { libc::madvise(range.start as _, range.len(), libc::MADV_HUGEPAGE) };
}

/// Gives the pages of `range` back. They read as zero afterwards.
///
/// # Safety
/// The range is page-aligned and mapped, and nothing needs its contents.
pub(crate) unsafe fn discard(range: Range<usize>) {
    // SAFETY: by the contract. The kernel refuses for locked pages, which must still become zero.
    unsafe {
        if libc::madvise(range.start as _, range.len(), libc::MADV_DONTNEED) != 0 {
            zero(range);
        }
    }
}

/// # Safety
/// The range is mapped, and nothing else uses it.
#[inline]
pub(crate) unsafe fn zero(range: Range<usize>) {
    // SAFETY: by the contract.
    unsafe { (range.start as *mut u8).write_bytes(0, range.len()) };
}

#[inline(always)]
pub(crate) fn prefetch_all(range: Range<usize>) {
    const CACHE_LINE: usize = 64;
    range.step_by(CACHE_LINE).for_each(prefetch);
}

/// Starts loading the cache line at `address`, which may be anything.
#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

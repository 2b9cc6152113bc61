//! The metadata space: classes, methods, profiles and monitors, all at 32-bit addresses.
//!
//! Metadata is handed out as `&'static`. What belongs to a class really lives until that class is
//! unloaded, which happens only in a collection that found it unreachable. So code that keeps such a
//! reference across a safepoint must keep the class reachable: by running one of its methods, or by
//! holding its mirror or an instance.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicIsize, AtomicU32, AtomicUsize, Ordering};

use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_abi::layout::space::METADATA;

static TOP: AtomicUsize = AtomicUsize::new(METADATA.start);
/// Freed blocks, by size.
static FREE: Mutex<Option<HashMap<usize, Vec<u32>>>> = Mutex::new(None);
static FREE_BYTES: AtomicUsize = AtomicUsize::new(0);
/// What classes hold outside this space, less what monitors take within it.
static CHARGED: AtomicIsize = AtomicIsize::new(0);

/// Freed blocks are not worth looking through until they add up to this.
const LEAST_TO_REUSE: usize = 64 << 10;
/// Pages are taken from the kernel this many bytes at a time, which costs half as much as their faults.
const STEP: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// Past this, a huge page is a small part of the whole.
const HUGE_PAGES_START: usize = METADATA.start + 6 * HUGE_PAGE;

/// Large sizes are rounded to one of eight steps between powers of two, so that freed blocks fit again.
fn block_size(size: usize) -> usize {
    let mask = (size.next_power_of_two() / 16).max(8) - 1;
    (size.max(1) + mask) & !mask
}

/// Returns `size` zeroed bytes, aligned to 8.
pub(crate) fn allocate_bytes(size: usize) -> *mut u8 {
    let size = block_size(size);
    if FREE_BYTES.load(Ordering::Relaxed) >= LEAST_TO_REUSE
        && let Some(address) = FREE.lock().as_mut().and_then(|free| free.get_mut(&size)?.pop())
    {
        FREE_BYTES.fetch_sub(size, Ordering::Relaxed);
        let block = address as usize as *mut u8;
        // SAFETY: the block was freed with this size, and nothing else refers to it.
        unsafe { block.write_bytes(0, size) };
        return block;
    }
    extend(size)
}

/// Says that the space will grow to about `size` bytes. What that nearly fills comes in huge pages, at half the cost.
pub(crate) fn expect(size: usize) {
    let filled = (size + HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE;
    rjit_heap::prefer_huge_pages(METADATA.start..HUGE_PAGES_START.min(METADATA.start + filled));
}

/// How far the space has grown.
pub(crate) fn extent() -> usize {
    TOP.load(Ordering::Relaxed) - METADATA.start
}

/// Zeroed bytes that are never freed.
pub(crate) fn allocate_for_ever(size: usize) -> &'static mut [u8] {
    // SAFETY: the block is fresh and has this size.
    unsafe { std::slice::from_raw_parts_mut(extend(size.next_multiple_of(8)), size) }
}

thread_local! {
    /// The start and the end of what is left of this thread's own chunk, if it takes chunks.
    static CHUNK: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// For a thread that makes much metadata beside another: the two no longer share cache lines.
pub(crate) fn take_chunks() {
    CHUNK.set(Some((0, 0)));
}

#[inline]
fn extend(size: usize) -> *mut u8 {
    const CHUNK_SIZE: usize = 64 << 10;
    let (start, end) = match CHUNK.get() {
        Some((start, end)) if size <= end - start => (start, end),
        Some(_) if size <= CHUNK_SIZE / 16 => {
            let start = extend_shared(CHUNK_SIZE) as usize;
            (start, start + CHUNK_SIZE)
        }
        _ => return extend_shared(size),
    };
    CHUNK.set(Some((start + size, end)));
    start as *mut u8
}

fn extend_shared(size: usize) -> *mut u8 {
    let start = TOP.fetch_add(size, Ordering::Relaxed);
    let entered = start.next_multiple_of(STEP)..(start + size).next_multiple_of(STEP);
    if entered.end > METADATA.end {
        crate::fatal(format_args!("class metadata has outgrown its limit of {} MB", METADATA.len() >> 20));
    }
    if entered.contains(&HUGE_PAGES_START) {
        rjit_heap::prefer_huge_pages(HUGE_PAGES_START..METADATA.end);
    }
    if !entered.is_empty() {
        rjit_heap::populate(entered);
    }
    start as *mut u8
}

/// # Safety
/// The block came from [`allocate_bytes`] with this size, and is never used again.
pub(crate) unsafe fn free_bytes(block: *const u8, size: usize) {
    let size = block_size(size);
    FREE_BYTES.fetch_add(size, Ordering::Relaxed);
    FREE.lock().get_or_insert_default().entry(size).or_default().push(block as u32);
}

pub fn allocate<T>(value: T) -> &'static T {
    &allocate_slice(std::iter::once(value))[0]
}

pub fn allocate_slice<T>(values: impl ExactSizeIterator<Item = T>) -> &'static mut [T] {
    const { assert!(align_of::<T>() <= 8) };
    let capacity = values.len();
    if capacity == 0 {
        return &mut [];
    }
    let block = allocate_bytes(capacity * size_of::<T>()).cast::<T>();
    let mut len = 0;
    for value in values.take(capacity) {
        // SAFETY: the block is fresh, aligned, and has room for `capacity` values.
        unsafe { block.add(len).write(value) };
        len += 1;
    }
    // SAFETY: exactly `len` values were written.
    unsafe { std::slice::from_raw_parts_mut(block, len) }
}

/// # Safety
/// The values came from [`allocate_slice`] or [`allocate`], and are never used again.
pub(crate) unsafe fn free_slice<T>(values: &[T]) {
    if !values.is_empty() {
        // SAFETY: the caller gives up the values and their block.
        unsafe {
            std::ptr::drop_in_place(std::ptr::from_ref(values).cast_mut());
            free_bytes(values.as_ptr().cast(), size_of_val(values));
        }
    }
}

/// # Safety
/// As for [`free_slice`].
pub(crate) unsafe fn free<T>(value: &T) {
    // SAFETY: passed on from the caller.
    unsafe { free_slice(std::slice::from_ref(value)) }
}

/// Counts memory that classes hold outside this space, or with a negative size gives it back.
pub(crate) fn charge(size: isize) {
    CHARGED.fetch_add(size, Ordering::Relaxed);
}

/// Bytes in use, which `-XX:MaxMetaspaceSize` limits.
pub fn used() -> usize {
    extent().saturating_add_signed(CHARGED.load(Ordering::Relaxed)).saturating_sub(FREE_BYTES.load(Ordering::Relaxed))
}

pub fn address_of<T: ?Sized>(value: &T) -> u32 {
    std::ptr::from_ref(value).cast::<u8>() as u32
}

/// # Safety
/// `address` is that of a live `T` in the metadata space.
#[inline(always)]
pub unsafe fn at<T>(address: u32) -> &'static T {
    // SAFETY: passed on from the caller.
    unsafe { &*(address as usize as *const T) }
}

/// An optional reference into the metadata space, in 32 bits that any thread or compiled code may read.
#[repr(transparent)]
pub struct Link<T: 'static>(AtomicU32, PhantomData<&'static T>);

impl<T> Link<T> {
    pub const fn empty() -> Self {
        Self(AtomicU32::new(0), PhantomData)
    }

    pub fn new(target: Option<&'static T>) -> Self {
        let link = Self::empty();
        link.set(target);
        link
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        let address = self.0.load(Ordering::Acquire);
        // SAFETY: only `set` and `set_once` store here, and they store addresses of `T`.
        (address != 0).then(|| unsafe { at(address) })
    }

    pub fn set(&self, target: Option<&'static T>) {
        self.0.store(target.map_or(0, Self::checked_address), Ordering::Release);
    }

    /// Stores `target` unless another thread came first, whose choice is then the error.
    pub fn set_once(&self, target: &'static T) -> Result<(), &'static T> {
        let swapped = self.0.compare_exchange(0, Self::checked_address(target), Ordering::AcqRel, Ordering::Acquire);
        // SAFETY: as in `get`.
        swapped.map(drop).map_err(|address| unsafe { at(address) })
    }

    /// The target, which `make` gives if there is none. What loses a race is passed to `free` unpublished.
    pub(crate) fn get_or_make(&self, make: impl FnOnce() -> &'static T, free: impl FnOnce(&'static T)) -> &'static T {
        self.get().unwrap_or_else(|| {
            let fresh = make();
            self.set_once(fresh).inspect_err(|_| free(fresh)).err().unwrap_or(fresh)
        })
    }

    fn checked_address(target: &T) -> u32 {
        assert!(METADATA.contains(&std::ptr::from_ref(target).addr()));
        address_of(target)
    }
}

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self::empty()
    }
}

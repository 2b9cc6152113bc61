//! Runs a trace to its end: alone at first, and with helpers once it proves long.
//!
//! Each worker has a private stack, so a push or pop costs no atomic instruction. A worker that runs dry says so,
//! and the next busy one to finish a batch lets it steal every other task.

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::gang::Gang;
use crate::object::Slots;

/// Tasks between two looks at the other workers.
const BATCH: usize = 256;
/// Batches that the first worker does before it recruits each helper. That is some 200 µs, against 50 to wake one.
const BATCHES_PER_RECRUIT: usize = 64;
const SPINS_BEFORE_SLEEP: usize = 2000;

/// A [`Work`] in one word: a tag in the low two bits of an address, and a length above it.
#[derive(Clone, Copy)]
pub(crate) struct Task(usize);

pub(crate) enum Work {
    /// A slot to update, or an object to mark through.
    One(usize),
    Slots(Slots),
    /// Whole cards of one old region.
    Cards(Range<usize>),
}

impl Task {
    const SLOTS: usize = 1;
    const CARDS: usize = 2;
    const TAGS: usize = 3;
    const LENGTH_SHIFT: u32 = 40;
    /// The most bytes in one task, which bounds both the stack and the time between looks at other workers.
    pub const MAX_LENGTH: usize = 2048;

    #[inline(always)]
    pub fn one(address: usize) -> Self {
        Self(address)
    }

    fn push_pieces(stack: &mut Vec<Self>, range: Range<usize>, tag: usize) {
        let piece = |start: usize| Self(start | tag | Self::MAX_LENGTH.min(range.end - start) << Self::LENGTH_SHIFT);
        stack.extend(range.clone().step_by(Self::MAX_LENGTH).rev().map(piece));
    }

    pub fn push_slots(stack: &mut Vec<Self>, slots: Slots) {
        Self::push_pieces(stack, slots.range(), Self::SLOTS);
    }

    pub fn push_cards(stack: &mut Vec<Self>, cards: Range<usize>) {
        Self::push_pieces(stack, cards, Self::CARDS);
    }

    #[inline(always)]
    pub fn work(self) -> Work {
        if self.0 & Self::TAGS == 0 {
            return Work::One(self.0);
        }
        let start = self.0 & ((1 << Self::LENGTH_SHIFT) - 1) & !Self::TAGS;
        let range = start..start + (self.0 >> Self::LENGTH_SHIFT);
        // SAFETY: the range is a piece of the slots given to `push_slots`.
        if self.0 & Self::SLOTS != 0 { Work::Slots(unsafe { Slots::at(range) }) } else { Work::Cards(range) }
    }
}

/// A stack with room made in advance, whose top can stay in a register through a hot loop.
pub(crate) struct Cursor<'a> {
    stack: &'a mut Vec<Task>,
    bottom: *mut Task,
    top: *mut Task,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(stack: &'a mut Vec<Task>, room: usize) -> Self {
        stack.reserve(room);
        let bottom = stack.as_mut_ptr();
        Self { top: bottom.wrapping_add(stack.len()), bottom, stack }
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<Task> {
        // SAFETY: the entries below the top are written.
        (self.top > self.bottom).then(|| unsafe { self.top.sub(1).read() })
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        if self.top > self.bottom {
            self.top = self.top.wrapping_sub(1);
        }
    }

    /// # Safety
    /// There have been fewer pushes than the room asked for.
    #[inline(always)]
    pub unsafe fn push(&mut self, task: Task) {
        // SAFETY: by the contract, the top is within the capacity.
        unsafe { self.top.write(task) };
        self.top = self.top.wrapping_add(1);
    }
}

impl Drop for Cursor<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the entries below the top are written.
        unsafe { self.stack.set_len(self.top.offset_from_unsigned(self.bottom)) };
    }
}

pub(crate) trait Tracer: Send {
    fn stack(&mut self) -> &mut Vec<Task>;

    /// Does about `count` tasks, or all there are. `SHARED` is whether other workers may be running.
    fn work<const SHARED: bool>(&mut self, count: usize);
}

/// Works until no task is left, and returns true, or until `should_stop`. Tasks start and end on the first stack.
pub(crate) fn drain<T: Tracer>(gang: &mut Gang, tracers: &mut [T], should_stop: &(dyn Fn() -> bool + Sync)) -> bool {
    let (first, others) = tracers.split_first_mut().expect("there is a worker");
    let mut batches = 0;
    // One task at a time, as in a linked list, cannot be shared.
    while batches < BATCHES_PER_RECRUIT || others.is_empty() || first.stack().len() < 2 {
        if first.stack().is_empty() || should_stop() {
            return first.stack().is_empty();
        }
        first.work::<false>(BATCH);
        batches += 1;
    }
    let pool = Pool::new(should_stop);
    let unclaimed = Mutex::new(others.iter_mut());
    let help = || {
        let tracer = unclaimed.lock().next();
        tracer.into_iter().for_each(|tracer| pool.work(tracer, false, || ()));
    };
    gang.run(&help, |recruit| {
        recruit();
        pool.work(first, true, || {
            batches += 1;
            if batches % BATCHES_PER_RECRUIT == 0 {
                recruit();
            }
        });
    });
    first.stack().extend(pool.offers.into_inner().packets.into_iter().flatten());
    others.iter_mut().for_each(|tracer| first.stack().append(tracer.stack()));
    first.stack().is_empty()
}

struct Offers {
    packets: Vec<Vec<Task>>,
    busy: usize,
}

struct Pool<'a> {
    offers: Mutex<Offers>,
    changed: Condvar,
    /// Counts changes to `offers`, for those who spin.
    version: AtomicUsize,
    /// Idle workers less packets on offer.
    demand: AtomicIsize,
    should_stop: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Pool<'a> {
    fn new(should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        let offers = Mutex::new(Offers { packets: Vec::new(), busy: 1 });
        Self { offers, changed: Condvar::new(), version: 0.into(), demand: 0.into(), should_stop }
    }

    fn work(&self, tracer: &mut impl Tracer, mut is_busy: bool, mut after_batch: impl FnMut()) {
        loop {
            while !tracer.stack().is_empty() {
                if (self.should_stop)() {
                    return self.rest(&mut self.offers.lock());
                }
                tracer.work::<true>(BATCH);
                if self.demand.load(Relaxed) > 0 && tracer.stack().len() > 1 {
                    self.offer(tracer.stack());
                }
                after_batch();
            }
            let Some(packet) = self.steal(is_busy) else { return };
            tracer.stack().extend(packet);
            is_busy = true;
        }
    }

    fn offer(&self, stack: &mut Vec<Task>) {
        let mut is_given = false;
        let every_other = |_: &mut Task| {
            is_given = !is_given;
            is_given
        };
        let packet = stack.extract_if(.., every_other).collect();
        let mut offers = self.offers.lock();
        offers.packets.push(packet);
        self.demand.fetch_sub(1, Relaxed);
        self.version.fetch_add(1, Relaxed);
        drop(offers);
        self.changed.notify_one();
    }

    fn rest(&self, offers: &mut Offers) {
        offers.busy -= 1;
        if offers.busy == 0 {
            self.version.fetch_add(1, Relaxed);
            self.changed.notify_all();
        }
    }

    /// Waits for a packet. `None` means that nobody is working any more.
    fn steal(&self, was_busy: bool) -> Option<Vec<Task>> {
        let mut offers = self.offers.lock();
        if was_busy {
            self.rest(&mut offers);
        }
        self.demand.fetch_add(1, Relaxed);
        while offers.packets.is_empty() && offers.busy > 0 {
            let version = self.version.load(Relaxed);
            let is_unchanged = || self.version.load(Relaxed) == version;
            let spin = || (0..SPINS_BEFORE_SLEEP).take_while(|_| is_unchanged()).for_each(|_| std::hint::spin_loop());
            MutexGuard::unlocked(&mut offers, spin);
            if is_unchanged() {
                self.changed.wait(&mut offers);
            }
        }
        offers.packets.pop().inspect(|_| offers.busy += 1)
    }
}

//! Copies what is alive out of the condemned regions, depth first, so that objects land beside their children.
//!
//! A copied object's old header becomes a forwarding mark: flags in the class word, and the compressed new address
//! in place of the lock word, which the copy has. An object that cannot move (it is large or pinned, or memory ran
//! out) keeps its header and gets only the flags, so a failed promotion needs no undoing.
//!
//! A slot may be a task twice, since a card's scan takes in whole instances. The second time finds it up to date.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use parking_lot::Mutex;

use crate::bitmap::Bitmap;
use crate::cards::CARD_SIZE;
use crate::mark::Marker;
use crate::memory::{self, KB};
use crate::object::{Object, Slot, Slots, Tail, compress, decompress, shift};
use crate::old_scan::CardScanner;
use crate::references::{Discovery, Judge};
use crate::region::{MAX_AGE, Role, State, region_size};
use crate::shape::{Kind, NEAR_SLOTS, Shape};
use crate::space::Space;
use crate::tracing::{Cursor, Task, Tracer, Work};

const FORWARDED: u64 = 1;
const UNMOVED: u64 = 2;
const STILL_YOUNG: u64 = 4;
const FLAGS: u64 = 7;

/// Objects are copied in steps of this many bytes, so a buffer keeps that much spare.
const COPY_STEP: usize = 32;
const BUFFER_SIZE: usize = 16 * KB;
/// A new buffer holds this many of the object that did not fit the last, which bounds the waste at the ends.
const OBJECTS_PER_BUFFER: usize = 16;

/// Bytes by the age that they have after the collection, where 0 is promotion.
pub(crate) type ByAge = [usize; MAX_AGE as usize + 1];

/// Where a survivor is now.
#[derive(Clone, Copy)]
pub(crate) struct Survivor {
    pub address: usize,
    pub is_young: bool,
}

impl Survivor {
    #[inline(always)]
    fn decode(object: Object, header: u64) -> Self {
        let address = if header & UNMOVED == 0 { decompress((header >> 32) as u32) } else { object.address() };
        Self { address, is_young: header & STILL_YOUNG != 0 }
    }

    /// What became of the object at `address` in a condemned region, if it has been reached.
    pub fn of(address: usize) -> Option<Self> {
        // SAFETY: condemned regions are intact until the collection ends.
        let object = unsafe { Object::at(address) };
        let header = object.header().load(Relaxed);
        (header & FORWARDED != 0).then(|| Self::decode(object, header))
    }

    /// Takes the flags off an object that did not move.
    pub fn settle(object: Object) {
        object.header().store(object.header().load(Relaxed) & !FLAGS, Relaxed);
    }
}

/// What one worker did.
#[derive(Default)]
pub(crate) struct Harvest {
    pub copied: ByAge,
    /// Whole cards that hold only objects promoted by this worker.
    pub promoted_into: Vec<Range<usize>>,
    pub unmoved: Vec<Object>,
    pub ran_out_of_memory: bool,
    /// Slots that refer into candidates for a mixed collection.
    pub remembered: Vec<Slot>,
}

/// Aligned so that no two workers write to one cache line.
#[repr(align(128))]
pub(crate) struct Evacuator<'a> {
    stack: Vec<Task>,
    /// By age.
    buffers: [Range<usize>; MAX_AGE as usize + 1],
    starts: Bitmap,
    scanner: CardScanner,
    /// The states that call for [`Self::note`].
    watched: State,
    space: &'a Mutex<Space>,
    /// If concurrent marking starts here. It needs the classes and old objects that survivors refer to.
    marker: Option<&'a mut Marker>,
    discovery: Discovery,
    harvest: Harvest,
}

fn role_for(age: usize) -> Role {
    if age == 0 { Role::Old } else { Role::Young(age as u8) }
}

impl<'a> Evacuator<'a> {
    pub fn new(space: &'a Mutex<Space>, discovery: Discovery, marker: Option<&'a mut Marker>) -> Self {
        let watched = State::YOUNG.with(if marker.is_some() { State::OLD } else { State::CANDIDATE });
        let starts = space.lock().starts;
        let (stack, buffers, harvest) = Default::default();
        Self { stack, buffers, starts, scanner: CardScanner::new(starts), watched, space, marker, discovery, harvest }
    }

    /// Keeps alive the object that a root refers to. Other workers must not be running.
    #[inline]
    pub fn reach_root(&mut self, address: usize) -> Survivor {
        let state = State::of(address);
        if state.has(State::CONDEMNED) {
            return self.forward::<false>(address, state);
        }
        Survivor { address, is_young: state.has(State::YOUNG) }
    }

    pub fn finish(mut self) -> Harvest {
        let mut space = self.space.lock();
        for (age, buffer) in self.buffers.into_iter().enumerate() {
            self.harvest.copied[age] -= buffer.len();
            space.give_back(role_for(age), buffer);
        }
        self.harvest
    }

    /// Makes a task of the slot if it refers to a condemned object.
    #[inline(always)]
    fn consider<const SHARED: bool>(&mut self, slot: Slot) {
        self.consider_watching::<SHARED>(slot, self.watched);
    }

    #[inline(always)]
    fn consider_watching<const SHARED: bool>(&mut self, slot: Slot, watched: State) {
        let target = slot.load();
        let state = State::of(target);
        if state.has(State::CONDEMNED) {
            memory::prefetch(target);
            self.stack.push(Task::one(slot.address()));
        } else if state.has(watched) {
            self.note::<SHARED>(slot, target, state);
        }
    }

    #[inline(never)]
    fn update<const SHARED: bool>(&mut self, slot: Slot) {
        let target = slot.load();
        let state = State::of(target);
        if state.has(State::CONDEMNED) {
            let survivor = self.forward::<SHARED>(target, state);
            slot.store(survivor.address);
            if survivor.is_young {
                slot.dirty_card();
            }
        } else if state.has(self.watched) {
            self.note::<SHARED>(slot, target, state);
        }
    }

    /// The hot loop: [`Self::update`] for the common tasks, with no call and with the stack's top in a register.
    /// It stops at the first task that it cannot do, and returns how many of `count` are left.
    #[inline(never)]
    fn update_quickly<const SHARED: bool, const SHIFT: u32>(&mut self, mut count: usize) -> usize {
        let (watched, starts, epoch) =
            (self.watched.with(State::CONDEMNED), self.starts, self.marker.as_deref().map(Marker::epoch));
        let mut stack = Cursor::new(&mut self.stack, count * NEAR_SLOTS);
        while count > 0 {
            let Some(Work::One(slot)) = stack.peek().map(Task::work) else { break };
            // SAFETY: only slots of survivors and of old objects are made tasks.
            let slot = unsafe { Slot::at(slot) };
            let address = (slot.cell().load(Relaxed) as usize) << SHIFT;
            let state = State::of(address);
            if !state.has(State::CONDEMNED) || state.has(State::IN_PLACE) {
                break;
            }
            // SAFETY: a live slot refers to it, and condemned regions are intact until the collection ends.
            let object = unsafe { Object::at(address) };
            let (header, age) = (object.header().load(Relaxed), usize::from(state.next_age()));
            let mut redirect = |mark: u64| {
                slot.cell().store((mark >> 32) as u32, Relaxed);
                if age != 0 {
                    slot.dirty_card();
                }
                stack.pop();
                count -= 1;
            };
            if header & FORWARDED != 0 {
                if header & UNMOVED != 0 {
                    break;
                }
                redirect(header);
                continue;
            }
            // SAFETY: a live object's class is loaded.
            let shape = unsafe { Shape::of_class(header as u32) };
            let Some((size, references)) = object.simple_layout::<SHIFT>(shape) else { break };
            let buffer = &mut self.buffers[age];
            let (to, mark) = (buffer.start, (buffer.start as u64 >> SHIFT) << 32);
            if to + size + COPY_STEP > buffer.end
                || epoch.is_some_and(|epoch| !shape.is_reached(epoch))
                || Self::claim::<SHARED>(object, header, mark, age).is_err()
            {
                break;
            }
            buffer.start = to + size;
            redirect(mark);
            Self::copy(object, header, to..to + size);
            if age == 0 {
                starts.set(to);
            }
            // The original is read, since a load from the fresh copy would wait for its stores.
            object.visit_near(references, &mut |field| {
                let child = (field.cell().load(Relaxed) as usize) << SHIFT;
                if child != 0 && State::of(child).has(watched) {
                    memory::prefetch(child);
                    // SAFETY: there is room for the near slots of `count` objects.
                    unsafe { stack.push(Task::one(field.address() - address + to)) };
                }
            });
        }
        count
    }

    /// Keeps the records about a reference that needs no update.
    #[inline(never)]
    fn note<const SHARED: bool>(&mut self, slot: Slot, target: usize, state: State) {
        if state.has(State::YOUNG) {
            slot.dirty_card();
        } else if let Some(marker) = &mut self.marker {
            marker.shade::<SHARED>(target);
        } else if !State::of(slot.address()).has(State::YOUNG) {
            self.harvest.remembered.push(slot);
        }
    }

    /// Evacuates an object of a condemned region, unless that is done already.
    fn forward<const SHARED: bool>(&mut self, address: usize, state: State) -> Survivor {
        // SAFETY: a live slot refers to it, and condemned regions are intact until the collection ends.
        let object = unsafe { Object::at(address) };
        let header = object.header().load(Relaxed);
        if header & FORWARDED != 0 {
            return Survivor::decode(object, header);
        }
        // SAFETY: a live object's class is loaded.
        let shape = unsafe { Shape::of_class(header as u32) };
        let (size, mut age) = (object.size_as(shape), usize::from(state.next_age()));
        if !state.has(State::IN_PLACE) {
            if let Some(to) = self.allocate(age, size) {
                // A worker that loses the race leaves a gap, which nothing ever walks over.
                return Self::claim::<SHARED>(object, header, u64::from(compress(to)) << 32, age).err().unwrap_or_else(
                    || {
                        let copy = Self::copy(object, header, to..to + size);
                        if age == 0 {
                            self.starts.set(to);
                        }
                        self.scan::<SHARED>(copy, shape, age)
                    },
                );
            }
            self.harvest.ran_out_of_memory = true;
            age = 0;
        }
        Self::claim::<SHARED>(object, header, header | UNMOVED, age).err().unwrap_or_else(|| {
            self.harvest.unmoved.push(object);
            self.scan::<SHARED>(object, shape, age)
        })
    }

    /// Replaces the header with `mark` and the flags, unless another worker got there first.
    #[inline(always)]
    fn claim<const SHARED: bool>(object: Object, header: u64, mark: u64, age: usize) -> Result<(), Survivor> {
        let mark = mark | FORWARDED | if age == 0 { 0 } else { STILL_YOUNG };
        if SHARED {
            let swapped = object.header().compare_exchange(header, mark, Relaxed, Relaxed);
            return swapped.map(drop).map_err(|winner| Survivor::decode(object, winner));
        }
        object.header().store(mark, Relaxed);
        Ok(())
    }

    /// `to` is followed by [`COPY_STEP`] spare bytes.
    #[inline(always)]
    fn copy(from: Object, header: u64, to: Range<usize>) -> Object {
        // SAFETY: this worker owns the destination and its spare bytes. What is read past the object is mapped,
        // and the collector never interprets it.
        unsafe {
            (to.start as *mut u64).write(header);
            let mut done = size_of::<u64>();
            loop {
                ((to.start + done) as *mut u8)
                    .copy_from_nonoverlapping((from.address() + done) as *const u8, COPY_STEP);
                done += COPY_STEP;
                if to.start + done >= to.end {
                    return Object::at(to.start);
                }
                // Keeps the optimizer from making a call of this loop, which is nearly always short.
                compiler_fence(SeqCst);
            }
        }
    }

    #[inline(always)]
    fn scan<const SHARED: bool>(&mut self, object: Object, shape: &Shape, age: usize) -> Survivor {
        if let Some(marker) = &mut self.marker {
            marker.reach_classes(object, shape);
        }
        match object.visit_fields(shape, &mut |slot| self.consider::<SHARED>(slot)) {
            Tail::None => {}
            Tail::Slots(slots) => self.scan_slots::<SHARED>(slots),
            Tail::Referent => self.scan_referent::<SHARED>(object, shape.kind),
        }
        Survivor { address: object.address(), is_young: age != 0 }
    }

    #[inline(never)]
    fn scan_slots<const SHARED: bool>(&mut self, slots: Slots) {
        if slots.range().len() > Task::MAX_LENGTH {
            return Task::push_slots(&mut self.stack, slots);
        }
        slots.iter().for_each(|slot| self.consider::<SHARED>(slot));
    }

    #[inline(never)]
    fn scan_referent<const SHARED: bool>(&mut self, reference: Object, kind: Kind) {
        let slot = self.discovery.layout.referent_of(reference);
        if !(State::of(slot.load()).has(State::CONDEMNED) && self.discovery.discover(reference, kind)) {
            self.consider::<SHARED>(slot);
        }
    }

    #[inline(never)]
    fn scan_cards<const SHARED: bool>(&mut self, cards: Range<usize>) {
        // Dirty cards are scattered, so the hardware cannot guess the next.
        if let Some(Work::Cards(next)) = self.stack.last().map(|task| task.work()) {
            self.scanner.prefetch(next.start);
        }
        let layout = self.discovery.layout;
        // Marking needs nothing from here: it scans the old objects that are alive for itself.
        let watched = State::YOUNG.with(State::CANDIDATE);
        let mut scanner = self.scanner;
        scanner.visit(
            &layout,
            cards,
            #[inline(always)]
            |slot| self.consider_watching::<SHARED>(slot, watched),
        );
        self.scanner = scanner;
    }

    /// Takes `size` bytes that have spare ones after them.
    #[inline(always)]
    fn allocate(&mut self, age: usize, size: usize) -> Option<usize> {
        let buffer = &mut self.buffers[age];
        if buffer.start + size + COPY_STEP > buffer.end {
            return self.make_room(age, size);
        }
        buffer.start += size;
        Some(buffer.start - size)
    }

    /// Allocates from a new piece, which extends or replaces the buffer.
    #[cold]
    fn make_room(&mut self, age: usize, size: usize) -> Option<usize> {
        if self.harvest.ran_out_of_memory {
            return None;
        }
        let needed = (size + COPY_STEP).next_multiple_of(CARD_SIZE);
        let (buffer, copied) = (&mut self.buffers[age], &mut self.harvest.copied[age]);
        let mut space = self.space.lock();
        let piece = space.carve(role_for(age), needed, BUFFER_SIZE.max(OBJECTS_PER_BUFFER * needed))?;
        *copied += piece.len();
        if age == 0 {
            self.harvest.promoted_into.push(piece.clone());
        }
        if piece.start == buffer.end && !piece.start.is_multiple_of(region_size()) {
            buffer.end = piece.end;
        } else {
            *copied -= buffer.len();
            space.give_back(role_for(age), std::mem::replace(buffer, piece));
        }
        buffer.start += size;
        Some(buffer.start - size)
    }
}

impl Tracer for Evacuator<'_> {
    fn stack(&mut self) -> &mut Vec<Task> {
        &mut self.stack
    }

    #[inline(never)]
    fn work<const SHARED: bool>(&mut self, mut count: usize) {
        while count > 0 {
            count = if shift() == 3 {
                self.update_quickly::<SHARED, 3>(count)
            } else {
                self.update_quickly::<SHARED, 4>(count)
            };
            count = count.saturating_sub(1);
            match self.stack.pop().map(Task::work) {
                None => return,
                // SAFETY: only slots of survivors and of old objects are made tasks.
                Some(Work::One(slot)) => self.update::<SHARED>(unsafe { Slot::at(slot) }),
                Some(Work::Slots(slots)) => self.scan_slots::<SHARED>(slots),
                Some(Work::Cards(cards)) => self.scan_cards::<SHARED>(cards),
            }
        }
    }
}

impl Judge for Evacuator<'_> {
    fn discovery(&mut self) -> &mut Discovery {
        &mut self.discovery
    }

    fn survives(&mut self, referent: Slot) -> bool {
        let target = referent.load();
        let survives = !State::of(target).has(State::CONDEMNED) || Survivor::of(target).is_some();
        if survives {
            self.update::<false>(referent);
        }
        survives
    }

    fn resurrect(&mut self, referent: Slot) {
        self.consider::<false>(referent);
    }
}

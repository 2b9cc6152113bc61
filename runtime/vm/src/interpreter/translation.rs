//! A translated method: its operations, and the way back from them to bytecode.

use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_classfile::flow::{Blocks, SlotKinds};
use rjit_classfile::{Bci, Kind};

use super::op::Op;
use super::operands::Operand;
use super::quicken::Site;
use super::translate::{self, Style};
use crate::{Method, metadata};

/// The bytecode index of operations that run before the first bytecode.
pub(super) const ENTRY: Bci = Bci::MAX;

/// An operation's offset, and a bytecode index.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(super) struct Position {
    pub offset: u32,
    pub bci: Bci,
}

/// The slots that hold references, by bytecode and by whether its call is in progress.
type ReferenceMaps = HashMap<(Bci, bool), Box<[u32]>>;

/// The operations follow it in memory.
#[repr(C)]
pub(crate) struct Translation {
    /// In bytes.
    pub(super) frame_size: u32,
    pub(super) size: u32,
    pub(super) method: &'static Method,
    pub(super) bytecode: &'static [u8],
    pub(super) max_locals: u16,
    pub(super) style: Style,
    /// The bytecode of each operation that can stop, by ascending offset.
    pub(super) positions: &'static [Position],
    /// Where handlers start, and in an exact translation every bytecode, by ascending index.
    pub(super) starts: &'static [Position],
    pub(super) maps: Mutex<Option<Box<ReferenceMaps>>>,
}

impl Translation {
    pub(super) fn place(self, words: &[u64]) -> &'static Self {
        let place = metadata::allocate_bytes(size_of::<Self>() + size_of_val(words)).cast::<Self>();
        // SAFETY: the block is fresh, aligned and has room for both.
        unsafe {
            place.write(self);
            place.add(1).cast::<u64>().copy_from_nonoverlapping(words.as_ptr(), words.len());
            &*place
        }
    }

    /// # Safety
    /// It came from [`Self::place`], and is never used again.
    pub unsafe fn free(&self) {
        // SAFETY: passed on from the caller; the tables were allocated with the translation.
        unsafe {
            metadata::free_slice(self.positions);
            metadata::free_slice(self.starts);
            self.maps.lock().take();
            metadata::free_bytes(std::ptr::from_ref(self).cast(), size_of::<Self>() + self.size as usize);
        }
    }

    #[inline(always)]
    pub(super) fn first_op(&self) -> Op {
        Op((std::ptr::from_ref(self).expose_provenance() + size_of::<Self>()) as *const u8)
    }

    /// The bytecode of the operation that contains `address`.
    pub(super) fn bci_at(&self, address: usize) -> Option<Bci> {
        let offset = (address - self.first_op().0 as usize) as u32;
        let after = self.positions.partition_point(|position| position.offset <= offset);
        Some(self.positions[after.checked_sub(1)?].bci).filter(|&bci| bci != ENTRY)
    }

    /// The operation at which `bci` starts, or with a `skip` of 1 the next bytecode.
    pub(super) fn start_of(&self, bci: Bci, skip: usize) -> Op {
        let index = self.starts.binary_search_by_key(&bci, |start| start.bci);
        let index = index.unwrap_or_else(|_| panic!("{} cannot resume at {bci}", self.method));
        self.first_op().plus(self.starts[index + skip].offset as usize)
    }

    /// In an exact translation, where the operations of `bci` end.
    pub(super) fn end_of(&self, bci: Bci) -> Op {
        let start = (self.start_of(bci, 0).0 as usize - self.first_op().0 as usize) as u32;
        let next = self.positions.get(self.positions.partition_point(|position| position.offset <= start));
        self.first_op().plus(next.map_or(self.size, |next| next.offset) as usize)
    }

    pub(super) fn visit_references(&self, bci: Option<Bci>, is_in_call: bool, mut visit: impl FnMut(usize)) {
        let mut maps = self.maps.lock();
        let map = maps.get_or_insert_default().entry((bci.unwrap_or(ENTRY), is_in_call));
        let map = map.or_insert_with(|| {
            bci.map_or_else(|| self.argument_references(), |bci| self.references_at(bci, is_in_call))
        });
        map.iter().for_each(|&slot| visit(slot as usize));
    }

    fn argument_references(&self) -> Box<[u32]> {
        let receiver = (!self.method.is_static()).then_some(Kind::Reference);
        let kinds = receiver.into_iter().chain(self.method.signature().parameter_kinds());
        let slots = kinds.scan(0, |next, kind| Some((std::mem::replace(next, *next + u32::from(kind.slots())), kind)));
        slots.filter(|&(_, kind)| kind == Kind::Reference).map(|(slot, _)| slot).collect()
    }

    /// The locals that hold references, and wherever the translation keeps those on the operand stack. A local
    /// that is never read again counts too: under HotSpot's interpreter it does, and programs rely on that.
    fn references_at(&self, bci: Bci, is_in_call: bool) -> Box<[u32]> {
        let (member, pool) = (self.method.member(), self.method.source().pool());
        let blocks =
            self.method.code().and_then(|code| Blocks::new(&code, pool).ok()).expect("the method was translated");
        let mut kinds =
            SlotKinds::new(&blocks, &member, pool).before(&blocks, pool, bci).expect("a frame is at reachable code");
        if is_in_call {
            let pops = self.method.instruction_at(bci).stack_effect(pool).map_or(0, |effect| effect.pops);
            kinds.stack.truncate(kinds.stack.len() - usize::from(pops));
        }
        let locals =
            (0..).zip(&kinds.locals).filter_map(|(local, &kind)| (kind == Some(Kind::Reference)).then_some(local));
        let operands = translate::operands_before(self.method, &blocks, self.style, bci).into_iter().zip(&kinds.stack);
        let operands = operands.filter_map(|operand| match operand {
            (Operand::Slot(slot), Some(Kind::Reference)) => Some(slot),
            _ => None,
        });
        let mut slots: Vec<u32> = locals.chain(operands).map(u32::from).collect();
        slots.sort_unstable();
        slots.dedup();
        slots.into()
    }
}

impl Method {
    /// What a call runs: the entry of compiled code, or else the translation. It passes no safepoint.
    #[inline]
    pub(super) fn body(&'static self, thread: &mut crate::Thread) -> Result<usize, &'static Translation> {
        if let Some(translation) = self.interpreter_entry.get() {
            return Err(translation);
        }
        let method = self.current();
        if method.activity().translation_in_use().is_none()
            && method.compiled_code().is_none()
            && !method.is_native()
            && !method.is_stand_in()
        {
            crate::vm().tiers().inspect(|tiers| tiers.before_translation(thread, method));
        }
        self.original().entry_for(thread).ok_or_else(|| method.translation())
    }

    /// The entry of an original's compiled code, unless a debugger keeps the thread in the interpreter.
    #[inline(always)]
    pub(super) fn entry_for(&self, thread: &crate::Thread) -> Option<usize> {
        self.compiled_entry().filter(|_| !thread.watch.wants(crate::agent::watch::interest::INTERPRETING))
    }

    /// The translation that calls run. Making it passes no safepoint.
    #[inline]
    pub(super) fn translation(&'static self) -> &'static Translation {
        self.activity().translation_in_use().unwrap_or_else(|| {
            let (link, ahead) = (&self.activity().translation, self.activity().translation.get());
            crate::lookahead::note_method(self, ahead.is_some());
            let translation =
                ahead.unwrap_or_else(|| self.translate_once(link, false, &mut None).unwrap_or_else(|it| it));
            self.activity().is_interpreted.store(true, std::sync::atomic::Ordering::Release);
            self.update_entries();
            translation
        })
    }

    /// Makes the translation without putting it to use: the method's first call still asks the tiers for code.
    /// References whose pool index `is_likely` picks are resolved too, as far as the program cannot tell.
    /// Returns whether the method had no translation until now.
    pub(crate) fn translate_ahead(&'static self, thread: &mut crate::Thread, is_likely: impl Fn(u16) -> bool) -> bool {
        let link = &self.activity().translation;
        if link.get().is_some() || self.compiled_entry().is_some() {
            return false;
        }
        let mut sites = Some(Vec::with_capacity(32));
        let Ok(translation) = self.translate_once(link, false, &mut sites) else { return false };
        for site in sites.into_iter().flatten().filter(|site| is_likely(site.pool_index)) {
            translation.quicken_quietly(thread, site);
        }
        true
    }

    /// The translation that can resume at any bytecode.
    pub(super) fn exact_translation(&'static self) -> &'static Translation {
        let link = &self.activity().exact_translation;
        link.get().unwrap_or_else(|| self.translate_once(link, true, &mut None).unwrap_or_else(|earlier| earlier))
    }

    /// The error is the translation of a thread that was quicker.
    fn translate_once(
        &'static self,
        link: &metadata::Link<Translation>,
        is_exact: bool,
        sites: &mut Option<Vec<Site>>,
    ) -> Result<&'static Translation, &'static Translation> {
        let style = Style {
            is_exact: is_exact || crate::agent::is_debugged(),
            is_for_calls: !is_exact,
            is_profiled: crate::vm().tiers().is_some(),
        };
        let translation = translate::translate(self, style, sites);
        // SAFETY: the translation that lost the race was never published.
        link.set_once(translation).inspect_err(|_| unsafe { translation.free() }).map(|()| translation)
    }
}

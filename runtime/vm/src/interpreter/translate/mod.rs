//! From bytecode to operations, in one pass that resolves nothing.
//!
//! Loads and constants become operands of what uses them, a store becomes the destination of what comes
//! before it, and comparisons fuse with their branches. An *exact* translation does none of that, so a
//! frame can resume at any bytecode with its plain locals and stack.

mod instruction;

use parking_lot::Mutex;
use rjit_abi::layout::profile::HEADER_CELLS;
use rjit_classfile::flow::Blocks;
use rjit_classfile::{Bci, Code, ConstantPool, JavaType, access, decode_inline};
use rjit_options::Verification;

use super::emit::Emitter;
use super::op::NARROW;
use super::operands::{Operand, Operands};
use super::quicken::Site;
use super::translation::{Position, Translation};
use super::{control, invoke, probe, slow};
use crate::agent::{self, watch::interest::ENTRIES};
use crate::class::Annotation;
use crate::{Method, metadata, profile, vm};

/// Beyond the operand stack: for a swap, and for the result of a void call.
const SPARE_SLOTS: u16 = 2;

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub is_exact: bool,
    /// Whether calls enter it. Under a debugger that one is exact too.
    pub is_for_calls: bool,
    pub is_profiled: bool,
}

/// A distance that is still to be filled in.
struct Jump {
    op: usize,
    field: usize,
    block: usize,
    /// Whether it goes backwards, and so must pass an operation that polls and counts.
    needs_poll: bool,
}

#[derive(Clone, Copy)]
struct Place {
    bci: Bci,
    next: Bci,
    block_end: Bci,
}

/// What is known of a block's entry.
#[derive(Clone, Copy)]
struct Entry {
    depth: Option<u16>,
    offset: u32,
}

struct Translator {
    method: &'static Method,
    pool: &'static ConstantPool<'static>,
    entries: Vec<Entry>,
    style: Style,
    out: Emitter,
    operands: Operands,
    jumps: Vec<Jump>,
    starts: Vec<Position>,
    sites: Option<Vec<Site>>,
    /// The address of the profile, and of the current instruction's cells.
    profile: u32,
    cells: u32,
    takes_locks: bool,
    /// Stop before this bytecode.
    stop_at: Option<Bci>,
}

/// Code that nobody has verified is checked here, as handlers trust their operands.
fn blocks_of(method: &Method, code: &Code<'static>) -> Option<Blocks<'static>> {
    let class = method.class();
    let is_appended = class.loader().is_boot() && class.module().name().is_none();
    let is_unverified = is_appended || vm().options.verification == Verification::None;
    if is_unverified { Blocks::new(code, method.source().pool()) } else { Blocks::outline(code) }.ok()
}

/// `sites`, if it is there, gets the operations that name a class or a member.
pub(super) fn translate(method: &'static Method, style: Style, sites: &mut Option<Vec<Site>>) -> &'static Translation {
    let replacement = (style.is_for_calls
        && method.class().loader().is_boot()
        && !method.is_revision()
        && method.has(Annotation::IntrinsicCandidate))
    .then(|| vm().hooks().replacement(method).inspect(|&code| method.set_native(Some(code))))
    .flatten();
    let code = method.code().filter(|_| replacement.is_none());
    let slots = code.and_then(|code| code.max_locals.checked_add(code.max_stack)?.checked_add(SPARE_SLOTS + 2));
    let blocks = code.filter(|_| slots.is_some()).and_then(|code| blocks_of(method, &code));
    let max_locals = blocks.as_ref().map_or(method.argument_slots() as u16, |blocks| blocks.code.max_locals);

    let has_kernel = method.has_kernel();
    let style = Style { is_profiled: style.is_profiled && !has_kernel, ..style };
    let mut translator = Translator::new(method, style, max_locals, blocks.as_ref());
    translator.sites = sites.take();
    if has_kernel && style.is_for_calls {
        translator.out.narrow(slow::try_kernel, 0, 0, 0);
    }
    match &blocks {
        Some(blocks) => translator.bytecode_method(blocks),
        None if method.linker().is_some() => translator.linker_method(),
        None if code.is_none() && !method.is_unusable() => translator.native_method(),
        None => drop(translator.out.narrow(slow::refuse_call, 0, 0, 0)),
    }
    let frame_slots = max_locals + blocks.as_ref().map_or(0, |blocks| blocks.code.max_stack) + SPARE_SLOTS;
    *sites = translator.sites.take();
    let Translator { out, starts, .. } = translator;
    Translation {
        frame_size: 8 * u32::from(frame_slots),
        size: out.offset() as u32,
        method,
        bytecode: code.map_or(&[], |code| code.bytecode),
        max_locals,
        style,
        positions: metadata::allocate_slice(out.positions.iter().copied()),
        starts: metadata::allocate_slice(starts.into_iter()),
        maps: Mutex::new(None),
    }
    .place(out.words())
}

/// Where a translation keeps the operand stack just before `bci`.
pub(super) fn operands_before(method: &'static Method, blocks: &Blocks, style: Style, bci: Bci) -> Vec<Operand> {
    let mut translator = Translator::new(method, style, blocks.code.max_locals, Some(blocks));
    translator.stop_at = Some(bci);
    translator.block(blocks, blocks.index_at(bci));
    translator.operands.stack
}

impl Translator {
    fn new(method: &'static Method, style: Style, max_locals: u16, blocks: Option<&Blocks>) -> Self {
        let entries = blocks.map_or(&[][..], |blocks| blocks).iter();
        Self {
            method,
            pool: method.source().pool(),
            jumps: Vec::with_capacity(entries.len().saturating_sub(1)),
            entries: entries.map(|block| Entry { depth: block.entry_depth, offset: 0 }).collect(),
            style,
            out: Emitter::new(blocks.map_or(0, |blocks| blocks.code.bytecode.len())),
            operands: Operands::new(max_locals, blocks.map_or(0, |blocks| blocks.code.max_stack)),
            starts: Vec::new(),
            sites: None,
            profile: 0,
            cells: 0,
            takes_locks: method.is(access::SYNCHRONIZED),
            stop_at: None,
        }
    }

    fn lock_if_synchronized(&mut self) {
        if self.method.is(access::SYNCHRONIZED) {
            self.out.narrow(slow::lock_method, 0, 0, 0);
        }
    }

    fn native_method(&mut self) {
        self.lock_if_synchronized();
        self.probe(None, if self.method.is_stand_in() { 0 } else { ENTRIES });
        self.out.narrow(
            if agent::is_debugged() { slow::call_native::<true> } else { slow::call_native::<false> },
            0,
            0,
            0,
        );
    }

    /// Under a debugger, adds the probe before a bytecode or at the entry.
    #[inline]
    fn probe(&mut self, bci: Option<Bci>, interests: u16) {
        if agent::is_debugged() {
            let mark = self.method.breakpoints().mark_address(bci);
            self.out.narrow(probe::probe, self.operands.free_slot(), interests, mark);
        }
    }

    fn linker_method(&mut self) {
        let count = self.method.argument_slots() as u16;
        (0..count).for_each(|slot| self.operands.push(Operand::Slot(slot), 1));
        let op = self.call(invoke::LINKER, count, 1);
        self.out.set_word(op + invoke::TARGET, self.method.address());
        self.out.narrow(control::return_handler(JavaType::Long, false), 0, 0, count.into());
    }

    fn bytecode_method(&mut self, blocks: &Blocks) {
        if self.style.is_profiled {
            self.profile = self.method.profile_for(|| blocks.census).address();
            self.cells = self.profile + 4 * HEADER_CELLS;
            if self.style.is_for_calls {
                self.out.narrow(slow::first_entry, 0, 0, self.profile);
            }
        }
        self.lock_if_synchronized();
        if self.method.class().superclass().is_none() && self.method.is_constructor() && self.style.is_for_calls {
            self.out.narrow(slow::register_finalizer, 0, 0, 0);
        }
        self.probe(None, ENTRIES);
        self.takes_locks |= blocks.census.monitor_entries != 0;

        // Nearly every block is reached from an earlier one, which gives its depth at no cost.
        let mut are_depths_complete = self.entries[0].depth.replace(0).is_some();
        for handler in blocks.code.handlers.iter().filter(|it| it.start < it.target && !are_depths_complete) {
            self.entries[blocks.index_at(handler.target)].depth = Some(1);
        }
        for (index, block) in blocks.iter().enumerate() {
            self.entries[index].offset = self.out.offset() as u32;
            if self.entries[index].depth.is_none() && !std::mem::replace(&mut are_depths_complete, true) {
                let analysed = Blocks::new(&blocks.code, self.pool).expect("the code is verified");
                self.entries.iter_mut().zip(&*analysed).for_each(|(entry, block)| entry.depth = block.entry_depth);
            }
            if self.entries[index].depth.is_none() {
                self.cells += 4 * blocks
                    .instructions(index)
                    .map(|decoded| profile::cell_count(&decoded.instruction))
                    .sum::<u32>();
                continue;
            }
            if block.is_handler && !self.style.is_exact {
                self.starts.push(Position { offset: self.out.offset() as u32, bci: block.start });
            }
            self.block(blocks, index);
        }

        let mut index = 0;
        while let Some(&Jump { op, field, block, needs_poll }) = self.jumps.get(index) {
            let offset =
                if needs_poll { self.back_edge(blocks, block, None) } else { self.entries[block].offset as usize };
            self.out.set_word(op + field, offset.wrapping_sub(op) as u32);
            index += 1;
        }
    }

    /// Decoding is inlined into this loop, so that an instruction takes one unpredictable jump and is never stored.
    fn block(&mut self, blocks: &Blocks, index: usize) {
        self.out.seal();
        self.operands.reset(self.entries[index].depth.unwrap_or(0));
        let (mut bci, end) = (blocks[index].start, self.stop_at.unwrap_or(blocks[index].end));
        let mut falls_through = false;
        while bci < end {
            let start = self.out.offset();
            if self.style.is_exact {
                self.starts.push(Position { offset: start as u32, bci });
                self.out.positions.push(Position { offset: start as u32, bci });
            }
            let Ok((instruction, next)) = decode_inline(blocks.code.bytecode, bci) else { unreachable!("it is sound") };
            if self.style.is_exact {
                self.probe(Some(bci), probe::interests_in(&instruction));
            }
            let place = Place { bci, next, block_end: blocks[index].end };
            falls_through = instruction.falls_through();
            bci = self.instruction(blocks, instruction, place, &mut falls_through);
            if self.style.is_exact {
                self.operands.settle_all(&mut self.out);
                self.out.seal();
                if self.out.offset() == start {
                    self.out.narrow(control::goto, 0, 0, NARROW as u32);
                }
            }
        }
        if falls_through && self.stop_at.is_none() {
            self.operands.settle_all(&mut self.out);
            self.reach(index + 1);
        }
    }

    /// Control goes to `block` with the present operand stack.
    fn reach(&mut self, block: usize) -> usize {
        self.entries[block].depth = Some(self.operands.stack.len() as u16);
        block
    }
}

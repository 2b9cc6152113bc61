//! From bytecode to operations, in one pass that resolves nothing.
//!
//! Loads and constants become operands of what uses them, a store becomes the destination of what comes
//! before it, and comparisons fuse with their branches. An *exact* translation does none of that, so a
//! frame can resume at any bytecode with its plain locals and stack.

use parking_lot::Mutex;
use rjit_abi::layout::profile::{BRANCH_CELLS, HEADER_CELLS, TYPE_CELLS};
use rjit_classfile::flow::Blocks;
use rjit_classfile::{
    Bci, BinaryOp, Code, Constant, ConstantPool, Instruction, InvokeKind, JavaType, Kind, MethodDescriptor, Switch,
    access, decode, decode_inline,
};
use rjit_options::Verification;

use super::control::{self, Comparison};
use super::emit::Emitter;
use super::op::{A, B, DST, Handler, NARROW, WIDE, X, Y};
use super::operands::{Operand, Operands};
use super::quicken::Site;
use super::translation::{Position, Translation};
use super::{arithmetic, invoke, memory, probe, slow};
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

    /// The instruction after this one and its end, if the two may become one operation.
    fn partner<'a>(&self, blocks: &Blocks<'a>, place: Place) -> Option<(Instruction<'a>, Bci)> {
        (!self.style.is_exact && place.next < place.block_end).then(|| decode(blocks.code.bytecode, place.next).ok())?
    }

    fn pop(&mut self, kind: Kind) -> u16 {
        self.operands.pop_slot(&mut self.out, kind)
    }

    /// Pops a value for the field `b`, and says whether it is there as a constant.
    fn pop_second(&mut self, kind: Kind, allows: impl FnOnce(i32) -> bool) -> (u32, bool) {
        match self.operands.pop(kind) {
            Operand::Constant(value) if i32::try_from(value).is_ok_and(allows) => (value as u32, true),
            operand => (self.operands.in_slot(&mut self.out, operand, self.operands.stack.len()).into(), false),
        }
    }

    /// Pushes the value that the operation just written leaves in the slot named at `destination`.
    fn push_result(&mut self, destination: usize, slots: u16) {
        let slot = self.operands.free_slot();
        self.out.set_half(destination, slot);
        self.out.last_destination = Some(destination).filter(|_| slots > 0);
        self.operands.push(Operand::Slot(slot), slots);
    }

    fn compute(&mut self, handler: Handler, a: u16, b: u32, slots: u16) {
        let op = self.out.narrow(handler, 0, a, b);
        self.push_result(op + DST, slots);
    }

    fn compute_wide(&mut self, handler: Handler, a: u16, slots: u16) {
        let op = self.out.wide(handler, 0, a, 0, [0, self.cells]);
        self.push_result(op + DST, slots);
    }

    fn push_constant(&mut self, bits: i64, kind: Kind) {
        self.operands.push(Operand::Constant(bits), kind.slots());
    }

    fn store(&mut self, kind: Kind, local: u16) {
        let value = self.operands.pop(kind);
        self.operands.settle(&mut self.out, 0, |operand| operand == Operand::Slot(local));
        let is_fresh = value == Operand::Slot(self.operands.free_slot());
        match self
            .out
            .last_destination
            .take()
            .filter(|&destination| is_fresh && Operand::Slot(self.out.half(destination)) == value)
        {
            Some(destination) => self.out.set_half(destination, local),
            None => Operands::store(&mut self.out, local, value),
        }
    }

    fn field_kind(&self, index: u16) -> Kind {
        self.pool.descriptor(index).and_then(|text| JavaType::of(text).kind()).unwrap_or(Kind::Int)
    }

    /// Returns where the next instruction to translate starts.
    #[inline(always)]
    fn instruction(
        &mut self,
        blocks: &Blocks,
        instruction: Instruction,
        place: Place,
        falls_through: &mut bool,
    ) -> Bci {
        use Instruction::*;
        let bci = place.bci;
        let compare = |kind, condition| Comparison { kind, condition, unordered: 0 };
        match instruction {
            Nop | Jsr(_) | Ret(_) => {}
            NullConst => self.push_constant(0, Kind::Reference),
            IntConst(value) => self.push_constant(value.into(), Kind::Int),
            LongConst(value) => self.push_constant(value, Kind::Long),
            FloatConst(value) => self.push_constant((value.to_bits() as i32).into(), Kind::Float),
            DoubleConst(value) => self.push_constant(value.to_bits() as i64, Kind::Double),
            Load(kind, local) => self.operands.push(Operand::Slot(local), kind.slots()),
            Store(kind, local) => self.store(kind, local),
            Increment(local, amount) => {
                if let Some((Goto(target), end)) = self.partner(blocks, place)
                    && target <= place.next
                {
                    self.operands.settle_all(&mut self.out);
                    self.back_edge(blocks, blocks.index_at(target), Some((local, amount)));
                    *falls_through = false;
                    return end;
                }
                self.operands.settle(&mut self.out, 0, |operand| operand == Operand::Slot(local));
                self.out.narrow(
                    arithmetic::binary_handler(Kind::Int, BinaryOp::Add, true),
                    local,
                    local,
                    amount as u32,
                );
            }
            Shuffle(shuffle) => self.operands.shuffle(&mut self.out, shuffle),
            Arithmetic(kind, operator) => self.arithmetic(kind, operator, bci),
            Negate(kind) => {
                let a = self.pop(kind);
                self.compute(arithmetic::negation(kind), a, 0, kind.slots());
            }
            Convert(from, to) => {
                let a = self.pop(from);
                self.compute(arithmetic::conversion(from, to), a, 0, to.slots());
            }
            Compare(kind, unordered) => {
                if let Some((If(condition, target), end)) = self.partner(blocks, place) {
                    self.branch(blocks, Comparison { kind, condition, unordered }, false, place.next, target);
                    return end;
                }
                let (b, a) = (self.pop(kind), self.pop(kind));
                self.compute(arithmetic::comparison(kind, unordered), a, b.into(), 1);
            }
            If(condition, target) => self.branch(blocks, compare(Kind::Int, condition), true, bci, target),
            IfNull(condition, target) => self.branch(blocks, compare(Kind::Reference, condition), true, bci, target),
            IfIntCompare(condition, target) => self.branch(blocks, compare(Kind::Int, condition), false, bci, target),
            IfReferenceCompare(condition, target) => {
                self.branch(blocks, compare(Kind::Reference, condition), false, bci, target)
            }
            Goto(target) => self.goto(blocks, bci, target),
            Switch(switch) => self.switch(blocks, switch, bci),
            Return(kind) => self.leave(kind, bci),
            Ldc(index) => match self.pool.get(index) {
                Some(Constant::Integer(value)) => self.push_constant(value.into(), Kind::Int),
                Some(Constant::Long(value)) => self.push_constant(value, Kind::Long),
                Some(Constant::Float(value)) => self.push_constant((value.to_bits() as i32).into(), Kind::Float),
                Some(Constant::Double(value)) => self.push_constant(value.to_bits() as i64, Kind::Double),
                _ => {
                    self.out.mark(bci);
                    self.compute_wide(slow::execute, 0, self.pool.loadable_kind(index).map_or(1, Kind::slots));
                }
            },
            _ => self.stoppable(instruction, bci),
        }
        place.next
    }

    /// The instructions that may resolve, allocate, throw or call. [`slow::execute`] reads the same operands.
    #[inline(always)]
    fn stoppable(&mut self, instruction: Instruction, bci: Bci) {
        use Instruction::*;
        const OBJECT: Kind = Kind::Reference;
        self.out.mark(bci);
        match instruction {
            ArrayLoad(element) => {
                let ((index, is_constant), array) = (self.pop_second(Kind::Int, |_| true), self.pop(OBJECT));
                self.compute(memory::array_load(element, is_constant), array, index, element.slots());
            }
            ArrayStore(element) => {
                let value = self.pop(element.kind().unwrap_or(Kind::Int));
                let ((index, is_constant), array) = (self.pop_second(Kind::Int, |_| true), self.pop(OBJECT));
                self.out.narrow(memory::array_store(element, is_constant), value, array, index);
            }
            ArrayLength => {
                let array = self.pop(OBJECT);
                self.compute(memory::array_length, array, 0, 1);
            }
            GetField(index) => {
                let object = self.pop(OBJECT);
                self.compute(slow::execute, object, 0, self.field_kind(index).slots());
            }
            PutField(index) => {
                let (value, object) = (self.pop(self.field_kind(index)), self.pop(OBJECT));
                self.out.narrow(slow::execute, value, object, 0);
            }
            GetStatic(index) => self.compute_wide(slow::execute, 0, self.field_kind(index).slots()),
            PutStatic(index) => {
                let value = self.pop(self.field_kind(index));
                self.out.wide(slow::execute, value, 0, 0, [0; 2]);
            }
            Invoke(kind, index) => {
                self.unresolved_call(index, kind != InvokeKind::Static);
                self.cells += 4 * TYPE_CELLS * u32::from(profile::has_type_cells(&instruction));
            }
            InvokeDynamic(index) => self.unresolved_call(index, false),
            New(_) => self.compute(slow::execute, 0, 0, 1),
            NewPrimitiveArray(_) | NewReferenceArray(_) => {
                let length = self.pop(Kind::Int);
                self.compute(slow::execute, length, 0, 1);
            }
            NewMultiArray(_, dimensions) => {
                let first = self.operands.stack.len() - usize::from(dimensions);
                self.operands.settle(&mut self.out, first, |_| true);
                self.operands.stack.truncate(first);
                self.compute(slow::execute, self.operands.free_slot(), 0, 1);
            }
            CheckCast(_) => {
                let object = self.pop(OBJECT);
                self.out.wide(
                    memory::unresolved_type_test(true, self.style.is_profiled),
                    0,
                    object,
                    0,
                    [0, self.cells],
                );
                self.operands.push(Operand::Slot(object), 1);
                self.cells += 4 * TYPE_CELLS;
            }
            InstanceOf(_) => {
                let object = self.pop(OBJECT);
                self.compute_wide(memory::unresolved_type_test(false, self.style.is_profiled), object, 1);
                self.cells += 4 * TYPE_CELLS;
            }
            Throw | MonitorEnter | MonitorExit => {
                let object = self.pop(OBJECT);
                let handler: Handler = match instruction {
                    MonitorEnter => slow::enter_monitor,
                    MonitorExit => slow::exit_monitor,
                    _ => slow::throw,
                };
                self.out.narrow(handler, 0, object, 0);
            }
            _ => unreachable!("the instruction cannot stop"),
        }
        if let GetField(pool_index)
        | PutField(pool_index)
        | GetStatic(pool_index)
        | PutStatic(pool_index)
        | Invoke(_, pool_index)
        | New(pool_index)
        | CheckCast(pool_index)
        | InstanceOf(pool_index) = instruction
            && let Some(sites) = &mut self.sites
        {
            sites.push(Site { offset: self.out.last_op as u32, bci, pool_index });
        }
    }

    fn arithmetic(&mut self, kind: Kind, operator: BinaryOp, bci: Bci) {
        let is_integer = matches!(kind, Kind::Int | Kind::Long);
        let divides = is_integer && matches!(operator, BinaryOp::Div | BinaryOp::Rem);
        if divides {
            self.out.mark(bci);
        }
        let (b, is_constant) = self.pop_second(if operator.is_shift() { Kind::Int } else { kind }, |_| is_integer);
        let a = self.pop(kind);
        self.compute(arithmetic::binary_handler(kind, operator, is_constant), a, b, kind.slots());
    }

    fn unresolved_call(&mut self, index: u16, has_receiver: bool) {
        let signature = MethodDescriptor::new(self.pool.descriptor(index).unwrap_or_default());
        self.call(
            slow::execute,
            signature.parameter_slots() + u16::from(has_receiver),
            signature.return_type().slots(),
        );
    }

    fn call(&mut self, handler: Handler, count: u16, result_slots: u16) -> usize {
        let first = self.operands.stack.len() - usize::from(count);
        self.operands.settle(&mut self.out, first, |operand| matches!(operand, Operand::Constant(_)));
        let size = invoke::size(count.into());
        let op = self.out.start(handler, size);
        self.out.set_word(op + invoke::EXTRA, self.cells);
        self.out.set_half(op + invoke::DISTANCE, self.operands.free_slot() + 1 + super::frame::HEADER_SLOTS as u16);
        for (index, operand) in self.operands.stack.drain(first..).enumerate() {
            self.out
                .set_half(op + invoke::ARGUMENTS + 2 * index, if let Operand::Slot(slot) = operand { slot } else { 0 });
        }
        self.push_result(op + size - invoke::RESULT_FROM_END, result_slots);
        op
    }

    fn jump(&mut self, blocks: &Blocks, op: usize, field: usize, from: Bci, target: Bci) {
        let block = self.reach(blocks.index_at(target));
        self.jumps.push(Jump { op, field, block, needs_poll: target <= from });
    }

    fn branch(&mut self, blocks: &Blocks, comparison: Comparison, with_zero: bool, bci: Bci, target: Bci) {
        let kind = comparison.kind;
        let (b, is_constant) =
            if with_zero { (0, true) } else { self.pop_second(kind, |_| !matches!(kind, Kind::Float | Kind::Double)) };
        let a = self.pop(kind);
        self.operands.settle_all(&mut self.out);
        let op = self.out.wide(comparison.handler(is_constant, self.style.is_profiled), 0, a, b, [0, self.cells]);
        self.jump(blocks, op, X, bci, target);
        self.cells += 4 * BRANCH_CELLS;
    }

    fn goto(&mut self, blocks: &Blocks, bci: Bci, target: Bci) {
        // A jump to a return, as `?:` and comparisons make, is that return.
        if let Ok((Instruction::Return(kind), _)) = decode(blocks.code.bytecode, target)
            && !self.takes_locks
            && !self.style.is_exact
        {
            self.reach(blocks.index_at(target));
            return self.leave(kind, target);
        }
        self.operands.settle_all(&mut self.out);
        if target <= bci {
            self.back_edge(blocks, blocks.index_at(target), None);
        } else {
            let op = self.out.narrow(control::goto, 0, 0, 0);
            self.jump(blocks, op, B, bci, target);
        }
    }

    /// The frame stands at the loop's header while this operation polls.
    fn back_edge(&mut self, blocks: &Blocks, header: usize, increment: Option<(u16, i16)>) -> usize {
        self.out.mark(blocks[header].start);
        let depth = self.entries[header].depth.unwrap_or(0);
        let (local, amount) = increment.unwrap_or_default();
        let handler = control::back_edge_handler(increment.is_some(), self.style.is_profiled);
        let op = self.out.wide(handler, depth, local, amount as u32, [0, self.profile]);
        self.jumps.push(Jump { op, field: X, block: header, needs_poll: false });
        op
    }

    /// After the wide fields come the distances, the default's first, and then a lookup switch's keys.
    fn switch(&mut self, blocks: &Blocks, switch: Switch, bci: Bci) {
        let key = self.pop(Kind::Int);
        self.operands.settle_all(&mut self.out);
        let count = switch.case_count();
        let keys = WIDE + 4 * (count + 1);
        let size = keys + if switch.low.is_some() { 0 } else { 4 * count };
        let op = self.out.start(control::switch_handler(switch.low.is_some(), self.style.is_profiled), size);
        self.out.set_half(op + A, key);
        for (field, value) in [(B, count as u32), (X, switch.low.unwrap_or(0) as u32), (Y, self.cells)] {
            self.out.set_word(op + field, value);
        }
        self.cells += 4 * (count as u32 + 1);
        self.jump(blocks, op, WIDE, bci, switch.default);
        for (index, (key, target)) in switch.cases().enumerate() {
            self.jump(blocks, op, WIDE + 4 * (index + 1), bci, target);
            if switch.low.is_none() {
                self.out.set_word(op + keys + 4 * index, key as u32);
            }
        }
    }

    fn leave(&mut self, kind: Option<Kind>, bci: Bci) {
        if self.takes_locks {
            self.out.mark(bci);
            self.out.narrow(slow::unlock_method, 0, 0, 0);
        }
        let (value, is_constant) = kind.map_or((0, true), |kind| self.pop_second(kind, |_| true));
        self.out.narrow(control::return_handler(self.method.result(), is_constant), 0, 0, value);
    }
}

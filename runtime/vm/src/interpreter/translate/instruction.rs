//! The operations of each instruction.

use rjit_abi::layout::profile::{BRANCH_CELLS, TYPE_CELLS};
use rjit_classfile::flow::Blocks;
use rjit_classfile::{
    Bci, BinaryOp, Constant, Instruction, InvokeKind, JavaType, Kind, MethodDescriptor, Switch, decode,
};

use super::{Jump, Place, Translator};
use crate::interpreter::control::{self, Comparison};
use crate::interpreter::op::{A, B, DST, Handler, WIDE, X, Y};
use crate::interpreter::operands::{Operand, Operands};
use crate::interpreter::quicken::Site;
use crate::interpreter::{arithmetic, frame, invoke, memory, slow};
use crate::profile;

impl Translator {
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
        self.out.last_destination = (slots > 0).then_some(destination);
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
    pub(super) fn instruction(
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

    pub(super) fn call(&mut self, handler: Handler, count: u16, result_slots: u16) -> usize {
        let first = self.operands.stack.len() - usize::from(count);
        self.operands.settle(&mut self.out, first, |operand| matches!(operand, Operand::Constant(_)));
        let size = invoke::size(count.into());
        let op = self.out.start(handler, size);
        self.out.set_word(op + invoke::EXTRA, self.cells);
        self.out.set_half(op + invoke::DISTANCE, self.operands.free_slot() + 1 + frame::HEADER_SLOTS as u16);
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
    pub(super) fn back_edge(&mut self, blocks: &Blocks, header: usize, increment: Option<(u16, i16)>) -> usize {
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

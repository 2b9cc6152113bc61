//! What each bytecode does.

use rjit_abi::call::Helper;
use rjit_classfile::{BinaryOp, Decoded, Instruction};

use super::{Builder, Step};
use crate::ir::{Args, Binary, Condition, Kind, Op, Test, Type, Unary, Value};
use crate::output::Leaf;
use crate::vm::{Constant, Storage};

impl Builder<'_> {
    pub(super) fn parse(&mut self, Decoded { next, instruction, .. }: Decoded) -> Step {
        use Instruction::*;
        self.folder.graph.note_bytecode(self.callers.len(), self.scope.bci);
        let result = match instruction {
            Nop => Value::NONE,
            NullConst => self.folder.constant(Constant::Null),
            IntConst(value) => self.folder.graph.int(value),
            LongConst(value) => self.folder.long(value),
            FloatConst(value) => self.folder.constant(Constant::Float(value.to_bits())),
            DoubleConst(value) => self.folder.constant(Constant::Double(value.to_bits())),
            Ldc(index) => {
                let constant = self.resolved(self.vm.resolved_constant(self.at(), index))?;
                self.folder.constant(constant)
            }
            Load(_, local) => self.frame.slots[usize::from(local)],
            Store(kind, local) => {
                self.frame.slots[usize::from(local)] = self.frame.pop(kind);
                Value::NONE
            }
            Increment(local, step) => {
                let slot = &mut self.frame.slots[usize::from(local)];
                *slot = self.folder.binary_with(Binary::Add, *slot, step.into());
                Value::NONE
            }
            Shuffle(shuffle) => {
                let (popped, pushed) = shuffle.permutation();
                self.frame.top -= popped;
                let old = Args::from(&self.frame.slots[self.frame.top..][..popped]);
                pushed.iter().for_each(|&slot| self.frame.push_slot(old[usize::from(slot)]));
                Value::NONE
            }
            Arithmetic(kind, op) => self.arithmetic(kind, op)?,
            Negate(kind) => {
                let operand = self.frame.pop(kind);
                self.folder.unary(Unary::Negate, operand)
            }
            Convert(from, to) => {
                let (operand, storage) = (self.frame.pop(from), Storage::of(to));
                let converted = self.folder.unary(Unary::Convert(storage.kind()), operand);
                self.folder.narrow(storage, converted)
            }
            Compare(kind, if_nan) => {
                // A state after this one would hold the result, which would then have to be computed.
                self.checkpoint();
                let (right, left) = (self.frame.pop(kind), self.frame.pop(kind));
                self.folder.pure(Op::Compare(if_nan), &[left, right], Type::range(Kind::Int, -1, 1))
            }
            If(test, target) | IfNull(test, target) => {
                let operand = self.frame.pop(Kind::Int);
                let zero = self.folder.graph.zero(self.folder.graph.kind(operand));
                return self.branch(Self::comparison(test, operand, zero), target, next);
            }
            IfIntCompare(test, target) | IfReferenceCompare(test, target) => {
                let (right, left) = (self.frame.pop(Kind::Int), self.frame.pop(Kind::Int));
                return self.branch(Self::comparison(test, left, right), target, next);
            }
            Goto(target) => return self.goto(target),
            Jsr(_) | Ret(_) => unreachable!("`Blocks` refuses subroutines"),
            Switch(switch) => return self.switch(switch),
            Return(kind) => return self.finish_method(kind),
            GetStatic(index) => self.get_field(index, true)?,
            GetField(index) => self.get_field(index, false)?,
            PutStatic(index) => return self.put_field(index, true),
            PutField(index) => return self.put_field(index, false),
            ArrayLoad(element) => self.load_element(Storage::of(element))?,
            ArrayStore(element) => return self.store_element(Storage::of(element)),
            ArrayLength => {
                let array = self.pop_object()?;
                self.folder.array_length(array)
            }
            Invoke(kind, index) => return self.invoke(Some(kind), index, next),
            InvokeDynamic(index) => return self.invoke(None, index, next),
            New(index) => {
                let class = self.resolved(self.vm.resolved_class(self.at(), index))?;
                self.initialize(class)?;
                self.new_instance(class)?
            }
            NewPrimitiveArray(element) => {
                self.new_array_from_stack(self.vm.find_class(None, &[b'[', element.letter()]))?
            }
            NewReferenceArray(index) => {
                let component = self.vm.resolved_class(self.at(), index);
                self.new_array_from_stack(component.and_then(|component| self.vm.array_class(component)))?
            }
            NewMultiArray(index, dimensions) => self.new_multi_array(index, dimensions)?,
            Throw => {
                let exception = self.pop_object()?;
                return self.throw(exception);
            }
            CheckCast(index) => return self.check_cast(index),
            InstanceOf(index) => return self.instance_of(index, next),
            MonitorEnter => return self.monitor_enter(),
            MonitorExit => return self.monitor_exit(),
        };
        self.push(result);
        Ok(())
    }

    fn arithmetic(&mut self, kind: Kind, op: BinaryOp) -> Step<Value> {
        let right = self.frame.pop(if op.is_shift() { Kind::Int } else { kind });
        let left = self.frame.pop(kind);
        match (op, kind) {
            (BinaryOp::Div | BinaryOp::Rem, Kind::Int | Kind::Long) => {
                let is_zero = Condition::new(Test::Equal, right, self.folder.graph.zero(kind));
                self.check(is_zero.negated(), Helper::ArithmeticException, &[])?;
            }
            (BinaryOp::Rem, _) => {
                let leaf = if kind == Kind::Float { Leaf::FloatRemainder } else { Leaf::DoubleRemainder };
                return Ok(self.folder.pure(Op::Leaf(leaf), &[left, right], Type::of(kind)));
            }
            _ => {}
        }
        let op = match op {
            BinaryOp::Add => Binary::Add,
            BinaryOp::Sub => Binary::Sub,
            BinaryOp::Mul => Binary::Mul,
            BinaryOp::Div => Binary::Div,
            BinaryOp::Rem => Binary::Rem,
            BinaryOp::Shl => Binary::Shl,
            BinaryOp::Shr => Binary::Shr,
            BinaryOp::Ushr => Binary::Ushr,
            BinaryOp::And => Binary::And,
            BinaryOp::Or => Binary::Or,
            BinaryOp::Xor => Binary::Xor,
        };
        Ok(self.folder.binary(op, left, right))
    }
}

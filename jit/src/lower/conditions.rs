//! Comparisons, class tests and itable probes.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rjit_abi::call::Helper;
use rjit_abi::layout::{class, object, thread};

use super::Lowering;
use crate::ir::{Kind, Sampler, Test, Value};
use crate::vm::ClassId;

impl Lowering<'_> {
    /// Whether a test is one comparison of integers.
    pub(super) fn is_one_comparison(&self, test: Test, first: Value) -> bool {
        match test {
            Test::Equal | Test::Less | Test::Below => !matches!(self.graph.kind(first), Kind::Float | Kind::Double),
            Test::Instance(class, None) => {
                let info = self.vm.class(class);
                !info.is_interface && info.check_offset != class::LAST_SUPERTYPE as u32
            }
            _ => matches!(test, Test::Exactly(_)),
        }
    }

    /// Not zero if `answer` says whether the word is that class. Its user must inherit its mark.
    fn is_class(&mut self, word: clif::Value, class: ClassId, answer: bool) -> clif::Value {
        let wanted = self.class_operand(class);
        let truth = self.cursor.ins().icmp(if answer { IntCC::Equal } else { IntCC::NotEqual }, word, wanted);
        let comparison = self.cursor.func.dfg.value_def(truth).unwrap_inst();
        [word, wanted].into_iter().for_each(|operand| self.inherit_mark(comparison, operand));
        truth
    }

    /// Not zero if the test, which is one comparison, gives `answer`.
    pub(super) fn compare(&mut self, test: Test, operands: [Value; 2], answer: bool) -> clif::Value {
        if let Test::Exactly(class) | Test::Instance(class, _) = test {
            let object = self.get(operands[0]);
            let actual = if test == Test::Exactly(class) {
                let word = self.load(I32, object, object::CLASS);
                self.check_null_by(word);
                word
            } else {
                let sub = self.load_address(object, object::CLASS);
                self.check_null_by(sub);
                self.load(I32, sub, self.vm.class(class).check_offset as i32)
            };
            return self.is_class(actual, class, answer);
        }
        let [left, right] = operands.map(|operand| self.get(operand));
        if matches!(self.graph.kind(operands[0]), Kind::Float | Kind::Double) {
            let code = match test {
                Test::Equal => FloatCC::Equal,
                Test::Less => FloatCC::LessThan,
                _ => FloatCC::LessThanOrEqual,
            };
            return self.cursor.ins().fcmp(if answer { code } else { code.complement() }, left, right);
        }
        let code = match test {
            Test::Equal => IntCC::Equal,
            Test::Less => IntCC::SignedLessThan,
            _ => IntCC::UnsignedLessThan,
        };
        self.cursor.ins().icmp(if answer { code } else { code.complement() }, left, right)
    }

    pub(super) fn select(&mut self, test: Test, args: &[Value]) -> clif::Value {
        if let [Some(yes @ (0 | 1)), Some(no @ (0 | 1))] = [args[2], args[3]].map(|it| self.graph.as_integer(it)) {
            let truth = self.compare(test, [args[0], args[1]], yes > no);
            let result = self.cursor.ins().uextend(super::machine_type(self.graph.kind(args[2])), truth);
            self.inherit_mark(self.cursor.func.dfg.value_def(result).unwrap_inst(), truth);
            return result;
        }
        let (yes, no) = (self.get(args[2]), self.get(args[3]));
        let condition = self.compare(test, [args[0], args[1]], true);
        let result = self.cursor.ins().select(condition, yes, no);
        self.inherit_mark(self.cursor.func.dfg.value_def(result).unwrap_inst(), condition);
        result
    }

    /// Ends the block. Cranelift lays out a branch's second target first, so that is the likely one.
    fn choose(
        &mut self,
        targets: [clif::Block; 2],
        is_likely: bool,
        gives: impl FnOnce(&mut Self, bool) -> clif::Value,
    ) {
        let condition = gives(self, !is_likely);
        let [unlikely, likely] = [is_likely, !is_likely].map(|side| targets[usize::from(side)]);
        let branch = self.cursor.ins().brif(condition, unlikely, &[], likely, &[]);
        self.inherit_mark(branch, condition);
    }

    pub(super) fn choose_if_equal(
        &mut self,
        left: clif::Value,
        right: clif::Value,
        targets: [clif::Block; 2],
        is_likely: bool,
    ) {
        self.choose(targets, is_likely, |this, answer| {
            this.cursor.ins().icmp(if answer { IntCC::Equal } else { IntCC::NotEqual }, left, right)
        });
    }

    /// Ends the block, going to the first target if the test is true.
    pub(super) fn branch(&mut self, test: Test, operands: [Value; 2], targets: [clif::Block; 2], is_likely: bool) {
        match test {
            Test::Instance(class, null) => {
                let object = self.get(operands[0]);
                if let Some(answer) = null {
                    self.leave_if_null(object, targets[usize::from(!answer)]);
                }
                if self.is_one_comparison(Test::Instance(class, None), operands[0]) {
                    return self.choose(targets, is_likely, |this, answer| this.compare(test, operands, answer));
                }
                self.branch_on_instance(object, class, targets);
            }
            Test::NullOrInstance => {
                let (object, sup) = (self.get(operands[0]), self.address(operands[1]));
                self.leave_if_null(object, targets[0]);
                let sub = self.load_address(object, object::CLASS);
                self.branch_on_subtype(sub, sup, targets);
            }
            Test::Subtype => {
                let [sub, sup] = operands.map(|class| self.address(class));
                self.branch_on_subtype(sub, sup, targets);
            }
            Test::Sample(sampler) => {
                // The periods are prime, so that no loop keeps step.
                let (counter, period) = match sampler {
                    Sampler::Stress => (thread::SAMPLERS, 10_007),
                    Sampler::RarePath => (thread::SAMPLERS + 4, 20_011),
                };
                let count = self.load_from_thread(I32, counter);
                let (next, zero) = (self.cursor.ins().iadd_imm_u(count, 1), self.number(I32, 0));
                let is_due = self.cursor.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, next, period);
                let next = self.cursor.ins().select(is_due, zero, next);
                self.store_to_thread(next, counter);
                self.choose_if_equal(next, zero, targets, false);
            }
            _ => self.choose(targets, is_likely, |this, answer| this.compare(test, operands, answer)),
        }
    }

    pub(super) fn leave_if_null(&mut self, object: clif::Value, target: clif::Block) {
        let is_null = self.cursor.ins().icmp_imm_u(IntCC::Equal, object, 0);
        self.leave_if(is_null, target);
    }

    fn branch_on_instance(&mut self, object: clif::Value, class: ClassId, targets: [clif::Block; 2]) {
        let (info, sub) = (self.vm.class(class), self.load_address(object, object::CLASS));
        if info.is_interface {
            self.probe_itable(sub, class, info.interface_hash, targets[1]);
            return self.jump_to(targets[0], &[]);
        }
        let sup = self.class_word(class);
        let sup = self.cursor.ins().uextend(I64, sup);
        self.branch_on_subtype(sub, sup, targets);
    }

    fn branch_on_subtype(&mut self, sub: clif::Value, sup: clif::Value, targets: [clif::Block; 2]) {
        let offset = self.load_address(sup, class::CHECK_OFFSET);
        let place = self.cursor.ins().iadd(sub, offset);
        let (found, unsure) = (self.load_address(place, 0), self.add_block(true));
        self.choose_if_equal(found, sup, [targets[0], unsure], true);
        self.cursor.goto_bottom(unsure);
        let is_certain = self.cursor.ins().icmp_imm_u(IntCC::NotEqual, offset, i64::from(class::LAST_SUPERTYPE));
        self.leave_if(is_certain, targets[1]);
        self.call_preserving(Helper::IsSubtype, &[sub, sup]);
        let answer = self.load_from_thread(I32, thread::RESULT);
        self.cursor.ins().brif(answer, targets[0], &[], targets[1], &[]);
    }

    /// Goes on with the address of the interface's entry in a class's itable, or else to `missing`.
    fn probe_itable(&mut self, class: clif::Value, interface: ClassId, hash: u32, missing: clif::Block) -> clif::Value {
        let (table, mask) = (self.load_address(class, class::ITABLE), self.load_address(class, class::ITABLE_MASK));
        let start = self.cursor.ins().band_imm_u(mask, i64::from(hash & i32::MAX as u32));
        let first = self.cursor.ins().iadd(table, start);
        let (probe, collided, found) = (self.next_block(), self.add_block(true), self.next_block());
        let entry = self.block_parameter(probe, I64);
        self.jump_to(probe, &[first]);
        self.cursor.goto_bottom(probe);
        let key = self.load(I32, entry, 0);
        self.choose([found, collided], true, |this, answer| this.is_class(key, interface, answer));
        self.cursor.goto_bottom(collided);
        let next = self.cursor.ins().iadd_imm_u(entry, 8);
        self.cursor.ins().brif(key, probe, &[next.into()], missing, &[]);
        self.cursor.goto_bottom(found);
        entry
    }

    pub(super) fn interface_method(&mut self, class: Value, interface: ClassId, hash: u32, index: u32) -> clif::Value {
        let (class, missing, join) = (self.address(class), self.add_block(true), self.next_block());
        let entry = self.probe_itable(class, interface, hash, missing);
        let methods = self.load_address(entry, 4);
        let method = self.load(I32, methods, 4 * index as i32);
        self.jump_to(join, &[method]);
        self.cursor.goto_bottom(missing);
        let none = self.number(I32, 0);
        self.jump_to(join, &[none]);
        self.cursor.goto_bottom(join);
        self.block_parameter(join, I32)
    }
}

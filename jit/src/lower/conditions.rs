//! Comparisons, class tests, switches and itable probes.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, JumpTableData};
use rjit_abi::call::Helper;
use rjit_abi::layout::{class, object, thread};

use super::Lowering;
use crate::ir::{Kind, Test, Value};
use crate::vm::ClassId;

/// With `-XX:+StressDeopt`, one checkpoint in this many deoptimizes. It is prime, so that no loop keeps step.
const STRESS_PERIOD: i64 = 10_007;
/// No call has this many arguments outside registers, so the last place is free for the stress counter.
const STRESS_COUNTER: i32 = thread::ARGUMENTS + 8 * (thread::ARGUMENT_COUNT as i32 - 1);
/// Fewer cases are compared one by one.
const MIN_TABLE_CASES: usize = 5;

impl Lowering<'_> {
    /// Not zero if the comparison gives `answer`.
    fn compare(&mut self, test: Test, operands: [Value; 2], answer: bool) -> clif::Value {
        if let Test::Exactly(class) = test {
            let (object, wanted) = (self.get(operands[0]), self.class_word(class));
            let actual = self.load(I32, object, object::CLASS);
            return self.cursor.ins().icmp(if answer { IntCC::Equal } else { IntCC::NotEqual }, wanted, actual);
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
            return self.cursor.ins().uextend(super::machine_type(self.graph.kind(args[2])), truth);
        }
        let (yes, no) = (self.get(args[2]), self.get(args[3]));
        let condition = self.compare(test, [args[0], args[1]], true);
        self.cursor.ins().select(condition, yes, no)
    }

    /// Ends the block. Cranelift lays out a branch's second target first, so that is the likely one.
    fn choose(
        &mut self,
        targets: [clif::Block; 2],
        is_likely: bool,
        gives: impl FnOnce(&mut Self, bool) -> clif::Value,
    ) {
        let condition = gives(self, !is_likely);
        self.cursor.ins().brif(condition, targets[usize::from(is_likely)], &[], targets[usize::from(!is_likely)], &[]);
    }

    fn choose_if_equal(&mut self, left: clif::Value, right: clif::Value, targets: [clif::Block; 2], is_likely: bool) {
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
                self.branch_on_instance(object, class, targets, is_likely);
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
            Test::Stress => {
                let count = self.load_from_thread(I32, STRESS_COUNTER);
                let (next, zero) = (self.cursor.ins().iadd_imm_u(count, 1), self.number(I32, 0));
                let is_due = self.cursor.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, next, STRESS_PERIOD);
                let next = self.cursor.ins().select(is_due, zero, next);
                self.store_to_thread(next, STRESS_COUNTER);
                self.choose_if_equal(next, zero, targets, false);
            }
            _ => self.choose(targets, is_likely, |this, answer| this.compare(test, operands, answer)),
        }
    }

    pub(super) fn leave_if_null(&mut self, object: clif::Value, target: clif::Block) {
        let is_null = self.cursor.ins().icmp_imm_u(IntCC::Equal, object, 0);
        self.leave_if(is_null, target);
    }

    fn branch_on_instance(&mut self, object: clif::Value, class: ClassId, targets: [clif::Block; 2], is_likely: bool) {
        let (info, sub) = (self.vm.class(class), self.load_address(object, object::CLASS));
        if info.is_interface {
            self.probe_itable(sub, class, info.interface_hash, targets[1]);
            return self.jump_to(targets[0], &[]);
        }
        let sup = self.class_word(class);
        if info.check_offset == class::LAST_SUPERTYPE as u32 {
            let sup = self.cursor.ins().uextend(I64, sup);
            return self.branch_on_subtype(sub, sup, targets);
        }
        let found = self.load(I32, sub, info.check_offset as i32);
        self.choose_if_equal(sup, found, targets, is_likely);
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
        let (key, wanted) = (self.load(I32, entry, 0), self.class_word(interface));
        self.choose_if_equal(key, wanted, [found, collided], true);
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

    pub(super) fn switch(&mut self, key: Value, cases: &[(i32, u32)]) {
        let (key, data) = (self.get(key), &self.graph.blocks[self.block]);
        let target = |this: &mut Self, arm: u32| this.block_for(data.succs[arm as usize]);
        // A case that is taken most of the time is tried first.
        let is_dominant = |case: &&(i32, u32)| {
            self.graph.blocks[data.succs[case.1 as usize]].frequency > 0.6 * data.frequency
                && cases.iter().filter(|other| other.1 == case.1).count() == 1
        };
        if let Some(&(case, arm)) = cases.iter().find(is_dominant) {
            let (case, targets) = (self.number(I32, case.into()), [target(self, arm), self.next_block()]);
            self.choose_if_equal(key, case, targets, true);
            self.cursor.goto_bottom(targets[1]);
        }
        let cases: Vec<_> = cases.iter().map(|&(case, arm)| (i64::from(case), target(self, arm))).collect();
        let default = target(self, 0);
        self.search(key, &cases, default);
    }

    /// Splits the cases in halves until they are few or dense.
    fn search(&mut self, key: clif::Value, cases: &[(i64, clif::Block)], default: clif::Block) {
        if cases.len() < MIN_TABLE_CASES {
            for &(case, target) in cases {
                let case = self.number(I32, case);
                let is_case = self.cursor.ins().icmp(IntCC::Equal, key, case);
                self.leave_if(is_case, target);
            }
            return self.jump_to(default, &[]);
        }
        let (low, high) = (cases[0].0, cases[cases.len() - 1].0);
        if high - low < 12 * cases.len() as i64 {
            let mut targets = vec![default; (high - low + 1) as usize];
            cases.iter().for_each(|&(case, target)| targets[(case - low) as usize] = target);
            let dfg = &mut self.cursor.func.dfg;
            let (calls, default) = (
                targets.into_iter().map(|it| dfg.block_call(it, &[])).collect::<Vec<_>>(),
                dfg.block_call(default, &[]),
            );
            let table = self.cursor.func.create_jump_table(JumpTableData::new(default, &calls));
            let offset = self.number(I32, low);
            let index = if low == 0 { key } else { self.cursor.ins().isub(key, offset) };
            self.cursor.ins().br_table(index, table);
            return;
        }
        let (lower, upper) = cases.split_at(cases.len() / 2);
        let (pivot, above) = (self.number(I32, upper[0].0), self.next_block());
        let is_above = self.cursor.ins().icmp(IntCC::SignedGreaterThanOrEqual, key, pivot);
        self.leave_if(is_above, above);
        self.search(key, lower, default);
        self.cursor.goto_bottom(above);
        self.search(key, upper, default);
    }
}

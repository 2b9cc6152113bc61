//! Updating a method's profile from quick code.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rjit_abi::call::Helper;
use rjit_abi::layout::profile;

use super::Lowering;
use crate::ir::Value;
use crate::output::{Leaf, Symbol};
use crate::vm::MethodId;

impl Lowering<'_> {
    fn profile_cells(&mut self, method: MethodId) -> clif::Value {
        let symbol = Symbol::Profile(self.symbols.method(method));
        self.symbol(symbol)
    }

    fn add_to_cell(&mut self, cells: clif::Value, cell: u32, amount: i64) -> clif::Value {
        let old = self.load(I32, cells, 4 * cell as i32);
        let new = self.cursor.ins().iadd_imm_s(old, amount);
        self.store(new, cells, 4 * cell as i32);
        new
    }

    pub(super) fn count(&mut self, method: MethodId, cell: u32) {
        let cells = self.profile_cells(method);
        self.add_to_cell(cells, cell, 1);
    }

    pub(super) fn spend_budget(&mut self, inst: Value, method: MethodId) {
        let cells = self.profile_cells(method);
        let left = self.add_to_cell(cells, profile::BUDGET, -1);
        let is_spent = self.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
        self.stop_if(is_spent, inst, Helper::BudgetSpent, &self.graph[inst].args);
    }

    pub(super) fn profile_type(&mut self, method: MethodId, first: u32, object: Value) {
        let (object, cells) = (self.get(object), self.profile_cells(method));
        let cells = self.cursor.ins().iadd_imm_u(cells, 4 * i64::from(first));
        self.call_routine(Leaf::ProfileType, &[cells, object], None);
    }
}

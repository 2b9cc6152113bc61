//! The quick tier's updates of the profile.

use rjit_abi::layout::profile;

use super::Builder;
use crate::ir::{Op, Type, Value};

impl Builder<'_> {
    fn count(&mut self, cell: u32) {
        self.emit(Op::Count(self.scope.method, cell), &[], Type::VOID);
    }

    /// An inlined method's budget is left alone: its code is not what runs.
    fn count_and_spend(&mut self, cell: u32) {
        if !self.is_optimizing() {
            self.count(cell);
            if self.callers.is_empty() {
                let state = self.new_checkpoint();
                let method = self.folder.method(self.scope.method);
                self.emit_with_state(Op::SpendBudget(self.scope.method), &[method], Type::VOID, Some(state));
            }
        }
    }

    pub(super) fn profile_entry(&mut self) {
        self.count_and_spend(profile::INVOCATIONS);
    }

    pub(super) fn profile_back_edge(&mut self) {
        self.count_and_spend(profile::BACK_EDGES);
    }

    fn first_cell(&self) -> Option<u32> {
        if self.is_optimizing() { None } else { self.vm.profile_cell(self.at()) }
    }

    pub(super) fn profile_branch(&mut self, cell: u32) {
        if let Some(first) = self.first_cell() {
            self.count(first + cell);
        }
    }

    pub(super) fn profile_type(&mut self, object: Value) {
        if let Some(first) = self.first_cell() {
            self.emit(Op::ProfileType(self.scope.method, first), &[object], Type::VOID);
        }
    }
}

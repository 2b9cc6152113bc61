//! Calls of the routines that the runtime has for the class library's bulk loops.

use rjit_classfile::{JavaType, MethodDescriptor};
use smallvec::SmallVec;

use super::Builder;
use crate::ir::{Op, Type, Value};
use crate::output::Leaf;
use crate::vm::MethodId;

/// The most arguments that every processor passes to C in registers.
const MAX_KERNEL_ARGUMENTS: usize = 6;

impl Builder<'_> {
    /// Calls a method's kernel as a leaf, which leaves fields and most registers as they were.
    pub(super) fn kernel(&mut self, method: MethodId, args: &[Value]) -> Option<Value> {
        let ty = match MethodDescriptor::new(self.vm.method(method).descriptor).return_type() {
            JavaType::Void => Type::VOID,
            JavaType::Boolean => Type::BOOLEAN,
            JavaType::Int => Type::INT,
            _ => return None,
        };
        (args.len() <= MAX_KERNEL_ARGUMENTS && self.vm.has_kernel(method)).then_some(())?;
        let operands: SmallVec<Value, 8> =
            [self.folder.method(method)].into_iter().chain(args.iter().copied()).collect();
        let state = self.new_checkpoint();
        Some(self.emit_with_state(Op::Leaf(Leaf::Kernel), &operands, ty, Some(state)))
    }
}

//! Null checks that cost no instruction: the load that follows faults instead, and the runtime's signal
//! handler leads the frame to the guard's exit.

use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use rjit_abi::layout::space;

use super::marks::NULL_FAULT;
use super::{Lowering, TRUSTED};
use crate::ir::{Op, Place, Test, Value};
use crate::vm::Storage;

impl Lowering<'_> {
    /// Whether a guard is a null check, and the next instruction starts by reading from that object.
    pub(super) fn is_checked_by_next_load(&self, test: Test, [object, other]: [Value; 2], expected: bool) -> bool {
        let is_null_check = test == Test::Equal && !expected && self.graph.is_zero(other);
        let index = self.position - self.liveness.starts[self.block];
        let next = &self.graph[self.graph.blocks[self.block].insts[index as usize]];
        let reads = match next.op {
            Op::ArrayLength | Op::ClassOf => true,
            Op::Load(access) => {
                matches!(access.place, Place::Field(_))
                    && (access.offset as usize) < space::NULL_PAGE
                    && !matches!(access.storage, Storage::Long | Storage::Float | Storage::Double)
            }
            Op::Guard(test @ (Test::Exactly(_) | Test::Instance(_, None)), ..)
            | Op::Branch(test @ (Test::Exactly(_) | Test::Instance(_, None))) => self.is_one_comparison(test, object),
            _ => false,
        };
        is_null_check
            && reads
            && next.args[0] == object
            && self.graph[object].ty.is_reference()
            && !self.graph[object].op.is_floating()
    }

    /// Makes a load that was just added stand in for the null check that was left out, if one was.
    pub(super) fn check_null_by(&mut self, loaded: clif::Value) {
        let Some((object, site)) = self.unchecked.take() else { return };
        let dfg = &mut self.cursor.func.dfg;
        let load = dfg.value_def(loaded).unwrap_inst();
        let flags = dfg.mem_flags.insert_unchecked(TRUSTED.with_trap_code(Some(NULL_FAULT)));
        match &mut dfg.insts[load] {
            clif::InstructionData::Load { arg, flags: old, .. } if *arg == object => *old = flags,
            other => unreachable!("{other:?} does not read from the unchecked object"),
        }
        self.mark(load).fault = Some(site);
    }

    /// Reads 32 bits or less from an object that may be unchecked. Cranelift never merges a load that
    /// extends into a later instruction, where its fault could not be told from another.
    pub(super) fn load_checking(&mut self, storage: Storage, object: clif::Value, offset: i32) -> clif::Value {
        if self.unchecked.is_none() {
            return self.load_stored(storage, object, offset);
        } else if storage.size() < 4 {
            let value = self.load_stored(storage, object, offset);
            self.check_null_by(value);
            return value;
        }
        let bits = self.load_address(object, offset);
        self.check_null_by(bits);
        if storage == Storage::Reference { self.decompress(bits) } else { self.cursor.ins().ireduce(I32, bits) }
    }
}

//! Vector loops: an unrolled loop, with wide vectors if it can, then one that takes single vectors. Neither has a
//! safepoint, so they keep pointers into their arrays.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::Endianness::Little;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32X4, I64, I64X2};
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, MemFlagsData};
use rjit_abi::layout::object::ARRAY_ELEMENTS;

use super::Lowering;
use crate::ir::{Binary, Kind, Step, Unary, VECTOR_SIZE, Value, VectorLoop, WIDE_VECTOR_SIZE};
use crate::vm::Storage;

/// An unrolled body has about this many steps.
const UNROLLED_STEPS: usize = 32;
const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();

#[derive(Clone, Copy)]
enum Half {
    Lower,
    Upper,
}

fn vector_type(lanes: Storage) -> clif::Type {
    match lanes {
        Storage::Float => F32X4,
        Storage::Double => F64X2,
        _ => [I8X16, I16X8, I32X4, I64X2][usize::from(lanes.shift())],
    }
}

impl Lowering<'_> {
    pub(super) fn vector_loop(&mut self, body: &VectorLoop, args: &[Value]) -> Option<clif::Value> {
        let mut invariants: Vec<_> =
            body.steps.iter().map(|&(step, lanes)| self.invariant_of(step, lanes, args)).collect();
        let lanes = body.steps[0].1;
        let [size, wide_size] = [args[0], args[1]].map(|count| {
            let count = self.address(count);
            self.cursor.ins().ishl_imm_u(count, i64::from(lanes.shift()))
        });
        let start = body.reduction.map(|(op, argument)| (op, self.get(args[argument])));

        // The offset reached, and what has been gathered. Only a sum and an exclusive or must not count their start twice.
        let mut carried = vec![self.number(I64, 0)];
        carried.extend(start.map(|(op, start)| {
            let ty = self.cursor.func.dfg.value_type(start);
            let neutral = if matches!(op, Binary::Add | Binary::Xor) { self.number(ty, 0) } else { start };
            self.cursor.ins().splat(ty.by(u32::from(VECTOR_SIZE) / ty.bytes()).expect("integers have vectors"), neutral)
        }));
        let unrolled = (UNROLLED_STEPS / body.steps.len()).clamp(1, 4).next_power_of_two();
        // Cranelift shifts bytes with a mask from memory, which is narrow.
        let shifts_bytes = body.steps.iter().any(|step| matches!(step, (Step::Shift(..), Storage::Byte)));
        if self.processor.has_wide_vectors && !shifts_bytes {
            carried = self.repeat_widely(body, &mut invariants, wide_size, unrolled.div_ceil(2), carried);
        } else if unrolled > 1 {
            carried = self.repeat(body, &invariants, size, (unrolled, VECTOR_SIZE), &carried);
        }
        carried = self.repeat(body, &invariants, size, (1, VECTOR_SIZE), &carried);

        let (op, start) = start?;
        let lanes = 0..self.cursor.func.dfg.value_type(carried[1]).lane_count() as u8;
        Some(lanes.fold(start, |total, lane| {
            let part = self.cursor.ins().extractlane(carried[1], lane);
            self.combine(op, total, part)
        }))
    }

    /// What a step needs that does not change: its first element's address, its vector, or its shift count.
    fn invariant_of(&mut self, step: Step, lanes: Storage, args: &[Value]) -> Option<clif::Value> {
        match step {
            Step::Load { argument } | Step::Store { argument, .. } => {
                let (array, index) = (self.get(args[argument]), self.address(args[argument + 1]));
                let offset = match self.graph.kind(args[argument + 1]) {
                    Kind::Long => self.cursor.ins().iadd_imm_s(index, -i64::from(ARRAY_ELEMENTS)),
                    _ => self.cursor.ins().ishl_imm_u(index, i64::from(lanes.shift())),
                };
                Some(self.cursor.ins().iadd(array, offset))
            }
            Step::Splat { argument } => {
                let (mut scalar, ty) = (self.get(args[argument]), vector_type(lanes));
                if lanes.size() < 4 {
                    scalar = self.cursor.ins().ireduce(ty.lane_type(), scalar);
                }
                Some(self.cursor.ins().splat(ty, scalar))
            }
            Step::Shift(_, _, argument) => Some(self.get(args[argument])),
            Step::Unary(..) | Step::Binary(..) | Step::Gather(_) => None,
        }
    }

    /// Writes the loop in the form that `x86_64::wide_vectors` takes. Afterwards, each vector is its lower half.
    fn repeat_widely(
        &mut self,
        body: &VectorLoop,
        invariants: &mut [Option<clif::Value>],
        size: clif::Value,
        copies: usize,
        mut carried: Vec<clif::Value>,
    ) -> Vec<clif::Value> {
        self.cursor.ins().debugtrap();
        for value in invariants.iter_mut().flatten().chain(&mut carried) {
            if self.cursor.func.dfg.value_type(*value).is_vector() {
                *value = self.repeat_half(*value, Half::Lower);
            }
        }
        carried = self.repeat(body, invariants, size, (copies, WIDE_VECTOR_SIZE), &carried);
        if let Some((op, _)) = body.reduction {
            let upper = self.repeat_half(carried[1], Half::Upper);
            carried[1] = self.combine(op, carried[1], upper);
        }
        self.cursor.ins().debugtrap();
        carried
    }

    fn repeat_half(&mut self, vector: clif::Value, half: Half) -> clif::Value {
        let (ty, flags) = (self.cursor.func.dfg.value_type(vector), MemFlagsData::new().with_endianness(Little));
        let lanes: [u8; 16] = std::array::from_fn(|lane| (lane / 8 * 16 + lane % 8 + 8 * half as usize) as u8);
        let lanes = self.cursor.func.dfg.immediates.push(lanes[..].into());
        let bytes = self.cursor.ins().bitcast(I8X16, flags, vector);
        let interleaved = self.cursor.ins().shuffle(bytes, bytes, lanes);
        self.cursor.ins().bitcast(ty, flags, interleaved)
    }

    /// Runs `copies` of the body at a time, for as long as they fit in `size` bytes.
    fn repeat(
        &mut self,
        body: &VectorLoop,
        invariants: &[Option<clif::Value>],
        size: clif::Value,
        (copies, width): (usize, u8),
        first: &[clif::Value],
    ) -> Vec<clif::Value> {
        let stride = copies as i64 * i64::from(width);
        let last_start = self.cursor.ins().iadd_imm_s(size, -stride);
        let (top, done) = (self.next_block(), self.next_block());
        let types: Vec<_> = first.iter().map(|&value| self.cursor.func.dfg.value_type(value)).collect();
        let [mut current, after] =
            [top, done].map(|block| types.iter().map(|&ty| self.block_parameter(block, ty)).collect::<Vec<_>>());
        let test = |this: &mut Self, values: &[clif::Value]| {
            let fits = this.cursor.ins().icmp(IntCC::SignedLessThanOrEqual, values[0], last_start);
            let values: Vec<BlockArg> = values.iter().map(|&value| value.into()).collect();
            this.cursor.ins().brif(fits, top, &values, done, &values);
        };
        test(self, first);
        self.cursor.goto_bottom(top);
        for copy in 0..copies {
            self.vector_body(body, invariants, &mut current, ARRAY_ELEMENTS + copy as i32 * i32::from(width));
        }
        current[0] = self.cursor.ins().iadd_imm_s(current[0], stride);
        test(self, &current);
        self.cursor.goto_bottom(done);
        after
    }

    fn vector_body(
        &mut self,
        body: &VectorLoop,
        invariants: &[Option<clif::Value>],
        carried: &mut [clif::Value],
        displacement: i32,
    ) {
        let mut results = Vec::with_capacity(body.steps.len());
        for (&(step, lanes), &invariant) in body.steps.iter().zip(invariants) {
            let (ty, invariant) = (vector_type(lanes), invariant.unwrap_or(carried[0]));
            let result = match step {
                Step::Load { .. } => {
                    let address = self.cursor.ins().iadd(invariant, carried[0]);
                    self.cursor.ins().load(ty, UNALIGNED, address, displacement)
                }
                Step::Store { value, .. } => {
                    let address = self.cursor.ins().iadd(invariant, carried[0]);
                    self.cursor.ins().store(UNALIGNED, results[value], address, displacement);
                    results[value]
                }
                Step::Splat { .. } => invariant,
                Step::Unary(op, a) => match (op, ty.lane_type().is_float()) {
                    (Unary::Negate, true) => self.cursor.ins().fneg(results[a]),
                    (Unary::Negate, false) => self.cursor.ins().ineg(results[a]),
                    (Unary::Abs, true) => self.cursor.ins().fabs(results[a]),
                    (Unary::Abs, false) => self.cursor.ins().iabs(results[a]),
                    (Unary::Reinterpret(_), _) => self.cursor.ins().bitcast(ty, MemFlagsData::new(), results[a]),
                    (Unary::Sqrt, _) => self.cursor.ins().sqrt(results[a]),
                    _ => self.cursor.ins().fcvt_from_sint(ty, results[a]),
                },
                Step::Binary(op, a, b) => self.combine(op, results[a], results[b]),
                Step::Shift(op, a, _) => self.combine(op, results[a], invariant),
                Step::Gather(a) => {
                    carried[1] = self.combine(
                        body.reduction.expect("a loop that gathers has a reduction").0,
                        carried[1],
                        results[a],
                    );
                    carried[1]
                }
            };
            results.push(result);
        }
    }
}

//! Arithmetic, with division by constants turned into multiplication.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Opcode};

use super::{Lowering, machine_type};
use crate::ir::{Binary, Kind, Op, Type, Unary, Value};
use crate::vm::Storage;

impl Lowering<'_> {
    pub(super) fn binary(&mut self, op: Binary, left: Value, right: Value) -> clif::Value {
        let is_integer = self.graph[left].ty.is_integer();
        if is_integer && matches!(op, Binary::Div | Binary::Rem) {
            return self.divide(op, left, right);
        }
        if let (Binary::And, Some(mask)) = (op, self.graph.as_integer(right))
            && let Some(masked) = self.extend_with_zeros(left, mask)
        {
            return masked;
        }
        let (a, b) = (self.get(left), self.get(right));
        self.combine(op, a, b)
    }

    /// A mask that only undoes the extension of a sign.
    fn extend_with_zeros(&mut self, value: Value, mask: i64) -> Option<clif::Value> {
        if mask == i64::from(u32::MAX) {
            let whole = self.get(value);
            let dfg = &self.cursor.func.dfg;
            let half = match dfg.value_def(whole).inst().map(|inst| dfg.insts[inst]) {
                Some(clif::InstructionData::Unary { opcode: Opcode::Sextend, arg }) => arg,
                _ => self.cursor.ins().ireduce(I32, whole),
            };
            return Some(self.cursor.ins().uextend(I64, half));
        }
        // Nothing else may have seen the loaded value with its sign.
        let is_last_load = matches!(self.graph[value].op, Op::Load(_))
            && self.liveness.spans[value] == (self.position - 1, self.position);
        let loaded = is_last_load.then(|| self.get(value))?;
        let dfg = &mut self.cursor.func.dfg;
        let inst = dfg.value_def(loaded).inst()?;
        let clif::InstructionData::Load { opcode, .. } = &mut dfg.insts[inst] else { return None };
        *opcode = match (*opcode, mask) {
            (Opcode::Sload8, 0xff) => Opcode::Uload8,
            (Opcode::Sload16, 0xffff) => Opcode::Uload16,
            _ => return None,
        };
        Some(loaded)
    }

    /// Any operation but an integer division, on scalars or vectors.
    pub(super) fn combine(&mut self, op: Binary, a: clif::Value, b: clif::Value) -> clif::Value {
        let is_integer = self.cursor.func.dfg.value_type(a).lane_type().is_int();
        let ins = self.cursor.ins();
        match (op, is_integer) {
            (Binary::Add, true) => ins.iadd(a, b),
            (Binary::Add, false) => ins.fadd(a, b),
            (Binary::Sub, true) => ins.isub(a, b),
            (Binary::Sub, false) => ins.fsub(a, b),
            (Binary::Mul, true) => ins.imul(a, b),
            (Binary::Mul, false) => ins.fmul(a, b),
            (Binary::Div, _) => ins.fdiv(a, b),
            (Binary::Rem, _) => unreachable!("a float's remainder is a leaf call"),
            (Binary::Shl, _) => ins.ishl(a, b),
            (Binary::Shr, _) => ins.sshr(a, b),
            (Binary::Ushr, _) => ins.ushr(a, b),
            (Binary::RotateLeft, _) => ins.rotl(a, b),
            (Binary::And, _) => ins.band(a, b),
            (Binary::Or, _) => ins.bor(a, b),
            (Binary::Xor, _) => ins.bxor(a, b),
            (Binary::Min, true) => ins.smin(a, b),
            (Binary::Min, false) => ins.fmin(a, b),
            (Binary::Max, true) => ins.smax(a, b),
            (Binary::Max, false) => ins.fmax(a, b),
            (Binary::MulHigh, _) => ins.smulhi(a, b),
            (Binary::UnsignedMulHigh, _) => ins.umulhi(a, b),
        }
    }

    fn divide(&mut self, op: Binary, left: Value, right: Value) -> clif::Value {
        let (kind, dividend, divisor) = (self.graph.kind(left), self.graph[left].ty, self.graph[right].ty);
        let (a, b) = (self.get(left), self.get(right));
        if let Some(constant) = self.graph.as_integer(right).filter(|it| it.unsigned_abs() > 1) {
            let magnitude = self.divide_by_constant(a, kind, constant.unsigned_abs(), dividend.low >= 0);
            let quotient = if constant < 0 { self.cursor.ins().ineg(magnitude) } else { magnitude };
            if op == Binary::Div {
                return quotient;
            }
            let multiple = match constant.unsigned_abs() {
                power if power.is_power_of_two() => self.cursor.ins().ishl_imm_u(magnitude, i64::from(power.ilog2())),
                _ => self.cursor.ins().imul(quotient, b),
            };
            return self.cursor.ins().isub(a, multiple);
        }
        let is_natural = dividend.low >= 0 && divisor.low >= 0;
        let may_overflow = dividend.low == Type::of(kind).low && (divisor.low..=divisor.high).contains(&-1);
        match op {
            Binary::Rem if is_natural => self.cursor.ins().urem(a, b),
            Binary::Rem => self.cursor.ins().srem(a, b),
            _ if is_natural => self.cursor.ins().udiv(a, b),
            _ if !may_overflow => self.cursor.ins().sdiv(a, b),
            // The processor traps on the least integer over -1, so both operands are negated for -1.
            _ => {
                let [one, minus_one] = [1, -1].map(|it| self.number(machine_type(kind), it));
                let (is_minus_one, negated) =
                    (self.cursor.ins().icmp(IntCC::Equal, b, minus_one), self.cursor.ins().ineg(a));
                let (a, b) = (
                    self.cursor.ins().select(is_minus_one, negated, a),
                    self.cursor.ins().select(is_minus_one, one, b),
                );
                self.cursor.ins().sdiv(a, b)
            }
        }
    }

    /// With `l` the bits of `divisor - 1` and `w` the width, the quotient of a natural number is its
    /// product with `2^(w - 1 + l) / divisor + 1`, shifted down by that power. A negative one's is 1 more.
    fn divide_by_constant(&mut self, a: clif::Value, kind: Kind, divisor: u64, is_natural: bool) -> clif::Value {
        let (width, bits) = (i64::from(machine_type(kind).bits()), i64::from(64 - (divisor - 1).leading_zeros()));
        let sign = self.cursor.ins().sshr_imm_u(a, width - 1);
        if divisor.is_power_of_two() {
            let bias = self.cursor.ins().ushr_imm_u(if bits == 1 { a } else { sign }, width - bits);
            let biased = self.cursor.ins().iadd(a, bias);
            return self.cursor.ins().sshr_imm_u(biased, bits);
        }
        let multiplier = self.number(I64, ((1u128 << (width - 1 + bits)) / u128::from(divisor) + 1) as i64);
        let floor = if kind == Kind::Int {
            let wide = self.cursor.ins().sextend(I64, a);
            let product = self.cursor.ins().imul(wide, multiplier);
            let shifted = self.cursor.ins().sshr_imm_u(product, 31 + bits);
            self.cursor.ins().ireduce(I32, shifted)
        } else {
            let high = self.cursor.ins().smulhi(a, multiplier);
            let high = self.cursor.ins().iadd(high, a);
            self.cursor.ins().sshr_imm_u(high, bits - 1)
        };
        if is_natural { floor } else { self.cursor.ins().isub(floor, sign) }
    }

    pub(super) fn unary(&mut self, op: Unary, operand: Value) -> clif::Value {
        let (a, kind, is_integer) = (self.get(operand), self.graph.kind(operand), self.graph[operand].ty.is_integer());
        let ins = self.cursor.ins();
        let count = match op {
            Unary::LeadingZeros => ins.clz(a),
            Unary::TrailingZeros => ins.ctz(a),
            Unary::BitCount => ins.popcnt(a),
            Unary::SignExtend(storage) => {
                let narrow = ins.ireduce(if storage == Storage::Byte { clif::types::I8 } else { clif::types::I16 }, a);
                return self.cursor.ins().sextend(I32, narrow);
            }
            Unary::Negate if is_integer => return ins.ineg(a),
            Unary::Negate => return ins.fneg(a),
            Unary::Abs if is_integer => return ins.iabs(a),
            Unary::Abs => return ins.fabs(a),
            Unary::Sqrt => return ins.sqrt(a),
            Unary::Floor => return ins.floor(a),
            Unary::Ceil => return ins.ceil(a),
            Unary::Rint => return ins.nearest(a),
            Unary::ReverseBytes => return ins.bswap(a),
            Unary::Reinterpret(to) => return ins.bitcast(machine_type(to), MemFlagsData::new(), a),
            Unary::Convert(to) => {
                return match (is_integer, to) {
                    (true, Kind::Int) => ins.ireduce(I32, a),
                    (true, Kind::Long) => ins.sextend(I64, a),
                    (true, _) => ins.fcvt_from_sint(machine_type(to), a),
                    (false, Kind::Float) => ins.fdemote(F32, a),
                    (false, Kind::Double) => ins.fpromote(F64, a),
                    (false, _) => ins.fcvt_to_sint_sat(machine_type(to), a),
                };
            }
        };
        if kind == Kind::Long { self.cursor.ins().ireduce(I32, count) } else { count }
    }

    pub(super) fn three_way(&mut self, left: Value, right: Value, if_nan: i8) -> clif::Value {
        let (a, b) = (self.get(left), self.get(right));
        let [above, below] = [(a, b, 1), (b, a, -1)].map(|(a, b, answer)| {
            let holds = match self.graph.kind(left) {
                Kind::Int | Kind::Long => self.cursor.ins().icmp(IntCC::SignedGreaterThan, a, b),
                _ if answer == if_nan => self.cursor.ins().fcmp(FloatCC::UnorderedOrGreaterThan, a, b),
                _ => self.cursor.ins().fcmp(FloatCC::GreaterThan, a, b),
            };
            self.cursor.ins().uextend(I32, holds)
        });
        self.cursor.ins().isub(above, below)
    }
}

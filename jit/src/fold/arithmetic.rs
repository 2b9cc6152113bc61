//! Constant folding, identities and ranges for arithmetic.

use super::Folder;
use crate::ir::{Binary, Condition, Kind, Op, Test, Type, Unary, Value};
use crate::vm::{Constant, Storage};

fn width(kind: Kind) -> u32 {
    if kind == Kind::Int { 32 } else { 64 }
}

/// The bits of an integer, without the sign extension of an `int`.
fn unsigned(kind: Kind, value: i64) -> u64 {
    value as u64 & (u64::MAX >> (64 - width(kind)))
}

/// The caller truncates the result for an `int`.
fn fold_integers(op: Binary, kind: Kind, a: i64, b: i64) -> Option<i64> {
    let count = b as u32 & (width(kind) - 1);
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div | Binary::Rem if b == 0 => return None,
        Binary::Div => a.wrapping_div(b),
        Binary::Rem => a.wrapping_rem(b),
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::Ushr => (unsigned(kind, a) >> count) as i64,
        Binary::RotateLeft if kind == Kind::Int => (a as i32).rotate_left(count).into(),
        Binary::RotateLeft => a.rotate_left(count),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::MulHigh => ((i128::from(a) * i128::from(b)) >> width(kind)) as i64,
        Binary::UnsignedMulHigh => {
            ((u128::from(unsigned(kind, a)) * u128::from(unsigned(kind, b))) >> width(kind)) as i64
        }
    })
}

fn fold_floats(op: Binary, a: Constant, b: Constant) -> Option<Constant> {
    macro_rules! apply {
        ($a:expr, $b:expr) => {
            match op {
                Binary::Add => $a + $b,
                Binary::Sub => $a - $b,
                Binary::Mul => $a * $b,
                Binary::Div => $a / $b,
                _ => return None,
            }
            .to_bits()
        };
    }
    match (a, b) {
        (Constant::Float(a), Constant::Float(b)) => Some(Constant::Float(apply!(f32::from_bits(a), f32::from_bits(b)))),
        (Constant::Double(a), Constant::Double(b)) => {
            Some(Constant::Double(apply!(f64::from_bits(a), f64::from_bits(b))))
        }
        _ => None,
    }
}

fn fold_unary(op: Unary, operand: Constant) -> Option<Constant> {
    use Constant::{Double, Float, Int, Long};
    macro_rules! convert {
        ($value:expr, $to:expr) => {
            match $to {
                Kind::Int => Int($value as i32),
                Kind::Long => Long($value as i64),
                Kind::Float => Float(($value as f32).to_bits()),
                _ => Double(($value as f64).to_bits()),
            }
        };
    }
    Some(match (op, operand) {
        (Unary::Convert(to), Int(value)) => convert!(i64::from(value), to),
        (Unary::Convert(to), Long(value)) => convert!(value, to),
        (Unary::Convert(to), Float(bits)) => convert!(f32::from_bits(bits), to),
        (Unary::Convert(to), Double(bits)) => convert!(f64::from_bits(bits), to),
        (Unary::Reinterpret(_), Int(value)) => Float(value as u32),
        (Unary::Reinterpret(_), Long(value)) => Double(value as u64),
        (Unary::Reinterpret(_), Float(bits)) => Int(bits as i32),
        (Unary::Reinterpret(_), Double(bits)) => Long(bits as i64),
        (Unary::Negate, Int(value)) => Int(value.wrapping_neg()),
        (Unary::Negate, Long(value)) => Long(value.wrapping_neg()),
        (Unary::Negate, Float(bits)) => Float(bits ^ (1 << 31)),
        (Unary::Negate, Double(bits)) => Double(bits ^ (1 << 63)),
        (Unary::SignExtend(Storage::Byte), Int(value)) => Int((value as i8).into()),
        (Unary::SignExtend(_), Int(value)) => Int((value as i16).into()),
        (Unary::LeadingZeros, Int(value)) => Int(value.leading_zeros() as i32),
        (Unary::LeadingZeros, Long(value)) => Int(value.leading_zeros() as i32),
        (Unary::TrailingZeros, Int(value)) => Int(value.trailing_zeros() as i32),
        (Unary::TrailingZeros, Long(value)) => Int(value.trailing_zeros() as i32),
        _ => return None,
    })
}

/// The smallest number of the form 2^n - 1 that is at least `value`, which is not negative.
fn covering_mask(value: i64) -> i64 {
    u64::MAX.checked_shr(value.leading_zeros()).unwrap_or(0) as i64
}

fn range_of(op: Binary, kind: Kind, a: Type, b: Type) -> Type {
    let [a_low, a_high, b_low, b_high] = [a.low, a.high, b.low, b.high].map(i128::from);
    let count = (b.low == b.high).then_some(b.low as u32 & (width(kind) - 1));
    let (low, high) = match (op, count) {
        (Binary::Add, _) => (a_low + b_low, a_high + b_high),
        (Binary::Sub, _) => (a_low - b_high, a_high - b_low),
        (Binary::Mul, _) => {
            let corners = [a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high];
            corners.iter().fold((i128::MAX, i128::MIN), |(low, high), &it| (low.min(it), high.max(it)))
        }
        (Binary::Div, _) if b_low > 0 => ((a_low / b_low).min(0), (a_high / b_low).max(0)),
        (Binary::Rem, _) => {
            let limit = (b_low.abs().max(b_high.abs()) - 1).max(0);
            (a_low.clamp(-limit, 0), a_high.clamp(0, limit))
        }
        (Binary::Shl, Some(count)) => (a_low << count, a_high << count),
        (Binary::Shr, Some(count)) => (a_low >> count, a_high >> count),
        (Binary::Ushr, Some(count)) if a_low >= 0 => (a_low >> count, a_high >> count),
        (Binary::Ushr, Some(count)) if count > 0 => (0, (unsigned(kind, -1) >> count).into()),
        (Binary::Shr | Binary::Ushr, None) if a_low >= 0 => (0, a_high),
        (Binary::And, _) if a_low >= 0 && b_low >= 0 => (0, a_high.min(b_high)),
        (Binary::And, _) if a_low >= 0 => (0, a_high),
        (Binary::And, _) if b_low >= 0 => (0, b_high),
        (Binary::Or | Binary::Xor, _) if a_low >= 0 && b_low >= 0 => (0, covering_mask(a.high | b.high).into()),
        (Binary::Min, _) => (a_low.min(b_low), a_high.min(b_high)),
        (Binary::Max, _) => (a_low.max(b_low), a_high.max(b_high)),
        _ => return Type::of(kind),
    };
    Type::unless_wrapped(kind, low, high)
}

impl Folder<'_> {
    /// The operands of a value that is this operation with a constant on the right.
    pub fn with_constant(&self, value: Value, op: Binary) -> Option<(Value, i64)> {
        let inst = &self.graph[value];
        if inst.op == Op::Binary(op) { Some((inst.args[0], self.graph.as_integer(inst.args[1])?)) } else { None }
    }

    /// An operation whose right operand is a constant.
    pub fn binary_with(&mut self, op: Binary, left: Value, right: i64) -> Value {
        let is_count = matches!(op, Binary::Shl | Binary::Shr | Binary::Ushr | Binary::RotateLeft);
        let right = self.graph.integer(if is_count { Kind::Int } else { self.graph.kind(left) }, right);
        self.binary(op, left, right)
    }

    pub fn binary(&mut self, op: Binary, mut a: Value, mut b: Value) -> Value {
        let kind = self.graph.kind(a);
        let (a_constant, b_constant) = (self.graph.constant(a), self.graph.constant(b));
        if matches!(kind, Kind::Float | Kind::Double) {
            if let Some(result) = a_constant.zip(b_constant).and_then(|(a, b)| fold_floats(op, a, b)) {
                return self.constant(result);
            }
            // The reciprocal of a power of two is exact.
            if let (Binary::Div, Some(Constant::Double(bits))) = (op, b_constant)
                && bits << 12 == 0
                && (1.0 / f64::from_bits(bits)).is_normal()
            {
                let reciprocal = self.constant(Constant::Double((1.0 / f64::from_bits(bits)).to_bits()));
                return self.binary(Binary::Mul, a, reciprocal);
            }
            return self.number(Op::Binary(op), &[a, b], Type::of(kind));
        }
        if op.is_commutative() && a_constant.is_some() {
            std::mem::swap(&mut a, &mut b);
        }
        let simpler = match (self.graph.as_integer(a), self.graph.as_integer(b)) {
            (Some(a), Some(b)) => fold_integers(op, kind, a, b).map(|result| self.graph.integer(kind, result)),
            (None, Some(constant)) => self.simplify_with_constant(op, kind, a, constant),
            _ => self.simplify_pair(op, kind, a, b),
        };
        simpler.unwrap_or_else(|| {
            self.number(Op::Binary(op), &[a, b], range_of(op, kind, self.type_of(a), self.type_of(b)))
        })
    }

    fn simplify_with_constant(&mut self, op: Binary, kind: Kind, a: Value, constant: i64) -> Option<Value> {
        use Binary::*;
        let ty = self.type_of(a);
        let is_power_of_two = constant > 0 && constant.count_ones() == 1;
        Some(match (op, constant) {
            (Add | Or | Xor | Shl | Shr | Ushr | RotateLeft, 0) | (Mul | Div, 1) | (And, -1) => a,
            (Mul | And, 0) | (Rem, 1 | -1) => self.graph.zero(kind),
            (Mul | Div, -1) => self.unary(Unary::Negate, a),
            (Sub, _) => self.binary_with(Add, a, constant.wrapping_neg()),
            (Mul, _) if is_power_of_two => self.binary_with(Shl, a, constant.trailing_zeros().into()),
            (Div, _) if is_power_of_two && ty.low >= 0 => self.binary_with(Shr, a, constant.trailing_zeros().into()),
            (Rem, _) if is_power_of_two && ty.low >= 0 => self.binary_with(And, a, constant - 1),
            (And, _) if ty.low >= 0 && covering_mask(ty.high) & !constant == 0 => a,
            (And, 1..) if self.graph[a].op == Op::Binary(Add) => {
                // A multiple of a higher power of two adds nothing to the low bits, as in a check of alignment.
                let [x, y] = self.graph[a].args[..] else { return None };
                let is_multiple = |it| self.with_constant(it, Shl).is_some_and(|(_, count)| constant >> count == 0);
                let rest = if is_multiple(y) { x } else { is_multiple(x).then_some(y)? };
                self.binary_with(And, rest, constant)
            }
            (Shl | Shr | Ushr | RotateLeft, _) if constant as u64 >= width(kind).into() => {
                self.binary_with(op, a, constant & i64::from(width(kind) - 1))
            }
            (Min, _) if ty.high <= constant => a,
            (Max, _) if ty.low >= constant => a,
            (Add | And | Or | Xor | Mul, _) => {
                let (inner, first) = self.with_constant(a, op)?;
                self.binary_with(op, inner, fold_integers(op, kind, first, constant)?)
            }
            _ => return None,
        })
    }

    fn simplify_pair(&mut self, op: Binary, kind: Kind, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let (a_type, b_type) = (self.type_of(a), self.type_of(b));
        match op {
            Sub | Xor if a == b => Some(self.graph.zero(kind)),
            And | Or | Min | Max if a == b => Some(a),
            Min if a_type.high <= b_type.low => Some(a),
            Max if a_type.low >= b_type.high => Some(a),
            Sub if self.graph[a].op == Op::Binary(Add) => {
                let [x, y] = self.graph[a].args[..] else { return None };
                if x == b { Some(y) } else { (y == b).then_some(x) }
            }
            Or | Xor | Add => [(a, b), (b, a)].into_iter().find_map(|(left, right)| {
                let ((x, up), (y, down)) = (self.with_constant(left, Shl)?, self.with_constant(right, Ushr)?);
                (x == y && up + down == width(kind).into()).then(|| self.binary_with(RotateLeft, x, up))
            }),
            _ => None,
        }
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        if let Some(result) = self.graph.constant(a).and_then(|constant| fold_unary(op, constant)) {
            return self.constant(result);
        }
        let (kind, ty, inner) = (self.graph.kind(a), self.type_of(a), self.graph[a].op);
        let result = match op {
            Unary::Convert(to) if to == kind => return a,
            Unary::Convert(Kind::Int) | Unary::Reinterpret(_) => {
                let to = if let Unary::Reinterpret(to) = op { to } else { Kind::Int };
                let is_inverse = match inner {
                    Op::Unary(Unary::Convert(Kind::Long)) => op == Unary::Convert(Kind::Int),
                    Op::Unary(Unary::Reinterpret(_)) => op == Unary::Reinterpret(to),
                    _ => false,
                };
                if is_inverse && self.graph.kind(self.graph[a].args[0]) == to {
                    return self.graph[a].args[0];
                }
                let keeps_range = ty.is_integer() && to == Kind::Int;
                if keeps_range { Type::unless_wrapped(to, ty.low.into(), ty.high.into()) } else { Type::of(to) }
            }
            Unary::Convert(Kind::Long) if kind == Kind::Int => Type::range(Kind::Long, ty.low, ty.high),
            Unary::Convert(to) => Type::of(to),
            Unary::SignExtend(storage) if ty.lies_within(Type::stored(storage)) => return a,
            Unary::SignExtend(storage) => Type::stored(storage),
            Unary::LeadingZeros | Unary::TrailingZeros | Unary::BitCount => {
                Type::range(Kind::Int, 0, width(kind).into())
            }
            Unary::Abs if ty.is_integer() && ty.low >= 0 => return a,
            Unary::Abs if ty.is_integer() => Type::unless_wrapped(kind, 0, (-i128::from(ty.low)).max(ty.high.into())),
            Unary::Negate if ty.is_integer() => Type::unless_wrapped(kind, -i128::from(ty.high), -i128::from(ty.low)),
            _ => Type::of(kind),
        };
        self.number(Op::Unary(op), &[a], result)
    }

    /// An `int` as it would be read back from this storage. Other values stay as they are.
    pub fn narrow(&mut self, storage: Storage, value: Value) -> Value {
        match storage {
            Storage::Boolean => self.binary_with(Binary::And, value, 1),
            Storage::Char => self.binary_with(Binary::And, value, 0xffff),
            Storage::Byte | Storage::Short => self.unary(Unary::SignExtend(storage), value),
            _ => value,
        }
    }

    /// `condition` must compare two values, not ask for a class.
    pub fn select(&mut self, condition: Condition, if_true: Value, if_false: Value) -> Value {
        let condition = match self.decide(condition) {
            _ if if_true == if_false => return if_true,
            Ok(truth) => return if truth { if_true } else { if_false },
            Err(condition) => condition,
        };
        let [left, right] = condition.operands;
        let (yes, no) = if condition.expected { (if_true, if_false) } else { (if_false, if_true) };
        let ty = self.type_of(yes).either(self.type_of(no), self.vm);
        if condition.test == Test::Less && ty.is_integer() && [[yes, no], [no, yes]].contains(&[left, right]) {
            return self.binary(if yes == left { Binary::Min } else { Binary::Max }, left, right);
        }
        self.number(Op::Select(condition.test), &[left, right, yes, no], ty)
    }

    /// 1 if the condition holds, else 0.
    pub fn truth(&mut self, condition: Condition) -> Value {
        let (one, zero) = (self.graph.int(1), self.graph.int(0));
        self.select(condition, one, zero)
    }
}

//! Divides by a number that a loop does not change by multiplying with its reciprocal.
//!
//! For an `int`, with `m = 2^62 / |d| + 1`, the product `m * x / 2^62` is past `x / |d|` by at most `2^-31`, which is no
//! more than `1 / |d|`. So rounding it down, and adding one if `x` is negative, gives the quotient.
//!
//! For a `long`, with `m = (2^64 - 1) / |d|`, the product `m * |x| / 2^64` is short of `|x| / |d|` by at most a half.
//! So rounding it down gives the quotient or one less, and what remains says which.

use hashbrown::HashMap;

use super::{Shape, Writer};
use crate::ir::{Binary, Cfg, Graph, Kind, Op, Test, Type, Unary, Value};

/// Finding the reciprocal takes as long as a few divisions, so there must be this many for each entry.
const MIN_DIVISIONS: f32 = 8.0;

/// Returns the number of divisions and remainders replaced.
pub fn multiply_by_reciprocals(graph: &mut Graph, with_longs: bool) -> usize {
    let cfg = Cfg::new(graph);
    let (mut count, mut reciprocals) = (0, HashMap::new());
    // Outer loops first, so that a reciprocal is found as seldom as can be.
    for shape in Shape::worthwhile(graph, &cfg).iter().rev() {
        let is_worthwhile = |&inst: &Value| {
            matches!(graph[inst].op, Op::Binary(Binary::Div | Binary::Rem))
                && (graph.kind(inst) == Kind::Int || with_longs && graph.kind(inst) == Kind::Long)
                && graph.constant(graph[inst].args[1]).is_none()
                && shape.is_invariant(graph, graph[inst].args[1])
                && graph.blocks[graph[inst].block].frequency >= MIN_DIVISIONS * graph.blocks[shape.preheader].frequency
        };
        for inst in shape.insts(graph).filter(is_worthwhile).collect::<Vec<_>>() {
            let divisor = graph[inst].args[1];
            let reciprocal = *reciprocals
                .entry((shape.preheader, divisor))
                .or_insert_with(|| Reciprocal::of(&mut Writer { graph, block: shape.preheader }, divisor));
            reciprocal.replace(graph, inst);
            count += 1;
        }
    }
    count
}

#[derive(Clone, Copy)]
struct Reciprocal {
    multiplier: Value,
    magnitude: Value,
    /// -1 if the divisor is negative, and else 0.
    sign: Value,
}

/// The last step of a division, which is yet to be written.
type Step = (Binary, [Value; 2]);

impl Reciprocal {
    /// The divisor may still be zero here.
    fn of(out: &mut Writer, divisor: Value) -> Self {
        let (kind, [zero, one]) = (out.graph.kind(divisor), [0, 1].map(|it| out.graph.integer(Kind::Long, it)));
        let wide = if kind == Kind::Int { out.convert(divisor, Kind::Long) } else { divisor };
        let wide = out.add(Op::Unary(Unary::Abs), &[wide], Type::LONG, None);
        let wide = out.add(Op::Select(Test::Equal), &[wide, zero, one, wide], Type::LONG, None);
        let scale = out.graph.integer(Kind::Long, if kind == Kind::Int { 1 << 62 } else { i64::MAX });
        let (quotient, sign) = (out.binary(Binary::Div, scale, wide), sign_of(out, divisor));
        if kind == Kind::Int {
            let multiplier = out.binary(Binary::Add, quotient, one);
            return Self { multiplier, magnitude: out.convert(wide, Kind::Int), sign };
        }
        // Division is signed, so the last bit is found by hand.
        let half = out.binary_with(Binary::Shl, quotient, 1);
        let (covered, all) = (out.binary(Binary::Mul, half, wide), out.graph.integer(Kind::Long, -1));
        let rest = out.binary(Binary::Sub, all, covered);
        let bit = out.add(Op::Select(Test::Below), &[rest, wide, zero, one], Type::LONG, None);
        Self { multiplier: out.binary(Binary::Add, half, bit), magnitude: wide, sign }
    }

    /// The instruction itself becomes the last step.
    fn replace(self, graph: &mut Graph, inst: Value) {
        let (block, dividend) = (graph[inst].block, graph[inst].args[0]);
        let is_quotient = graph[inst].op == Op::Binary(Binary::Div);
        let index = graph.blocks[block].insts.iter().position(|&it| it == inst).expect("it is in its block");
        let rest = graph.blocks[block].insts.split_off(index + 1);
        let divide = if graph.kind(inst) == Kind::Int { Self::divide_int } else { Self::divide_long };
        let (op, args) = divide(self, &mut Writer { graph, block }, dividend, is_quotient);
        (graph[inst].op, graph[inst].args) = (Op::Binary(op), args.into_iter().collect());
        graph.blocks[block].insts.extend(rest);
    }

    fn divide_int(self, out: &mut Writer, dividend: Value, is_quotient: bool) -> Step {
        let wide = out.convert(dividend, Kind::Long);
        let scaled = out.binary_with(Binary::Mul, wide, 4);
        let floor = out.binary(Binary::MulHigh, scaled, self.multiplier);
        let (floor, negative) = (out.convert(floor, Kind::Int), sign_of(out, dividend));
        let quotient = out.binary(Binary::Sub, floor, negative);
        match is_quotient {
            true => with_sign(out, quotient, self.sign),
            false => (Binary::Sub, [dividend, out.binary(Binary::Mul, quotient, self.magnitude)]),
        }
    }

    fn divide_long(self, out: &mut Writer, dividend: Value, is_quotient: bool) -> Step {
        let magnitude = out.add(Op::Unary(Unary::Abs), &[dividend], Type::LONG, None);
        let estimate = out.binary(Binary::UnsignedMulHigh, magnitude, self.multiplier);
        let covered = out.binary(Binary::Mul, estimate, self.magnitude);
        let (rest, sign) = (out.binary(Binary::Sub, magnitude, covered), sign_of(out, dividend));
        let (if_exact, if_short, sign) = match is_quotient {
            true => (estimate, out.binary_with(Binary::Add, estimate, 1), out.binary(Binary::Xor, sign, self.sign)),
            false => (rest, out.binary(Binary::Sub, rest, self.magnitude), sign),
        };
        let result = out.add(Op::Select(Test::Below), &[rest, self.magnitude, if_exact, if_short], Type::LONG, None);
        with_sign(out, result, sign)
    }
}

fn sign_of(out: &mut Writer, value: Value) -> Value {
    out.binary_with(Binary::Shr, value, if out.graph.kind(value) == Kind::Int { 31 } else { 63 })
}

fn with_sign(out: &mut Writer, magnitude: Value, sign: Value) -> Step {
    (Binary::Sub, [out.binary(Binary::Xor, magnitude, sign), sign])
}

//! Divides by an `int` that a loop does not change by multiplying with its reciprocal.
//!
//! With `m = 2^62 / |d| + 1`, the product `m * x / 2^62` is past `x / |d|` by at most `2^-31`, which is no
//! more than `1 / |d|`. So rounding it down, and adding one if `x` is negative, gives the quotient.

use hashbrown::HashMap;

use super::{Shape, Writer};
use crate::ir::{Binary, Block, Cfg, Graph, Kind, Op, Type, Unary, Value};

/// Finding the reciprocal takes as long as a few divisions, so there must be this many for each entry.
const MIN_DIVISIONS: f32 = 8.0;

/// Returns the number of divisions and remainders replaced.
pub fn multiply_by_reciprocals(graph: &mut Graph) -> usize {
    let cfg = Cfg::new(graph);
    let (mut count, mut reciprocals) = (0, HashMap::new());
    // Outer loops first, so that a reciprocal is found as seldom as can be.
    for shape in Shape::worthwhile(graph, &cfg).iter().rev() {
        let is_worthwhile = |&inst: &Value| {
            matches!(graph[inst].op, Op::Binary(Binary::Div | Binary::Rem))
                && graph.kind(inst) == Kind::Int
                && graph.constant(graph[inst].args[1]).is_none()
                && shape.is_invariant(graph, graph[inst].args[1])
                && graph.blocks[graph[inst].block].frequency >= MIN_DIVISIONS * graph.blocks[shape.preheader].frequency
        };
        for inst in shape.insts(graph).filter(is_worthwhile).collect::<Vec<_>>() {
            let divisor = graph[inst].args[1];
            let reciprocal = *reciprocals
                .entry((shape.preheader, divisor))
                .or_insert_with(|| Reciprocal::of(graph, shape.preheader, divisor));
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
    sign: Value,
}

impl Reciprocal {
    /// The divisor may still be zero here.
    fn of(graph: &mut Graph, block: Block, divisor: Value) -> Self {
        let mut out = Writer { graph, block };
        let wide = out.convert(divisor, Kind::Long);
        let wide = out.add(Op::Unary(Unary::Abs), &[wide], Type::LONG, None);
        let (wide, scale) = (out.binary_with(Binary::Max, wide, 1), out.graph.integer(Kind::Long, 1 << 62));
        let (quotient, sign) = (out.binary(Binary::Div, scale, wide), out.binary_with(Binary::Shr, divisor, 31));
        Self {
            multiplier: out.binary_with(Binary::Add, quotient, 1),
            magnitude: out.convert(wide, Kind::Int),
            sign: out.binary_with(Binary::Or, sign, 1),
        }
    }

    /// The instruction itself becomes the last step.
    fn replace(self, graph: &mut Graph, inst: Value) {
        let (block, dividend) = (graph[inst].block, graph[inst].args[0]);
        let index = graph.blocks[block].insts.iter().position(|&it| it == inst).expect("it is in its block");
        let rest = graph.blocks[block].insts.split_off(index + 1);
        let mut out = Writer { graph, block };
        let wide = out.convert(dividend, Kind::Long);
        let scaled = out.binary_with(Binary::Mul, wide, 4);
        let floor = out.binary(Binary::MulHigh, scaled, self.multiplier);
        let (floor, negative) = (out.convert(floor, Kind::Int), out.binary_with(Binary::Shr, dividend, 31));
        let quotient = out.binary(Binary::Sub, floor, negative);
        let (op, args) = match out.graph[inst].op {
            Op::Binary(Binary::Div) => (Binary::Mul, [quotient, self.sign]),
            _ => (Binary::Sub, [dividend, out.binary(Binary::Mul, quotient, self.magnitude)]),
        };
        (graph[inst].op, graph[inst].args) = (Op::Binary(op), args.into_iter().collect());
        graph.blocks[block].insts.extend(rest);
    }
}

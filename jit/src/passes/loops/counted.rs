//! Recognizes a loop that steps an `int` towards an invariant limit and tests it at the end.

use super::{Shape, Writer};
use crate::ir::{Binary, Block, Graph, Kind, Op, Test, Type, Unary, Value};

pub(super) struct Counted {
    /// The header's phi, and its value for the next iteration.
    pub counter: Value,
    pub next: Value,
    pub step: i64,
    pub limit: Value,
    /// Whether the loop still goes on when `next` equals the limit.
    pub is_inclusive: bool,
    /// The test is `!=`, which acts as `<` or `>` only if the counter starts on the right side.
    pub is_inequality: bool,
    /// The block that ends in the test, and the one that it goes round through.
    pub bottom: Block,
    pub latch: Block,
}

/// `value` as another value plus a constant.
pub(super) fn split_constant(graph: &Graph, value: Value) -> (Value, i64) {
    let inst = &graph[value];
    let constant = (inst.op == Op::Binary(Binary::Add)).then(|| graph.as_integer(inst.args[1])).flatten();
    constant.map_or((value, 0), |constant| (inst.args[0], constant))
}

impl Counted {
    pub fn of(graph: &Graph, shape: &Shape) -> Option<Self> {
        Self::in_kind(graph, shape, Kind::Int)
    }

    /// The other methods are only for a counter that is an `int`.
    pub fn in_kind(graph: &Graph, shape: &Shape, kind: Kind) -> Option<Self> {
        let [_, latch] = graph.blocks[shape.header].preds[..] else { return None };
        let [bottom] = graph.blocks[latch].preds[..] else { return None };
        let branch = &graph[graph.terminator(bottom)];
        let (Op::Branch(test), &[a, b]) = (branch.op, &branch.args[..]) else { return None };
        let goes_on = graph.blocks[bottom].succs[0] == latch;
        let exit = graph.blocks[bottom].succs[usize::from(goes_on)];
        let is_left = shape.is_invariant(graph, b);
        let (next, limit) = if is_left { (a, b) } else { (b, a) };
        let (counter, step) = split_constant(graph, next);
        let is_counter = graph.blocks[shape.header].phis.contains(&counter) && graph[counter].args[1] == next;
        if !is_counter
            || step == 0
            || graph.kind(counter) != kind
            || !shape.is_invariant(graph, limit)
            || shape.cfg.contains(shape.of, exit)
        {
            return None;
        }
        let is_inequality = test == Test::Equal && !goes_on && step.unsigned_abs() == 1;
        let is_towards_limit = test == Test::Less && (step > 0) == (is_left == goes_on);
        let is_inclusive = is_towards_limit && !goes_on;
        (is_inequality || is_towards_limit).then_some(Self {
            counter,
            next,
            step,
            limit,
            is_inclusive,
            is_inequality,
            bottom,
            latch,
        })
    }

    pub fn first(&self, graph: &Graph) -> Value {
        graph[self.counter].args[0]
    }

    /// What each iteration adds to `value`, if that is a constant, and leaving aside that it may wrap.
    pub fn stride(&self, graph: &Graph, shape: &Shape, value: Value) -> Option<i64> {
        let (stride, is_invariant) = (|it| self.stride(graph, shape, it), |it| shape.is_invariant(graph, it));
        match (graph[value].op, &graph[value].args[..]) {
            _ if value == self.counter => Some(self.step),
            _ if is_invariant(value) => None,
            (Op::Unary(Unary::Convert(Kind::Long)), &[a]) => stride(a),
            (Op::Binary(Binary::Add | Binary::Sub), &[a, b]) if is_invariant(b) => stride(a),
            (Op::Binary(Binary::Add), &[a, b]) if is_invariant(a) => stride(b),
            (Op::Binary(Binary::Mul), &[a, b]) => stride(a)?.checked_mul(graph.as_integer(b)?),
            (Op::Binary(Binary::Shl), &[a, b]) => {
                stride(a)?.checked_mul(1 << graph.as_integer(b).filter(|count| (0..32).contains(count))?)
            }
            _ => None,
        }
    }

    /// An invariant, or arithmetic on something with a [stride](Self::stride), for another value of the counter.
    pub fn value_at(&self, out: &mut Writer, shape: &Shape, value: Value, counter: Value) -> Value {
        if value == self.counter || shape.is_invariant(out.graph, value) {
            return if value == self.counter { counter } else { value };
        }
        let inst = out.graph[value].clone();
        let args: Vec<Value> = inst.args.iter().map(|&arg| self.value_at(out, shape, arg, counter)).collect();
        out.add(inst.op, &args, Type::of(out.graph.kind(value)), None)
    }

    /// As a `long`: the furthest value that passes the test.
    pub fn bound(&self, out: &mut Writer) -> Value {
        let limit = out.convert(self.limit, Kind::Long);
        out.binary_with(Binary::Sub, limit, if self.is_inclusive { 0 } else { self.step.signum() })
    }

    /// As `long`s: the counter in the first iteration and in the last, unless it wraps.
    pub fn extremes(&self, out: &mut Writer) -> [Value; 2] {
        let (first, bound) = (out.convert(self.first(out.graph), Kind::Long), self.bound(out));
        let furthest = out.binary(if self.step > 0 { Binary::Max } else { Binary::Min }, first, bound);
        if self.step.abs() == 1 {
            return [first, furthest];
        }
        let distance = out.binary(Binary::Sub, furthest, first);
        let excess = out.binary_with(Binary::Rem, distance, self.step.abs());
        [first, out.binary(Binary::Sub, furthest, excess)]
    }
}

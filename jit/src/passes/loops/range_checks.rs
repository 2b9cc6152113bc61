//! Range-check elimination. An index that is linear in a loop's counter is in bounds throughout if it is
//! in the first iteration and in the last. Those two are worked out in 64 bits, where no `int` wraps.
//! A `long` index may wrap, but moves too little over the loop to leave the bounds and come round again.
//!
//! A check of alignment that each step preserves is made for the first iteration alone.

use rjit_abi::frames::Reason;

use super::counted::Counted;
use super::{Shape, Wager, Writer};
use crate::ir::{Binary, Cfg, Graph, Kind, Op, Test, Unary, Value};
use crate::vm::Vm;

/// With fewer iterations, checking both ends costs more than it saves.
const MIN_TRIPS: f32 = 3.0;
const MAX_DEPTH: u32 = 4;

/// Returns the number of checks removed.
pub fn eliminate_range_checks(graph: &mut Graph, vm: &dyn Vm) -> usize {
    let cfg = Cfg::new(graph);
    let dominators = cfg.dominators(graph);
    let mut removed = 0;
    for shape in Shape::worthwhile(graph, &cfg) {
        let wager = Wager::before(graph, vm, &shape, Reason::BoundsCheck).filter(|wager| wager.losses == 0);
        let Some((counted, wager)) = Counted::of(graph, &shape).zip(wager).filter(|_| shape.trips(graph) >= MIN_TRIPS)
        else {
            continue;
        };
        let linear = Linear { shape: &shape, counter: counted.counter, wager };
        let is_linear = |&inst: &Value| {
            let args = &graph[inst].args;
            matches!(graph[inst].op, Op::Guard(Test::Below, true, Some(_)))
                && shape.is_invariant(graph, args[1])
                && linear.products(graph, args[0], MAX_DEPTH).is_some_and(|products| products <= 1)
        };
        let with_wager = |inst| Some(inst).zip(wager.on_bounds(graph, vm, (&shape, &dominators), graph[inst].block));
        let checks: Vec<(Value, Wager)> = shape.insts(graph).filter(is_linear).filter_map(with_wager).collect();
        let is_settled = |&inst: &Value| {
            is_lasting_alignment(graph, &shape, &counted, inst)
                && shape.always_runs(graph, &dominators, graph[inst].block)
        };
        for check in shape.insts(graph).filter(is_settled).collect::<Vec<_>>() {
            let (first, block) = (counted.first(graph), graph[check].block);
            let mut out = Writer { graph, block: shape.preheader };
            let operands = [0, 1].map(|index| out.graph[check].args[index]);
            let operands = operands.map(|operand| counted.value_at(&mut out, &shape, operand, first));
            out.guard(wager, Test::Equal, operands, true);
            graph.blocks[block].insts.retain(|&inst| inst != check);
            removed += 1;
        }
        if checks.is_empty() {
            continue;
        }
        let mut out = Writer { graph, block: shape.preheader };
        let ends = counted.extremes(&mut out);
        guard_against_wrapping(&mut out, wager, &counted, ends);
        for &(check, wager) in &checks {
            let (index, length, block) = (out.graph[check].args[0], out.graph[check].args[1], out.graph[check].block);
            let zero = out.graph.integer(out.graph.kind(length), 0);
            // Compared without sign, a negative length would pass every index.
            out.guard(wager, Test::Less, [length, zero], false);
            let length = widen(&mut out, length);
            for counter in ends {
                let index = Linear { wager, ..linear }.evaluate(&mut out, index, counter);
                out.guard(wager, Test::Below, [index, length], true);
            }
            out.graph.blocks[block].insts.retain(|&inst| inst != check);
        }
        removed += checks.len();
    }
    removed
}

fn is_lasting_alignment(graph: &Graph, shape: &Shape, counted: &Counted, inst: Value) -> bool {
    let (Op::Guard(Test::Equal, true, Some(_)), &[bits, wanted]) = (graph[inst].op, &graph[inst].args[..]) else {
        return false;
    };
    let (Op::Binary(Binary::And), &[address, mask]) = (graph[bits].op, &graph[bits].args[..]) else { return false };
    let is_marked = graph[address].op == Op::Binary(Binary::Or) && shape.is_invariant(graph, graph[address].args[1]);
    let address = if is_marked { graph[address].args[0] } else { address };
    let mask = graph.as_integer(mask).filter(|&mask| (0..1 << 16).contains(&mask) && mask & (mask + 1) == 0);
    shape.is_invariant(graph, wanted)
        && mask.is_some_and(|mask| counted.stride(graph, shape, address).is_some_and(|stride| stride & mask == 0))
}

fn guard_against_wrapping(out: &mut Writer, wager: Wager, counted: &Counted, [first, last]: [Value; 2]) {
    let in_order = |near, far| if counted.step > 0 { [near, far] } else { [far, near] };
    let edge = i64::from(if counted.step > 0 { i32::MAX } else { i32::MIN });
    let safest = out.graph.integer(Kind::Long, edge - counted.step);
    out.guard(wager, Test::Less, in_order(safest, last), false);
    if counted.is_inequality {
        let bound = counted.bound(out);
        out.guard(wager, Test::Less, in_order(bound, first), false);
    }
}

fn widen(out: &mut Writer, value: Value) -> Value {
    if out.graph.kind(value) == Kind::Long { value } else { out.convert(value, Kind::Long) }
}

struct Linear<'a> {
    shape: &'a Shape<'a>,
    counter: Value,
    wager: Wager,
}

impl Linear<'_> {
    /// The counter, as itself or as a `long`.
    fn is_counter(&self, graph: &Graph, value: Value) -> bool {
        value == self.counter
            || graph[value].op == Op::Unary(Unary::Convert(Kind::Long)) && graph[value].args[0] == self.counter
    }

    /// If `value` is linear in the counter, the number of multiplications in it.
    fn products(&self, graph: &Graph, value: Value, depth: u32) -> Option<u32> {
        if self.is_counter(graph, value) || self.shape.is_invariant(graph, value) {
            return Some(0);
        }
        if graph[value].op == Op::Unary(Unary::Convert(Kind::Long)) && graph.kind(graph[value].args[0]) == Kind::Int {
            return self.products(graph, graph[value].args[0], depth.checked_sub(1)?);
        }
        let (Op::Binary(op), &[a, b]) = (graph[value].op, &graph[value].args[..]) else { return None };
        let below = self.products(graph, a, depth.checked_sub(1)?)? + self.products(graph, b, depth - 1)?;
        // A factor that is a sum could be wider than an `int`, and the product then wider than a `long`.
        let is_plain = |it: Value| it == self.counter || self.shape.is_invariant(graph, it);
        match op {
            Binary::Add | Binary::Sub => Some(below),
            Binary::Shl if graph.as_integer(b).is_some_and(|count| (0..16).contains(&count)) => Some(below + 1),
            Binary::Mul if graph.as_integer(b).is_some_and(|factor| factor.unsigned_abs() < 1 << 16) => Some(below + 1),
            Binary::Mul if is_plain(a) && is_plain(b) && a != b => Some(1),
            _ => None,
        }
    }

    fn evaluate(&self, out: &mut Writer, value: Value, counter: Value) -> Value {
        match out.graph[value].op {
            _ if self.is_counter(out.graph, value) => counter,
            Op::Binary(op) if !self.shape.is_invariant(out.graph, value) => {
                let [a, b] = [out.graph[value].args[0], out.graph[value].args[1]];
                let a = self.evaluate(out, a, counter);
                let b = if op == Binary::Shl { b } else { self.evaluate(out, b, counter) };
                out.binary(op, a, b)
            }
            // Widening an `int` keeps it linear as long as it does not wrap.
            Op::Unary(_) if !self.shape.is_invariant(out.graph, value) => {
                let exact = self.evaluate(out, out.graph[value].args[0], counter);
                let wrapped = out.convert(exact, Kind::Int);
                let wrapped = out.convert(wrapped, Kind::Long);
                out.guard(self.wager, Test::Equal, [exact, wrapped], true);
                exact
            }
            _ => widen(out, value),
        }
    }
}

//! Replaces a counted loop that only steps some sums by its last iteration.
//!
//! Each phi starts at the value that it would have had then, so the body still computes whatever is used afterwards.

use super::counted::Counted;
use super::{Shape, Writer};
use crate::ir::{Binary, Cfg, Graph, Kind, Op, Type, Value};

/// Gives the number of loops that it removed.
pub fn collapse_loops(graph: &mut Graph) -> usize {
    let cfg = Cfg::new(graph);
    let shapes = Shape::worthwhile(graph, &cfg);
    shapes.iter().filter(|shape| shape.is_innermost() && collapse(graph, shape).is_some()).count()
}

/// The invariant that each iteration adds to a phi.
fn increment(graph: &Graph, shape: &Shape, phi: Value) -> Option<Value> {
    let next = &graph[graph[phi].args[1]];
    let (Op::Binary(Binary::Add), &[a, b]) = (next.op, &next.args[..]) else { return None };
    let other = if a == phi { b } else { (b == phi).then_some(a)? };
    (graph[phi].ty.is_integer() && shape.is_invariant(graph, other)).then_some(other)
}

fn collapse(graph: &mut Graph, shape: &Shape) -> Option<()> {
    let counted = Counted::of(graph, shape)?;
    let is_idle = |inst: Value| {
        let op = graph[inst].op;
        op.is_pure() || matches!(op, Op::Poll | Op::Checkpoint | Op::Jump) || inst == graph.terminator(counted.bottom)
    };
    // Otherwise the counter might wrap around and go on.
    let first = graph[counted.first(graph)].ty;
    let cannot_wrap = match (counted.step, counted.is_inclusive || counted.is_inequality) {
        (1, false) => first.high < i32::MAX.into() || graph[counted.counter].ty.high < i32::MAX.into(),
        (-1, false) => first.low > i32::MIN.into() || graph[counted.counter].ty.low > i32::MIN.into(),
        _ => false,
    };
    (cannot_wrap && shape.insts(graph).all(is_idle)).then_some(())?;
    let phis = graph.blocks[shape.header].phis.iter();
    let sums: Vec<_> = phis.map(|&phi| Some((phi, increment(graph, shape, phi)?))).collect::<Option<_>>()?;

    let mut out = Writer { graph, block: shape.preheader };
    let [first, last] = counted.extremes(&mut out);
    let distance = out.binary(Binary::Sub, last, first);
    let rounds = out.binary_with(Binary::Mul, distance, counted.step);
    for (phi, increment) in sums {
        let rounds = if out.graph.kind(phi) == Kind::Int { out.convert(rounds, Kind::Int) } else { rounds };
        let growth = out.binary(Binary::Mul, rounds, increment);
        out.graph[phi].args[0] = out.binary(Binary::Add, out.graph[phi].args[0], growth);
    }
    for &block in shape.blocks() {
        graph.blocks[block].insts.retain(|&inst| graph.insts[inst].op != Op::Poll);
    }
    graph.blocks[counted.bottom].insts.pop();
    graph.append(counted.bottom, Op::Jump, &[], Type::VOID, None);
    graph.blocks[counted.bottom].succs.retain(|succ| *succ != counted.latch);
    let frequency = graph.blocks[shape.preheader].frequency;
    shape.blocks().iter().for_each(|&block| graph.blocks[block].frequency = frequency);
    Some(())
}

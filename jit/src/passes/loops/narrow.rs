//! Counts a `long` loop that has range checks in an `int`, on the bet that its ends fit. The later steps then apply to it.

use rjit_abi::frames::Reason;

use super::counted::Counted;
use super::{Shape, Wager, Writer};
use crate::ir::{Binary, Cfg, Graph, Kind, Op, Test, Type, Unary};
use crate::vm::Vm;

const MAX_STEP: u64 = 1 << 16;
/// From this far either side of zero, one more step stays an `int`.
const REACH: i64 = i32::MAX as i64 - MAX_STEP as i64;

/// Returns the number of loops that now count in an `int`.
pub fn narrow_counters(graph: &mut Graph, vm: &dyn Vm) -> usize {
    let cfg = Cfg::new(graph);
    let mut narrowed = 0;
    for shape in Shape::worthwhile(graph, &cfg) {
        let is_suited = |it: &Counted| {
            let may_fit = |ty: Type| ty.low < REACH && ty.high > -REACH;
            !it.is_inequality
                && it.step.unsigned_abs() <= MAX_STEP
                && [it.first(graph), it.limit].iter().all(|&end| may_fit(graph[end].ty))
                && shape.insts(graph).any(|inst| matches!(graph[inst].op, Op::Guard(Test::Below, ..)))
        };
        if let Some(counted) = Counted::in_kind(graph, &shape, Kind::Long).filter(is_suited)
            && let Some(wager) = Wager::before(graph, vm, &shape, Reason::BoundsCheck).filter(|it| it.losses == 0)
        {
            narrow(graph, &shape, &counted, wager);
            narrowed += 1;
        }
    }
    narrowed
}

fn narrow(graph: &mut Graph, shape: &Shape, counted: &Counted, wager: Wager) {
    let mut out = Writer { graph, block: shape.preheader };
    let [first, limit] = [counted.first(out.graph), counted.limit].map(|end| {
        let (shifted, span) = (out.binary_with(Binary::Add, end, REACH), out.graph.integer(Kind::Long, 2 * REACH));
        out.guard(wager, Test::Below, [shifted, span], true);
        out.convert(end, Kind::Int)
    });
    let counter = graph.add_phi(shape.header, &[first, first], Type::INT);
    let next = Writer { graph, block: counted.bottom }.binary_with(Binary::Add, counter, counted.step);
    graph[counter].args[1] = next;
    let test = graph.terminator(counted.bottom);
    graph[test].args.iter_mut().for_each(|arg| *arg = if *arg == counted.next { next } else { limit });

    // The old counter is now the new one, widened.
    let header = &mut graph.blocks[shape.header];
    header.phis.retain(|phi| *phi != counted.counter);
    header.insts.insert(0, counted.counter);
    graph[counted.counter].op = Op::Unary(Unary::Convert(Kind::Long));
    graph[counted.counter].args = [counter].into_iter().collect();
}

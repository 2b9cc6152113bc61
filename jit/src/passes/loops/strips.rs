//! Strip mining: an innermost counted loop runs in strips of bounded length, and polls only between them.
//!
//! The loop's own test now ends the strip. Where it fails, the original test either leaves or goes
//! round a new outer loop, which polls and works out the end of the next strip.
//!
//! A loop that has been short is bet to fit in one strip, and needs no outer loop.

use super::counted::Counted;
use super::{Shape, Wager, Writer, replace, split_edge};
use crate::ir::{Binary, Block, Cfg, Graph, Kind, Op, Test, Type, Value};
use crate::vm::Vm;
use rjit_abi::frames::Reason;

/// A strip runs about this many instructions: a fraction of a millisecond.
const STRIP_WORK: usize = 1 << 17;
const MIN_TRIPS: f32 = 4.0;
const SHORT_TRIPS: f32 = 200.0;
/// In a longer body a poll costs too little to matter.
const MAX_SIZE: usize = 120;

/// Returns the number of loops that no longer poll in each iteration.
pub fn mine_strips(graph: &mut Graph, vm: &dyn Vm) -> usize {
    let cfg = Cfg::new(graph);
    let plan = |shape: &Shape| {
        let size = shape.insts(graph).count();
        let is_simple =
            shape.is_innermost() && size <= MAX_SIZE && shape.insts(graph).all(|it| !graph[it].op.is_call());
        let counted =
            Counted::of(graph, shape).filter(|it| is_simple && !it.is_inequality && shape.trips(graph) >= MIN_TRIPS)?;
        let poll = movable_poll(graph, &counted)?;
        let wager = Wager::before(graph, vm, shape, Reason::Underestimated)
            .filter(|wager| wager.losses == 0 && shape.trips(graph) < SHORT_TRIPS);
        Some((shape.header, counted, poll, wager, (STRIP_WORK / size).next_power_of_two() as i64))
    };
    let plans: Vec<_> = Shape::worthwhile(graph, &cfg).iter().filter_map(plan).collect();
    for (header, counted, poll, wager, length) in &plans {
        let block = graph[*poll].block;
        graph.blocks[block].insts.retain(|inst| inst != poll);
        match *wager {
            Some(wager) => bet_on_one_strip(graph, *header, counted, wager, *length),
            None => mine(graph, *header, counted, *poll, *length),
        }
    }
    plans.len()
}

/// A poll whose state still holds where the loop goes round.
fn movable_poll(graph: &Graph, counted: &Counted) -> Option<Value> {
    let is_bare = graph.blocks[counted.latch]
        .insts
        .iter()
        .all(|&it| matches!(graph[it].op, Op::Poll | Op::Checkpoint | Op::Jump));
    let blocks = std::iter::successors(Some(counted.latch), |&block| match graph.blocks[block].preds[..] {
        [only] => Some(only),
        _ => None,
    });
    let insts = blocks.flat_map(|block| graph.blocks[block].insts.iter().rev().copied());
    insts.take_while(|&it| is_bare && !graph[it].op.has_side_effect()).find(|&it| graph[it].op == Op::Poll)
}

fn bet_on_one_strip(graph: &mut Graph, header: Block, counted: &Counted, wager: Wager, length: i64) {
    let mut out = Writer { block: graph.blocks[header].preds[0], graph };
    let (first, bound) = (out.convert(counted.first(out.graph), Kind::Long), counted.bound(&mut out));
    let reach = out.binary_with(Binary::Add, first, length * counted.step);
    // Nearer the edge, the counter could wrap round and start over.
    let edge = i64::from(if counted.step > 0 { i32::MAX } else { i32::MIN });
    let safest = out.graph.integer(Kind::Long, edge - counted.step);
    for [near, far] in [[bound, reach], [bound, safest], [first, safest]] {
        out.guard(wager, Test::Less, if counted.step > 0 { [far, near] } else { [near, far] }, false);
    }
}

fn mine(graph: &mut Graph, header: Block, counted: &Counted, poll: Value, length: i64) {
    let preheader = graph.blocks[header].preds[0];
    let entries = graph.blocks[preheader].frequency;
    let rounds = (graph.blocks[header].frequency / length as f32).max(entries / 64.0);
    let outer = split_edge(graph, preheader, header, entries + rounds);
    let inner_preheader = split_edge(graph, outer, header, entries + rounds);
    for phi in graph.blocks[header].phis.clone() {
        let (args, ty) = (graph[phi].args.clone(), graph[phi].ty);
        graph[phi].args[0] = graph.add_phi(outer, &args, ty);
    }

    // The strip's end, which the counter does not reach, is clamped to an `int`. Short of the real limit is always safe.
    let mut out = Writer { graph, block: inner_preheader };
    let (first, bound) = (out.convert(counted.first(out.graph), Kind::Long), counted.bound(&mut out));
    let nearer = if counted.step > 0 { Binary::Min } else { Binary::Max };
    let (limit, reach) = (
        out.binary_with(Binary::Add, bound, counted.step.signum()),
        out.binary_with(Binary::Add, first, length * counted.step),
    );
    let mut end = out.binary(nearer, limit, reach);
    if counted.is_inclusive || counted.step.abs() > 1 {
        // This far from the edge, the counter cannot wrap round and start the strip over.
        let edge = i64::from(if counted.step > 0 { i32::MAX } else { i32::MIN });
        end = out.binary_with(nearer, end, edge - counted.step + counted.step.signum());
    }
    let end = out.convert(end, Kind::Int);

    let (bottom, latch) = (counted.bottom, counted.latch);
    let original = graph.blocks[bottom].insts.pop().expect("the block ends in the test");
    let mut targets = std::mem::take(&mut graph.blocks[bottom].succs);
    let (between, again) = (graph.add_block(entries + rounds), graph.add_block(rounds));
    let operands = if counted.step > 0 { [counted.next, end] } else { [end, counted.next] };
    graph.append(bottom, Op::Branch(Test::Less), &operands, Type::VOID, None);
    graph.blocks[bottom].succs.push(latch);
    graph.add_edge(bottom, between);

    replace(&mut targets, latch, again);
    for &target in &targets {
        graph.blocks[target].preds = [between].into_iter().collect();
    }
    graph.blocks[between].succs = targets;
    for (block, inst) in [(between, original), (again, poll)] {
        graph.blocks[block].insts.push(inst);
        graph[inst].block = block;
    }
    graph.jump(again, outer);
}

//! Merges two branches that test one value against a lower and an upper constant into one unsigned test.
//!
//! `c >= '0' && c <= '9'` becomes `c - '0' <u 10`. It runs late, as loop passes look for the signed tests.

use super::Unit;
use crate::ir::{Binary, Block, Cfg, Graph, Op, Test, Type, Value};

/// Whether it changed the graph.
pub fn run(unit: &mut Unit) -> bool {
    let merged = unit.cfg.order.iter().rev().filter(|&&block| merge(&mut unit.graph, block).is_some()).count();
    if merged > 0 {
        unit.cfg = Cfg::new(&mut unit.graph);
    }
    merged > 0
}

/// A branch on whether `value` has reached a constant.
struct Threshold {
    value: Value,
    constant: i128,
    below: Block,
    from: Block,
}

fn threshold(graph: &Graph, block: Block) -> Option<Threshold> {
    let branch = &graph[graph.terminator(block)];
    let (Op::Branch(Test::Less), &[left, right], &[yes, no]) = (branch.op, &*branch.args, &*graph.blocks[block].succs)
    else {
        return None;
    };
    Some(match (graph.as_integer(left), graph.as_integer(right)) {
        (None, Some(constant)) => Threshold { value: left, constant: constant.into(), below: yes, from: no },
        (Some(constant), None) => Threshold { value: right, constant: i128::from(constant) + 1, below: no, from: yes },
        _ => return None,
    })
}

fn is_bare(graph: &Graph, block: Block) -> bool {
    graph.blocks[block].insts.len() == 1 && graph.blocks[block].phis.is_empty()
}

/// The block to which both jump at once, with the same values.
fn common_target(graph: &Graph, sides: [Block; 2]) -> Option<Block> {
    let [target] = graph.blocks[sides[0]].succs[..] else { return None };
    let [first, second] = sides.map(|side| graph.blocks[target].preds.iter().position(|&pred| pred == side));
    let (first, second) = (first?, second?);
    let is_same = graph.blocks[target].phis.iter().all(|&phi| graph[phi].args[first] == graph[phi].args[second]);
    (is_same && sides.iter().all(|&side| is_bare(graph, side))).then_some(target)
}

fn merge(graph: &mut Graph, block: Block) -> Option<()> {
    let outer = threshold(graph, block)?;
    let inner_at = |side| threshold(graph, side).filter(|it| it.value == outer.value && is_bare(graph, side));
    let plans = [
        inner_at(outer.from).map(|inner| (outer.constant..inner.constant, inner.below, [outer.below, inner.from])),
        inner_at(outer.below).map(|inner| (inner.constant..outer.constant, inner.from, [outer.from, inner.below])),
    ];
    let ((range, inside, [outside, dropped]), target) =
        plans.into_iter().flatten().find_map(|plan| common_target(graph, plan.2).map(|target| (plan, target)))?;
    let kind = graph.kind(outer.value);
    let width =
        i64::try_from(range.end - range.start).ok().filter(|width| (1..=Type::of(kind).high).contains(width))?;

    graph.blocks[block].insts.pop();
    let (shift, width) = (graph.integer(kind, (range.start as i64).wrapping_neg()), graph.integer(kind, width));
    let distance = match range.start {
        0 => outer.value,
        _ => graph.append(block, Op::Binary(Binary::Add), &[outer.value, shift], Type::of(kind), None),
    };
    graph.append(block, Op::Branch(Test::Below), &[distance, width], Type::VOID, None);
    graph.blocks[block].succs = [inside, outside].into_iter().collect();
    graph.blocks[inside].preds[0] = block;
    graph.blocks[outside].frequency += graph.blocks[dropped].frequency;
    graph.remove_pred(dropped, target);
    Some(())
}

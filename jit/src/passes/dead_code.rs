//! Removes the instructions that nothing needs.

use cranelift_entity::EntitySet;

use super::Unit;
use crate::ir::{Op, Value};
use crate::request::Feature;

pub fn run(Unit { graph, cfg, request, .. }: &mut Unit) {
    if !request.options.has(Feature::EliminateDeadCode) {
        return;
    }
    let all = cfg.order.iter().flat_map(|&block| graph.blocks[block].insts.iter().copied());
    let mut pending: Vec<Value> = all.filter(|&inst| !graph[inst].op.is_removable()).collect();
    let (mut needed, mut seen_states) = (EntitySet::with_capacity(graph.insts.len()), EntitySet::new());
    pending.iter().for_each(|&inst| _ = needed.insert(inst));
    while let Some(inst) = pending.pop() {
        pending.extend(graph[inst].args.iter().filter(|&&arg| needed.insert(arg)));
        let mut next = graph[inst].state;
        while let Some(state) = next.filter(|&state| seen_states.insert(state)) {
            pending.extend(graph.states[state].values().filter(|&value| needed.insert(value)));
            next = graph.states[state].caller;
        }
    }
    for &block in &cfg.order {
        graph.blocks[block].phis.retain(|&phi| needed.contains(phi));
        if graph.blocks[block].insts.extract_if(.., |inst| !needed.contains(*inst)).count() > 0 {
            graph.applied.insert(Feature::EliminateDeadCode);
        }
    }
}

/// Also removes what only the passes needed, and the stack check of a method that makes no call.
pub fn finish(unit: &mut Unit) {
    let (graph, order) = (&mut unit.graph, &unit.cfg.order);
    let has_calls = order.iter().flat_map(|&block| &graph.blocks[block].insts).any(|&inst| graph[inst].op == Op::Call);
    for &block in order {
        graph.blocks[block].insts.retain(|&inst| match graph.insts[inst].op {
            Op::Checkpoint => false,
            Op::StackCheck => has_calls,
            _ => true,
        });
    }
    run(unit);
}

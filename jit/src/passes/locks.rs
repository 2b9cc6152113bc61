//! Lock coarsening: a lock that is released and taken again at once is kept instead.
//!
//! Nothing between the two may have a frame state, since that would say that the lock is free.

use super::Unit;
use crate::ir::{Op, Value};

/// Whether it changed the graph.
pub fn run(Unit { graph, cfg, .. }: &mut Unit) -> bool {
    let mut has_changed = false;
    for &block in &cfg.order {
        let (mut kept, mut release) = (Vec::<Value>::new(), None::<usize>);
        for inst in std::mem::take(&mut graph.blocks[block].insts) {
            let (op, object) = (graph[inst].op, graph[inst].args.first());
            if let Some(index) = release.take_if(|_| graph[inst].state.is_some())
                && op == Op::MonitorEnter
                && graph[kept[index]].args.first() == object
            {
                kept.remove(index);
                has_changed = true;
                continue;
            } else if op == Op::MonitorExit {
                release = Some(kept.len());
            }
            kept.push(inst);
        }
        graph.blocks[block].insts = kept;
    }
    has_changed
}

//! Finds the locks that are released before any safepoint.
//!
//! A bias is revoked only at a safepoint of its owner, so the owner of such a lock need not count its entry.
//! If a guard fails meanwhile, deoptimization counts it.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use crate::ir::{Block, Cfg, Graph, Op, Value};

/// Beyond this many blocks, two stores no longer matter.
const MOST_BLOCKS: usize = 16;

/// Each such `MonitorEnter`, and every `MonitorExit` that may end one.
pub fn find(graph: &Graph, cfg: &Cfg) -> EntitySet<Value> {
    let mut brief = EntitySet::new();
    for &block in &cfg.order {
        for (index, &enter) in graph.blocks[block].insts.iter().enumerate() {
            if graph[enter].op == Op::MonitorEnter
                && let Some(exits) = prompt_exits(graph, graph[enter].args[0], block, index + 1)
            {
                exits.into_iter().chain([enter]).for_each(|inst| _ = brief.insert(inst));
            }
        }
    }
    brief
}

/// The exits of `object` that paths from this place come to, unless one may stop first.
fn prompt_exits(graph: &Graph, object: Value, block: Block, index: usize) -> Option<SmallVec<Value, 4>> {
    let (mut exits, mut starts): (_, SmallVec<_, MOST_BLOCKS>) = (SmallVec::new(), SmallVec::from([(block, index)]));
    for next in 0..=MOST_BLOCKS {
        let Some(&(block, index)) = starts.get(next) else { return Some(exits) };
        match graph.blocks[block].insts[index..].iter().find(|&&inst| !never_stops(graph[inst].op)) {
            Some(&exit) if graph[exit].op == Op::MonitorExit && graph[exit].args[0] == object => exits.push(exit),
            Some(_) => return None,
            None => {
                for &successor in &graph.blocks[block].succs {
                    if !starts.contains(&(successor, 0)) {
                        starts.push((successor, 0));
                    }
                }
            }
        }
    }
    None
}

fn never_stops(op: Op) -> bool {
    use Op::*;
    matches!(op, Load(_) | Store(_) | ArrayLength | ClassOf | Binary(_) | Unary(_) | Compare(_) | Select(_))
        || matches!(op, Guard(..) | Deoptimize(_) | Jump | Branch(_))
}

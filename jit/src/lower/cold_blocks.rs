//! Which blocks go out of line, so that the paths that run most fall through and share cache lines.

use cranelift_entity::EntitySet;

use crate::ir::{Block, Cfg, Graph, Op};

/// Any block is cold if it runs less often than this for each run of its loop or method.
const COLD: f32 = 0.004;
/// So is a branch's side that gets less than this share, both of the branch and of its loop or method.
const UNLIKELY: f32 = 0.15;

pub fn find(graph: &Graph, cfg: &Cfg) -> EntitySet<Block> {
    let mut cold = EntitySet::with_capacity(graph.blocks.len());
    for &block in &cfg.order[1..] {
        let around = cfg.loop_index(block).map_or(Block::ENTRY, |index| cfg.loops[index].header);
        let [mine, theirs] = [block, around].map(|it| graph.blocks[it].frequency);
        let is_aside = |&pred: &Block| {
            let is_branch = matches!(graph[graph.terminator(pred)].op, Op::Branch(_));
            cold.contains(pred) || (is_branch && mine < UNLIKELY * graph.blocks[pred].frequency)
        };
        let is_unlikely = mine < UNLIKELY * theirs && graph.blocks[block].preds.iter().all(is_aside);
        if is_unlikely || mine < COLD * theirs || mine < COLD {
            cold.insert(block);
        }
    }
    cold
}

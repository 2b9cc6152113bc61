//! The order, dominators and loops of a graph's reachable blocks.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Block, Graph};
use crate::loops::{Nest, nest};

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: Block,
    /// Where its blocks lie in [`Cfg::order`], those of inner loops included.
    pub range: std::ops::Range<usize>,
}

/// It is stale once an edge changes.
#[derive(Clone, Debug)]
pub struct Cfg {
    /// A reverse postorder in which each loop is contiguous.
    pub order: Vec<Block>,
    /// Outer loops come before their inner ones.
    pub loops: Vec<Loop>,
    position: SecondaryMap<Block, u32>,
    innermost: SecondaryMap<Block, Option<u32>>,
}

impl Cfg {
    /// Also detaches the unreachable blocks from the others.
    pub fn new(graph: &mut Graph) -> Self {
        let successors = |node: usize| graph.blocks[Block::new(node)].succs.iter().map(|block| block.index());
        let Nest { order, loops } = nest(graph.blocks.len(), successors).ok().expect("the graph is irreducible");
        let order: Vec<Block> = order.into_iter().map(Block::new).collect();
        let mut position = SecondaryMap::with_default(u32::MAX);
        for (index, &block) in order.iter().enumerate() {
            position[block] = index as u32;
        }
        for &block in &order {
            while let Some(&dead) = graph.blocks[block].preds.iter().find(|&&pred| position[pred] == u32::MAX) {
                graph.remove_pred(dead, block);
            }
        }
        let mut innermost = SecondaryMap::<Block, Option<u32>>::new();
        let describe = |(index, range): (usize, std::ops::Range<usize>)| {
            let header = order[range.start];
            order[range.clone()].iter().for_each(|&block| innermost[block] = Some(index as u32));
            Loop { header, range }
        };
        let loops = loops.into_iter().enumerate().map(describe).collect();
        Self { order, loops, position, innermost }
    }

    pub fn position(&self, block: Block) -> usize {
        self.position[block] as usize
    }

    /// The index of the innermost loop that holds `block`.
    pub fn loop_index(&self, block: Block) -> Option<usize> {
        self.innermost[block].map(|index| index as usize)
    }

    pub fn loop_headed_by(&self, block: Block) -> Option<&Loop> {
        self.loop_index(block).map(|index| &self.loops[index]).filter(|it| it.header == block)
    }

    pub fn blocks_of(&self, of: &Loop) -> &[Block] {
        &self.order[of.range.clone()]
    }

    pub fn contains(&self, of: &Loop, block: Block) -> bool {
        of.range.contains(&self.position(block))
    }

    /// Each block's immediate dominator. The entry is its own.
    pub fn dominators(&self, graph: &Graph) -> SecondaryMap<Block, Block> {
        let mut parents = SecondaryMap::with_default(Block::ENTRY);
        for &block in &self.order[1..] {
            let forward = graph.blocks[block].preds.iter().filter(|&&pred| self.position[pred] < self.position[block]);
            let common = forward.copied().reduce(|mut a, mut b| {
                while a != b {
                    let later = if self.position[a] > self.position[b] { &mut a } else { &mut b };
                    *later = parents[*later];
                }
                a
            });
            parents[block] = common.expect("a reachable block has a forward edge");
        }
        parents
    }

    pub fn dominates(&self, dominators: &SecondaryMap<Block, Block>, above: Block, mut below: Block) -> bool {
        while self.position[below] > self.position[above] {
            below = dominators[below];
        }
        below == above
    }
}

//! Which values are live where.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Cfg, Graph, Value};

const UNNUMBERED: u32 = u32::MAX;

/// A set of values for each block, at its entry and without its phis.
struct Sets {
    words: usize,
    bits: Vec<u64>,
}

pub struct Liveness {
    /// Only the values that outlive their block have a number.
    numbers: SecondaryMap<Value, u32>,
    /// Those that anything reads, and those that an instruction reads, not just a frame state.
    needed: Sets,
    computed_with: Sets,
    /// The first and last instruction, in block order, at which each value is live.
    pub spans: SecondaryMap<Value, (u32, u32)>,
    /// Where each block's phis stand in that order. Its instructions follow.
    pub starts: SecondaryMap<Block, u32>,
}

impl Sets {
    fn contains(&self, position: usize, number: u32) -> bool {
        number != UNNUMBERED && self.bits[position * self.words + number as usize / 64] >> (number % 64) & 1 != 0
    }

    fn set(&mut self, position: usize, number: u32, is_member: bool) {
        if number != UNNUMBERED {
            let word = &mut self.bits[position * self.words + number as usize / 64];
            *word = *word & !(1 << (number % 64)) | u64::from(is_member) << (number % 64);
        }
    }

    fn add_all(&mut self, to: usize, from: usize) {
        (0..self.words).for_each(|word| self.bits[to * self.words + word] |= self.bits[from * self.words + word]);
    }
}

/// What the phis of a block's successor take from it.
pub fn phi_inputs(graph: &Graph, block: Block) -> impl Iterator<Item = Value> {
    graph.blocks[block].succs.first().into_iter().flat_map(move |&next| {
        let next = &graph.blocks[next];
        let index = next.preds.iter().position(|&pred| pred == block).unwrap_or(0);
        next.phis.iter().map(move |&phi| graph[phi].args[index])
    })
}

/// Calls `visit` with each value that an instruction reads, and whether it is an operand.
/// `last_state` skips a state that was just visited.
pub fn visit_uses(
    graph: &Graph,
    inst: Value,
    last_state: &mut Option<crate::ir::StateId>,
    mut visit: impl FnMut(Value, bool),
) {
    graph[inst].args.iter().for_each(|&arg| visit(arg, true));
    if let Some(state) = graph[inst].state.filter(|&state| last_state.replace(state) != Some(state)) {
        graph.state_values(state).for_each(|value| visit(value, false));
    }
}

impl Liveness {
    pub fn new(graph: &Graph, cfg: &Cfg) -> Self {
        let (mut starts, mut spans) =
            (SecondaryMap::new(), SecondaryMap::<Value, (u32, u32)>::with_capacity(graph.insts.len()));
        let mut numbers = SecondaryMap::with_default(UNNUMBERED);
        // The uses of values from other blocks, by block.
        let (mut values, mut uses, mut next) = (Vec::new(), Vec::new(), 0);
        for (position, &block) in cfg.order.iter().enumerate() {
            let data = &graph.blocks[block];
            starts[block] = next;
            data.phis.iter().for_each(|&phi| spans[phi] = (next, next));
            data.insts.iter().zip(next + 1..).for_each(|(&inst, at)| spans[inst] = (at, at));
            next += data.insts.len() as u32 + 1;
            let mut note = |value: Value, is_operand: bool, at: u32| {
                if !graph[value].op.is_floating() {
                    spans[value].1 = spans[value].1.max(at);
                    if graph[value].block != block {
                        if numbers[value] == UNNUMBERED {
                            numbers[value] = values.len() as u32;
                            values.push(value);
                        }
                        uses.push((position, numbers[value], is_operand));
                    }
                }
            };
            phi_inputs(graph, block).for_each(|input| note(input, true, next - 1));
            let mut last_state = None;
            for (&inst, at) in data.insts.iter().rev().zip((0..next).rev()) {
                visit_uses(graph, inst, &mut last_state, |value, is_operand| note(value, is_operand, at));
            }
        }

        let words = values.len().div_ceil(64);
        let mut sets = [0, 1].map(|_| Sets { words, bits: vec![0; words * cfg.order.len()] });
        for (position, number, is_operand) in uses {
            sets[..1 + usize::from(is_operand)].iter_mut().for_each(|sets| sets.set(position, number, true));
        }
        for sets in &mut sets {
            for (position, &block) in cfg.order.iter().enumerate().rev() {
                let data = &graph.blocks[block];
                let forward = data.succs.iter().map(|&next| cfg.position(next)).filter(|&next| next > position);
                forward.for_each(|next| sets.add_all(position, next));
                data.phis.iter().chain(&data.insts).for_each(|&defined| sets.set(position, numbers[defined], false));
            }
            for range in cfg.loops.iter().map(|it| it.range.clone()) {
                range.clone().skip(1).for_each(|position| sets.add_all(position, range.start));
            }
        }
        let [needed, computed_with] = sets;
        let mut is_ended = vec![0u64; words];
        for (position, &block) in cfg.order.iter().enumerate().rev() {
            let end = starts[block] + graph.blocks[block].insts.len() as u32;
            for (word, ended) in is_ended.iter_mut().enumerate() {
                let mut fresh = needed.bits[position * words + word] & !*ended;
                *ended |= fresh;
                while fresh != 0 {
                    let span = &mut spans[values[word * 64 + fresh.trailing_zeros() as usize]];
                    span.1 = span.1.max(end);
                    fresh &= fresh - 1;
                }
            }
        }
        Self { numbers, needed, computed_with, spans, starts }
    }

    /// Whether a value is live at the entry of the block at this position.
    pub fn is_needed(&self, position: usize, value: Value) -> bool {
        self.needed.contains(position, self.numbers[value])
    }

    pub fn is_computed_with(&self, position: usize, value: Value) -> bool {
        self.computed_with.contains(position, self.numbers[value])
    }
}

//! Loop rotation: `while (test) body` becomes `if (test) do body while (test)`.
//!
//! The header is copied to the way in and to the way round. Each of its values then has two definitions,
//! which meet in phis at the top of the body, at the exit, and wherever paths from those two join.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;

use super::{Shape, hoist, state_at_end};
use crate::ir::{Block, Cfg, Graph, Op, StateId, Value};
use crate::vm::Vm;

const MAX_HEADER_SIZE: usize = 16;
/// Each rotation visits the whole graph.
const MAX_ROTATIONS: usize = 24;

/// Returns the number of loops rotated.
pub fn rotate_loops(graph: &mut Graph, vm: &dyn Vm, hoists: bool) -> usize {
    let cfg = Cfg::new(graph);
    let mut headers: Vec<Block> = Shape::worthwhile(graph, &cfg).iter().map(|shape| shape.header).collect();
    headers.sort_by(|&a, &b| graph.blocks[b].frequency.total_cmp(&graph.blocks[a].frequency));
    let mut cfg = Some(cfg);
    let mut rotate_one = |header: Block| {
        let current = cfg.take().unwrap_or_else(|| Cfg::new(graph));
        let shape = Shape::new(graph, &current, current.loop_headed_by(header)?);
        if !can_rotate(graph, &shape) {
            cfg = Some(current);
            return None;
        }
        if hoists {
            hoist::from_header(graph, vm, &shape);
        }
        rotate(graph, &shape);
        Some(())
    };
    headers.into_iter().filter_map(&mut rotate_one).take(MAX_ROTATIONS).count()
}

fn can_rotate(graph: &Graph, shape: &Shape) -> bool {
    let header = &graph.blocks[shape.header];
    let is_inside = |block: &&Block| shape.cfg.contains(shape.of, **block);
    let is_already_at_end = header.succs.iter().any(|&next| {
        graph.blocks[next].succs[..] == [shape.header]
            && graph.blocks[next].insts.iter().all(|&it| matches!(graph[it].op, Op::Jump | Op::Poll | Op::Checkpoint))
    });
    matches!(graph[graph.terminator(shape.header)].op, Op::Branch(_))
        && header.succs.iter().filter(is_inside).count() == 1
        && header.succs.iter().all(|&next| graph.blocks[next].phis.is_empty())
        && header.insts.len() <= MAX_HEADER_SIZE
        && header.insts.iter().all(|&it| !graph[it].op.has_side_effect())
        && !is_already_at_end
        && state_at_end(graph, shape.preheader).is_some()
}

/// A copy of a state with other values, or the same state if none differs.
fn map_state(graph: &mut Graph, state: StateId, map: &mut dyn FnMut(&mut Graph, Value) -> Value) -> StateId {
    let mut copy = graph.states[state].clone();
    copy.caller = copy.caller.map(|caller| map_state(graph, caller, map));
    copy.values_mut().for_each(|value| *value = map(graph, *value));
    let original = &graph.states[state];
    if copy.caller == original.caller && copy.values().eq(original.values()) { state } else { graph.states.push(copy) }
}

fn rotate(graph: &mut Graph, shape: &Shape) {
    let (header, preheader) = (shape.header, shape.preheader);
    let successors = [0, 1].map(|index| graph.blocks[header].succs[index]);
    let old = std::mem::take(&mut graph.blocks[header]);

    // The header's block stays as the place where the ways round meet, and its phis lose their first input.
    graph.blocks[preheader].insts.pop();
    graph.blocks[preheader].succs.clear();
    graph.blocks[header].preds = old.preds[1..].into();
    let entries = graph.blocks[preheader].frequency;
    graph.blocks[header].frequency = (old.frequency - entries).max(old.frequency / 4.0);
    let mut first: HashMap<Value, Value> = old.phis.iter().map(|&phi| (phi, graph[phi].args[0])).collect();
    let mut again = HashMap::new();
    let mut carried = Vec::new();
    for &phi in &old.phis {
        let (args, ty) = (graph[phi].args[1..].to_vec(), graph[phi].ty);
        let merged = graph.add_phi(header, &args, ty);
        again.insert(phi, merged);
        carried.push(merged);
    }

    successors.iter().for_each(|&next| graph.blocks[next].preds.clear());
    for (block, values) in [(preheader, &mut first), (header, &mut again)] {
        for &inst in &old.insts {
            let original = graph[inst].clone();
            // Before the loop, a poll is needless, and the checkpoint that is there already serves.
            if block == preheader && matches!(original.op, Op::Poll | Op::Checkpoint) {
                continue;
            }
            let map = |value: Value| values.get(&value).copied().unwrap_or(value);
            let args: Vec<Value> = original.args.iter().map(|&arg| map(arg)).collect();
            let state = original.state.map(|state| map_state(graph, state, &mut |_, value| map(value)));
            let copy = graph.append(block, original.op, &args, original.ty, state);
            values.insert(inst, copy);
        }
        for next in successors {
            let is_body = shape.cfg.contains(shape.of, next);
            let share = match (is_body, block == preheader) {
                (true, true) => entries * 0.9,
                (true, false) => graph.blocks[next].frequency - entries * 0.9,
                (false, true) => graph.blocks[next].frequency * 0.1,
                (false, false) => graph.blocks[next].frequency * 0.9,
            };
            let edge =
                graph.add_block(share.max(graph.blocks[next].frequency * 0.1).min(graph.blocks[block].frequency));
            graph.add_edge(block, edge);
            graph.jump(edge, next);
        }
    }

    let mut repair =
        Repair { first, again, successors, origins: SecondaryMap::new(), phis: HashMap::new(), unfilled: Vec::new() };
    repair.find_origins(graph, shape, header);
    repair.rewrite_uses(graph, shape, &carried);
    graph.resolve_aliases();
}

/// Gives each use of a value of the old header the definition that reaches it.
struct Repair {
    /// The header's values as copied before the loop, and at its end.
    first: HashMap<Value, Value>,
    again: HashMap<Value, Value>,
    successors: [Block; 2],
    /// For each block that the header dominated, the block whose phis define its values there.
    origins: SecondaryMap<Block, Option<Block>>,
    phis: HashMap<(Block, Value), Value>,
    unfilled: Vec<(Value, Value)>,
}

impl Repair {
    /// A block is its own origin where different ones meet. Going round an inner or a later loop keeps the origin.
    fn find_origins(&mut self, graph: &Graph, shape: &Shape, header: Block) {
        self.successors.iter().for_each(|&block| self.origins[block] = Some(block));
        for &block in &shape.cfg.order[shape.cfg.position(header) + 1..] {
            if self.successors.contains(&block) {
                continue;
            }
            let preds = &graph.blocks[block].preds;
            let forward = if shape.cfg.loop_headed_by(block).is_some() { &preds[..1] } else { &preds[..] };
            let origins: Option<Vec<Block>> = forward.iter().map(|&pred| self.origins[pred]).collect();
            self.origins[block] = origins.map(|all| if all.iter().all(|&it| it == all[0]) { all[0] } else { block });
        }
    }

    fn value_in(&mut self, graph: &mut Graph, block: Block, value: Value) -> Value {
        let Some(origin) = self.origins[block].filter(|_| self.first.contains_key(&value)) else { return value };
        *self.phis.entry((origin, value)).or_insert_with(|| {
            let phi = graph.create(origin, Op::Phi, &[], graph[value].ty, None);
            self.unfilled.push((phi, value));
            phi
        })
    }

    fn rewrite_phi(&mut self, graph: &mut Graph, phi: Value) {
        for (index, pred) in graph.blocks[graph[phi].block].preds.clone().into_iter().enumerate() {
            graph[phi].args[index] = self.value_in(graph, pred, graph[phi].args[index]);
        }
    }

    fn rewrite_uses(&mut self, graph: &mut Graph, shape: &Shape, carried: &[Value]) {
        let mut states = HashMap::new();
        for &block in shape.cfg.order.iter().filter(|&&block| block != shape.header) {
            graph.blocks[block].phis.clone().into_iter().for_each(|phi| self.rewrite_phi(graph, phi));
            let Some(origin) = self.origins[block] else { continue };
            for inst in graph.blocks[block].insts.clone() {
                for index in 0..graph[inst].args.len() {
                    graph[inst].args[index] = self.value_in(graph, block, graph[inst].args[index]);
                }
                if let Some(state) = graph[inst].state {
                    let mapped = || map_state(graph, state, &mut |graph, value| self.value_in(graph, block, value));
                    graph[inst].state = Some(*states.entry((origin, state)).or_insert_with(mapped));
                }
            }
        }
        carried.iter().for_each(|&phi| self.rewrite_phi(graph, phi));
        while let Some((phi, value)) = self.unfilled.pop() {
            let block = graph[phi].block;
            graph.blocks[block].phis.push(phi);
            if self.successors.contains(&block) {
                graph[phi].args = [self.first[&value], self.again[&value]].into_iter().collect();
            } else {
                graph[phi].args = graph.blocks[block].preds.iter().map(|_| value).collect();
                self.rewrite_phi(graph, phi);
            }
        }
        for &phi in carried {
            if let [only] = graph[phi].args[..] {
                graph.alias(phi, only);
            }
        }
    }
}

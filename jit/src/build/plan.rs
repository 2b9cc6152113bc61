//! The order in which a method's blocks are parsed.
//!
//! Irreducible flow, which on-stack replacement often causes, is made reducible by copying the blocks
//! between a loop's side entry and its header. So a node of the plan is one copy of a block.

use rjit_classfile::flow::{Blocks, Liveness, LocalSet};
use rjit_classfile::{Bci, Instruction};
use smallvec::SmallVec;

use crate::loops::{Irreducible, Nest, nest};
use crate::vm::{At, MethodId, Vm};
use crate::{Bytecode, Error};

#[derive(Clone)]
pub struct Node {
    pub block: usize,
    /// It runs nothing, and only leads to its block.
    pub is_empty: bool,
    /// Each block that can follow, handlers included, with its node. A missing one is left to the interpreter.
    successors: SmallVec<(usize, usize), 2>,
}

pub struct PlannedLoop {
    /// Where it ends in [`Plan::order`].
    pub end: usize,
    pub assigned: LocalSet,
    pub bytecode_size: u32,
    /// How often the header runs for each entry.
    pub trips: f32,
    pub is_innermost: bool,
    pub has_calls: bool,
}

pub struct Plan<'a> {
    pub bytecode: Bytecode<'a>,
    pub blocks: Blocks<'a>,
    pub liveness: Liveness,
    /// Node 0 is the entry.
    pub nodes: Vec<Node>,
    pub order: Vec<usize>,
    /// By the position of the header in `order`.
    pub loops: Vec<Option<PlannedLoop>>,
}

/// Assumed of a loop that has not run.
const DEFAULT_TRIPS: f32 = 8.0;

impl<'a> Plan<'a> {
    pub fn new(vm: &'a dyn Vm, method: MethodId, osr_bci: Option<Bci>) -> Result<Self, Error> {
        let bytecode = vm.code(method).ok_or(Error::NoCode)?;
        let blocks = Blocks::new(&bytecode.code, bytecode.pool).map_err(|error| Error::Malformed(error.to_string()))?;
        let mut nodes = first_nodes(&blocks, osr_bci);
        let limit = 4 * nodes.len() + 64;
        let Nest { order, loops } = loop {
            match nest(nodes.len(), |node| nodes[node].successors.iter().map(|next| next.1)) {
                Ok(nest) => break nest,
                Err(irreducible) => remove_side_entries(&mut nodes, &irreducible, limit),
            }
        };
        let liveness = match vm.is_debugged() {
            true => Liveness::of_all_assigned(&blocks, &bytecode.member, bytecode.pool),
            false => Liveness::new(&blocks),
        };
        let mut plan = Self { liveness, bytecode, blocks, nodes, order, loops: Vec::new() };
        plan.loops.resize_with(plan.order.len(), || None);
        let entries = if loops.is_empty() { Vec::new() } else { plan.count_entries(vm, method) };
        for range in &loops {
            let mut has_calls = false;
            let (mut assigned, mut bytecode_size) = (LocalSet::empty(plan.bytecode.code.max_locals), 0);
            for node in plan.order[range.clone()].iter().map(|&it| &plan.nodes[it]).filter(|it| !it.is_empty) {
                bytecode_size += u32::from(plan.blocks[node.block].end - plan.blocks[node.block].start);
                for decoded in plan.blocks.instructions(node.block) {
                    if let Instruction::Store(_, local) | Instruction::Increment(local, _) = decoded.instruction {
                        assigned.insert(local);
                    }
                    has_calls |= matches!(decoded.instruction, Instruction::Invoke(..) | Instruction::InvokeDynamic(_));
                }
            }
            let [forward, backward] = entries[plan.order[range.start]];
            let trips = if forward + backward > 0.0 { 1.0 + backward / forward.max(1.0) } else { DEFAULT_TRIPS };
            let is_innermost = !loops.iter().any(|other| other != range && range.contains(&other.start));
            plan.loops[range.start] =
                Some(PlannedLoop { end: range.end, assigned, bytecode_size, trips, is_innermost, has_calls });
        }
        Ok(plan)
    }

    /// How often the profile saw each node entered by forward edges, and by backward ones.
    fn count_entries(&self, vm: &dyn Vm, method: MethodId) -> Vec<[f32; 2]> {
        let (mut entries, mut is_done) = (vec![[0.0f32; 2]; self.nodes.len()], vec![false; self.nodes.len()]);
        let mut has_counts = false;
        entries[0][0] = vm.invocations(method) as f32;
        for &node in &self.order {
            is_done[node] = true;
            let Node { block, is_empty, .. } = self.nodes[node];
            let successors = if is_empty { [block].into() } else { self.blocks.successors(block) };
            let at = At { method, bci: self.blocks[block].last };
            let counts = if successors.len() > 1 { vm.branch_counts(at) } else { SmallVec::new() };
            for (index, next) in successors.iter().enumerate() {
                let count = counts.get(index).map_or(entries[node][0] / successors.len() as f32, |&it| it as f32);
                if let Some(next) = self.successor(node, *next) {
                    entries[next][usize::from(is_done[next])] += count;
                }
            }
            has_counts |= counts.iter().any(|&count| count > 0);
        }
        if has_counts { entries } else { vec![[0.0; 2]; self.nodes.len()] }
    }

    pub fn successor(&self, node: usize, block: usize) -> Option<usize> {
        self.nodes[node].successors.iter().find(|next| next.0 == block).map(|next| next.1)
    }

    /// How many `monitorenter`s are in force at the start of a block.
    pub fn monitor_depth(&self, wanted: usize) -> Option<usize> {
        let mut is_seen = vec![false; self.blocks.len()];
        let mut pending = std::collections::VecDeque::from([(0, 0usize)]);
        while let Some((block, mut depth)) = pending.pop_front() {
            if block == wanted {
                return Some(depth);
            } else if std::mem::replace(&mut is_seen[block], true) {
                continue;
            }
            // What an inner handler catches is rethrown in it, so one that catches everything hides the rest.
            for handler in self.blocks.handlers(block) {
                pending.push_back((self.blocks.index_at(handler.target), depth));
                if handler.catch_type == 0 {
                    break;
                }
            }
            for decoded in self.blocks.instructions(block) {
                match decoded.instruction {
                    Instruction::MonitorEnter => depth += 1,
                    Instruction::MonitorExit => depth = depth.checked_sub(1)?,
                    _ => {}
                }
            }
            self.blocks.successors(block).into_iter().for_each(|next| pending.push_front((next, depth)));
        }
        None
    }
}

/// Node 0, then a node for each block. For on-stack replacement there is one more, which heads the outer
/// loops, so that they do not merge with the loop that is entered.
fn first_nodes(blocks: &Blocks, osr_bci: Option<Bci>) -> Vec<Node> {
    let entry = osr_bci.map_or(0, |bci| blocks.index_at(bci));
    let outer = osr_bci.map_or(entry + 1, |_| blocks.len() + 1);
    let leading_to = |node| Node { block: entry, is_empty: true, successors: [(entry, node)].into() };
    let mut nodes = vec![leading_to(outer)];
    nodes.extend((0..blocks.len()).map(|block| {
        let next = blocks.successors(block).into_iter().rev().chain(blocks.handler_blocks(block));
        let successors = next.map(|next| (next, if next == entry && block < entry { outer } else { next + 1 }));
        Node { block, is_empty: false, successors: successors.collect() }
    }));
    nodes.extend(osr_bci.map(|_| leading_to(entry + 1)));
    nodes
}

/// Leads the side entries into a copy of the loop's body, or cuts them if the plan would grow past `limit`.
fn remove_side_entries(nodes: &mut Vec<Node>, Irreducible { body, side_entries }: &Irreducible, limit: usize) {
    if nodes.len() + body.len() > limit {
        side_entries.iter().for_each(|&(from, to)| nodes[from].successors.retain(|next| next.1 != to));
        return;
    }
    let mut copy_of: Vec<usize> = (0..nodes.len()).collect();
    body.iter().zip(nodes.len()..).for_each(|(&node, copy)| copy_of[node] = copy);
    for &node in body {
        let mut copy = nodes[node].clone();
        copy.successors.iter_mut().for_each(|next| next.1 = copy_of[next.1]);
        nodes.push(copy);
    }
    for &(from, to) in side_entries {
        nodes[from].successors.iter_mut().filter(|next| next.1 == to).for_each(|next| next.1 = copy_of[to]);
    }
}

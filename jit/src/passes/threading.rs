//! Jump threading: a path that already decides the branch after a merge goes straight to that side.
//!
//! Inlining and escape analysis leave many such merges, of a flag or of null with an object. One is
//! threaded if each use of its phis lies under one side of the branch, which then gets phis of its own.

use hashbrown::HashMap;

use super::Unit;
use crate::ir::liveness::{phi_inputs, visit_uses};
use crate::ir::{Block, Cfg, Graph, Op, StateId, Test, Type, Value};

/// How far back a test of a phi's input is looked for, in blocks.
const SEARCH_DEPTH: usize = 4;

/// Whether it changed the graph.
pub fn run(Unit { graph, cfg, .. }: &mut Unit) -> bool {
    let mut merges: HashMap<Block, Vec<(Block, usize)>> =
        cfg.order.iter().filter_map(|&block| Some((block, decided_paths(graph, cfg, block)?))).collect();
    if merges.is_empty() {
        return false;
    }
    let dominators = cfg.dominators(graph);
    let side_of = |graph: &Graph, merge: Block, user: Block| {
        graph.blocks[merge].succs.iter().copied().find(|&side| cfg.dominates(&dominators, side, user))
    };
    let mut uses = Vec::new();
    for &block in &cfg.order {
        let mut note = |value: Value| {
            let home = graph[value].block;
            uses.extend(
                (graph[value].op == Op::Phi && home != block && merges.contains_key(&home)).then_some((block, value)),
            );
        };
        phi_inputs(graph, block).for_each(&mut note);
        let mut last_state = None;
        graph.blocks[block]
            .insts
            .iter()
            .for_each(|&inst| visit_uses(graph, inst, &mut last_state, |value, _| note(value)));
    }
    for &(_, phi) in uses.iter().filter(|&&(user, phi)| side_of(graph, graph[phi].block, user).is_none()) {
        merges.remove(&graph[phi].block);
    }
    uses.retain(|&(_, phi)| merges.contains_key(&graph[phi].block));

    let (mut copies, mut states) = (HashMap::new(), HashMap::new());
    for group in uses.chunk_by(|a, b| a.0 == b.0) {
        let (user, mut renamed) = (group[0].0, HashMap::new());
        for &(_, phi) in group {
            let side = side_of(graph, graph[phi].block, user).expect("the others were dropped");
            renamed
                .insert(phi, *copies.entry((side, phi)).or_insert_with(|| graph.add_phi(side, &[phi], graph[phi].ty)));
        }
        rename(graph, user, &renamed, &mut states);
    }
    for (&merge, paths) in cfg.order.iter().filter_map(|block| merges.get_key_value(block)) {
        redirect(graph, merge, paths);
    }
    *cfg = Cfg::new(graph);
    !merges.is_empty()
}

/// For a merge that only branches: the predecessors that decide the branch, each with the side that it takes.
fn decided_paths(graph: &Graph, cfg: &Cfg, merge: Block) -> Option<Vec<(Block, usize)>> {
    let (data, branch) = (&graph.blocks[merge], &graph[graph.terminator(merge)]);
    let Op::Branch(test @ (Test::Equal | Test::Less)) = branch.op else { return None };
    let only_branches = || data.insts.iter().rev().skip(1).all(|&inst| graph[inst].op == Op::Checkpoint);
    let tests_phi = branch.args.iter().any(|arg| data.phis.contains(arg));
    (tests_phi && only_branches() && cfg.loop_headed_by(merge).is_none()).then_some(())?;
    let paths = data.preds.iter().enumerate().filter_map(|(index, &pred)| {
        let input = |arg: Value| if data.phis.contains(&arg) { graph[arg].args[index] } else { arg };
        Some((pred, usize::from(!answer(graph, pred, test, [input(branch.args[0]), input(branch.args[1])])?)))
    });
    Some(paths.collect::<Vec<_>>()).filter(|paths| !paths.is_empty())
}

/// The answer to a test at the end of a block, by the operands' types or by the same test shortly before.
fn answer(graph: &Graph, mut block: Block, test: Test, operands: [Value; 2]) -> Option<bool> {
    let [a, b] = operands.map(|operand| graph[operand].ty);
    match test {
        _ if !a.is_integer() && !a.is_reference() => return None,
        Test::Equal if a.high < b.low || b.high < a.low => return Some(false),
        Test::Equal if operands[0] == operands[1] => return Some(true),
        Test::Less if a.high < b.low || a.low >= b.high => return Some(a.high < b.low),
        _ => {}
    }
    let mut taken = None;
    for _ in 0..SEARCH_DEPTH {
        for inst in graph.blocks[block].insts.iter().map(|&it| &graph[it]).filter(|it| it.args[..] == operands) {
            match inst.op {
                Op::Guard(earlier, expected, _) if earlier == test => return Some(expected),
                Op::Branch(earlier) if earlier == test => return Some(Some(graph.blocks[block].succs[0]) == taken),
                _ => {}
            }
        }
        let [pred] = graph.blocks[block].preds[..] else { return None };
        taken = Some(std::mem::replace(&mut block, pred));
    }
    None
}

/// The renamed copies of states, by the original, its caller and the new values. Guards keep sharing them.
type Copies = HashMap<(StateId, Option<StateId>, Vec<Value>), StateId>;

fn rename(graph: &mut Graph, block: Block, renamed: &HashMap<Value, Value>, copies: &mut Copies) {
    let update = |value: &mut Value| *value = renamed.get(value).copied().unwrap_or(*value);
    for inst in graph.blocks[block].insts.clone() {
        graph[inst].args.iter_mut().for_each(update);
        graph[inst].state = graph[inst].state.map(|state| rename_state(graph, state, renamed, copies));
    }
    if let [next] = graph.blocks[block].succs[..] {
        let index = graph.blocks[next].preds.iter().position(|&pred| pred == block).expect("it is a predecessor");
        graph.blocks[next].phis.iter().for_each(|&phi| update(&mut graph.insts[phi].args[index]));
    }
}

fn rename_state(graph: &mut Graph, state: StateId, renamed: &HashMap<Value, Value>, copies: &mut Copies) -> StateId {
    let caller = graph.states[state].caller.map(|caller| rename_state(graph, caller, renamed, copies));
    let new: Vec<Value> = graph.states[state].values().filter_map(|value| renamed.get(&value).copied()).collect();
    if new.is_empty() && caller == graph.states[state].caller {
        return state;
    }
    *copies.entry((state, caller, new)).or_insert_with(|| {
        let mut copy = graph.states[state].clone();
        copy.caller = caller;
        copy.values_mut().for_each(|value| *value = renamed.get(value).copied().unwrap_or(*value));
        graph.states.push(copy)
    })
}

fn redirect(graph: &mut Graph, merge: Block, paths: &[(Block, usize)]) {
    let sides = graph.blocks[merge].succs.clone();
    for (index, &side) in sides.iter().enumerate() {
        // The side becomes a merge, which only jumps may enter.
        let edge = graph.add_block(graph.blocks[side].frequency);
        graph.append(edge, Op::Jump, &[], Type::VOID, None);
        (graph.blocks[merge].succs[index], graph.blocks[side].preds[0]) = (edge, edge);
        graph.blocks[edge].preds.push(merge);
        graph.blocks[edge].succs.push(side);
    }
    let total = graph.blocks[merge].frequency.max(f32::MIN_POSITIVE);
    let mut threaded = [0.0; 2];
    for &(pred, side) in paths {
        let index = graph.blocks[merge].preds.iter().position(|&it| it == pred).expect("it is a predecessor");
        for copy in graph.blocks[sides[side]].phis.clone() {
            let input = graph[graph[copy].args[0]].args[index];
            graph[copy].args.push(input);
        }
        graph.remove_pred(pred, merge);
        graph.blocks[pred].succs.clear();
        graph.add_edge(pred, sides[side]);
        threaded[side] += graph.blocks[pred].frequency;
    }
    let share = (1.0 - (threaded[0] + threaded[1]) / total).max(0.0);
    graph.blocks[merge].frequency *= share;
    for (index, side) in sides.into_iter().enumerate() {
        let edge = graph.blocks[merge].succs[index];
        graph.blocks[edge].frequency *= share;
        graph.blocks[side].frequency = graph.blocks[edge].frequency + threaded[index];
    }
}

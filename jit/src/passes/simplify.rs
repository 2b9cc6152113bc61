//! Writes the whole graph through the folder again, now that its loops are known.
//!
//! That folds constants, numbers values, and removes the loads, guards and branches that earlier code
//! decides. Phis that merge one value go, unreachable blocks go, and straight runs of blocks are joined.

use cranelift_entity::SecondaryMap;

use super::Unit;
use crate::fold::{Folder, Memory};
use crate::ir::{Access, Args, Binary, Block, Cfg, Condition, Graph, Loop, Op, Type, Value};

struct Simplifier<'a> {
    folder: Folder<'a>,
    cfg: &'a Cfg,
    /// What memory holds at the end of each block that was reached.
    memories: SecondaryMap<Block, Option<Memory>>,
    /// For each loop, the places that it stores to, or `None` if it may change any.
    loop_stores: Vec<Option<Vec<Access>>>,
}

pub fn run(unit: &mut Unit) {
    drop_redundant_phis(&mut unit.graph, &unit.cfg);
    let loop_stores = unit.cfg.loops.iter().map(|body| stores_in(&unit.graph, &unit.cfg, body)).collect();
    let folder = Folder::new(&mut unit.graph, unit.vm, &unit.request.options);
    let mut simplifier = Simplifier { folder, cfg: &unit.cfg, memories: SecondaryMap::new(), loop_stores };
    unit.cfg.order.iter().for_each(|&block| simplifier.visit(block));
    unit.cfg = Cfg::new(&mut unit.graph);
    drop_redundant_phis(&mut unit.graph, &unit.cfg);
    unit.graph.resolve_aliases();
}

/// The one value that a phi merges besides itself.
fn sole_input(graph: &Graph, phi: Value) -> Option<Value> {
    let mut inputs = graph[phi].args.iter().map(|&arg| graph.resolve(arg)).filter(|&input| input != phi);
    inputs.next().filter(|&first| inputs.all(|input| input == first))
}

fn drop_redundant_phis(graph: &mut Graph, cfg: &Cfg) {
    let mut phis: Vec<Value> = cfg.order.iter().flat_map(|&block| graph.blocks[block].phis.iter().copied()).collect();
    loop {
        let count = phis.len();
        phis.retain(|&phi| {
            graph[phi].op == Op::Phi && sole_input(graph, phi).map(|input| graph.alias(phi, input)).is_none()
        });
        if phis.len() == count {
            break;
        }
    }
}

fn stores_in(graph: &Graph, cfg: &Cfg, body: &Loop) -> Option<Vec<Access>> {
    let mut stores = Vec::new();
    for &inst in cfg.blocks_of(body).iter().flat_map(|&block| &graph.blocks[block].insts) {
        match graph[inst].op {
            op if op.clobbers_memory() => return None,
            Op::Store(access) if !stores.contains(&access) => stores.push(access),
            _ => {}
        }
    }
    Some(stores)
}

/// What comes round a loop into `phi`. For a reference, that is traced through the loop's other phis.
fn sources(graph: &Graph, phi: Value) -> impl Iterator<Item = Value> {
    let (mut pending, mut seen) = (graph[phi].args[1..].to_vec(), vec![phi]);
    std::iter::from_fn(move || {
        loop {
            let value = graph.resolve(pending.pop()?);
            let is_opaque = graph[value].op != Op::Phi || !graph[value].ty.is_reference() || seen.len() > 16;
            if seen.contains(&value) {
                continue;
            } else if is_opaque || graph[value].ty.is_exact {
                return Some(value);
            }
            seen.push(value);
            pending.extend(&graph[value].args);
        }
    })
}

/// Whether `value` is `phi` moved only up, or only down, without wrapping.
fn is_monotonic(graph: &Graph, value: Value, phi: Value, is_rising: bool, fuel: u32) -> bool {
    let value = graph.resolve(value);
    let (inst, follows) = (&graph[value], |earlier| fuel > 0 && is_monotonic(graph, earlier, phi, is_rising, fuel - 1));
    match inst.op {
        _ if value == phi => true,
        // A sum that might wrap has the whole range.
        Op::Binary(Binary::Add) if inst.ty != Type::of(graph.kind(phi)) => {
            let step = graph[graph.resolve(inst.args[1])].ty;
            (if is_rising { step.low >= 0 } else { step.high <= 0 }) && follows(inst.args[0])
        }
        Op::Phi => inst.args.len() <= 4 && inst.args.iter().all(|&arg| follows(arg)),
        _ => false,
    }
}

impl Simplifier<'_> {
    fn detach_successors(&mut self, block: Block, kept: Option<Block>) {
        let graph = &mut *self.folder.graph;
        for next in std::mem::take(&mut graph.blocks[block].succs).into_iter().filter(|&next| Some(next) != kept) {
            graph.remove_pred(block, next);
        }
        graph.blocks[block].succs.extend(kept);
    }

    fn visit(&mut self, block: Block) {
        let is_reached =
            self.folder.graph.blocks[block].preds.first().is_some_and(|&pred| self.memories[pred].is_some());
        if block != Block::ENTRY && !is_reached {
            return self.detach_successors(block, None);
        }
        let insts = std::mem::take(&mut self.folder.graph.blocks[block].insts);
        match self.cfg.loop_headed_by(block) {
            Some(_) => self.enter_loop(block),
            None if block != Block::ENTRY => self.enter(block),
            None => {}
        }
        for inst in insts {
            self.folder.graph.resolve_args(inst);
            self.folder.original = Some(inst);
            if self.rewrite(inst).is_break() {
                break;
            }
        }
        self.memories[self.folder.block] = Some(std::mem::take(&mut self.folder.memory));
    }

    fn enter_loop(&mut self, header: Block) {
        let (folder, index) = (&mut self.folder, self.cfg.loop_index(header).expect("it heads a loop"));
        let preheader = folder.graph.blocks[header].preds[0];
        folder.resume(preheader);
        for phi in folder.graph.blocks[header].phis.clone() {
            if folder.graph[phi].op != Op::Phi {
                continue;
            }
            folder.graph.resolve_args(phi);
            let (graph, first) = (&*folder.graph, folder.type_of(folder.graph[phi].args[0]));
            let later = &graph[phi].args[1..];
            let mut ty = sources(graph, phi).fold(first, |ty, source| ty.either(graph[source].ty, folder.vm));
            let moves =
                |is_rising| ty.is_integer() && later.iter().all(|&next| is_monotonic(graph, next, phi, is_rising, 4));
            (ty.low, ty.high) =
                (if moves(true) { first.low } else { ty.low }, if moves(false) { first.high } else { ty.high });
            folder.graph[phi].ty = folder.graph[phi].ty.both(ty, folder.vm);
        }
        folder.start(header, [preheader].into_iter());
        folder.memory = self.memories[preheader].replace(Memory::default()).unwrap_or_default();
        let stores = &self.loop_stores[index];
        folder
            .memory
            .enter_loop(|access| stores.as_ref().is_none_or(|all| all.iter().any(|it| it.is_same_place(access))));
    }

    fn enter(&mut self, block: Block) {
        let folder = &mut self.folder;
        let preds = folder.graph.blocks[block].preds.clone();
        let mut memory = self.memories[preds[0]].clone().unwrap_or_default();
        preds[1..].iter().flat_map(|&pred| &self.memories[pred]).for_each(|other| memory.intersect(other));
        let phis = folder.graph.blocks[block].phis.clone();
        for (index, &phi) in phis.iter().enumerate() {
            if folder.graph[phi].op != Op::Phi {
                continue;
            }
            folder.graph.resolve_args(phi);
            let inputs = folder.graph[phi].args.clone();
            let twin = phis[..index]
                .iter()
                .copied()
                .find(|&it| folder.graph[it].op == Op::Phi && folder.graph[it].args == inputs);
            if let Some(same) = sole_input(folder.graph, phi).or(twin) {
                folder.graph.alias(phi, same);
                continue;
            }
            inputs.iter().for_each(|&input| memory.publish(input));
            let ty = folder.merged_type(preds.iter().copied().zip(inputs));
            folder.graph[phi].ty = folder.graph[phi].ty.both(ty, folder.vm);
        }
        folder.memory = memory;

        let last = folder.graph[folder.graph.terminator(preds[0])].clone();
        if let ([pred], Op::Jump) = (&preds[..], last.op) {
            let blocks = &mut folder.graph.blocks;
            blocks[*pred].insts.pop();
            blocks[*pred].succs = std::mem::take(&mut blocks[block].succs);
            for next in blocks[*pred].succs.clone() {
                blocks[next].preds.iter_mut().filter(|it| **it == block).for_each(|it| *it = *pred);
            }
            return folder.resume(*pred);
        }
        folder.start(block, preds.iter().copied());
        if let Op::Branch(test) = last.op {
            folder.assume(
                Condition::new(test, last.args[0], last.args[1]).is(folder.graph.blocks[preds[0]].succs[0] == block),
            );
        }
    }

    /// Ends the block with a jump to one of its successors.
    fn keep_successor(&mut self, index: usize) {
        let block = self.folder.block;
        self.detach_successors(block, Some(self.folder.graph.blocks[block].succs[index]));
        self.folder.emit(Op::Jump, &[], Type::VOID, None);
    }

    fn rewrite(&mut self, inst: Value) -> std::ops::ControlFlow<()> {
        let (block, folder) = (self.folder.block, &mut self.folder);
        let crate::ir::Inst { op, ty, state, .. } = folder.graph[inst];
        let args: Args = folder.graph[inst].args.clone();
        let result = match op {
            Op::Alias(_) => inst,
            _ if op.is_pure() => folder.pure(op, &args, ty),
            Op::Load(access) => folder.load(access, &args, ty),
            Op::Store(access) => {
                folder.store(access, &args[..args.len() - 1], args[args.len() - 1]);
                inst
            }
            Op::Guard(test, expected, bet) => {
                match folder.decide(Condition::new(test, args[0], args[1]).is(expected)) {
                    Ok(true) => {}
                    Ok(false) => {
                        folder.emit(Op::Deoptimize(bet), &[], Type::VOID, state);
                        self.detach_successors(block, None);
                        return std::ops::ControlFlow::Break(());
                    }
                    Err(condition) => {
                        folder.emit(Op::Guard(condition.test, condition.expected, bet), &condition.operands, ty, state);
                        folder.assume(condition);
                    }
                }
                inst
            }
            Op::Branch(test) => {
                match folder.decide(Condition::new(test, args[0], args[1])) {
                    Ok(truth) => self.keep_successor(usize::from(!truth)),
                    Err(condition) => {
                        folder.emit(Op::Branch(condition.test), &condition.operands, ty, None);
                        folder.graph.blocks[block].succs.swap(0, usize::from(!condition.expected));
                    }
                }
                inst
            }
            Op::Switch(table) if let Some(key) = folder.graph.as_integer(args[0]) => {
                let case = folder.graph.switches[table as usize].iter().find(|case| i64::from(case.0) == key);
                let arm = case.map_or(0, |case| case.1 as usize);
                self.keep_successor(arm);
                inst
            }
            _ => folder.emit(op, &args, ty, state),
        };
        if result != inst {
            self.folder.graph.alias(inst, result);
        }
        std::ops::ControlFlow::Continue(())
    }
}

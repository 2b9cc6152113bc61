//! How values cross from block to block: in block parameters, or in their slots.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif};
use smallvec::SmallVec;

use super::{Holding, Homes, Path, SPARE_REGISTERS};
use crate::ir::liveness::{phi_inputs, visit_uses};
use crate::ir::{Block, Loop, Op, Place, Value};
use crate::lower::{Lowering, machine_type};

impl Lowering<'_> {
    /// Records how this path stands, for the successors.
    pub(in crate::lower) fn save_path(&mut self) {
        let block = self.cursor.current_block();
        let Homes { active, holdings, paths, exit, newest, constant, .. } = &mut self.homes;
        active.sort_unstable();
        paths[self.block] = Path {
            holdings: active.iter().map(|&it| (it, holdings[it])).collect(),
            block,
            exit: *exit,
            newest: *newest,
            constant: *constant,
        };
    }

    /// A forward jump is made when its target is entered, and can see all the paths that lead there.
    pub(in crate::lower) fn jump(&mut self) {
        let target = self.graph.blocks[self.block].succs[0];
        if self.cfg.position(target) > self.cfg.position(self.block) {
            return self.save_path();
        }
        let carried = self.homes.carried[target].clone();
        self.pass_parameters(self.block, target, &carried);
    }

    /// Jumps from the end of `from` to `block`, whose parameters are its phis and then `carried`.
    fn pass_parameters(&mut self, from: Block, block: Block, carried: &[Value]) {
        let parameters = self.graph.blocks[block].phis.iter().chain(carried);
        let inputs = phi_inputs(self.graph, from).chain(carried.iter().copied());
        let pass = |(parameter, input)| match self.homes.indices[block].contains(parameter) {
            true => self.address(input),
            false => self.get(input),
        };
        let args: SmallVec<_, 8> = parameters.zip(inputs).map(pass).collect();
        let target = self.block_for(block);
        self.jump_to(target, &args);
    }

    fn receive_parameter(&mut self, block: Block, value: Value) -> clif::Value {
        let target = self.block_for(block);
        if !self.homes.indices[block].contains(&value) {
            return self.block_parameter(target, machine_type(self.graph.kind(value)));
        }
        let wide = self.block_parameter(target, I64);
        self.narrowed(wide)
    }

    pub(in crate::lower) fn enter(&mut self, block: Block) {
        let (graph, position) = (self.graph, self.cfg.position(block));
        let data = &graph.blocks[block];
        self.homes.active.clear();
        match (&data.preds[..], self.cfg.loop_headed_by(block)) {
            ([], _) => {}
            (_, Some(body)) => self.enter_loop(body),
            (&[pred], None) if graph[graph.terminator(pred)].op != Op::Jump => {
                let Homes { paths, holdings, active, exit, newest, constant, .. } = &mut self.homes;
                for &(value, holding) in
                    paths[pred].holdings.iter().filter(|it| self.liveness.is_needed(position, it.0))
                {
                    holdings[value] = holding;
                    active.push(value);
                }
                (*exit, *newest, *constant) = (paths[pred].exit, paths[pred].newest, paths[pred].constant);
                let target = self.block_for(block);
                self.cursor.goto_bottom(target);
            }
            _ => self.enter_merge(block),
        }

        self.block = block;
        let (last_uses, end) = (&mut self.homes.last_uses, self.liveness.starts[block] + data.insts.len() as u32);
        phi_inputs(graph, block).for_each(|input| last_uses[input] = [end; 2]);
        let mut last_state = None;
        for (&inst, at) in data.insts.iter().rev().zip((0..=end).rev()) {
            visit_uses(graph, inst, &mut last_state, |value, is_operand| {
                last_uses[value][..1 + usize::from(is_operand)].iter_mut().for_each(|last| *last = at.max(*last));
            });
        }
    }

    /// Ends the paths from `preds` with jumps to `block`. The values in `carried` become its parameters,
    /// and `entry` says how every live value must then stand.
    fn connect(&mut self, block: Block, preds: &[Block], entry: Vec<(Value, Holding)>, carried: &[Value]) {
        let target = self.block_for(block);
        for &pred in preds {
            let path = std::mem::take(&mut self.homes.paths[pred]);
            self.cursor.goto_bottom(path.block.expect("a predecessor was lowered"));
            path.holdings.iter().for_each(|&(value, holding)| self.homes.holdings[value] = holding);
            for &(value, _) in entry.iter().filter(|it| it.1.is_stored) {
                self.write_back(value, self.homes.holdings[value]);
            }
            self.pass_parameters(pred, block, carried);
        }
        self.cursor.goto_bottom(target);
        entry.into_iter().for_each(|(value, holding)| self.homes.hold(value, holding));
        for &phi in &self.graph.blocks[block].phis {
            let parameter = self.receive_parameter(block, phi);
            self.homes.define(phi, parameter);
        }
        for &value in carried {
            self.homes.holdings[value].register = Some(self.receive_parameter(block, value));
        }
    }

    fn live_at(&self, block: Block, pred: Block) -> impl Iterator<Item = (Value, Holding)> {
        let position = self.cfg.position(block);
        self.homes.paths[pred].holdings.iter().copied().filter(move |it| self.liveness.is_needed(position, it.0))
    }

    /// A value stays in a register if it is in one on the paths that matter.
    fn enter_merge(&mut self, block: Block) {
        let (preds, position) = (&self.graph.blocks[block].preds, self.cfg.position(block));
        let total: f32 = preds.iter().map(|&pred| self.graph.blocks[pred].frequency).sum();
        let (mut entry, mut carried, is_in_loop) = (Vec::new(), Vec::new(), self.cfg.loop_index(block).is_some());
        for (value, first) in self.live_at(block, preds[0]) {
            let (mut is_same, mut is_stored, mut missing) = (true, true, 0.0);
            for &pred in preds {
                let holding = self.homes.paths[pred].holding(value);
                is_same &= holding.register == first.register;
                is_stored &= holding.is_stored;
                missing += if holding.register.is_none() { self.graph.blocks[pred].frequency } else { 0.0 };
            }
            let is_wanted = self.liveness.is_computed_with(position, value);
            let holding = if is_same && (is_wanted || !is_stored) {
                Holding { is_stored, ..first }
            } else if is_wanted && missing < total * if is_stored { if is_in_loop { 0.05 } else { 0.0 } } else { 0.25 }
            {
                carried.push(value);
                Holding { register: None, is_stored }
            } else {
                Holding { register: None, is_stored: true }
            };
            entry.push((value, holding));
        }
        let exit = self.homes.paths[preds[0]].exit;
        self.homes.exit = exit.filter(|_| preds.iter().all(|&pred| self.homes.paths[pred].exit == exit));
        (self.homes.newest, self.homes.constant) = (None, None);
        self.connect(block, preds, entry, &carried);
    }

    /// What a loop uses stays in registers unless it often makes calls. The rest is stored before it.
    fn enter_loop(&mut self, body: &Loop) {
        let (graph, header) = (self.graph, body.header);
        let (preheader, frequency) = (graph.blocks[header].preds[0], graph.blocks[header].frequency);
        let (mut calls, mut used) = (0.0, Vec::new());
        for &block in self.cfg.blocks_of(body) {
            let data = &graph.blocks[block];
            calls += if data.insts.iter().any(|&inst| graph[inst].op.is_call()) {
                data.frequency + f32::MIN_POSITIVE
            } else {
                0.0
            };
            if data.frequency >= 0.1 * frequency {
                let index_of = |&inst: &Value| match graph[inst].op {
                    Op::Load(access) | Op::Store(access) if access.place == Place::Element => Some(graph[inst].args[1]),
                    _ => None,
                };
                self.homes.indices[header].extend(data.insts.iter().filter_map(index_of));
                let operands = data.insts.iter().flat_map(|&inst| graph[inst].args.iter().copied());
                used.extend(
                    operands.chain(phi_inputs(graph, block)).filter(|&it| !self.cfg.contains(body, graph[it].block)),
                );
            }
        }
        used.sort_unstable();
        self.homes.indices[header].sort_unstable();
        self.homes.indices[header].dedup();
        let is_long = frequency >= 8.0 * graph.blocks[preheader].frequency;
        let live: Vec<_> = self.live_at(header, preheader).collect();
        let is_roomy = calls == 0.0 && !is_long && live.len() + graph.blocks[header].phis.len() <= SPARE_REGISTERS;
        let (mut entry, mut carried) = (Vec::new(), Vec::new());
        for (value, holding) in live {
            let is_used = used.binary_search(&value).is_ok() && calls < 0.3 * frequency;
            let is_kept = is_used || (is_roomy && !holding.is_stored);
            if is_kept {
                carried.push(value);
            }
            entry.push((
                value,
                Holding { register: None, is_stored: holding.is_stored || !is_kept || is_long || calls > 0.0 },
            ));
        }
        (self.homes.exit, self.homes.newest, self.homes.constant) = (None, None, None);
        self.connect(header, &[preheader], entry, &carried);
        self.homes.carried[header] = carried;
    }
}

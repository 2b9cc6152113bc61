//! Blocks, branches and returns.

use std::ops::Range;

use rjit_abi::frames::Reason;
use rjit_abi::layout::profile;
use rjit_classfile::{Bci, Decoded, Instruction, Instructions, MethodDescriptor, Switch};

use super::frame::Edge;
use super::{Builder, MAX_INSTRUCTIONS, Step, Stop, settle};
use crate::Error;
use crate::ir::{Condition, Kind, Op, Test, Type, Value};
use crate::request::Feature;
use crate::vm::Storage;

/// A branch that has run fewer times says too little for a side to be left out.
const MIN_SAMPLES: f32 = 20.0;
/// A side with less than the first share is rare. If it keeps running all the same, it is given the second.
const RARE: f32 = 0.05;
const UNDERESTIMATED: f32 = 0.3;

impl Builder<'_> {
    /// Parses the scope's method from this path, which stands at its entry.
    pub(super) fn parse_method(&mut self) -> Step {
        let entry = self.leave();
        self.scope.waiting[0].push(entry);
        self.parse_range(0..self.scope.plan.order.len())
    }

    pub(super) fn parse_range(&mut self, range: Range<usize>) -> Step {
        let (plan, mut position) = (self.scope.plan.clone(), range.start);
        while position < range.end {
            let node = plan.order[position];
            let edges = std::mem::take(&mut self.scope.waiting[node]);
            self.scope.node = node;
            let planned = plan.loops[position].as_ref();
            if !edges.is_empty() {
                let block = &plan.blocks[plan.nodes[node].block];
                settle(match planned {
                    Some(planned) => self.parse_loop(edges, position, planned),
                    None if plan.nodes[node].is_empty => {
                        self.merge_before(edges, block.start).and_then(|()| self.parse_node())
                    }
                    None => self.join(edges, block.start).and_then(|()| self.parse_node()),
                })?;
            }
            position = planned.map_or(position + 1, |planned| planned.end);
        }
        match self.folder.graph.insts.len() > MAX_INSTRUCTIONS {
            true => Err(Stop::Failed(Error::TooLarge("too many instructions"))),
            false => Ok(()),
        }
    }

    pub(super) fn parse_node(&mut self) -> Step {
        let node = &self.scope.plan.nodes[self.scope.node];
        let start = self.scope.plan.blocks[node.block].start;
        if node.is_empty { self.goto(start) } else { self.parse_from(start) }
    }

    /// Where this node's block ends.
    pub(super) fn block_end(&self) -> Bci {
        self.scope.plan.blocks[self.scope.plan.nodes[self.scope.node].block].end
    }

    fn parse_from(&mut self, bci: Bci) -> Step {
        let end = self.block_end();
        for decoded in Instructions::between(self.scope.plan.bytecode.code.bytecode, bci, end) {
            (self.scope.bci, self.scope.top_before) = (decoded.bci, self.frame.top);
            self.parse(decoded)?;
        }
        self.goto(end)
    }

    /// Goes on at `bci`, in this node, from where these paths meet. Where the rest of the block only
    /// returns, or tests what a path already knows, it is parsed for that path alone.
    pub(super) fn join(&mut self, mut edges: Vec<Edge>, bci: Bci) -> Step {
        if edges.len() > 1 && self.is_optimizing() {
            let mut rest = Vec::new();
            for edge in edges {
                if self.has(Feature::ThreadJumps) && self.is_worth_threading(&edge, bci) {
                    self.adopt(edge);
                    self.is_threading = true;
                    settle(self.parse_from(bci))?;
                    self.is_threading = false;
                } else {
                    rest.push(edge);
                }
            }
            edges = rest;
        }
        self.merge_before(edges, bci)
    }

    fn is_worth_threading(&mut self, edge: &Edge, bci: Bci) -> bool {
        let (mut top, mut stored) = (edge.frame.slots[edge.frame.top.saturating_sub(1)], None);
        for decoded in Instructions::between(self.scope.plan.bytecode.code.bytecode, bci, self.block_end()).take(4) {
            match decoded.instruction {
                Instruction::Store(_, local) => stored = Some((local, std::mem::take(&mut top))),
                Instruction::Load(_, local) => {
                    top = stored.filter(|it| it.0 == local).map_or(edge.frame.slots[usize::from(local)], |it| it.1);
                }
                Instruction::Shuffle(rjit_classfile::Shuffle::Dup) => {}
                Instruction::Return(_) => return !self.callers.is_empty() && !self.scope.is_synchronized(),
                Instruction::If(..) => return self.folder.graph.as_integer(top).is_some(),
                Instruction::IfNull(..) => {
                    self.folder.resume(edge.block);
                    let ty = self.folder.type_of(top);
                    return ty.is_reference() && ty.low == ty.high;
                }
                _ => break,
            }
        }
        false
    }

    /// Ends this path at the block that starts at `bci`.
    pub(super) fn goto(&mut self, bci: Bci) -> Step {
        let plan = &self.scope.plan;
        let Some(node) = plan.successor(self.scope.node, plan.blocks.index_at(bci)) else {
            let before = std::mem::replace(&mut self.scope.bci, bci);
            self.scope.top_before = self.frame.top;
            let ended = self.deoptimize(None);
            self.scope.bci = before;
            return ended;
        };
        let edge = self.leave();
        self.scope.waiting[node].push(edge);
        Err(Stop::Ended)
    }

    fn may_prune(&self, samples: f32) -> bool {
        samples >= MIN_SAMPLES
            && self.is_optimizing()
            && self.has(Feature::PruneBranches)
            && self.traps(Reason::Unreached) < 2
    }

    /// A conditional branch.
    pub(super) fn branch(&mut self, condition: Condition, target: Bci, next: Bci) -> Step {
        let counts = if self.is_optimizing() { self.vm.branch_counts(self.at()) } else { Default::default() };
        let count = |cell: u32| counts.get(cell as usize).map_or(0.0, |&count| count as f32);
        let (taken, not_taken) = (count(profile::TAKEN), count(profile::NOT_TAKEN));
        // Constants that a caller passed outweigh the profile. Those of a threaded path are part of it.
        let is_open = self.is_threading || self.folder.decide(condition).is_err();
        if (taken == 0.0 || not_taken == 0.0) && is_open && self.may_prune(taken + not_taken) {
            self.applied(Feature::PruneBranches);
            self.bet_on(condition.is(taken > 0.0), Reason::Unreached)?;
            return self.goto(if taken > 0.0 { target } else { next });
        }
        let mut chance = (taken + 0.05) / (taken + not_taken + 0.1);
        let is_biased = |chance: f32| !(RARE..1.0 - RARE).contains(&chance);
        if is_biased(chance) && self.traps(Reason::Underestimated) > 0 {
            chance = chance.clamp(UNDERESTIMATED, 1.0 - UNDERESTIMATED);
        }
        let mut sides = self.split(condition, chance);
        if let ([Some(_), Some(_)], true) = (&sides, is_biased(chance)) {
            sides[usize::from(chance > 0.5)].iter_mut().for_each(|rare| rare.frame.rare_branch = Some(self.at()));
        }
        for (side, (bci, cell)) in sides.into_iter().zip([(target, profile::TAKEN), (next, profile::NOT_TAKEN)]) {
            if let Some(side) = side {
                self.adopt(side);
                self.profile_branch(cell);
                settle(self.goto(bci))?;
            }
        }
        Err(Stop::Ended)
    }

    /// Parses the bytecode after this one, if it is a branch on the truth of `condition`.
    pub(super) fn branch_on_result(&mut self, condition: Condition, next: Bci) -> Step {
        let mut rest = Instructions::between(self.scope.plan.bytecode.code.bytecode, next, self.block_end());
        use rjit_classfile::Condition::{Eq, Ne};
        let Some(Decoded { bci, next, instruction: Instruction::If(test @ (Eq | Ne), target) }) = rest.next() else {
            return Ok(());
        };
        self.checkpoint();
        self.scope.bci = bci;
        self.branch(condition.is(test == Ne), target, next)
    }

    pub(super) fn switch(&mut self, switch: Switch) -> Step {
        let key = self.frame.pop(Kind::Int);
        let counts = if self.is_optimizing() { self.vm.branch_counts(self.at()) } else { Default::default() };
        let count = |cell: u32| counts.get(cell as usize).map_or(0.0, |&count| count as f32);
        let total: f32 = counts.iter().map(|&count| count as f32).sum();
        if let Some(key) = self.folder.graph.as_integer(key) {
            let case = switch.cases().zip(1..).find(|(case, _)| i64::from(case.0) == key);
            self.profile_branch(case.map_or(0, |case| case.1));
            return self.goto(case.map_or(switch.default, |case| case.0.1));
        }

        // Each successor's target, profile cell and count. Code that profiles needs one for each case.
        let mut arms = vec![(switch.default, 0, count(0))];
        let (mut table, range) = (Vec::new(), self.folder.type_of(key));
        for ((case, target), cell) in
            switch.cases().zip(1..).filter(|it| (range.low..=range.high).contains(&it.0.0.into()))
        {
            let arm = arms.iter().position(|arm| arm.0 == target && self.is_optimizing()).unwrap_or_else(|| {
                arms.push((target, cell, 0.0));
                arms.len() - 1
            });
            arms[arm].2 += count(cell);
            table.extend((arm > 0).then_some((case, arm as u32)));
        }
        // A switch has many sides, and takes longer to show them all.
        let prunes = self.may_prune(total / arms.len() as f32);
        if prunes {
            self.checkpoint();
        }
        self.folder.graph.switches.push(table);
        let op = Op::Switch(self.folder.graph.switches.len() as u32 - 1);
        let chances: Vec<f32> = arms.iter().map(|arm| (arm.2 + 0.05) / (total + 0.05 * arms.len() as f32)).collect();
        for (path, (target, cell, count)) in self.fork(op, &[key], &chances).into_iter().zip(arms) {
            self.adopt(path);
            self.profile_branch(cell);
            let bet = (prunes && count == 0.0).then(|| self.profiled_bet(Reason::Unreached));
            settle(if bet.is_some() { self.deoptimize(bet) } else { self.goto(target) })?;
        }
        Err(Stop::Ended)
    }

    pub(super) fn finish_method(&mut self, kind: Option<Kind>) -> Step {
        if self.frame.locks.len() != usize::from(self.scope.is_synchronized()) {
            return self.deoptimize(None);
        }
        let result = kind.map_or(Value::NONE, |kind| self.frame.pop(kind));
        let storage = Storage::from_descriptor(MethodDescriptor::new(self.scope.info.descriptor).result()[0]);
        let result = storage.map_or(result, |storage| self.folder.narrow(storage, result));
        self.register_finalizer()?;
        if self.callers.is_empty() && kind == Some(Kind::Reference) {
            self.let_escape(result);
        }
        self.unlock();
        if self.callers.is_empty() {
            self.emit(Op::Return, &[result], Type::VOID);
        } else {
            let edge = self.leave();
            self.scope.returns.push((edge, result));
        }
        Err(Stop::Ended)
    }

    /// Makes an object real before a synchronized method's unlocking, after which there is no state to do so at.
    pub(super) fn let_escape(&mut self, object: Value) {
        self.prepare_for_escape();
        if self.has_allocations && self.scope.is_synchronized() {
            self.emit(Op::Reach, &[object], Type::VOID);
        }
    }

    /// The condition of a comparison bytecode.
    pub(super) fn comparison(test: rjit_classfile::Condition, left: Value, right: Value) -> Condition {
        use rjit_classfile::Condition::*;
        match test {
            Eq | Ne => Condition::new(Test::Equal, left, right).is(test == Eq),
            Lt | Ge => Condition::new(Test::Less, left, right).is(test == Lt),
            Gt | Le => Condition::new(Test::Less, right, left).is(test == Gt),
        }
    }
}

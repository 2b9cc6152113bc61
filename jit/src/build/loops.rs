//! Parsing a loop: its phis, and peeling or unrolling it.

use rjit_abi::frames::Reason;
use rjit_classfile::Instruction;

use super::frame::Edge;
use super::plan::PlannedLoop;
use super::{Builder, Step, Stop, settle};
use crate::Error;
use crate::ir::{Op, Type, Value};
use crate::request::Feature;

/// The most trips that frequencies count a loop as having, and the most that inlining does: a long loop
/// does not make its rare paths matter.
const MAX_TRIPS: f32 = 1000.0;
const COUNTED_TRIPS: f32 = 3.0;
/// A loop is unrolled if it runs at most this many times, and that makes at most this many bytecodes.
const MAX_UNROLLED_TRIPS: i64 = 8;
const MAX_UNROLLED_SIZE: i64 = 400;
/// The same for a loop around others, such as one over the neighbours of a cell.
const MAX_OUTER_TRIPS: i64 = 3;
const MAX_PEELED_SIZE: u32 = 150;

impl Builder<'_> {
    pub(super) fn parse_loop(&mut self, edges: Vec<Edge>, position: usize, planned: &PlannedLoop) -> Step {
        let (plan, node) = (self.scope.plan.clone(), self.scope.node);
        let block = plan.nodes[node].block;
        let start = plan.blocks[block].start;
        // Parses the body once, and goes on from where its back edges meet.
        let iterate = |this: &mut Self| {
            settle(this.parse_node())?;
            this.parse_range(position + 1..planned.end)?;
            let back_edges = std::mem::take(&mut this.scope.waiting[node]);
            this.scope.node = node;
            this.merge_before(back_edges, start)
        };
        self.merge_before(edges, start)?;
        if let Some(trips) = self.trips_to_unroll(planned) {
            (0..=trips).try_for_each(|_| iterate(self))?;
        } else if self.is_worth_peeling(planned) {
            self.applied(Feature::PeelLoops);
            iterate(self)?;
        }

        // A guard that is moved out of the loop resumes here.
        if self.is_optimizing() {
            self.new_checkpoint();
        }
        let (entry, frequency) = (self.folder.block, self.frequency());
        let header = self.folder.graph.add_block(frequency * planned.trips.min(MAX_TRIPS));
        self.folder.graph.jump(entry, header);
        self.folder.start(header, [entry].into_iter());
        self.folder.memory.enter_loop(|_| true);
        self.checkpoint = None;
        // Entered by on-stack replacement, a loop may release a lock and come round with another.
        let varying =
            if self.callers.is_empty() && self.request.osr_bci.is_some() { self.frame.locks.len() } else { 0 };
        for lock in usize::from(self.scope.is_synchronized())..varying {
            self.frame.locks[lock] = self.folder.graph.add_phi(header, &[self.frame.locks[lock]], Type::NON_NULL);
        }
        let (locals, locks) = (self.max_locals(), (self.frame.locks.clone(), self.frame.nested_locks));
        self.frame.clear_dead(locals, plan.liveness.at_entry(block));
        let mut phis = Vec::new();
        for slot in (0..self.frame.top).filter(|&slot| slot >= locals.into() || planned.assigned.contains(slot as u16))
        {
            let first = self.frame.slots[slot];
            if let Some(kind) = self.folder.graph[first].ty.kind {
                self.frame.slots[slot] = self.folder.graph.add_phi(header, &[first], Type::of(kind));
                phis.push((slot, self.frame.slots[slot]));
            }
        }

        let discount = self.loop_discount;
        self.loop_discount *= (planned.trips.min(MAX_TRIPS) / COUNTED_TRIPS).max(1.0);
        let reached_latch = iterate(self);
        self.loop_discount = discount;
        let exits = self.scope.waiting.iter().flatten().map(|edge| edge.block).filter(|&exit| exit > header);
        let blocks = &mut self.folder.graph.blocks;
        let excess = (exits.clone().map(|exit| blocks[exit].frequency).sum::<f32>() / frequency).clamp(1e-3, 1e6);
        exits.filter(|_| excess.is_finite()).for_each(|exit| blocks[exit].frequency /= excess);
        reached_latch?;

        let mut is_balanced = (self.frame.locks.len(), self.frame.nested_locks) == (locks.0.len(), locks.1);
        for (&before, &after) in locks.0.iter().zip(&self.frame.locks) {
            match &mut self.folder.graph[before] {
                phi if phi.op == Op::Phi && phi.block == header => phi.args.push(after),
                _ => is_balanced &= before == after,
            }
        }
        if !is_balanced {
            return Err(Stop::Failed(Error::UnbalancedMonitors));
        }
        self.profile_back_edge();
        let state = self.new_checkpoint();
        self.folder.emit(Op::Poll, &[], Type::VOID, Some(state));
        for (slot, phi) in phis {
            let (graph, next) = (&mut *self.folder.graph, self.frame.slots[slot]);
            if graph[next].ty.kind != graph[phi].ty.kind {
                return Err(Stop::Failed(Error::Malformed("a live local changes its kind in a loop".into())));
            }
            graph[phi].args.push(next);
        }
        self.folder.graph.jump(self.folder.block, header);
        Err(Stop::Ended)
    }

    /// Where moving checks out of the loop has failed, a first iteration of its own makes them for the rest.
    fn is_worth_peeling(&self, planned: &PlannedLoop) -> bool {
        self.is_optimizing()
            && self.has(Feature::PeelLoops)
            && planned.is_innermost
            && !planned.has_calls
            && planned.bytecode_size <= MAX_PEELED_SIZE
            && self.traps(Reason::LoopPredicate) > 0
    }

    /// The trips of a short loop whose header only compares a counter with a bound, both constant here.
    fn trips_to_unroll(&mut self, planned: &PlannedLoop) -> Option<i64> {
        let plan = self.scope.plan.clone();
        let node = &plan.nodes[self.scope.node];
        if node.is_empty || !self.is_optimizing() || self.frequency() < 0.05 {
            return None;
        }
        // Calls would be inlined many times, which pays only if that lets a new array go.
        let is_new_array =
            |&it: &Value| matches!(self.folder.graph[it].op, Op::NewArray(_)) && self.folder.memory.is_private(it);
        if planned.has_calls && !self.frame.slots[..self.frame.top].iter().any(is_new_array) {
            return None;
        }
        let mut operands = Vec::new();
        for decoded in plan.blocks.instructions(node.block) {
            match decoded.instruction {
                Instruction::Load(_, local) => {
                    let is_counter = planned.assigned.contains(local);
                    (is_counter == operands.is_empty()).then_some(())?;
                    operands.push(self.frame.slots[usize::from(local)]);
                }
                Instruction::IntConst(value) => operands.push(self.folder.graph.int(value)),
                Instruction::ArrayLength => {
                    let array = operands.pop().filter(|&it| matches!(self.folder.graph[it].op, Op::NewArray(_)))?;
                    operands.push(self.folder.array_length(array));
                }
                Instruction::IfIntCompare(
                    test @ (rjit_classfile::Condition::Ge | rjit_classfile::Condition::Gt),
                    _,
                ) => {
                    let [from, to] = operands[..] else { return None };
                    let end = self.folder.graph.as_integer(to)? + i64::from(test == rjit_classfile::Condition::Gt);
                    let trips = (end - self.folder.graph.as_integer(from)?).max(0);
                    let most = if planned.is_innermost { MAX_UNROLLED_TRIPS } else { MAX_OUTER_TRIPS };
                    let is_small = trips <= most && trips * i64::from(planned.bytecode_size) <= MAX_UNROLLED_SIZE;
                    return (is_small && self.has_room_to_unroll(trips)).then_some(trips);
                }
                _ => break,
            }
        }
        None
    }
}

//! The abstract interpreter's frame, the states taken of it, and the merging of paths.

use rjit_abi::frames::Resume;
use rjit_classfile::Code;
use rjit_classfile::flow::LocalSet;
use smallvec::SmallVec;

use super::{Builder, Step, Stop};
use crate::Error;
use crate::fold::Memory;
use crate::ir::{Args, Block, Condition, Kind, Op, State, StateId, Type, Value};

#[derive(Clone, Default)]
pub struct Frame {
    /// The locals, then the stack. Popped operands stay in place, so the state before a bytecode can be
    /// taken until it pushes its result.
    pub slots: Vec<Value>,
    pub top: usize,
    pub locks: SmallVec<Value, 2>,
    /// As in [`State::nested_locks`].
    pub nested_locks: u16,
    /// The last branch whose rare side this path took, until a sample is taken for it.
    pub rare_branch: Option<crate::vm::At>,
}

/// A path that is put aside. Its block has no terminator yet.
pub struct Edge {
    pub block: Block,
    pub frame: Frame,
    memory: Memory,
    checkpoint: Option<(StateId, usize)>,
}

impl Frame {
    pub fn new(code: &Code) -> Self {
        let top = usize::from(code.max_locals);
        Self { slots: vec![Value::NONE; top + usize::from(code.max_stack) + 1], top, ..Self::default() }
    }

    pub fn push_slot(&mut self, value: Value) {
        self.slots[self.top] = value;
        self.top += 1;
    }

    pub fn pop(&mut self, kind: Kind) -> Value {
        self.top -= usize::from(kind.slots());
        self.slots[self.top]
    }

    pub fn peek(&self) -> Value {
        self.slots[self.top - 1]
    }

    pub fn clear_dead(&mut self, locals: u16, live: &LocalSet) {
        (0..locals).filter(|&local| !live.contains(local)).for_each(|it| self.slots[usize::from(it)] = Value::NONE);
    }
}

impl Builder<'_> {
    pub(super) fn max_locals(&self) -> u16 {
        self.scope.plan.bytecode.code.max_locals
    }

    /// Pushes nothing for a value of no kind.
    pub(super) fn push(&mut self, value: Value) {
        if let Some(kind) = self.folder.graph[value].ty.kind {
            self.frame.push_slot(value);
            if kind.slots() == 2 {
                self.frame.push_slot(Value::NONE);
            }
        }
    }

    pub(super) fn state_before(&mut self) -> StateId {
        self.state(Resume::Before, self.scope.top_before)
    }

    pub(super) fn state_after(&mut self) -> StateId {
        self.state(Resume::After, self.frame.top)
    }

    /// The state at this bytecode, with the stack up to `top`.
    pub(super) fn state(&mut self, resume: Resume, top: usize) -> StateId {
        let (plan, frame, base) = (&self.scope.plan, &self.frame, usize::from(self.max_locals()));
        let live = plan.liveness.before(self.scope.bci);
        // A synchronized method has yet to lock its receiver.
        let is_live = |local: usize| live.contains(local as u16) || (resume == Resume::Entry && local == 0);
        let locals = (0..base).rfind(|&local| is_live(local)).map_or(0, |last| last + 1);
        let mut slots = Vec::with_capacity(locals + top - base + frame.locks.len());
        slots.extend((0..locals).map(|local| if is_live(local) { frame.slots[local] } else { Value::NONE }));
        slots.extend(frame.slots[base..top].iter().chain(&frame.locks));
        let state = State {
            at: self.at(),
            resume,
            caller: self.scope.caller,
            slots,
            locals: locals as u16,
            stack: (top - base) as u16,
            nested_locks: frame.nested_locks,
            catches: resume != Resume::Entry && self.catches(),
            removed: Vec::new(),
        };
        self.folder.graph.states.push(state)
    }

    /// Whether an exception here needs more than unwinding.
    pub(super) fn catches(&self) -> bool {
        let in_caller = self.scope.caller.is_some_and(|caller| self.folder.graph.states[caller].catches);
        let mut handlers = self.scope.plan.bytecode.code.handlers.into_iter();
        in_caller || !self.frame.locks.is_empty() || handlers.any(|handler| handler.covers(self.scope.bci))
    }

    /// Puts this path aside.
    pub(super) fn leave(&mut self) -> Edge {
        let (frame, memory) = (std::mem::take(&mut self.frame), std::mem::take(&mut self.folder.memory));
        Edge { block: self.folder.block, frame, memory, checkpoint: self.checkpoint }
    }

    pub(super) fn adopt(&mut self, edge: Edge) {
        self.folder.resume(edge.block);
        (self.frame, self.folder.memory, self.checkpoint) = (edge.frame, edge.memory, edge.checkpoint);
    }

    /// Ends this block with a terminator, and gives a path for each successor.
    pub(super) fn fork(&mut self, op: Op, args: &[Value], probabilities: &[f32]) -> Vec<Edge> {
        let frequency = self.frequency();
        self.emit(op, args, Type::VOID);
        let Edge { block: from, mut frame, mut memory, checkpoint } = self.leave();
        let mut paths = Vec::with_capacity(probabilities.len());
        for (index, probability) in probabilities.iter().enumerate() {
            let block = self.folder.graph.add_block(frequency * probability);
            self.folder.graph.add_edge(from, block);
            self.folder.start(block, [from].into_iter());
            let (frame, memory) = match index + 1 == probabilities.len() {
                true => (std::mem::take(&mut frame), std::mem::take(&mut memory)),
                false => (frame.clone(), memory.clone()),
            };
            paths.push(Edge { block, frame, memory, checkpoint });
        }
        paths
    }

    /// Ends this path, and gives the one where the condition holds and the one where it does not, if they exist.
    pub(super) fn split(&mut self, condition: Condition, probability: f32) -> [Option<Edge>; 2] {
        let condition = match self.folder.decide(condition) {
            Ok(true) => return [Some(self.leave()), None],
            Ok(false) => return [None, Some(self.leave())],
            Err(condition) => condition,
        };
        let if_true = if condition.expected { probability } else { 1.0 - probability };
        let paths = self.fork(Op::Branch(condition.test), &condition.operands, &[if_true, 1.0 - if_true]);
        let mut sides = [None, None];
        for (path, expected) in paths.into_iter().zip([true, false]) {
            self.folder.resume(path.block);
            self.folder.assume(Condition { expected, ..condition });
            sides[usize::from(expected != condition.expected)] = Some(path);
        }
        sides
    }

    /// Runs `side` on the path where the condition holds, and goes on along the other.
    pub(super) fn branch_off(
        &mut self,
        condition: Condition,
        chance: f32,
        side: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        let [taken, rest] = self.split(condition, chance);
        if let Some(taken) = taken {
            self.adopt(taken);
            super::settle(side(self))?;
        }
        rest.map(|rest| self.adopt(rest)).ok_or(Stop::Ended)
    }

    /// Goes on from where these paths meet.
    pub(super) fn merge(&mut self, mut edges: Vec<Edge>) -> Step {
        if edges.len() < 2 {
            return edges.pop().map(|edge| self.adopt(edge)).ok_or(Stop::Ended);
        }
        let locks = |edge: &Edge| (edge.frame.locks.len(), edge.frame.nested_locks);
        if edges.iter().any(|edge| locks(edge) != locks(&edges[0])) {
            return Err(Stop::Failed(Error::UnbalancedMonitors));
        }
        let frequency = edges.iter().map(|edge| self.folder.graph.blocks[edge.block].frequency).sum();
        let block = self.folder.graph.add_block(frequency);
        let (mut frame, mut memory) = (edges[0].frame.clone(), std::mem::take(&mut edges[0].memory));
        edges[1..].iter().for_each(|edge| memory.intersect(&edge.memory));
        let mut merged = |this: &mut Self, read: &dyn Fn(&Frame) -> Value| {
            let inputs: Args = edges.iter().map(|edge| read(&edge.frame)).collect();
            if inputs.iter().all(|&input| input == inputs[0]) {
                return inputs[0];
            }
            let graph = &this.folder.graph;
            if inputs.iter().any(|&input| graph[input].ty.kind != graph[inputs[0]].ty.kind) {
                return Value::NONE;
            } else if let Some(&same) = graph.blocks[block].phis.iter().find(|&&phi| graph[phi].args == inputs) {
                return same;
            }
            inputs.iter().for_each(|&input| memory.publish(input));
            let ty = this.folder.merged_type(edges.iter().map(|edge| edge.block).zip(inputs.iter().copied()));
            this.folder.graph.add_phi(block, &inputs, ty)
        };
        for slot in 0..frame.top {
            frame.slots[slot] = merged(self, &|frame| frame.slots[slot]);
        }
        frame.rare_branch = frame.rare_branch.filter(|&at| edges.iter().all(|edge| edge.frame.rare_branch == Some(at)));
        for lock in 0..frame.locks.len() {
            frame.locks[lock] = merged(self, &|frame| frame.locks[lock]);
        }
        // An old checkpoint would keep alive the objects that escape analysis is to merge.
        let is_common = !self.has_allocations && edges.iter().all(|it| it.checkpoint == edges[0].checkpoint);
        let checkpoint = edges[0].checkpoint.filter(|_| is_common);
        edges.iter().for_each(|edge| self.folder.graph.jump(edge.block, block));
        self.folder.start(block, edges.iter().map(|edge| edge.block));
        self.adopt(Edge { block, frame, memory, checkpoint });
        Ok(())
    }

    /// Like [`Builder::merge`], for paths that stand just before the bytecode `bci`.
    pub(super) fn merge_before(&mut self, mut edges: Vec<Edge>, bci: u16) -> Step {
        self.scope.bci = bci;
        if edges.len() > 1 {
            let (locals, live) = (self.max_locals(), self.scope.plan.liveness.before(bci));
            edges.iter_mut().for_each(|edge| edge.frame.clear_dead(locals, &live));
            self.prepare_edges(&mut edges);
        }
        self.merge(edges)?;
        self.scope.top_before = self.frame.top;
        Ok(())
    }

    /// Gives each path a checkpoint, at which escape analysis can allocate what must not stay removed past the merge.
    fn prepare_edges(&mut self, edges: &mut Vec<Edge>) {
        if self.has_allocations {
            let prepare = |edge: Edge| {
                if edge.checkpoint.is_some() {
                    return edge;
                }
                self.adopt(edge);
                self.scope.top_before = self.frame.top;
                self.checkpoint();
                self.leave()
            };
            *edges = std::mem::take(edges).into_iter().map(prepare).collect();
        }
    }
}

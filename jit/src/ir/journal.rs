//! Gathers [`Notes`] while a graph is built and optimized. With no journal, each step here is one test.
//!
//! Instructions carry no source position. But values are numbered in the order of parsing and keep their
//! numbers through the simplifier, so the first number of each bytecode is enough to find it.

use cranelift_entity::EntitySet;
use rjit_abi::call::Helper;

use super::{Block, Cfg, Graph, Op, Place, Value};
use crate::notes::{AllocationNote, CallNote, Decision, Escape, LockFate, LockNote, Need, Notes, Spot};
use crate::vm::MethodId;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    notes: Notes,
    /// For each depth of inlining, the latest call made there.
    path: Vec<u32>,
    marks: Vec<(usize, Spot)>,
    /// The instruction of each of `notes.allocations`.
    allocations: Vec<Value>,
    /// Each lock that is still taken, with its object and its index in `notes.locks`.
    locks: Vec<(Value, Value, usize)>,
    /// Each virtual object that went into another at a merge, with that one.
    flows: Vec<(Value, Value)>,
    delayed: Vec<Delayed>,
}

/// An allocation that escape analysis made where something needed it.
#[derive(Clone, Copy, Debug)]
struct Delayed {
    name: Value,
    /// `None` if the attempt that made it has failed.
    allocation: Option<Value>,
    frequency: f32,
    escape: Escape,
}

impl Journal {
    fn spot(&self, depth: usize, bci: u16) -> Spot {
        Spot { within: depth.checked_sub(1).map(|depth| self.path[depth]), bci }
    }

    fn spot_of(&self, value: Value) -> Spot {
        let later = self.marks.partition_point(|mark| mark.0 <= value.as_u32() as usize);
        later.checked_sub(1).map_or(Spot::default(), |index| self.marks[index].1)
    }

    /// The names that an object went by.
    fn names_of(&self, allocation: Value) -> Vec<Value> {
        let (mut names, mut done) = (vec![allocation], 0);
        while let Some(&name) = names.get(done) {
            for &(_, merged) in self.flows.iter().filter(|flow| flow.0 == name) {
                names.extend((!names.contains(&merged)).then_some(merged));
            }
            done += 1;
        }
        names
    }

    /// The most frequent reason. A merge only follows from an escape on another path, if there is one.
    fn chief(delayed: impl Iterator<Item = Delayed>) -> Option<Escape> {
        let rank = |it: &Delayed| (it.escape.need != Need::Merged, it.frequency.to_bits());
        delayed.max_by_key(rank).map(|it| it.escape)
    }
}

impl Graph {
    fn write(&mut self, entry: impl FnOnce(&mut Journal, &Graph)) {
        if let Some(mut journal) = self.journal.take() {
            entry(&mut journal, self);
            self.journal = Some(journal);
        }
    }

    fn present(&self, cfg: &Cfg) -> EntitySet<Value> {
        let mut present = EntitySet::new();
        present.extend(cfg.order.iter().flat_map(|&block| self.blocks[block].insts.iter().copied()));
        present
    }

    /// The values from here on come from this bytecode, `depth` calls deep.
    #[inline]
    pub fn note_bytecode(&mut self, depth: usize, bci: u16) {
        if let Some(journal) = &mut self.journal {
            let (first, spot) = (self.insts.len(), journal.spot(depth, bci));
            journal.marks.pop_if(|mark| mark.0 == first);
            journal.marks.push((first, spot));
        }
    }

    pub fn note_call(&mut self, (depth, bci): (usize, u16), method: MethodId, frequency: f32, decision: Decision) {
        self.note_bytecode(depth, bci);
        self.write(|journal, _| {
            journal.path.truncate(depth);
            journal.path.push(journal.notes.calls.len() as u32);
            journal.notes.calls.push(CallNote { at: journal.spot(depth, bci), method, frequency, decision });
        });
    }

    pub fn note_nested_lock(&mut self, frequency: f32) {
        self.write(|journal, _| {
            let at = journal.marks.last().map_or(Spot::default(), |mark| mark.1);
            journal.notes.locks.push(LockNote { at, frequency, fate: LockFate::Nested });
        });
    }

    /// Lists the allocations and locks of the graph as it was built.
    pub fn note_built(&mut self, cfg: &Cfg) {
        self.write(|journal, graph| {
            for &inst in cfg.order.iter().flat_map(|&block| &graph.blocks[block].insts) {
                let (at, frequency) = (journal.spot_of(inst), graph.blocks[graph[inst].block].frequency);
                match graph[inst].op {
                    op if op.allocates() => {
                        let class = graph[inst].ty.exact_class();
                        journal.allocations.push(inst);
                        let note = AllocationNote { at, class, frequency, remaining: 0.0, escape: None };
                        journal.notes.allocations.push(note);
                    }
                    Op::MonitorEnter => {
                        journal.locks.push((inst, graph[inst].args[0], journal.notes.locks.len()));
                        journal.notes.locks.push(LockNote { at, frequency, fate: LockFate::Kept(None) });
                    }
                    _ => {}
                }
            }
        });
    }

    pub fn note_flow(&mut self, name: Value, merged: Value) {
        self.write(|journal, _| journal.flows.push((name, merged)));
    }

    /// `name` became `allocation` at the end of `block`, because `user` needs `needed`. A merge has no user.
    pub fn note_escape(&mut self, [name, allocation, needed]: [Value; 3], block: Block, user: Option<Value>) {
        self.write(|journal, graph| {
            let need = user.map_or(Need::Merged, |user| match graph[user].op {
                Op::Call => Need::Passed,
                Op::Store(_) | Op::Atomic(..) if graph[user].args[0] != needed => Need::Stored,
                Op::Load(access) | Op::Store(access) if access.place == Place::Element => Need::Indexed,
                Op::Leaf(_) => Need::Indexed,
                Op::Return => Need::Returned,
                Op::Runtime(Helper::Throw) => Need::Thrown,
                Op::MonitorEnter | Op::MonitorExit => Need::Locked,
                Op::Guard(..) | Op::Branch(_) | Op::IdentityHash => Need::Identity,
                Op::Select(_) => Need::Merged,
                _ => Need::Runtime,
            });
            let at = journal.spot_of(user.unwrap_or(name));
            let escape = Escape { need, at, holder: graph[needed].ty.exact_class().filter(|_| needed != name) };
            let frequency = graph.blocks[block].frequency;
            journal.delayed.push(Delayed { name, allocation: Some(allocation), frequency, escape });
        });
    }

    /// Keeps the reasons that a failed attempt found, for objects that the next leaves alone.
    pub fn note_failed_attempt(&mut self, attempt: &Graph) {
        self.write(|journal, graph| {
            let found = attempt.journal.iter().flat_map(|it| &it.delayed);
            let original = found.filter(|it| graph.insts.is_valid(it.name));
            journal.delayed = original.map(|&it| Delayed { allocation: None, ..it }).collect();
        });
    }

    /// Gives each allocation its verdict, once escape analysis is over and dead code is gone.
    pub fn note_allocations_left(&mut self, cfg: &Cfg, max_length: i64) {
        self.write(|journal, graph| {
            let present = graph.present(cfg);
            for (index, &inst) in journal.allocations.iter().enumerate() {
                let (names, mut note) = (journal.names_of(inst), journal.notes.allocations[index]);
                let delayed = journal.delayed.iter().copied().filter(|it| names.contains(&it.name));
                if present.contains(inst) {
                    let is_short = || graph.as_integer(graph[inst].args[1]).is_some_and(|length| length <= max_length);
                    let is_long = matches!(graph[inst].op, Op::NewArray(_)) && !is_short();
                    let need = if is_long { Need::Length } else { Need::Unanalysed };
                    note.escape = Journal::chief(delayed).or(Some(Escape { need, at: note.at, holder: None }));
                    note.remaining = note.frequency;
                } else {
                    let left = delayed.filter(|it| it.allocation.is_some_and(|it| present.contains(it)));
                    note.remaining = left.clone().map(|it| it.frequency).sum::<f32>().min(note.frequency);
                    note.escape = Journal::chief(left);
                }
                journal.notes.allocations[index] = note;
                for &(.., lock) in journal.locks.iter().filter(|lock| lock.1 == inst) {
                    journal.notes.locks[lock].fate = LockFate::Kept(note.escape);
                }
            }
        });
    }

    /// Gives this fate to the locks that have gone since it was last called.
    pub fn note_locks_gone(&mut self, cfg: &Cfg, fate: LockFate) {
        self.write(|journal, graph| {
            let present = graph.present(cfg);
            for (.., index) in journal.locks.extract_if(.., |lock| !present.contains(lock.0)) {
                journal.notes.locks[index].fate = fate;
            }
        });
    }

    pub fn take_notes(&mut self) -> Option<Notes> {
        self.journal.take().map(|journal| journal.notes)
    }
}

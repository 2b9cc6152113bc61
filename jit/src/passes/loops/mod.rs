//! Loop optimization. Each step prepares the next:
//!
//! 1. [`rotate`] moves a loop's test to its end, so that what comes before it runs only if its body does.
//! 2. [`hoist`] moves invariant work and checks there.
//! 3. [`range_checks`] replaces the bounds checks of a [`counted`] loop by checks of its first and last index.
//!    A `long` counter is first made [`narrow`]. A loop with nothing left but sums then [`collapse`]s.
//! 4. [`carry`] and [`divisions`] shorten what each iteration waits for.
//! 5. [`strips`] takes the poll out of a counted loop, into an outer loop around runs of it.
//! 6. [`vectorize`] puts a vector loop in front of what is left, where that is only arithmetic on arrays
//!    or on raw memory.
//!
//! A check that is moved is a bet, lost at the loop's header. The passes write plain instructions, and
//! leave it to the simplifier to fold them.

mod carry;
mod collapse;
mod counted;
mod divisions;
mod hoist;
mod narrow;
mod range_checks;
mod rotate;
mod strips;
mod vectorize;
mod wagers;

use cranelift_entity::SecondaryMap;

use super::{Unit, dead_code, simplify};
use crate::Error;
use crate::ir::{Binary, Block, Cfg, Graph, Kind, Loop, Op, StateId, Test, Type, Unary, Value};
use crate::request::Feature;
use wagers::Wager;

/// A loop whose header runs less often than this, for each entry or for each run of the method, is left alone.
const MIN_TRIPS: f32 = 1.5;
const MIN_FREQUENCY: f32 = 0.05;

impl Unit<'_> {
    pub(super) fn optimize_loops(&mut self) -> Result<(), Error> {
        if Shape::worthwhile(&self.graph, &self.cfg).is_empty() {
            return Ok(());
        }
        let (vm, hoists) = (self.vm, self.request.options.has(Feature::HoistInvariants));
        self.run("removing dead code", dead_code::run)?;
        if self.loop_pass(Feature::RotateLoops, |graph| rotate::rotate_loops(graph, vm, hoists))? {
            self.tidy()?;
        }
        let mut is_changed = self.loop_pass(Feature::HoistInvariants, |graph| hoist::hoist_invariants(graph, vm))?;
        is_changed |= self.loop_pass(Feature::RangeCheckElimination, |graph| {
            narrow::narrow_counters(graph, vm) + range_checks::eliminate_range_checks(graph, vm)
        })?;
        if is_changed {
            self.tidy()?;
        }
        while self.loop_pass(Feature::CollapseLoops, collapse::collapse_loops)? {
            self.tidy()?;
        }
        let with_longs = self.request.options.slow_long_division;
        is_changed = self.loop_pass(Feature::CarryStores, |graph| carry::carry_stores(graph, vm))?;
        is_changed |=
            self.loop_pass(Feature::UseReciprocals, |graph| divisions::multiply_by_reciprocals(graph, with_longs))?;
        is_changed |= self.loop_pass(Feature::UseCountedLoopSafepoints, |graph| strips::mine_strips(graph, vm))?;
        is_changed |= self.loop_pass(Feature::UseSuperWord, vectorize::vectorize_loops)?;
        if is_changed { self.tidy() } else { Ok(()) }
    }

    fn loop_pass(&mut self, feature: Feature, pass: impl FnOnce(&mut Graph) -> usize) -> Result<bool, Error> {
        self.apply(feature, feature.name(), |unit| {
            let is_changed = pass(&mut unit.graph) > 0;
            if is_changed {
                unit.cfg = Cfg::new(&mut unit.graph);
            }
            is_changed
        })
    }

    fn tidy(&mut self) -> Result<(), Error> {
        self.run("simplifying", simplify::run)?;
        self.run("removing dead code", dead_code::run)
    }
}

/// One loop of a graph whose edges do not change meanwhile.
struct Shape<'a> {
    cfg: &'a Cfg,
    of: &'a Loop,
    header: Block,
    preheader: Block,
}

impl<'a> Shape<'a> {
    fn new(graph: &Graph, cfg: &'a Cfg, of: &'a Loop) -> Self {
        Self { cfg, of, header: of.header, preheader: graph.blocks[of.header].preds[0] }
    }

    /// The loops that run often and spend their time in their own code, inner ones first.
    fn worthwhile(graph: &Graph, cfg: &'a Cfg) -> Vec<Self> {
        let shapes = cfg.loops.iter().rev().map(|of| Self::new(graph, cfg, of));
        let is_worthwhile = |shape: &Self| {
            let frequency = graph.blocks[shape.header].frequency;
            let calls = shape
                .insts(graph)
                .filter(|&it| graph[it].op.is_call())
                .map(|it| graph.blocks[graph[it].block].frequency);
            frequency >= MIN_FREQUENCY && shape.trips(graph) >= MIN_TRIPS && calls.sum::<f32>() < frequency
        };
        shapes.filter(is_worthwhile).collect()
    }

    fn blocks(&self) -> &'a [Block] {
        self.cfg.blocks_of(self.of)
    }

    fn insts<'g>(&self, graph: &'g Graph) -> impl Iterator<Item = Value> + use<'a, 'g> {
        self.blocks().iter().flat_map(|&block| graph.blocks[block].insts.iter().copied())
    }

    /// The expected runs of the header for each entry.
    fn trips(&self, graph: &Graph) -> f32 {
        graph.blocks[self.header].frequency / graph.blocks[self.preheader].frequency.max(f32::MIN_POSITIVE)
    }

    fn is_innermost(&self) -> bool {
        self.blocks()[1..].iter().all(|&block| self.cfg.loop_headed_by(block).is_none())
    }

    fn is_invariant(&self, graph: &Graph, value: Value) -> bool {
        graph[value].op.is_floating() || !self.cfg.contains(self.of, graph[value].block)
    }

    /// Whether every iteration that goes round again runs this block.
    fn always_runs(&self, graph: &Graph, dominators: &SecondaryMap<Block, Block>, block: Block) -> bool {
        graph.blocks[self.header].preds[1..].iter().all(|&latch| self.cfg.dominates(dominators, block, latch))
    }
}

/// The state in which the interpreter can take over at the end of `block`.
fn state_at_end(graph: &Graph, block: Block) -> Option<StateId> {
    let blocks = std::iter::successors(Some(block), |&block| match graph.blocks[block].preds[..] {
        [only] => Some(only),
        _ => None,
    });
    let insts = blocks.flat_map(|block| graph.blocks[block].insts.iter().rev()).map(|&it| &graph[it]);
    insts.take_while(|inst| !inst.op.has_side_effect()).find(|inst| inst.op == Op::Checkpoint)?.state
}

/// Adds instructions just before the end of a block.
struct Writer<'g> {
    graph: &'g mut Graph,
    block: Block,
}

impl Writer<'_> {
    fn place(&mut self, value: Value) -> Value {
        let insts = &mut self.graph.blocks[self.block].insts;
        insts.insert(insts.len() - 1, value);
        self.graph[value].block = self.block;
        value
    }

    fn add(&mut self, op: Op, args: &[Value], ty: Type, state: Option<StateId>) -> Value {
        let value = self.graph.create(self.block, op, args, ty, state);
        self.place(value)
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.add(Op::Binary(op), &[a, b], Type::of(self.graph.kind(a)), None)
    }

    fn binary_with(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let constant = self.graph.integer(self.graph.kind(a), constant);
        self.binary(op, a, constant)
    }

    fn convert(&mut self, value: Value, kind: Kind) -> Value {
        self.add(Op::Unary(Unary::Convert(kind)), &[value], Type::of(kind), None)
    }

    fn guard(&mut self, wager: Wager, test: Test, operands: [Value; 2], expected: bool) {
        self.add(Op::Guard(test, expected, Some(wager.bet)), &operands, Type::VOID, Some(wager.state));
    }
}

/// Puts a new block on the edge from `from` to `to`.
fn split_edge(graph: &mut Graph, from: Block, to: Block, frequency: f32) -> Block {
    let middle = graph.add_block(frequency);
    graph.append(middle, Op::Jump, &[], Type::VOID, None);
    replace(&mut graph.blocks[from].succs, to, middle);
    replace(&mut graph.blocks[to].preds, from, middle);
    graph.blocks[middle].preds.push(from);
    graph.blocks[middle].succs.push(to);
    middle
}

fn replace(blocks: &mut [Block], old: Block, new: Block) {
    *blocks.iter_mut().find(|block| **block == old).expect("no such edge") = new;
}

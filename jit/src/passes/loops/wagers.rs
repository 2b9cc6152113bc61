//! Whether a loop's checks may be made before it, and on what terms.

use cranelift_entity::SecondaryMap;
use rjit_abi::frames::Reason;

use super::{Shape, state_at_end};
use crate::ir::{Bet, Block, Graph, Op, StateId, Value};
use crate::vm::Vm;

/// A block that runs in a smaller share of the iterations keeps its bounds checks.
const MIN_SHARE: f32 = 0.2;
const MAX_DEPTH: u32 = 3;

/// The means to bet before a loop.
#[derive(Clone, Copy)]
pub struct Wager {
    pub bet: Bet,
    pub state: StateId,
    /// How often the bet has been lost.
    pub losses: u32,
}

impl Wager {
    pub(super) fn before(graph: &Graph, vm: &dyn Vm, shape: &Shape, reason: Reason) -> Option<Self> {
        let state = state_at_end(graph, shape.preheader)?;
        let at = graph.states[state].at;
        Some(Self { bet: Bet { reason, at, shares_exit: false }, state, losses: vm.traps(at, reason) })
    }

    /// The wager for a bounds check in `block`. One that only some iterations make would have to hold in all. That
    /// is likely if the data choose those iterations, and unlikely behind a test such as `i > 0`. It is a bet of
    /// its own, so that losing it costs no other.
    pub(super) fn on_bounds(
        self,
        graph: &Graph,
        vm: &dyn Vm,
        (shape, dominators): (&Shape, &SecondaryMap<Block, Block>),
        block: Block,
    ) -> Option<Self> {
        if shape.always_runs(graph, dominators, block) {
            return Some(self);
        }
        let tests_indexes = |above: Block| {
            let stays = |&side: &Block| shape.cfg.contains(shape.of, side);
            graph.blocks[above].succs.iter().filter(|side| stays(side)).count() > 1
                && graph[graph.terminator(above)].args.iter().all(|&arg| is_index(graph, shape, arg, MAX_DEPTH))
        };
        let path = std::iter::successors(Some(block), |&below| (below != shape.header).then(|| dominators[below]));
        let is_likely = graph.blocks[block].frequency >= MIN_SHARE * graph.blocks[shape.header].frequency
            && !path.skip(1).any(tests_indexes);
        Self::before(graph, vm, shape, Reason::OccasionalCheck).filter(|wager| is_likely && wager.losses == 0)
    }
}

/// Whether a value comes from the loop's variables and invariants alone, and not from what an iteration reads.
fn is_index(graph: &Graph, shape: &Shape, value: Value, depth: u32) -> bool {
    match graph[value].op {
        _ if shape.is_invariant(graph, value) => true,
        Op::Phi => graph[value].block == shape.header,
        Op::Binary(_) | Op::Unary(_) => {
            depth == 0 || graph[value].args.iter().all(|&arg| is_index(graph, shape, arg, depth - 1))
        }
        _ => false,
    }
}

//! Moves what does not change in a loop to before it.
//!
//! Nothing ties a load to the checks that make it safe. So an object that a test in the loop mentions is
//! *suspect* until that test has moved out too, and no read of a suspect object moves. An element load that
//! moves gets a bounds check of its own.

use hashbrown::HashSet;
use rjit_abi::frames::Reason;

use super::{Shape, Wager, Writer};
use crate::ir::{Access, Binary, Block, Cfg, Graph, Op, Order, Place, Test, Type, Value};
use crate::vm::Vm;

/// Work in a block that runs in a smaller share of the iterations stays there.
const MIN_SHARE: f32 = 0.1;

/// Returns the number of instructions moved.
pub fn hoist_invariants(graph: &mut Graph, vm: &dyn Vm) -> usize {
    let cfg = Cfg::new(graph);
    let dominators = cfg.dominators(graph);
    let mut moved = 0;
    for shape in Shape::worthwhile(graph, &cfg) {
        let mut hoister = Hoister::new(graph, vm, &shape);
        for &block in shape.blocks() {
            let always_runs = shape.always_runs(graph, &dominators, block);
            moved += hoister.visit(graph, block, always_runs);
        }
    }
    moved
}

/// Moves only from the header, so that rotation has less to copy.
pub(super) fn from_header(graph: &mut Graph, vm: &dyn Vm, shape: &Shape) {
    Hoister::new(graph, vm, shape).visit(graph, shape.header, true);
}

struct Hoister<'a> {
    shape: &'a Shape<'a>,
    wager: Option<Wager>,
    stores: Vec<Access>,
    clobbers_elements: bool,
    clobbers_fields: bool,
    suspects: HashSet<Value>,
}

impl<'a> Hoister<'a> {
    fn new(graph: &Graph, vm: &dyn Vm, shape: &'a Shape<'a>) -> Self {
        let ops = || shape.insts(graph).map(|it| graph[it].op);
        Self {
            shape,
            wager: Wager::before(graph, vm, shape, Reason::LoopPredicate),
            stores: ops().filter_map(|op| if let Op::Store(access) = op { Some(access) } else { None }).collect(),
            clobbers_elements: ops().any(Op::clobbers_memory),
            clobbers_fields: ops().any(|op| op.clobbers_memory() && !matches!(op, Op::Leaf(_))),
            suspects: HashSet::new(),
        }
    }

    fn visit(&mut self, graph: &mut Graph, block: Block, always_runs: bool) -> usize {
        let is_frequent = graph.blocks[block].frequency >= MIN_SHARE * graph.blocks[self.shape.header].frequency;
        // After one loss, only checks that the loop is sure to make are bet on; after two, none.
        let wager = self.wager.filter(|wager| wager.losses <= u32::from(always_runs));
        let mut insts = std::mem::take(&mut graph.blocks[block].insts);
        let before = insts.len();
        insts.retain(|&inst| {
            let is_invariant = is_frequent && graph[inst].args.iter().all(|&arg| self.shape.is_invariant(graph, arg));
            let is_moved = is_invariant && self.try_move(graph, inst, wager, always_runs);
            if !is_moved && matches!(graph[inst].op, Op::Guard(..) | Op::Branch(_)) {
                self.suspects.extend(graph[inst].args.iter().map(|&arg| subject(graph, arg)));
            }
            !is_moved
        });
        let moved = before - insts.len();
        graph.blocks[block].insts = insts;
        moved
    }

    fn is_unchanged(&self, access: Access) -> bool {
        let is_clobbered = if access.place == Place::Element { self.clobbers_elements } else { self.clobbers_fields };
        access.is_simple()
            && (access.order == Order::Final || !is_clobbered)
            && !self.stores.iter().any(|store| store.is_same_place(access))
    }

    fn try_move(&self, graph: &mut Graph, inst: Value, wager: Option<Wager>, always_runs: bool) -> bool {
        let (op, args) = (graph[inst].op, graph[inst].args.clone());
        let is_trusted = args
            .first()
            .is_none_or(|&first| graph[first].op.is_floating() || !self.suspects.contains(&subject(graph, first)));
        let mut out = Writer { graph, block: self.shape.preheader };
        match (op, wager) {
            (Op::Binary(Binary::Div | Binary::Rem), _)
                if out.graph[inst].ty.is_integer() && out.graph.as_integer(args[1]).is_none_or(|it| it == 0) =>
            {
                return false;
            }
            // The range may rest on a test that stays behind.
            (Op::Binary(_) | Op::Unary(_) | Op::FusedMultiplyAdd, _) => {
                out.graph[inst].ty = Type::of(out.graph.kind(inst))
            }
            (Op::ClassOf | Op::ArrayLength | Op::Metadata(..) | Op::Mirror | Op::InterfaceMethod { .. }, _)
                if is_trusted => {}
            (Op::Load(access), _) if is_trusted && access.place != Place::Element && self.is_unchanged(access) => {}
            (Op::Load(access), Some(wager)) if is_trusted && always_runs && self.is_unchanged(access) => {
                let length = out.add(Op::ArrayLength, &args[..1], Type::NATURAL, None);
                out.guard(wager, Test::Below, [args[1], length], true);
            }
            (Op::Guard(test, expected, Some(_)), Some(wager)) => {
                let is_about_object = out.graph[args[0]].ty.is_reference();
                let reads_object = !matches!(test, Test::Equal | Test::Less | Test::LessOrEqual | Test::Below);
                if matches!(test, Test::Sample(_)) || reads_object && !is_trusted || !always_runs && !is_about_object {
                    return false;
                }
                (out.graph[inst].op, out.graph[inst].state) =
                    (Op::Guard(test, expected, Some(wager.bet)), Some(wager.state));
            }
            _ => return false,
        }
        out.place(inst);
        true
    }
}

/// The object that a value tells about: itself, or the one whose class it is.
fn subject(graph: &Graph, value: Value) -> Value {
    if graph[value].op == Op::ClassOf { graph[value].args[0] } else { value }
}

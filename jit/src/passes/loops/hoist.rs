//! Moves what does not change in a loop to before it.
//!
//! Nothing ties a load to the checks that make it safe. So an object that a test in the loop mentions is
//! *suspect* until that test has moved out too, and no read of a suspect object moves. An element load that
//! moves gets a bounds check of its own.

use hashbrown::HashSet;
use rjit_abi::frames::Reason;

use super::{Shape, Wager, Writer};
use crate::ir::{Access, Binary, Block, Cfg, Graph, Kind, Op, Order, Place, Test, Type, Value};
use crate::vm::{Storage, Vm};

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
            let on_bounds = hoister.wager.and_then(|it| it.on_bounds(graph, vm, (&shape, &dominators), block));
            moved += hoister.visit(graph, block, always_runs, on_bounds);
            if always_runs && let Some(wager) = hoister.wager.filter(|wager| wager.losses <= 1) {
                moved += usize::from(hoister.settle_branch(graph, block, wager).is_some());
            }
        }
    }
    moved
}

/// Moves only from the header, so that rotation has less to copy.
pub(super) fn from_header(graph: &mut Graph, vm: &dyn Vm, shape: &Shape) {
    let mut hoister = Hoister::new(graph, vm, shape);
    hoister.visit(graph, shape.header, true, hoister.wager);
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
            clobbers_fields: shape.insts(graph).any(|inst| may_change_fields(graph, vm, shape, inst)),
            suspects: HashSet::new(),
        }
    }

    fn visit(&mut self, graph: &mut Graph, block: Block, always_runs: bool, on_bounds: Option<Wager>) -> usize {
        let is_frequent = graph.blocks[block].frequency >= MIN_SHARE * graph.blocks[self.shape.header].frequency;
        // After one loss, only checks that the loop is sure to make are bet on; after two, none.
        let wager = self.wager.filter(|wager| wager.losses <= u32::from(always_runs));
        let on_bounds = wager.and(on_bounds);
        let mut insts = std::mem::take(&mut graph.blocks[block].insts);
        let before = insts.len();
        insts.retain(|&inst| {
            let is_invariant = is_frequent && graph[inst].args.iter().all(|&arg| self.shape.is_invariant(graph, arg));
            let is_about_bounds = matches!(graph[inst].op, Op::Load(_) | Op::Guard(Test::Below, true, _));
            let is_moved = is_invariant
                && self.try_move(graph, inst, if is_about_bounds { on_bounds } else { wager }, always_runs);
            if !is_moved && matches!(graph[inst].op, Op::Guard(..) | Op::Branch(_)) {
                self.suspects.extend(graph[inst].args.iter().map(|&arg| subject(graph, arg)));
            }
            !is_moved
        });
        let moved = before - insts.len();
        graph.blocks[block].insts = insts;
        moved
    }

    /// Decides before the loop an invariant branch, one side of which only deoptimizes or only compares invariants.
    fn settle_branch(&self, graph: &mut Graph, block: Block, wager: Wager) -> Option<()> {
        let branch = graph.terminator(block);
        let (Op::Branch(test @ (Test::Equal | Test::Less | Test::Below)), &[a, b]) =
            (graph[branch].op, &graph[branch].args[..])
        else {
            return None;
        };
        let (shape, sides) = (self.shape, [0, 1].map(|index| graph.blocks[block].succs[index]));
        (shape.is_invariant(graph, a) && shape.is_invariant(graph, b)).then_some(())?;
        let deoptimizes = |&side: &Block| matches!(graph[graph.terminator(side)].op, Op::Deoptimize(_));
        let holds = if let Some(lost) = sides.iter().position(deoptimizes) {
            Writer { graph, block: shape.preheader }.guard(wager, test, [a, b], lost == 1);
            lost == 1
        } else {
            let (checking, check) = self.lone_check(graph, sides)?;
            let mut out = Writer { graph, block: shape.preheader };
            let [found, wanted] = [0, 1].map(|index| match out.graph[check].args[index] {
                value if shape.is_invariant(out.graph, value) => value,
                thread => out.add(Op::CurrentThread, &[], out.graph[thread].ty, None),
            });
            let [if_true, if_false] = if checking == 0 { [found, wanted] } else { [wanted, found] };
            let found = out.add(Op::Select(test), &[a, b, if_true, if_false], Type::of(out.graph.kind(found)), None);
            out.guard(wager, Test::Equal, [found, wanted], true);
            graph.blocks[sides[checking]].insts.retain(|&inst| inst != check);
            checking == 1
        };
        graph[branch].op = Op::Branch(Test::Equal);
        graph[branch].args = [graph.int(1), graph.int(holds.into())].into_iter().collect();
        Some(())
    }

    /// For two sides that meet at once and differ only by one check for equal invariants: its side, and the check.
    fn lone_check(&self, graph: &Graph, sides: [Block; 2]) -> Option<(usize, Value)> {
        let is_invariant = |&value: &Value| {
            self.shape.is_invariant(graph, value) || graph[value].op == Op::CurrentThread && !self.clobbers_fields
        };
        let is_idle = |inst: Value| matches!(graph[inst].op, Op::Jump | Op::Checkpoint | Op::CurrentThread);
        let mut work = (0..2)
            .flat_map(|side| graph.blocks[sides[side]].insts.iter().map(move |&inst| (side, inst)))
            .filter(|&(_, inst)| !is_idle(inst));
        let (side, check) = work.next().filter(|_| work.next().is_none())?;
        let [one, other] = sides.map(|side| &graph.blocks[side].succs[..]);
        let is_check = matches!(graph[check].op, Op::Guard(Test::Equal, true, Some(_)))
            && graph[check].args.iter().all(is_invariant)
            && !matches!(graph.kind(graph[check].args[0]), Kind::Float | Kind::Double);
        (is_check && one == other && graph.blocks[one[0]].phis.is_empty()).then_some((side, check))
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
            (Op::CurrentThread, _) if !self.clobbers_fields => {}
            (Op::Load(access), _) if is_trusted && access.place != Place::Element && self.is_unchanged(access) => {}
            (Op::Load(access), Some(wager)) if is_trusted && self.is_unchanged(access) => {
                let length = out.add(Op::ArrayLength, &args[..1], Type::NATURAL, None);
                out.guard(wager, Test::Below, [args[1], length], true);
            }
            (Op::Guard(test, expected, Some(_)), Some(wager)) => {
                let is_about_object = out.graph[args[0]].ty.is_reference();
                let reads_object = !matches!(test, Test::Equal | Test::Less | Test::LessOrEqual | Test::Below);
                // An object that equals a suspect one may be known not to be null only through that one's test.
                let is_variable = |arg: &Value| !out.graph[*arg].op.is_floating();
                let passes_suspicion = is_about_object
                    && args.iter().all(is_variable)
                    && args.iter().any(|arg| self.suspects.contains(arg));
                if matches!(test, Test::Sample(_))
                    || passes_suspicion
                    || reads_object && !is_trusted
                    || !always_runs && !is_about_object && (test, expected) != (Test::Below, true)
                {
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

/// Leaves aside stores that name their field.
fn may_change_fields(graph: &Graph, vm: &dyn Vm, shape: &Shape, inst: Value) -> bool {
    match graph[inst].op {
        Op::Leaf(_) => false,
        Op::Store(Access { place: Place::Raw, order: Order::Plain, .. }) => !has_no_fields(graph, vm, shape, inst),
        op => op.clobbers_memory(),
    }
}

/// Whether a raw store goes to memory outside the heap, or to an array of primitives.
fn has_no_fields(graph: &Graph, vm: &dyn Vm, shape: &Shape, store: Value) -> bool {
    let (base, block) = (graph[store].args[0], graph[store].block);
    let is_flat = |class| vm.class(class).component.is_some_and(|(storage, _)| storage != Storage::Reference);
    let is_proof = |inst: Value| {
        matches!(graph[inst].op, Op::Guard(Test::Exactly(class) | Test::Instance(class, _), true, _) if is_flat(class))
            && graph[inst].args[0] == base
            && shape.cfg.dominates(&shape.cfg.dominators(graph), graph[inst].block, block)
    };
    graph[base].ty.is_null()
        || graph[base].ty.class.is_some_and(is_flat)
        || shape.insts(graph).take_while(|&inst| inst != store).any(is_proof)
}

/// The object that a value tells about: itself, or the one from whose class it comes.
pub(super) fn subject(graph: &Graph, value: Value) -> Value {
    match graph[value].op {
        Op::ClassOf | Op::Metadata(..) | Op::Mirror | Op::InterfaceMethod { .. } => {
            subject(graph, graph[value].args[0])
        }
        _ => value,
    }
}

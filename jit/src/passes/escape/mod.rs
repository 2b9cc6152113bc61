//! Partial escape analysis: an object is allocated only on the paths where something needs it to exist.
//!
//! The blocks are visited in order. An allocation becomes a *name* (`Op::Virtual`), and each path says
//! whether that object is still only a set of field values, or has been made real. Loads, stores, locks
//! and tests of a virtual object vanish, and frame states describe it for deoptimization.
//!
//! An immutable object can stay virtual past a merge with a real one or with null. It is then *mixed*:
//! a flag says which it is, and its field values serve for both.
//!
//! A loop is visited once, on the assumption that its objects stay virtual. If an assumption fails, or a
//! mixed object escapes too often to pay, that is noted and the pass starts again on the original graph.

mod loops;
mod merges;
mod objects;

use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use objects::{Fields, Object, Path, Shape};

use super::Unit;
use crate::ir::{
    Access, Args, Binary, Block, Cfg, Graph, Kind, Liveness, Op, Place, StateId, Test, Type, Unary, Value,
};
use crate::request::{Feature, Options};
use crate::vm::{ClassId, Storage, Vm};

/// Longer arrays are always allocated.
pub const MAX_ARRAY_LENGTH: i64 = 16;
/// After this many attempts no object is mixed, and after that many the pass gives up.
const ATTEMPTS_WITH_MIXING: usize = 6;
const MAX_ATTEMPTS: usize = 12;

/// A choice to keep an object virtual: at its allocation, or at the entry of a block.
type Choice = (Block, Value);

/// What failed attempts have taught.
#[derive(Default)]
struct Lessons {
    refused: HashSet<Choice>,
    /// The loop phis that must be mixed, with their shape.
    mixed: HashMap<Value, Shape>,
    forbids_mixing: bool,
}

struct Analysis<'a> {
    graph: Graph,
    cfg: &'a Cfg,
    vm: &'a dyn Vm,
    options: &'a Options,
    liveness: &'a Liveness,
    /// Whether a real object of this class may yet have its final fields set.
    is_unfinished: &'a dyn Fn(ClassId) -> bool,
    lessons: &'a mut Lessons,
    has_failed: bool,
    /// The instruction that is being visited; none at a merge.
    user: Option<Value>,
    /// How many values the original graph has.
    original_values: usize,
    shapes: HashMap<Value, Shape>,
    /// The original values that stand for a name.
    tracked: Vec<Value>,
    paths: SecondaryMap<Block, Path>,
    loops: HashMap<Block, loops::Assumptions>,
    /// For each mixed merge, the allocations that it saves less those that it causes.
    gains: HashMap<Choice, f32>,
    /// The last version of each state, for reuse.
    versions: SecondaryMap<StateId, Option<StateId>>,
}

/// Whether it changed the graph.
pub fn run(unit: &mut Unit) -> bool {
    let (graph, options) = (&mut unit.graph, &unit.request.options);
    let mut insts = unit.cfg.order.iter().flat_map(|&block| &graph.blocks[block].insts);
    if !insts.any(|&inst| Shape::of(graph, unit.vm, options, inst).is_some()) {
        return false;
    }
    let (liveness, mut lessons) = (Liveness::new(graph, &unit.cfg), Lessons::default());
    let unfinished = std::cell::OnceCell::new();
    for attempt in 0..MAX_ATTEMPTS {
        lessons.forbids_mixing = attempt >= ATTEMPTS_WITH_MIXING;
        let is_unfinished = |class| {
            let classes = unfinished.get_or_init(|| merges::unfinished_classes(graph, &unit.cfg, unit.vm));
            classes.iter().any(|&holder| unit.vm.is_subtype(class, holder))
        };
        let mut analysis = Analysis {
            graph: graph.clone(),
            cfg: &unit.cfg,
            vm: unit.vm,
            options,
            liveness: &liveness,
            is_unfinished: &is_unfinished,
            lessons: &mut lessons,
            has_failed: false,
            user: None,
            original_values: graph.insts.len(),
            shapes: HashMap::new(),
            tracked: Vec::new(),
            paths: SecondaryMap::new(),
            loops: HashMap::new(),
            gains: HashMap::new(),
            versions: SecondaryMap::new(),
        };
        let mixed = analysis.lessons.mixed.len();
        unit.cfg.order.iter().for_each(|&block| analysis.visit(block));
        // What escaped into a loop's phi will not once that is mixed too.
        let are_gains_final = mixed == analysis.lessons.mixed.len();
        for (choice, _) in
            std::mem::take(&mut analysis.gains).into_iter().filter(|gain| are_gains_final && gain.1 < 0.0)
        {
            analysis.refuse(choice);
        }
        if !analysis.has_failed {
            let original = std::mem::replace(graph, analysis.graph);
            for (feature, boxes) in [(Feature::EliminateAllocations, false), (Feature::EliminateAutoBox, true)] {
                if allocations(graph, &unit.cfg, boxes) < allocations(&original, &unit.cfg, boxes) {
                    graph.applied.insert(feature);
                }
            }
            graph.resolve_aliases();
            return true;
        }
        graph.note_failed_attempt(&analysis.graph);
    }
    false
}

/// How many boxes, or other objects, a run is expected to allocate.
fn allocations(graph: &Graph, cfg: &Cfg, boxes: bool) -> f32 {
    let counts = |&&inst: &&Value| match graph[inst].op {
        Op::Box { .. } => boxes,
        op => !boxes && matches!(op, Op::New(_) | Op::NewArray(_)),
    };
    let blocks = cfg.order.iter().map(|&block| &graph.blocks[block]);
    blocks.map(|block| block.frequency * block.insts.iter().filter(counts).count() as f32).sum()
}

impl Analysis<'_> {
    /// Values that this attempt made have other numbers in the next, so they share one choice.
    fn choice(&self, block: Block, name: Value) -> Choice {
        (block, if (name.as_u32() as usize) < self.original_values { name } else { Value::NONE })
    }

    fn refuse(&mut self, choice: Choice) {
        self.lessons.refused.insert(choice);
        self.has_failed = true;
    }

    fn is_refused(&self, block: Block, name: Value) -> bool {
        self.lessons.refused.contains(&self.choice(block, name))
    }

    fn visit(&mut self, block: Block) {
        let preds = self.graph.blocks[block].preds.clone();
        self.paths[block] = match (&preds[..], self.cfg.loop_headed_by(block)) {
            ([], _) => Path::default(),
            (_, Some(body)) => self.enter_loop(body),
            (&[pred], None) if self.graph.blocks[block].phis.is_empty() => self.paths[pred].clone(),
            _ => self.merge(block, &preds),
        };
        for inst in std::mem::take(&mut self.graph.blocks[block].insts) {
            self.graph.resolve_args(inst);
            self.user = Some(inst);
            let (op, state, object) =
                (self.graph[inst].op, self.graph[inst].state, self.graph[inst].args.first().copied());
            let path = &mut self.paths[block];
            let allocates = op.allocates();
            if (allocates || matches!(op, Op::Checkpoint | Op::Guard(..))) && path.checkpoint != state {
                (path.checkpoint, path.newer) = (state, Vec::new());
            }
            path.newer.extend(allocates.then_some(inst));
            if !self.absorb(block, inst) {
                self.keep(block, inst);
            }
            let path = &mut self.paths[block];
            if op.has_side_effect()
                && !(matches!(op, Op::Store(_)) && object.is_some_and(|it| path.newer.contains(&it)))
            {
                path.checkpoint = None;
            }
        }
        self.user = None;
        if let [next] = self.graph.blocks[block].succs[..]
            && self.cfg.position(next) <= self.cfg.position(block)
        {
            self.close_loop(block, next);
        }
    }

    /// Keeps an instruction, with real objects for its operands.
    fn keep(&mut self, block: Block, inst: Value) {
        for index in 0..self.graph[inst].args.len() {
            self.graph[inst].args[index] = self.make_real(block, self.graph[inst].args[index]);
        }
        self.graph[inst].state = self.graph[inst].state.map(|state| self.describe(block, state));
        self.graph.blocks[block].insts.push(inst);
    }

    fn replace(&mut self, inst: Value, by: Value) -> bool {
        self.graph.alias(inst, by);
        self.tracked.extend(self.is_name(by).then_some(inst));
        true
    }

    /// Applies an instruction to virtual objects. Gives whether nothing is left of it.
    fn absorb(&mut self, block: Block, inst: Value) -> bool {
        let (op, args): (Op, Args) = (self.graph[inst].op, self.graph[inst].args.clone());
        if let Some(shape) =
            Shape::of(&self.graph, self.vm, self.options, inst).filter(|_| !self.is_refused(Block::ENTRY, inst))
        {
            let values = if let Op::Box { field, .. } = op { vec![(field, args[0])] } else { Vec::new() };
            self.give_name(inst, shape);
            self.paths[block].set(inst, Object::Virtual(Fields { values, locks: 0, mix: None }));
            return true;
        }
        if let Op::Guard(test, ..) | Op::Branch(test) | Op::Select(test) = op {
            self.rewrite_test(block, inst, test);
            return false;
        }
        let Some((name, fields)) = args.first().and_then(|&name| Some((name, self.paths[block].fields(name)?))) else {
            return false;
        };
        let shape = self.shapes[&name];
        let is_mutable = fields.mix.is_none() && !shape.is_box();
        match op {
            Op::ClassOf => {
                let class = self.graph.class(shape.class);
                self.replace(inst, class)
            }
            Op::ArrayLength => {
                let length = self.graph.int(shape.length.into());
                self.replace(inst, length)
            }
            Op::Load(access) if let Some(access) = self.slot(shape, access, &args) => {
                let value = fields.get(access).unwrap_or_else(|| self.graph.zero(access.storage.kind()));
                self.replace(inst, value)
            }
            Op::Store(access) if is_mutable && let Some(access) = self.slot(shape, access, &args) => {
                let value = self.narrowed(block, access.storage, args[args.len() - 1]);
                self.paths[block].fields_mut(name).set(access, value);
                true
            }
            Op::MonitorEnter if is_mutable && self.may_elide_lock(inst) => {
                self.paths[block].fields_mut(name).locks += 1;
                true
            }
            Op::MonitorExit if fields.locks > 0 => {
                self.paths[block].fields_mut(name).locks -= 1;
                true
            }
            _ => false,
        }
    }

    fn may_elide_lock(&self, inst: Value) -> bool {
        let scopes = self.graph[inst].state.into_iter().flat_map(|state| self.graph.scopes(state));
        self.options.has(Feature::EliminateLocks)
            && scopes.map(|scope| scope.locks().len()).sum::<usize>() <= crate::ir::State::MAX_ELIDED_LOCKS
    }

    /// The field or element that an access names, with an element's index folded into its offset.
    fn slot(&self, shape: Shape, access: Access, args: &[Value]) -> Option<Access> {
        match (access.place, shape.op) {
            // An access of another class is in code that a test will keep from running.
            (Place::Field(holder), _) => self.vm.is_subtype(shape.class, holder).then_some(access),
            (Place::Element, Op::NewArray(storage)) if storage == access.storage => {
                let index = self.graph.as_integer(args[1]).filter(|index| (0..shape.length.into()).contains(index))?;
                Some(objects::element(storage, index as u16))
            }
            _ => None,
        }
    }

    fn narrowed(&mut self, block: Block, storage: Storage, value: Value) -> Value {
        let ty = Type::stored(storage);
        match storage {
            _ if storage.size() >= 4 || self.graph[value].ty.lies_within(ty) => value,
            Storage::Byte | Storage::Short => {
                self.add(block, Op::Unary(Unary::SignExtend(storage)), &[value], ty, None)
            }
            _ => {
                let mask = self.graph.int(ty.high as i32);
                self.add(block, Op::Binary(Binary::And), &[value, mask], ty, None)
            }
        }
    }

    /// Turns a test of a virtual object into a test of an `int`, where that needs no identity.
    fn rewrite_test(&mut self, block: Block, inst: Value, test: Test) {
        let [mut name, mut other] = [0, 1].map(|index| self.graph[inst].args[index]);
        if test == Test::Equal && self.paths[block].fields(name).is_none() {
            std::mem::swap(&mut name, &mut other);
        }
        let Some(mix) = self.paths[block].fields(name).map(|fields| fields.mix) else { return };
        let (shape, [no, yes]) = (self.shapes[&name], [0, 1].map(|it| self.graph.int(it)));
        let present = mix.map_or(yes, |mix| mix.is_present);
        // The test is true when these are equal.
        let operands = match test {
            Test::Exactly(class) => [yes, if class == shape.class { yes } else { no }],
            Test::Instance(class, null) => match (self.vm.is_subtype(shape.class, class), null) {
                (answer, Some(for_null)) if answer != for_null => [present, if answer { yes } else { no }],
                (answer, _) => [yes, if answer { yes } else { no }],
            },
            Test::Equal if other == name => [yes, yes],
            Test::Equal if self.graph.is_zero(other) => [present, no],
            Test::Equal if shape.is_box() => return,
            Test::Equal => match (mix, self.paths[block].fields(other)) {
                (None, _) if !self.shapes.get(&other).is_some_and(|it| it.is_box() && it.class == shape.class) => {
                    [yes, no]
                }
                (Some(mix), None) => {
                    let other = self.make_real(block, other);
                    [
                        self.add(
                            block,
                            Op::Select(Test::Equal),
                            &[mix.existing, other, mix.is_virtual, yes],
                            Type::BOOLEAN,
                            None,
                        ),
                        no,
                    ]
                }
                _ => return,
            },
            _ => return,
        };
        let inst = &mut self.graph[inst];
        inst.args[..2].copy_from_slice(&operands);
        if let Op::Guard(test, ..) | Op::Branch(test) | Op::Select(test) = &mut inst.op {
            *test = Test::Equal;
        }
    }

    /// Appends an instruction, before the terminator if the block has one already.
    fn add(&mut self, block: Block, op: Op, args: &[Value], ty: Type, state: Option<StateId>) -> Value {
        let value = self.graph.create(block, op, args, ty, state);
        let insts = &mut self.graph.blocks[block].insts;
        let is_ended = insts.last().is_some_and(|&last| self.graph.insts[last].op.is_terminator());
        insts.insert(insts.len() - usize::from(is_ended), value);
        value
    }

    fn null(&mut self) -> Value {
        self.graph.zero(Kind::Reference)
    }
}

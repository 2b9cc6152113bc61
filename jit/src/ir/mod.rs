//! The intermediate representation: a reducible control-flow graph in SSA form.
//!
//! An instruction is named by the [`Value`] that it defines. Instructions keep their order, so a load
//! needs no edge to the guard that protects it. Constants belong to no block. No edge is critical: a
//! block with several predecessors is entered only by jumps. A loop header's first predecessor is its
//! one way in.

mod cfg;
mod journal;
pub mod liveness;
mod op;
mod print;
mod state;
mod types;
mod vector;
mod verify;

pub use cfg::{Cfg, Loop};
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
pub use liveness::Liveness;
pub use op::*;
pub use print::print;
use rjit_abi::frames::Reason;
pub use rjit_classfile::Kind;
use smallvec::SmallVec;
pub use state::{Removed, State};
pub use types::Type;
pub use vector::{Step, VECTOR_SIZE, VectorLoop, WIDE_VECTOR_SIZE};
pub use verify::verify;

use crate::request::Features;
use crate::vm::{At, ClassId, Constant, Vm};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StateId(u32);
entity_impl!(StateId, "s");

impl Value {
    /// A dead local, the second slot of a `long` or `double`, or a missing operand.
    pub const NONE: Self = Self(0);
}

impl Default for Value {
    fn default() -> Self {
        Self::NONE
    }
}

impl Block {
    pub const ENTRY: Self = Self(0);
}

pub type Args = SmallVec<Value, 4>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Args,
    /// What holds of the result wherever it is available.
    pub ty: Type,
    pub state: Option<StateId>,
    /// Meaningless for a constant.
    pub block: Block,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Each has one argument for each predecessor.
    pub phis: Vec<Value>,
    /// The last one is the terminator.
    pub insts: Vec<Value>,
    pub preds: SmallVec<Block, 2>,
    pub succs: SmallVec<Block, 2>,
    /// The expected runs for each run of the compiled method.
    pub frequency: f32,
}

/// What a guard or exit records when it leaves for the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bet {
    pub reason: Reason,
    pub at: At,
    /// Whether it may share an exit with other bets, since the interpreter's profile will learn of its loss.
    pub shares_exit: bool,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub insts: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub states: PrimaryMap<StateId, State>,
    /// For each [`Op::Switch`]: its keys in ascending order, each with the index of its successor.
    pub switches: Vec<Vec<(i32, u32)>>,
    pub vector_loops: Vec<VectorLoop>,
    /// The optimizations that have changed something.
    pub applied: Features,
    pub journal: Option<Box<journal::Journal>>,
    constants: HashMap<Op, Value>,
}

impl std::ops::Index<Value> for Graph {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl std::ops::IndexMut<Value> for Graph {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

impl Graph {
    pub fn new() -> Self {
        let mut graph = Self {
            insts: PrimaryMap::with_capacity(256),
            blocks: PrimaryMap::with_capacity(32),
            states: PrimaryMap::with_capacity(32),
            switches: Vec::new(),
            vector_loops: Vec::new(),
            applied: Features::default(),
            journal: None,
            constants: HashMap::new(),
        };
        graph.floating(Op::Dead, Type::VOID);
        graph.add_block(1.0);
        graph
    }

    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() })
    }

    pub fn add_edge(&mut self, from: Block, to: Block) {
        self.blocks[from].succs.push(to);
        self.blocks[to].preds.push(from);
    }

    /// Forgets that `from` leads to `to`, on the side of `to`.
    pub fn remove_pred(&mut self, from: Block, to: Block) {
        let target = &mut self.blocks[to];
        let index = target.preds.iter().position(|&pred| pred == from).expect("no such edge");
        target.preds.remove(index);
        for &phi in &target.phis {
            self.insts[phi].args.remove(index);
        }
    }

    /// Makes an instruction for `block` without placing it there.
    pub fn create(&mut self, block: Block, op: Op, args: &[Value], ty: Type, state: Option<StateId>) -> Value {
        self.insts.push(Inst { op, args: Args::from(args), ty, state, block })
    }

    pub fn append(&mut self, block: Block, op: Op, args: &[Value], ty: Type, state: Option<StateId>) -> Value {
        let value = self.create(block, op, args, ty, state);
        self.blocks[block].insts.push(value);
        value
    }

    pub fn add_phi(&mut self, block: Block, args: &[Value], ty: Type) -> Value {
        let phi = self.create(block, Op::Phi, args, ty, None);
        self.blocks[block].phis.push(phi);
        phi
    }

    pub fn jump(&mut self, from: Block, to: Block) {
        self.append(from, Op::Jump, &[], Type::VOID, None);
        self.add_edge(from, to);
    }

    /// The one value for a constant operation.
    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        let make = || Inst { op, args: Args::new(), ty, state: None, block: Block::ENTRY };
        *self.constants.entry(op).or_insert_with(|| self.insts.push(make()))
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.integer(Kind::Int, value.into())
    }

    /// An `int` keeps the low 32 bits.
    pub fn integer(&mut self, kind: Kind, value: i64) -> Value {
        let (constant, value) = match kind {
            Kind::Int => (Constant::Int(value as i32), i64::from(value as i32)),
            _ => (Constant::Long(value), value),
        };
        self.floating(Op::Const(constant), Type::range(kind, value, value))
    }

    pub fn zero(&mut self, kind: Kind) -> Value {
        match kind {
            Kind::Int | Kind::Long => self.integer(kind, 0),
            Kind::Float => self.floating(Op::Const(Constant::Float(0)), Type::of(kind)),
            Kind::Double => self.floating(Op::Const(Constant::Double(0)), Type::of(kind)),
            Kind::Reference => self.floating(Op::Const(Constant::Null), Type::NULL),
        }
    }

    pub fn add_constant(&mut self, vm: &dyn Vm, constant: Constant) -> Value {
        match constant {
            Constant::Int(value) => self.int(value),
            Constant::Long(value) => self.integer(Kind::Long, value),
            Constant::Float(_) => self.floating(Op::Const(constant), Type::of(Kind::Float)),
            Constant::Double(_) => self.floating(Op::Const(constant), Type::of(Kind::Double)),
            Constant::Null => self.zero(Kind::Reference),
            Constant::Object(object) => self.floating(Op::Const(constant), Type::exactly(vm.class_of(object))),
        }
    }

    pub fn class(&mut self, class: ClassId) -> Value {
        self.floating(Op::Class(class), Type::ADDRESS)
    }

    pub fn constant(&self, value: Value) -> Option<Constant> {
        if let Op::Const(constant) = self[value].op { Some(constant) } else { None }
    }

    pub fn as_integer(&self, value: Value) -> Option<i64> {
        match self.constant(value)? {
            Constant::Int(value) => Some(value.into()),
            Constant::Long(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_zero(&self, value: Value) -> bool {
        use Constant::*;
        matches!(self.constant(value), Some(Int(0) | Long(0) | Float(0) | Double(0) | Null))
    }

    /// # Panics
    /// If the instruction has no result.
    pub fn kind(&self, value: Value) -> Kind {
        self[value].ty.kind.expect("the instruction has no result")
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self.blocks[block].insts.last().expect("the block has no terminator")
    }

    /// Makes `old` stand for `new` until [`Graph::resolve_aliases`] or a pass rewrites its uses.
    pub fn alias(&mut self, old: Value, new: Value) {
        self[old].op = Op::Alias(new);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Op::Alias(next) = self[value].op {
            value = next;
        }
        value
    }

    pub fn resolve_args(&mut self, value: Value) {
        for index in 0..self[value].args.len() {
            self[value].args[index] = self.resolve(self[value].args[index]);
        }
    }

    /// Rewrites every use of an alias, and drops the aliases from their blocks.
    pub fn resolve_aliases(&mut self) {
        for value in self.insts.keys() {
            self.resolve_args(value);
        }
        let mut states = std::mem::take(&mut self.states);
        for state in states.values_mut() {
            state.values_mut().for_each(|value| *value = self.resolve(*value));
        }
        self.states = states;
        for block in self.blocks.values_mut() {
            let is_kept = |value: &Value| !matches!(self.insts[*value].op, Op::Alias(_));
            block.phis.retain(is_kept);
            block.insts.retain(is_kept);
        }
    }

    /// A state and those that it is inlined into, innermost first.
    pub fn scopes(&self, state: StateId) -> impl Iterator<Item = &State> {
        std::iter::successors(Some(&self.states[state]), |state| state.caller.map(|caller| &self.states[caller]))
    }

    /// Every value that deoptimization at `state` reads, with repeats.
    pub fn state_values(&self, state: StateId) -> impl Iterator<Item = Value> {
        self.scopes(state).flat_map(State::values)
    }
}

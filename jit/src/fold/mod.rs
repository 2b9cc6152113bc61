//! Appends instructions to a graph, unless what is already known makes them needless.
//!
//! The graph builder and the simplifier both write through a [`Folder`], so constants, types, checks
//! and loads are resolved as code is added, and a callee sees what its caller knows.
//!
//! Invariant: a block is started only after all of its forward predecessors. A fact is tagged with the
//! block that learnt it, and holds wherever that block dominates.

mod arithmetic;
mod conditions;
mod memory;

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
pub use memory::Memory;

use crate::ir::{Block, Condition, Graph, Kind, Op, StateId, Test, Type, Value};
use crate::request::{Feature, Options};
use crate::vm::{ClassId, Constant, MethodId, ObjectId, Storage, Vm};

/// A sharper type than a value's own, which holds from some point in `block` on.
struct Refinement {
    block: Block,
    ty: Type,
    earlier: Option<u32>,
}

pub struct Folder<'a> {
    pub graph: &'a mut Graph,
    pub vm: &'a dyn Vm,
    pub options: &'a Options,
    /// Where instructions go.
    pub block: Block,
    pub memory: Memory,
    /// An instruction to put back, in place of a new one that would be just like it.
    pub original: Option<Value>,
    /// Each block's immediate dominator and depth.
    tree: SecondaryMap<Block, (Block, u32)>,
    /// The dominators of `block`, by depth.
    path: Vec<Block>,
    numbered: HashMap<(Op, [Value; 4]), Value>,
    answers: HashMap<(Test, [Value; 2]), (Block, bool)>,
    latest_refinement: SecondaryMap<Value, Option<u32>>,
    refinements: Vec<Refinement>,
}

impl<'a> Folder<'a> {
    pub fn new(graph: &'a mut Graph, vm: &'a dyn Vm, options: &'a Options) -> Self {
        Self {
            graph,
            vm,
            options,
            block: Block::ENTRY,
            memory: Memory::default(),
            original: None,
            tree: SecondaryMap::with_default((Block::ENTRY, 0)),
            path: vec![Block::ENTRY],
            numbered: HashMap::with_capacity(64),
            answers: HashMap::with_capacity(64),
            latest_refinement: SecondaryMap::new(),
            refinements: Vec::new(),
        }
    }

    /// Moves to a new block, whose predecessors so far are `preds`.
    pub fn start(&mut self, block: Block, preds: impl Iterator<Item = Block>) {
        let common = preds.reduce(|mut a, mut b| {
            while a != b {
                let deeper = if self.tree[a].1 > self.tree[b].1 { &mut a } else { &mut b };
                *deeper = self.tree[*deeper].0;
            }
            a
        });
        self.tree[block] = common.map_or((block, 0), |parent| (parent, self.tree[parent].1 + 1));
        self.resume(block);
    }

    /// Moves to the end of a block that was started before.
    pub fn resume(&mut self, block: Block) {
        self.block = block;
        self.path.resize(self.tree[block].1 as usize + 1, Block::from_u32(u32::MAX - 1));
        let mut above = block;
        while !self.is_dominated_by(above) {
            self.path[self.tree[above].1 as usize] = above;
            above = self.tree[above].0;
        }
    }

    fn is_dominated_by(&self, block: Block) -> bool {
        self.path.get(self.tree[block].1 as usize) == Some(&block)
    }

    /// What is known of a value here.
    pub fn type_of(&self, value: Value) -> Type {
        let mut next = self.latest_refinement[value];
        // Old refinements are seldom still in force, and searching them all would be quadratic.
        for _ in 0..24 {
            let Some(refinement) = next.map(|index| &self.refinements[index as usize]) else { break };
            if self.is_dominated_by(refinement.block) {
                return refinement.ty;
            }
            next = refinement.earlier;
        }
        self.graph[value].ty
    }

    /// Notes that a value has this type from here on.
    pub fn refine(&mut self, value: Value, ty: Type) {
        let old = self.type_of(value);
        let ty = old.both(ty, self.vm);
        if ty != old && !self.graph[value].op.is_floating() {
            let earlier = self.latest_refinement[value].replace(self.refinements.len() as u32);
            self.refinements.push(Refinement { block: self.block, ty, earlier });
        }
    }

    /// The type of a phi of these values, each at the end of its block. It moves to the last of them.
    pub fn merged_type(&mut self, inputs: impl Iterator<Item = (Block, Value)>) -> Type {
        let vm = self.vm;
        let types = inputs.map(|(block, value)| {
            self.resume(block);
            self.type_of(value)
        });
        types.reduce(|a, b| a.either(b, vm)).expect("a phi has an argument")
    }

    /// Appends an instruction as it is.
    pub fn emit(&mut self, op: Op, args: &[Value], ty: Type, state: Option<StateId>) -> Value {
        self.note_effects(op, args);
        let is_same = |it: &mut Value| self.graph.insts[*it].op == op && self.graph.insts[*it].args[..] == *args;
        let value =
            self.original.take_if(is_same).unwrap_or_else(|| self.graph.create(self.block, op, args, ty, state));
        let inst = &mut self.graph[value];
        (inst.block, inst.ty) = (self.block, ty);
        self.graph.blocks[self.block].insts.push(value);
        if matches!(op, Op::New(_) | Op::NewArray(_)) {
            self.memory.allocate(value);
        }
        value
    }

    /// Appends a pure instruction, unless an equal one dominates.
    fn number(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        if let (Some(kind @ (Kind::Int | Kind::Long)), true) = (ty.kind, ty.low == ty.high) {
            return self.graph.integer(kind, ty.low);
        }
        if args.len() > 4 || !self.options.has(Feature::UseValueNumbering) {
            return self.emit(op, args, ty, None);
        }
        let key = (op, std::array::from_fn(|index| args.get(index).copied().unwrap_or_default()));
        if let Some(&earlier) = self.numbered.get(&key).filter(|&&it| self.is_dominated_by(self.graph[it].block)) {
            self.graph.applied.insert(Feature::UseValueNumbering);
            self.refine(earlier, ty);
            return earlier;
        }
        let value = self.emit(op, args, ty, None);
        self.numbered.insert(key, value);
        value
    }

    /// The result of a pure operation. `ty` is used where the operands do not tell.
    pub fn pure(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let first = self.graph[args[0]].op;
        match (op, first) {
            (Op::Binary(op), _) => return self.binary(op, args[0], args[1]),
            (Op::Unary(op), _) => return self.unary(op, args[0]),
            (Op::Select(test), _) => return self.select(Condition::new(test, args[0], args[1]), args[2], args[3]),
            (Op::Compare(_), _) => {
                if let [Some(a), Some(b)] = [args[0], args[1]].map(|it| self.graph.as_integer(it)) {
                    return self.graph.int(a.cmp(&b) as i32);
                }
            }
            (Op::ClassOf, _) => {
                if let Some(class) = self.type_of(args[0]).exact_class() {
                    return self.class(class);
                } else if let Op::NewArray(_) = first {
                    return self.graph[args[0]].args[0];
                }
            }
            (Op::ArrayLength, Op::NewArray(_)) => return self.graph[args[0]].args[1],
            (Op::ArrayLength, Op::Const(Constant::Object(array))) if self.component(args[0]).is_some() => {
                return self.graph.int(self.vm.array_length(array));
            }
            (Op::Mirror, Op::Class(class)) => return self.object(self.vm.mirror(class)),
            (Op::LoadOrZero(access), Op::Const(Constant::Null)) => return self.graph.zero(access.storage.kind()),
            (Op::LoadOrZero(access), _) if self.type_of(args[0]).is_non_null() => return self.load(access, args, ty),
            _ => {}
        }
        self.number(op, args, ty)
    }

    pub fn constant(&mut self, constant: Constant) -> Value {
        self.graph.add_constant(self.vm, constant)
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.graph.integer(Kind::Long, value)
    }

    pub fn object(&mut self, object: ObjectId) -> Value {
        self.constant(Constant::Object(object))
    }

    pub fn as_object(&self, value: Value) -> Option<ObjectId> {
        if let Some(Constant::Object(object)) = self.graph.constant(value) { Some(object) } else { None }
    }

    pub fn class(&mut self, class: ClassId) -> Value {
        self.graph.class(class)
    }

    pub fn method(&mut self, method: MethodId) -> Value {
        self.graph.floating(Op::Method(method), Type::ADDRESS)
    }

    pub fn class_of(&mut self, object: Value) -> Value {
        self.pure(Op::ClassOf, &[object], Type::ADDRESS)
    }

    pub fn array_length(&mut self, array: Value) -> Value {
        self.pure(Op::ArrayLength, &[array], Type::NATURAL)
    }

    /// A word of a class, or of an object, that never changes.
    pub fn metadata(&mut self, base: Value, offset: i32) -> Value {
        self.pure(Op::Metadata(offset, Storage::Int), &[base], Type::NATURAL)
    }

    /// The elements of a value that is known to be an array.
    pub fn component(&self, array: Value) -> Option<(Storage, ClassId)> {
        self.vm.class(self.type_of(array).class?).component
    }

    pub fn is_null(&mut self, object: Value) -> Condition {
        Condition::new(Test::Equal, object, self.graph.zero(Kind::Reference))
    }
}

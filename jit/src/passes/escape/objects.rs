//! Virtual objects: their state along a path, making them real, and describing them in frame states.

use rjit_abi::layout::object;

use super::{Analysis, Choice, MAX_ARRAY_LENGTH};
use crate::ir::{Access, Block, Graph, Op, Order, Place, Removed, State, StateId, Test, Type, Value};
use crate::request::{Feature, Options};
use crate::vm::{ClassId, Storage, Vm};

/// What never changes about a virtual object.
#[derive(Clone, Copy)]
pub struct Shape {
    /// What allocates it.
    pub op: Op,
    pub class: ClassId,
    pub length: u16,
    /// What to refuse if it cannot be allocated where it is needed.
    pub origin: Choice,
}

/// The values that say what a mixed object is.
#[derive(Clone, Copy, PartialEq)]
pub struct Mix {
    /// 1 or 0.
    pub is_virtual: Value,
    /// The object, or null, where it is not virtual.
    pub existing: Value,
    /// 1, or 0 where it is null.
    pub is_present: Value,
    pub origin: Choice,
}

#[derive(Clone, PartialEq)]
pub struct Fields {
    /// Those that are missing are zero. A reference may be a name.
    pub values: Vec<(Access, Value)>,
    pub locks: u8,
    pub mix: Option<Mix>,
}

#[derive(Clone, PartialEq)]
pub enum Object {
    Virtual(Fields),
    Real(Value),
}

#[derive(Clone, Default)]
pub struct Path {
    objects: Vec<(Value, Object)>,
    /// The state, as the builder made it, at which an allocation here can deoptimize.
    pub checkpoint: Option<StateId>,
    /// The objects allocated since then. Storing into those does not spoil it.
    pub newer: Vec<Value>,
}

pub fn element(storage: Storage, index: u16) -> Access {
    Access { offset: object::ARRAY_ELEMENTS as u32 + (u32::from(index) << storage.shift()), ..Access::element(storage) }
}

impl Shape {
    /// For an allocation that can be removed.
    pub fn of(graph: &Graph, vm: &dyn Vm, options: &Options, inst: Value) -> Option<Self> {
        let (op, args) = (graph[inst].op, &graph[inst].args);
        let is_reference_object = |class| {
            let mut ancestry = std::iter::successors(Some(vm.class(class)), |it| it.superclass.map(|it| vm.class(it)));
            ancestry.any(|it| it.name == "java/lang/ref/Reference")
        };
        let (class, length) = match op {
            // The collector must see a reference object, to clear it and put it in its queue.
            Op::New(class) if !is_reference_object(class) => (class, 0),
            Op::Box { class, .. } if options.has(Feature::EliminateAutoBox) => (class, 0),
            Op::NewArray(_) if let Op::Class(class) = graph[args[0]].op => (class, graph.as_integer(args[1])?),
            _ => return None,
        };
        (0..=MAX_ARRAY_LENGTH).contains(&length).then_some(Self {
            op,
            class,
            length: length as u16,
            origin: (Block::ENTRY, inst),
        })
    }

    pub fn is_box(self) -> bool {
        matches!(self.op, Op::Box { .. })
    }

    pub fn is_like(self, other: Self) -> bool {
        (self.op, self.class, self.length) == (other.op, other.class, other.length)
    }
}

impl Fields {
    pub fn get(&self, access: Access) -> Option<Value> {
        self.values.iter().find(|it| it.0.offset == access.offset).map(|it| it.1)
    }

    pub fn set(&mut self, access: Access, value: Value) {
        self.values.retain(|it| it.0.offset != access.offset);
        // Nothing can watch an object that does not exist yet.
        let order = if access.order == Order::Final { Order::Final } else { Order::Plain };
        self.values.push((Access { order, ..access }, value));
    }
}

impl Path {
    pub fn get(&self, name: Value) -> Option<&Object> {
        self.objects.iter().rev().find(|it| it.0 == name).map(|it| &it.1)
    }

    pub fn set(&mut self, name: Value, object: Object) {
        match self.objects.iter_mut().find(|it| it.0 == name) {
            Some(entry) => entry.1 = object,
            None => self.objects.push((name, object)),
        }
    }

    /// `None` unless the value is a name whose object is virtual here.
    pub fn fields(&self, name: Value) -> Option<&Fields> {
        if let Some(Object::Virtual(fields)) = self.get(name) { Some(fields) } else { None }
    }

    pub fn fields_mut(&mut self, name: Value) -> &mut Fields {
        match self.objects.iter_mut().find(|it| it.0 == name) {
            Some((_, Object::Virtual(fields))) => fields,
            _ => unreachable!("the object is not virtual"),
        }
    }

    /// The real object for a name that has one. Any other value stays as it is.
    pub fn current(&self, value: Value) -> Value {
        if let Some(&Object::Real(real)) = self.get(value) { real } else { value }
    }
}

impl Analysis<'_> {
    pub(super) fn is_name(&self, value: Value) -> bool {
        self.graph[value].op == Op::Virtual
    }

    /// Makes an allocation or a phi stand for a virtual object.
    pub(super) fn give_name(&mut self, value: Value, shape: Shape) {
        let inst = &mut self.graph[value];
        (inst.op, inst.state) = (Op::Virtual, None);
        inst.args.clear();
        self.shapes.insert(value, shape);
        self.tracked.push(value);
    }

    /// The virtual objects that can be reached from `value` and are not yet `found`, each after those that it holds.
    fn reachable(&self, block: Block, value: Value, entered: &mut Vec<Value>, found: &mut Vec<Value>) {
        if self.is_name(value)
            && !entered.contains(&value)
            && let Some(fields) = self.paths[block].fields(value)
        {
            entered.push(value);
            fields.values.iter().for_each(|field| self.reachable(block, field.1, entered, found));
            found.push(value);
        }
    }

    /// The value as a real one. A virtual object is allocated here, with all that it holds.
    pub(super) fn make_real(&mut self, block: Block, value: Value) -> Value {
        if !self.is_name(value) {
            return value;
        }
        let mut names = Vec::new();
        self.reachable(block, value, &mut Vec::new(), &mut names);
        let state = self.paths[block].checkpoint.filter(|_| !names.is_empty()).map(|state| self.describe(block, state));
        // The stores that close a cycle.
        let mut waiting = Vec::new();
        for name in names {
            let (shape, fields) = (self.shapes[&name], self.paths[block].fields_mut(name).clone());
            if state.is_none() {
                self.refuse(shape.origin);
            }
            let args = match shape.op {
                Op::NewArray(_) => vec![self.graph.class(shape.class), self.graph.int(shape.length.into())],
                Op::Box { .. } => vec![fields.values[0].1],
                _ => Vec::new(),
            };
            let new = self.add(block, shape.op, &args, Type::exactly(shape.class), state);
            self.graph.note_escape([name, new, value], block, self.user);
            for &(access, value) in fields.values.iter().filter(|_| !shape.is_box()) {
                match self.paths[block].fields(value) {
                    Some(_) => waiting.push((new, access, value)),
                    None => self.initialize(block, new, access, value),
                }
            }
            if fields.locks > 0 {
                self.add(block, Op::LockNew(fields.locks), &[new], Type::VOID, None);
            }
            let real = fields.mix.map_or(new, |mix| {
                *self.gains.entry(mix.origin).or_default() -= 1.25 * self.graph.blocks[block].frequency;
                let (zero, ty) = (self.graph.int(0), Type { low: 0, ..Type::exactly(shape.class) });
                self.add(block, Op::Select(Test::Equal), &[mix.is_virtual, zero, mix.existing, new], ty, None)
            });
            self.paths[block].set(name, Object::Real(real));
        }
        waiting.into_iter().for_each(|(object, access, value)| self.initialize(block, object, access, value));
        self.paths[block].current(value)
    }

    fn initialize(&mut self, block: Block, object: Value, access: Access, value: Value) {
        let value = self.paths[block].current(value);
        if self.graph.is_zero(value) {
            return;
        }
        if access.place == Place::Element {
            let index = self.graph.int((access.offset as i32 - object::ARRAY_ELEMENTS) >> access.storage.shift());
            self.add(block, Op::Store(Access::element(access.storage)), &[object, index, value], Type::VOID, None);
        } else {
            self.add(block, Op::Store(access), &[object, value], Type::VOID, None);
        }
    }

    /// A state with this path's objects: the real ones by value, and the virtual ones described.
    pub(super) fn describe(&mut self, block: Block, state: StateId) -> StateId {
        if self.paths[block].objects.is_empty() {
            return state;
        }
        let (mut entered, mut names) = (Vec::new(), Vec::new());
        self.graph
            .state_values(state)
            .for_each(|value| self.reachable(block, self.graph.resolve(value), &mut entered, &mut names));
        let path = &self.paths[block];
        let removed = names.into_iter().flat_map(|name| Some((name, self.shapes[&name], path.fields(name)?)));
        let removed = removed.map(|(name, shape, fields)| Removed {
            name,
            class: shape.class,
            length: shape.length,
            is_cached_box: shape.is_box(),
            fields: fields
                .values
                .iter()
                .filter(|it| !self.graph.is_zero(it.1))
                .map(|it| (it.0, path.current(it.1)))
                .collect(),
            unless: fields.mix.map(|mix| [mix.is_virtual, mix.existing]),
        });
        self.version(block, state, removed.collect())
    }

    fn version(&mut self, block: Block, state: StateId, removed: Vec<Removed>) -> StateId {
        let caller = self.graph.states[state].caller.map(|caller| self.version(block, caller, Vec::new()));
        let (graph, original) = (&self.graph, &self.graph.states[state]);
        let current = |value: &Value| match graph.resolve(*value) {
            name if self.is_name(name) => self.paths[block].current(name),
            other => other,
        };
        let is_equal = |&candidate: &StateId| {
            let other = &graph.states[candidate];
            let slots = other.slots.iter().map(|&it| graph.resolve(it));
            other.caller == caller && other.removed == removed && slots.eq(original.slots.iter().map(current))
        };
        if let Some(same) = [state].into_iter().chain(self.versions[state]).find(is_equal) {
            return same;
        }
        let version = State { caller, slots: original.slots.iter().map(current).collect(), removed, ..*original };
        *self.versions[state].insert(self.graph.states.push(version))
    }
}

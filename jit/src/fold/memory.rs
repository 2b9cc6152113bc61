//! Load and store elimination: what the heap is known to hold along one path.
//!
//! Calls, locks and acquiring loads forget everything but final fields and private objects. An object
//! is private from its allocation until a reference to it is stored, passed, or given a second name.

use smallvec::SmallVec;

use super::Folder;
use crate::ir::{Access, Op, Order, Place, Type, Value};
use crate::request::Feature;
use crate::vm::Storage;

/// The most places remembered. The oldest is forgotten first.
const CAPACITY: usize = 64;

#[derive(Clone, Copy, PartialEq)]
struct Known {
    access: Access,
    object: Value,
    index: Value,
    value: Value,
}

#[derive(Clone, Copy)]
struct Private {
    object: Value,
    /// A bit for each 4 bytes that may not be zero. The last bit stands for all the rest.
    written: u64,
}

#[derive(Clone, Default)]
pub struct Memory {
    known: Vec<Known>,
    private: SmallVec<Private, 2>,
}

impl Memory {
    pub(super) fn allocate(&mut self, object: Value) {
        if self.private.len() == CAPACITY / 4 {
            self.private.remove(0);
        }
        self.private.push(Private { object, written: 0 });
    }

    pub fn is_private(&self, object: Value) -> bool {
        self.private.iter().any(|it| it.object == object)
    }

    /// Notes that the object may now be reached through another value.
    pub fn publish(&mut self, object: Value) {
        self.private.retain(|it| it.object != object);
    }

    /// Keeps what holds on the other path too.
    pub fn intersect(&mut self, other: &Self) {
        self.known.retain(|known| other.known.contains(known));
        self.private.retain_mut(|mine| {
            other.private.iter().find(|it| it.object == mine.object).map(|it| mine.written |= it.written).is_some()
        });
    }

    /// Keeps what a loop cannot change.
    pub fn enter_loop(&mut self, may_write: impl Fn(Access) -> bool) {
        self.private.clear();
        self.known.retain(|known| known.access.order == Order::Final || !may_write(known.access));
    }

    fn add(&mut self, known: Known) {
        if self.known.len() == CAPACITY {
            self.known.remove(0);
        }
        self.known.push(known);
    }
}

impl Folder<'_> {
    /// Whether two values cannot be the same object.
    pub(super) fn are_distinct(&self, a: Value, b: Value) -> bool {
        let is_new = |it: Value| matches!(self.graph[it].op, Op::New(_) | Op::NewArray(_));
        let is_constant = |it: Value| matches!(self.graph[it].op, Op::Const(_));
        let is_old = |it: Value| is_constant(it) || matches!(self.graph[it].op, Op::Parameter(_) | Op::OsrSlot(_));
        let is_apart = |a, b| self.memory.is_private(a) || (is_new(a) && (is_new(b) || is_old(b)));
        a != b && (is_apart(a, b) || is_apart(b, a) || (is_constant(a) && is_constant(b)))
    }

    fn indices_differ(&self, a: Value, b: Value) -> bool {
        let split = |it| self.with_constant(it, crate::ir::Binary::Add).unwrap_or((it, 0));
        let (a_type, b_type) = (self.type_of(a), self.type_of(b));
        a != b
            && (split(a).0 == split(b).0 && split(a).1 != split(b).1
                || a_type.high < b_type.low
                || b_type.high < a_type.low)
    }

    /// The bits of [`Private::written`] that an access may touch.
    fn touched(&self, access: Access, index: Value) -> u64 {
        let index = if access.place == Place::Element { self.graph.as_integer(index) } else { Some(0) };
        let offset = index.map(|index| i64::from(access.offset) + (index << access.storage.shift()));
        offset.map_or(u64::MAX, |offset| 1 << (offset / 4).clamp(0, 63))
    }

    /// Forgets what an instruction may change, other than the place that a simple store names.
    pub(super) fn note_effects(&mut self, op: Op, args: &[Value]) {
        let leaked = match op {
            Op::Store(access) if access.is_simple() => &args[args.len() - 1..],
            Op::Select(_)
            | Op::Store(_)
            | Op::Atomic(..)
            | Op::Call
            | Op::Runtime(_)
            | Op::Leaf(_)
            | Op::SetThreadSlot(_)
            | Op::VectorLoop(_) => args,
            _ => &[],
        };
        leaked.iter().for_each(|&object| self.memory.publish(object));
        if let Op::Store(access) = op
            && access.order == Order::Ordered
        {
            self.memory.known.retain(|known| !known.access.is_same_place(access));
        }
        if !op.clobbers_memory() || self.memory.known.is_empty() {
            return;
        }
        // A constructor, or `Unsafe`, may be what sets an object's final fields.
        let unfinished = match (op, args.first().map(|&first| self.graph[first].op)) {
            (Op::Call, Some(Op::Method(method))) if self.vm.method(method).name == "<init>" => args.get(1),
            (Op::Store(_), _) => args.first(),
            _ => None,
        };
        let Memory { known, private } = &mut self.memory;
        known.retain(|known| {
            let is_final = known.access.order == Order::Final && Some(&known.object) != unfinished;
            let is_out_of_reach = matches!(op, Op::Leaf(_) | Op::VectorLoop(_)) && known.access.place != Place::Element;
            is_final || is_out_of_reach || private.iter().any(|it| it.object == known.object)
        });
    }

    fn known_value(
        &mut self,
        access: Access,
        object: Value,
        index: Value,
        fits: impl Fn(&Self, Value) -> bool,
    ) -> Option<Value> {
        if !access.is_simple() || !self.options.has(Feature::EliminateLoads) {
            return None;
        }
        let is_match = |it: &&Known| (it.object, it.index) == (object, index) && it.access.is_same_place(access);
        if let Some(known) = self.memory.known.iter().filter(is_match).find(|known| fits(self, known.value)) {
            self.graph.applied.insert(Feature::EliminateLoads);
            return Some(known.value);
        }
        let private = self.memory.private.iter().find(|it| it.object == object)?;
        (private.written & self.touched(access, index) == 0).then(|| self.graph.zero(access.storage.kind()))
    }

    pub fn load(&mut self, access: Access, place: &[Value], ty: Type) -> Value {
        let (object, index) = (place[0], place.get(1).copied().unwrap_or_default());
        // An element may owe its class to a test of its array. Code that is moved looks only for tests of the element.
        let needed =
            ty.class.filter(|&class| access.place == Place::Element && self.vm.class(class).superclass.is_some());
        let fits = |this: &Self, value| {
            let known = this.type_of(value);
            needed.is_none_or(|needed| known.is_null() || known.class.is_some_and(|it| this.vm.is_subtype(it, needed)))
        };
        if let Some(value) =
            self.known_value(access, object, index, fits).or_else(|| self.stable_element(access, object, index))
        {
            return value;
        }
        if matches!(self.graph[object].op, Op::Box { field, .. } if field.is_same_place(access)) {
            return self.graph[object].args[0];
        }
        let value = self.emit(Op::Load(access), place, ty, None);
        if access.is_simple() {
            self.memory.add(Known { access, object, index, value });
        }
        value
    }

    fn stable_element(&mut self, access: Access, array: Value, index: Value) -> Option<Value> {
        let dimensions =
            self.graph[array].ty.stable_dimensions.checked_sub(1).filter(|_| access.place == Place::Element)?;
        let (array, index) = (self.as_object(array)?, self.graph.as_integer(index)? as i32);
        let element =
            (0..self.vm.array_length(array)).contains(&index).then(|| self.vm.stable_element(array, index))??;
        let value = self.constant(element);
        (self.graph.kind(value) == access.storage.kind()).then(|| self.mark_stable(value, dimensions))
    }

    /// Notes that this many dimensions of a constant array are `@Stable`.
    pub fn mark_stable(&mut self, constant: Value, dimensions: u8) -> Value {
        if self.as_object(constant).is_some() {
            let known = &mut self.graph[constant].ty.stable_dimensions;
            *known = dimensions.max(*known);
        }
        constant
    }

    /// `value` must fit the storage, unless that is an array's.
    pub fn store(&mut self, access: Access, place: &[Value], value: Value) {
        let (object, index) = (place[0], place.get(1).copied().unwrap_or_default());
        if self.known_value(access, object, index, |_, _| true) == Some(value) && self.memory.is_private(object) {
            return;
        }
        let args: SmallVec<Value, 3> = place.iter().copied().chain([value]).collect();
        self.emit(Op::Store(access), &args, Type::VOID, None);
        if !access.is_simple() {
            return;
        }
        let mut known = std::mem::take(&mut self.memory.known);
        known.retain(|it| {
            !it.access.is_same_place(access)
                || self.are_distinct(it.object, object)
                || self.indices_differ(it.index, index)
        });
        self.memory.known = known;
        let touched = self.touched(access, index);
        self.memory.private.iter_mut().filter(|it| it.object == object).for_each(|it| it.written |= touched);
        if access.storage == Storage::Reference || self.type_of(value).lies_within(Type::stored(access.storage)) {
            self.memory.add(Known { access, object, index, value });
        }
    }
}

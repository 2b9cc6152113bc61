//! Copying, cloning and indexing arrays.

use rjit_abi::layout::{class, object};

use super::{Builder, DONE, Outcome, Site, Step};
use crate::ir::{Access, Binary, Condition, Kind, Op, Test, Type, Unary, Value};
use crate::output::Leaf;
use crate::vm::{MethodId, Storage};

/// A copy of at most this many elements, if their number is constant, is made one by one.
const MAX_UNROLLED_COPY: i64 = 8;

impl Builder<'_> {
    fn require_natural(&mut self, number: Value) -> Step {
        let zero = self.folder.graph.zero(self.folder.graph.kind(number));
        self.require(Condition::new(Test::Less, number, zero).negated())
    }

    pub(super) fn check_index(&mut self, index: Value, length: Value) -> Step {
        self.require_natural(length)?;
        self.require(Condition::new(Test::Below, index, length))
    }

    /// `count` times the size of an element, as a `long`.
    fn bytes(&mut self, count: Value, storage: Storage) -> Value {
        let wide = self.folder.unary(Unary::Convert(Kind::Long), count);
        self.folder.binary_with(Binary::Shl, wide, storage.shift().into())
    }

    pub(super) fn element_offset(&mut self, index: Value, storage: Storage) -> Value {
        let bytes = self.bytes(index, storage);
        self.folder.binary_with(Binary::Add, bytes, object::ARRAY_ELEMENTS.into())
    }

    /// Each side is an array and an index. Everything has been checked.
    fn copy_elements(&mut self, storage: Storage, from: [Value; 2], to: [Value; 2], count: Value) {
        self.prepare_for_escape();
        // Stores into a new array need no barrier, and may let escape analysis remove it.
        let needs_barriers = storage == Storage::Reference && !self.folder.memory.is_private(to[0]);
        let unrolled = if needs_barriers { MAX_UNROLLED_COPY / 2 } else { MAX_UNROLLED_COPY };
        if let Some(count) = self.folder.graph.as_integer(count).filter(|&count| count <= unrolled) {
            let access = Access::element(storage);
            // An element that is later read from the copy owes its class to the tests of these arrays, so it says so.
            let classes =
                [from[0], to[0]].map(|array| self.folder.component(array).filter(|_| storage == Storage::Reference));
            let narrowest = classes
                .into_iter()
                .flatten()
                .map(|it| it.1)
                .reduce(|a, b| if self.vm.is_subtype(a, b) { a } else { b });
            let ty = narrowest.map_or(Type::stored(access.storage), |class| Type::declared(self.vm, class));
            let place = |this: &mut Self, side: [Value; 2], step| {
                [side[0], this.folder.binary_with(Binary::Add, side[1], step)]
            };
            let load = |step| {
                let place = place(self, from, step);
                self.folder.load(access, &place, ty)
            };
            for (element, step) in (0..count).map(load).collect::<Vec<_>>().into_iter().zip(0..) {
                let place = place(self, to, step);
                self.folder.store(access, &place, element);
            }
            self.checkpoint = None;
            return;
        }
        let (leaf, unit) = if storage == Storage::Reference {
            (Leaf::CopyReferences, Storage::Byte)
        } else {
            (Leaf::CopyBytes, storage)
        };
        let args = [
            to[0],
            self.element_offset(to[1], storage),
            from[0],
            self.element_offset(from[1], storage),
            self.bytes(count, unit),
        ];
        self.emit(Op::Leaf(leaf), &args, Type::VOID);
    }

    pub(super) fn copy_array(&mut self, site: &mut Site, method: MethodId, args: &[Value]) -> Outcome {
        let &[from, from_index, to, to_index, count] = args else { return Ok(None) };
        let Some((storage, _)) = self.folder.component(to).or(self.folder.component(from)) else { return Ok(None) };
        self.require_non_null(from)?;
        self.require_non_null(to)?;
        let is_covariant = storage == Storage::Reference && self.folder.component(to).is_some();
        let (from_class, to_class) = (self.folder.class_of(from), self.folder.class_of(to));
        let fits = Condition::new(if is_covariant { Test::Subtype } else { Test::Equal }, from_class, to_class);
        if storage == Storage::Reference {
            // Otherwise each element must be checked.
            let target = self.folder.method(method);
            self.branch_off(fits.negated(), 0.02, |this| this.call(site, target, args))?;
        } else {
            self.require(fits)?;
        }
        [from_index, to_index, count].into_iter().try_for_each(|number| self.require_natural(number))?;
        for (array, index) in [(from, from_index), (to, to_index)] {
            let length = self.folder.array_length(array);
            let room = self.folder.binary(Binary::Sub, length, index);
            self.require(Condition::new(Test::Less, room, count).negated())?;
        }
        self.copy_elements(storage, [from, from_index], [to, to_index], count);
        DONE
    }

    pub(super) fn clone_array(&mut self, array: Value, storage: Storage) -> Outcome {
        let (class, length, zero) =
            (self.folder.class_of(array), self.folder.array_length(array), self.folder.graph.int(0));
        let ty = Type { stable_dimensions: 0, ..self.folder.type_of(array) };
        let copy = self.allocate(Op::NewArray(Access::element(storage).storage), &[class, length], ty);
        self.copy_elements(storage, [array, zero], [copy, zero], length);
        Ok(Some(copy))
    }

    pub(super) fn reflective_array(&mut self, component: Value, length: Value) -> Outcome {
        self.require_non_null(component)?;
        self.require_natural(length)?;
        let component = self.mirrored(component);
        if let Op::Class(component) = self.folder.graph[component].op {
            let class = self.vm.array_class(component).filter(|_| self.vm.class(component).name != "void");
            return class.map(|class| self.new_array(class, length)).transpose();
        }
        let Some(objects) = self.vm.find_class(None, b"[Ljava/lang/Object;") else { return Ok(None) };
        let traits = self.folder.pure(Op::Metadata(class::TRAITS, Storage::Byte), &[component], Type::INT);
        let (primitive, zero) =
            (self.folder.binary_with(Binary::And, traits, class::IS_PRIMITIVE.into()), self.folder.graph.int(0));
        self.require(Condition::new(Test::Equal, primitive, zero))?;
        let class = self.folder.metadata(component, class::ARRAY_CLASS);
        self.require(Condition::new(Test::Equal, class, zero).negated())?;
        Ok(Some(self.allocate(
            Op::NewArray(Storage::Reference),
            &[class, length],
            Type::declared(self.vm, objects).non_null(),
        )))
    }

    /// `ArraysSupport.vectorizedMismatch`, whose callers check the ranges.
    pub(super) fn mismatch(&mut self, args: &[Value]) -> Value {
        self.prepare_for_escape();
        let count = self.folder.unary(Unary::Convert(Kind::Long), args[4]);
        let operands = [args[0], args[1], args[2], args[3], self.folder.binary(Binary::Shl, count, args[5])];
        let byte = self.emit(Op::Leaf(Leaf::Mismatch), &operands, Type::LONG);
        let element = self.folder.binary(Binary::Shr, byte, args[5]);
        self.folder.unary(Unary::Convert(Kind::Int), element)
    }
}

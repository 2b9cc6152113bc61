//! `Unsafe`. An access at a constant offset that names a field is an access of that field.

use smallvec::SmallVec;

use super::{Builder, DONE, Outcome};
use crate::ir::{Access, Atomic, Condition, Op, Order, Test, Type, Value};
use crate::vm::Storage;

const TYPES: [(&str, Storage); 9] = [
    ("Reference", Storage::Reference),
    ("Int", Storage::Int),
    ("Long", Storage::Long),
    ("Byte", Storage::Byte),
    ("Short", Storage::Short),
    ("Char", Storage::Char),
    ("Boolean", Storage::Boolean),
    ("Float", Storage::Float),
    ("Double", Storage::Double),
];

impl Builder<'_> {
    pub(super) fn raw_memory(&mut self, name: &str, descriptor: &[u8], args: &[Value]) -> Outcome {
        match name {
            "loadFence" | "storeFence" | "storeStoreFence" | "loadLoadFence" | "fullFence" => {
                return Ok(Some(self.emit(Op::Fence { is_full: name == "fullFence" }, &[], Type::VOID)));
            }
            "copyMemory0" => {
                self.prepare_for_escape();
                let operands = [args[3], args[4], args[1], args[2], args[5]];
                return Ok(Some(self.emit(Op::Leaf(crate::Leaf::CopyBytes), &operands, Type::VOID)));
            }
            "allocateInstance" => {
                let class = self.folder.as_object(args[1]).and_then(|mirror| self.vm.mirrored_class(mirror));
                let is_plain =
                    |&class: &_| self.vm.class(class).component.is_none() && !self.vm.class(class).is_primitive;
                let class = class.filter(|class| is_plain(class) && self.vm.is_initialized(*class));
                return class.map(|class| self.new_instance(class)).transpose();
            }
            _ if !descriptor.starts_with(b"(Ljava/lang/Object;J") => return Ok(None),
            _ => {}
        }
        let parsed = TYPES.iter().find_map(|&(word, storage)| name.split_once(word).map(|parts| (parts, storage)));
        let Some(((verb, mode), storage)) = parsed else { return Ok(None) };
        let order = match mode {
            "" | "Plain" => Order::Plain,
            "Unaligned" if args.len() == if verb == "get" { 3 } else { 4 } => Order::Plain,
            "Opaque" | "Acquire" | "Release" => Order::Ordered,
            "Volatile" => Order::Volatile,
            _ => return Ok(None),
        };
        let atomic = match verb {
            "get" | "put" => None,
            _ if !matches!(storage, Storage::Int | Storage::Long | Storage::Reference) => return Ok(None),
            "compareAndSet" | "weakCompareAndSet" | "compareAndExchange" => Some(Atomic::CompareExchange),
            "getAndSet" => Some(Atomic::Exchange),
            "getAndAdd" => Some(Atomic::Add),
            _ => return Ok(None),
        };

        self.prepare_for_escape();
        let (access, mut operands, ty) = self.raw_place(storage, order, args[1], args[2]);
        if let Some(atomic) = atomic {
            operands.extend(&args[3..]);
            let old = self.emit(Op::Atomic(atomic, access), &operands, ty);
            let gives_truth = atomic == Atomic::CompareExchange && descriptor.ends_with(b"Z");
            return Ok(Some(if gives_truth {
                self.folder.truth(Condition::new(Test::Equal, old, args[3]))
            } else {
                old
            }));
        } else if verb == "put" {
            let value = self.folder.narrow(storage, args[3]);
            self.store(access, &operands, value);
            return DONE;
        }
        let value = self.folder.load(access, &operands, ty);
        if access.storage == storage {
            // It may be the referent of a `Reference`.
            if storage == Storage::Reference && !access.is_simple() && self.request.options.snapshot_barrier {
                self.emit(Op::KeepAlive, &[value], Type::VOID);
            }
            return Ok(Some(value));
        }
        let is_false = Condition::new(Test::Equal, value, self.folder.graph.int(0));
        Ok(Some(self.folder.truth(is_false.negated())))
    }

    /// The access, the operands that locate it, and the type of what lies there.
    fn raw_place(
        &mut self,
        storage: Storage,
        order: Order,
        base: Value,
        offset: Value,
    ) -> (Access, SmallVec<Value, 4>, Type) {
        let (base_type, constant) = (self.folder.type_of(base), self.folder.graph.as_integer(offset));
        let fields = base_type
            .class
            .filter(|_| constant.is_some() && base_type.is_non_null())
            .map(|it| self.vm.instance_fields(it));
        let is_named = |field: &crate::vm::Field| {
            Some(field.offset.into()) == constant && field.storage == storage && field.name != "referent"
        };
        if let Some(field) = fields.into_iter().flatten().find(is_named) {
            // `Unsafe` can store a reference of any class.
            return (
                Access { order, ..self.field_access(&field, false) },
                [base].into_iter().collect(),
                Type::stored(storage),
            );
        }
        // Any byte but zero is true.
        let storage = if storage == Storage::Boolean { Storage::Byte } else { storage };
        (Access::raw(storage, order), [base, offset].into_iter().collect(), Type::stored(storage))
    }
}

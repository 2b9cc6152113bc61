//! Questions about classes, and `Reference`.

use rjit_abi::layout::{class, object};

use super::{Builder, Outcome, Site};
use crate::ir::{Access, Binary, Condition, Kind, Op, Order, Test, Type, Value};
use crate::vm::Storage;

impl Builder<'_> {
    pub(super) fn mirror_of(&mut self, object: Value) -> Value {
        let class = self.folder.class_of(object);
        self.mirror(class)
    }

    fn mirror(&mut self, class: Value) -> Value {
        let mirrors = self.vm.find_class(None, b"java/lang/Class");
        self.folder.pure(Op::Mirror, &[class], mirrors.map_or(Type::NON_NULL, Type::exactly))
    }

    /// The class that a `java.lang.Class`, which is not null, stands for.
    pub(super) fn mirrored(&mut self, mirror: Value) -> Value {
        match self.folder.as_object(mirror).and_then(|mirror| self.vm.mirrored_class(mirror)) {
            Some(class) => self.folder.class(class),
            None if self.folder.graph[mirror].op == Op::Mirror => self.folder.graph[mirror].args[0],
            None => self.folder.metadata(mirror, object::MIRROR_CLASS),
        }
    }

    pub(super) fn class_query(&mut self, site: &mut Site, name: &str, args: &[Value]) -> Outcome {
        let trait_bit = match name {
            "isArray" => class::IS_ARRAY,
            "isInterface" => class::IS_INTERFACE,
            "isPrimitive" => class::IS_PRIMITIVE,
            "isHidden" => class::IS_HIDDEN,
            "isInstance" => {
                let (class, is_null) = (self.mirrored(args[0]), self.folder.is_null(args[1]));
                let no = self.folder.graph.int(0);
                self.branch_off(is_null, 0.01, |this| this.finish_call(site, no))?;
                let sub = self.folder.class_of(args[1]);
                return self.finish_with_truth(site, Condition::new(Test::Subtype, sub, class));
            }
            "isAssignableFrom" => {
                self.require_non_null(args[1])?;
                let (sup, sub) = (self.mirrored(args[0]), self.mirrored(args[1]));
                return self.finish_with_truth(site, Condition::new(Test::Subtype, sub, sup));
            }
            "cast" => {
                let fits = Condition::new(Test::NullOrInstance, args[1], self.mirrored(args[0]));
                return self.require(fits).map(|()| Some(args[1]));
            }
            "getModifiers" => {
                let class = self.mirrored(args[0]);
                return Ok(Some(self.flags_of(class, class::MODIFIERS)));
            }
            "getSuperclass" => return self.superclass(site, args[0]),
            "getComponentType" => {
                let class = self.folder.as_object(args[0]).and_then(|mirror| self.vm.mirrored_class(mirror));
                let component = class.and_then(|class| self.vm.class(class).component);
                return Ok(component.map(|(_, class)| self.folder.object(self.vm.mirror(class))));
            }
            _ => return Ok(None),
        };
        let class = self.mirrored(args[0]);
        if let (Op::Class(class), false) = (self.folder.graph[class].op, trait_bit == class::IS_HIDDEN) {
            let info = self.vm.class(class);
            let truths = [
                (class::IS_ARRAY, info.component.is_some()),
                (class::IS_INTERFACE, info.is_interface),
                (class::IS_PRIMITIVE, info.is_primitive),
            ];
            return Ok(Some(self.folder.graph.int(truths.contains(&(trait_bit, true)).into())));
        }
        let traits = self.folder.pure(Op::Metadata(class::TRAITS, Storage::Byte), &[class], Type::INT);
        let bit = self.folder.binary_with(Binary::And, traits, trait_bit.into());
        let is_clear = Condition::new(Test::Equal, bit, self.folder.graph.int(0));
        Ok(Some(self.folder.truth(is_clear.negated())))
    }

    fn superclass(&mut self, site: &mut Site, mirror: Value) -> Outcome {
        let (class, null) = (self.mirrored(mirror), self.folder.graph.zero(Kind::Reference));
        if let Op::Class(class) = self.folder.graph[class].op {
            let info = self.vm.class(class);
            let superclass = info.superclass.filter(|_| !info.is_interface);
            return Ok(Some(superclass.map_or(null, |superclass| self.folder.object(self.vm.mirror(superclass)))));
        }
        let superclass = self.folder.metadata(class, class::SUPERCLASS_OR_SELF);
        self.branch_off(Condition::new(Test::Equal, superclass, class), 0.2, |this| this.finish_call(site, null))?;
        Ok(Some(self.mirror(superclass)))
    }

    fn flags_of(&mut self, class: Value, offset: i32) -> Value {
        self.folder.pure(Op::Metadata(offset, Storage::Char), &[class], Type::stored(Storage::Char))
    }

    /// `Reflection.getClassAccessFlags`, which for an array class gives its element's.
    pub(super) fn access_flags(&mut self, mirror: Value) -> Outcome {
        self.require_non_null(mirror)?;
        let class = self.mirrored(mirror);
        let (component, zero) = (self.folder.metadata(class, class::COMPONENT), self.folder.graph.int(0));
        self.require(Condition::new(Test::Equal, component, zero))?;
        Ok(Some(self.flags_of(class, class::ACCESS)))
    }

    fn finish_with_truth(&mut self, site: &mut Site, condition: Condition) -> Outcome {
        let [yes, no] = [1, 0].map(|truth| self.folder.graph.int(truth));
        self.branch_off(condition, 0.8, |this| this.finish_call(site, yes)).map(|()| Some(no))
    }

    /// Known where the method that asks is inlined into one that counts as a caller.
    pub(super) fn caller_class(&mut self) -> Option<Value> {
        let caller = self.callers.iter().rev().find(|scope| !scope.info.is_reflection_frame)?;
        self.scope.info.is_caller_sensitive.then(|| self.vm.mirror(caller.info.holder)).map(|it| self.folder.object(it))
    }

    pub(super) fn refers_to(&mut self, args: &[Value]) -> Outcome {
        let Some(field) = referent_field(self.vm) else { return Ok(None) };
        let access = Access { order: Order::Ordered, ..self.field_access(&field, false) };
        self.prepare_for_escape();
        let referent = self.folder.load(access, &args[..1], Type::of(Kind::Reference));
        Ok(Some(self.folder.truth(Condition::new(Test::Equal, referent, args[1]))))
    }

    pub(super) fn referent(&mut self, reference: Value) -> Option<Value> {
        let field = referent_field(self.vm)?;
        self.prepare_for_escape();
        Some(self.read_field(Some(reference), &field))
    }
}

fn referent_field(vm: &dyn crate::Vm) -> Option<crate::vm::Field<'_>> {
    let fields = vm.instance_fields(vm.find_class(None, b"java/lang/ref/Reference")?);
    fields.into_iter().find(|field| field.name == "referent")
}

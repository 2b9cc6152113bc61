//! Cloning an object whose class is known.

use super::{Builder, Outcome};
use crate::ir::{Access, Order, Type, Value};
use crate::request::Feature;

const MAX_FIELDS: usize = 24;

impl Builder<'_> {
    pub(super) fn clone_instance(&mut self, original: Value) -> Outcome {
        let (vm, ty) = (self.vm, self.folder.type_of(original));
        let declared = ty.class.filter(|&class| vm.class(class).superclass.is_some() && self.has(Feature::UseCHA));
        let Some(class) = ty.exact_class().or_else(|| vm.sole_concrete_subtype(declared?)) else { return Ok(None) };
        let is_a = |name: &[u8]| vm.find_class(None, name).map(|sup| vm.is_subtype(class, sup));
        let is_plain = is_a(b"java/lang/Cloneable") == Some(true)
            && is_a(b"java/lang/ref/Reference") == Some(false)
            && !vm.class(class).is_finalizable
            && vm.is_initialized(class);
        let Some(fields) = is_plain.then(|| vm.instance_fields(class)).filter(|it| it.len() <= MAX_FIELDS) else {
            return Ok(None);
        };
        let copy = self.new_instance(class)?;
        for field in &fields {
            // The JDK gives some copies other final values, by reflection.
            let access = Access { order: Order::Plain, ..self.field_access(field, false) };
            let value = self.folder.load(access, &[original], Type::described(vm, field.holder, field.descriptor));
            self.store(access, &[copy], value);
        }
        Ok(Some(copy))
    }
}

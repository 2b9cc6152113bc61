//! Call sites and method handles that are constants.

use super::Builder;
use crate::ir::Value;
use crate::vm::{ClassId, Constant};

impl Builder<'_> {
    fn named_constant(&self, holder: ClassId, object: Value, name: &str) -> Option<Constant> {
        let field = self.vm.instance_fields(holder).into_iter().find(|field| field.name == name)?;
        self.vm.field_constant(self.folder.as_object(object)?, &field)
    }

    /// The read need not be volatile: whoever changes the target invalidates this code before going on.
    pub(super) fn constant_target(&mut self, call_sites: ClassId, site: Value) -> Option<Value> {
        self.named_constant(call_sites, site, "target").map(|target| self.folder.constant(target))
    }

    /// A handle that was made while its class was initializing checks that class until its first call replaces its
    /// form. Code that folded the old form would go on replacing it.
    pub(super) fn skip_initialization(&mut self, handles: ClassId, handle: Value) -> Option<Value> {
        let Constant::Object(member) = self.named_constant(handles, handle, "member")? else { return None };
        let holder = self.vm.method(self.vm.member_target(member)?.method).holder;
        self.vm.is_initialized(holder).then_some(Value::NONE)
    }
}

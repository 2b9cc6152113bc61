//! Resolving what `ldc` loads and what bootstrap methods are given.

use rjit_classfile::{Constant, DynamicRef, JavaType, MethodDescriptor, ReferenceKind, Tag};
use rjit_heap::Root;

use super::pool::Key;
use crate::release::{self, Trait};
use crate::thread::Nesting;
use crate::{Class, Handle, JResult, Thread, Thrown, Value, errors, known, known_methods};

known_methods! {
    FIND_TYPE = "java/lang/invoke/MethodHandleNatives" "findMethodHandleType"
        "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
    LINK_HANDLE = "java/lang/invoke/MethodHandleNatives" "linkMethodHandleConstant"
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
}

thread_local! {
    /// The dynamic constants whose arguments this thread is resolving.
    static RESOLVING: Nesting<(u32, u16)> = const { Nesting::empty() };
}

impl Class {
    /// The root of a string, class, method type, method handle or dynamic constant, once it is resolved.
    /// A dynamic constant's may hold null, and holds a box if its type is primitive.
    pub fn resolved_constant(&self, index: u16) -> Option<Root> {
        match self.pool().tag(index)? {
            Tag::Class => self.resolved_class(index).map(Class::mirror_root),
            Tag::String | Tag::MethodType | Tag::MethodHandle | Tag::Dynamic => {
                self.resolved.get(Key::Entry(index)).map(Root::from_address)
            }
            _ => None,
        }
    }

    pub fn resolve_constant(&'static self, thread: &mut Thread, index: u16) -> JResult<Root> {
        if self.pool().tag(index) == Some(Tag::Class) {
            return self.resolve_class(thread, index).map(Class::mirror_root);
        }
        let address = self.resolve_once(thread, Key::Entry(index), |thread| {
            let object = match self.pool().get(index) {
                Some(Constant::String(text)) => Some(thread.intern_utf8(text)?),
                Some(Constant::MethodType(descriptor)) => Some(self.method_type(thread, descriptor)?),
                Some(Constant::MethodHandle(kind, member)) => self.method_handle(thread, kind, member)?,
                Some(Constant::Dynamic(dynamic)) => self.dynamic_constant(thread, index, &dynamic)?,
                _ => panic!("entry {index} of {self} is no object constant"),
            };
            static NULL: std::sync::OnceLock<Root> = std::sync::OnceLock::new();
            let null = || *NULL.get_or_init(|| Root::new(0, rjit_heap::RootKind::Strong));
            Ok(object.map_or_else(null, |object| self.retain(object.get(thread))).address())
        })?;
        Ok(Root::from_address(address))
    }

    /// The `MethodType` of a descriptor in this class.
    pub fn method_type(&'static self, thread: &mut Thread, descriptor: &[u8]) -> JResult<Handle> {
        let signature = MethodDescriptor::new(descriptor);
        let result = self.mirror_of_type(thread, signature.result())?;
        let class_class = known::CLASS.load(thread)?;
        let parameters: Vec<_> = signature.parameters().collect();
        let parameters = thread
            .new_array_from(class_class, parameters, |thread, text| self.mirror_of_type(thread, text).map(Some))?;
        Ok(FIND_TYPE.call(thread, &[result.into(), parameters.into()])?.object().expect("a method type is made"))
    }

    fn mirror_of_type(&'static self, thread: &mut Thread, descriptor: &[u8]) -> JResult<Handle> {
        let class = self.loader().resolve_type(thread, descriptor)?;
        self.identity().check_class_access(thread, class)?;
        Ok(thread.handle(class.mirror(thread)))
    }

    fn method_handle(&'static self, thread: &mut Thread, kind: ReferenceKind, index: u16) -> JResult<Option<Handle>> {
        let member = self.pool().member(index).expect("a method handle names a member");
        let holder = self.resolve_class(thread, member.class_index)?;
        // A missing member is reported before a missing class in its type.
        let member_type = if member.descriptor.starts_with(b"(") {
            holder.look_up_method(thread, member.name, member.descriptor, member.is_interface)?;
            self.method_type(thread, member.descriptor)?
        } else if holder.find_field(member.name, member.descriptor).is_none() {
            return Err(thread.throw(&crate::errors::NO_SUCH_FIELD, rjit_classfile::mutf8::to_str(member.name)));
        } else {
            self.mirror_of_type(thread, member.descriptor)?
        };
        let name = thread.intern_utf8(member.name)?;
        let [caller, holder] = [self.identity(), holder].map(|class| thread.handle(class.mirror(thread)).into());
        LINK_HANDLE
            .call(thread, &[caller, (kind as i32).into(), holder, name.into(), member_type.into()])
            .map(Value::object)
    }

    fn dynamic_constant(
        &'static self,
        thread: &mut Thread,
        index: u16,
        dynamic: &DynamicRef,
    ) -> JResult<Option<Handle>> {
        let key = (self.address(), index);
        if RESOLVING.with(|resolving| resolving.inspect(|keys| keys.contains(&key))) {
            return Err(thread.throw_stack_overflow());
        }
        thread.check_stack()?;
        let arguments =
            RESOLVING.with(|resolving| resolving.within(key, || self.bootstrap_arguments(thread, index, dynamic)));
        let value = arguments.and_then(|arguments| release::constant_linker().call(thread, &arguments));
        value.map(Value::object).map_err(|thrown| wrap_bootstrap_failure(thread, thrown))
    }

    /// What both `linkCallSite` and `linkDynamicConstant` start with: the caller, the index, the bootstrap
    /// method, the name, the type and the static arguments.
    pub(super) fn bootstrap_arguments(
        &'static self,
        thread: &mut Thread,
        index: u16,
        dynamic: &DynamicRef,
    ) -> JResult<Vec<Value>> {
        let bootstrap = self.bootstrap_method(dynamic.bootstrap).expect("a checked class has its bootstrap methods");
        let handle = self.boxed_constant(thread, bootstrap.handle)?;
        let name = thread.intern_utf8(dynamic.name)?;
        let dynamic_type = match dynamic.descriptor.starts_with(b"(") {
            true => self.method_type(thread, dynamic.descriptor)?,
            false => self.mirror_of_type(thread, dynamic.descriptor)?,
        };
        let object = known::OBJECT.load(thread)?;
        let arguments =
            thread.new_array_from(object, bootstrap.arguments, |thread, index| self.boxed_constant(thread, index))?;
        let arguments = (!bootstrap.arguments.is_empty()).then_some(arguments);
        let caller = thread.handle(self.identity().mirror(thread));
        let index = (!Trait::UnindexedLinking.holds()).then_some(i32::from(index).into());
        let rest = [handle.into(), name.into(), dynamic_type.into(), arguments.into()];
        Ok([caller.into()].into_iter().chain(index).chain(rest).collect())
    }

    fn boxed_constant(&'static self, thread: &mut Thread, index: u16) -> JResult<Option<Handle>> {
        match self.pool().get(index) {
            Some(Constant::Integer(value)) => thread.box_value(JavaType::Int, value.into()),
            Some(Constant::Long(value)) => thread.box_value(JavaType::Long, value.into()),
            Some(Constant::Float(value)) => thread.box_value(JavaType::Float, value.into()),
            Some(Constant::Double(value)) => thread.box_value(JavaType::Double, value.into()),
            _ => {
                let root = self.resolve_constant(thread, index)?;
                Ok(thread.rooted(root).map(|object| thread.handle(object)))
            }
        }
    }
}

/// Linking may throw only errors.
pub(super) fn wrap_bootstrap_failure(thread: &mut Thread, thrown: Thrown) -> Thrown {
    if thread.is_throwing(&errors::ERROR) {
        return thrown;
    }
    let cause = thread.take_exception();
    thread.throw_caused(&errors::BOOTSTRAP_METHOD, "bootstrap method initialization exception", cause)
}

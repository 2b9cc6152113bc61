//! Linking `invokedynamic` and the signature-polymorphic methods, with `java.lang.invoke`.
//!
//! The class library turns both into a static *adapter* and an *appendix* for it. Adapters end in the
//! [`Linker`] methods, which call what a method handle or a `MemberName` names.

use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_classfile::{Bci, JavaType, MemberRef, MethodDescriptor, ReferenceKind, access};

use super::pool::{Key, Linked};
use super::resolve::Call;
use crate::class::{Linker, Special};
use crate::known::{KnownMethod, Reference};
use crate::{Class, JResult, Method, Obj, Thread, Value, known, known_fields, known_methods, metadata};

known_fields! {
    VM_TARGET: u32 = "java/lang/invoke/MemberName" "vmtarget";
    VM_INDEX: u32 = "java/lang/invoke/MemberName" "vmindex";
    FORM: Reference = "java/lang/invoke/MethodHandle" "form";
    VM_ENTRY: Reference = "java/lang/invoke/LambdaForm" "vmentry";
    DOWNCALL: u64 = "jdk/internal/foreign/abi/NativeEntryPoint" "downcallStubAddress";
}

known_methods! {
    LINK_METHOD = "java/lang/invoke/MethodHandleNatives" "linkMethod"
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
}

const LINKERS: [(&[u8], Linker); 6] = [
    (b"invokeBasic", Linker::InvokeBasic),
    (b"linkToStatic", Linker::Static),
    (b"linkToSpecial", Linker::Special),
    (b"linkToVirtual", Linker::Virtual),
    (b"linkToInterface", Linker::Interface),
    (b"linkToNative", Linker::Native),
];

/// Makes a `MemberName` stand for a method. Its `clazz` must be the method's class, which that keeps loaded.
pub fn bind_member(member: Obj<'_>, method: &'static Method) {
    member.set(&VM_TARGET, method.address());
    member.set(&VM_INDEX, method.table_index());
}

/// The method that a `MemberName` stands for.
#[inline]
pub fn member_target(member: Obj<'_>) -> Option<&'static Method> {
    // SAFETY: only `bind_member` writes the field.
    Some(member.get(&VM_TARGET)).filter(|&address| address != 0).map(|address| unsafe { metadata::at(address) })
}

/// The method that `invokeBasic` calls for a method handle.
#[inline]
pub fn handle_target(handle: Obj<'_>) -> Option<&'static Method> {
    member_target(handle.reference(&FORM)?.reference(&VM_ENTRY)?)
}

/// The method that `linkToNative` calls for a `NativeEntryPoint`.
#[inline]
pub(crate) fn downcall_target(entry_point: Obj<'_>) -> &'static Method {
    // SAFETY: the library stores what `makeDowncallStub` gave it, which is from `new_downcall_method`.
    unsafe { metadata::at(entry_point.get(&DOWNCALL) as u32) }
}

/// A hidden static native method that lasts for ever. The caller binds it.
pub fn new_downcall_method(
    thread: &mut Thread,
    parameters: impl Iterator<Item = JavaType>,
    result: JavaType,
) -> JResult<&'static Method> {
    crate::known_classes!(HANDLE = "java/lang/invoke/MethodHandle";);
    let declared = HANDLE.load(thread)?.polymorphic_method(b"linkToNative").expect("the library has foreign calls");
    Ok(declared.stand_in(Special::Downcall, Some(erased_descriptor(parameters, result).leak())))
}

fn erased_descriptor(parameters: impl Iterator<Item = JavaType>, result: JavaType) -> Vec<u8> {
    let erase = |java_type: JavaType| match java_type {
        JavaType::Reference => b"Ljava/lang/Object;".to_vec(),
        _ => vec![java_type.letter()],
    };
    [b"(", &parameters.flat_map(erase).collect::<Vec<_>>()[..], b")", &erase(result)].concat()
}

/// The form of a linker for one descriptor, or `None` if `declared` needs an adapter instead.
pub(super) fn linker_for(declared: &'static Method, descriptor: &[u8]) -> Option<&'static Method> {
    type Forms = HashMap<(u32, Vec<u8>), &'static Method>;
    static FORMS: Mutex<Option<Forms>> = Mutex::new(None);
    let linker = LINKERS.iter().find(|row| row.0 == declared.name())?.1;
    let signature = MethodDescriptor::new(descriptor);
    let erased = erased_descriptor(signature.parameter_types(), signature.return_type());
    let mut forms = FORMS.lock();
    let form = forms.get_or_insert_default().entry((declared.address(), erased));
    Some(*form.or_insert_with_key(|key| declared.stand_in(Special::Linker(linker), Some(key.1.clone().leak()))))
}

impl Class {
    pub fn has_polymorphic_methods(&self) -> bool {
        self.is_boot_class("java/lang/invoke/MethodHandle") || self.is_boot_class("java/lang/invoke/VarHandle")
    }

    /// The signature-polymorphic method of this name, if this class declares one.
    pub fn polymorphic_method(&self, name: &[u8]) -> Option<&'static Method> {
        let is_polymorphic =
            |method: &&Method| method.is_native() && method.is(access::VARARGS) && method.name() == name;
        self.has_polymorphic_methods().then(|| self.methods().iter().find(is_polymorphic))?
    }

    pub(super) fn link_adapter(
        &'static self,
        thread: &mut Thread,
        named: &'static Class,
        member: &MemberRef,
    ) -> JResult<Linked> {
        let (name, method_type) = (thread.intern_utf8(member.name)?, self.method_type(thread, member.descriptor)?);
        let [caller, holder] = [self, named].map(|class| thread.handle(class.mirror(thread)).into());
        let arguments =
            vec![caller, (ReferenceKind::InvokeVirtual as i32).into(), holder, name.into(), method_type.into()];
        self.ask_for_adapter(thread, &LINK_METHOD, arguments, named)
    }

    fn ask_for_adapter(
        &self,
        thread: &mut Thread,
        linker: &KnownMethod,
        mut arguments: Vec<Value>,
        named_class: &'static Class,
    ) -> JResult<Linked> {
        let object = known::OBJECT.load(thread)?;
        let appendix = thread.new_array_of(object, 1)?;
        arguments.push(appendix.into());
        let member = linker.call(thread, &arguments)?.object();
        let method =
            member.and_then(|member| member_target(member.get(thread))).expect("linking gives a resolved method");
        let appendix = appendix.get(thread).references().get(0).map(|appendix| thread.handle(appendix));
        self.adopt_adapter(thread, method, appendix, named_class)
    }

    fn adopt_adapter(
        &self,
        thread: &mut Thread,
        method: &'static Method,
        appendix: Option<crate::Handle>,
        named_class: &'static Class,
    ) -> JResult<Linked> {
        method.class().initialize(thread)?;
        self.retain_class(thread, method.class());
        Ok(Linked { method, named_class, appendix: appendix.map(|appendix| self.retain(appendix.get(thread))) })
    }
}

impl Method {
    /// Links the `invokedynamic` at `bci`, whose constant-pool index is `index`.
    pub fn resolve_call_site(&self, thread: &mut Thread, bci: Bci, index: u16) -> JResult<Call> {
        let class = self.source();
        class.resolve_once(thread, Key::CallSite(self.position(), bci), |thread| {
            let dynamic = class.pool().dynamic(index).expect("a checked instruction names a call site");
            let linked = match (!self.is_revision())
                .then(|| crate::vm().hooks().link_call_site(thread, class, &dynamic))
                .flatten()
            {
                Some((method, appendix)) => class.adopt_adapter(thread, method, appendix, class),
                None => (class.bootstrap_arguments(thread, index, &dynamic)).and_then(|arguments| {
                    self.class().ask_for_adapter(thread, crate::release::call_site_linker(), arguments, self.class())
                }),
            };
            let linked = linked.map_err(|thrown| super::constant::wrap_bootstrap_failure(thread, thrown))?;
            Ok(metadata::address_of(metadata::allocate(linked)))
        })?;
        Ok(self.resolved_call_site(bci).expect("it has just been linked"))
    }

    pub fn resolved_call_site(&self, bci: Bci) -> Option<Call> {
        // SAFETY: a call site holds a `Linked`.
        Some(Call::direct(unsafe { metadata::at(self.source().resolved.get(Key::CallSite(self.position(), bci))?) }))
    }
}

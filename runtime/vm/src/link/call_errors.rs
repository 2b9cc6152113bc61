//! The errors of a call whose receiver has no fitting method.

use rjit_classfile::{Instruction, InvokeKind, mutf8};

use crate::class::{Special, source_form};
use crate::release::Trait;
use crate::{Class, Method, Thread, Thrown, errors};

pub(super) fn conflict(class: &Class, method: &Method) -> String {
    let defaults = class.most_specific(method).into_iter().filter(|method| !method.is_abstract());
    let names =
        defaults.map(|method| format!(" {}.{}", mutf8::to_str(method.class().name()), mutf8::to_str(method.name())));
    format!("Conflicting default methods:{}", names.collect::<String>())
}

/// HotSpot words the error differently for such a class.
fn inherits_defaults(class: &'static Class) -> bool {
    let mut methods = class.all_interfaces().iter().flat_map(|interface| interface.methods());
    methods.any(|method| !method.is_abstract() && !method.is_static())
}

impl Thread {
    pub fn throw_unimplemented_interface(&mut self, receiver: &Class, interface: &Class) -> Thrown {
        let message = format_args!("Class {receiver} does not implement the requested interface {interface}");
        self.throw(&errors::INCOMPATIBLE_CLASS_CHANGE, message)
    }

    /// For a call that selected an [unusable](Method::is_unusable) method.
    pub(crate) fn throw_unusable(&mut self, receiver: &'static Class, selected: &'static Method) -> Thrown {
        match selected.special {
            Some(Special::Conflict) => self.throw(&errors::INCOMPATIBLE_CLASS_CHANGE, conflict(receiver, selected)),
            Some(_) => self.throw(&errors::ILLEGAL_ACCESS, format_args!("'{}'", selected.source_form())),
            None => {
                let frame = self.java_frames().next().filter(|frame| frame.method.code().is_some());
                let call = frame.and_then(|frame| match frame.method.instruction_at(frame.bci) {
                    Instruction::Invoke(kind, index) => Some((kind, frame.method.resolved_call(kind, index)?.method)),
                    _ => None,
                });
                let (kind, resolved) = call.filter(|(_, method)| method.name() == selected.name()).unzip();
                let is_brief = kind == Some(InvokeKind::Virtual)
                    || kind == Some(InvokeKind::Interface) && Trait::UniformAbstractErrors.holds();
                if is_brief && selected.class().is_interface() && inherits_defaults(receiver) {
                    let [class, name, descriptor] =
                        [receiver.name(), selected.name(), selected.descriptor()].map(mutf8::to_str);
                    return self.throw(
                        &errors::ABSTRACT_METHOD,
                        format_args!("Method {class}.{name}{descriptor} is abstract"),
                    );
                }
                let resolved = resolved.unwrap_or(selected);
                let mut message = format!(
                    "Receiver class {receiver} does not define or inherit an implementation of the resolved method '{}{}' of {} {}.",
                    if resolved.is_abstract() { "abstract " } else { "" },
                    source_form(None, resolved.name(), resolved.descriptor()),
                    resolved.class().kind_name(),
                    resolved.class(),
                );
                if resolved != selected {
                    message += &format!(" Selected method is 'abstract {}'.", selected.source_form());
                }
                self.throw(&errors::ABSTRACT_METHOD, message)
            }
        }
    }
}

//! `java.lang.ref`.

use rjit_vm::known::Reference;
use rjit_vm::{Handle, Thread, known_fields};

known_fields!(REFERENT: Reference = "java/lang/ref/Reference" "referent";);

pub fn get(thread: &mut Thread, reference: Handle) -> Option<Handle> {
    let referent = reference.get(thread).reference(&REFERENT)?;
    rjit_heap::keep_alive(referent.address());
    Some(thread.handle(referent))
}

pub fn refers_to(thread: &mut Thread, reference: Handle, object: Option<Handle>) -> bool {
    reference.get(thread).reference(&REFERENT) == object.map(|object| object.get(thread))
}

pub fn clear(thread: &mut Thread, reference: Handle) {
    reference.get(thread).set_reference(&REFERENT, None);
}

//! The natives of `java.lang.invoke`. The interpreter and the compiler run the signature-polymorphic methods.

pub mod member_name;

use std::sync::atomic::{Ordering::SeqCst, fence};

use rjit_vm::known::Reference;
use rjit_vm::{Handle, Thread, known_fields, vm};

use crate::convert::set_references;

known_fields!(TARGET: Reference = "java/lang/invoke/CallSite" "target";);

pub fn set_call_site_target(thread: &mut Thread, site: Handle, target: Option<Handle>) {
    fence(SeqCst);
    set_references!(thread, site, TARGET => target);
    fence(SeqCst);
    vm().tiers().inspect(|tiers| tiers.call_site_changed(thread, site));
}

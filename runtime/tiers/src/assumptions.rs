//! The facts that can stop being true, and the code that must then be invalidated.
//!
//! Invariant: code is checked, registered and installed under one lock, which linking a class and
//! changing a call site take after their change is visible. So either the check sees the change, or the
//! change finds the code.

use hashbrown::HashMap;
use rjit_heap::{Root, RootKind};
use rjit_vm::known::Reference;
use rjit_vm::{Class, Handle, Method, Thread, known_fields};

use crate::fact::{Fact, Part, Question, Value, is_call_site_target};

known_fields!(TARGET: Reference = "java/lang/invoke/CallSite" "target";);

/// No claim is made about a class with more subtypes than this.
const MAX_SUBTYPES: usize = 2000;

/// What holds for each linked subtype of a class that can have instances. It holds when there is none.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Selects { method: &'static Method, target: &'static Method },
    Is(&'static Class),
}

pub enum Assumption {
    Subtypes(&'static Class, Claim),
    CallSite { site: Handle, target: Handle },
}

impl Assumption {
    pub fn behind(fact: &Fact<Value>) -> Option<Self> {
        use Part::{Class, Method, Object};
        Some(match (fact.question, fact.operands, fact.answer[0]) {
            (Question::SoleTarget, [Class(class), Method(method)], Method(target)) => {
                Self::Subtypes(class, Claim::Selects { method: method.original(), target: target.original() })
            }
            (Question::SoleSubtype, [Class(class), _], Class(subtype)) => Self::Subtypes(class, Claim::Is(subtype)),
            (Question::Field(position), [Object(site), Class(holder)], Object(target))
                if is_call_site_target(&holder.all_fields()[usize::from(position)]) =>
            {
                Self::CallSite { site, target }
            }
            _ => return None,
        })
    }
}

impl Claim {
    fn admits(self, concrete: &Class) -> bool {
        match self {
            Self::Selects { method, target } => concrete.select(method) == Some(target),
            Self::Is(class) => concrete == class,
        }
    }

    fn names(self, is_wanted: &dyn Fn(&Class) -> bool) -> bool {
        match self {
            Self::Selects { method, target } => is_wanted(method.class()) || is_wanted(target.class()),
            Self::Is(class) => is_wanted(class),
        }
    }
}

/// Whether `test` passes for every linked subtype of `class` that can have instances.
fn all_concrete_subtypes(class: &'static Class, mut test: impl FnMut(&'static Class) -> bool) -> bool {
    // Array classes are nobody's listed subtypes.
    if class.is_array() || class.is_boot_class("java/lang/Cloneable") || class.is_boot_class("java/io/Serializable") {
        return false;
    }
    let mut open = vec![class];
    for _ in 0..MAX_SUBTYPES {
        let Some(next) = open.pop() else { return true };
        if next.is_instantiable() && !test(next) {
            return false;
        }
        open.extend(next.subtypes());
    }
    false
}

/// The one value that `find` gives for all concrete subtypes.
fn common<T: Copy + PartialEq>(class: &'static Class, find: impl Fn(&'static Class) -> Option<T>) -> Option<T> {
    let mut first = None;
    all_concrete_subtypes(class, |subtype| find(subtype).is_some_and(|found| *first.get_or_insert(found) == found))
        .then_some(first)?
}

pub fn sole_target(receiver: &'static Class, method: &'static Method) -> Option<&'static Method> {
    common(receiver, |subtype| subtype.select(method).filter(|target| !target.is_unusable()))
}

pub fn sole_concrete_subtype(class: &'static Class) -> Option<&'static Class> {
    common(class, Some).filter(|subtype| subtype.superclass().is_some())
}

struct Watch {
    claim: Claim,
    /// A broken watch stays until its code is gone, as every thread that links the class must wait for that.
    is_broken: bool,
    code: Vec<u32>,
}

#[derive(Default)]
pub struct Assumptions {
    /// By the address of the class whose subtypes they are about.
    watches: HashMap<u32, (&'static Class, Vec<Watch>)>,
    /// A weak root of each call site, and code that has its target built in.
    call_sites: Vec<(Root, u32)>,
}

impl Assumptions {
    pub fn holds(&self, thread: &Thread, assumption: &Assumption) -> bool {
        match *assumption {
            Assumption::Subtypes(class, claim) => {
                let mut watches = self.watches.get(&class.address()).into_iter().flat_map(|entry| &entry.1);
                match watches.find(|watch| watch.claim == claim) {
                    Some(watch) => !watch.is_broken,
                    None => all_concrete_subtypes(class, |subtype| claim.admits(subtype)),
                }
            }
            Assumption::CallSite { site, target } => site.get(thread).reference(&TARGET) == Some(target.get(thread)),
        }
    }

    pub fn register(&mut self, thread: &Thread, assumption: &Assumption, code: u32) {
        match *assumption {
            Assumption::Subtypes(class, claim) => {
                let watches = &mut self.watches.entry(class.address()).or_insert((class, Vec::new())).1;
                match watches.iter_mut().find(|watch| watch.claim == claim) {
                    Some(watch) => watch.code.push(code),
                    None => watches.push(Watch { claim, is_broken: false, code: vec![code] }),
                }
            }
            Assumption::CallSite { site, .. } => {
                self.call_sites.push((Root::new(site.get(thread).address(), RootKind::Weak), code));
            }
        }
    }

    /// The code that instances of a newly linked class would break.
    pub fn broken_by(&mut self, class: &'static Class) -> Vec<u32> {
        let mut broken = Vec::new();
        if !class.is_instantiable() || self.watches.is_empty() {
            return broken;
        }
        for supertype in class.ancestry().chain(class.all_interfaces().iter().copied()) {
            let watches = self.watches.get_mut(&supertype.address()).into_iter().flat_map(|entry| &mut entry.1);
            for watch in watches.filter(|watch| !watch.claim.admits(class)) {
                watch.is_broken = true;
                broken.extend(&watch.code);
            }
        }
        broken
    }

    /// Says that the code which [`Self::broken_by`] gave is invalid now.
    pub fn settle(&mut self, class: &'static Class, invalid: &[u32]) {
        for supertype in class.ancestry().chain(class.all_interfaces().iter().copied()) {
            if let Some((_, watches)) = self.watches.get_mut(&supertype.address()) {
                watches.retain(|watch| !watch.is_broken || !watch.code.iter().all(|code| invalid.contains(code)));
            }
        }
    }

    pub fn relying_on_call_site(&self, thread: &Thread, site: Handle) -> Vec<u32> {
        let address = site.get(thread).address();
        self.call_sites.iter().filter(|entry| entry.0.peek() == address).map(|entry| entry.1).collect()
    }

    /// Drops what only code that is gone relied on.
    pub fn forget_code(&mut self, is_gone: impl Fn(u32) -> bool) {
        self.call_sites.extract_if(.., |entry| is_gone(entry.1)).for_each(|entry| entry.0.free());
        self.watches.retain(|_, (_, watches)| {
            watches.retain_mut(|watch| {
                watch.code.retain(|&code| !is_gone(code));
                !watch.code.is_empty()
            });
            !watches.is_empty()
        });
    }

    /// Code names each unloadable class of its assumptions, so it has gone before they do.
    pub fn forget_classes(&mut self, is_dead: &dyn Fn(&Class) -> bool) {
        self.watches.retain(|_, (class, watches)| {
            watches.retain(|watch| !watch.claim.names(is_dead));
            !is_dead(class)
        });
    }
}

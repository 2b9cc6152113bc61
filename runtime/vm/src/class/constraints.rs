//! Loader constraints: where classes of two loaders meet, a name in a descriptor must mean one class.

use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_classfile::{MethodDescriptor, descriptor};

use super::{Class, Loader};

/// Loaders, by serial, that must agree on a name, and the class once one of them has it.
struct Group {
    loaders: Vec<u32>,
    class: Option<&'static Class>,
}

type Groups = HashMap<Vec<u8>, Vec<Group>>;

/// Namespaces change only under this lock, so that a check and what it allows are one step.
static GROUPS: Mutex<Option<Groups>> = Mutex::new(None);

/// Runs `enter`, which gives `class` its name in `loader`, unless that would break a constraint.
/// The error is the class that the name has to mean.
pub(super) fn admit(
    loader: &Loader,
    class: &'static Class,
    enter: impl FnOnce() -> &'static Class,
) -> Result<&'static Class, &'static Class> {
    let mut groups = GROUPS.lock();
    let groups = groups.as_mut().and_then(|groups| groups.get_mut(class.name));
    let Some(group) =
        groups.and_then(|groups| groups.iter_mut().find(|group| group.loaders.contains(&loader.serial())))
    else {
        return Ok(enter());
    };
    match group.class {
        Some(required) if required != class && loader.find_loaded(class.name).is_none() => Err(required),
        _ => Ok(*group.class.insert(enter())),
    }
}

fn impose(name: &[u8], loaders: [&Loader; 2]) -> bool {
    let mut groups = GROUPS.lock();
    let known = loaders.map(|loader| loader.find_loaded(name));
    if let [Some(first), Some(second)] = known {
        return first == second;
    }
    let groups = groups.get_or_insert_default().entry_ref(name).or_default();
    let is_involved = |group: &Group| loaders.iter().any(|loader| group.loaders.contains(&loader.serial()));
    let mut classes = groups.iter().filter(|group| is_involved(group)).map(|group| group.class).chain(known).flatten();
    let class = classes.next();
    if classes.any(|other| Some(other) != class) {
        return false;
    }
    let mut members: Vec<u32> =
        groups.extract_if(.., |group| is_involved(group)).flat_map(|group| group.loaders).collect();
    members.extend(loaders.map(Loader::serial));
    members.sort_unstable();
    members.dedup();
    groups.push(Group { loaders: members, class });
    true
}

impl Loader {
    /// Makes this loader and `other` agree on each class that a field or method descriptor names. The
    /// error is a name on which they already differ.
    pub fn constrain<'a>(&self, other: &Loader, descriptor: &'a [u8]) -> Result<(), &'a [u8]> {
        if self == other {
            return Ok(());
        }
        contestable_names(descriptor).find(|name| !impose(name, [self, other])).map_or(Ok(()), Err)
    }

    /// Like [`Self::constrain`], but it makes no constraint that a program could run into early.
    pub(crate) fn constrain_quietly(&self, other: &Loader, descriptor: &[u8]) -> bool {
        let is_agreed =
            |name: &[u8]| self.find_loaded(name).is_some_and(|class| other.find_loaded(name) == Some(class));
        match self == other || self.is_permanent() && other.is_permanent() {
            true => self.constrain(other, descriptor).is_ok(),
            false => contestable_names(descriptor).all(is_agreed),
        }
    }
}

/// The classes in a field or method descriptor on which loaders could differ.
fn contestable_names(descriptor: &[u8]) -> impl Iterator<Item = &[u8]> {
    let method = descriptor.starts_with(b"(").then(|| MethodDescriptor::new(descriptor));
    let parameters = method.into_iter().flat_map(MethodDescriptor::parameters);
    let types = parameters.chain([method.map_or(descriptor, MethodDescriptor::result)]);
    let names = types.filter_map(|mut element| {
        while let Some(component) = element.strip_prefix(b"[") {
            element = component;
        }
        descriptor::class_name(element)
    });
    // Only the JDK can define these.
    names.filter(|name| !name.starts_with(b"java/"))
}

pub(super) fn forget(is_dead: &dyn Fn(&Class) -> bool, dead_loaders: &[u32]) {
    for groups in GROUPS.lock().iter_mut() {
        groups.retain(|_, groups| {
            groups.retain_mut(|group| {
                group.loaders.retain(|serial| dead_loaders.binary_search(serial).is_err());
                group.class = group.class.filter(|class| !is_dead(class));
                group.loaders.len() > 1
            });
            !groups.is_empty()
        });
    }
}

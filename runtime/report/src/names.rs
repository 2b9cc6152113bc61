//! Numbers methods and keeps their names, which must outlive classes that are unloaded.

use hashbrown::HashMap;
use rjit_classfile::{Bci, descriptor, mutf8};
use rjit_vm::{Class, Method};

use crate::model::{MethodIndex, MethodName, Place};

#[derive(Default)]
pub struct Names {
    pub all: Vec<MethodName>,
    /// By address.
    loaded: HashMap<u32, (MethodIndex, &'static Method)>,
    activities: HashMap<&'static str, MethodIndex>,
}

fn append(all: &mut Vec<MethodName>, name: MethodName) -> MethodIndex {
    all.push(name);
    all.len() as MethodIndex - 1
}

impl Names {
    pub fn of(&mut self, method: &'static Method) -> MethodIndex {
        let name = || MethodName {
            class: method.class().to_string(),
            name: mutf8::to_str(method.name()).into(),
            parameters: method.signature().source_parameters().to_string(),
            file: method.class().file().and_then(|file| file.source_file()).map(|name| mutf8::to_str(name).into()),
        };
        self.loaded.entry(method.address()).or_insert_with(|| (append(&mut self.all, name()), method)).0
    }

    pub fn of_activity(&mut self, activity: &'static str) -> MethodIndex {
        let name = || MethodName { name: activity.into(), ..MethodName::default() };
        *self.activities.entry(activity).or_insert_with(|| append(&mut self.all, name()))
    }

    pub fn place(&mut self, method: &'static Method, bci: Bci) -> Place {
        Place { method: self.of(method), line: method.line_of(bci) }
    }

    /// `None` once its class has been unloaded.
    pub fn method(&self, index: MethodIndex) -> Option<&'static Method> {
        self.loaded.values().find(|entry| entry.0 == index).map(|entry| entry.1)
    }

    pub fn forget(&mut self, is_dead: &dyn Fn(&Class) -> bool) {
        self.loaded.retain(|_, entry| !is_dead(entry.1.class()) && !is_dead(entry.1.source()));
    }
}

/// Without its package: `HashMap$Node[]`.
pub fn short_class(class: &Class) -> String {
    without_package(&descriptor::source_name(&class.descriptor()).to_string()).into()
}

/// A hidden class's name ends in a number, which says nothing.
fn without_package(class: &str) -> &str {
    let class = class.split_once("/0x").or(class.split_once("+0x")).map_or(class, |parts| parts.0);
    class.rsplit('.').next().unwrap_or(class)
}

/// `HashMap.get`
pub fn short_method(class: &str, name: &str) -> String {
    let class = without_package(class);
    if name == "<init>" { format!("new {class}") } else { format!("{class}.{name}") }
}

impl MethodName {
    pub fn short(&self) -> String {
        short_method(&self.class, &self.name)
    }
}

impl Place {
    /// `HashMap.java:556`, or the method where the class file has no lines.
    pub fn words(self, methods: &[MethodName]) -> String {
        let method = &methods[self.method as usize];
        method.file.as_ref().zip(self.line).map_or_else(|| method.short(), |(file, line)| format!("{file}:{line}"))
    }
}

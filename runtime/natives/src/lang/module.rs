//! `java.lang.Module` tells the VM of modules, and of what they read and export.

use parking_lot::Mutex;
use rjit_classfile::descriptor::binary_name;
use rjit_vm::class::module::{Audience, Details};
use rjit_vm::known::Reference;
use rjit_vm::{Global, Handle, JResult, Module, Thread, errors, known_fields, vm};
use serde::{Deserialize, Serialize};

use crate::convert::internal_name;

known_fields!(NAME: Reference = "java/lang/Module" "name";);

/// Something that the VM is told of a module, with the objects that go with it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Change {
    /// Its version, location and packages.
    Define { is_open: bool },
    /// The module that it reads. Here and below, null stands for all unnamed modules.
    Read,
    /// The package, and the module that gets it.
    Export,
    /// The package.
    ExportToAll,
}

/// A change, with its module and then its other objects.
pub type Entry<T> = (Change, [T; 4]);

/// While it is `Some`, each change is noted here for a snapshot.
pub static JOURNAL: Mutex<Option<Vec<Entry<Option<Global>>>>> = Mutex::new(None);

pub fn apply(thread: &mut Thread, change: Change, module: Handle, objects: [Option<Handle>; 3]) -> JResult<()> {
    let [first, second, third] = objects.map(|object| object.map(|object| object.get(thread)));
    let module = module.get(thread);
    if let Some(journal) = &mut *JOURNAL.lock() {
        journal.push((change, [Some(module), first, second, third].map(|object| object.map(Global::new))));
    }
    let audience = |other: Option<_>| other.map_or(Audience::AllUnnamed, |other| Audience::Module(Module::of(other)));
    let audience = match change {
        Change::Define { is_open } => {
            let [name, version, location] =
                [module.reference(&NAME), first, second].map(|text| Some(text?.text().to_string()));
            let packages = third.into_iter().flat_map(|packages| packages.references().iter().flatten());
            let packages = packages.map(|package| internal_name(package).into()).collect();
            let defined = Module::define(
                thread,
                module,
                &name.unwrap_or_default(),
                Details { is_open, version, location },
                packages,
            );
            return defined.map_err(|message| thread.throw_named("java/lang/IllegalStateException", message));
        }
        Change::Read => {
            Module::of(module).add_reads(audience(first));
            return Ok(());
        }
        Change::Export => audience(second),
        Change::ExportToAll => Audience::Everyone,
    };
    let (module, package) = (Module::of(module), first.map(internal_name).unwrap_or_default());
    if module.add_export(&package, audience) {
        return Ok(());
    }
    let (package, module) = (binary_name(&package), module.name().unwrap_or_default());
    Err(thread.throw(&errors::ILLEGAL_ARGUMENT, format_args!("package {package} not found in from_module {module}")))
}

pub fn define(
    thread: &mut Thread,
    module: Handle,
    is_open: bool,
    version: Option<Handle>,
    location: Option<Handle>,
    packages: Option<Handle>,
) -> JResult<()> {
    apply(thread, Change::Define { is_open }, module, [version, location, packages])
}

pub fn add_reads(thread: &mut Thread, from: Handle, to: Option<Handle>) -> JResult<()> {
    apply(thread, Change::Read, from, [to, None, None])
}

pub fn export_to(thread: &mut Thread, from: Handle, package: Handle, to: Option<Handle>) -> JResult<()> {
    apply(thread, Change::Export, from, [Some(package), to, None])
}

pub fn export_to_all(thread: &mut Thread, from: Handle, package: Handle) -> JResult<()> {
    apply(thread, Change::ExportToAll, from, [Some(package), None, None])
}

pub fn set_boot_unnamed(thread: &mut Thread, module: Handle) {
    vm().boot_loader().unnamed_module().bind(thread, module.get(thread));
}

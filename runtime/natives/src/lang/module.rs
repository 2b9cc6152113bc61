//! `java.lang.Module` tells the VM of modules, and of what they read and export.

use rjit_classfile::descriptor::binary_name;
use rjit_vm::class::module::{Audience, Details};
use rjit_vm::known::Reference;
use rjit_vm::{Handle, JResult, Module, Thread, errors, known_fields, vm};

use crate::convert::internal_name;

known_fields!(NAME: Reference = "java/lang/Module" "name";);

pub fn define(
    thread: &mut Thread,
    module: Handle,
    is_open: bool,
    version: Option<Handle>,
    location: Option<Handle>,
    packages: Option<Handle>,
) -> JResult<()> {
    let [version, location] = [version, location].map(|text| text.map(|text| text.get(thread).text().to_string()));
    let name = module.get(thread).reference(&NAME).map(|name| name.text().to_string()).unwrap_or_default();
    let packages = packages.into_iter().flat_map(|packages| packages.get(thread).references().iter().flatten());
    let packages = packages.map(|package| internal_name(package).into()).collect();
    let defined = Module::define(thread, module.get(thread), &name, Details { is_open, version, location }, packages);
    defined.map_err(|message| thread.throw_named("java/lang/IllegalStateException", message))
}

pub fn set_boot_unnamed(thread: &mut Thread, module: Handle) {
    vm().boot_loader().unnamed_module().bind(thread, module.get(thread));
}

/// Null stands for all unnamed modules.
fn audience(thread: &Thread, module: Option<Handle>) -> Audience {
    module.map_or(Audience::AllUnnamed, |module| Audience::Module(Module::of(module.get(thread))))
}

pub fn add_reads(thread: &mut Thread, from: Handle, to: Option<Handle>) {
    Module::of(from.get(thread)).add_reads(audience(thread, to));
}

pub fn export_to(thread: &mut Thread, from: Handle, package: Handle, to: Option<Handle>) -> JResult<()> {
    export(thread, from, package, audience(thread, to))
}

pub fn export(thread: &mut Thread, from: Handle, package: Handle, audience: Audience) -> JResult<()> {
    let (module, package) = (Module::of(from.get(thread)), internal_name(package.get(thread)));
    if module.add_export(&package, audience) {
        return Ok(());
    }
    let (package, module) = (binary_name(&package), module.name().unwrap_or_default());
    Err(thread.throw(&errors::ILLEGAL_ARGUMENT, format_args!("package {package} not found in from_module {module}")))
}

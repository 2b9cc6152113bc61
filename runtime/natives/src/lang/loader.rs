//! Finding and defining classes for `ClassLoader`, `Class.forName`, `Lookup` and `Unsafe`.

use rjit_classfile::mutf8;
use rjit_vm::class::define::{Definition, Hidden};
use rjit_vm::class::{all_classes, loader::LoaderKind};
use rjit_vm::object::string::Text;
use rjit_vm::{Class, Handle, JResult, Loader, Thread, errors, known_fields, vm};

use crate::builtin::{Returned, Unused};
use crate::convert::{byte_range, internal_name, string_array};

known_fields!(BUFFER_ADDRESS: i64 = "java/nio/Buffer" "address";);

fn loader_of(thread: &Thread, object: Option<Handle>) -> &'static Loader {
    Loader::of(object.map(|object| object.get(thread)))
}

fn is_class_name(name: &[u8]) -> bool {
    name.starts_with(b"[")
        || !name.is_empty()
            && !name.iter().any(|byte| b";[".contains(byte))
            && !name.windows(2).any(|pair| pair == b"//")
}

pub fn for_name(
    thread: &mut Thread,
    name: Handle,
    initialize: bool,
    loader: Option<Handle>,
    _caller: Unused,
) -> JResult<&'static Class> {
    let given = name.get(thread).text();
    if given.to_utf8().contains(&b'/') {
        let given = given.to_string();
        return Err(thread.throw(&errors::CLASS_NOT_FOUND, given));
    }
    let name = internal_name(name.get(thread));
    let class = if is_class_name(&name) { loader_of(thread, loader).load(thread, &name)? } else { None };
    let class = class.ok_or_else(|| thread.throw(&errors::CLASS_NOT_FOUND, mutf8::to_str(&name)))?;
    if initialize {
        class.initialize(thread)?;
    }
    Ok(class)
}

pub fn find_boot_class(thread: &mut Thread, name: Option<Handle>) -> JResult<Option<&'static Class>> {
    let name = name.map(|name| internal_name(name.get(thread))).filter(|name| is_class_name(name));
    name.map_or(Ok(None), |name| vm().boot_loader().load(thread, &name))
}

pub fn find_loaded(thread: &mut Thread, loader: Handle, name: Option<Handle>) -> Option<&'static Class> {
    loader_of(thread, Some(loader)).find_loaded(&internal_name(name?.get(thread)))
}

/// What the ways to define a class have in common.
#[derive(Default)]
struct Request {
    loader: Option<Handle>,
    name: Option<Handle>,
    protection_domain: Option<Handle>,
    source: Option<String>,
    hidden: Option<Hidden>,
}

impl Request {
    fn new(
        thread: &Thread,
        loader: Option<Handle>,
        name: Option<Handle>,
        domain: Option<Handle>,
        source: Option<Handle>,
    ) -> Self {
        let source = source.filter(|_| vm().options.log.class_load).map(|source| source.get(thread).text().to_string());
        Self { loader, name, protection_domain: domain, source, hidden: None }
    }

    fn define(self, thread: &mut Thread, bytes: Box<[u8]>) -> JResult<&'static Class> {
        let name = self.name.map(|name| internal_name(name.get(thread)));
        let Self { protection_domain, hidden, .. } = self;
        let how = Definition { name: name.as_deref(), protection_domain, source: self.source.as_deref(), hidden };
        loader_of(thread, self.loader).define(thread, bytes, &how)
    }
}

#[allow(clippy::too_many_arguments, reason = "the class library declares them")]
pub fn define_from_array(
    thread: &mut Thread,
    loader: Option<Handle>,
    name: Option<Handle>,
    array: Handle,
    start: i32,
    length: i32,
    domain: Option<Handle>,
    source: Option<Handle>,
) -> JResult<&'static Class> {
    let bytes = byte_range(thread, array, start, length)?;
    Request::new(thread, loader, name, domain, source).define(thread, bytes)
}

#[allow(clippy::too_many_arguments, reason = "the class library declares them")]
pub fn define_from_buffer(
    thread: &mut Thread,
    loader: Option<Handle>,
    name: Option<Handle>,
    buffer: Handle,
    start: i32,
    length: i32,
    domain: Option<Handle>,
    source: Option<Handle>,
) -> JResult<&'static Class> {
    let address = buffer.get(thread).get(&BUFFER_ADDRESS) + i64::from(start);
    let bytes =
        // SAFETY: `ClassLoader` passes a direct buffer's own position and remaining length.
        if length > 0 { unsafe { std::slice::from_raw_parts(address as *const u8, length as usize) } } else { &[] };
    Request::new(thread, loader, name, domain, source).define(thread, bytes.into())
}

#[allow(clippy::too_many_arguments, reason = "the class library declares them")]
pub fn define_for_unsafe(
    thread: &mut Thread,
    _: Unused,
    name: Option<Handle>,
    array: Handle,
    start: i32,
    length: i32,
    loader: Option<Handle>,
    domain: Option<Handle>,
) -> JResult<&'static Class> {
    define_from_array(thread, loader, name, array, start, length, domain, None)
}

#[allow(clippy::too_many_arguments, reason = "the class library declares them")]
pub fn define_for_lookup(
    thread: &mut Thread,
    loader: Option<Handle>,
    lookup: &'static Class,
    name: Option<Handle>,
    array: Handle,
    start: i32,
    length: i32,
    protection_domain: Option<Handle>,
    initialize: bool,
    flags: i32,
    class_data: Option<Handle>,
) -> JResult<&'static Class> {
    const NESTMATE: i32 = 1;
    const HIDDEN: i32 = 2;
    const STRONG: i32 = 4;
    let bytes = byte_range(thread, array, start, length)?;
    let nest_host = (flags & NESTMATE != 0).then(|| lookup.nest_host(thread)).transpose()?;
    let hidden = (flags & HIDDEN != 0).then_some(Hidden { nest_host, is_strong: flags & STRONG != 0, class_data });
    let source = vm().options.log.class_load.then(|| lookup.to_string());
    let class = Request { loader, name, protection_domain, source, hidden }.define(thread, bytes)?;
    // The library puts the hidden class of a method handle's proxy in a package of its own.
    if hidden.is_none() && !class.is_in_package_of(lookup) {
        return Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "Lookup class and defined class are in different packages"));
    }
    if initialize { class.initialize(thread) } else { class.link(thread) }.map(|()| class)
}

/// The packages in which the boot loader has defined a class, in internal form.
fn boot_packages() -> impl Iterator<Item = &'static [u8]> {
    all_classes()
        .into_iter()
        .filter(|class| !class.is_unloadable() && class.loader().is_boot())
        .map(Class::package)
        .filter(|name| !name.is_empty())
}

/// A package of generated classes, such as proxies, has none.
fn location_of(package: &[u8]) -> Option<&'static str> {
    match vm().boot_loader().module_of(package).details() {
        Some(module) => module.location.as_deref(),
        None => vm().appended_location(package).and_then(|path| path.to_str()),
    }
}

pub fn boot_package_names(thread: &mut Thread) -> JResult<Handle> {
    let mut packages: std::collections::BTreeSet<_> = boot_packages().collect();
    packages.retain(|package| location_of(package).is_some());
    string_array(thread, packages.into_iter().map(Text::from_utf8))
}

pub fn boot_package_location(thread: &mut Thread, package: Handle) -> JResult<Option<Handle>> {
    let package = internal_name(package.get(thread));
    let location = location_of(&package).filter(|_| boot_packages().any(|loaded| loaded == package));
    location.map(|location| thread.new_string(location)).transpose()
}

/// The newest loader on the stack that is not the JDK's own.
pub fn latest_user_loader(thread: &mut Thread) -> Returned {
    let mut loaders = thread.java_frames().map(|frame| frame.method.class().loader());
    let found = loaders.find(|loader| matches!(loader.kind(), LoaderKind::Application | LoaderKind::Custom));
    found.and_then(|loader| loader.object(thread)).into()
}

/// Lets the class library read resources from the VM's own mapping of the module image.
pub fn mapped_image(thread: &mut Thread, path: Handle) -> JResult<Option<Handle>> {
    let image = vm().module_image();
    let is_own = vm().jdk.home.join("lib/modules").as_os_str() == &*path.get(thread).text().to_string();
    is_own.then(|| rjit_vm::release::new_direct_buffer(thread, image.as_ptr() as i64, image.len() as i64)).transpose()
}

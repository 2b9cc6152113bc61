//! Makes the objects of a snapshot again, and hands them to the class library.
//!
//! A snapshot is trusted like the executable that wrote it: only this user could have, and its checksum holds.
//! Until the roots are set nothing refers to the new objects, and a run can still go on without them.

use std::io;

use rjit_abi::layout::object::{ARRAY_ELEMENTS, HEADER_SIZE};
use rjit_vm::object::string::Text;
use rjit_vm::{Class, Handle, JResult, Obj, Thread, vm};

use super::{Id, ROOTS, Snapshot, reference_offsets};
use crate::lang::module;

/// By [`super::List`]; the first is empty, for null.
struct Table([Vec<Handle>; 4]);

impl Table {
    fn get(&self, id: Id) -> Option<Handle> {
        let (list, index) = id.list_and_index();
        self.0[list].get(index).copied()
    }
}

/// `None` if a class's initializer leaves one of its constants unset.
fn make_table(thread: &mut Thread, snapshot: &Snapshot, classes: &[&'static Class]) -> JResult<Option<Table>> {
    let mut lists =
        [0, snapshot.strings.len(), snapshot.constants.len(), snapshot.objects.len()].map(Vec::with_capacity);
    let [_, strings, constants, objects] = &mut lists;
    for &(text, is_interned) in &snapshot.strings {
        strings.push(thread.scope_keeping(|thread| match is_interned {
            // Few of them are interned yet, so it does not pay to look first.
            true => thread.new_string(Text::from_utf8(text)).map(|new| thread.handle(thread.intern(new.get(thread)))),
            false => thread.new_string(Text::from_utf8(text)),
        })?);
    }
    for &(class, position) in &snapshot.constants {
        let class = classes[usize::from(class)];
        class.initialize(thread)?;
        // SAFETY: the field is a static reference.
        let constant = unsafe { class.mirror(thread).read_reference(class.fields()[usize::from(position)].offset()) };
        let Some(constant) = constant else { return Ok(None) };
        constants.push(thread.handle(constant));
    }
    for &(class, length) in &snapshot.objects {
        let class = classes[usize::from(class)];
        objects.push(if class.is_array() {
            thread.new_array(class, length as i32)
        } else {
            thread.new_instance(class)
        }?);
    }
    Ok(Some(Table(lists)))
}

/// It passes no safepoint, so the collector never sees an [`Id`] in a field.
fn fill(thread: &Thread, snapshot: &Snapshot, classes: &[&'static Class], table: &Table) {
    let offsets: Vec<_> = classes.iter().map(|class| reference_offsets(class)).collect();
    let mut contents = snapshot.contents;
    for (handle, &(class, length)) in table.0[super::List::Objects as usize].iter().zip(&snapshot.objects) {
        let object = handle.get(thread);
        let own = contents.split_off(..object.size() - HEADER_SIZE as usize).expect("each object has its contents");
        let elements =
            (0..length).map(|index| ARRAY_ELEMENTS as u32 + 4 * index).filter(|_| object.class().is_reference_array());
        // SAFETY: the contents are those of an object of this class and length, whose references are at these offsets.
        unsafe {
            std::ptr::copy_nonoverlapping(
                own.as_ptr(),
                (object.address() + HEADER_SIZE as usize) as *mut u8,
                own.len(),
            );
            for offset in offsets[usize::from(class)].iter().copied().chain(elements) {
                let target: Option<Obj<'_>> = table.get(Id(object.read(offset))).map(|target| target.get(thread));
                object.write(offset, 0_u32);
                object.write_reference(offset, target);
            }
        }
    }
}

/// The inner error says why the snapshot was left unused.
pub fn restore(thread: &mut Thread, snapshot: &Snapshot) -> JResult<io::Result<()>> {
    let mut classes = Vec::with_capacity(snapshot.class_names.len());
    for name in &snapshot.class_names {
        let class = vm().boot_loader().resolve(thread, name)?;
        class.link(thread)?;
        classes.push(class);
    }
    let diverged = || Ok(Err(io::Error::other("this run has gone another way")));
    let Some(table) = make_table(thread, snapshot, &classes)? else { return diverged() };
    fill(thread, snapshot, &classes, &table);
    let keeps_hash =
        |&(id, hash): &(Id, u32)| table.get(id).is_some_and(|object| thread.restore_hash(object.get(thread), hash));
    let is_too_late = ROOTS.iter().any(|(class, _)| class.if_loaded().is_some_and(Class::is_initialized));
    if is_too_late || !snapshot.identity_hashes.iter().all(keeps_hash) {
        return diverged();
    }

    for ((class, name), &root) in ROOTS.iter().zip(&snapshot.roots) {
        let class = class.load(thread)?;
        let field = class.field_named(name).expect("the snapshot was taken from this field");
        // SAFETY: the field is a static reference, and held this object.
        unsafe { class.mirror(thread).write_reference(field.offset(), table.get(root).map(|root| root.get(thread))) };
    }
    for &(change, ids) in &snapshot.journal {
        let [module, rest @ ..] = ids.map(|id| table.get(id));
        module::apply(thread, change, module.expect("a change is to a module"), rest)?;
    }
    classes.into_iter().try_for_each(|class| class.initialize(thread)).map(Ok)
}

//! Class unloading: what a live class keeps alive, and freeing those that marking did not reach.

use rjit_heap::Root;

use super::blueprint::vtable_size;
use super::loader::LOADERS;
use super::{ALL, Class, Loader, Method, constraints};
use crate::thread::safepoint::World;
use crate::{code, counters, metadata, vm};

impl Class {
    /// The roots that are strong only while this class is reachable. Code goes with any one of its classes,
    /// so its constants wait for them all. Otherwise one class would keep the others alive through them.
    pub(crate) fn visit_owned_roots(&self, is_reached: &dyn Fn(u32) -> bool, visit: &mut dyn FnMut(Root)) {
        if self.is_unloadable {
            visit(self.mirror);
            self.existing_array_class().inspect(|array| visit(array.mirror));
            let ties = self.ties.lock();
            let live = ties.code.iter().filter(|code| code.unloadable_classes().all(|it| is_reached(it.address())));
            ties.roots.iter().chain(live.flat_map(|code| &code.objects)).copied().for_each(visit);
        }
    }

    /// # Safety
    /// Nothing refers to the class any more, and its interface tables are already freed.
    pub(super) unsafe fn free(&'static self) {
        // SAFETY: passed on from the caller.
        unsafe { self.free_history() };
        self.ties.lock().roots.iter().chain([&self.mirror]).for_each(|root| root.free());
        let bytes = self.file.as_ref().map(|file| std::ptr::from_ref(file.bytes()).cast_mut());
        let below = vtable_size(self.vtable_length as usize);
        // SAFETY: each block was allocated for this class by `Blueprint::build` or on its first use.
        unsafe {
            self.resolved.free(self);
            self.methods.iter().for_each(|method| method.free_activity());
            if self.ties.lock().has_lasting_ids {
                std::ptr::from_ref(self.methods).cast::<Method>().cast_mut().write_bytes(0, self.methods.len());
            } else {
                metadata::free_slice(self.methods);
            }
            metadata::free_slice(self.fields);
            metadata::free_slice(self.interfaces);
            metadata::free_slice(self.all_interfaces);
            if self.is_hidden() || bytes.is_none() {
                metadata::free_slice(self.name);
            }
            let place = std::ptr::from_ref(self).cast_mut();
            place.drop_in_place();
            metadata::free_bytes(place.cast::<u8>().sub(below), below + size_of::<Class>());
            if let Some(bytes) = bytes {
                metadata::charge(-(bytes.len() as isize));
                drop(Box::from_raw(bytes));
            }
        }
    }
}

impl Method {
    /// An address that [`Self::with_lasting_id`] can look at for ever. Unloading zeroes the method and keeps its room.
    pub fn lasting_id(&self) -> u32 {
        if self.class().identity().is_unloadable {
            self.source().ties.lock().has_lasting_ids = true;
        }
        self.address()
    }

    /// `None` if its class has been unloaded.
    ///
    /// # Safety
    /// `id` came from [`Self::lasting_id`], or is the address of a method that is still loaded.
    pub unsafe fn with_lasting_id(id: u32) -> Option<&'static Self> {
        let class = (id as usize + std::mem::offset_of!(Self, class)) as *const u32;
        // SAFETY: the room holds either the method or zeros.
        unsafe { (*class != 0).then(|| metadata::at(id)) }
    }

    /// # Safety
    /// The method's class is being freed.
    unsafe fn free_activity(&self) {
        let Some(activity) = self.existing_activity() else { return };
        // SAFETY: the method's class is being freed, and only its activity refers to these.
        unsafe {
            [&activity.translation, &activity.exact_translation]
                .iter()
                .filter_map(|link| link.get())
                .for_each(|t| t.free());
            activity.profile.get().inspect(|profile| profile.free());
            activity.breakpoints.get().inspect(|breakpoints| breakpoints.free());
            activity.native.get().inspect(|native| metadata::free(*native));
            metadata::free(activity);
        }
    }
}

impl Loader {
    /// # Safety
    /// Its object and its classes are dead.
    unsafe fn free(&'static self) {
        for module in self.modules.lock().drain(..) {
            module.object.get().inspect(|root| root.free());
            // SAFETY: a module is referred to only by its loader, that loader's classes and its own object.
            unsafe { metadata::free(module) };
        }
        self.object.inspect(|root| root.free());
        // SAFETY: the loader's object and classes are dead.
        unsafe { metadata::free(self) };
    }
}

/// Removes every trace of the classes that marking did not reach, and of the loaders that died.
/// Their memory is freed by [`Unloaded::free`], once the collector has stopped reading dead objects.
pub(crate) fn unlink_dead(world: &mut World, is_live: &dyn Fn(u32) -> bool) -> Unloaded {
    let is_dead = |class: &Class| class.is_unloadable && !is_live(class.address());
    let mut all = ALL.lock();
    let classes: Vec<_> = all.extract_if(.., |class| is_dead(class)).collect();
    let mut live_loaders = LOADERS.lock();
    let loaders: Vec<_> =
        live_loaders.extract_if(.., |loader| loader.object.is_some_and(|root| root.peek() == 0)).collect();
    if classes.is_empty() && loaders.is_empty() {
        return Unloaded::default();
    }
    code::sweep(world, &is_dead);
    vm().tiers().inspect(|tiers| tiers.classes_unloading(&is_dead));
    crate::watcher::WATCHER.get().inspect(|watcher| watcher.classes_unloading(&is_dead));
    crate::lookahead::forget(&is_dead);
    constraints::forget(&is_dead, &loaders.iter().map(|loader| loader.serial()).collect::<Vec<_>>());
    live_loaders.iter().for_each(|loader| loader.classes.write().retain(|class| !is_dead(class)));
    for class in all.iter() {
        class.ties.lock().subtypes.retain(|subtype| !is_dead(subtype));
        for method in class.methods.iter().chain(class.versions().into_iter().flat_map(Class::methods)) {
            method.profile().inspect(|profile| profile.forget_classes(method, &is_dead));
        }
    }
    if vm().options.log.class_unload {
        classes.iter().for_each(|class| vm().log("class,unload", format_args!("unloading class {class}")));
    }
    counters::CLASSES_UNLOADED.add(classes.iter().filter(|class| !class.is_array()).count() as u64);
    Unloaded { classes, loaders }
}

#[derive(Default)]
pub(crate) struct Unloaded {
    classes: Vec<&'static Class>,
    loaders: Vec<&'static Loader>,
}

impl Unloaded {
    pub fn free(self) {
        // SAFETY: `unlink_dead` removed every reference to these. Tables go first, as they read interfaces.
        unsafe {
            self.classes.iter().for_each(|class| class.free_interface_tables());
            self.classes.iter().for_each(|class| class.free());
            self.loaders.iter().for_each(|loader| loader.free());
        }
    }
}

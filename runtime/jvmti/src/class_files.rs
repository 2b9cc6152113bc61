//! `ClassFileLoadHook`: each agent in turn may replace a class file. Those that can retransform come last, so that
//! a retransformation can start from what the others made.

use std::ffi::CString;

use parking_lot::Mutex;
use rjit_vm::agent::Transformed;
use rjit_vm::class::define::{Definition, MIRROR_PROTECTION_DOMAIN};
use rjit_vm::class::split_package;
use rjit_vm::{Class, Handle, Loader, Module, Thread, known_methods};

use crate::capabilities::RETRANSFORM;
use crate::environment::environments;
use crate::events::Argument::{Object, Word};
use crate::events::{self, Kind};
use crate::threads;

known_methods!(OPEN_UP = "jdk/internal/module/Modules" "transformedByAgent" "(Ljava/lang/Module;)V";);

struct Subject<'a> {
    redefined: Option<&'static Class>,
    loader: &'static Loader,
    name: Option<&'a [u8]>,
    protection_domain: Option<Handle>,
}

impl Subject<'_> {
    /// What the agents of one sort make of the bytes, if any changes them.
    fn pass(&self, thread: &mut Thread, given: &[u8], can_retransform: bool) -> Option<Box<[u8]>> {
        let mut changed: Option<Box<[u8]>> = None;
        for environment in environments().into_iter().filter(|it| it.can(RETRANSFORM) == can_retransform) {
            let callback = environment.state.lock().callback(Kind::ClassFile, threads::current_id(thread));
            let Some(callback) = callback else { continue };
            let (bytes, name) = (changed.as_deref().unwrap_or(given), self.name.and_then(|it| CString::new(it).ok()));
            let (mut length, mut made) = (0_i32, std::ptr::null_mut::<u8>());
            let arguments = [
                Object(self.redefined.map(|class| thread.handle(class.mirror(thread)))),
                Object(self.loader.object(thread).map(|object| thread.handle(object))),
                Word(name.as_ref().map_or(0, |name| name.as_ptr() as u64)),
                Object(self.protection_domain),
                Word(bytes.len() as u64),
                Word(bytes.as_ptr() as u64),
                Word(&raw mut length as u64),
                Word(&raw mut made as u64),
            ];
            events::call_with_jni(thread, callback, environment, &arguments);
            if !made.is_null() {
                // SAFETY: the agent has left that many bytes from `Allocate`, for the VM to free.
                unsafe {
                    changed = Some(std::slice::from_raw_parts(made, length.max(0) as usize).into());
                    libc::free(made.cast());
                }
            }
        }
        changed
    }

    fn transform(&self, thread: &mut Thread, bytes: Box<[u8]>, starts_from_base: bool) -> Transformed {
        if !Kind::ClassFile.is_in_season() {
            return Transformed { bytes, base: None };
        }
        thread.scope(|thread| {
            let first = if starts_from_base { None } else { self.pass(thread, &bytes, false) };
            let second = self.pass(thread, first.as_deref().unwrap_or(&bytes), true);
            if let Some(name) = self.name.filter(|_| first.is_some() || second.is_some()) {
                let_reach_agents(thread, self.loader.module_of(split_package(name).0));
            }
            let base = first.unwrap_or(bytes);
            match second {
                Some(bytes) => Transformed { bytes, base: Some(base) },
                None => Transformed { bytes: base, base: None },
            }
        })
    }
}

/// Makes a named module read the unnamed ones in which agents keep the classes that their changes call.
fn let_reach_agents(thread: &mut Thread, module: &'static Module) {
    /// Doing it loads classes, which may be changed in turn.
    static UNDER_WAY: Mutex<Vec<(u32, usize)>> = Mutex::new(Vec::new());
    let key = (thread.peer().index(), std::ptr::from_ref(module).addr());
    if module.reads(rjit_vm::vm().boot_loader().unnamed_module()) || UNDER_WAY.lock().contains(&key) {
        return;
    }
    UNDER_WAY.lock().push(key);
    let object = module.object(thread).map(|object| thread.handle(object));
    events::in_local_frame(thread, |thread| _ = OPEN_UP.call(thread, &[object.into()]));
    UNDER_WAY.lock().retain(|other| *other != key);
}

pub fn on_load(thread: &mut Thread, loader: &'static Loader, how: &Definition, bytes: Box<[u8]>) -> Transformed {
    let subject = Subject { redefined: None, loader, name: how.name, protection_domain: how.protection_domain };
    subject.transform(thread, bytes, false)
}

/// Without `bytes`, this is a retransformation.
pub fn on_redefinition(thread: &mut Thread, class: &'static Class, bytes: Option<&[u8]>) -> Transformed {
    let protection_domain = class.mirror(thread).reference(&MIRROR_PROTECTION_DOMAIN).map(|it| thread.handle(it));
    let subject =
        Subject { redefined: Some(class), loader: class.loader(), name: Some(class.name()), protection_domain };
    subject.transform(thread, bytes.map_or_else(|| class.base_file(), Box::from), bytes.is_none())
}

//! `HotSpotDiagnosticMXBean`'s view of the `-XX` settings. None can be changed while the VM runs.

use std::mem::MaybeUninit;

use rjit_jni::{Env, Ref};
use rjit_options::SettingValue;
use rjit_vm::{Handle, Thread, errors, vm};

use crate::convert::string_array;

/// `jmmVMGlobalType`
#[repr(i32)]
enum Kind {
    Boolean = 1,
    Text,
    Long,
    Double,
}

/// A `jmmVMGlobal`.
#[repr(C)]
pub struct Description {
    name: Ref,
    value: u64,
    kind: Kind,
    /// 1 for the default, 2 for the command line.
    origin: i32,
    is_writable_and_external: u32,
    reserved: [usize; 2],
}

/// The settings, and the facts about object layout that libraries read under HotSpot's names.
pub fn all() -> Vec<SettingValue> {
    let heap = vm().heap;
    let facts = [
        ("UseCompressedOops", true.to_string()),
        ("UseCompressedClassPointers", true.to_string()),
        ("CompactStrings", true.to_string()),
        ("ObjectAlignmentInBytes", (1 << rjit_heap::shift()).to_string()),
    ];
    let facts = facts.map(|(name, value)| SettingValue { name, value, was_given: false });
    let settle = |setting: SettingValue| match setting.name {
        "MaxHeapSize" => SettingValue { value: heap.max().to_string(), ..setting },
        _ => setting,
    };
    vm().options.settings().map(settle).chain(facts).collect()
}

fn local_string(env: Env, text: &str) -> Ref {
    env.enter(|thread| thread.new_string(text))
}

impl Description {
    fn of(env: Env, setting: &SettingValue) -> Self {
        let text = &setting.value;
        let (kind, value) = (text.parse::<bool>().map(|is_on| (Kind::Boolean, is_on.into())))
            .or_else(|_| text.parse::<i64>().map(|number| (Kind::Long, number as u64)))
            .or_else(|_| text.parse::<f64>().map(|number| (Kind::Double, number.to_bits())))
            .unwrap_or_else(|_| (Kind::Text, local_string(env, text).bits()));
        let (name, origin) = (local_string(env, setting.name), 1 + i32::from(setting.was_given));
        Self { name, value, kind, origin, is_writable_and_external: 0, reserved: [0; 2] }
    }
}

/// The settings that are named, or all of them for null.
fn chosen(thread: &Thread, names: Ref) -> Vec<SettingValue> {
    let Some(names) = names.get(thread) else { return all() };
    let names: Vec<_> = names.references().iter().flatten().map(|name| name.text().to_string()).collect();
    all().into_iter().filter(|setting| names.iter().any(|name| name == setting.name)).collect()
}

/// Its strings must outlive it as local references, so each is made by a call of its own.
pub unsafe extern "C" fn describe(env: Env, names: Ref, out: *mut MaybeUninit<Description>, room: i32) -> i32 {
    let mut settings = Vec::new();
    env.enter(|thread| {
        settings = chosen(thread, names);
        Ok(())
    });
    // SAFETY: the library passes room for that many.
    let out = unsafe { std::slice::from_raw_parts_mut(out, room as usize) };
    out.iter_mut().zip(&settings).map(|(out, setting)| out.write(Description::of(env, setting))).count() as i32
}

rjit_jni::entries! {
    pub fn names(thread) -> Handle {
        string_array(thread, all().iter().map(|setting| setting.name))
    }

    pub fn set(thread) {
        Err(thread.throw(&errors::ILLEGAL_ARGUMENT, "This flag is not writeable."))
    }
}

//! `HotSpotDiagnosticMXBean`'s view of the `-XX` settings, a few of which can be changed while the VM runs.

use std::mem::MaybeUninit;

use parking_lot::Mutex;
use rjit_jni::{Env, Ref};
use rjit_options::{Options, SettingValue};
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

impl Kind {
    fn of(setting: &SettingValue) -> Self {
        match setting.value.as_str() {
            _ if setting.name.ends_with("Path") => Self::Text,
            "true" | "false" => Self::Boolean,
            text if text.parse::<i64>().is_ok() => Self::Long,
            text if text.parse::<f64>().is_ok() => Self::Double,
            _ => Self::Text,
        }
    }
}

/// A `jmmVMGlobal`.
#[repr(C)]
pub struct Description {
    name: Ref,
    value: u64,
    kind: Kind,
    /// 1 for the default, 2 for the command line, 3 for a change since.
    origin: i32,
    is_writable_and_external: u32,
    reserved: [usize; 2],
}

static CHANGED: Mutex<Option<Options>> = Mutex::new(None);

/// Reads the options with the changes made since launch.
pub fn with_current<R>(read: impl FnOnce(&Options) -> R) -> R {
    read(CHANGED.lock().as_ref().unwrap_or(&vm().options))
}

pub fn change(name: &str, value: &str) -> Result<(), String> {
    let mut changed = CHANGED.lock();
    let options = changed.as_ref().unwrap_or(&vm().options).with_setting(name, value)?;
    vm().heap.set_free_ratios(rjit_vm::gc::free_ratios(&options));
    *changed = Some(options);
    Ok(())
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
    let facts = facts.map(|(name, value)| SettingValue { name, value, was_given: false, was_changed: false });
    let settle = |setting: SettingValue| match setting.name {
        "MaxHeapSize" => SettingValue { value: heap.max().to_string(), ..setting },
        _ => setting,
    };
    with_current(|options| options.settings().map(settle).chain(facts).collect())
}

fn local_string(env: Env, text: &str) -> Ref {
    env.enter(|thread| thread.new_string(text))
}

impl Description {
    fn of(env: Env, setting: &SettingValue) -> Self {
        let text = &setting.value;
        let kind = Kind::of(setting);
        let value = match kind {
            Kind::Boolean => (text == "true").into(),
            Kind::Long => text.parse::<i64>().unwrap_or_default() as u64,
            Kind::Double => text.parse::<f64>().unwrap_or_default().to_bits(),
            Kind::Text => local_string(env, text).bits(),
        };
        let (name, origin) =
            (local_string(env, setting.name), 1 + i32::from(setting.was_given) + i32::from(setting.was_changed));
        let is_writable_and_external = if setting.is_writable() { 3 } else { 0 };
        Self { name, value, kind, origin, is_writable_and_external, reserved: [0; 2] }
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

    /// `value` is a `jvalue` of the kind that the setting was described with.
    pub fn set(thread, name: Ref, value: u64) {
        let name = name.non_null(thread)?.get(thread).text().to_string();
        let text = match all().iter().find(|setting| setting.name == name).map(Kind::of) {
            Some(Kind::Boolean) => (value as u8 != 0).to_string(),
            // SAFETY: for text, the library passes a reference.
            Some(Kind::Text) => unsafe { Ref::from_bits(value) }.non_null(thread)?.get(thread).text().to_string(),
            _ => (value as i64).to_string(),
        };
        change(&name, &text).map_err(|reason| thread.throw(&errors::ILLEGAL_ARGUMENT, reason))
    }
}

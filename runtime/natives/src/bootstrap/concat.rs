//! String concatenation, as `StringConcatFactory` does it: measure every part, then fill one array from its end.
//!
//! The steps are the library's own, in `StringConcatHelper`, so the adapter's class is put in `java.lang`.

use std::sync::LazyLock;

use hashbrown::HashMap;
use parking_lot::Mutex;
use rjit_classfile::{JavaType, mutf8};
use rjit_vm::class::define::{Definition, Hidden};
use rjit_vm::release::Trait;
use rjit_vm::{Class, Thread, vm};

use super::assembler::{Assembler, MOST_SLOTS, STRING, op, slots};
use super::{Adapter, Site, adapter_in};

pub const PARAMETERS: &[u8] = b"MethodType;Ljava/lang/String;[Ljava/lang/Object;)Ljava/lang/invoke/CallSite;";

const HELPER: &[u8] = b"java/lang/StringConcatHelper";
const STRING_TYPE: &[u8] = b"Ljava/lang/String;";
/// The helper's state is a length, with this bit if the result needs two bytes a character.
const UTF16: i64 = 1 << 32;

/// The classes that last for ever, by the hash of their bytes, so that equal sites share one.
static SHARED: LazyLock<Mutex<HashMap<u64, &'static Class>>> = LazyLock::new(Mutex::default);

/// The text before each argument, and then that after the last.
fn split_recipe(site: &Site) -> Option<Vec<Vec<u8>>> {
    const ARGUMENT: u8 = 1;
    const CONSTANT: u8 = 2;
    let (mut texts, mut constants) = (vec![Vec::new()], 1..site.arguments.len());
    for &byte in site.string(0)? {
        match byte {
            ARGUMENT => texts.push(Vec::new()),
            CONSTANT => texts.last_mut()?.extend(site.string(constants.next()?)?),
            _ => texts.last_mut()?.push(byte),
        }
    }
    (constants.is_empty() && texts.len() == site.signature.parameters.len() + 1).then_some(texts)
}

fn erased(java_type: JavaType) -> Vec<u8> {
    if java_type == JavaType::Reference { b"Ljava/lang/Object;".to_vec() } else { vec![java_type.letter()] }
}

/// Turns the argument in `slot` into what the helper takes, and gives that type with its descriptor.
fn stringify(code: &mut Assembler, java_type: JavaType, slot: usize) -> (JavaType, Vec<u8>) {
    let [class, name]: [&[u8]; 2] = match java_type {
        JavaType::Reference => [HELPER, b"stringOf"],
        JavaType::Float | JavaType::Double => [STRING, b"valueOf"],
        JavaType::Byte | JavaType::Short => return (JavaType::Int, erased(JavaType::Int)),
        _ => return (java_type, erased(java_type)),
    };
    let descriptor = [b"(", &erased(java_type)[..], b")", STRING_TYPE].concat();
    code.load(java_type, slot).call(op::INVOKESTATIC, [class, name, &descriptor]).store(JavaType::Reference, slot);
    (JavaType::Reference, STRING_TYPE.to_vec())
}

fn write(parameters: &[&'static Class], texts: &[Vec<u8>]) -> Option<Vec<u8>> {
    let (suffix, prefixes) = texts.split_last()?;
    let (state, buffer) = (slots(parameters), slots(parameters) + 2);
    let mut code = Assembler::default();
    let parts: Vec<_> = (parameters.iter().enumerate())
        .map(|(index, class)| (slots(&parameters[..index]), class.java_type()))
        .map(|(slot, java_type)| (slot, stringify(&mut code, java_type, slot)))
        .collect();

    let is_wide = texts.iter().flat_map(|text| mutf8::units(text)).any(|unit| unit > 0xff);
    code.long(prefixes.iter().flat_map(|text| mutf8::units(text)).count() as i64 + if is_wide { UTF16 } else { 0 });
    for (slot, (java_type, descriptor)) in &parts {
        code.load(*java_type, *slot)
            .call(op::INVOKESTATIC, [HELPER, b"mix", &[b"(J", &descriptor[..], b")J"].concat()]);
    }
    code.store(JavaType::Long, state);
    let allocate: [&[u8]; 3] = if suffix.is_empty() {
        [HELPER, b"newArray", b"(J)[B"]
    } else {
        code.string(suffix);
        [HELPER, b"newArrayWithSuffix", b"(Ljava/lang/String;J)[B"]
    };
    code.load(JavaType::Long, state).call(op::INVOKESTATIC, allocate);
    code.plain(op::DUP).store(JavaType::Reference, buffer).load(JavaType::Long, state);
    for ((slot, (java_type, descriptor)), prefix) in parts.iter().zip(prefixes).rev() {
        code.load_object(buffer).load(*java_type, *slot);
        _ = if prefix.is_empty() && !Trait::MandatoryPrefixes.holds() {
            code.plain(op::ACONST_NULL)
        } else {
            code.string(prefix)
        };
        code.call(op::INVOKESTATIC, [HELPER, b"prepend", &[b"(J[B", &descriptor[..], STRING_TYPE, b")J"].concat()]);
    }
    code.call(op::INVOKESTATIC, [HELPER, b"newString", b"([BJ)Ljava/lang/String;"]).return_value(JavaType::Reference);
    let erased: Vec<u8> = parameters.iter().flat_map(|class| erased(class.java_type())).collect();
    code.end_adapter(&[b"(", &erased[..], b")", STRING_TYPE].concat(), 7, 3);
    code.finish(b"java/lang/String$$Concat", &[])
}

pub fn link(thread: &mut Thread, site: &Site) -> Option<Adapter> {
    if !site.signature.result.is_boot_class("java/lang/String") || slots(&site.signature.parameters) > MOST_SLOTS {
        return None;
    }
    let bytes = write(&site.signature.parameters, &split_recipe(site)?)?;
    let key = xxhash_rust::xxh3::xxh3_64(&bytes);
    let shared = SHARED.lock().get(&key).copied();
    if let Some(class) = shared.filter(|class| class.file().is_some_and(|file| file.bytes() == bytes)) {
        return adapter_in(class);
    }
    let hidden = Hidden { is_strong: !site.caller.is_unloadable(), ..Hidden::default() };
    let class = vm()
        .boot_loader()
        .define(thread, bytes.into(), &Definition { hidden: Some(hidden), ..Definition::default() })
        .ok()?;
    if hidden.is_strong {
        SHARED.lock().insert(key, class);
    }
    adapter_in(class)
}

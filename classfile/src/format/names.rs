//! The grammar of names and descriptors (JVMS 4.2 and 4.3).

use super::{Checked, Checker, require};
use crate::descriptor::{JavaType, MethodDescriptor};
use crate::mutf8::to_str;

const MAX_DIMENSIONS: usize = 255;

fn is_unqualified(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

fn is_class_name(name: &[u8]) -> bool {
    let mut previous = b'/';
    let is_illegal = |&byte: &u8| {
        let follows_slash = std::mem::replace(&mut previous, byte) == b'/';
        matches!(byte, b'.' | b';' | b'[') || follows_slash && byte == b'/'
    };
    !name.iter().any(is_illegal) && previous != b'/'
}

fn is_field_descriptor(descriptor: &[u8]) -> bool {
    let dimensions = descriptor.iter().take_while(|&&byte| byte == b'[').count();
    let is_element = match &descriptor[dimensions..] {
        [b'L', name @ .., b';'] => is_class_name(name),
        [letter] => b"ZBCSIJFD".contains(letter),
        _ => false,
    };
    is_element && dimensions <= MAX_DIMENSIONS
}

pub(super) fn is_method_descriptor(descriptor: &[u8]) -> bool {
    let mut parameters = MethodDescriptor::new(descriptor).parameters();
    descriptor.starts_with(b"(")
        && parameters.all(is_field_descriptor)
        && matches!(parameters.rest(), [b')', result @ ..] if result == b"V" || is_field_descriptor(result))
}

pub(super) fn class_name(name: &[u8]) -> Checked {
    let is_legal = if name.starts_with(b"[") { is_field_descriptor(name) } else { is_class_name(name) };
    require!(is_legal, "Illegal class name \"{}\" in class file %s", to_str(name));
    Ok(())
}

pub(super) fn variable(name: &[u8], descriptor: &[u8]) -> Checked {
    require!(is_unqualified(name), "Illegal field name \"{}\" in class %s", to_str(name));
    signature(is_field_descriptor(descriptor), "Field", name, descriptor)
}

impl Checker<'_, '_> {
    pub(super) fn method_name_and_type(&self, name: &[u8], descriptor: &[u8]) -> Checked {
        let is_initializer = name == b"<init>" || name == b"<clinit>";
        let is_plain = || is_unqualified(name) && !name.iter().any(|byte| matches!(byte, b'<' | b'>'));
        let is_legal = is_initializer || is_plain();
        require!(is_legal, "Illegal method name \"{}\" in class %s", to_str(name));
        let suits_name = match name {
            b"<clinit>" if self.major >= 51 => descriptor == b"()V",
            _ => !is_initializer || MethodDescriptor::new(descriptor).return_type() == JavaType::Void,
        };
        signature(suits_name && is_method_descriptor(descriptor), "Method", name, descriptor)
    }
}

pub(super) fn signature(is_legal: bool, what: &str, name: &[u8], descriptor: &[u8]) -> Checked {
    let mut classes = descriptor
        .split_inclusive(|&byte| byte == b';')
        .filter_map(|part| part.strip_suffix(b";")?.splitn(2, |&byte| byte == b'L').nth(1));
    let problem = "Class name is empty or contains illegal character in descriptor";
    require!(is_legal || classes.all(is_class_name), "{problem} in class file %s");
    require!(is_legal, "{what} \"{}\" in class %s has illegal signature \"{}\"", to_str(name), to_str(descriptor));
    Ok(())
}

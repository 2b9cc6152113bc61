//! Checks that each constant is well formed and refers to constants of the right kinds.

use super::names::{class_name, is_method_descriptor, signature, variable};
use super::{Checked, Checker, require};
use crate::error::{FormatError, malformed};
use crate::mutf8;
use crate::pool::{ReferenceKind, Tag};

impl<'a> Checker<'_, 'a> {
    /// Gives the number of bootstrap methods that the constants need.
    pub(super) fn constants(&self) -> Result<u32, FormatError> {
        let pool = &self.file.pool;
        let mut bootstraps_needed = 0;
        for index in 1..pool.count() {
            let Some((tag, mut reader)) = pool.entry(index) else { continue };
            let since = match tag {
                Tag::MethodHandle | Tag::MethodType | Tag::InvokeDynamic => 51,
                Tag::Dynamic => 55,
                _ => 0,
            };
            let number = tag as u8;
            require!(self.major >= since, "Class file version does not support constant tag {number} in class file %s");
            let kind = if tag == Tag::MethodHandle { reader.u8() } else { None };
            let [first, second] = [reader.u16().unwrap_or(0), reader.u16().unwrap_or(0)];
            match tag {
                Tag::Utf8 => {
                    let is_legal = self.is_legal_text(pool.utf8(index).unwrap_or_default());
                    require!(is_legal, "Illegal UTF8 string in constant pool in class file %s");
                }
                Tag::Integer | Tag::Float | Tag::Long | Tag::Double => {}
                Tag::Class => class_name(self.text(first)?)?,
                Tag::String => drop(self.text(first)?),
                Tag::NameAndType => {
                    let (name, descriptor) = (self.text(first)?, self.text(second)?);
                    match descriptor {
                        [b'(', ..] => self.method_name_and_type(name, descriptor)?,
                        _ => variable(name, descriptor)?,
                    }
                }
                Tag::Field | Tag::Method | Tag::InterfaceMethod => {
                    self.expect(first, &[Tag::Class])?;
                    let name = self.use_name_and_type(second, tag != Tag::Field)?;
                    let is_legal = tag != Tag::Method || !name.starts_with(b"<") || name == b"<init>";
                    require!(is_legal, "Bad method name at constant pool index {index} in class file %s");
                }
                Tag::MethodHandle => self.method_handle(index, kind.and_then(ReferenceKind::from_number), first)?,
                Tag::MethodType => {
                    let descriptor = self.text(first)?;
                    signature(is_method_descriptor(descriptor), "Method", b"", descriptor)?;
                }
                Tag::Dynamic | Tag::InvokeDynamic => {
                    self.use_name_and_type(second, tag == Tag::InvokeDynamic)?;
                    bootstraps_needed = bootstraps_needed.max(u32::from(first) + 1);
                }
                Tag::Module | Tag::Package => return Err(malformed!("Unknown constant tag {number} in class file %s")),
            }
        }
        Ok(bootstraps_needed)
    }

    /// Old files may spell a character with more bytes than it needs.
    fn is_legal_text(&self, mut bytes: &[u8]) -> bool {
        if bytes.iter().fold(true, |is_plain, byte| is_plain & (1..0x80).contains(byte)) {
            return true;
        }
        while let Some((unit, len)) = mutf8::sequence(bytes) {
            if bytes[0] == 0 || len != mutf8::encoded_len(unit) && self.major > 47 {
                return false;
            }
            bytes = &bytes[len..];
        }
        bytes.is_empty()
    }

    fn text(&self, index: u16) -> Result<&'a [u8], FormatError> {
        self.file.pool.utf8(index).ok_or_else(|| invalid_index(index))
    }

    pub(super) fn has_tag(&self, index: u16, tags: &[Tag]) -> bool {
        self.file.pool.tag(index).is_some_and(|tag| tags.contains(&tag))
    }

    fn expect(&self, index: u16, tags: &[Tag]) -> Checked {
        if self.has_tag(index, tags) { Ok(()) } else { Err(invalid_index(index)) }
    }

    /// Checks that a name and type is a method's or a field's, and gives the name.
    fn use_name_and_type(&self, index: u16, is_method: bool) -> Result<&'a [u8], FormatError> {
        let (name, descriptor) = self.file.pool.name_and_type(index).ok_or_else(|| invalid_index(index))?;
        let what = if is_method { "Method" } else { "Field" };
        signature(descriptor.starts_with(b"(") == is_method, what, name, descriptor).map(|()| name)
    }

    fn method_handle(&self, index: u16, kind: Option<ReferenceKind>, member: u16) -> Checked {
        use ReferenceKind::*;
        let Some(kind) = kind else {
            return Err(malformed!("Bad method handle kind at constant pool index {index} in class file %s"));
        };
        let (tags, what): (&[Tag], _) = match kind {
            GetField | GetStatic | PutField | PutStatic => (&[Tag::Field], "a field"),
            InvokeStatic | InvokeSpecial if self.major >= 52 => (&[Tag::Method, Tag::InterfaceMethod], "a method"),
            InvokeInterface => (&[Tag::InterfaceMethod], "an interface method"),
            _ => (&[Tag::Method], "a method"),
        };
        require!(self.has_tag(member, tags), "Invalid constant pool index {member} in class file %s (not {what})");
        let is_constructor = self.file.pool.member(member).is_some_and(|member| member.name == b"<init>");
        let what = if kind == NewInvokeSpecial { "constructor" } else { "method" };
        let is_legal = tags == [Tag::Field] || is_constructor == (kind == NewInvokeSpecial);
        require!(is_legal, "Bad {what} name at constant pool index {member} in class file %s");
        Ok(())
    }
}

fn invalid_index(index: u16) -> FormatError {
    malformed!("Invalid constant pool index {index} in class file %s")
}

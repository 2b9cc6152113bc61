//! Checks fields, methods and method bodies.

use super::names::variable;
use super::{Checked, Checker, duplicate, require};
use crate::access::*;
use crate::attributes::{LineNumber, LocalVariable};
use crate::class::Member;
use crate::code::Code;
use crate::descriptor::JavaType;
use crate::error::malformed;
use crate::mutf8::to_str;
use crate::pool::Tag;
use crate::reader::Reader;

const MAX_ARGUMENT_SLOTS: u16 = 255;

/// The start, length, slot and name of each entry in a method's tables of local variables.
type Variables = smallvec::SmallVec<[u16; 4], 16>;

fn has_one_visibility(flags: u16) -> bool {
    (flags & (PUBLIC | PRIVATE | PROTECTED)).count_ones() <= 1
}

fn check_distinct<'a>(what: &str, members: impl Iterator<Item = Member<'a>>) -> Checked {
    // The lengths come first because they compare fastest.
    let keys = members.map(|it| (it.name.len() << 16 | it.descriptor.len(), it.name, it.descriptor));
    duplicate(keys).map_or(Ok(()), |(_, name, descriptor)| {
        let (name, descriptor) = (to_str(name), to_str(descriptor));
        Err(malformed!("Duplicate {what} name \"{name}\" with signature \"{descriptor}\" in class file %s"))
    })
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn fields(&self) -> Checked {
        for field in self.file.fields() {
            let flags = field.access & FIELD_MASK;
            let is_legal = match self.file.is_interface() {
                true => flags & !(SYNTHETIC | if self.major < 49 { ENUM } else { 0 }) == PUBLIC | STATIC | FINAL,
                false => has_one_visibility(flags) && flags & (FINAL | VOLATILE) != FINAL | VOLATILE,
            };
            require!(is_legal, "Illegal field modifiers in class %s: 0x{flags:X}");
            variable(field.name, field.descriptor)?;
            self.each_attribute(field.attributes, "field", |name, contents| match name {
                b"ConstantValue" if field.is(STATIC) => self.constant_value(&field, contents).map(|()| true),
                _ => self.common_attribute(name, contents),
            })?;
        }
        check_distinct("field", self.file.fields())
    }

    fn constant_value(&self, field: &Member, contents: &[u8]) -> Checked {
        let &[high, low] = contents else {
            return Err(malformed!("Invalid ConstantValue field attribute length {} in class file %s", contents.len()));
        };
        let index = u16::from_be_bytes([high, low]);
        let is_in_pool = (1..self.file.pool.count()).contains(&index);
        require!(is_in_pool, "Bad initial value index {index} in ConstantValue attribute in class file %s");
        let tag = match JavaType::of(field.descriptor) {
            JavaType::Long => Tag::Long,
            JavaType::Float => Tag::Float,
            JavaType::Double => Tag::Double,
            JavaType::Reference => {
                let is_string = field.descriptor == b"Ljava/lang/String;" && self.has_tag(index, &[Tag::String]);
                require!(is_string, "Bad string initial value in class file %s");
                Tag::String
            }
            _ => Tag::Integer,
        };
        require!(self.has_tag(index, &[tag]), "Inconsistent constant value type in class file %s");
        Ok(())
    }

    pub(super) fn methods(&self) -> Checked {
        self.file.methods().try_for_each(|method| self.method(method))?;
        check_distinct("method", self.file.methods())
    }

    fn method(&self, mut method: Member<'a>) -> Checked {
        let is_interface_constructor = self.file.is_interface() && method.name == b"<init>";
        require!(!is_interface_constructor, "Interface cannot have a method named <init> in class file %s");
        self.method_name_and_type(method.name, method.descriptor)?;
        if method.name == b"<clinit>" {
            require!(method.is(STATIC) || self.major < 51, "Method <clinit> is not static in class file %s");
            method.access = STATIC;
        } else {
            let (name, flags) = (method.name, method.access & METHOD_MASK);
            let is_legal = self.are_legal_method_flags(flags, name == b"<init>");
            require!(is_legal, "Method {} in class %s has illegal modifiers: 0x{flags:X}", to_str(name));
        }
        let argument_slots = method.argument_slots();
        require!(argument_slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature in class file %s");

        let mut needs_code = !method.is(NATIVE | ABSTRACT);
        self.each_attribute(method.attributes, "method", |name, contents| {
            match name {
                b"Code" => {
                    let may_have_code = !method.is(NATIVE | ABSTRACT);
                    require!(may_have_code, "Code attribute in native or abstract methods in class file %s");
                    needs_code = false;
                    self.code(contents, argument_slots)?;
                }
                b"Exceptions" => self.class_list("Exceptions", contents)?,
                b"MethodParameters" => {
                    let is_whole = matches!(contents, [count, rest @ ..] if rest.len() == 4 * usize::from(*count));
                    let len = contents.len();
                    require!(is_whole, "Invalid MethodParameters method attribute length {len} in class file %s");
                }
                _ => return self.common_attribute(name, contents),
            }
            Ok(true)
        })?;
        require!(!needs_code, "Absent Code attribute in method that is not native or abstract in class file %s");
        Ok(())
    }

    fn are_legal_method_flags(&self, flags: u16, is_constructor: bool) -> bool {
        let has = |flag| flags & flag != 0;
        let since = |major, flags| if self.major >= major { flags } else { 0 };
        let strict = STRICT & !since(61, STRICT);
        match self.file.is_interface() {
            true if self.major >= 52 => {
                has(PUBLIC) != has(PRIVATE)
                    && !has(NATIVE | PROTECTED | FINAL | SYNCHRONIZED)
                    && !(has(ABSTRACT) && has(PRIVATE | STATIC | strict))
            }
            true => {
                let forbidden = STATIC | FINAL | NATIVE | since(49, PRIVATE | PROTECTED | SYNCHRONIZED | STRICT);
                has(PUBLIC) && has(ABSTRACT) && !has(forbidden)
            }
            false if !has_one_visibility(flags) => false,
            false if is_constructor => !has(STATIC | FINAL | SYNCHRONIZED | NATIVE | ABSTRACT | since(49, BRIDGE)),
            false => !(has(ABSTRACT) && has(FINAL | NATIVE | PRIVATE | STATIC | since(49, SYNCHRONIZED | strict))),
        }
    }

    fn code(&self, contents: &'a [u8], argument_slots: u16) -> Checked {
        let mut reader = Reader::new(contents);
        let Some(code) = Code::read(&mut reader).filter(|_| reader.rest.is_empty()) else {
            return Err(malformed!("Code segment has wrong length in class file %s"));
        };
        let len = code.bytecode.len();
        require!((1..=0xFFFF).contains(&len), "Invalid method Code length {len} in class file %s");
        require!(argument_slots <= code.max_locals, "Arguments can't fit into locals in class file %s");
        let len = len as u16;
        for handler in code.handlers {
            let is_in_code = handler.start < handler.end && handler.end <= len;
            require!(is_in_code, "Illegal exception table range in class file %s");
            require!(handler.target < len, "Illegal exception table handler in class file %s");
            let is_class = handler.catch_type == 0 || self.has_tag(handler.catch_type, &[Tag::Class]);
            require!(is_class, "Catch type in exception table has bad constant type in class file %s");
        }
        let [mut plain, mut generic] = [Variables::new(), Variables::new()];
        self.each_attribute(code.attributes, "code", |name, contents| {
            match name {
                b"LineNumberTable" => {
                    let is_in_code = self.table::<LineNumber>(name, contents)?.iter().all(|entry| entry.start < len);
                    require!(is_in_code, "Invalid pc in LineNumberTable in class file %s");
                }
                b"LocalVariableTable" => self.local_variables(&code, name, contents, &mut plain)?,
                b"LocalVariableTypeTable" if self.major >= 49 => {
                    self.local_variables(&code, name, contents, &mut generic)?
                }
                _ => {}
            }
            Ok(name == b"StackMapTable" && self.major >= 50)
        })?;
        if self.major >= 49 && !plain.is_empty() { self.match_variables(plain, generic) } else { Ok(()) }
    }

    fn match_variables(&self, mut plain: Variables, generic: Variables) -> Checked {
        let name = |[.., name]: [u16; 4]| to_str(self.file.pool.utf8(name).unwrap_or_default());
        for (table, entries) in [("LocalVariableTable", &plain), ("LocalVariableTypeTable", &generic)] {
            if let Some(&entry) = duplicate(entries.iter()) {
                return Err(malformed!("Duplicated {table} attribute entry for '{}' in class file %s", name(entry)));
            }
        }
        plain.sort_unstable();
        generic.iter().find(|entry| plain.binary_search(entry).is_err()).map_or(Ok(()), |&entry| {
            Err(malformed!("LVTT entry for '{}' in class file %s does not match any LVT entry", name(entry)))
        })
    }

    fn local_variables(&self, code: &Code, table: &[u8], contents: &'a [u8], seen: &mut Variables) -> Checked {
        let (pool, is_generic) = (&self.file.pool, table != b"LocalVariableTable");
        let entries = self.table(table, contents)?;
        let table = if is_generic { "LocalVariableTypeTable" } else { "LocalVariableTable" };
        for LocalVariable { start, length, name, descriptor, slot } in entries {
            seen.push([start, length, slot, name]);
            require!(usize::from(start) < code.bytecode.len(), "Invalid pc {start} in {table} in class file %s");
            let is_in_code = usize::from(start) + usize::from(length) <= code.bytecode.len();
            require!(is_in_code, "Invalid length {length} in {table} in class file %s");
            let text = |index, what: &str| {
                let error = || malformed!("{what} index {index} in {table} has bad constant type in class file %s");
                pool.utf8(index).ok_or_else(error)
            };
            let (name, descriptor) = (text(name, "Name")?, text(descriptor, "Signature")?);
            let descriptor = if is_generic { b"I" } else { descriptor };
            variable(name, descriptor)?;
            let fits = slot.checked_add(JavaType::of(descriptor).slots()).is_some_and(|end| end <= code.max_locals);
            require!(fits, "Invalid index {slot} in {table} in class file %s");
        }
        Ok(())
    }
}

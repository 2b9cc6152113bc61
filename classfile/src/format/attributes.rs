//! Checks attribute lists, and the attributes of a class.

use smallvec::SmallVec;

use super::names::variable;
use super::{Checked, Checker, duplicate, require};
use crate::access::FINAL;
use crate::attributes::{Attributes, BootstrapMethod, EnclosingMethod, InnerClass};
use crate::error::{FormatError, malformed};
use crate::mutf8::to_str;
use crate::pool::Tag;
use crate::reader::{Entry, Reader, Table};

/// Whether the attribute that was checked may occur only once in its list.
type IsUnique = Result<bool, FormatError>;

fn wrong_length(name: &[u8], contents: &[u8]) -> FormatError {
    match name {
        b"LineNumberTable" => malformed!("LineNumberTable attribute has wrong length in class file %s"),
        b"BootstrapMethods" => malformed!("Bad length on BootstrapMethods in class file %s"),
        _ => malformed!("Wrong {} attribute length {} in class file %s", to_str(name), contents.len()),
    }
}

fn repeated(name: &[u8], owner: &str) -> FormatError {
    match (to_str(name), owner) {
        (name, _) if name == "Code" || name == "StackMapTable" => {
            malformed!("Multiple '{name}' attributes in class file %s")
        }
        (name, "field" | "method") => malformed!("Multiple {name} attributes for {owner} in class file %s"),
        (name, _) => malformed!("Multiple {name} attributes in class file %s"),
    }
}

/// Reads an attribute to its very end.
fn whole<'a, T>(
    name: &[u8],
    contents: &'a [u8],
    read: impl FnOnce(&mut Reader<'a>) -> Option<T>,
) -> Result<T, FormatError> {
    let mut reader = Reader::new(contents);
    read(&mut reader).filter(|_| reader.rest.is_empty()).ok_or_else(|| wrong_length(name, contents))
}

impl<'a> Checker<'_, 'a> {
    /// Checks each attribute of a list by its name and contents.
    pub(super) fn each_attribute(
        &self,
        attributes: Attributes<'a>,
        owner: &str,
        mut check: impl FnMut(&'a [u8], &'a [u8]) -> IsUnique,
    ) -> Checked {
        let mut seen = SmallVec::<&[u8], 8>::new();
        for attribute in attributes.iter() {
            let index = attribute.name_index;
            let Some(name) = self.file.pool.utf8(index) else {
                return Err(malformed!("Invalid {owner} attribute name at {index} in class file %s"));
            };
            if check(name, attribute.contents)? {
                if seen.contains(&name) {
                    return Err(repeated(name, owner));
                }
                seen.push(name);
            }
        }
        Ok(())
    }

    pub(super) fn table<T: Entry>(&self, name: &[u8], contents: &'a [u8]) -> Result<Table<'a, T>, FormatError> {
        whole(name, contents, Reader::table)
    }

    fn index_in(&self, name: &[u8], index: u16, tag: Tag) -> Checked {
        let is_legal = self.has_tag(index, &[tag]);
        require!(is_legal, "Invalid constant pool index {index} in {} attribute in class file %s", to_str(name));
        Ok(())
    }

    fn optional_index_in(&self, name: &[u8], index: u16, tag: Tag) -> Checked {
        if index == 0 { Ok(()) } else { self.index_in(name, index, tag) }
    }

    fn single_index(&self, name: &[u8], contents: &[u8], tag: Tag) -> Checked {
        self.index_in(name, whole(name, contents, Reader::u16)?, tag)
    }

    pub(super) fn class_list(&self, name: impl AsRef<[u8]>, contents: &'a [u8]) -> Checked {
        let name = name.as_ref();
        self.table(name, contents)?.iter().try_for_each(|index| self.index_in(name, index, Tag::Class))
    }

    /// The attributes that classes, fields, methods and record components share.
    pub(super) fn common_attribute(&self, name: &[u8], contents: &[u8]) -> IsUnique {
        match name {
            b"Synthetic" | b"Deprecated" => whole(name, contents, |_| Some(false)),
            _ if self.major < 49 => Ok(false),
            b"Signature" => self.single_index(name, contents, Tag::Utf8).map(|()| true),
            b"AnnotationDefault"
            | b"RuntimeVisibleAnnotations"
            | b"RuntimeInvisibleAnnotations"
            | b"RuntimeVisibleParameterAnnotations"
            | b"RuntimeInvisibleParameterAnnotations"
            | b"RuntimeVisibleTypeAnnotations"
            | b"RuntimeInvisibleTypeAnnotations" => Ok(true),
            _ => Ok(false),
        }
    }

    pub(super) fn class_attributes(&self, bootstraps_needed: u32) -> Checked {
        let mut bootstraps = None;
        self.each_attribute(self.file.attributes, "class", |name, contents| {
            match (name, self.major) {
                (b"SourceFile", _) => self.single_index(name, contents, Tag::Utf8)?,
                (b"SourceDebugExtension", _) => {}
                (b"InnerClasses", _) => self.inner_classes(name, contents)?,
                (b"EnclosingMethod", 49..) => {
                    let EnclosingMethod { class, method } = whole(name, contents, |it| it.entries(1)?.get(0))?;
                    self.index_in(name, class, Tag::Class)?;
                    self.optional_index_in(name, method, Tag::NameAndType)?;
                }
                (b"BootstrapMethods", 51..) => bootstraps = Some(self.bootstrap_methods(name, contents)?),
                (b"NestHost", 55..) => {
                    let has_members = self.file.attributes.find(&self.file.pool, "NestMembers").is_some();
                    require!(!has_members, "Conflicting NestHost and NestMembers attributes in class file %s");
                    self.single_index(name, contents, Tag::Class)?;
                }
                (b"NestMembers", 55..) => self.class_list(name, contents)?,
                (b"Record", 60..) => self.record(name, contents)?,
                (b"PermittedSubclasses", 61..) => {
                    let is_final = self.file.access & FINAL != 0;
                    require!(!is_final, "PermittedSubclasses attribute in final class in class file %s");
                    self.class_list(name, contents)?;
                }
                _ => return self.common_attribute(name, contents),
            }
            Ok(true)
        })?;
        require!(bootstraps.is_some() || bootstraps_needed == 0, "Missing BootstrapMethods attribute in class file %s");
        require!(bootstraps.unwrap_or(0) >= bootstraps_needed, "Short length on BootstrapMethods in class file %s");
        Ok(())
    }

    fn inner_classes(&self, name: &[u8], contents: &'a [u8]) -> Checked {
        // Old compilers wrote this attribute with bytes to spare.
        let entries = match self.major {
            49.. => self.table::<InnerClass>(name, contents)?,
            _ => Reader::new(contents).table().ok_or_else(|| wrong_length(name, contents))?,
        };
        for entry in entries {
            self.index_in(name, entry.inner_class, Tag::Class)?;
            self.optional_index_in(name, entry.outer_class, Tag::Class)?;
            self.optional_index_in(name, entry.name, Tag::Utf8)?;
            require!(entry.inner_class != entry.outer_class, "Class is both outer and inner class in class file %s");
            self.class_flags(entry.access)?;
        }
        let repeated = duplicate(entries.iter().map(|it| (it.inner_class, it.outer_class, it.name, it.access)));
        require!(repeated.is_none() || self.major < 49, "Duplicate entry in InnerClasses attribute in class file %s");
        Ok(())
    }

    /// Gives their number.
    fn bootstrap_methods(&self, name: &[u8], contents: &'a [u8]) -> Result<u32, FormatError> {
        let read_all = |reader: &mut Reader<'a>| (0..reader.u16()?).map(|_| BootstrapMethod::read(reader)).collect();
        let methods: Vec<_> = whole(name, contents, read_all)?;
        for BootstrapMethod { handle, arguments } in &methods {
            let is_handle = self.has_tag(*handle, &[Tag::MethodHandle]);
            require!(is_handle, "bootstrap_method_index {handle} has bad constant type in class file %s");
            if let Some(index) = arguments.iter().find(|&index| self.file.pool.loadable_kind(index).is_none()) {
                return Err(malformed!("argument_index {index} has bad constant type in class file %s"));
            }
        }
        Ok(methods.len() as u32)
    }

    fn record(&self, name: &[u8], contents: &'a [u8]) -> Checked {
        let read_one = |reader: &mut Reader<'a>| Some(([reader.u16()?, reader.u16()?], Attributes::read(reader)?));
        let components: Vec<_> =
            whole(name, contents, |reader| (0..reader.u16()?).map(|_| read_one(reader)).collect())?;
        for (indices, attributes) in components {
            indices.iter().try_for_each(|&index| self.index_in(name, index, Tag::Utf8))?;
            let [name, descriptor] = indices.map(|index| self.file.pool.utf8(index).unwrap_or_default());
            variable(name, descriptor)?;
            self.each_attribute(attributes, "record", |name, contents| self.common_attribute(name, contents))?;
        }
        Ok(())
    }
}

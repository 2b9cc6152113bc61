//! A parsed class file and its fields and methods.
//!
//! Parsing makes one pass and two allocations: the offsets of the constants and those of the members.

use crate::access;
use crate::attributes::Attributes;
use crate::code::Code;
use crate::descriptor::MethodDescriptor;
use crate::error::{FormatError, malformed};
use crate::pool::{ConstantPool, Tag};
use crate::reader::{Reader, Table};

const MAGIC: u32 = 0xCAFE_BABE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    /// Reads the first eight bytes of a class file.
    pub fn of(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::new(bytes);
        match (reader.u32(), reader.u16(), reader.u16()) {
            (Some(MAGIC), Some(minor), Some(major)) => Ok(Self { major, minor }),
            (Some(magic), Some(_), Some(_)) => Err(malformed!("Incompatible magic value {magic} in class file %s")),
            _ => Err(FormatError::truncated()),
        }
    }
}

/// A field or a method.
#[derive(Clone, Copy, Debug, Default)]
pub struct Member<'a> {
    pub access: u16,
    pub name_index: u16,
    pub descriptor_index: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub attributes: Attributes<'a>,
}

impl<'a> Member<'a> {
    /// Steps over a member, and checks that its name and descriptor can be read.
    #[inline(always)]
    fn skip(reader: &mut Reader<'a>, pool: &ConstantPool<'a>, what: &str) -> Result<(), FormatError> {
        let (Some(_access), Some(name), Some(descriptor)) = (reader.u16(), reader.u16(), reader.u16()) else {
            return Err(FormatError::truncated());
        };
        for (index, part) in [(name, "name"), (descriptor, "signature")] {
            if !pool.has(index, Tag::Utf8) {
                return Err(match what {
                    "field" => malformed!("Invalid constant pool index {index} for field {part} in class file %s"),
                    _ => malformed!("Illegal constant pool index {index} for method {part} in class file %s"),
                });
            }
        }
        Attributes::read(reader).map(drop).ok_or_else(FormatError::truncated)
    }

    #[inline(always)]
    fn at(mut reader: Reader<'a>, pool: &ConstantPool<'a>) -> Option<Self> {
        let (access, name_index, descriptor_index) = (reader.u16()?, reader.u16()?, reader.u16()?);
        let (name, descriptor) = (pool.utf8(name_index)?, pool.utf8(descriptor_index)?);
        Some(Self { access, name_index, descriptor_index, name, descriptor, attributes: Attributes::at(reader)? })
    }

    /// Whether any of these access flags is set.
    #[inline]
    pub fn is(&self, flags: u16) -> bool {
        self.access & flags != 0
    }

    /// The local slots that a method's arguments take, the receiver included.
    pub fn argument_slots(&self) -> u16 {
        MethodDescriptor::new(self.descriptor).parameter_slots().saturating_add(u16::from(!self.is(access::STATIC)))
    }

    /// A method's body. Native and abstract methods have none.
    pub fn code(&self, pool: &ConstantPool<'a>) -> Option<Code<'a>> {
        Code::parse(self.attributes.find(pool, "Code")?)
    }
}

#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    pub version: Version,
    pub pool: ConstantPool<'a>,
    pub access: u16,
    pub this_class: u16,
    /// 0 for `java/lang/Object`.
    pub super_class: u16,
    pub name: &'a [u8],
    /// Indices of class constants.
    pub interfaces: Table<'a, u16>,
    pub attributes: Attributes<'a>,
    /// Where each field starts, then each method.
    members: Box<[u32]>,
    field_count: u16,
}

impl<'a> ClassFile<'a> {
    /// Finds the parts of a class file, and checks that the names of the class, its supertypes and its
    /// members can be read. That is enough for a trusted class; any other also needs its format checked.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let version = Version::of(bytes)?;
        if u32::try_from(bytes.len()).is_err() {
            return Err(malformed!("Class file %s is larger than 4 GB"));
        }
        let mut reader = Reader::new(&bytes[8..]);
        let pool = ConstantPool::parse(bytes, &mut reader)?;
        let (Some(access), Some(this_class), Some(super_class), Some(interfaces)) =
            (reader.u16(), reader.u16(), reader.u16(), reader.table::<u16>())
        else {
            return Err(FormatError::truncated());
        };
        let Some(name) = pool.class_name(this_class) else {
            return Err(malformed!("Invalid this class index {this_class} in constant pool in class file %s"));
        };
        if super_class != 0 && pool.class_name(super_class).is_none() {
            return Err(malformed!("Invalid superclass index {super_class} in class file %s"));
        }
        if let Some(index) = interfaces.iter().find(|&index| pool.class_name(index).is_none()) {
            return Err(malformed!("Interface name has bad constant pool index {index} in class file %s"));
        }

        let mut members = Vec::new();
        let mut read_members = |what| {
            let count = reader.u16().ok_or_else(FormatError::truncated)?;
            members.reserve_exact(count.into());
            for _ in 0..count {
                members.push((bytes.len() - reader.rest.len()) as u32);
                Member::skip(&mut reader, &pool, what)?;
            }
            Ok::<_, FormatError>(count)
        };
        let field_count = read_members("field")?;
        read_members("method")?;

        let attributes = Attributes::read(&mut reader).ok_or_else(FormatError::truncated)?;
        if !reader.rest.is_empty() {
            return Err(malformed!("Extra bytes at the end of class file %s"));
        }
        let members = members.into();
        Ok(Self { version, pool, access, this_class, super_class, name, interfaces, attributes, members, field_count })
    }

    /// The whole file.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.pool.file()
    }

    /// The entries of the constant pool, as the file has them.
    pub fn pool_bytes(&self) -> &'a [u8] {
        let mut reader = Reader::new(&self.bytes()[8..]);
        ConstantPool::parse(self.bytes(), &mut reader)
            .map_or(&[], |_| &self.bytes()[10..self.bytes().len() - reader.rest.len()])
    }

    #[inline]
    pub fn is_interface(&self) -> bool {
        self.access & access::INTERFACE != 0
    }

    pub fn super_name(&self) -> Option<&'a [u8]> {
        self.pool.class_name(self.super_class)
    }

    pub fn interface_names(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.interfaces.iter().map(|index| self.pool.class_name(index).unwrap_or_default())
    }

    #[inline]
    pub fn fields(&self) -> impl ExactSizeIterator<Item = Member<'a>> + DoubleEndedIterator + Clone {
        self.members[..self.field_count.into()].iter().map(|&offset| self.member_at(offset))
    }

    #[inline]
    pub fn methods(&self) -> impl ExactSizeIterator<Item = Member<'a>> + DoubleEndedIterator + Clone {
        self.members[self.field_count.into()..].iter().map(|&offset| self.member_at(offset))
    }

    /// The field at this position in the file.
    #[inline]
    pub fn field(&self, index: usize) -> Option<Member<'a>> {
        self.members[..self.field_count.into()].get(index).map(|&offset| self.member_at(offset))
    }

    /// The method at this position in the file.
    #[inline]
    pub fn method(&self, index: usize) -> Option<Member<'a>> {
        self.members[self.field_count.into()..].get(index).map(|&offset| self.member_at(offset))
    }

    #[inline(always)]
    fn member_at(&self, offset: u32) -> Member<'a> {
        // `parse` read this member already, so it cannot fail.
        Member::at(Reader::new(&self.bytes()[offset as usize..]), &self.pool).unwrap_or_default()
    }
}

//! The constant pool: the file's bytes and one offset for each entry, decoded on demand.
//!
//! An accessor answers `None` for an index that is out of range or names another kind of entry.

use crate::descriptor::{JavaType, Kind};
use crate::error::{FormatError, malformed};
use crate::reader::Reader;

/// Defines an enum whose variants the class file gives by number.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $number:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum $name { $($variant = $number),* }

        impl $name {
            #[inline]
            pub const fn from_number(number: u8) -> Option<Self> {
                match number { $($number => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

numbered! {
    Tag {
        Utf8 = 1, Integer = 3, Float = 4, Long = 5, Double = 6, Class = 7, String = 8, Field = 9, Method = 10,
        InterfaceMethod = 11, NameAndType = 12, MethodHandle = 15, MethodType = 16, Dynamic = 17,
        InvokeDynamic = 18, Module = 19, Package = 20,
    }
}

numbered! {
    /// What a method handle constant does. The numbers are also those of `java.lang.invoke`.
    ReferenceKind {
        GetField = 1, GetStatic = 2, PutField = 3, PutStatic = 4, InvokeVirtual = 5, InvokeStatic = 6,
        InvokeSpecial = 7, NewInvokeSpecial = 8, InvokeInterface = 9,
    }
}

/// By tag: an entry's bytes apart from any text, or 0.
const ENTRY_SIZES: [u8; 256] = {
    let (mut sizes, mut tag) = ([0; 256], 0);
    while tag < sizes.len() {
        sizes[tag] = match Tag::from_number(tag as u8) {
            Some(Tag::Utf8 | Tag::Class | Tag::String | Tag::MethodType | Tag::Module | Tag::Package) => 3,
            Some(Tag::MethodHandle) => 4,
            Some(Tag::Long | Tag::Double) => 9,
            Some(_) => 5,
            None => 0,
        };
        tag += 1;
    }
    sizes
};

/// A field, method or interface method reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub class_index: u16,
    pub class_name: &'a [u8],
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub is_interface: bool,
}

/// A dynamic constant or call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DynamicRef<'a> {
    /// An index into the class's bootstrap methods.
    pub bootstrap: u16,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    Utf8(&'a [u8]),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(&'a [u8]),
    String(&'a [u8]),
    Field(MemberRef<'a>),
    /// A method of a class or of an interface.
    Method(MemberRef<'a>),
    NameAndType(&'a [u8], &'a [u8]),
    /// With the index of its member reference.
    MethodHandle(ReferenceKind, u16),
    MethodType(&'a [u8]),
    Dynamic(DynamicRef<'a>),
    InvokeDynamic(DynamicRef<'a>),
    Module(&'a [u8]),
    Package(&'a [u8]),
}

#[derive(Clone, Debug, Default)]
pub struct ConstantPool<'a> {
    /// The whole class file.
    bytes: &'a [u8],
    /// Where each entry's tag is. Unusable indices have 0, where the magic number is no valid tag.
    offsets: Box<[u32]>,
}

impl<'a> ConstantPool<'a> {
    /// Reads the pool, its count first, from a cursor into `bytes`.
    pub(crate) fn parse(bytes: &'a [u8], reader: &mut Reader<'a>) -> Result<Self, FormatError> {
        let count = usize::from(reader.u16().ok_or_else(FormatError::truncated)?);
        if count == 0 {
            return Err(malformed!("Illegal constant pool size 0 in class file %s"));
        }
        let mut offsets = vec![0; count].into_boxed_slice();
        let mut at = bytes.len() - reader.rest.len();
        let mut index = 1;
        while index < count {
            // The shortest entry has three bytes.
            let Some(&[tag, high, low]) = bytes.get(at..at + 3) else { return Err(FormatError::truncated()) };
            offsets[index] = at as u32;
            // Tags come in no order that the processor could predict, so the common ones take no branch.
            let size = usize::from(ENTRY_SIZES[usize::from(tag)]);
            at += size + usize::from(tag == Tag::Utf8 as u8) * usize::from(u16::from_be_bytes([high, low]));
            match size {
                1..=5 => {}
                0 => return Err(malformed!("Unknown constant tag {tag} in class file %s")),
                _ if index + 1 == count => {
                    return Err(malformed!("Invalid constant pool entry {index} in class file %s"));
                }
                _ => index += 1,
            }
            index += 1;
        }
        reader.rest = bytes.get(at..).ok_or_else(FormatError::truncated)?;
        Ok(Self { bytes, offsets })
    }

    /// The whole class file.
    #[inline]
    pub(crate) fn file(&self) -> &'a [u8] {
        self.bytes
    }

    /// One more than the last index.
    #[inline]
    pub fn count(&self) -> u16 {
        self.offsets.len() as u16
    }

    /// An entry's tag, and a cursor at its contents.
    #[inline]
    pub(crate) fn entry(&self, index: u16) -> Option<(Tag, Reader<'a>)> {
        let mut reader = Reader::new(self.bytes.get(*self.offsets.get(usize::from(index))? as usize..)?);
        Some((Tag::from_number(reader.u8()?)?, reader))
    }

    #[inline]
    fn contents(&self, index: u16, expected: Tag) -> Option<Reader<'a>> {
        let mut reader = Reader::new(self.bytes.get(*self.offsets.get(usize::from(index))? as usize..)?);
        (reader.u8()? == expected as u8).then_some(reader)
    }

    #[inline]
    pub(crate) fn has(&self, index: u16, tag: Tag) -> bool {
        self.contents(index, tag).is_some()
    }

    #[inline]
    pub fn tag(&self, index: u16) -> Option<Tag> {
        self.entry(index).map(|(tag, _)| tag)
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> Option<&'a [u8]> {
        let mut reader = self.contents(index, Tag::Utf8)?;
        let len = reader.u16()?;
        reader.bytes(len.into())
    }

    /// An internal name such as `java/lang/String`, or an array's descriptor.
    #[inline]
    pub fn class_name(&self, index: u16) -> Option<&'a [u8]> {
        self.utf8(self.contents(index, Tag::Class)?.u16()?)
    }

    /// A name and a descriptor.
    #[inline]
    pub fn name_and_type(&self, index: u16) -> Option<(&'a [u8], &'a [u8])> {
        let mut reader = self.contents(index, Tag::NameAndType)?;
        Some((self.utf8(reader.u16()?)?, self.utf8(reader.u16()?)?))
    }

    /// A field, method or interface method reference.
    #[inline]
    pub fn member(&self, index: u16) -> Option<MemberRef<'a>> {
        let (tag @ (Tag::Field | Tag::Method | Tag::InterfaceMethod), mut reader) = self.entry(index)? else {
            return None;
        };
        let class_index = reader.u16()?;
        let class_name = self.class_name(class_index)?;
        let (name, descriptor) = self.name_and_type(reader.u16()?)?;
        Some(MemberRef { class_index, class_name, name, descriptor, is_interface: tag == Tag::InterfaceMethod })
    }

    /// A dynamic constant or call site.
    pub fn dynamic(&self, index: u16) -> Option<DynamicRef<'a>> {
        let (Tag::Dynamic | Tag::InvokeDynamic, mut reader) = self.entry(index)? else { return None };
        let bootstrap = reader.u16()?;
        let (name, descriptor) = self.name_and_type(reader.u16()?)?;
        Some(DynamicRef { bootstrap, name, descriptor })
    }

    /// The descriptor of a member reference, dynamic constant or call site.
    #[inline]
    pub fn descriptor(&self, index: u16) -> Option<&'a [u8]> {
        let (Tag::Field | Tag::Method | Tag::InterfaceMethod | Tag::Dynamic | Tag::InvokeDynamic, mut reader) =
            self.entry(index)?
        else {
            return None;
        };
        let mut name_and_type = self.contents(reader.u32()? as u16, Tag::NameAndType)?;
        self.utf8(name_and_type.u32()? as u16)
    }

    /// What `ldc` pushes for this entry.
    pub fn loadable_kind(&self, index: u16) -> Option<Kind> {
        match self.tag(index)? {
            Tag::Integer => Some(Kind::Int),
            Tag::Float => Some(Kind::Float),
            Tag::Long => Some(Kind::Long),
            Tag::Double => Some(Kind::Double),
            Tag::Class | Tag::String | Tag::MethodHandle | Tag::MethodType => Some(Kind::Reference),
            Tag::Dynamic => JavaType::of(self.descriptor(index)?).kind(),
            _ => None,
        }
    }

    pub fn get(&self, index: u16) -> Option<Constant<'a>> {
        let (tag, mut reader) = self.entry(index)?;
        Some(match tag {
            Tag::Utf8 => Constant::Utf8(self.utf8(index)?),
            Tag::Integer => Constant::Integer(reader.i32()?),
            Tag::Float => Constant::Float(f32::from_be_bytes(reader.array()?)),
            Tag::Long => Constant::Long(i64::from_be_bytes(reader.array()?)),
            Tag::Double => Constant::Double(f64::from_be_bytes(reader.array()?)),
            Tag::Class => Constant::Class(self.utf8(reader.u16()?)?),
            Tag::String => Constant::String(self.utf8(reader.u16()?)?),
            Tag::Field => Constant::Field(self.member(index)?),
            Tag::Method | Tag::InterfaceMethod => Constant::Method(self.member(index)?),
            Tag::NameAndType => Constant::NameAndType(self.utf8(reader.u16()?)?, self.utf8(reader.u16()?)?),
            Tag::MethodHandle => Constant::MethodHandle(ReferenceKind::from_number(reader.u8()?)?, reader.u16()?),
            Tag::MethodType => Constant::MethodType(self.utf8(reader.u16()?)?),
            Tag::Dynamic => Constant::Dynamic(self.dynamic(index)?),
            Tag::InvokeDynamic => Constant::InvokeDynamic(self.dynamic(index)?),
            Tag::Module => Constant::Module(self.utf8(reader.u16()?)?),
            Tag::Package => Constant::Package(self.utf8(reader.u16()?)?),
        })
    }
}

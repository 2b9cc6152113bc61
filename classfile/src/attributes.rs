//! Attribute lists, and lazy typed views of the attributes that a JVM reads.
//!
//! A view of a missing or malformed attribute is `None` or empty. The format check reports the latter.

use crate::annotations::Annotations;
use crate::class::ClassFile;
use crate::pool::{Constant, ConstantPool};
use crate::reader::{Reader, Table, entry};

#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    pub name_index: u16,
    pub contents: &'a [u8],
}

impl<'a> Attribute<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let (name_index, len) = (reader.u16()?, reader.u32()?);
        Some(Self { name_index, contents: reader.bytes(len as usize)? })
    }
}

/// The attributes of a class, field, method, method body or record component.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes<'a> {
    /// They may go on past the last attribute.
    bytes: &'a [u8],
    count: u16,
}

entry! {
    /// Constant pool indices, of which `outer_class` and `name` may be 0.
    InnerClass { inner_class, outer_class, name, access }
}
entry! {
    /// Constant pool indices. `method` is a name and type, or 0.
    EnclosingMethod { class, method }
}
entry! {
    /// `name` is a constant pool index, or 0.
    MethodParameter { name, access }
}
entry! { LineNumber { start, line } }
entry! {
    /// `name` and `descriptor` are constant pool indices.
    LocalVariable { start, length, name, descriptor, slot }
}

impl<'a> Attributes<'a> {
    /// Reads a list that follows its count.
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let attributes = Self::at(*reader)?;
        *reader = Reader::new(attributes.bytes);
        (0..attributes.count).try_for_each(|_| Attribute::read(reader).map(drop)).map(|()| attributes)
    }

    /// A list that has been read before, and so need not be walked.
    #[inline]
    pub(crate) fn at(mut reader: Reader<'a>) -> Option<Self> {
        Some(Self { count: reader.u16()?, bytes: reader.rest })
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Attribute<'a>> {
        let mut reader = Reader::new(self.bytes);
        (0..self.count).map_while(move |_| Attribute::read(&mut reader))
    }

    /// The contents of each attribute with this name.
    #[inline]
    pub fn named(self, pool: &ConstantPool<'a>, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.iter().filter(|it| pool.utf8(it.name_index) == Some(name.as_bytes())).map(|it| it.contents)
    }

    /// The contents of the first attribute with this name.
    #[inline]
    pub fn find(self, pool: &ConstantPool<'a>, name: &str) -> Option<&'a [u8]> {
        self.named(pool, name).next()
    }

    fn reader(self, pool: &ConstantPool<'a>, name: &str) -> Option<Reader<'a>> {
        self.find(pool, name).map(Reader::new)
    }

    /// The pool index of a field's initial value.
    pub fn constant_value_index(self, pool: &ConstantPool<'a>) -> Option<u16> {
        self.reader(pool, "ConstantValue")?.u16()
    }

    pub fn constant_value(self, pool: &ConstantPool<'a>) -> Option<Constant<'a>> {
        pool.get(self.constant_value_index(pool)?)
    }

    /// The class constants of a method's `throws` clause.
    pub fn exceptions(self, pool: &ConstantPool<'a>) -> Table<'a, u16> {
        self.reader(pool, "Exceptions").and_then(|mut it| it.table()).unwrap_or_default()
    }

    pub fn method_parameters(self, pool: &ConstantPool<'a>) -> Option<Table<'a, MethodParameter>> {
        let mut reader = self.reader(pool, "MethodParameters")?;
        let count = reader.u8()?;
        reader.entries(count.into())
    }

    /// The generic signature.
    pub fn signature(self, pool: &ConstantPool<'a>) -> Option<&'a [u8]> {
        pool.utf8(self.reader(pool, "Signature")?.u16()?)
    }

    /// As reflection parses them.
    pub fn annotations(self, pool: &ConstantPool<'a>, which: Annotations) -> Option<&'a [u8]> {
        self.find(pool, which.attribute_name())
    }

    /// The descriptors of the visible annotations, such as `Ljdk/internal/vm/annotation/Stable;`.
    pub fn annotation_types(self, pool: &ConstantPool<'a>) -> impl Iterator<Item = &'a [u8]> {
        crate::annotations::type_indices(self.annotations(pool, Annotations::Plain).unwrap_or_default())
            .filter_map(|it| pool.utf8(it))
    }

    /// If there is such an annotation, the text that is its first value, or else an empty one.
    pub fn annotation_text(self, pool: &ConstantPool<'a>, descriptor: &[u8]) -> Option<&'a [u8]> {
        let attribute = self.annotations(pool, Annotations::Plain)?;
        let value = crate::annotations::first_value(attribute, |index| pool.utf8(index) == Some(descriptor))?;
        Some(pool.utf8(value).unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub attributes: Attributes<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct BootstrapMethod<'a> {
    /// The pool index of a method handle.
    pub handle: u16,
    /// Pool indices of loadable constants.
    pub arguments: Table<'a, u16>,
}

impl<'a> BootstrapMethod<'a> {
    pub(crate) fn read(reader: &mut Reader<'a>) -> Option<Self> {
        Some(Self { handle: reader.u16()?, arguments: reader.table()? })
    }
}

/// An index of the `BootstrapMethods` attribute, whose entries differ in size.
#[derive(Clone, Debug, Default)]
pub struct BootstrapMethods<'a> {
    bytes: &'a [u8],
    offsets: Box<[u32]>,
}

impl<'a> BootstrapMethods<'a> {
    fn index(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes);
        let offsets = (0..reader.u16()?).map(|_| {
            let offset = (bytes.len() - reader.rest.len()) as u32;
            BootstrapMethod::read(&mut reader).map(|_| offset)
        });
        Some(Self { bytes, offsets: offsets.collect::<Option<_>>()? })
    }

    pub fn get(&self, index: u16) -> Option<BootstrapMethod<'a>> {
        BootstrapMethod::read(&mut Reader::new(&self.bytes[*self.offsets.get(usize::from(index))? as usize..]))
    }
}

/// The attributes of a class. Each is ignored in a file older than the attribute.
impl<'a> ClassFile<'a> {
    fn attribute_since(&self, major: u16, name: &str) -> Option<Reader<'a>> {
        self.attributes.reader(&self.pool, name).filter(|_| self.version.major >= major)
    }

    pub fn source_file(&self) -> Option<&'a [u8]> {
        self.pool.utf8(self.attribute_since(45, "SourceFile")?.u16()?)
    }

    pub fn inner_classes(&self) -> Table<'a, InnerClass> {
        self.attribute_since(45, "InnerClasses").and_then(|mut it| it.table()).unwrap_or_default()
    }

    pub fn enclosing_method(&self) -> Option<EnclosingMethod> {
        self.attribute_since(49, "EnclosingMethod")?.entries(1)?.get(0)
    }

    /// Builds the index in one pass; keep it.
    pub fn bootstrap_methods(&self) -> BootstrapMethods<'a> {
        self.attribute_since(51, "BootstrapMethods").and_then(|it| BootstrapMethods::index(it.rest)).unwrap_or_default()
    }

    /// The index of a class constant.
    pub fn nest_host(&self) -> Option<u16> {
        self.attribute_since(55, "NestHost")?.u16()
    }

    /// Indices of class constants.
    pub fn nest_members(&self) -> Table<'a, u16> {
        self.attribute_since(55, "NestMembers").and_then(|mut it| it.table()).unwrap_or_default()
    }

    /// Indices of class constants, if the class is sealed.
    pub fn permitted_subclasses(&self) -> Option<Table<'a, u16>> {
        self.attribute_since(61, "PermittedSubclasses")?.table()
    }

    /// `Some` if the class has a `Record` attribute.
    pub fn record_components(&self) -> Option<impl Iterator<Item = RecordComponent<'a>>> {
        let mut reader = self.attribute_since(60, "Record")?;
        Some((0..reader.u16()?).map_while(move |_| {
            let (name, descriptor) = (self.pool.utf8(reader.u16()?)?, self.pool.utf8(reader.u16()?)?);
            Some(RecordComponent { name, descriptor, attributes: Attributes::read(&mut reader)? })
        }))
    }
}

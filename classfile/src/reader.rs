//! Big-endian reading: a cursor, and views of tables whose entries have one size.

use std::fmt;
use std::marker::PhantomData;

/// A cursor. Every read answers `None` at the end of the bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a> {
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*head)
    }

    #[inline]
    pub fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..len)
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline]
    pub fn entries<T: Entry>(&mut self, count: usize) -> Option<Table<'a, T>> {
        self.bytes(count.checked_mul(T::SIZE)?).map(|bytes| Table { bytes, entry: PhantomData })
    }

    /// A table that follows its 16-bit length.
    #[inline]
    pub fn table<T: Entry>(&mut self) -> Option<Table<'a, T>> {
        let count = self.u16()?;
        self.entries(count.into())
    }
}

/// An entry of a [`Table`].
pub trait Entry: Copy + 'static {
    const SIZE: usize;
    /// Decodes exactly `SIZE` bytes.
    fn read(bytes: &[u8]) -> Self;
}

impl Entry for u16 {
    const SIZE: usize = 2;
    #[inline]
    fn read(bytes: &[u8]) -> Self {
        u16::from_be_bytes([bytes[0], bytes[1]])
    }
}

impl Entry for i32 {
    const SIZE: usize = 4;
    #[inline]
    fn read(bytes: &[u8]) -> Self {
        i32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
    }
}

/// Defines an [`Entry`] whose fields are all 16 bits wide, in file order.
macro_rules! entry {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name { $($(#[$field_doc])* pub $field: u16),* }

        impl $crate::reader::Entry for $name {
            const SIZE: usize = size_of::<$name>();
            #[inline]
            fn read(bytes: &[u8]) -> Self {
                let mut reader = $crate::reader::Reader::new(bytes);
                Self { $($field: reader.u16().unwrap_or(0)),* }
            }
        }
    };
}
pub(crate) use entry;

/// A view of equally sized entries in a class file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Table<'a, T> {
    bytes: &'a [u8],
    entry: PhantomData<T>,
}

impl<'a, T: Entry> Table<'a, T> {
    #[inline]
    pub fn len(self) -> usize {
        self.bytes.len() / T::SIZE
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<T> {
        self.iter().nth(index)
    }

    #[inline]
    pub fn iter(self) -> TableIter<'a, T> {
        TableIter { chunks: self.bytes.chunks_exact(T::SIZE), entry: PhantomData }
    }
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Self { bytes: &[], entry: PhantomData }
    }
}

impl<T: Entry + fmt::Debug> fmt::Debug for Table<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a, T: Entry> IntoIterator for Table<'a, T> {
    type Item = T;
    type IntoIter = TableIter<'a, T>;
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[derive(Clone, Debug)]
pub struct TableIter<'a, T> {
    chunks: std::slice::ChunksExact<'a, u8>,
    entry: PhantomData<T>,
}

impl<T: Entry> Iterator for TableIter<'_, T> {
    type Item = T;
    #[inline]
    fn next(&mut self) -> Option<T> {
        self.chunks.next().map(T::read)
    }
    #[inline]
    fn nth(&mut self, n: usize) -> Option<T> {
        self.chunks.nth(n).map(T::read)
    }
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.chunks.size_hint()
    }
}

impl<T: Entry> DoubleEndedIterator for TableIter<'_, T> {
    fn next_back(&mut self) -> Option<T> {
        self.chunks.next_back().map(T::read)
    }
}

impl<T: Entry> ExactSizeIterator for TableIter<'_, T> {}

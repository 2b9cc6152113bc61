//! A method's body: the `Code` attribute.

use crate::attributes::{Attributes, LineNumber, LocalVariable};
use crate::decode::Instructions;
use crate::instruction::Bci;
use crate::pool::ConstantPool;
use crate::reader::{Reader, Table, entry};

entry! {
    /// An exception handler for the bytecodes in `start..end`.
    Handler {
        start,
        end,
        target,
        /// The index of a class constant, or 0 to catch everything.
        catch_type,
    }
}

impl Handler {
    #[inline]
    pub fn covers(self, bci: Bci) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    /// In the order in which they are tried.
    pub handlers: Table<'a, Handler>,
    pub attributes: Attributes<'a>,
}

impl<'a> Code<'a> {
    /// Reads the contents of a `Code` attribute.
    pub fn parse(attribute: &'a [u8]) -> Option<Self> {
        Self::read(&mut Reader::new(attribute))
    }

    pub(crate) fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let (max_stack, max_locals, len) = (reader.u16()?, reader.u16()?, reader.u32()?);
        let bytecode = reader.bytes(len as usize)?;
        Some(Self { max_stack, max_locals, bytecode, handlers: reader.table()?, attributes: Attributes::read(reader)? })
    }

    pub fn instructions(&self) -> Instructions<'a> {
        Instructions::new(self.bytecode)
    }

    pub fn line_numbers(&self, pool: &ConstantPool<'a>) -> impl Iterator<Item = LineNumber> {
        self.attributes.named(pool, "LineNumberTable").filter_map(|it| Reader::new(it).table()).flatten()
    }

    /// The source line of a bytecode: the first entry that starts at it, else the last of the nearest before it.
    pub fn line_of(&self, pool: &ConstantPool<'a>, bci: Bci) -> Option<u16> {
        let exact = self.line_numbers(pool).find(|entry| entry.start == bci);
        let nearest = || self.line_numbers(pool).filter(|entry| entry.start < bci).max_by_key(|entry| entry.start);
        exact.or_else(nearest).map(|entry| entry.line)
    }

    pub fn local_variables(&self, pool: &ConstantPool<'a>) -> impl Iterator<Item = LocalVariable> {
        self.variables_in(pool, "LocalVariableTable")
    }

    /// The variables of generic types, with their signatures for descriptors.
    pub fn generic_variables(&self, pool: &ConstantPool<'a>) -> impl Iterator<Item = LocalVariable> {
        self.variables_in(pool, "LocalVariableTypeTable")
    }

    fn variables_in(&self, pool: &ConstantPool<'a>, table: &str) -> impl Iterator<Item = LocalVariable> {
        self.attributes.named(pool, table).filter_map(|it| Reader::new(it).table()).flatten()
    }
}

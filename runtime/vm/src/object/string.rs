//! `java.lang.String`: making, reading and interning.

use std::borrow::Cow;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rjit_classfile::{JavaType, mutf8};
use rjit_heap::WeakTable;

use super::{Handle, Obj};
use crate::known::{self, Reference};
use crate::{JResult, Thread, known_fields};

known_fields! {
    VALUE: Reference = "java/lang/String" "value";
    CODER: u8 = "java/lang/String" "coder";
}

/// Tells the heap where strings keep their bytes, once it can be told.
pub(crate) fn enable_deduplication() {
    if let Some(class) = known::STRING.if_loaded() {
        let layout = rjit_heap::StringLayout { class: class.address(), value: VALUE.offset_in(class) };
        crate::vm().heap.deduplicate_strings(layout);
    }
}

/// A string's contents as the class library stores them: Latin-1 whenever every character fits.
#[derive(Clone, PartialEq, Eq)]
pub struct Text<'a> {
    bytes: Cow<'a, [u8]>,
    is_latin1: bool,
}

impl<'a> Text<'a> {
    pub fn from_utf16(units: &[u16]) -> Self {
        let is_latin1 = units.iter().all(|&unit| unit < 256);
        let bytes = match is_latin1 {
            true => units.iter().map(|&unit| unit as u8).collect(),
            false => units.iter().flat_map(|unit| unit.to_ne_bytes()).collect(),
        };
        Self { bytes: Cow::Owned(bytes), is_latin1 }
    }

    /// From modified UTF-8, as in class files and JNI.
    pub fn from_utf8(bytes: &'a [u8]) -> Self {
        match bytes.is_ascii() {
            true => Self { bytes: Cow::Borrowed(bytes), is_latin1: true },
            false => Self::from_utf16(&mutf8::units(bytes).collect::<Vec<_>>()),
        }
    }

    /// In UTF-16 units.
    pub fn length(&self) -> usize {
        self.bytes.len() >> usize::from(!self.is_latin1)
    }

    pub fn unit(&self, index: usize) -> u16 {
        match self.is_latin1 {
            true => self.bytes[index].into(),
            false => u16::from_ne_bytes([self.bytes[2 * index], self.bytes[2 * index + 1]]),
        }
    }

    pub fn units(&self) -> impl ExactSizeIterator<Item = u16> {
        (0..self.length()).map(|index| self.unit(index))
    }

    /// To modified UTF-8.
    pub fn to_utf8(&self) -> Cow<'a, [u8]> {
        match self.is_latin1 && self.bytes.is_ascii() && !self.bytes.contains(&0) {
            true => self.bytes.clone(),
            false => Cow::Owned(mutf8::from_units(self.units())),
        }
    }

    fn hash(&self) -> u32 {
        xxhash_rust::xxh3::xxh3_64(&self.bytes) as u32
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        match text.is_ascii() {
            true => Self::from_utf8(text.as_bytes()),
            false => Self::from_utf16(&text.encode_utf16().collect::<Vec<_>>()),
        }
    }
}

impl std::fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&String::from_utf16_lossy(&self.units().collect::<Vec<_>>()))
    }
}

impl<'gc> Obj<'gc> {
    /// The contents of a `String`. Panics on any other object.
    pub fn text(self) -> Text<'gc> {
        let bytes = self.reference(&VALUE).map_or(&[][..], |value| value.array().as_slice());
        Text { bytes: Cow::Borrowed(bytes), is_latin1: self.get(&CODER) == 0 }
    }
}

/// Interned strings, held weakly.
static INTERNED: LazyLock<Mutex<WeakTable>> = LazyLock::new(|| Mutex::new(WeakTable::with_capacity(3000)));

impl Thread {
    pub fn new_string<'a>(&mut self, text: impl Into<Text<'a>>) -> JResult<Handle> {
        let text = text.into();
        let class = known::STRING.load(self)?;
        self.scope_keeping(|thread| {
            let value = thread.new_primitive_array(JavaType::Byte, &text.bytes)?;
            let string = thread.new_instance(class)?;
            string.get(thread).set_reference(&VALUE, Some(value.get(thread)));
            string.get(thread).set(&CODER, u8::from(!text.is_latin1));
            Ok(string)
        })
    }

    /// The interned string with these contents, given in modified UTF-8.
    pub fn intern_utf8(&mut self, bytes: &[u8]) -> JResult<Handle> {
        let text = Text::from_utf8(bytes);
        if let Some(found) = self.find_interned(&INTERNED.lock(), &text, text.hash()) {
            return Ok(self.handle(found));
        }
        let string = self.new_string(text)?;
        Ok(self.handle(self.intern(string.get(self))))
    }

    /// As `String.intern`: the first string with some contents becomes the canonical one.
    pub fn intern<'gc>(&'gc self, string: Obj<'gc>) -> Obj<'gc> {
        let text = string.text();
        let hash = text.hash();
        let mut table = INTERNED.lock();
        if let Some(found) = self.find_interned(&table, &text, hash) {
            return found;
        }
        table.insert(hash, string.address());
        string
    }

    pub fn is_interned(&self, string: Obj<'_>) -> bool {
        let text = string.text();
        self.find_interned(&INTERNED.lock(), &text, text.hash())
            .is_some_and(|found| found.address() == string.address())
    }

    fn find_interned(&self, table: &WeakTable, text: &Text, hash: u32) -> Option<Obj<'_>> {
        self.rooted(table.find(hash, |root| self.rooted(root).is_some_and(|string| string.text() == *text))?)
    }
}

//! Steps over annotations, to find their types or to move their constants. Reflection parses the rest in Java.

use crate::reader::Reader;

/// Annotations that nest deeper than this end the list, so that no file can exhaust the stack.
const MAX_NESTING: u32 = 64;

/// The attributes whose annotations reflection can see.
#[derive(Clone, Copy)]
pub enum Annotations {
    Plain,
    OfParameters,
    OfTypes,
    /// The default value of an annotation's element.
    Default,
}

impl Annotations {
    pub fn attribute_name(self) -> &'static str {
        match self {
            Self::Plain => "RuntimeVisibleAnnotations",
            Self::OfParameters => "RuntimeVisibleParameterAnnotations",
            Self::OfTypes => "RuntimeVisibleTypeAnnotations",
            Self::Default => "AnnotationDefault",
        }
    }

    /// A copy of such an attribute with other pool indices. Whatever follows a flaw stays as it is.
    pub fn renumber(self, attribute: &[u8], mut new_index: impl FnMut(u16) -> u16) -> Vec<u8> {
        let mut copy = attribute.to_vec();
        let visit = |index, rest: usize| {
            copy[attribute.len() - rest - 2..][..2].copy_from_slice(&new_index(index).to_be_bytes());
        };
        let mut walk = Walk { reader: Reader::new(attribute), visit };
        _ = match self {
            Self::Plain => walk.list(false),
            Self::OfParameters => walk.reader.u8().and_then(|count| (0..count).try_for_each(|_| walk.list(false))),
            Self::OfTypes => walk.list(true),
            Self::Default => walk.value(0),
        };
        copy
    }
}

/// The pool index of each annotation's type in a `RuntimeVisibleAnnotations` attribute.
pub(crate) fn type_indices(attribute: &[u8]) -> impl Iterator<Item = u16> {
    let mut walk = Walk { reader: Reader::new(attribute), visit: |_, _| {} };
    (0..walk.reader.u16().unwrap_or(0)).map_while(move |_| walk.annotation(0))
}

/// Of the first annotation whose type is accepted, the pool index of its first value, or 0 if it has none.
pub(crate) fn first_value(attribute: &[u8], is_wanted: impl Fn(u16) -> bool) -> Option<u16> {
    let mut walk = Walk { reader: Reader::new(attribute), visit: |_, _| {} };
    let mut starts = (0..walk.reader.u16()?).map_while(|_| Some((walk.reader.rest, walk.annotation(0)?)));
    // The value follows the type, the number of values, a name and a tag.
    Some(match starts.find(|&(_, type_index)| is_wanted(type_index))?.0 {
        &[_, _, 0, 1..=u8::MAX, _, _, _, high, low, ..] => u16::from_be_bytes([high, low]),
        _ => 0,
    })
}

struct Walk<'a, Visit> {
    reader: Reader<'a>,
    /// Gets each pool index, and the number of bytes after it.
    visit: Visit,
}

impl<Visit: FnMut(u16, usize)> Walk<'_, Visit> {
    fn constant(&mut self) -> Option<u16> {
        self.reader.u16().inspect(|&index| (self.visit)(index, self.reader.rest.len()))
    }

    fn list(&mut self, has_targets: bool) -> Option<()> {
        (0..self.reader.u16()?).try_for_each(|_| {
            if has_targets {
                self.target()?;
            }
            self.annotation(0).map(drop)
        })
    }

    /// What a type annotation outside code applies to, and the path to that within its type.
    fn target(&mut self) -> Option<()> {
        let size = match self.reader.u8()? {
            0x13..=0x15 => 0,
            0x00 | 0x01 | 0x16 => 1,
            0x10..=0x12 | 0x17 => 2,
            _ => return None,
        };
        self.reader.bytes(size)?;
        let steps = self.reader.u8()?;
        self.reader.bytes(2 * usize::from(steps)).map(drop)
    }

    /// Gives the index of its type.
    fn annotation(&mut self, depth: u32) -> Option<u16> {
        let type_index = self.constant()?;
        for _ in 0..self.reader.u16()? {
            self.constant()?;
            self.value(depth)?;
        }
        Some(type_index)
    }

    fn value(&mut self, depth: u32) -> Option<()> {
        if depth > MAX_NESTING {
            return None;
        }
        match self.reader.u8()? {
            b'e' => self.constant().and(self.constant()).map(drop),
            b'@' => self.annotation(depth + 1).map(drop),
            b'[' => (0..self.reader.u16()?).try_for_each(|_| self.value(depth + 1)),
            _ => self.constant().map(drop),
        }
    }
}

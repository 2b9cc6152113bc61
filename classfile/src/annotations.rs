//! Steps over annotations to find their types. Reflection parses the rest in Java.

use crate::reader::Reader;

/// Annotations that nest deeper than this end the list, so that no file can exhaust the stack.
const MAX_NESTING: u32 = 64;

/// The pool index of each annotation's type in a `RuntimeVisibleAnnotations` attribute.
pub(crate) fn type_indices(attribute: &[u8]) -> impl Iterator<Item = u16> {
    let mut reader = Reader::new(attribute);
    (0..reader.u16().unwrap_or(0)).map_while(move |_| skip_annotation(&mut reader, 0))
}

fn skip_annotation(reader: &mut Reader, depth: u32) -> Option<u16> {
    let type_index = reader.u16()?;
    for _ in 0..reader.u16()? {
        reader.u16()?;
        skip_value(reader, depth)?;
    }
    Some(type_index)
}

fn skip_value(reader: &mut Reader, depth: u32) -> Option<()> {
    if depth > MAX_NESTING {
        return None;
    }
    match reader.u8()? {
        b'e' => reader.u32().map(drop),
        b'@' => skip_annotation(reader, depth + 1).map(drop),
        b'[' => (0..reader.u16()?).try_for_each(|_| skip_value(reader, depth + 1)),
        _ => reader.u16().map(drop),
    }
}

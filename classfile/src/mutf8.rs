//! Modified UTF-8, the encoding of class files and JNI.
//!
//! Each UTF-16 unit is encoded alone in one to three bytes, and NUL takes two. Decoding is lenient: a byte
//! that starts no valid sequence stands for itself, as JNI callers expect.

use std::borrow::Cow;

/// The UTF-16 units that `bytes` encode.
pub fn units(bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let (unit, len) = sequence(rest).or_else(|| rest.first().map(|&byte| (byte.into(), 1)))?;
        rest = &rest[len..];
        Some(unit)
    })
}

/// The unit that starts `bytes` and the length of its encoding, which may be longer than necessary.
#[inline]
pub(crate) fn sequence(bytes: &[u8]) -> Option<(u16, usize)> {
    let bits = |byte: u8, count: u32| u16::from(byte) & ((1 << count) - 1);
    match *bytes {
        [a @ 0..0x80, ..] => Some((a.into(), 1)),
        [a @ 0xC0..0xE0, b @ 0x80..0xC0, ..] => Some((bits(a, 5) << 6 | bits(b, 6), 2)),
        [a @ 0xE0..0xF0, b @ 0x80..0xC0, c @ 0x80..0xC0, ..] => {
            Some((bits(a, 4) << 12 | bits(b, 6) << 6 | bits(c, 6), 3))
        }
        _ => None,
    }
}

/// The bytes that one UTF-16 unit takes.
#[inline]
pub fn encoded_len(unit: u16) -> usize {
    match unit {
        1..0x80 => 1,
        0 | 0x80..0x800 => 2,
        _ => 3,
    }
}

pub fn from_units(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let units = units.into_iter();
    let mut bytes = Vec::with_capacity(units.size_hint().0);
    for unit in units {
        let tail = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3F;
        match encoded_len(unit) {
            1 => bytes.push(unit as u8),
            2 => bytes.extend([0xC0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xE0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
}

pub fn from_str(text: &str) -> Cow<'_, [u8]> {
    if text.bytes().all(|byte| byte != 0 && byte < 0xF0) {
        Cow::Borrowed(text.as_bytes())
    } else {
        Cow::Owned(from_units(text.encode_utf16()))
    }
}

/// For messages and paths. A lone surrogate becomes U+FFFD.
pub fn to_str(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => char::decode_utf16(units(bytes)).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nul_and_supplementary_characters_differ_from_utf8() {
        let encoded = b"a\xC0\x80\xC3\xA9\xED\xA0\xBD\xED\xB8\x80";
        assert_eq!(*from_str("a\0é😀"), *encoded);
        assert_eq!(to_str(encoded), "a\0é😀");
    }

    #[test]
    fn every_unit_survives_a_round_trip() {
        assert!(units(&from_units(0..=u16::MAX)).eq(0..=u16::MAX));
    }
}

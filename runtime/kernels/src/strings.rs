//! Hashing, searching and comparing text.

use rjit_vm::Obj;
use rjit_vm::object::Primitive;
use smallvec::SmallVec;

use crate::values::{Data, widely};

const LANES: usize = 32;

/// 31 to the powers from `LANES` down to 0.
const POWERS: [i32; LANES + 1] = {
    let mut powers = [1i32; LANES + 1];
    let mut index = LANES;
    while index > 0 {
        powers[index - 1] = powers[index].wrapping_mul(31);
        index -= 1;
    }
    powers
};

/// Java's `hash = 31 * hash + element`, a block at a time so that no step waits for the one before.
#[inline(always)]
fn polynomial<T: Copy + Into<i32>>(start: i32, elements: &[T]) -> i32 {
    #[inline(always)]
    fn extend<T: Copy + Into<i32>>(hash: i32, block: &[T]) -> i32 {
        let powers = &POWERS[LANES - block.len()..];
        let terms = block.iter().zip(&powers[1..]).map(|(&element, power)| power.wrapping_mul(element.into()));
        terms.fold(0, i32::wrapping_add).wrapping_add(hash.wrapping_mul(powers[0]))
    }
    if elements.len() < 8 {
        return elements.iter().fold(start, |hash, &element| hash.wrapping_mul(31).wrapping_add(element.into()));
    }
    widely(
        elements.len(),
        #[inline(always)]
        || {
            let (blocks, rest) = elements.as_chunks::<LANES>();
            extend(blocks.iter().fold(start, |hash, block| extend(hash, block)), rest)
        },
    )
}

#[inline(always)]
pub fn hash_latin1(text: Data) -> Option<i32> {
    Some(polynomial::<u8>(0, text.all()))
}

pub fn hash_utf16(text: Data) -> Option<i32> {
    Some(polynomial::<u16>(0, text.all()))
}

pub fn hash_array<T: Primitive + Into<i32>>(array: Option<Obj>) -> Option<i32> {
    array.map_or(Some(0), |array| Some(polynomial::<T>(1, Data::of(array)?.all())))
}

#[inline(always)]
pub fn compare_latin1(left: Data, right: Data, left_length: usize, right_length: usize) -> Option<i32> {
    let common = left_length.min(right_length);
    let (left, right) = (left.read::<u8>(0, common)?, right.read::<u8>(0, common)?);
    let equal = 8 * left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0).take_while(|(a, b)| a == b).count();
    let difference = left[equal..].iter().zip(&right[equal..]).find(|(a, b)| a != b);
    Some(difference.map_or(left_length as i32 - right_length as i32, |(&a, &b)| i32::from(a) - i32::from(b)))
}

/// The first index in `from..end` that holds the byte. A short run is searched a word at a time, since
/// choosing a vector routine would take longer.
#[inline(always)]
fn position(text: Data, wanted: u8, from: usize, end: usize) -> Option<Option<usize>> {
    const SHORT: usize = 32;
    const ONES: u64 = u64::MAX / 0xff;
    let run = text.read(from, end.checked_sub(from)?)?;
    if run.len() > SHORT {
        return Some(memchr::memchr(wanted, run).map(|index| from + index));
    }
    let mut before = (1 << (from % 8 * 8)) - 1;
    for (word, start) in text.words()[from / 8..end.div_ceil(8)].iter().zip((from & !7..).step_by(8)) {
        let differences = (word ^ (ONES * u64::from(wanted))) | std::mem::take(&mut before);
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return Some(Some(start + zeros.trailing_zeros() as usize / 8).filter(|&index| index < end));
        }
    }
    Some(None)
}

#[inline(always)]
pub fn find_byte(text: Data, wanted: i32, from: usize, end: usize) -> Option<i32> {
    Some(position(text, u8::try_from(wanted).ok()?, from, end)?.map_or(-1, |index| index as i32))
}

/// The first index from `from` on at which `wanted` stands within the first `length` bytes.
#[inline(always)]
fn position_of_run(text: Data, length: usize, wanted: &[u8], mut from: usize) -> Option<Option<usize>> {
    /// Building a searcher costs about as much as this many false starts.
    const FALSE_STARTS: usize = 8;
    let all = text.read::<u8>(0, length)?;
    let ((&first, rest), end) = (wanted.split_first()?, (length + 1).saturating_sub(wanted.len()));
    for _ in 0..FALSE_STARTS {
        let Some(index) = position(text, first, from.min(end), end)? else { return Some(None) };
        if rest.iter().zip(&all[index + 1..]).all(|(a, b)| a == b) {
            return Some(Some(index));
        }
        from = index + 1;
    }
    Some(memchr::memmem::find(&all[from..], wanted).map(|index| from + index))
}

#[inline(always)]
pub fn find_bytes(text: Data, length: usize, wanted: Data, wanted_length: usize, from: usize) -> Option<i32> {
    Some(position_of_run(text, length, wanted.read(0, wanted_length)?, from)?.map_or(-1, |index| index as i32))
}

/// The same among wide characters.
#[inline(always)]
fn find_wide<T: Copy + Into<u16>>(text: Data, length: usize, wanted: &[T], from: usize) -> Option<i32> {
    /// Most searches end within so many places, before anything cleverer has paid.
    const NEAR: usize = 24;
    let (all, (&first, rest)) = (text.read::<u16>(0, length)?, wanted.split_first()?);
    let end = (length + 1).saturating_sub(wanted.len());
    let matches =
        |&index: &usize| all[index] == first.into() && rest.iter().zip(&all[index + 1..]).all(|(&a, &b)| a.into() == b);
    match (from..end.min(from + NEAR)).find(matches) {
        None if from + NEAR < end => find_wide_as_bytes(text, length, wanted, from + NEAR),
        found => Some(found.map_or(-1, |index| index as i32)),
    }
}

#[inline(never)]
fn find_wide_as_bytes<T: Copy + Into<u16>>(text: Data, length: usize, wanted: &[T], mut from: usize) -> Option<i32> {
    let wanted: SmallVec<[u8; 2], 32> = wanted.iter().map(|&unit| unit.into().to_ne_bytes()).collect();
    loop {
        match position_of_run(text, 2 * length, wanted.as_flattened(), 2 * from)? {
            Some(byte) if byte % 2 == 1 => from = byte / 2 + 1,
            found => return Some(found.map_or(-1, |byte| (byte / 2) as i32)),
        }
    }
}

#[inline(always)]
pub fn find_wide_character(text: Data, wanted: i32, from: usize, end: usize) -> Option<i32> {
    find_wide(text, end, &[u16::try_from(wanted).ok()?], from)
}

#[inline(always)]
pub fn find_in_wide<T: Primitive + Into<u16>>(
    text: Data,
    length: usize,
    wanted: Data,
    wanted_length: usize,
    from: usize,
) -> Option<i32> {
    find_wide(text, length, wanted.read::<T>(0, wanted_length)?, from)
}

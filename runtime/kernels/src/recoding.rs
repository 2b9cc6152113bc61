//! Widening, narrowing and encoding text.

use std::ops::BitOr;

use base64_simd::{Out, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use rjit_vm::Obj;

use crate::values::{Data, widely};

const LANES: usize = 32;

/// Something to do to a run of elements, a block at a time.
trait Blockwise {
    /// Says whether to go on.
    fn block<const N: usize>(&mut self, start: usize) -> bool;

    /// The last block overlaps the one before, so that no loop over single elements is left to mispredict.
    #[inline(always)]
    fn blocks<const N: usize>(&mut self, length: usize) -> bool {
        (0..(length - 1) / N).all(|index| self.block::<N>(index * N)) && self.block::<N>(length - N)
    }

    #[inline(always)]
    fn all(&mut self, length: usize) -> bool {
        match length {
            0 => true,
            1..4 => self.block::<1>(0) && self.block::<1>(length / 2) && self.block::<1>(length - 1),
            4..8 => self.block::<4>(0) && self.block::<4>(length - 4),
            8..LANES => self.blocks::<8>(length),
            _ => widely(
                length,
                #[inline(always)]
                || self.blocks::<LANES>(length),
            ),
        }
    }
}

/// Converts each element of the source into the target, which is as long.
struct Recode<'a, S, T, F>(&'a [S], &'a mut [T], F);

impl<S: Copy, T: Copy, F: Fn(S) -> T> Blockwise for Recode<'_, S, T, F> {
    #[inline(always)]
    fn block<const N: usize>(&mut self, start: usize) -> bool {
        let Self(source, target, convert) = self;
        let source = &source[start..start + N];
        target[start..start + N].copy_from_slice(&std::array::from_fn::<_, N, _>(|index| convert(source[index])));
        true
    }
}

/// Tests that the elements are below a power of two. The last field is the start of the latest block.
struct Below<'a, T>(&'a [T], T, usize);

impl<T: Copy + Default + BitOr<Output = T> + PartialOrd> Blockwise for Below<'_, T> {
    #[inline(always)]
    fn block<const N: usize>(&mut self, start: usize) -> bool {
        let Self(elements, limit, reached) = self;
        *reached = start;
        elements[start..start + N].iter().fold(T::default(), |bits, &element| bits | element) < *limit
    }
}

#[inline(always)]
pub fn inflate(source: Data, from: usize, target: Data, to: usize, count: usize) -> Option<()> {
    let (source, target) = source.pair::<u8, u16>([from, count], target, [to, count])?;
    Recode(source, target, u16::from).all(count).then_some(())
}

/// The number of leading elements below `limit`, a power of two.
#[inline(always)]
fn count_below<T: Copy + Default + BitOr<Output = T> + PartialOrd>(elements: &[T], limit: T) -> usize {
    let mut test = Below(elements, limit, 0);
    let plain = if test.all(elements.len()) { elements.len() } else { test.2 };
    plain + elements[plain..].iter().take_while(|&&element| element < limit).count()
}

/// Narrows characters up to the first that is not below `LIMIT`, and says how many those were.
#[inline(always)]
pub fn compress<const LIMIT: u16>(source: Data, from: usize, target: Data, to: usize, count: usize) -> Option<i32> {
    let (source, target) = source.pair::<u16, u8>([from, count], target, [to, count])?;
    let plain = count_below(source, LIMIT);
    Recode(source, target, |unit| unit as u8).all(plain).then_some(plain as i32)
}

#[inline(always)]
pub fn count_positives(bytes: Data, from: usize, count: usize) -> Option<i32> {
    Some(count_below(bytes.read::<u8>(from, count)?, 0x80) as i32)
}

#[inline(always)]
pub fn has_negatives(bytes: Data, from: usize, count: usize) -> Option<i32> {
    Some((!bytes.read::<u8>(from, count)?.is_ascii()).into())
}

pub fn encode_base64(
    _encoder: Obj,
    source: Data,
    from: usize,
    end: usize,
    target: Data,
    to: usize,
    is_url: i32,
) -> Option<()> {
    let count = end.checked_sub(from).filter(|count| count.is_multiple_of(3))?;
    let (source, target) = source.pair([from, count], target, [to, count / 3 * 4])?;
    let _text = if is_url != 0 { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD }.encode(source, Out::from_slice(target));
    Some(())
}

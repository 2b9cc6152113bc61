//! Products of `BigInteger` magnitudes. Those are `int`s, most significant first; here they become 64-bit
//! limbs, least significant first, which takes a quarter of the multiplications.

use rjit_vm::Obj;
use smallvec::SmallVec;

use crate::values::{Data, widely};

/// Lends zeroed room for numbers of these lengths in `int`s.
#[inline(always)]
fn with_limbs<const N: usize, R>(lengths: [usize; N], body: impl FnOnce([&mut [u64]; N]) -> R) -> R {
    let mut room = SmallVec::<u64, 512>::new();
    room.resize(lengths.iter().map(|length| length.div_ceil(2)).sum(), 0);
    let mut rest = room.as_mut_slice();
    body(lengths.map(|length| rest.split_off_mut(..length.div_ceil(2)).expect("there is room for all")))
}

/// The words of a magnitude, of which there is at least one.
fn words(magnitude: Data<'_>, length: usize) -> Option<&[u32]> {
    magnitude.read(0, length).filter(|words| !words.is_empty())
}

#[inline(always)]
fn load(words: &[u32], limbs: &mut [u64]) {
    let (first, pairs) = words.as_rchunks::<2>();
    for (limb, &[high, low]) in limbs.iter_mut().zip(pairs.iter().rev()) {
        *limb = u64::from(high) << 32 | u64::from(low);
    }
    first.first().inspect(|&&word| limbs[pairs.len()] = word.into());
}

#[inline(always)]
fn store<'gc>(limbs: &[u64], magnitude: Data<'gc>, length: usize) -> Option<Data<'gc>> {
    // SAFETY: the operands have been copied, so this is the only view in use.
    let (first, pairs) = unsafe { magnitude.write::<u32>(0, length) }?.as_rchunks_mut::<2>();
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, &limb)| *pair = [(limb >> 32) as u32, limb as u32]);
    first.iter_mut().for_each(|word| *word = limbs[length / 2] as u32);
    Some(magnitude)
}

/// Adds `factor * limbs` to the start of `sum`, and gives the carry.
#[inline(always)]
fn add_multiple(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    let ((sums, last_sums), (limbs, last_limbs)) = (sum[..limbs.len()].as_chunks_mut::<4>(), limbs.as_chunks::<4>());
    let mut carry = 0;
    // Low halves and high halves are added in two runs, each of which keeps its carry in the processor's flag.
    for (sums, limbs) in sums.iter_mut().zip(limbs) {
        let [a, b, c, d] = limbs.map(|limb| limb.carrying_mul(factor, 0));
        let (lows, first) = add(*sums, [a.0, b.0, c.0, d.0]);
        let top = d.1 + u64::from(first);
        let (both, second) = add(lows, [carry, a.1, b.1, c.1]);
        (*sums, carry) = (both, top + u64::from(second));
    }
    for (sum, &limb) in last_sums.iter_mut().zip(last_limbs) {
        (*sum, carry) = limb.carrying_mul_add(factor, *sum, carry);
    }
    carry
}

#[inline(always)]
fn add(mut sums: [u64; 4], limbs: [u64; 4]) -> ([u64; 4], bool) {
    let mut carry = false;
    for (sum, limb) in sums.iter_mut().zip(limbs) {
        (*sum, carry) = sum.carrying_add(limb, carry);
    }
    (sums, carry)
}

/// `sums` is zero, and as long as both operands.
#[inline(always)]
fn product(left: &[u64], right: &[u64], sums: &mut [u64]) {
    let (short, long) = if left.len() < right.len() { (left, right) } else { (right, left) };
    for (index, &factor) in short.iter().enumerate() {
        sums[index + long.len()] = add_multiple(&mut sums[index..], long, factor);
    }
}

/// Each product of two different limbs is formed once and doubled.
#[inline(always)]
fn squared(limbs: &[u64], sums: &mut [u64]) {
    for (index, &factor) in limbs.iter().enumerate() {
        sums[index + limbs.len()] = add_multiple(&mut sums[2 * index + 1..], &limbs[index + 1..], factor);
    }
    let (mut shifted_out, mut carry) = (0, false);
    for (pair, &limb) in sums.as_chunks_mut::<2>().0.iter_mut().zip(limbs) {
        let half = u128::from(pair[1]) << 64 | u128::from(pair[0]);
        let sum;
        (sum, carry) = (half << 1 | shifted_out).carrying_add(u128::from(limb) * u128::from(limb), carry);
        (*pair, shifted_out) = ([sum as u64, (sum >> 64) as u64], half >> 127);
    }
}

/// Divides `value` by the radix, modulo `modulus`. `inverse` is `-1 / modulus` in 64 bits.
#[inline(always)]
fn reduce<'a>(value: &'a mut [u64], modulus: &[u64], inverse: u64) -> &'a [u64] {
    let mut overflow = false;
    for index in 0..modulus.len() {
        let factor = value[index].wrapping_mul(inverse);
        let carry = add_multiple(&mut value[index..], modulus, factor);
        (value[index + modulus.len()], overflow) = value[index + modulus.len()].carrying_add(carry, overflow);
    }
    let result = &mut value[modulus.len()..];
    while overflow || result.iter().rev().ge(modulus.iter().rev()) {
        overflow ^= result.iter_mut().zip(modulus).fold(false, |mut borrow, (limb, &less)| {
            (*limb, borrow) = limb.borrowing_sub(less, borrow);
            borrow
        });
    }
    result
}

pub fn multiply<'gc>(
    left: Data,
    left_length: usize,
    right: Data,
    right_length: usize,
    room: Option<Obj<'gc>>,
) -> Option<Data<'gc>> {
    let (length, operands) = (left_length + right_length, [words(left, left_length)?, words(right, right_length)?]);
    let room = room.filter(|room| room.length() >= length).map_or_else(|| Data::new_ints(length), Data::of)?;
    with_limbs([left_length, right_length, length + 2], |[left, right, sums]| {
        load(operands[0], left);
        load(operands[1], right);
        widely(
            length,
            #[inline(always)]
            || product(left, right, sums),
        );
        store(sums, room, length)
    })
}

pub fn square<'gc>(value: Data, length: usize, room: Data<'gc>, square_length: usize) -> Option<Data<'gc>> {
    let value = words(value, length).filter(|_| square_length == 2 * length)?;
    with_limbs([length, square_length + 2], |[limbs, square]| {
        load(value, limbs);
        widely(
            square_length,
            #[inline(always)]
            || squared(limbs, square),
        );
        store(square, room, square_length)
    })
}

/// Without `right`, it squares.
#[inline(always)]
fn montgomery<'gc>(
    [left, modulus]: [Data; 2],
    right: Option<&[u32]>,
    length: usize,
    inverse: u64,
    room: Data<'gc>,
) -> Option<Data<'gc>> {
    let operands = [words(left, length)?, words(modulus, length).filter(|_| length.is_multiple_of(2))?];
    with_limbs([length, length, 2 * length, right.map_or(0, <[u32]>::len)], |[left, modulus, sums, other]| {
        load(operands[0], left);
        load(operands[1], modulus);
        (modulus[0].wrapping_mul(inverse) == u64::MAX).then_some(())?;
        right.inspect(|right| load(right, other));
        widely(
            length,
            #[inline(always)]
            || {
                if right.is_some() {
                    product(left, other, sums)
                } else {
                    squared(left, sums)
                }
                store(reduce(sums, modulus, inverse), room, length)
            },
        )
    })
}

pub fn montgomery_multiply<'gc>(
    left: Data,
    right: Data,
    modulus: Data,
    length: usize,
    inverse: u64,
    room: Data<'gc>,
) -> Option<Data<'gc>> {
    montgomery([left, modulus], Some(words(right, length)?), length, inverse, room)
}

pub fn montgomery_square<'gc>(
    value: Data,
    modulus: Data,
    length: usize,
    inverse: u64,
    room: Data<'gc>,
) -> Option<Data<'gc>> {
    montgomery([value, modulus], None, length, inverse, room)
}

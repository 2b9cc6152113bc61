//! Products of `BigInteger` magnitudes. Those are `int`s, most significant first; here they become 64-bit
//! limbs, least significant first, which takes a quarter of the multiplications.

use rjit_vm::Obj;
use smallvec::{SmallVec, smallvec};

use crate::values::Data;

type Limbs = SmallVec<[u64; 132]>;

fn load(magnitude: Data, length: usize) -> Option<Limbs> {
    let (first, pairs) = magnitude.read::<u32>(0, length).filter(|words| !words.is_empty())?.as_rchunks::<2>();
    let mut limbs: Limbs = smallvec![0; length.div_ceil(2)];
    limbs
        .iter_mut()
        .zip(pairs.iter().rev())
        .for_each(|(limb, &[high, low])| *limb = u64::from(high) << 32 | u64::from(low));
    first.first().inspect(|&&word| limbs[length / 2] = word.into());
    Some(limbs)
}

fn store<'gc>(limbs: &[u64], magnitude: Data<'gc>, length: usize) -> Option<Data<'gc>> {
    // SAFETY: the operands have been copied, so this is the only view.
    let (first, pairs) = unsafe { magnitude.write::<u32>(0, length) }?.as_rchunks_mut::<2>();
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, &limb)| *pair = [(limb >> 32) as u32, limb as u32]);
    first.iter_mut().for_each(|word| *word = limbs[length / 2] as u32);
    Some(magnitude)
}

/// Adds `factor * limbs` to the start of `sum`, and gives the carry.
#[inline(always)]
fn add_multiple(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    sum.iter_mut().zip(limbs).fold(0, |carry, (sum, &limb)| {
        let high;
        (*sum, high) = limb.carrying_mul_add(factor, *sum, carry);
        high
    })
}

fn product(left: &[u64], right: &[u64]) -> Limbs {
    let (short, long) = if left.len() < right.len() { (left, right) } else { (right, left) };
    let mut product: Limbs = smallvec![0; left.len() + right.len()];
    let sums = product.as_mut_slice();
    for (index, &factor) in short.iter().enumerate() {
        sums[index + long.len()] = add_multiple(&mut sums[index..], long, factor);
    }
    product
}

/// Each product of two different limbs is formed once and doubled.
fn squared(limbs: &[u64]) -> Limbs {
    let mut square: Limbs = smallvec![0; 2 * limbs.len()];
    let sums = square.as_mut_slice();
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
    square
}

/// Divides `value` by the radix, modulo `modulus`. `inverse` is `-1 / modulus` in 64 bits.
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
    let (length, left, right) = (left_length + right_length, load(left, left_length)?, load(right, right_length)?);
    let room = room.filter(|room| room.length() >= length).map_or_else(|| Data::new_ints(length), Data::of)?;
    store(&product(&left, &right), room, length)
}

pub fn square<'gc>(value: Data, length: usize, room: Data<'gc>, square_length: usize) -> Option<Data<'gc>> {
    store(&squared(&load(value, length).filter(|_| square_length == 2 * length)?), room, square_length)
}

fn reduce_into<'gc>(
    mut value: Limbs,
    modulus: Data,
    length: usize,
    inverse: u64,
    room: Data<'gc>,
) -> Option<Data<'gc>> {
    let modulus =
        load(modulus, length).filter(|limbs| length.is_multiple_of(2) && limbs[0].wrapping_mul(inverse) == u64::MAX)?;
    store(reduce(&mut value, &modulus, inverse), room, length)
}

pub fn montgomery_multiply<'gc>(
    left: Data,
    right: Data,
    modulus: Data,
    length: usize,
    inverse: u64,
    room: Data<'gc>,
) -> Option<Data<'gc>> {
    reduce_into(product(&load(left, length)?, &load(right, length)?), modulus, length, inverse, room)
}

pub fn montgomery_square<'gc>(
    value: Data,
    modulus: Data,
    length: usize,
    inverse: u64,
    room: Data<'gc>,
) -> Option<Data<'gc>> {
    reduce_into(squared(&load(value, length)?), modulus, length, inverse, room)
}

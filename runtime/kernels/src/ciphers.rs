//! AES blocks and GCM's hash.

use aes::Block;
use aes::hazmat::{cipher_round, equiv_inv_cipher_round, inv_mix_columns, mix_columns};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use rjit_vm::known::Reference;
use rjit_vm::{Obj, known_fields};

use crate::values::Data;

pub const BLOCK: usize = 16;

known_fields!(ROUND_KEYS: Reference = "com/sun/crypto/provider/AESCrypt" "K";);

fn xor(block: Block, other: Block) -> Block {
    Block::from_fn(|index| block[index] ^ other[index])
}

/// The round keys are big-endian words. Those for decrypting have the last one first.
pub fn aes<const ENCRYPTS: bool>(cipher: Obj, source: Data, from: usize, target: Data, to: usize) -> Option<()> {
    let key = |words: &[u32; 4]| Block::from_fn(|index| words[index / 4].to_be_bytes()[index % 4]);
    let (first, middle, last) = match Data::of(cipher.reference(&ROUND_KEYS)?)?.all::<u32>().as_chunks().0 {
        [first, middle @ .., last] if ENCRYPTS => (first, middle, last),
        [last, first, middle @ ..] => (first, middle, last),
        _ => return None,
    };
    let round = if ENCRYPTS { cipher_round } else { equiv_inv_cipher_round };
    let mut block = xor(Block::try_from(source.read::<u8>(from, BLOCK)?).ok()?, key(first));
    middle.iter().for_each(|words| round(&mut block, &key(words)));
    // The last round does not mix the columns, so that step is undone.
    round(&mut block, &Block::default());
    (if ENCRYPTS { inv_mix_columns } else { mix_columns })(&mut block);
    // SAFETY: the source has been copied, so this is the only view.
    unsafe { target.write(to, BLOCK) }?.copy_from_slice(&xor(block, key(last)));
    Some(())
}

/// The state and the key are each two big-endian halves.
pub fn ghash(bytes: Data, from: usize, blocks: usize, state: Data, key: Data) -> Option<()> {
    let join = |halves: &[u64]| Block::from_fn(|index| halves[index / 8].to_be_bytes()[index % 8]);
    let mut hash = GHash::new(&join(key.read(0, 2)?));
    let (bytes, state) = bytes.pair::<u8, u64>([from, blocks * BLOCK], state, [0, 2])?;
    let Some((first, rest)) = bytes.split_first_chunk::<BLOCK>() else { return Some(()) };
    hash.update(&[xor(join(state), (*first).into())]);
    hash.update_padded(rest);
    let sum = u128::from_be_bytes(hash.finalize().into());
    state.copy_from_slice(&[(sum >> 64) as u64, sum as u64]);
    Some(())
}

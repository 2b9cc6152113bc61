//! AES over many blocks: CTR, which GCM uses too, CBC and ECB. Other ciphers are left to the bytecode.

use aes::cipher::consts::U16;
use aes::cipher::{
    BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, BlockSizeUser, InnerIvInit, KeyInit,
    StreamCipherCore,
};
use aes::{Aes128Dec, Aes128Enc, Aes192Dec, Aes192Enc, Aes256Dec, Aes256Enc, Block};
use ctr::CtrCore;
use ctr::flavors::Ctr128BE;
use rjit_vm::known::{KnownField, Reference};
use rjit_vm::{Obj, known_fields};

use crate::ciphers::BLOCK;
use crate::values::Data;

known_fields! {
    CIPHER: Reference = "com/sun/crypto/provider/FeedbackCipher" "embeddedCipher";
    KEY: Reference = "com/sun/crypto/provider/AESCrypt" "lastKey";
    // The last block of cipher text.
    CHAIN: Reference = "com/sun/crypto/provider/CipherBlockChaining" "r";
    COUNTER: Reference = "com/sun/crypto/provider/CounterMode" "counter";
    // The latest block of the key stream, and how much of it is spent.
    STREAM: Reference = "com/sun/crypto/provider/CounterMode" "encryptedCounter";
    USED: i32 = "com/sun/crypto/provider/CounterMode" "used";
}

/// Evaluates `$body` with the mode's cipher, or declines if that is not AES.
macro_rules! with_aes {
    (encrypting $($rest:tt)*) => { with_aes!([Aes128Enc Aes192Enc Aes256Enc] $($rest)*) };
    (decrypting $($rest:tt)*) => { with_aes!([Aes128Dec Aes192Dec Aes256Dec] $($rest)*) };
    ([$short:ident $middle:ident $long:ident] $mode:expr, |$cipher:ident| $body:expr) => {{
        let inner =
            $mode.reference(&CIPHER).filter(|it| it.class().is_boot_class("com/sun/crypto/provider/AESCrypt"))?;
        let key = Data::of(inner.reference(&KEY)?)?.all::<u8>();
        match key.len() {
            16 => $short::new_from_slice(key).ok().and_then(|$cipher| $body),
            24 => $middle::new_from_slice(key).ok().and_then(|$cipher| $body),
            _ => $long::new_from_slice(key).ok().and_then(|$cipher| $body),
        }
    }};
}

/// A block that a mode keeps from call to call.
fn state<'gc>(mode: Obj<'gc>, field: &KnownField<Reference>) -> Option<&'gc mut Block> {
    // SAFETY: the array is the mode's own, and a kernel asks for each once.
    unsafe { Data::of(mode.reference(field)?)?.write::<u8>(0, BLOCK) }?.try_into().ok()
}

/// The input, copied to the place of the output. It declines where the library would read what it has just written.
fn staged<'gc>(source: Data<'gc>, from: usize, count: usize, target: Data<'gc>, to: usize) -> Option<&'gc mut [u8]> {
    if source != target {
        let (input, output) = source.pair([from, count], target, [to, count])?;
        output.copy_from_slice(input);
        return Some(output);
    }
    (to <= from || to >= from + count).then_some(())?;
    // SAFETY: this is the only view of the one array.
    let all = unsafe { target.write::<u8>(0, from.max(to) + count) }?;
    all.copy_within(from..from + count, to);
    Some(&mut all[to..to + count])
}

/// As [`staged`], for one or more whole blocks.
fn blocks<'gc>(source: Data<'gc>, from: usize, count: usize, target: Data<'gc>, to: usize) -> Option<&'gc mut [Block]> {
    (count != 0 && count.is_multiple_of(BLOCK)).then_some(())?;
    Some(Block::slice_as_chunks_mut(staged(source, from, count, target, to)?).0)
}

pub fn encrypt_ecb(mode: Obj, source: Data, from: usize, count: usize, target: Data, to: usize) -> Option<i32> {
    with_aes!(encrypting mode, |cipher| {
        cipher.encrypt_blocks(blocks(source, from, count, target, to)?);
        Some(count as i32)
    })
}

pub fn decrypt_ecb(mode: Obj, source: Data, from: usize, count: usize, target: Data, to: usize) -> Option<i32> {
    with_aes!(decrypting mode, |cipher| {
        cipher.decrypt_blocks(blocks(source, from, count, target, to)?);
        Some(count as i32)
    })
}

pub fn encrypt_cbc(mode: Obj, source: Data, from: usize, count: usize, target: Data, to: usize) -> Option<i32> {
    with_aes!(encrypting mode, |cipher| {
        let (chain, blocks) = (state(mode, &CHAIN)?, blocks(source, from, count, target, to)?);
        cbc::Encryptor::inner_iv_init(&cipher, chain).encrypt_blocks(blocks);
        *chain = blocks[blocks.len() - 1];
        Some(count as i32)
    })
}

pub fn decrypt_cbc(mode: Obj, source: Data, from: usize, count: usize, target: Data, to: usize) -> Option<i32> {
    with_aes!(decrypting mode, |cipher| {
        let (chain, blocks) = (state(mode, &CHAIN)?, blocks(source, from, count, target, to)?);
        let start = std::mem::replace(chain, blocks[blocks.len() - 1]);
        cbc::Decryptor::inner_iv_init(&cipher, &start).decrypt_blocks(blocks);
        Some(count as i32)
    })
}

pub fn counter(mode: Obj, source: Data, from: usize, count: usize, target: Data, to: usize) -> Option<i32> {
    with_aes!(encrypting mode, |cipher| {
        let (counter, stream) = (state(mode, &COUNTER)?, state(mode, &STREAM)?);
        let used = usize::try_from(mode.get(&USED)).ok().filter(|&used| used <= BLOCK)?;
        mode.set(&USED, apply_stream(&cipher, counter, stream, used, staged(source, from, count, target, to)?) as i32);
        Some(count as i32)
    })
}

/// Gives how much of `stream` is spent afterwards.
fn apply_stream<C>(cipher: C, counter: &mut Block, stream: &mut Block, used: usize, bytes: &mut [u8]) -> usize
where
    C: BlockCipherEncrypt + BlockSizeUser<BlockSize = U16>,
{
    let mix = |bytes: &mut [u8], stream: &[u8]| bytes.iter_mut().zip(stream).for_each(|(byte, key)| *byte ^= key);
    let (head, rest) = bytes.split_at_mut(bytes.len().min(BLOCK - used));
    mix(head, &stream[used..]);
    if rest.is_empty() {
        return used + head.len();
    }
    let next = u128::from_be_bytes((*counter).into()).wrapping_add(rest.len().div_ceil(BLOCK) as u128);
    let mut core =
        CtrCore::<C, Ctr128BE>::inner_iv_init(cipher, &std::mem::replace(counter, next.to_be_bytes().into()));
    let (blocks, tail) = Block::slice_as_chunks_mut(rest);
    core.apply_keystream_blocks(blocks);
    if tail.is_empty() {
        return BLOCK;
    }
    core.write_keystream_block(stream);
    mix(tail, stream);
    tail.len()
}

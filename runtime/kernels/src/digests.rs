//! Checksums, and the compression functions of message digests.

use rjit_vm::known::{KnownField, Reference};
use rjit_vm::object::Primitive;
use rjit_vm::{Obj, known_fields};

use crate::values::Data;

pub trait Checksum {
    /// Whether the method's last argument is the end of the range, and not its length.
    const TAKES_END: bool = false;

    fn update(sum: u32, bytes: &[u8]) -> u32;

    fn count(from: usize, last: usize) -> Option<usize> {
        if Self::TAKES_END { last.checked_sub(from) } else { Some(last) }
    }
}

pub struct Crc32;
pub struct Crc32c;
pub struct Adler32;

impl Checksum for Crc32 {
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(sum);
        hasher.update(bytes);
        hasher.finalize()
    }
}

impl Checksum for Crc32c {
    const TAKES_END: bool = true;

    /// The class library keeps this sum inverted.
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        !crc32c::crc32c_append(!sum, bytes)
    }
}

impl Checksum for Adler32 {
    fn update(sum: u32, bytes: &[u8]) -> u32 {
        let mut hasher = simd_adler32::Adler32::from_checksum(sum);
        hasher.write(bytes);
        hasher.finish()
    }
}

pub fn of_byte<C: Checksum>(sum: i32, byte: i32) -> Option<i32> {
    Some(C::update(sum as u32, &[byte as u8]) as i32)
}

pub fn in_array<C: Checksum>(sum: i32, bytes: Data, from: usize, last: usize) -> Option<i32> {
    Some(C::update(sum as u32, bytes.read(from, C::count(from, last)?)?) as i32)
}

pub fn in_memory<C: Checksum>(sum: i32, address: u64, from: usize, last: usize) -> Option<i32> {
    let start = std::ptr::NonNull::new((address as usize + from) as *mut u8)?;
    // SAFETY: the class library passes a range of a direct buffer that it keeps alive.
    Some(C::update(sum as u32, unsafe { std::slice::from_raw_parts(start.as_ptr(), C::count(from, last)?) }) as i32)
}

known_fields! {
    MD5_STATE: Reference = "sun/security/provider/MD5" "state";
    SHA1_STATE: Reference = "sun/security/provider/SHA" "state";
    SHA256_STATE: Reference = "sun/security/provider/SHA2" "state";
    SHA512_STATE: Reference = "sun/security/provider/SHA5" "state";
}

#[inline(always)]
fn compress<W: Primitive, const WORDS: usize, const BLOCK: usize>(
    (digest, state): (Obj, &KnownField<Reference>),
    (bytes, from): (Data, usize),
    function: fn(&mut [W; WORDS], &[[u8; BLOCK]]),
) -> Option<()> {
    let (block, state) = bytes.pair([from, BLOCK], Data::of(digest.reference(state)?)?, [0, WORDS])?;
    function(state.try_into().ok()?, block.as_chunks().0);
    Some(())
}

pub fn md5(digest: Obj, bytes: Data, from: usize) -> Option<()> {
    compress((digest, &MD5_STATE), (bytes, from), |state, blocks| fast_md5::transform(state, &blocks[0]))
}

pub fn sha1(digest: Obj, bytes: Data, from: usize) -> Option<()> {
    compress((digest, &SHA1_STATE), (bytes, from), sha1::block_api::compress)
}

pub fn sha256(digest: Obj, bytes: Data, from: usize) -> Option<()> {
    compress((digest, &SHA256_STATE), (bytes, from), sha2::block_api::compress256)
}

pub fn sha512(digest: Obj, bytes: Data, from: usize) -> Option<()> {
    compress((digest, &SHA512_STATE), (bytes, from), sha2::block_api::compress512)
}

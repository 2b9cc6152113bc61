//! Fast stand-ins for the class library's bulk loops. Every tier calls them in place of the bytecode.
//! One, in `reflection`, replaces a choice of the library's instead.
//!
//! A kernel never stops, collects or throws. Where the method would throw, the kernel answers `None`
//! before it has changed anything, and the bytecode runs instead. A row that a JDK lacks has no effect.

mod big_integer;
mod cipher_modes;
mod ciphers;
mod digests;
mod recoding;
mod reflection;
mod strings;
mod values;

use rjit_vm::native::Kernel;
use rjit_vm::{Method, Thread};

use values::Body;

/// Takes as many of these as its method has arguments; the upper half of a 32-bit one is undefined.
/// It returns a reference or the 32 bits of another result, or else [`DECLINED`].
pub type Routine = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64) -> u64;

const DECLINED: u64 = u64::MAX;

/// The kernel of a method of a boot class, for the interpreter and for ordinary calls.
pub fn find(method: &Method) -> Option<Kernel> {
    lookup(method).map(|row| row.kernel)
}

/// The same, for compiled code that calls it as it would C. That code takes every field to be unchanged afterwards.
pub fn routine(method: &Method) -> Option<Routine> {
    lookup(method).filter(|row| !row.writes_field).map(|row| row.routine)
}

struct Row {
    routine: Routine,
    kernel: Kernel,
    writes_field: bool,
}

#[inline(always)]
fn call_from_thread(routine: Routine, thread: &mut Thread) -> Option<u64> {
    let [a, b, c, d, e, f, g] = std::array::from_fn(|index| thread.kernel_argument(index));
    // SAFETY: the thread holds the arguments of the routine's method.
    Some(unsafe { routine(a, b, c, d, e, f, g) }).filter(|&result| result != DECLINED)
}

macro_rules! kernels {
    ($($class:literal { $($name:literal $descriptor:literal $function:expr $(, $effect:ident)?;)* })*) => {
        fn lookup(method: &Method) -> Option<Row> {
            match method.class().name() {
                $(class if class == $class.as_bytes() => match (method.name(), method.descriptor()) {
                    $((name, descriptor) if name == $name.as_bytes() && descriptor == $descriptor.as_bytes() => {
                        #[inline(never)]
                        unsafe extern "C" fn routine(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64) -> u64 {
                            let function = $function;
                            // SAFETY: the table pairs each function with a method whose arguments it takes.
                            unsafe { function.run([a, b, c, d, e, f, g]) }.unwrap_or(DECLINED)
                        }
                        let row = Row { routine, kernel: |thread| call_from_thread(routine, thread), writes_field: false };
                        $(let row = Row { $effect: true, ..row };)?
                        Some(row)
                    })*
                    _ => None,
                },)*
                _ => None,
            }
        }
    };
}

kernels! {
    "java/lang/StringLatin1" {
        "hashCode" "([B)I" strings::hash_latin1;
        "compareTo" "([B[BII)I" strings::compare_latin1;
        "indexOfChar" "([BIII)I" strings::find_byte;
        "indexOf" "([BI[BII)I" strings::find_bytes;
        "inflate" "([BI[CII)V" recoding::inflate;
        "inflate" "([BI[BII)V" recoding::inflate;
    }
    "java/lang/StringUTF16" {
        "hashCode" "([B)I" strings::hash_utf16;
        "indexOfChar" "([BIII)I" strings::find_wide_character;
        "indexOfUnsafe" "([BI[BII)I" strings::find_in_wide::<u16>;
        "indexOfLatin1Unsafe" "([BI[BII)I" strings::find_in_wide::<u8>;
        "compress" "([CI[BII)I" recoding::compress::<0x100>;
        "compress" "([BI[BII)I" recoding::compress::<0x100>;
    }
    "java/lang/StringCoding" {
        "hasNegatives" "([BII)Z" recoding::has_negatives;
        "countPositives" "([BII)I" recoding::count_positives;
        "implEncodeISOArray" "([BI[BII)I" recoding::compress::<0x100>;
        "implEncodeAsciiArray" "([CI[BII)I" recoding::compress::<0x80>;
    }
    "sun/nio/cs/ISO_8859_1$Encoder" {
        "implEncodeISOArray" "([CI[BII)I" recoding::compress::<0x100>;
    }
    "jdk/internal/reflect/MethodHandleAccessorFactory" {
        "useNativeAccessor" "(Ljava/lang/reflect/Executable;)Z" reflection::prefers_native_accessor;
    }
    "java/util/Arrays" {
        "hashCode" "([B)I" strings::hash_array::<i8>;
        "hashCode" "([C)I" strings::hash_array::<u16>;
        "hashCode" "([I)I" strings::hash_array::<i32>;
    }
    "java/util/Base64$Encoder" {
        "encodeBlock" "([BII[BIZ)V" recoding::encode_base64;
    }
    "java/math/BigInteger" {
        "implMultiplyToLen" "([II[II[I)[I" big_integer::multiply;
        "implSquareToLen" "([II[II)[I" big_integer::square;
        "implMontgomeryMultiply" "([I[I[IIJ[I)[I" big_integer::montgomery_multiply;
        "implMontgomerySquare" "([I[IIJ[I)[I" big_integer::montgomery_square;
    }
    "java/util/zip/CRC32" {
        "updateBytes0" "(I[BII)I" digests::in_array::<digests::Crc32>;
        "updateByteBuffer0" "(IJII)I" digests::in_memory::<digests::Crc32>;
        "update" "(II)I" digests::of_byte::<digests::Crc32>;
    }
    "java/util/zip/Adler32" {
        "updateBytes" "(I[BII)I" digests::in_array::<digests::Adler32>;
        "updateByteBuffer" "(IJII)I" digests::in_memory::<digests::Adler32>;
    }
    "java/util/zip/CRC32C" {
        "updateBytes" "(I[BII)I" digests::in_array::<digests::Crc32c>;
        "updateDirectByteBuffer" "(IJII)I" digests::in_memory::<digests::Crc32c>;
    }
    "sun/security/provider/MD5" { "implCompress0" "([BI)V" digests::md5; }
    "sun/security/provider/SHA" { "implCompress0" "([BI)V" digests::sha1; }
    "sun/security/provider/SHA2" { "implCompress0" "([BI)V" digests::sha256; }
    "sun/security/provider/SHA5" { "implCompress0" "([BI)V" digests::sha512; }
    "com/sun/crypto/provider/AESCrypt" {
        "implEncryptBlock" "([BI[BI)V" ciphers::aes::<true>;
        "implDecryptBlock" "([BI[BI)V" ciphers::aes::<false>;
    }
    "com/sun/crypto/provider/CounterMode" { "implCrypt" "([BII[BI)I" cipher_modes::counter, writes_field; }
    "com/sun/crypto/provider/CipherBlockChaining" {
        "implEncrypt" "([BII[BI)I" cipher_modes::encrypt_cbc;
        "implDecrypt" "([BII[BI)I" cipher_modes::decrypt_cbc;
    }
    "com/sun/crypto/provider/ElectronicCodeBook" {
        "implECBEncrypt" "([BII[BI)I" cipher_modes::encrypt_ecb;
        "implECBDecrypt" "([BII[BI)I" cipher_modes::decrypt_ecb;
    }
    "com/sun/crypto/provider/GHASH" { "processBlocks" "([BII[J[J)V" ciphers::ghash; }
}

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.*;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** The library methods that rjit replaces, at every small size and around each block boundary. */
public class Kernels extends Check {
    static final Random RANDOM = new Random(1);

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static long strings(int length) {
        char[] chars = new char[length];
        for (int i = 0; i < length; i++) chars[i] = (char) ('a' + RANDOM.nextInt(3));
        String plain = new String(chars);
        if (length > 0) chars[RANDOM.nextInt(length)] = "\u00e9\u20ac\u007f".charAt(length % 3);
        String mixed = new String(chars);
        return Objects.hash(plain, mixed, plain.compareTo(mixed), mixed.compareTo(plain + "a"), plain.indexOf('c', length / 2), mixed.indexOf('\u00e9'),
                plain.indexOf("abca", length / 3), plain.indexOf(plain.substring(length / 2)), (plain + '\u20ac').substring(0, length),
                Arrays.hashCode(plain.toCharArray()), Arrays.hashCode(bytes(length)), Arrays.hashCode(RANDOM.ints(length).toArray()),
                new String(mixed.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8), Arrays.hashCode(mixed.getBytes(StandardCharsets.ISO_8859_1)),
                StandardCharsets.US_ASCII.encode(CharBuffer.wrap(chars)), StandardCharsets.ISO_8859_1.encode(CharBuffer.wrap(chars)),
                Base64.getEncoder().encodeToString(bytes(length)), Base64.getUrlEncoder().encodeToString(bytes(length)),
                Base64.getMimeEncoder().encodeToString(bytes(length)),
                mixed.indexOf('c', length / 2), mixed.indexOf('\u20ac'), mixed.indexOf("abca", length / 3), mixed.indexOf(mixed.substring(length / 2)),
                mixed.indexOf("\u20aca"), mixed.indexOf("b", length), Arrays.mismatch(chars, plain.toCharArray()));
    }

    static long numbers(int bits) {
        BigInteger ones = BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE), a = new BigInteger(bits, RANDOM), b = new BigInteger(bits / 3 + 1, RANDOM);
        return Objects.hash(a.multiply(b), ones.multiply(ones.add(BigInteger.TWO)), a.pow(2), ones.pow(2), a.modPow(BigInteger.valueOf(65537), ones),
                ones.modPow(BigInteger.valueOf(23), a.setBit(0)));
    }

    static long digests(int length) throws Exception {
        byte[] data = bytes(length + 3);
        long sum = 0;
        for (Checksum checksum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            checksum.update(data, 3, length);
            checksum.update(length);
            checksum.update(ByteBuffer.allocateDirect(data.length).put(data).position(2));
            sum = sum * 31 + checksum.getValue();
        }
        for (String name : List.of("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            digest.update(data, 3, length);
            sum = sum * 31 + Arrays.hashCode(digest.digest());
        }
        return sum;
    }

    static long ciphers(int length) throws Exception {
        SecretKeySpec key = new SecretKeySpec(bytes(16 + length % 3 * 8), "AES");
        Cipher blocks = Cipher.getInstance("AES/ECB/NoPadding"), sealed = Cipher.getInstance("AES/GCM/NoPadding");
        blocks.init(length % 2 == 0 ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, key);
        sealed.init(Cipher.ENCRYPT_MODE, key, new GCMParameterSpec(128, bytes(12)));
        return Arrays.hashCode(blocks.doFinal(bytes(length & -16))) * 31L + Arrays.hashCode(sealed.doFinal(bytes(length)));
    }

    /** In pieces of any size, each within one array or between two, with a counter that is about to wrap. */
    static long modes(int length) throws Exception {
        long sum = 0;
        for (String name : List.of("AES/CTR/NoPadding", "AES/CBC/NoPadding", "AES/ECB/NoPadding", "DES/CBC/NoPadding", "DES/CTR/NoPadding")) {
            Cipher cipher = Cipher.getInstance(name);
            byte[] start = bytes(cipher.getBlockSize()), data = bytes(2 * length + 64), other = new byte[data.length];
            Arrays.fill(start, length % start.length, start.length, (byte) -1);
            var key = new SecretKeySpec(bytes(name.startsWith("DES") ? 8 : 16 + length % 3 * 8), name.substring(0, 3));
            cipher.init(length % 2 == 0 ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, key, name.contains("ECB") ? null : new IvParameterSpec(start));
            for (int piece = 0; piece < 4; piece++) {
                cipher.update(data, RANDOM.nextInt(32), RANDOM.nextInt(length + 1), piece % 2 == 0 ? data : other, RANDOM.nextInt(32));
                sum = sum * 31 + Arrays.hashCode(data) + Arrays.hashCode(other);
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        long strings = 0, numbers = 0, digests = 0, ciphers = 0;
        for (int size = 0; size < 600; size += size < 135 ? 1 : 29) {
            strings = strings * 31 + strings(size);
            numbers = numbers * 31 + numbers(2 + size * 7);
            digests = digests * 31 + digests(size);
            ciphers = ciphers * 31 + ciphers(size) + modes(size);
        }
        show("sums", strings, numbers, digests, ciphers);
        show("null array", Arrays.hashCode((byte[]) null));
        failure("past the end", () -> "abc".getChars(0, 3, new char[2], 0));
    }
}

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Work that is done a block at a time, with the odd element at every place. */
public class BulkOperations extends Check {
    /** The elements before a refused one are copied, and no others. */
    static int checkedCopy(int length, int odd) {
        Object[] from = new Object[length];
        Arrays.setAll(from, i -> i == odd ? "odd" : i % 5 == 4 ? null : i % 2 == 0 ? (Object) i : (Object) (long) -i);
        Number[] to = new Number[length + 2];
        Arrays.fill(to, 0.5);
        try {
            System.arraycopy(from, 0, to, 1, length);
        } catch (ArrayStoreException e) {
            return ~Arrays.hashCode(to);
        }
        return Arrays.hashCode(to);
    }

    static char[] text(int length, int odd, char character) {
        char[] text = new char[length];
        for (int i = 0; i < length; i++) text[i] = i == odd ? character : (char) ('a' + i % 26);
        return text;
    }

    /** An encoder leaves the bytes past an unmappable character alone. */
    static int recode(char[] text) {
        byte[] narrow = new byte[text.length], ascii = new byte[text.length];
        StandardCharsets.ISO_8859_1.newEncoder().encode(CharBuffer.wrap(text), ByteBuffer.wrap(narrow), true);
        StandardCharsets.US_ASCII.newEncoder().encode(CharBuffer.wrap(text), ByteBuffer.wrap(ascii), true);
        String decoded = new String(new String(text).getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8);
        return Arrays.deepHashCode(new Object[] {narrow, ascii, decoded.toCharArray()});
    }

    static int compare(int length, int odd) {
        String plain = '\u20ac' + new String(text(length, -1, ' '));
        int sum = plain.compareTo(plain + plain) + 3 * (plain + 'a').compareTo(plain);
        for (char character : new char[] {'\u0001', '\u0161', '\uff00'}) {
            String other = '\u20ac' + new String(text(length, odd, character));
            sum = sum * 31 + plain.compareTo(other) + 7 * other.compareTo(plain + 'a');
        }
        return sum;
    }

    static int swap(int length) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(8 * length + 1);
        for (int i = 0; i < buffer.limit(); i++) buffer.put(i, (byte) (i * 37));
        short[] shorts = new short[length];
        int[] ints = new int[length];
        long[] longs = new long[length];
        buffer.position(1).asShortBuffer().get(shorts);
        buffer.asIntBuffer().get(ints);
        buffer.asLongBuffer().get(longs);
        return Arrays.deepHashCode(new Object[] {shorts, ints, longs});
    }

    public static void main(String[] args) {
        long copies = 0, codes = 0, orders = 0, swaps = 0;
        for (int length = 0; length < 70; length++) {
            for (int odd = 0; odd <= length; odd++) {
                copies = copies * 31 + checkedCopy(length, odd);
                codes = codes * 31 + recode(text(length, odd, '\u00e9')) + 3 * recode(text(length, odd, '\u20ac'));
                orders = orders * 31 + compare(length, odd);
            }
            swaps = swaps * 31 + swap(length);
        }
        show("sums", copies, codes, orders, swaps);
    }
}

import java.util.*;

/** Hot vector loops at every length and overlap, with more vectors than registers, and with numbers live across them. */
public class VectorLoops extends Check {
    static final int SIZE = 200, ROUNDS = 12_000;

    static void bytes(byte[] a, int to, int from, int count, int k) {
        for (int i = 0; i < count; i++) a[to + i] = (byte) (a[from + i] + k ^ 0x55);
    }

    static void shiftedBytes(byte[] a, int count) {
        for (int i = 0; i < count; i++) a[i] ^= a[i] << 3;
    }

    static void shorts(short[] a, int to, int from, int count, int k) {
        for (int i = 0; i < count; i++) a[to + i] = (short) (a[from + i] * 7 - k);
    }

    static void ints(int[] a, int to, int from, int count, int k) {
        for (int i = 0; i < count; i++) a[to + i] = Math.abs(a[from + i] * 31 - k) + (a[from + i] >> k);
    }

    static void longs(long[] a, int to, int from, int count, long k) {
        for (int i = 0; i < count; i++) a[to + i] = -a[from + i] + (a[from + i] >>> 7) ^ k;
    }

    static double doubles(double[] a, int to, int from, int count, double k) {
        double live = k * 3, other = k + count;
        for (int i = 0; i < count; i++) a[to + i] = Math.sqrt(Math.abs(a[from + i])) / k - live;
        return live * other;
    }

    static long reductions(int[] a, long[] b, int count, int start) {
        int sum = start, least = start, bits = ~start;
        long mixed = start;
        for (int i = 0; i < count; i++) sum += a[i];
        for (int i = 0; i < count; i++) least = Math.min(least, a[i]);
        for (int i = 0; i < count; i++) bits &= a[i] | ~(1 << 9);
        for (int i = 0; i < count; i++) mixed ^= b[i];
        return sum + 3L * least + 5L * bits + mixed;
    }

    static void crowded(int[] a, int count, int k) {
        for (int i = 0; i < count; i++) {
            int x = a[i];
            a[i] = (x * 3 ^ 11) + (x * 5 ^ 12) + (x * 7 ^ 13) + (x * 9 ^ 14) + (x * 17 ^ 15) + (x * 19 ^ 16)
                    + (x * 23 ^ 18) + (x * 29 ^ 20) + (x * 37 ^ 21) + (x * 41 ^ 22) + (x * 43 ^ k);
        }
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        byte[] bytes = new byte[SIZE];
        short[] shorts = new short[SIZE];
        int[] ints = random.ints(SIZE).toArray();
        long[] longs = random.longs(SIZE).toArray();
        double[] doubles = random.doubles(SIZE).toArray();
        long hash = 0;
        for (int round = 0; round < ROUNDS; round++) {
            int count = round % 150, to = random.nextInt(50), from = random.nextInt(50), k = random.nextInt();
            bytes(bytes, to, from, count, k);
            shiftedBytes(bytes, count);
            shorts(shorts, to, from, count, k);
            ints(ints, to, from, count, k);
            longs(longs, to, from, count, k * 0x1234567L);
            crowded(ints, count, k);
            hash = hash * 31 + reductions(ints, longs, count, k) + (long) doubles(doubles, to, from, count, k % 9 + 0.5);
            int at = round % SIZE;
            hash += bytes[at] + shorts[at] + Double.doubleToLongBits(doubles[at]);
        }
        show("results", hash, Arrays.hashCode(bytes), Arrays.hashCode(shorts), Arrays.hashCode(ints), Arrays.hashCode(doubles));
    }
}

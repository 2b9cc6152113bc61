import java.util.*;
import java.util.stream.IntStream;

/** Code that gets hot in the middle of a call, with every kind of value live across the loop. */
public class HotLoops extends Check {
    static final int ROUNDS = 150_000;
    static final Object LOCK = new Object();

    static String everyKind(byte b, char c, float f, double d, long j, String text) {
        int[] counts = new int[7];
        for (int i = 0; i < ROUNDS; i++) {
            b += i;
            c ^= (char) (i * 31);
            f = f * 0.999f + i % 3;
            d += Math.sqrt(i) / (1 + (i & 7));
            j = Long.rotateLeft(j, 5) ^ i;
            counts[Math.floorMod(j, 7)]++;
        }
        return text + b + " " + (int) c + " " + f + " " + d + " " + j + Arrays.toString(counts);
    }

    static synchronized long holdingLocks() {
        long sum = 0;
        synchronized (LOCK) {
            for (int i = 0; i < ROUNDS; i++) sum += Thread.holdsLock(LOCK) ? i : -1;
        }
        return Thread.holdsLock(LOCK) ? -1 : sum;
    }

    static long catching(int[] values) {
        long sum = 0;
        for (int i = 0; i < ROUNDS; i++) {
            try {
                sum += values[i % 1000] / (i % 777);
            } catch (ArithmeticException | ArrayIndexOutOfBoundsException e) {
                sum ^= e.getClass().getName().length();
            } finally {
                sum++;
            }
        }
        return sum;
    }

    static int nested(int size) {
        int[][] table = new int[size][size];
        outer:
        for (int i = 1; i < size; i++) {
            for (int j = 1; j < size; j++) {
                switch ((i ^ j) % 5) {
                    case 0 -> table[i][j] = table[i - 1][j] + j;
                    case 1, 3 -> table[i][j] = table[i][j - 1] * 3 + i;
                    default -> { if (i * j == 9991) continue outer; }
                }
            }
        }
        return Arrays.deepHashCode(table);
    }

    static long manyArguments(int a, double b, long c, float d, Object e, int f, int g, int h, long i, double j, short k) {
        return a + (long) b + c + (long) d + e.hashCode() + f + g * h + i + (long) j + k;
    }

    /** One bit for each way of testing a three-way comparison. */
    static int orderings(int a, int b) {
        int narrow = Integer.compare(a, b), wide = Long.compare(a, b), bits = 0;
        if (narrow < 0) bits |= 1;
        if (narrow > 0) bits |= 2;
        if (narrow <= 0) bits |= 4;
        if (wide >= 0) bits |= 8;
        if (wide > 0) bits |= 16;
        if (Integer.compareUnsigned(a, b) > 0) bits |= 32;
        if (!((float) a / b < 0)) bits |= 64;
        return bits;
    }

    public static void main(String[] args) {
        show("every kind", everyKind((byte) 1, 'x', 0.5f, -1, 42, "text "));
        show("locks", holdingLocks(), Thread.holdsLock(HotLoops.class));
        show("handlers", catching(IntStream.range(0, 999).map(i -> i * i).toArray()));
        show("nested", nested(500));
        long sum = 0;
        for (int i = 0; i < ROUNDS; i++) sum += manyArguments(i, i * 0.5, sum >> 9, i, "e", 6, i, 8, 9, 1e3, (short) i);
        show("arguments", sum);
        for (int i = 0; i < ROUNDS; i++) sum = sum * 31 + orderings(i % 5 - 2, i % 7 - 3);
        show("orderings", sum);
        Map<String, Integer> words = new TreeMap<>();
        IntStream.range(0, 40_000).mapToObj(i -> "w" + i * i % 97).forEach(word -> words.merge(word, 1, Integer::sum));
        show("library", words.hashCode());
    }
}

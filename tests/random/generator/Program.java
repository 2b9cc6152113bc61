import java.nio.*;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/** What each generated class extends. Each gets a copy of its own, so no two share a profile or a class hierarchy. */
public abstract class Program implements Runnable {
    static final int SEED = Driver.seed;

    interface Marked {}

    static class Node implements IntUnaryOperator, Cloneable {
        int a;
        long b;
        double d;
        byte c;
        char h;
        Node next;
        int[] data = SHARED;

        Node(int a) { this.a = a; b = a * 3L; }
        int f(int x) { if (SEED % 3 == 0) a++; return a + x; }
        synchronized int locked(int x) { return a += x; }
        synchronized int guarded(int x) { return Thread.holdsLock(this) ? x : -1; }
        Node copy() { try { return (Node) clone(); } catch (CloneNotSupportedException e) { throw new AssertionError(); } }
        @Override public int applyAsInt(int x) { return f(x) - c; }
    }

    static class Early extends Node implements Marked {
        Early(int a) { super(a + 1); }
        @Override int f(int x) { if (SEED % 5 < 2) si ^= x; return a * x; }
    }

    static class Late extends Node {
        Late(int a) { super(a - 1); }
        @Override int f(int x) { if (x == 3) escaped = this; return a >> x; }
        @Override synchronized int locked(int x) { return a -= x; }
    }

    record Pair(int x, long y) {}

    /** Its constructor lets others see it before its final field is set. */
    static class Leaky {
        final int value;

        Leaky(int value, boolean leaks) { if (leaks) si += peek(leaked = this); this.value = value; }
    }

    static class Failure extends RuntimeException {
        Failure() { super(null, null, false, false); }
    }

    static final int[] SHARED = new int[32];
    static final int[] INTS = new int[80];
    static final long[] LONGS = new long[80];
    static final double[] DOUBLES = new double[80];
    static final float[] FLOATS = new float[80];
    static final byte[] BYTES = new byte[80];
    static final char[] CHARS = new char[80];
    static final short[] SHORTS = new short[80];
    static final Node[] NODES = new Node[4];
    static final ByteBuffer BUFFER = ByteBuffer.wrap(BYTES).order(ByteOrder.LITTLE_ENDIAN);
    static long faraway;
    static final Pair ORIGIN = new Pair(0, 0);
    static Pair kept = ORIGIN;
    static Integer boxed = 0;
    static int si, phase, limit, span;
    static volatile int sv;
    static Node escaped;
    static Leaky leaked = new Leaky(0, false);
    static Object token = new Object();

    /** Few kinds while the program is tame, and then any. */
    static Object thing(int x, Node node) {
        return switch (x & (phase == 0 ? 1 : 7)) {
            case 0 -> node;
            case 1 -> SEED % 2 == 0 ? node : SHARED;
            case 2 -> null;
            case 3 -> token;
            case 4 -> BYTES;
            case 5 -> NODES;
            case 6 -> ORIGIN;
            default -> Driver.WORDS[3];
        };
    }

    static int peek(Leaky leaky) { return leaky.value; }

    static int apply(IntUnaryOperator operator, int x) { return operator.applyAsInt(x); }
    static IntUnaryOperator adder(int y) { return x -> x + y; }
    static boolean between(int x, int low, int high) { return x >= low && x < high; }
    static int sum(int... all) { int sum = 0; for (int each : all) sum = sum * 3 + each; return sum; }
    static int halve(int x) { if (x == -77) throw new Failure(); return x / 2; }

    abstract long test0(int i0, int i1, long l0, double d0, int[] a0, int[] a1, Node n0, Node n1);
    abstract long test1(int i0, int i1, long l0, double d0, int[] a0, int[] a1, Node n0, Node n1);
    abstract long test2(int i0, int i1, long l0, double d0, int[] a0, int[] a1, Node n0, Node n1);

    static long digest(Node node, int depth) {
        if (node == null || depth == 0) return 1;
        return node.a + 3 * node.b + Double.doubleToLongBits(node.d) + 5 * node.c + 7 * node.h + 11 * digest(node.next, depth - 1)
                + (Thread.holdsLock(node) ? 13 : 0);
    }

    /** Phase 0 is tame, so that the compiler bets on it. Phase 1 and 2 bring aliases, subclasses and faults. */
    @Override public void run() {
        long hash = 0, random = SEED * 2L + 1;
        int[] first = new int[32], second = new int[34], brief = new int[9];
        for (phase = 0; phase < 3; phase++) {
            for (int round = 0; round < 120; round++) {
                random = random * 6364136223846793005L + 1442695040888963407L;
                int bits = (int) (random >>> 32), at = round % 32, far = round * 7 % 80;
                boolean odd = phase > 0 && round % 8 == 7, faulty = phase == 2 && round % 16 == 9;
                first[at] ^= bits;
                second[at] += bits >> 20;
                INTS[far] += bits >> 8;
                LONGS[far] ^= random;
                DOUBLES[far] = FLOATS[far] = (bits >> 24) / 4f;
                SHORTS[far] = (short) (CHARS[far] = (char) bits);
                BYTES[far] = (byte) bits;
                limit = faulty ? 33 + (bits & 7) : bits >>> 28;
                faraway = phase == 1 && odd ? 1L << 32 : 0;
                span = phase > 0 && round % 24 == 10 ? 40_000 : 12;
                Node one = odd ? new Early(bits) : new Node(bits >> 26), other = odd && phase == 2 ? new Late(round) : odd ? one : new Node(round);
                int i0 = faulty && (bits & 64) == 0 ? -77 : bits >> 27, i1 = odd ? bits : bits << 5 >> 27;
                int[] a0 = odd ? SHARED : first, a1 = faulty && (bits & 8) == 0 ? brief : odd && (bits & 1) == 0 ? SHARED : second;
                Node n1 = faulty && (bits & 48) == 0 ? null : other;
                for (int test = 0; test < 3; test++) {
                    long l0 = random >> (bits & 63);
                    double d0 = (bits >> 16) / 8.0;
                    try {
                        hash = hash * 31 + (test == 0 ? test0(i0, i1, l0, d0, a0, a1, one, n1)
                                : test == 1 ? test1(i0, i1, l0, d0, a0, a1, other, n1 == null ? null : one) : test2(i0, i1, l0, d0, a1, a0, one, n1));
                    } catch (RuntimeException e) {
                        hash += e.getClass().getName().hashCode();
                    }
                    hash = hash * 31 + si + 9L * sv + one.a + a0[at];
                }
                hash = hash * 31 + kept.x() + 3 * kept.y() + 5 * boxed + INTS[at] + LONGS[at] + BYTES[at] + SHORTS[at];
                hash = hash * 31 + digest(one, 3) + 3 * digest(other, 3) + 5 * digest(escaped, 3) + 7 * digest(NODES[round & 3], 2);
            }
            for (int[] array : new int[][] {first, second, brief, SHARED, INTS}) hash = hash * 31 + Arrays.hashCode(array);
            hash = hash * 31 + Arrays.hashCode(LONGS) + Arrays.hashCode(DOUBLES) + Arrays.hashCode(FLOATS) + Arrays.hashCode(BYTES)
                    + Arrays.hashCode(CHARS) + Arrays.hashCode(SHORTS);
        }
        System.out.println(getClass().getName().concat(" ").concat(Long.toString(hash)));
    }
}

/** Runs the generated programs whose seeds are in a range, and holds what they share but never change. */
public class Driver {
    static final String[] WORDS = {
        "", "ab", new String("ab"), "abc", "ac", "\u00e9b", "a\u4e2d", new String("a\u4e2d"), "\u4e2da", "abcdefgh", "abcdefgi",
        "abcdefghijklmnopqrstuvwxyz0123456789", "abcdefghijklmnopqrstuvwxyz012345678_", "abcdefghijklmnop", "abcdefghijklmnoq", null,
    };
    static final int[] EDGES = {1, -1, 7, -8, Integer.MIN_VALUE, Integer.MAX_VALUE, 1 << 30, 0};

    interface Stepping { int step(int x); }
    static class Step implements Stepping { public int step(int x) { return x + 1; } }
    static final Step[] STEPS = {
        new Step(),
        new Step() { @Override public int step(int x) { return x * 3; } },
        new Step() { @Override public int step(int x) { return x ^ 99; } },
        new Step() {},
        new Step() { @Override public int step(int x) { return 1000 / x; } },
        new Step() { @Override public int step(int x) { return -x; } },
    };

    public static void main(String[] args) throws ReflectiveOperationException {
        for (int seed = Integer.parseInt(args[0]); seed < Integer.parseInt(args[1]); seed++) {
            ((Runnable) Class.forName("P" + seed).getConstructor().newInstance()).run();
        }
    }
}

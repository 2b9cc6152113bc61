/** Builds a stack of compiled and interpreted frames, and pauses on top of it. It needs no booted library. */
public class Nomad {
    static class Scale { int apply(int x) { return x; } }

    static class Doubling extends Scale { @Override int apply(int x) { return 2 * x; } }

    static Scale scale = new Scale();
    static long result;

    /** Moves the stack once the test is under way, and gives the number of the thread that resumed it. */
    static native int pause();

    static long compiled(int depth, double half) {
        long[] own = {depth};
        long below = interpreted(depth, half + 0.5);
        return below + own[0] + (long) (2 * half) + scale.apply(1000);
    }

    static long interpreted(int depth, double half) {
        int[] own = {depth};
        long below = depth == 0 ? 100_000L * pause() + 1_000_000L * pause() : compiled(depth - 1, half);
        return below + own[0];
    }

    static void run() { result = compiled(3, 0); }

    static void warmUp() { for (int i = 0; i < 20_000; i++) run(); }

    static void breakAssumption() { scale = new Doubling(); }
}

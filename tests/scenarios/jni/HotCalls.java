/** Calls native methods often enough for their callers to be compiled. The argument is the library's path. */
public class HotCalls {
    static native double mixed(int i, Object a, float f, long j, double d, Object b, byte last);
    native Object choose(Object a, boolean first, Object b, int when);
    synchronized native Object spill(int a, long b, int c, Object d, Object e, double f, Object g, int when);
    static native double wide(int a, double p, double q, double r, double s, long b, double t, double u, float v, double w,
            Object c, int d, float x, Object e, double y, long f, Object g);
    native Object fewSpilled(int a, long b, int c, Object d, Object e, double f, Object g, int when);
    static native float nine(int a, int b, int c, int d, int e, Object f, float x, int g, long h, Object i);
    native int countWrongReads(int reads);
    static native byte narrow(int x);
    static native int changing(int x);
    static native void rebind(boolean bound);

    static Object garbage;
    static volatile boolean reading = true;
    long whole = 1234567890123L;
    float half = 0.5f;

    /** C reads fields of young objects while another thread causes collections that move them. */
    static int readWhileMoving() {
        new Thread(() -> { while (reading) garbage = new byte[1000]; }).start();
        int wrong = 0;
        for (int i = 0; i < 200; i++) wrong += new HotCalls().countWrongReads(50_000);
        reading = false;
        return wrong;
    }

    /** `choose` calls this while it holds its arguments. */
    static void disturb(int when) {
        for (int i = 0; i < 20_000; i++) garbage = new byte[1000];
        if (when % 3 == 0) throw new IllegalStateException(new Throwable().getStackTrace()[1].toString());
    }

    static void checkLock(Object receiver) {
        if (!Thread.holdsLock(receiver)) throw new AssertionError();
    }

    static long step(int i) {
        int[] a = {i}, b = i % 5 == 0 ? null : new int[] {i, -i};
        long sum = (long) mixed(i, a, 0.5f, 1L << 40, 0.5, b, (byte) -i) + narrow(i) + changing(i);
        sum += (long) wide(i, 1, 2, 3, 4, -i, 5, 6, 7, 8, a, 9, i, b, 11, 12, a);
        try {
            Object chosen = new HotCalls().choose(a, i % 2 == 0, b, i % 10_007 == 0 ? i : -1);
            Object spilled = new HotCalls().spill(i, -i, 3, a, null, 0.5, b, i % 10_009 == 0 ? i : -1);
            sum += new HotCalls().fewSpilled(i, -i, 3, a, null, 0.5, b, i % 10_037 == 0 ? i : -1) == b ? 0 : 7000;
            sum += (long) nine(1, 2, 3, 4, 5, b, 6, i, 7, a);
            return sum + (spilled == b ? 0 : 5000) + (chosen == a ? 1 : chosen == b ? 2 : 1000);
        } catch (IllegalStateException e) {
            System.out.println(e.getMessage());
            return a[0];
        }
    }

    public static void main(String[] args) {
        System.load(args[0]);
        for (int round = 0; round < 3; round++) {
            rebind(round == 1);
            long sum = 0;
            for (int i = 0; i < 50_000; i++) sum = sum * 31 + step(i);
            System.out.println(sum);
        }
        System.out.println(readWhileMoving());
    }
}

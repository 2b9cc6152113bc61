import java.io.InputStream;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.Callable;

/** Drives library.c through every JNI function. The argument is the library's path. */
public class Jni {
    interface Greeter {
        String GREETING = "hello";

        default String greet() { return GREETING; }
    }

    static class Base implements Greeter {
        boolean Z; byte B; char C; short S; int I; long J; float F; double D; Object L;
        static boolean sZ; static byte sB; static char sC; static short sS; static int sI; static long sJ;
        static float sF; static double sD; static Object sL;
        final String made;

        Base() { made = "plain"; }
        Base(int i, float f, String s) { made = i + " " + f + " " + s; }

        boolean f(boolean x) { return !x; }
        byte f(byte x) { return (byte) -x; }
        char f(char x) { return (char) -x; }
        short f(short x) { return (short) -x; }
        int f(int x) { return -x; }
        long f(long x) { return -x; }
        float f(float x) { return -x; }
        double f(double x) { return -x; }
        Object f(Object x) { return "base " + x; }
        void v(int x) { say("base v " + x); }

        static boolean s(boolean x) { return x; }
        static byte s(byte x) { return (byte) (x * 3); }
        static char s(char x) { return (char) (x * 3); }
        static short s(short x) { return (short) (x * 3); }
        static int s(int x) { return x * 3; }
        static long s(long x) { return x * 3; }
        static float s(float x) { return x * 3; }
        static double s(double x) { return x * 3; }
        static Object s(Object x) { return "static " + x; }
        static void sv(int x) { say("static v " + x); }
    }

    static class Derived extends Base {
        boolean f(boolean x) { return x; }
        byte f(byte x) { return x; }
        char f(char x) { return x; }
        short f(short x) { return x; }
        int f(int x) { return x; }
        long f(long x) { return x; }
        float f(float x) { return x; }
        double f(double x) { return x; }
        Object f(Object x) { return "derived " + x; }
        void v(int x) { say("derived v " + x); }
    }

    public static class Defined {
        public String toString() { return "defined by " + getClass().getClassLoader().getName(); }
    }

    static class Lazy {
        static { say("Lazy is initialized"); }
    }

    static native void members(Object base, Object derived);
    static native void arrays();
    static native void strings(String text);
    static native void classes(byte[] defined, ClassLoader loader);
    static native void references();
    static native void threads(Object lock, ThreadGroup group);
    static native void fault(int which);
    static native long critical(int[] numbers, String text);
    static native ByteBuffer buffers(ByteBuffer direct, ByteBuffer inHeap);
    static native Member reflect(Member member, boolean isField, boolean isStatic);
    static native int recurse(int depth);
    static native int registered(int x);
    static native void unregister();
    static native void missing(int[] x);
    static native int over_loaded(int x);
    static native int over_loaded(String[] x);
    static native boolean narrowBoolean();
    static native byte narrowByte();
    static native char narrowChar();
    static native float half(float x);
    synchronized native boolean isLocked();

    static native String many(boolean z, byte b, char c, short s, int i, long j, float f1, double d1, Object o1, float f2,
            double d2, float f3, double d3, float f4, double d4, float f5, double d5, Object o2, Object o3, int last);

    static String show(boolean z, byte b, char c, short s, int i, long j, float f1, double d1, Object o1, float f2,
            double d2, float f3, double d3, float f4, double d4, float f5, double d5, Object o2, Object o3, int last) {
        return Arrays.asList(z, b, (int) c, s, i, j, f1, d1, o1, f2, d2, f3, d3, f4, d4, f5, d5, o2, o3, last).toString();
    }

    static void say(Object text) {
        System.out.println(text);
    }

    static Object garbage;

    static void churn(boolean fully) {
        for (int i = 0; i < 2000; i++) garbage = new byte[1000];
        if (fully) System.gc();
    }

    static String describeThread() {
        Thread thread = Thread.currentThread();
        return thread.getName() + " " + thread.getThreadGroup().getName() + " " + thread.isDaemon();
    }

    static int descend(int depth) {
        return depth == 0 ? 0 : 1 + recurse(depth - 1);
    }

    static void attempt(Callable<Object> action) {
        try {
            say(action.call());
        } catch (StackOverflowError e) {
            say("overflow");
        } catch (Throwable e) {
            say(e);
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        say(many(true, (byte) -2, '\ufffe', (short) -4, -5, 6L << 40, 7.5f, 8.5, "nine", 10, 11, 12, 13, 14, 15, 16, 17, null, 19, 20));
        say(narrowBoolean() + " " + narrowByte() + " " + (int) narrowChar() + " " + half(3) + " " + new Jni().isLocked());
        say(over_loaded(1) + " " + over_loaded(new String[5]) + " " + registered(4));
        members(new Base(), new Derived());
        arrays();
        for (String text : new String[] {"", "plain", "z\u00e9ro\0", "wide\u20ac\ud83d\ude00"}) strings(text);
        try (InputStream in = Jni.class.getResourceAsStream("Jni$Defined.class")) {
            classes(in.readAllBytes(), new ClassLoader("fresh", null) {});
        }
        references();
        for (int which = 0; which < 23; which++) {
            int chosen = which;
            attempt(() -> { fault(chosen); return "no fault " + chosen; });
        }
        attempt(() -> { missing(null); return null; });

        for (int length : new int[] {0, 100, 300_000}) {
            int[] numbers = new int[length];
            say(critical(numbers, new String("pinned\u20ac".toCharArray())) + " " + Arrays.hashCode(numbers));
        }
        ByteBuffer direct = ByteBuffer.allocateDirect(16);
        ByteBuffer made = buffers(direct.position(4).slice(), ByteBuffer.allocate(1));
        say(direct.get(4) + " " + made.capacity() + " " + (char) made.get(1));

        for (Member member : new Member[] {
            Base.class.getDeclaredMethod("f", long.class), Base.class.getDeclaredMethod("sv", int.class),
            Base.class.getDeclaredConstructor(), Base.class.getDeclaredField("J"), Base.class.getDeclaredField("sL"),
        }) {
            say(member.equals(reflect(member, member instanceof Field, member.getName().startsWith("s"))));
        }

        Object lock = new Object();
        threads(lock, new ThreadGroup("visitors"));
        synchronized (lock) {
            say("detaching released the lock");
        }
        attempt(() -> descend(100));
        attempt(() -> descend(Integer.MAX_VALUE));
        unregister();
        attempt(() -> registered(1));
    }
}

import java.io.*;
import java.util.*;

/** Runs the generated programs whose seeds are in a range, and holds what they share but never change. */
public class Driver {
    public static final String[] WORDS = {
        "", "ab", new String("ab"), "abc", "ac", "\u00e9b", "a\u4e2d", new String("a\u4e2d"), "\u4e2da", "abcdefgh", "abcdefgi",
        "abcdefghijklmnopqrstuvwxyz0123456789", "abcdefghijklmnopqrstuvwxyz012345678_", "abcdefghijklmnop", "abcdefghijklmnoq", null,
    };
    public static final int[] EDGES = {1, -1, 7, -8, Integer.MIN_VALUE, Integer.MAX_VALUE, 1 << 30, 0};
    public static final long[] LONG_EDGES = {
        1, -1, 2, 3, -7, 1L << 32, (1L << 62) + 1, Long.MAX_VALUE, Long.MIN_VALUE, Long.MIN_VALUE + 1, 1_000_000_007, 0,
    };

    public interface Stepping { int step(int x); }
    public static class Step implements Stepping { public int step(int x) { return x + 1; } }
    public static final Step[] STEPS = {
        new Step(),
        new Step() { @Override public int step(int x) { return x * 3; } },
        new Step() { @Override public int step(int x) { return x ^ 99; } },
        new Step() {},
        new Step() { @Override public int step(int x) { return 1000 / x; } },
        new Step() { @Override public int step(int x) { return -x; } },
    };

    public static int seed;

    /** Defines `Program`, its nested classes and one generated class afresh. */
    static class Loader extends ClassLoader {
        static final Map<String, byte[]> FILES = new HashMap<>();

        Loader() { super(Driver.class.getClassLoader()); }

        @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            Class<?> known = name.startsWith("P") ? findLoadedClass(name) : super.loadClass(name, resolve);
            if (known != null) return known;
            byte[] file = FILES.computeIfAbsent(name, Loader::read);
            return defineClass(name, file, 0, file.length);
        }

        static byte[] read(String name) {
            try (InputStream file = Driver.class.getResourceAsStream(name.concat(".class"))) {
                return file.readAllBytes();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        for (seed = Integer.parseInt(args[0]); seed < Integer.parseInt(args[1]); seed++) {
            ((Runnable) new Loader().loadClass("P" + seed).getConstructor().newInstance()).run();
        }
    }
}

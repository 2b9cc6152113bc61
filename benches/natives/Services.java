import java.io.InputStream;
import java.lang.reflect.*;
import java.util.concurrent.locks.LockSupport;

/** Times what the VM does for the class library. Prints nanoseconds for each operation, the best of many short rounds. */
public class Services {
    interface Operation { Object run(int index) throws Throwable; }

    public static class Sample implements Comparable<Sample>, Cloneable {
        public int value;
        public int add(int amount) { return value + amount; }
        public int compareTo(Sample other) { return value - other.value; }
        public String toString() { return new StringBuilder().append(value).toString(); }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static Object sink;

    static Object below(int depth, Operation operation) throws Throwable {
        return depth == 0 ? operation.run(0) : below(depth - 1, operation);
    }

    static Object caught(int depth, Operation operation) {
        try {
            return below(depth, operation);
        } catch (Throwable t) {
            return t;
        }
    }

    static void time(String[] wanted, String name, int count, Operation operation) throws Throwable {
        if (wanted.length > 0 && !name.startsWith(wanted[0])) return;
        long best = Long.MAX_VALUE;
        for (int round = 0; round < 1200; round++) {
            long start = System.nanoTime();
            for (int i = 0; i < count; i++) sink = operation.run(i);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.printf("%-28s %10.1f%n", name, (double) best / count);
    }

    public static void main(String[] args) throws Throwable {
        Sample sample = new Sample();
        Method add = Sample.class.getMethod("add", int.class);
        Field value = Sample.class.getField("value");
        Constructor<Sample> constructor = Sample.class.getConstructor();
        int[] numbers = new int[16];
        byte[] bytes;
        try (InputStream in = Services.class.getResourceAsStream("Services$Sample.class")) {
            bytes = in.readAllBytes();
        }
        RuntimeException made = new RuntimeException();

        time(args, "Method.invoke", 2_000, i -> add.invoke(sample, 1));
        time(args, "Field.getInt", 2_000, i -> value.getInt(sample));
        time(args, "Constructor.newInstance", 2_000, i -> constructor.newInstance());
        time(args, "getMethod", 500, i -> Sample.class.getMethod("add", int.class));
        time(args, "Class.forName", 200, i -> Class.forName("java.util.ArrayList"));
        time(args, "Class.getModifiers", 1_000, i -> sink.getClass().getModifiers() + Sample.class.getModifiers());
        time(args, "Array.get", 1_000, i -> Array.get(numbers, i & 15));
        time(args, "Array.newInstance", 1_000, i -> Array.newInstance(String.class, 4));
        time(args, "String.intern", 500, i -> new String("interned text").intern());
        time(args, "new Exception, 20 frames", 100, i -> below(16, j -> new Exception()));
        time(args, "throw through 10 frames", 100, i -> caught(9, j -> { throw made; }));
        time(args, "null pointer", 100, i -> caught(0, j -> (j == 0 ? null : sample).value));
        time(args, "getStackTrace, 20 frames", 20, i -> below(16, j -> new Exception().getStackTrace()));
        time(args, "StackWalker, 3 frames", 50, i -> StackWalker.getInstance().walk(frames -> frames.limit(3).toList()));
        time(args, "define a class", 10, i -> new Loader().define(bytes));
        time(args, "define, link and reflect", 10, i -> new Loader().define(bytes).getDeclaredMethods());
        time(args, "missing class", 5, i -> caught(0, j -> Class.forName("no.Such")));
        time(args, "unpark and park", 1_000, i -> { LockSupport.unpark(Thread.currentThread()); LockSupport.park(); return null; });
        time(args, "start and join a thread", 2, i -> { Thread thread = new Thread(); thread.start(); thread.join(); return null; });
    }
}

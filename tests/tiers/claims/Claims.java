import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.util.*;
import java.util.function.*;
import sun.misc.Unsafe;

/** Prints the bytes that each warm workload allocates, and whether each lock is taken, by its object's header. */
public class Claims {
    record Point(int x, int y) {
        Point plus(Point other) { return new Point(x + other.x, y + other.y); }
    }

    static final class Counter {
        int count;
        Counter next;
        synchronized void add(int amount) { count += amount; }
    }

    static final int RUNS = 10_000;
    static final Unsafe UNSAFE = unsafe();
    static final List<Point> POINTS = new ArrayList<>(List.of(new Point(1, 2), new Point(3, 4), new Point(5, 6)));
    static final Counter SHARED = new Counter();
    static Object kept;

    static Unsafe unsafe() {
        try {
            Field field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return (Unsafe) field.get(null);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int merged(int n) {
        Point point = (n & 1) == 0 ? new Point(n, 1) : new Point(2, n);
        return point.x() - point.y();
    }

    static int carried(int n) {
        Point sum = new Point(0, 0);
        for (int i = 0; i < (n & 15); i++) sum = sum.plus(new Point(i, n));
        return sum.x() + sum.y();
    }

    static int boxes(int n) {
        Long sum = 1000L;
        for (int i = 0; i < (n & 15); i++) sum += n;
        return sum.intValue();
    }

    static int iterator(int n) {
        for (Point point : POINTS) n += point.x();
        return n;
    }

    static int apply(IntUnaryOperator operator, int times) {
        int value = 1;
        for (int i = 0; i < times; i++) value = operator.applyAsInt(value);
        return value;
    }

    static int sum(int... all) {
        int sum = 0;
        for (int each : all) sum += each;
        return sum;
    }

    static int optional(int n) {
        return ((n & 3) == 0 ? Optional.<Point>empty() : Optional.of(new Point(n, n))).map(Point::x).orElse(0);
    }

    /** With no object there is no lock word, so this also takes no lock. */
    static int lockedCycle(int n) {
        Counter first = new Counter(), second = new Counter();
        (first.next = second).next = first;
        for (int i = 0; i < (n & 3); i++) first.next.add(n);
        return second.next.next.count;
    }

    /** It escapes while the method warms up, but not while it is measured. */
    static int partial(int n) {
        Point point = new Point(n, 7);
        if (n < 0) kept = point;
        return point.x() * point.y();
    }

    static long header() { return UNSAFE.getLong(SHARED, 0L); }

    static int nested(int n) {
        synchronized (SHARED) {
            long held = header();
            synchronized (SHARED) { return header() == held ? 0 : 1; }
        }
    }

    static int coarsened(int n) {
        long held, between;
        synchronized (SHARED) { held = header(); }
        between = header();
        synchronized (SHARED) { return between == held ? 0 : 1; }
    }

    static int brief(int n) {
        long free = header();
        synchronized (SHARED) { return header() == free ? 0 : 1; }
    }

    static long total(IntUnaryOperator workload, int from) {
        long total = 0;
        for (int n = from; n < RUNS; n++) total += workload.applyAsInt(n);
        return total;
    }

    static void warmUp(IntUnaryOperator workload) {
        for (int round = 0; round < 8; round++) total(workload, round < 3 ? -RUNS : 0);
    }

    static void bytes(String name, IntUnaryOperator workload) {
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        warmUp(workload);
        long before = threads.getCurrentThreadAllocatedBytes();
        total(workload, 0);
        long bytes = threads.getCurrentThreadAllocatedBytes() - before;
        System.out.println("bytes " + name + " " + bytes);
    }

    static void locks(String name, IntUnaryOperator workload) {
        warmUp(workload);
        System.out.println("locks " + name + " " + total(workload, 0));
    }

    public static void main(String[] args) {
        bytes("merged", Claims::merged);
        bytes("carried", Claims::carried);
        bytes("boxes", Claims::boxes);
        bytes("iterator", Claims::iterator);
        bytes("lambda", n -> apply(value -> value * n + 1, n & 7));
        bytes("varargs", n -> sum(n, n + 1, 5));
        bytes("optional", Claims::optional);
        bytes("lockedCycle", Claims::lockedCycle);
        bytes("partial", Claims::partial);
        locks("nested", Claims::nested);
        locks("coarsened", Claims::coarsened);
        locks("brief", Claims::brief);
    }
}

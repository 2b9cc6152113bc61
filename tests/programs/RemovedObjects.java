import java.util.Optional;

/** Objects that the compiler removes keep their identity, fields and locks, also when a late branch deoptimizes. */
public class RemovedObjects {
    record Point(int x, long y) {}
    record Holder(Point point, Integer boxed) {}

    static final class Ring {
        Ring next = this;
        int count;
    }

    static final Point ORIGIN = new Point(0, 0);
    static final int ROUNDS = 60_000;
    static Object kept;

    /** True a few times, long after compilation. */
    static boolean late(int i) {
        return i > ROUNDS / 2 && i % 4999 < 4;
    }

    static int mixedWithConstantAndNull(int i) {
        Point point = i % 3 == 0 ? ORIGIN : i % 3 == 1 ? null : new Point(i, 0);
        kept = null;
        if (late(i)) {
            return System.identityHashCode(point) == System.identityHashCode(ORIGIN) ? 7 : point == null ? 11 : point.x();
        }
        return (point == ORIGIN ? 1 : 0) + (point instanceof Point ? 2 : 0) + (point == null ? 0 : point.x());
    }

    static long mixedInLoop(Point start, int i) {
        Point best = start;
        for (int step = 0; step < i % 7; step++) {
            if ((step * i & 3) == 1) {
                best = new Point(best.x() + step, best.y() + i);
            }
            if (late(i + step)) {
                kept = best;
            }
        }
        return best.x() + best.y() + (best == start ? 100 : 0) + (kept == best ? 1000 : 0);
    }

    static int escapesOnOnePath(int i) {
        Point point = new Point(i, i);
        Holder holder = new Holder(point, i % 300);
        if (i % 50 == 0) {
            kept = holder;
        }
        int sum = holder.point().x() + (kept == holder ? 5 : 0);
        if (late(i)) {
            kept = point;
            sum += (kept == holder.point() ? 17 : 0) + (holder.boxed() == Integer.valueOf(i % 300) ? 19 : 0);
        }
        return sum;
    }

    static int optionals(int i) {
        Optional<Integer> found = (i % 4 == 0 ? Optional.<Integer>empty() : Optional.of(i % 200)).filter(n -> n % 3 != 0);
        if (late(i)) {
            return found == Optional.<Integer>empty() ? -1 : found.get() == Integer.valueOf(i % 200) ? -2 : -3;
        }
        return found.map(n -> n + 1).orElse(0);
    }

    static int lockedCycle(Object shared, int i) {
        Ring first = new Ring(), second = new Ring();
        first.next = second;
        second.next = first;
        synchronized (shared) {
            synchronized (first) {
                synchronized (shared) {
                    first.next.count = i;
                    if (late(i)) {
                        first.notifyAll();
                        return (Thread.holdsLock(first) ? 1 : 0) + (Thread.holdsLock(second) ? 2 : 0) + first.next.next.next.count;
                    }
                }
            }
        }
        return second.count + (Thread.holdsLock(shared) ? 1 : 0);
    }

    public static void main(String[] args) {
        long[] sums = new long[5];
        Object shared = new Object();
        for (int i = 0; i < ROUNDS; i++) {
            long[] results = {
                mixedWithConstantAndNull(i), mixedInLoop(ORIGIN, i), escapesOnOnePath(i), optionals(i), lockedCycle(shared, i),
            };
            for (int test = 0; test < sums.length; test++) {
                sums[test] = sums[test] * 31 + results[test];
            }
        }
        System.out.println(java.util.Arrays.toString(sums) + " " + Thread.holdsLock(shared));
    }
}

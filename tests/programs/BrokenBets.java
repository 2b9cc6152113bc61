import java.util.function.IntToLongFunction;

/** Trains the compiler on one behaviour, then does something else. Nothing may be lost on the way back. */
public class BrokenBets extends Check {
    static final int TRAINING = 60_000;

    static class Shape { int sides() { return 0; } }
    static class Late extends Shape { @Override int sides() { return 7; } }
    static class Node { Node other; long value; }
    static class Lazy { static int value = "initialized late".length(); }

    static Shape shape = new Shape();
    static Node escaped;

    /** The body sees a negative number only after it has been compiled. */
    static void train(String label, IntToLongFunction body) {
        long sum = 0;
        for (int i = 0; i < TRAINING; i++) sum += body.applyAsLong(i);
        show(label, sum);
        for (int i = 0; i < 3; i++) attempt("  then", () -> body.applyAsLong(-5));
    }

    static long cycle(int i) {
        Node first = new Node(), second = new Node();
        first.other = second;
        second.other = first;
        second.value = i * 3L;
        synchronized (first) {
            if (i < 0) escaped = first;
            if (i < 0 && !Thread.holdsLock(escaped.other.other)) return 0;
        }
        return first.other.value;
    }

    static void loadSubclass() {
        try {
            shape = (Shape) Class.forName("BrokenBets$Late").getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) {
        int[] values = {1, 2, 3, 4, 5, 6, 7, 8};
        Object[] things = {"text", 5, null};
        train("branch", i -> i < 0 ? (long) (i * 1e10) : i + 1);
        train("bounds", i -> values[i % 8]);
        train("divisor", i -> 1000 / (i + 5));
        train("cast", i -> ((String) things[i >>> 31]).length());
        train("null", i -> things[(i >>> 31) * 2].hashCode());
        train("receiver", i -> things[i >>> 31].toString().length());
        train("uninitialized class", i -> i < 0 ? Lazy.value : 1);
        train("removed objects and locks", BrokenBets::cycle);
        train("box identity", i -> { Integer box = i % 100; return i < 0 && box == Integer.valueOf(-5) ? -1 : box; });
        train("subclass while running", i -> {
            long before = shape.sides();
            if (i == TRAINING - 10) loadSubclass();
            return before * 100 + shape.sides();
        });
        train("part of a loop", i -> {
            int[] copy = new int[8];
            try {
                for (int k = 0; k < 8 + (i >>> 31); k++) copy[k] = values[k] + i;
            } catch (ArrayIndexOutOfBoundsException e) {
                copy[0] += 1000;
            }
            return copy[0] + copy[7];
        });
    }
}

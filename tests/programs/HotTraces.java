import java.util.Arrays;
import java.util.TreeMap;
import java.util.function.IntFunction;

/** Stack traces stay the same as the code that throws is compiled, given up and compiled again. */
public class HotTraces extends Check {
    static class Refilled extends RuntimeException {
        @Override public Throwable fillInStackTrace() { return super.fillInStackTrace(); }
    }

    static class Holder {
        final Throwable made = new Error();
        int[] data;
    }

    static Throwable nested(int depth, IntFunction<Throwable> make) {
        return depth == 0 ? make.apply(depth) : nested(depth - 1, make);
    }

    static Throwable dereference(Holder holder) {
        try {
            return holder.data.length == 0 ? holder.made : null;
        } catch (NullPointerException e) {
            return e;
        }
    }

    static Throwable make(int kind, int round) {
        Holder holder = new Holder();
        // Late in the run, first the array and then its holder are missing once.
        holder.data = round == 9005 ? null : new int[0];
        return switch (kind) {
            case 0 -> new Refilled();
            case 1 -> nested(3, depth -> new Holder().made);
            case 2 -> nested(round % 2000 == 2 ? 1100 : 9, depth -> new Refilled());
            case 3 -> nested(2, depth -> holder.made.fillInStackTrace());
            case 4 -> java.util.Optional.of("x").map(IllegalStateException::new).get();
            default -> dereference(round == 15011 ? null : holder);
        };
    }

    public static void main(String[] args) {
        var counts = new TreeMap<String, Integer>();
        for (int round = 0; round < 18_000; round++) {
            Throwable made = make(round % 6, round);
            if (round % 1000 < 12) {
                var trace = made.getStackTrace();
                counts.merge(trace.length + " " + Arrays.stream(trace).limit(8).toList(), 1, Integer::sum);
            }
            if (round % 8000 == 0) System.gc();
        }
        counts.forEach((trace, count) -> show(trace, count));
    }
}

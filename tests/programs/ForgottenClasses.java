import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.util.function.LongSupplier;
import java.util.function.ToLongBiFunction;

/** Compiled code has bet on a class that then loses its last instance, and runs again while a collection decides its fate. */
public class ForgottenClasses {
    public static class Target implements LongSupplier {
        @Override public long getAsLong() { return 7; }
    }

    public static class Caller implements ToLongBiFunction<LongSupplier, Integer> {
        @Override public long applyAsLong(LongSupplier target, Integer litter) {
            litter(litter);
            return target == null ? 0 : target.getAsLong();
        }
    }

    static Object sink;

    static void litter(int count) {
        for (int i = 0; i < count; i++) sink = new byte[4000];
    }

    @SuppressWarnings("unchecked")
    static <T> T fresh(String name) throws Exception {
        try (InputStream in = ForgottenClasses.class.getResourceAsStream("ForgottenClasses$" + name + ".class")) {
            return (T) MethodHandles.lookup().defineHiddenClass(in.readAllBytes(), true).lookupClass().getConstructor().newInstance();
        }
    }

    static long warm(ToLongBiFunction<LongSupplier, Integer> caller) throws Exception {
        LongSupplier target = fresh("Target");
        long sum = 0;
        for (int i = 0; i < 20_000; i++) sum += caller.applyAsLong(i % 8 == 0 ? null : target, i % 500 == 0 ? 2 : 0);
        System.gc();
        java.lang.ref.Reference.reachabilityFence(target);
        return sum;
    }

    public static void main(String[] args) throws Exception {
        long sum = 0;
        for (int round = 0; round < 24; round++) {
            ToLongBiFunction<LongSupplier, Integer> caller = fresh("Caller");
            sum += warm(caller);
            litter(round * 3);
            sum += caller.applyAsLong(null, 300);
        }
        System.out.println(sum);
    }
}

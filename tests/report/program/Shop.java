import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.function.IntUnaryOperator;

/** Has one of each thing that a report tells. The test finds lines by their comments. */
public class Shop {
    record Price(long cents) {}
    record Receipt(Price price) {}

    static final class Till {
        long total;
        synchronized void add(long cents) { total += cents; }
    }

    static final IntUnaryOperator[] DISCOUNTS = {
        n -> n, n -> n - 1, n -> n / 2, n -> n * 9 / 10, n -> n + 0, n -> -1 + n, n -> n >> 1, n -> 9 * n / 10,
    };
    static final Till SHARED = new Till();
    static Receipt last;
    static Object oddity;

    static long sell(int count, boolean isLate) {
        Till own = new Till(); // removed
        for (int i = 0; i < count; i++) {
            Price price = new Price(DISCOUNTS[i & 7].applyAsInt(i)); // held
            own.add(price.cents()); // unshared
            SHARED.add(1); // shared
            Receipt receipt = new Receipt(price);
            last = receipt; // stored
            int[] rare = {i, count}; // partial
            if (i % 16 == 0) oddity = rare;
            if (isLate) own.add(1); // late
        }
        return own.total;
    }

    /** Repeats the work until this thread has had that much processor time. */
    static void spend(int millis, Runnable work) {
        var threads = ManagementFactory.getThreadMXBean();
        for (long end = threads.getCurrentThreadCpuTime() + millis * 1_000_000L; threads.getCurrentThreadCpuTime() < end;) {
            for (int i = 0; i < 20; i++) work.run();
        }
    }

    /** A class whose name and source file are markup. It can be unloaded afterwards. */
    static Runnable withMarkupForNames() throws Exception {
        String plain = "PlaceholderForAHostileName";
        String file = new String(Shop.class.getResourceAsStream(plain + ".class").readAllBytes(), StandardCharsets.ISO_8859_1);
        file = file.replace(plain + ".java", "</script><img src=x><!--//.java").replace(plain, "<img src=x onerror=fail()>");
        byte[] bytes = file.getBytes(StandardCharsets.ISO_8859_1);
        var loader = new ClassLoader() {
            Class<?> define() { return defineClass(null, bytes, 0, bytes.length); }
        };
        return (Runnable) loader.define().getConstructor().newInstance();
    }

    public static void main(String[] args) throws Exception {
        spend(200, withMarkupForNames());
        spend(600, () -> sell(1000, false));
        System.out.println(sell(1000, true));
        System.gc();
        System.exit(7);
    }
}

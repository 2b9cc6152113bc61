import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.ref.Cleaner;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.LongSupplier;
import java.util.zip.Deflater;

/**
 * Several threads share a graph of objects that can each check themselves, and use every feature that the collector
 * has a part in. The arguments are the seconds to run (60) and the threads (4). Run it with -XX:+VerifyHeap.
 */
public class Soak {
    static final int SLOTS = 40_000, ROUNDS = 10;
    static final AtomicReferenceArray<Item> SHARED = new AtomicReferenceArray<>(SLOTS);
    static final Item[] PLAIN = new Item[SLOTS];
    static final Map<Integer, WeakReference<Item>> WEAK = new ConcurrentHashMap<>();
    static final Cleaner CLEANER = Cleaner.create();
    static final AtomicLong CLEANED = new AtomicLong();

    /** Defined again and again as a hidden class, so that there are classes to unload. */
    public static class Disposable implements LongSupplier {
        static final long[] STATE = {42};

        @Override public long getAsLong() {
            return STATE[0];
        }
    }

    static final class Item {
        final int hash = System.identityHashCode(this);
        final byte[] payload;
        final String name;
        volatile Object attachment;

        Item(SplittableRandom random) {
            payload = new byte[random.nextInt(20_000) == 0 ? random.nextInt(1 << 20) : random.nextInt(200)];
            Arrays.fill(payload, (byte) hash);
            String text = Integer.toString(hash % 5000);
            name = hash % 16 == 0 ? text.intern() : text;
        }

        synchronized void check() {
            require(hash == System.identityHashCode(this) && Integer.parseInt(name) == hash % 5000);
            require(payload.length == 0 || payload[0] == (byte) hash && payload[payload.length - 1] == (byte) hash);
            require(hash % 16 != 0 || name == name.intern());
            Object attached = attachment;
            require(!(attached instanceof LongSupplier supplier) || supplier.getAsLong() == 42);
            require(!(attached instanceof SoftReference<?> soft) || !(soft.get() instanceof int[] ints) || ints[0] == 42);
        }
    }

    static void require(boolean condition) {
        if (!condition) {
            throw new IllegalStateException("an object is damaged");
        }
    }

    static Item step(Item held, SplittableRandom random, byte[] disposable) throws ReflectiveOperationException {
        int slot = random.nextInt(SLOTS), choice = random.nextInt(10_000);
        if (held == null || choice < 3000) {
            return new Item(random);
        }
        held.check();
        if (choice < 6000) {
            return SHARED.getAndSet(slot, held);
        } else if (choice < 8500) {
            Item previous = PLAIN[slot];
            PLAIN[slot] = held;
            return previous;
        } else if (choice < 8800) {
            System.arraycopy(PLAIN, slot / 2, PLAIN, random.nextInt(SLOTS - 8), 8);
        } else if (choice < 9500) {
            WeakReference<Item> previous = WEAK.put(slot % 5000, new WeakReference<>(held));
            return previous == null ? null : previous.get();
        } else if (choice < 9900) {
            held.attachment = new SoftReference<>(new int[] {42});
        } else if (choice < 9996) {
            CLEANER.register(held, CLEANED::incrementAndGet);
        } else if (choice < 9998) {
            Deflater deflater = new Deflater(Deflater.BEST_SPEED);
            deflater.setInput(held.payload);
            deflater.finish();
            require(deflater.deflate(new byte[64]) > 0);
            deflater.end();
        } else {
            Class<?> hidden = MethodHandles.lookup().defineHiddenClass(disposable, true).lookupClass();
            held.attachment = hidden.getConstructor().newInstance();
        }
        return held;
    }

    public static void main(String[] args) throws Exception {
        long roundNanos = (args.length > 0 ? Long.parseLong(args[0]) : 60) * 1_000_000_000 / ROUNDS;
        int threads = args.length > 1 ? Integer.parseInt(args[1]) : 4;
        byte[] disposable = classFile("Soak$Disposable.class");
        SplittableRandom seeds = new SplittableRandom(1);
        for (int round = 0; round < ROUNDS; round++) {
            long end = System.nanoTime() + roundNanos;
            ExecutorService pool = Executors.newFixedThreadPool(threads);
            List<Future<Long>> workers = new ArrayList<>();
            for (int i = 0; i < threads; i++) {
                SplittableRandom random = seeds.split();
                workers.add(pool.submit(() -> {
                    long steps = 0;
                    for (Item held = null; System.nanoTime() < end; steps++) {
                        held = step(held, random, disposable);
                    }
                    return steps;
                }));
            }
            pool.shutdown();
            long steps = 0;
            for (Future<Long> worker : workers) {
                steps += worker.get();
            }
            System.gc();
            long used = Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
            System.out.printf("%d steps, %d cleaned, %d MB used, %d MB resident%n", steps, CLEANED.get(), used >> 20, resident() >> 20);
        }
    }

    static long resident() throws IOException {
        String kilobytes = Files.readString(Path.of("/proc/self/status")).replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1");
        return Long.parseLong(kilobytes) << 10;
    }

    static byte[] classFile(String name) throws IOException {
        try (InputStream in = Soak.class.getResourceAsStream(name)) {
            return in.readAllBytes();
        }
    }
}

// release: 21
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads park under frames of every kind, which are collected, invalidated and unwound meanwhile. */
public class Parking {
    static class Scale { int apply(int x) { return x; } }

    static class Doubling extends Scale { @Override int apply(int x) { return 2 * x; } }

    static Scale scale = new Scale();

    static double descend(int depth, double half, Runnable bottom) {
        long[] own = {depth};
        Thread self = Thread.currentThread();
        if (depth == 0) bottom.run();
        double below = depth == 0 ? 0 : descend(depth - 1, half + 0.5, bottom);
        return below + own[0] + half + scale.apply(1000) + (self == Thread.currentThread() ? 0 : 1e9);
    }

    static String catching(Runnable bottom) {
        String own = "kept " + scale.apply(1);
        try {
            return own + " " + descend(5, 0, bottom);
        } catch (IllegalStateException e) {
            return own + " " + e.getMessage() + " " + scale.apply(1);
        }
    }

    static void await(Thread thread, Thread.State state) {
        while (thread.getState() != state) LockSupport.parkNanos(100_000);
    }

    static void invalidatedWhileParked() throws Exception {
        for (int i = 0; i < 20_000; i++) catching(i % 2 == 0 ? () -> {} : Thread::onSpinWait);
        var gate = new Semaphore(0);
        var results = new ConcurrentSkipListSet<String>();
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < 100; i++) {
            boolean throwing = i % 2 == 0;
            threads.add(Thread.startVirtualThread(() -> results.add(catching(() -> {
                gate.acquireUninterruptibly();
                if (throwing) throw new IllegalStateException("thrown");
            }))));
        }
        threads.forEach(thread -> await(thread, Thread.State.WAITING));
        System.out.println(Arrays.stream(threads.get(0).getStackTrace()).map(StackTraceElement::getMethodName).toList());
        scale = new Doubling();
        System.gc();
        gate.release(threads.size());
        for (Thread thread : threads) thread.join();
        System.out.println(results);
    }

    static void manyYields() {
        var total = new AtomicLong();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 200; i++) {
                int depth = i % 50 == 0 ? 300 : i % 7;
                executor.execute(() -> {
                    for (int round = 0; round < 100; round++) total.addAndGet((long) descend(depth, round, Thread::yield));
                });
            }
        }
        System.out.println("total " + total);
    }

    static class ParksInInitializer {
        static final int VALUE;

        static {
            LockSupport.parkNanos(1_000_000);
            VALUE = 7;
        }
    }

    static int overflow(int depth) {
        if (depth == 1000) Thread.yield();
        return overflow(depth + 1) + 1;
    }

    static volatile boolean isSpinning, mayStop;

    static void spin() {
        for (isSpinning = true; !mayStop; ) {}
    }

    public static void main(String[] args) throws Exception {
        invalidatedWhileParked();
        manyYields();
        Thread.startVirtualThread(() -> {
            System.out.println("pinned by an initializer: " + ParksInInitializer.VALUE);
            System.out.println(Arrays.stream(new Throwable().getStackTrace()).map(StackTraceElement::getClassName).toList());
            System.out.println(StackWalker.getInstance().walk(frames -> frames.map(it -> it.getClassName()).toList()).toString());
            try {
                overflow(1);
            } catch (StackOverflowError e) {
                System.out.println("overflowed");
            }
        }).join();
        Thread spinner = Thread.startVirtualThread(Parking::spin);
        while (!isSpinning) Thread.yield();
        System.out.println(Arrays.stream(spinner.getStackTrace()).map(StackTraceElement::getMethodName).toList());
        mayStop = true;
    }
}

// release: 25
// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** More virtual threads block in monitors than there are carriers, so a pinned one would hang the program. */
public class UnmountingMonitors {
    static long count;

    static synchronized void addInMethod(int round) {
        long before = count;
        if (round % 16 == 0) Thread.yield();
        count = before + 1;
    }

    static double addInBlock(Object own, int round, double carried) {
        synchronized (own) {
            synchronized (UnmountingMonitors.class) {
                addInMethod(round);
            }
            return Thread.holdsLock(own) && !Thread.holdsLock(UnmountingMonitors.class) ? carried + 0.5 : Double.NaN;
        }
    }

    static final class Slot {
        private Integer value;

        synchronized void put(int next) throws InterruptedException {
            while (value != null) wait();
            value = next;
            notifyAll();
        }

        synchronized int take() throws InterruptedException {
            synchronized (this) {
                while (value == null) wait(1);
            }
            int taken = value;
            value = null;
            notifyAll();
            return taken;
        }
    }

    static void await(Thread thread, Thread.State state) {
        while (thread.getState() != state) LockSupport.parkNanos(100_000);
    }

    static void contend() throws Exception {
        Callable<Double> task = () -> {
            double carried = 0;
            for (int round = 0; round < 500; round++) {
                carried = addInBlock(new Object(), round, carried);
                addInMethod(round);
            }
            return carried;
        };
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            var futures = Collections.nCopies(50, task).stream().map(executor::submit).toList();
            double total = task.call();
            for (var future : futures) total += future.get();
            System.out.println(count + " " + total);
        }
    }

    static void handOver() throws Exception {
        var slot = new Slot();
        var sum = new AtomicInteger();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 8; i++) {
                executor.submit(() -> {
                    for (int value = 0; value < 200; value++) slot.put(value);
                    return null;
                });
                executor.submit(() -> {
                    for (int value = 0; value < 200; value++) sum.addAndGet(slot.take());
                    return null;
                });
            }
            slot.put(slot.take());
        }
        System.out.println("handed over " + sum);
    }

    static void interruptAndNotify() throws Exception {
        var lock = new Object();
        var outcomes = new ConcurrentSkipListMap<String, Integer>();
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < 20; i++) {
            threads.add(Thread.startVirtualThread(() -> {
                synchronized (lock) {
                    try {
                        lock.wait();
                        outcomes.merge("notified", 1, Integer::sum);
                    } catch (InterruptedException e) {
                        String state = Thread.holdsLock(lock) + " " + Thread.currentThread().isInterrupted();
                        outcomes.merge(e.getStackTrace()[0].getMethodName() + " " + state, 1, Integer::sum);
                    }
                }
            }));
        }
        threads.forEach(thread -> await(thread, Thread.State.WAITING));
        System.gc();
        synchronized (lock) {
            threads.subList(0, 5).forEach(Thread::interrupt);
            threads.subList(0, 5).forEach(thread -> await(thread, Thread.State.BLOCKED));
            for (int i = 0; i < 15; i++) lock.notify();
            threads.forEach(thread -> await(thread, Thread.State.BLOCKED));
            System.gc();
        }
        for (Thread thread : threads) thread.join();
        System.out.println(outcomes);
    }

    public static void main(String[] args) throws Exception {
        contend();
        handOver();
        interruptAndNotify();
    }
}

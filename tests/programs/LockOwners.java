import java.util.concurrent.CountDownLatch;
import java.util.concurrent.SynchronousQueue;

/** Locks that change hands: while held, while their owner runs or has ended, by the thousand, and with hashes. */
public class LockOwners extends Check {
    static class Counter { int count; }

    static class Parcel { int stamps; }

    static void nested(Object lock, int depth, Action action) throws Throwable {
        synchronized (lock) {
            if (depth == 0) action.run(); else nested(lock, depth - 1, action);
        }
    }

    /** Its lock needs no safepoint, and the compiler bets that the index is never out of bounds. */
    static class Tally {
        final int[] counts = new int[8];
        int total;

        synchronized void add(int index) {
            total++;
            if (index >= counts.length) held += Thread.holdsLock(this) ? 1 : 0;
            counts[index]++;
        }
    }

    static final Tally SHARED = new Tally();
    static int held;

    static void briefLocks() throws Throwable {
        int failures = 0;
        for (int i = 1; i <= 300_000; i++) {
            try {
                SHARED.add(i % 100_000 == 0 ? 8 : i & 7);
            } catch (ArrayIndexOutOfBoundsException e) {
                failures++;
            }
        }
        show("a bet fails within a brief lock", failures, held, Thread.holdsLock(SHARED));
        Action work = () -> { for (int i = 0; i < 300_000; i++) SHARED.add(i & 7); };
        Thread other = start(work);
        work.run();
        other.join();
        show("and another thread takes it", SHARED.total, java.util.Arrays.stream(SHARED.counts).sum());
    }

    public static void main(String[] args) throws Throwable {
        briefLocks();
        Counter[] counters = new Counter[40];
        java.util.Arrays.setAll(counters, i -> new Counter());
        CountDownLatch go = new CountDownLatch(1);
        Action work = () -> {
            go.await();
            for (Counter counter : counters) for (int i = 0; i < 5000; i++) synchronized (counter) { counter.count++; }
        };
        Thread first = start(work), second = start(work);
        go.countDown();
        work.run();
        first.join();
        second.join();
        show("no update is lost", java.util.Arrays.stream(counters).allMatch(counter -> counter.count == 15_000));

        // Counter has stopped biasing. An owner changes its thin lock with plain stores while others inflate it.
        Counter[] fresh = new Counter[3000];
        java.util.Arrays.setAll(fresh, i -> new Counter());
        java.util.concurrent.atomic.AtomicInteger reached = new java.util.concurrent.atomic.AtomicInteger();
        int[] hashes = new int[fresh.length];
        Thread intruder = start(() -> {
            for (int i; (i = reached.get()) < fresh.length; Thread.onSpinWait()) {
                if (hashes[i] == 0) hashes[i] = fresh[i].hashCode();
            }
        });
        for (int i = 0; i < fresh.length; reached.set(++i)) {
            Counter counter = fresh[i], alias = fresh[reached.get()];
            for (int j = 0; j < 100; j++) synchronized (counter) { synchronized (alias) { counter.count++; } }
        }
        intruder.join();
        show("hashed while locked", java.util.stream.IntStream.range(0, fresh.length).allMatch(i ->
                fresh[i].count == 100 && !Thread.holdsLock(fresh[i]) && (hashes[i] == 0 || hashes[i] == fresh[i].hashCode())));

        for (int depth : new int[] {0, 30, 40, 70}) {
            Object lock = new Object() {};
            int[] seen = new int[1];
            nested(lock, depth, () -> {
                start(() -> seen[0] = System.identityHashCode(lock)).join();
                System.gc();
                show("held after another thread hashed it", depth, Thread.holdsLock(lock));
            });
            System.gc();
            show("  released, with the same hash", Thread.holdsLock(lock), seen[0] == lock.hashCode());
        }

        SynchronousQueue<Parcel> queue = new SynchronousQueue<>();
        start(() -> {
            for (int i = 0; i < 2000; i++) {
                Parcel parcel = new Parcel();
                synchronized (parcel) { parcel.stamps++; }
                queue.put(parcel);
            }
        });
        int stamps = 0;
        for (int i = 0; i < 2000; i++) {
            Parcel parcel = queue.take();
            synchronized (parcel) { stamps += ++parcel.stamps; }
        }
        show("handed over", stamps);

        Object orphan = new Object() {};
        start(() -> nested(orphan, 1, () -> {})).join();
        failure("the next thread inherits nothing", () -> start(() -> failure("  notify", () -> orphan.notify())).join());
        nested(orphan, 0, () -> show("taken from an ended thread", Thread.holdsLock(orphan)));
    }
}

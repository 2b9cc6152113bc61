// release: 25
// flags: -Djdk.trackAllThreads=false
import java.lang.ref.WeakReference;
import java.util.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads park for ever with a lock. Their locks go with them, and no later thread inherits one that lives on. */
public class Abandoned {
    static final Object SURVIVOR = new Object();
    static final AtomicInteger HEIRS = new AtomicInteger();

    static Thread parkHolding(Object lock, boolean needsHash) {
        return Thread.startVirtualThread(() -> {
            if (Thread.holdsLock(SURVIVOR)) HEIRS.incrementAndGet();
            synchronized (lock) {
                if (needsHash) System.identityHashCode(lock);
                for (;;) LockSupport.park();
            }
        });
    }

    static void awaitParking(Thread thread) {
        while (thread.getState() != Thread.State.WAITING) Thread.yield();
    }

    static List<WeakReference<Object>> abandon(int count) {
        var locks = new ArrayList<WeakReference<Object>>();
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < count; i++) {
            Object lock = new Object();
            locks.add(new WeakReference<>(lock));
            threads.add(parkHolding(lock, i % 2 == 0));
        }
        threads.forEach(Abandoned::awaitParking);
        return locks;
    }

    public static void main(String[] args) {
        awaitParking(parkHolding(SURVIVOR, false));
        for (int round = 0; round < 3; round++) {
            var locks = abandon(1500);
            System.gc();
            // A carrier may still name the last thread that it ran.
            System.out.println("collected: " + (locks.stream().filter(lock -> lock.refersTo(null)).count() > 1400));
        }
        System.out.println("heirs: " + HEIRS);
    }
}

// release: 21
import java.lang.management.ManagementFactory;
import java.util.concurrent.locks.LockSupport;

/** Invalid code stays while a parked thread has a frame of it, and goes with that thread. Only `work` is compiled. */
public class AbandonedCode {
    static class Scale { int apply(int x) { return x; } }

    static class Doubling extends Scale { @Override int apply(int x) { return 2 * x; } }

    static Scale scale = new Scale();
    static Thread parked;

    static int work(Runnable pause) {
        pause.run();
        return scale.apply(1);
    }

    static long codeAfterCollecting() {
        for (int i = 0; i < 3; i++) System.gc();
        var pools = ManagementFactory.getMemoryPoolMXBeans().stream();
        return pools.filter(pool -> pool.getName().equals("CodeCache")).findAny().orElseThrow().getUsage().getUsed();
    }

    public static void main(String[] args) {
        // Too many classes to inline, so that one more does not deoptimize the frame.
        Runnable[] pauses = {() -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}, () -> {}};
        for (int i = 0; i < 100_000; i++) work(pauses[i % pauses.length]);
        parked = Thread.startVirtualThread(() -> work(LockSupport::park));
        while (parked.getState() != Thread.State.WAITING) Thread.yield();
        long before = codeAfterCollecting();
        scale = new Doubling();
        System.out.println("kept while reachable: " + (codeAfterCollecting() == before));
        parked = null;
        System.out.println("freed afterwards: " + (codeAfterCollecting() < before));
    }
}

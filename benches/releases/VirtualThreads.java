import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

/** `park N` parks that many virtual threads at once. `handoff` counts hand-offs between pairs of them. */
public class VirtualThreads {
    static volatile boolean mayEnd;

    static void park(int count) throws InterruptedException {
        var arrived = new CountDownLatch(count);
        Runnable task = () -> {
            arrived.countDown();
            while (!mayEnd) LockSupport.park();
        };
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) threads[i] = Thread.startVirtualThread(task);
        arrived.await();
        mayEnd = true;
        for (Thread thread : threads) LockSupport.unpark(thread);
        for (Thread thread : threads) thread.join();
    }

    static void handOff(int pairs, int rounds) {
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int pair = 0; pair < pairs; pair++) {
                Semaphore[] turns = {new Semaphore(1), new Semaphore(0)};
                for (int side : new int[] {0, 1}) {
                    executor.execute(() -> {
                        for (int i = 0; i < rounds; i++) {
                            turns[side].acquireUninterruptibly();
                            turns[1 - side].release();
                        }
                    });
                }
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        if (args[0].equals("park")) {
            park(Integer.parseInt(args[1]));
            return;
        }
        long best = Long.MAX_VALUE;
        for (int trial = 0; trial < 20; trial++) {
            long start = System.nanoTime();
            handOff(50, 2000);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.printf("hand-off %.0f ns%n", best / 200_000.0);
    }
}

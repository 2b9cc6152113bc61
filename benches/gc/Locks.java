import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Locks under several kinds of sharing. The argument is the milliseconds for each (1000). */
public class Locks {
    static final class Cell {
        long count;
        Object litter;

        synchronized void work(int steps) {
            long mixed = count;
            for (int i = 0; i < steps; i++) {
                mixed ^= mixed * 31 + i;
            }
            count = mixed;
            litter = new long[8];
        }

        synchronized void takeTurn(int parity) {
            try {
                if (count % 2 != parity) {
                    wait(10);
                }
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
            count += count % 2 == parity ? 1 : 0;
            notify();
        }
    }

    static long millis;
    static volatile boolean isRunning;

    static void measure(String name, int threads, IntFunction<Runnable> stepOfThread) throws InterruptedException {
        LongAdder total = new LongAdder();
        Thread[] workers = IntStream.range(0, threads).mapToObj(stepOfThread).map(step -> new Thread(() -> {
            long steps = 0;
            for (; isRunning; steps++) {
                step.run();
            }
            total.add(steps);
        })).toArray(Thread[]::new);
        isRunning = true;
        long start = System.nanoTime();
        Arrays.stream(workers).forEach(Thread::start);
        Thread.sleep(millis);
        isRunning = false;
        for (Thread worker : workers) {
            worker.join();
        }
        System.out.printf("%-44s %8.1f ns%n", name, (System.nanoTime() - start) / total.doubleValue());
    }

    static void share(int threads, int locks, int steps) throws InterruptedException {
        Cell[] cells = new Cell[locks];
        Arrays.setAll(cells, i -> new Cell());
        measure("threads " + threads + ", locks " + locks + ", steps while held " + steps, threads, seed -> {
            SplittableRandom random = new SplittableRandom(seed);
            return () -> cells[random.nextInt(locks)].work(steps);
        });
    }

    public static void main(String[] args) throws InterruptedException {
        millis = args.length > 0 ? Long.parseLong(args[0]) : 1000;
        share(2, 32, 1);
        share(2, 1, 1);
        share(2, 1, 20_000);
        share(64, 1, 100);
        share(64, 256, 100);
        Cell baton = new Cell();
        measure("hand-off by wait and notify", 2, parity -> () -> baton.takeTurn(parity));
    }
}

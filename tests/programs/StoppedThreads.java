import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** `Thread.stop` reaches a thread whatever it does, and `suspend` holds one still. JDK 20 refuses both. */
public class StoppedThreads extends Check {
    static volatile long progress;
    static final Object LOCK = new Object();

    static void send(String message, Thread thread) throws Exception {
        Thread.class.getMethod(message).invoke(thread);
    }

    static void stop(String label, Action forEver) throws Exception {
        var started = new CountDownLatch(1);
        Thread thread = start(() -> {
            try {
                synchronized (LOCK) {
                    started.countDown();
                    forEver.run();
                }
            } catch (Error e) {
                show(label, e, Thread.holdsLock(LOCK));
            }
        });
        started.await();
        Thread.sleep(150);
        send("stop", thread);
        thread.join();
    }

    public static void main(String[] args) throws Exception {
        if (Runtime.version().feature() >= 20) {
            failure("refused", () -> send("stop", Thread.currentThread()));
            return;
        }
        stop("looping", () -> { for (int i = 1; i != 0; i |= 1) i *= 3; });
        stop("calling", () -> { while (true) progress += String.valueOf(progress).length(); });
        stop("sleeping", () -> Thread.sleep(1_000_000));
        stop("waiting", () -> { while (true) LOCK.wait(); });
        stop("parked", () -> { while (true) LockSupport.park(); });

        progress = 0;
        Thread counter = start(() -> { while (!Thread.interrupted()) progress++; });
        while (progress == 0) Thread.sleep(1);
        send("suspend", counter);
        long before = progress;
        System.gc();
        Thread.sleep(50);
        show("still while suspended", progress == before);
        send("resume", counter);
        while (progress == before) Thread.sleep(1);
        counter.interrupt();
        counter.join();
    }
}

// flags: -XX:MaxMetaspaceSize=24m -Xlog:disable
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import sun.misc.Signal;

/** Threads start, wait, fail and end as under java, signals arrive, and running out of class space is survivable. */
@SuppressWarnings({"deprecation", "removal"})
public class ThreadLifeCycle extends Check {
    public static class Filler {}

    static int depth;

    static void recurse() { depth++; recurse(); }

    static int depthWith(long stackSize) throws InterruptedException {
        depth = 0;
        Thread thread = new Thread(null, () -> { try { recurse(); } catch (StackOverflowError e) {} }, "deep", stackSize);
        thread.start();
        thread.join();
        return depth;
    }

    public static void main(String[] args) throws Throwable {
        Thread main = Thread.currentThread();
        show("main", main.getName(), main.getPriority(), main.isAlive(), main.isDaemon(), main.getThreadGroup().getParent().getName(), Thread.activeCount());
        show("stack sizes", depthWith(1) > 100, depthWith(64 << 20) > 300_000);
        failure("a stack too large", () -> new Thread(null, () -> {}, "huge", 1L << 60).start());

        Thread idle = new Thread(() -> {});
        idle.interrupt();
        LockSupport.unpark(idle);
        show("not started", idle.isInterrupted(), idle.isAlive(), idle.getStackTrace().length);
        idle.start();
        idle.join();
        show("ended", idle.getState(), idle.isAlive(), idle.getThreadGroup(), idle.getStackTrace().length);
        failure("started twice", idle::start);

        attempt("negative sleep", () -> { Thread.sleep(-1); return null; });
        main.interrupt();
        attempt("interrupted before sleeping", () -> { Thread.sleep(0); return null; });
        LockSupport.parkUntil(0);
        LockSupport.parkUntil(System.currentTimeMillis() + 5);
        LockSupport.parkNanos(1);

        Thread sleeper = start(() -> attempt("woken", () -> { Thread.sleep(Long.MAX_VALUE); return null; }));
        await(sleeper, Thread.State.TIMED_WAITING);
        sleeper.setName("renamed");
        sleeper.setPriority(Thread.MIN_PRIORITY);
        show("another's stack", sleeper.getName(), sleeper.getPriority(), sleeper.getStackTrace()[0].getMethodName(), Thread.getAllStackTraces().get(sleeper).length);
        sleeper.interrupt();
        sleeper.join();

        Thread failing = new Thread(() -> { throw new IllegalStateException("lost"); });
        failing.setUncaughtExceptionHandler((thread, e) -> show("handler", e, thread.isAlive(), thread == Thread.currentThread()));
        failing.start();
        failing.join();
        failure("stopping itself", main::stop);

        Semaphore signals = new Semaphore(0);
        for (String name : new String[] {"USR1", "TERM"}) {
            Signal.handle(new Signal(name), signal -> { show("signal", signal, signal.getNumber()); signals.release(); });
            Signal.raise(new Signal(name));
            signals.acquire();
        }
        attempt("reserved signal", () -> Signal.handle(new Signal("SEGV"), signal -> {}));
        attempt("unknown signal", () -> new Signal("NONE"));

        byte[] bytes = OwnCopyLoader.bytesOf("ThreadLifeCycle$Filler");
        List<Class<?>> held = new ArrayList<>();
        String message = "none";
        try {
            while (held.size() < 1_000_000) held.add(new OwnCopyLoader("own", null).define(null, bytes));
        } catch (OutOfMemoryError e) {
            held.clear();
            message = e.getMessage();
        }
        show("class space", message, new OwnCopyLoader("own", null).define(null, bytes));
    }
}

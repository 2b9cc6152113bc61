import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.util.Arrays;
import java.util.TreeSet;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** Prints what the platform's beans must say on any JVM. With an argument, it then waits for a thread dump. */
public class Management {
    static final com.sun.management.ThreadMXBean THREADS = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static Object kept;

    static void say(Object... parts) {
        System.out.println(Arrays.toString(parts));
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static void meet(CountDownLatch latch) {
        latch.countDown();
        while (latch.getCount() > 0) Thread.yield();
    }

    static void lockBoth(Object first, Object second, CountDownLatch latch) {
        synchronized (first) {
            meet(latch);
            synchronized (second) {
                say("not reached");
            }
        }
    }

    static void describe(long[] ids) {
        TreeSet<String> lines = new TreeSet<>();
        for (ThreadInfo info : THREADS.getThreadInfo(ids, true, true)) {
            String line = info.getThreadName() + " " + info.getThreadState() + " on " + info.getLockInfo().getClassName()
                    + " of " + info.getLockOwnerName();
            for (MonitorInfo held : info.getLockedMonitors()) {
                line += ", monitor " + held.getClassName() + " in " + held.getLockedStackFrame().getMethodName();
            }
            for (LockInfo held : info.getLockedSynchronizers()) line += ", " + held.getClassName();
            lines.add(line);
        }
        lines.forEach(System.out::println);
    }

    static void threads() throws Exception {
        say(THREADS.findDeadlockedThreads(), THREADS.getThreadInfo(1L << 40), THREADS.getThreadCpuTime(1L << 40));
        THREADS.setThreadContentionMonitoringEnabled(true);
        THREADS.resetPeakThreadCount();
        int live = THREADS.getThreadCount(), daemons = THREADS.getDaemonThreadCount();
        long started = THREADS.getTotalStartedThreadCount();

        Object text = new StringBuilder(), numbers = new int[0], monitor = new Object();
        ReentrantLock lock = new ReentrantLock();
        CountDownLatch first = new CountDownLatch(2), second = new CountDownLatch(2);
        Thread a = start("a", () -> lockBoth(text, numbers, first)), b = start("b", () -> lockBoth(numbers, text, first));
        Thread c = start("c", () -> { lock.lock(); meet(second); synchronized (monitor) { say("not reached"); } });
        Thread d = start("d", () -> { synchronized (monitor) { meet(second); lock.lock(); } });
        Thread waiter = start("waiter", () -> {
            synchronized (THREADS) {
                try { THREADS.wait(); } catch (InterruptedException e) { say("interrupted"); }
            }
        });
        first.await();
        second.await();
        for (Thread blocked : new Thread[] {a, b, c}) await(blocked, Thread.State.BLOCKED);
        await(d, Thread.State.WAITING);
        await(waiter, Thread.State.WAITING);
        Thread.sleep(30);
        say(THREADS.findMonitorDeadlockedThreads().length);
        describe(THREADS.findDeadlockedThreads());
        describe(new long[] {waiter.getId()});

        ThreadInfo blocked = THREADS.getThreadInfo(a.getId(), 1), waiting = THREADS.getThreadInfo(waiter.getId());
        say(blocked.getBlockedCount() > 0, blocked.getBlockedTime() >= 20, blocked.getStackTrace()[0].getMethodName());
        say(waiting.getWaitedCount() > 0, waiting.getWaitedTime() >= 20, waiting.getStackTrace().length);
        waiter.interrupt();
        waiter.join();
        say(THREADS.getThreadCount() - live, THREADS.getDaemonThreadCount() - daemons, THREADS.getPeakThreadCount() - live,
                THREADS.getTotalStartedThreadCount() - started, THREADS.getThreadInfo(waiter.getId()));
        say(THREADS.dumpAllThreads(false, false).length == THREADS.getAllThreadIds().length);

        long own = Thread.currentThread().getId(), allocated = THREADS.getCurrentThreadAllocatedBytes();
        kept = new byte[1 << 20];
        long more = THREADS.getThreadAllocatedBytes(new long[] {own})[0] - allocated;
        say(more >= 1 << 20, more < 2 << 20, THREADS.getThreadAllocatedBytes(a.getId()) >= 0);
        say(THREADS.getCurrentThreadCpuTime() > 0, THREADS.getCurrentThreadUserTime() >= 0, THREADS.getThreadCpuTime(a.getId()) > 0);
    }

    static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(bean -> bean.getCollectionCount()).sum();
    }

    static void memory() throws Exception {
        MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
        say(memory.getHeapMemoryUsage().getCommitted() > 0, memory.getNonHeapMemoryUsage().getUsed() > 0, memory.isVerbose());
        CountDownLatch collected = new CountDownLatch(1), exceeded = new CountDownLatch(1);
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((notification, unused) -> {
                var info = GarbageCollectionNotificationInfo.from((CompositeData) notification.getUserData());
                if (info.getGcCause().equals("System.gc()") && info.getGcAction().equals("end of major GC")) collected.countDown();
            }, null, null);
        }
        ((NotificationEmitter) memory).addNotificationListener((notification, unused) -> exceeded.countDown(), null, null);
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported()) pool.setCollectionUsageThreshold(1);
            if (pool.getUsage().getUsed() > pool.getPeakUsage().getUsed()) say("above its peak", pool.getName());
        }
        long before = collections();
        System.gc();
        collected.await();
        exceeded.await();
        say(collections() > before, ManagementFactory.getPlatformMXBeans(com.sun.management.GarbageCollectorMXBean.class).stream()
                .map(bean -> bean.getLastGcInfo())
                .anyMatch(info -> info != null && info.getMemoryUsageAfterGc().get("Metaspace").getUsed() > 0));
    }

    static void server() throws Exception {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        TreeSet<String> types = new TreeSet<>();
        for (ObjectName name : server.queryNames(new ObjectName("java.lang:*"), null)) {
            types.add(name.getKeyProperty("type"));
            for (MBeanAttributeInfo attribute : server.getMBeanInfo(name).getAttributes()) {
                try {
                    server.getAttribute(name, attribute.getName());
                } catch (RuntimeMBeanException e) {
                    if (!(e.getCause() instanceof UnsupportedOperationException)) throw e;
                }
            }
        }
        types.remove("Compilation");
        say(types);
    }

    public static void main(String[] args) throws Exception {
        RuntimeMXBean runtime = ManagementFactory.getRuntimeMXBean();
        long drift = System.currentTimeMillis() - runtime.getStartTime() - runtime.getUptime();
        say(runtime.getPid() == ProcessHandle.current().pid(), runtime.getName().startsWith(runtime.getPid() + "@"), drift < 5000);
        ClassLoadingMXBean classes = ManagementFactory.getClassLoadingMXBean();
        say(classes.getLoadedClassCount() > 300, classes.getUnloadedClassCount() >= 0, classes.isVerbose());
        say(((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getTotalMemorySize() > 0);
        HotSpotDiagnosticMXBean diagnostic = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        for (String name : new String[] {"UseCompressedOops", "ObjectAlignmentInBytes", "MaxJavaStackTraceDepth", "Unheard"}) {
            try {
                say(name, diagnostic.getVMOption(name).getValue());
            } catch (IllegalArgumentException e) {
                say(e);
            }
        }
        threads();
        memory();
        server();
        if (args.length > 0) {
            say("ready");
            System.in.read();
        }
    }
}

import jakarta.servlet.http.*;
import java.io.IOException;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.*;
import java.util.stream.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat serves four clients on loopback, and its application is deployed anew every five seconds. The argument is the
 * seconds to run. Each tenth of that prints a line, and any wrong answer ends the process.
 */
public class Redeploys {
    static final int CLIENTS = 4, BUCKET_MICROS = 10, BUCKETS = 100_000;
    /** Requests hold it shared, so that none meets an application that is half deployed. */
    static final ReadWriteLock DEPLOYMENT = new ReentrantReadWriteLock(true);
    static final AtomicLongArray LATENCIES = new AtomicLongArray(BUCKETS);

    /** Each deployment loads its own copy. */
    public static class Table extends HttpServlet {
        static String of(int factor) {
            return IntStream.range(0, 50).mapToObj(i -> i + " x " + factor + " = " + i * factor).collect(Collectors.joining("\n"));
        }

        @Override protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            if (getClass().getClassLoader() == ClassLoader.getSystemClassLoader()) throw new IllegalStateException("not redeployed");
            response.getWriter().print(of(Integer.parseInt(request.getParameter("of"))));
        }
    }

    static void ask(int port, int factor) throws IOException {
        long start = System.nanoTime();
        try (var answer = URI.create("http://127.0.0.1:" + port + "/table?of=" + factor).toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            if (!new String(answer.readAllBytes()).equals(Table.of(factor))) throw new IOException("a wrong table of " + factor);
        }
        LATENCIES.incrementAndGet((int) Math.min((System.nanoTime() - start) / 1000 / BUCKET_MICROS, BUCKETS - 1));
    }

    static void client(int port) {
        for (int factor = 0; ; factor = (factor + 1) % 1000) {
            DEPLOYMENT.readLock().lock();
            try {
                ask(port, factor);
            } catch (IOException e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(1);
            } finally {
                DEPLOYMENT.readLock().unlock();
            }
        }
    }

    static void report(double seconds) throws IOException {
        long[] counts = IntStream.range(0, BUCKETS).mapToLong(i -> LATENCIES.getAndSet(i, 0)).toArray();
        Arrays.parallelPrefix(counts, Long::sum);
        long total = counts[BUCKETS - 1];
        int slow = IntStream.range(0, BUCKETS).filter(i -> counts[i] >= total * 0.99).findFirst().orElseThrow();
        String resident = Files.readAllLines(Path.of("/proc/self/status")).stream().filter(it -> it.startsWith("VmRSS")).findFirst().orElseThrow();
        System.out.printf("%.0f requests a second, p99 %d us, %d MB resident%n",
            total / seconds, slow * BUCKET_MICROS, Long.parseLong(resident.replaceAll("\\D", "")) >> 10);
    }

    public static void main(String[] args) throws Exception {
        java.util.logging.LogManager.getLogManager().reset();
        Path site = Files.createTempDirectory("site"), classes = Files.createDirectories(site.resolve("WEB-INF/classes"));
        Files.copy(Redeploys.class.getResourceAsStream("Redeploys$Table.class"), classes.resolve("Redeploys$Table.class"));
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(site.toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getConnector().setProperty("maxKeepAliveRequests", "-1");
        Context context = tomcat.addContext("", site.toString());
        // Stopping an application forgets its servlets.
        context.addLifecycleListener(event -> {
            if (!event.getType().equals(Context.CONFIGURE_START_EVENT)) return;
            Tomcat.addServlet(context, "table", Table.class.getName());
            context.addServletMappingDecoded("/table", "table");
        });
        tomcat.start();
        for (int i = 0; i < CLIENTS; i++) new Thread(() -> client(tomcat.getConnector().getLocalPort())).start();

        for (int tenth = 0; tenth < 10; tenth++) {
            long start = System.nanoTime();
            while (System.nanoTime() - start < Long.parseLong(args[0]) * 100_000_000) {
                Thread.sleep(5000);
                DEPLOYMENT.writeLock().lock();
                context.reload();
                DEPLOYMENT.writeLock().unlock();
            }
            report((System.nanoTime() - start) / 1e9);
        }
        System.exit(0);
    }
}

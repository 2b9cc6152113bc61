// flags: -Xbatch -Xmx64m
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Sizes and counts at which a table or a limit of the VM's own could give out. */
public class Extremes extends Check {
    static int count;

    static int megabytesThatFit(int kilobytes) {
        List<byte[]> buffers = new ArrayList<>();
        try {
            while (buffers.size() * kilobytes < 44 << 10) buffers.add(new byte[kilobytes << 10]);
        } catch (OutOfMemoryError e) {
            return -1;
        }
        return buffers.size() * kilobytes >> 10;
    }

    static void descend(int depth, Action bottom) throws Throwable {
        if (depth == 0) bottom.run();
        else descend(depth - 1, bottom);
    }

    public static void main(String[] args) throws Throwable {
        Object[] objects = new Object[200_000];
        int[] hashes = new int[objects.length];
        for (int i = 0; i < objects.length; i++) hashes[i] = (objects[i] = new Object()).hashCode();
        inParallel(2, () -> {
            for (int i = 0; i < objects.length; i++) {
                synchronized (objects[i]) {
                    hashes[i] -= objects[i].hashCode();
                }
            }
        });
        for (int i = 0; i < objects.length; i++) count += hashes[i] == -objects[i].hashCode() ? 1 : 0;
        show("locked objects that kept their hashes", count);
        java.util.Arrays.fill(objects, null);

        show("buffers just past half a region and a whole one", megabytesThatFit(128), megabytesThatFit(256));

        for (int i = 0; i < 3000; i++) count = deepest(1).length;
        show("255 dimensions", count, Thread.currentThread().getName());

        CountDownLatch end = new CountDownLatch(1);
        Thread deep = start(() -> descend(1500, end::await));
        await(deep, Thread.State.WAITING);
        show("all of another thread's stack", Thread.getAllStackTraces().get(deep).length > 1500);
        end.countDown();
    }

    static Object[] deepest(int n) {
        return new int
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n]
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n]
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n]
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n]
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n]
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n]
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n]
            [n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n][n];
    }
}

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/** Keeps pulling the ground from under compiled code. */
public class Churn {
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();

    static class Broken { static int value = Integer.parseInt("no number"); }

    static long callSite(int count) throws Throwable {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += (int) INVOKER.invokeExact();
        return sum;
    }

    /** The class is never initialized, however often this is compiled. */
    static int neverResolves(int i) {
        int sum = 0;
        for (int j = 0; j < 16; j++) sum += i ^ j;
        try {
            return i % 4 == 0 ? Broken.value : sum;
        } catch (LinkageError error) {
            return 1;
        }
    }

    static long oneLongLoop() {
        long hash = 0;
        for (int i = 0; i < 200_000; i++) hash = hash * 31 + i;
        return hash;
    }

    public static void main(String[] arguments) throws Throwable {
        long sum = oneLongLoop();
        for (int round = 0; round < 40; round++) {
            SITE.setTarget(MethodHandles.constant(int.class, round));
            for (int i = 0; i < 300; i++) sum += callSite(10) + neverResolves(i);
        }
        System.out.println("sum " + sum);
    }
}

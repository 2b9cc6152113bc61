// flags: -Xbatch
import java.lang.invoke.*;

/** Compiled code that folded a call site's target sees each new one, on whichever thread it is set. */
public class Retargeting extends Check {
    static int one() { return 1; }
    static int two() { return 2; }

    /** These are made while the class initializes, so each checks for that until it is first called. */
    static final MethodHandle ONE = find("one"), TWO = find("two");
    static final CallSite MUTABLE = new MutableCallSite(ONE), VOLATILE = new VolatileCallSite(ONE);
    static final MethodHandle CALL_MUTABLE = MUTABLE.dynamicInvoker(), CALL_VOLATILE = VOLATILE.dynamicInvoker();

    static MethodHandle find(String name) {
        try {
            return MethodHandles.lookup().findStatic(Retargeting.class, name, MethodType.methodType(int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int sum() throws Throwable {
        int sum = 0;
        for (int i = 0; i < 30_000; i++) sum += (int) CALL_MUTABLE.invokeExact() + 10 * (int) CALL_VOLATILE.invokeExact();
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        Thread spinner = start(() -> { while ((int) CALL_VOLATILE.invokeExact() == 1) continue; });
        show("at first", sum(), sum());
        for (int round = 0; round < 8; round++) {
            (round % 2 == 0 ? VOLATILE : MUTABLE).setTarget(round % 4 < 2 ? TWO : ONE);
            if (round == 0) spinner.join();
            show("round " + round, sum());
        }
    }
}

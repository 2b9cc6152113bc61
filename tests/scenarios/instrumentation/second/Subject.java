import java.util.function.Supplier;

@Mark(value = "second", numbers = {2, 1 << 20}, kind = Thread.State.BLOCKED)
public class Subject extends Base implements Greeter {
    static int calls;
    long total;

    // The methods come in another order, on other lines, with other constants.
    private String secret() {
        return "new secret " + (total += 1L << 40) + " " + Subject.class.getSimpleName();
    }

    static Supplier<String> supplier() {
        return () -> "new lambda " + calls;
    }

    static String spin(Runnable midway) {
        try {
            throw new IllegalStateException("new spin");
        } catch (IllegalStateException caught) {
            return caught.getMessage();
        }
    }

    static String unchanged() {
        return "line " + new Throwable().getStackTrace()[0].getLineNumber();
    }

    synchronized double locked(double x, long y) {
        return Thread.holdsLock(this) ? x * y : -1;
    }

    public int virtualStep(int x) {
        return super.virtualStep(x) + 20;
    }

    @Mark("new step")
    static int step(int x) {
        calls++;
        return x + 2;
    }

    static int length(int[] array) {
        return array[0];
    }

    class Inner {
        String peek() {
            return secret();
        }
    }
}

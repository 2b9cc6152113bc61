import java.util.function.Supplier;

@Mark(value = "first", numbers = {1})
public class Subject extends Base implements Greeter {
    static int calls;
    long total;

    @Mark("old step")
    static int step(int x) {
        return x + 1;
    }

    public int virtualStep(int x) {
        return x + 10;
    }

    synchronized double locked(double x, long y) {
        return x + y;
    }

    static String unchanged() {
        return "line " + new Throwable().getStackTrace()[0].getLineNumber();
    }

    static String spin(Runnable midway) {
        long sum = 0;
        for (int i = 0; i < 400_000; i++) {
            if (i == 200_000) {
                midway.run();
            }
            sum += step(0);
        }
        return "old spin " + sum + " " + Base.lateName();
    }

    static Supplier<String> supplier() {
        return () -> "old lambda";
    }

    private String secret() {
        return "old secret";
    }

    static int length(int[] array) {
        return array.length;
    }

    class Inner {
        String peek() {
            return secret();
        }
    }
}

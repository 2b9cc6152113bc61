import java.util.function.IntFunction;
import javax.tools.ToolProvider;

/** Runs javac, after some work of its own with lambdas and string concatenation. */
public class Build {
    static class Padding {}

    static int describe(int count, IntFunction<String> label) {
        int hash = 0;
        for (int i = 0; i < count; i++) hash = hash * 31 + label.apply(i).hashCode();
        return hash;
    }

    public static void main(String[] arguments) throws Exception {
        if (Boolean.getBoolean("shift")) {
            // Moves the address of every later class, and the number in every later lambda's name.
            Runnable first = () -> new Padding();
            first.run();
            Class.forName("java.sql.Timestamp");
        }
        IntFunction<String> plain = i -> "item " + i, fraction = i -> i + "/" + (long) arguments.length;
        IntFunction<String> both = i -> plain.apply(i) + ' ' + fraction.apply(i);
        System.out.println(describe(30_000, plain) + describe(30_000, fraction) + describe(30_000, both));
        System.exit(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments));
    }
}

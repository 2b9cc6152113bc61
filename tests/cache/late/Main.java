import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;

/** A resolution that failed goes on failing, though the class turns up and the cache has code that uses it. */
public class Main {
    static int use() {
        return Late.one();
    }

    static int tryToUse() {
        try {
            return use();
        } catch (NoClassDefFoundError e) {
            return 0;
        }
    }

    public static void main(String[] args) throws Exception {
        int sum = tryToUse();
        if (sum == 0) {
            var lookup = MethodHandles.lookup();
            lookup.ensureInitialized(lookup.defineClass(Files.readAllBytes(Path.of(System.getProperty("late")))));
        }
        for (int i = 0; i < 5000; i++) sum += tryToUse();
        System.out.println(sum);
    }
}

class Late {
    static int one() {
        return 1;
    }
}

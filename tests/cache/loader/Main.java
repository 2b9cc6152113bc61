import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;

/** Runs another program's {@code Main} in a loader of its own. */
public class Main {
    public static void main(String[] arguments) throws Exception {
        URL[] path = {Path.of(System.getProperty("program")).toUri().toURL()};
        new URLClassLoader(path, null).loadClass("Main").getMethod("main", String[].class).invoke(null, (Object) arguments);
    }
}

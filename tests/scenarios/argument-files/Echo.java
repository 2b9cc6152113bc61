import java.lang.management.ManagementFactory;
import java.util.List;

/** Prints its arguments, the properties that they name, and the -D options as the VM reports them. */
public class Echo {
    public static void main(String[] args) {
        for (String arg : args) System.out.println("[" + arg + "] " + (arg.isEmpty() ? "" : System.getProperty(arg)));
        List<String> options = ManagementFactory.getRuntimeMXBean().getInputArguments();
        System.out.println(options.stream().filter(option -> !option.startsWith("-X")).toList());
    }
}

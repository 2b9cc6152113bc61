import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;

/** Started in each of the three ways. Its options are replacements such as {@code Class:old:new}. */
public class Agent {
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        start("premain", options, given);
    }

    public static void agentmain(String options, Instrumentation given) {
        start("agentmain", options, given);
    }

    private static void start(String how, String options, Instrumentation given) {
        System.out.println(how + " " + options + " " + given.isRetransformClassesSupported());
        instrumentation = given;
        if (options != null && !options.isEmpty()) {
            String[] parts = options.split(":");
            given.addTransformer(replacing(parts[0], parts[1], parts[2]), false);
        }
    }

    /** Both texts have the same length. */
    static ClassFileTransformer replacing(String target, String from, String to) {
        return new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                return target.equals(name) ? replace(bytes, from, to) : null;
            }
        };
    }

    static byte[] replace(byte[] bytes, String from, String to) {
        return new String(bytes, StandardCharsets.ISO_8859_1).replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
    }
}

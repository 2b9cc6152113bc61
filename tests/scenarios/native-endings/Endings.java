import java.io.InputStream;
import java.lang.invoke.MethodHandles;

public class Endings {
    static class Late {}

    static class Later {}

    static class Brief {}

    static native void callFromDestructor();

    static native void prepareExit();

    static native void startWorker();

    static native void keepMethodOf(Class<?> type);

    static native String keptMethodName();

    /** The second call comes from a thread-local key's destructor. */
    static void called(boolean isLast) {
        Object made = isLast ? new Later() : new Late();
        System.out.println(made.getClass().getName() + " " + StackWalker.getInstance().walk(frames -> frames.count()));
    }

    static void keepBriefMethod() throws Exception {
        try (InputStream in = Endings.class.getResourceAsStream("Endings$Brief.class")) {
            Class<?> brief = MethodHandles.lookup().defineHiddenClass(in.readAllBytes(), true).lookupClass();
            keepMethodOf(brief);
            System.out.println(keptMethodName());
            java.lang.ref.Reference.reachabilityFence(brief);
        }
    }

    public static void main(String[] args) throws Exception {
        callFromDestructor();
        keepBriefMethod();
        for (int i = 0; i < 3; i++) System.gc();
        System.out.println(keptMethodName());
        prepareExit();
        if (args[0].equals("exit")) System.exit(3);
        // After `System.exit`, HotSpot would wait for ever.
        startWorker();
    }
}

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

public class Redefinition {
    static final Instrumentation TOOL = Agent.instrumentation;
    static final MethodHandle STEP;
    static Path built;

    static {
        try {
            STEP = MethodHandles.lookup().findStatic(Subject.class, "step", MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException failure) {
            throw new AssertionError(failure);
        }
    }

    static byte[] file(String version, String name) throws Exception {
        return Files.readAllBytes(built.resolve(version).resolve(name + ".class"));
    }

    static void use(String version) {
        try {
            TOOL.redefineClasses(
                    new ClassDefinition(Subject.class, file(version, "Subject")),
                    new ClassDefinition(Greeter.class, file(version, "Greeter")));
        } catch (Exception failure) {
            throw new AssertionError(failure);
        }
    }

    /** Calls in every way, often enough for all of it to be inlined. */
    static long hot(Subject subject) throws Throwable {
        long sum = 0;
        for (int i = 0; i < 50_000; i++) {
            sum += Subject.step(i) + ((Base) subject).virtualStep(i) + ((Greeter) subject).greet();
            sum += (int) STEP.invokeExact(i) + (long) subject.locked(1.5, 4);
        }
        return sum;
    }

    static void describe(Subject subject, Supplier<String> oldLambda, Method oldMethod) throws Throwable {
        System.out.println(hot(subject) + " " + hot(subject) + " " + oldMethod.invoke(null, 1));
        System.out.println(Subject.unchanged() + ", " + oldLambda.get() + ", " + Subject.supplier().get());
        System.out.println(subject.new Inner().peek());
        Mark mark = Subject.class.getAnnotation(Mark.class);
        System.out.println(mark.value() + Arrays.toString(mark.numbers()) + mark.kind());
        System.out.println(Subject.class.getDeclaredMethod("step", int.class).getAnnotation(Mark.class).value());
        try {
            Subject.length(null);
        } catch (NullPointerException thrown) {
            System.out.println(thrown.getMessage() + " at " + thrown.getStackTrace()[0]);
        }
    }

    static void refuse(Class<?> target, byte[] bytes) {
        try {
            TOOL.redefineClasses(new ClassDefinition(target, bytes));
            System.out.println("accepted");
        } catch (Throwable refused) {
            // A method that is renamed is both.
            String reason = String.valueOf(refused.getMessage()).replaceAll("(add|delete) a", "add or delete a");
            System.out.println(refused.getClass().getName() + (refused instanceof Error ? "" : ": " + reason));
        }
    }

    static void refusals() throws Exception {
        byte[] first = file("first", "Subject");
        refuse(Subject.class, Arrays.copyOf(first, 100));
        refuse(Subject.class, file("first", "Greeter"));
        refuse(Subject.class, Agent.replace(first, "total", "other"));
        refuse(Subject.class, Agent.replace(first, "\0\4Base", "\0\5Words"));
        refuse(Subject.class, Agent.replace(first, "Subject$Inner", "Subject$Other"));
        refuse(Subject.class, Agent.replace(first, "\0\6length", "\0\6extent"));
        // In `step`, iadd becomes fadd.
        refuse(Subject.class, Agent.replace(first, "\u001a\u0004\u0060\u00ac", "\u001a\u0004\u0062\u00ac"));
        refuse(int[].class, first);
        first[7] = 120;
        refuse(Subject.class, first);
    }

    /** Other threads see one version or the other, and the last one in the end. */
    static void race(Subject subject) throws Exception {
        var isOver = new AtomicBoolean();
        var worker = new Thread(() -> {
            while (!isOver.get()) {
                int result = subject.virtualStep(0);
                if (result != 10 && result != 20) {
                    System.out.println("neither version: " + result);
                }
            }
            System.out.println("the worker ends with " + subject.virtualStep(0));
        });
        worker.start();
        for (int round = 0; round < 40; round++) {
            use(round % 2 == 0 ? "first" : "second");
        }
        isOver.set(true);
        worker.join();
    }

    static WeakReference<Class<?>> redefineAndDrop() throws Exception {
        URL[] path = {built.resolve("first").toUri().toURL(), built.toUri().toURL()};
        try (var loader = new URLClassLoader(path, null)) {
            Class<?> twin = loader.loadClass("Subject");
            TOOL.redefineClasses(new ClassDefinition(twin, file("second", "Subject")));
            Object instance = twin.getConstructor().newInstance();
            Method step = twin.getMethod("virtualStep", int.class);
            for (int i = 0; i < 5_000; i++) {
                step.invoke(instance, i);
            }
            System.out.println(step.invoke(instance, 1) + " " + Arrays.asList(TOOL.getInitiatedClasses(loader)).contains(twin));
            return new WeakReference<>(twin);
        }
    }

    static void changeTheLibrary() throws Exception {
        Supplier<String> texts = () -> java.util.Optional.empty() + " " + java.time.Duration.ZERO;
        System.out.println(texts.get());
        var optional = Agent.replacing("java/util/Optional", "Optional.empty", "Optional.EMPTY");
        TOOL.addTransformer(optional, true);
        TOOL.addTransformer(Agent.replacing("java/time/Duration", "PT0S", "none"), true);
        TOOL.retransformClasses(java.util.Optional.class, java.time.Duration.class, Object.class, String.class);
        System.out.println(texts.get());
        TOOL.removeTransformer(optional);
        TOOL.retransformClasses(java.util.Optional.class);
        System.out.println(texts.get());
    }

    public static void main(String[] arguments) throws Throwable {
        built = Path.of(arguments[0]);
        Subject subject = new Subject();
        Supplier<String> lambda = Subject.supplier();
        Method step = Subject.class.getDeclaredMethod("step", int.class);
        describe(subject, lambda, step);
        System.out.println(Subject.spin(() -> use("second")));
        System.out.println(Subject.spin(null));
        describe(subject, lambda, step);
        System.out.println(step.getAnnotation(Mark.class).value());
        use("first");
        describe(subject, lambda, step);
        refusals();
        race(subject);
        WeakReference<Class<?>> dropped = redefineAndDrop();
        // A compilation that is under way keeps its classes.
        for (int attempt = 0; attempt < 100 && dropped.get() != null; attempt++) {
            Thread.sleep(attempt);
            System.gc();
        }
        System.out.println("unloaded: " + (dropped.get() == null));
        changeTheLibrary();
        System.out.println(Class.forName("Appended", false, null).getName());
        System.out.println(TOOL.isModifiableClass(lambda.getClass()) + " " + TOOL.getObjectSize(new long[100]) / 100);
        System.out.println(Arrays.asList(TOOL.getAllLoadedClasses()).containsAll(Arrays.asList(Subject.class, int[].class)));
    }
}

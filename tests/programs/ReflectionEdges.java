import java.lang.annotation.*;
import java.lang.reflect.*;
import java.util.*;

/** What reflection and System.arraycopy say of unusual classes and wrong arguments. */
public class ReflectionEdges extends Check {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.RECORD_COMPONENT, ElementType.PARAMETER, ElementType.METHOD})
    @interface Tag { long number() default 1L << 40; double real() default 0.5; String text() default "\u20ac"; }

    sealed interface Shape permits Dot, Line {}
    record Dot(@Tag(number = 2) List<@Tag String> names, int size) implements Shape {}
    static final class Line implements @Tag(real = 2) Shape {}
    protected abstract static class Partial { Partial() {} abstract void run(); }
    private enum Kind { PLAIN, SPECIAL {} }
    static class Failing { static { if (true) throw new IllegalStateException("no"); } static void run() {} }
    static class Ordered { int z; static long a; Object m; Ordered(int a) {} Ordered() {} Ordered(String a) {} }
    interface Greeter { default String greet() { return "default"; } private String own() { return "own"; } }

    static double widen(long a, double b) { return a + b; }
    static void fail() { throw new AssertionError("inside"); }

    static void copy(Object from, int start, Object to, int at, int count) {
        attempt("arraycopy", () -> { System.arraycopy(from, start, to, at, count); return to; });
    }

    static void arrays() {
        copy("", 0, new int[1], 0, 0);
        copy(new int[1], 0, "", 0, 0);
        copy(new int[1], 0, new long[1], 0, 0);
        copy(new int[1], 0, new Object[1], 0, 0);
        copy(new String[1], 0, new byte[1], 0, 0);
        copy(null, 0, new byte[1], 0, 0);
        for (Object array : new Object[] {new short[] {1, 2, 3}, new String[] {"a", "b", "c"}}) {
            for (int[] r : new int[][] {{-1, 0, 1}, {0, -1, 1}, {0, 0, -1}, {2, 0, 2}, {0, 2, 2}, {4, 0, 0}, {3, 3, 0}, {0, 1, 2}, {Integer.MAX_VALUE, 0, Integer.MAX_VALUE}}) {
                copy(array, r[0], array, r[1], r[2]);
            }
        }
        String[] partly = new String[3];
        copy(new Object[] {"a", 1, "c"}, 0, partly, 0, 3);
        copy(new Integer[] {null, 1}, 0, partly, 1, 2);
        show("copied up to the fault", (Object[]) partly);

        Object[] samples = {new boolean[] {true}, new byte[] {-1}, new char[] {'a'}, new short[] {-2}, new int[] {3}, new long[] {4}, new float[] {5}, new double[] {6}, new String[] {"s"}, "no array"};
        for (Object array : samples) {
            attempt("get", () -> Array.get(array, 0));
            attempt("getShort", () -> Array.getShort(array, 0));
            attempt("getFloat", () -> Array.getFloat(array, 0));
            attempt("past the end", () -> Array.get(array, 1));
            attempt("setChar", () -> { Array.setChar(array, 0, 'b'); return array; });
            attempt("setByte", () -> { Array.setByte(array, 0, (byte) -7); return array; });
            attempt("set", () -> { Array.set(array, 0, 9); return array; });
            attempt("set null", () -> { Array.set(array, 0, null); return array; });
        }
        attempt("of void", () -> Array.newInstance(void.class, 1));
        attempt("negative", () -> Array.newInstance(int.class, -1));
        attempt("inner negative", () -> Array.newInstance(int.class, 0, -2));
        attempt("no dimensions", () -> Array.newInstance(int.class, new int[0]));
        attempt("too many dimensions", () -> Array.newInstance(int[].class, new int[255]));
        attempt("two dimensions", () -> Array.newInstance(String[].class, 2, 1));
    }

    public static void main(String[] args) throws Throwable {
        arrays();
        class Local {}
        Class<?>[] classes = {int.class, void.class, int[][].class, Kind[].class, Kind.class, Kind.SPECIAL.getClass(), Partial.class,
            Shape.class, Dot.class, Tag.class, Local.class, new Object() {}.getClass(), Object.class};
        for (Class<?> type : classes) {
            show(type.getName(), type.getModifiers(), type.getSuperclass(), type.getInterfaces(), type.getDeclaringClass(), type.getEnclosingClass(),
                type.getEnclosingMethod(), type.getSimpleName(), type.getNestHost(), type.getPermittedSubclasses(), type.isRecord(),
                type.getSigners(), type.getModule().getName(), type.desiredAssertionStatus(), type.getDeclaredClasses(), type.getProtectionDomain().getCodeSource() == null);
        }
        show("members", (Object[]) ReflectionEdges.class.getDeclaredClasses());
        show("nest", (Object[]) Dot.class.getNestMembers());
        show("fields in order", (Object[]) Ordered.class.getDeclaredFields());
        for (RecordComponent part : Dot.class.getRecordComponents()) {
            show("component", part, part.getGenericType(), part.getAccessor(), part.getAnnotations().length, part.getAnnotatedType().getAnnotations().length);
        }
        show("parameters", (Object[]) Dot.class.getDeclaredConstructors()[0].getParameters());
        Tag tag = Line.class.getAnnotatedInterfaces()[0].getAnnotation(Tag.class);
        show("type annotation", tag.number(), tag.real(), (int) tag.text().charAt(0));

        for (String name : new String[] {"java/lang/String", "[I", "[Ljava.lang.String;", "[Lno.Such;", "[V", "Ljava.lang.String;", "int", "", "no.Such", "[", "[Ljava.lang.String", "a..b"}) {
            attempt("forName", () -> Class.forName(name));
            attempt("  in the boot loader", () -> Class.forName(name, false, null));
        }

        Method widen = ReflectionEdges.class.getDeclaredMethod("widen", long.class, double.class);
        attempt("widened", () -> widen.invoke(null, 'a', 1.5f));
        attempt("narrowed", () -> widen.invoke(null, 1.0, 1.0));
        attempt("boolean", () -> widen.invoke(null, true, 1.0));
        failure("null for a primitive", () -> widen.invoke(null, null, 1.0));
        attempt("too few", () -> widen.invoke(null, 1));
        attempt("wrong receiver", () -> String.class.getMethod("length").invoke(1));
        attempt("wrong class", () -> String.class.getMethod("concat", String.class).invoke("", 1));
        attempt("Object's method on an array", () -> Object.class.getMethod("getClass").invoke(new int[0]));
        attempt("default method", () -> Greeter.class.getMethod("greet").invoke(new Greeter() {}));
        attempt("private in an interface", () -> Greeter.class.getDeclaredMethod("own").invoke(new Greeter() {}));
        failure("no receiver", () -> String.class.getMethod("length").invoke(null));
        failure("callee throws", () -> ReflectionEdges.class.getDeclaredMethod("fail").invoke(null));
        failure("initializer throws", () -> Failing.class.getDeclaredMethod("run").invoke(null));
        failure("abstract", () -> Partial.class.getDeclaredConstructor().newInstance());
        failure("signature-polymorphic", () -> java.lang.invoke.MethodHandle.class.getMethod("invoke", Object[].class)
            .invoke(java.lang.invoke.MethodHandles.zero(int.class), (Object) new Object[0]));
    }
}

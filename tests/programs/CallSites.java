import java.io.*;
import java.lang.invoke.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.function.*;

/** Lambdas, concatenation and record methods behave alike whether rjit or the class library links them. */
public class CallSites extends Check {
    interface Marker {}
    interface Wide { double of(byte b, char c, int i, long l, float f); }
    interface Source<T> { T get(); }
    interface Text { String get(); }
    interface Both extends Source<String>, Text {}
    interface Noisy { int ORDER = note("Noisy"); void run(); default void twice() {} }
    interface Secretive { private int secret() { return 7; } default IntSupplier reveal() { return () -> secret(); } }
    interface Saved extends Serializable { Object apply(int a); }

    static class Base { protected String kind() { return "base"; } public String toString() { return "a Base"; } }
    static class Derived extends Base {
        private final int own = 3;
        protected String kind() { return "derived"; }
        Supplier<String> above() { return super::kind; }
        IntSupplier own() { return () -> own; }
        Callable2 copy() { return this::clone; }
    }
    interface Callable2 { Object call() throws Exception; }

    record Empty() {}
    record All(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text, int[] array) {}
    record Pair<A, B>(A first, B second) {}
    record Loud(String name) {
        public boolean equals(Object other) { note("equals " + name); return true; }
        public int hashCode() { return note("hash " + name); }
        public String toString() { note("text " + name); return name.equals("null") ? null : name; }
    }

    static int note(String what) { System.out.println("  " + what); return 1; }
    static double sum(short b, int c, long i, float l, double f) { return b + c + i + l + f; }
    static <T> T same(T value) { return value; }
    static long twice(long value) { return 2 * value; }
    static int count(Object... values) { return values.length; }
    static Runnable constant() { return () -> {}; }

    @SuppressWarnings("unchecked")
    static <T> T copied(T value) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        new ObjectOutputStream(bytes).writeObject(value);
        return (T) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    static void describe(String label, Object lambda) throws Exception {
        Class<?> type = lambda.getClass();
        show(label, type.isHidden(), type.isSynthetic(), type.getModifiers(), type.getNestHost(), type.getInterfaces(),
            type.getName().replaceAll("[$\\d]*/.*", ""), type.getProtectionDomain() == CallSites.class.getProtectionDomain());
        TreeSet<String> members = new TreeSet<>();
        for (Member[] group : new Member[][] {type.getDeclaredFields(), type.getDeclaredMethods(), type.getDeclaredConstructors()}) {
            for (Member member : group) members.add(member.toString().replace(type.getName(), "L"));
        }
        show("  members", members);
        if (lambda instanceof Serializable) {
            Method replace = type.getDeclaredMethod("writeReplace");
            replace.setAccessible(true);
            show("  form", replace.invoke(lambda));
        }
    }

    @SuppressWarnings({"unchecked", "rawtypes"})
    static void lambdas(long big, double real, String word) throws Throwable {
        show("widening", ((Wide) CallSites::sum).of((byte) -1, 'a', 1 << 30, 1L << 40, 0.5f));
        show("unboxing", ((Function<Integer, Long>) CallSites::twice).apply(21), ((ToDoubleFunction<Character>) CallSites::twice).applyAsDouble('a'));
        show("boxing", ((IntFunction<String>) Objects::toString).apply(4), ((IntUnaryOperator) CallSites::same).applyAsInt(5));
        show("generic results", ((Predicate<Boolean>) CallSites::same).test(true), ((ToLongFunction<Integer>) CallSites::same).applyAsLong(6));
        show("constructors", ((Supplier<Base>) Base::new).get(), ((IntFunction<int[]>) int[]::new).apply(2));
        show("varargs", ((ToIntBiFunction<String, String>) CallSites::count).applyAsInt("a", "b"));
        show("receivers", ((Function<Base, String>) Base::kind).apply(new Derived()), new Derived().above().get(), new Derived().own().getAsInt());
        show("interfaces", ((Function<List<?>, String>) List::toString).apply(List.of(1)), new Secretive() {}.reveal().getAsInt(),
            ((Supplier<Comparator<String>>) Comparator::reverseOrder).get().compare("a", "b"));
        show("captures", ((Supplier<String>) () -> big + word + real).get());
        show("arrays", ((UnaryOperator<int[]>) int[]::clone).apply(new int[] {1, 2}));
        show("caller", ((Supplier<MethodHandles.Lookup>) MethodHandles::lookup).get().lookupClass().getNestHost());
        ((LongConsumer) CallSites::twice).accept(1);
        attempt("protected elsewhere", () -> new Derived().copy().call());
        attempt("wrong argument", () -> ((Function) (Function<String, Integer>) String::length).apply(1));
        attempt("null receiver", () -> ((Function<String, Integer>) String::length).apply(null));
        attempt("null box", () -> ((Function<Integer, Long>) CallSites::twice).apply(null));
        show("one instance", constant() == constant());
        Noisy noisy = () -> note("ran");
        noisy.run();
        Both both = () -> word;
        show("bridges", ((Source<String>) both).get(), ((Text) both).get());
        describe("plain", constant());
        describe("capturing", (Supplier<String>) () -> big + word + real);
        describe("bridged", both);
        describe("marked", (Runnable & Marker) () -> {});
        Saved saved = a -> a + word + big;
        describe("serializable", saved);
        describe("by intersection", (Function<List<?>, Integer> & Serializable) List::size);
        describe("inherited", (Function<Derived, String> & Serializable) Derived::toString);
        describe("constructing", (Supplier<Base> & Serializable) Base::new);
        show("read back", copied(saved).apply(1), copied(Comparator.comparing((Function<String, Integer> & Serializable) String::length)).compare("aa", "b"));
        try {
            ((Runnable) () -> { throw new Error(); }).run();
        } catch (Error e) {
            show("trace", (Object[]) e.getStackTrace());
        }
    }

    static void concatenation(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text, Object object) {
        show("all", "" + z + b + c + s + i + j + f + d + text + object);
        show("with texts", "<" + z + "|" + b + "\u00e9" + c + "\0" + s + ", " + j + d + ">");
        show("wide texts", ("\u20ac" + i).chars().sum(), (i + "\u20ac").chars().sum(), (text + "\ud83d" + c).chars().sum());
        show("tags in texts", (i + "\1" + j + "\2").chars().sum());
        show("always new", "" + text == text, text + "" == text);
    }

    public static void main(String[] args) throws Throwable {
        lambdas(1L << 33, 2.5, "word");
        concatenation(true, (byte) -128, 'x', (short) -3, Integer.MIN_VALUE, Long.MIN_VALUE, 1e10f, -0.0, "text", List.of(1));
        concatenation(false, (byte) 0, '\u0394', (short) 0, 0, 0, Float.NaN, 1e-300, null, null);
        show("order", "" + new Loud("a") + new Loud("null") + new Loud("c"));

        int[] array = null;
        All all = new All(true, (byte) -1, 'c', (short) -2, 3, 1L << 35, Float.NaN, -0.0, "t", array);
        show("records", all, all.hashCode(), new Empty(), new Empty().hashCode(), new Empty().equals(new Empty()));
        show("equality", all.equals(all), all.equals(null), all.equals("t"),
            all.equals(new All(true, (byte) -1, 'c', (short) -2, 3, 1L << 35, Float.NaN, -0.0, "t", null)),
            all.equals(new All(true, (byte) -1, 'c', (short) -2, 3, 1L << 35, Float.NaN, 0.0, "t", null)),
            all.equals(new All(true, (byte) -1, 'c', (short) -2, 3, 1L << 36, Float.NaN, -0.0, "t", null)),
            all.equals(new All(false, (byte) -1, 'c', (short) -2, 3, 1L << 35, Float.NaN, -0.0, "t", null)));
        Pair<Loud, Loud> pair = new Pair<>(new Loud("a"), new Loud("null"));
        show("component order", pair.equals(new Pair<>(new Loud("c"), new Loud("d"))), pair.hashCode(), pair.toString());
        record Local(int x) {}
        show("local", new Local(1));
    }
}

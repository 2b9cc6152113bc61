import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.*;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodHandles.Lookup.ClassOption;
import java.util.*;
import java.util.function.Supplier;

/** Method handles resolve, select and fail as under java, and lookups define classes. */
public class Lookups extends Check {
    interface Named { default String name() { return "default"; } String required(); static String make() { return "static"; } }
    abstract static class Base implements Named { static int counter = 5; final long fixed = 6; String text = "t"; String own() { return "base"; } abstract String missing(); }
    static class Derived extends Base {
        public String required() { return "required"; }
        public String name() { return "derived"; }
        String own() { return "derived"; }
        String missing() { return "found"; }
        static Lookup lookup() { return MethodHandles.lookup(); }
    }

    static void reveal(String label, Body find, Object... arguments) {
        attempt(label, () -> {
            MethodHandle handle = (MethodHandle) find.run();
            MethodHandleInfo info = Derived.lookup().revealDirect(handle);
            return info + " " + info.isVarArgs() + " = " + handle.invokeWithArguments(arguments);
        });
    }

    static void refuse(String label, Action find) {
        try {
            find.run();
            show(label, "found");
        } catch (Throwable t) {
            show(label, t.toString().replaceAll("@\\p{XDigit}+", ""), t.getCause() == null ? null : t.getCause().getClass());
        }
    }

    public static void main(String[] args) throws Throwable {
        Lookup lookup = Derived.lookup();
        MethodType text = methodType(String.class);
        Derived derived = new Derived();
        reveal("virtual", () -> lookup.findVirtual(Base.class, "own", text), derived);
        reveal("interface", () -> lookup.findVirtual(Named.class, "name", text), derived);
        reveal("default through a class", () -> lookup.findVirtual(Base.class, "name", text), derived);
        reveal("abstract through a class", () -> lookup.findVirtual(Base.class, "required", text), derived);
        reveal("Object's through an interface", () -> lookup.findVirtual(Named.class, "equals", methodType(boolean.class, Object.class)), derived, derived);
        reveal("final", () -> lookup.findVirtual(Base.class, "getClass", methodType(Class.class)), derived);
        reveal("special", () -> lookup.findSpecial(Base.class, "own", text, Derived.class), derived);
        reveal("special default", () -> lookup.findSpecial(Base.class, "name", text, Derived.class), derived);
        reveal("static in an interface", () -> lookup.findStatic(Named.class, "make", text));
        reveal("constructor", () -> lookup.findConstructor(ArrayList.class, methodType(void.class)));
        reveal("inherited static field", () -> lookup.findStaticGetter(Derived.class, "counter", int.class));
        reveal("setter", () -> lookup.findSetter(Derived.class, "text", String.class), derived, "u");
        reveal("unreflected", () -> lookup.unreflect(Named.class.getMethod("required")), derived);
        reveal("unreflected field", () -> lookup.unreflectGetter(Base.class.getDeclaredField("text")), derived);
        attempt("an array's clone", () -> lookup.findVirtual(int[].class, "clone", methodType(Object.class)).invoke(new int[] {1}));
        failure("null receiver", () -> lookup.findVirtual(Named.class, "name", text).invoke((Named) null));

        refuse("no method", () -> lookup.findVirtual(Base.class, "absent", text));
        refuse("no field", () -> lookup.findGetter(Base.class, "text", int.class));
        refuse("static as virtual", () -> lookup.findVirtual(Derived.class, "lookup", methodType(Lookup.class)));
        refuse("virtual as static", () -> lookup.findStatic(Derived.class, "own", text));
        refuse("static field as instance", () -> lookup.findGetter(Base.class, "counter", int.class));
        refuse("final field", () -> lookup.findSetter(Base.class, "fixed", long.class));
        refuse("private field", () -> lookup.findGetter(String.class, "hash", int.class));
        refuse("private method", () -> lookup.findVirtual(ArrayList.class, "grow", methodType(Object[].class)));
        refuse("special abstract", () -> lookup.findSpecial(Base.class, "missing", text, Derived.class));
        refuse("inherited constructor", () -> lookup.findConstructor(Integer.class, methodType(void.class)));
        refuse("abstract class", () -> lookup.findConstructor(Base.class, methodType(void.class)).invoke());

        MutableCallSite site = new MutableCallSite(MethodHandles.constant(int.class, 0));
        MethodHandle invoker = site.dynamicInvoker();
        long sum = 0;
        for (int i = 0; i < 50_000; i++) {
            if (i % 10_000 == 0) site.setTarget(MethodHandles.constant(int.class, i));
            sum += (int) invoker.invokeExact();
        }
        show("call site", sum);

        start(() -> failure("far too many dimensions", () -> Class.forName("[".repeat(60_000) + "I"))).join();
        MethodHandle collector = MethodHandles.identity(long[].class).asCollector(long[].class, 126);
        long n = 1;
        failure("256 slots of arguments", () -> collector.invoke(
            n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n,
            n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n,
            n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n,
            n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, 0));

        byte[] bytes = OwnCopyLoader.bytesOf("LookupsGuest");
        Class<?> hidden = MethodHandles.lookup().defineHiddenClassWithClassData(bytes, "data", true, ClassOption.NESTMATE).lookupClass();
        show("hidden", hidden.isHidden(), hidden.getNestHost(), hidden.getName().replaceAll("0x\\p{XDigit}+", ""), hidden.getCanonicalName(),
            hidden.arrayType().getName().replaceAll("0x\\p{XDigit}+", ""), ((Supplier<?>) hidden.getDeclaredConstructor().newInstance()).get());
        failure("hidden by name", () -> Class.forName(hidden.getName()));
        var latin1 = java.nio.charset.StandardCharsets.ISO_8859_1;
        byte[] misnamed = new String(bytes, latin1).replace("getMethodName", "get;ethodName").getBytes(latin1);
        failure("an illegal name on the class path", () -> MethodHandles.lookup().defineClass(misnamed));
        show("defined", MethodHandles.lookup().defineClass(bytes) == Class.forName("LookupsGuest"));
        failure("defined twice", () -> MethodHandles.lookup().defineClass(bytes));
    }
}

class LookupsGuest implements Supplier<Object> {
    public Object get() {
        try {
            return MethodHandles.classData(MethodHandles.lookup(), "_", String.class) + " from " + new Throwable().getStackTrace()[0].getMethodName();
        } catch (IllegalAccessException e) {
            return e;
        }
    }
}

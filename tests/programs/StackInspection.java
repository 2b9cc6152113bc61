import java.lang.StackWalker.Option;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.*;
import java.util.*;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** StackWalker, caller-sensitive methods and the security manager all see the same frames as under java. */
@SuppressWarnings("removal")
public class StackInspection extends Check {
    static final StackWalker WALKER = StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE);

    static class Helper {
        static Class<?> caller() { return WALKER.getCallerClass(); }
    }

    static class Context extends SecurityManager {
        Class<?>[] classes() { return getClassContext(); }
    }

    static <T> T below(int depth, Supplier<T> body) { return depth == 0 ? body.get() : below(depth - 1, body); }

    static List<String> frames() { return WALKER.walk(frames -> frames.map(Object::toString).toList()); }

    static boolean allowed(Permission permission) {
        try {
            AccessController.checkPermission(permission);
            return true;
        } catch (AccessControlException e) {
            return false;
        }
    }

    public static void main(String[] args) throws Throwable {
        show("frames", below(1, StackInspection::frames));
        attempt("many batches", () -> below(700, () -> WALKER.walk(Stream::count)));
        attempt("a walk inside a walk", () -> below(40, () -> WALKER.walk(outer -> outer.map(frame -> frames().size() > 40 ? frame.getMethodName() : "").filter("below"::equals).count())));
        attempt("details", () -> WALKER.walk(frames -> frames.map(f -> List.of(f.getDeclaringClass(), f.getMethodType(), f.getDescriptor(), f.getByteCodeIndex(), f.getLineNumber(), f.isNativeMethod())).toList()));
        show("through reflection", StackInspection.class.getDeclaredMethod("frames").invoke(null));
        attempt("reflection shown", () -> StackWalker.getInstance(Option.SHOW_REFLECT_FRAMES).walk(Stream::count));
        attempt("hidden shown", () -> below(0, () -> StackWalker.getInstance(Option.SHOW_HIDDEN_FRAMES).walk(Stream::count)));
        attempt("after the walk", () -> WALKER.walk(frames -> frames).count());
        attempt("no caller", () -> Helper.caller());
        show("caller by reflection", Helper.class.getDeclaredMethod("caller").invoke(null));
        show("caller by handle", MethodHandles.lookup().findStatic(Helper.class, "caller", MethodType.methodType(Class.class)).invoke());
        show("lookup by reflection", ((MethodHandles.Lookup) MethodHandles.class.getMethod("lookup").invoke(null)).lookupClass());
        show("class context", (Object[]) new Context().classes());

        // Later releases need a flag for a security manager, or have none.
        if (Runtime.version().feature() > 17) return;
        Permission granted = new RuntimePermission("granted"), other = new RuntimePermission("other");
        Policy.setPolicy(new Policy() {
            public boolean implies(ProtectionDomain domain, Permission permission) {
                return permission.equals(granted) || permission.getName().equals("createAccessControlContext");
            }
        });
        AccessControlContext nothing = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, new Permissions())});
        System.setSecurityManager(new SecurityManager());
        int refused = 0;
        for (int i = 0; i < 20_000; i++) {
            if (!AccessController.doPrivileged((PrivilegedAction<Boolean>) () -> allowed(granted), i % 1000 == 0 ? nothing : null)) refused++;
        }
        show("checks", allowed(granted), allowed(other), refused);
        PrivilegedAction<Boolean> regained = () -> AccessController.doPrivileged((PrivilegedAction<Boolean>) () -> allowed(granted));
        show("privileged again", AccessController.doPrivileged(regained, nothing));
        AccessController.doPrivileged((PrivilegedAction<Thread>) () -> start(() -> show("inherited", allowed(granted))), nothing).join();
        attempt("a property", () -> System.getProperty("user.home"));
        attempt("a restricted package", () -> Class.forName("sun.misc.Unsafe"));
        attempt("the library's own privileges", () -> String.format("%s", TimeZone.getTimeZone("Europe/Paris").getID()));
    }
}

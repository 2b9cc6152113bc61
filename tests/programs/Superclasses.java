import java.util.*;

/** Hot code asks for the superclass of every kind of class, both constant and not. */
public class Superclasses extends Check {
    enum Mood { PLAIN, BODIED {} }

    static final Class<?>[] KINDS = {
        Object.class, String.class, ArrayList.class, Runnable.class, int.class, void.class, int[].class, String[][].class,
        Mood.BODIED.getClass(), Override.class,
    };

    static int depth(Class<?> type) {
        int depth = 0;
        for (; type != null; type = type.getSuperclass()) depth = depth * 31 + type.getName().length();
        return depth;
    }

    static int constants() {
        return (Runnable.class.getSuperclass() == null ? 1 : 0) + (int.class.getSuperclass() == null ? 2 : 0)
                + (String[].class.getSuperclass() == Object.class ? 4 : 0) + (Stack.class.getSuperclass() == Vector.class ? 8 : 0);
    }

    public static void main(String[] args) {
        long hash = 0;
        for (int i = 0; i < 100_000; i++) {
            hash = hash * 31 + depth(KINDS[i % KINDS.length]) + constants() + depth(Mood.values()[i & 1].getDeclaringClass());
        }
        show("hash", hash);
    }
}

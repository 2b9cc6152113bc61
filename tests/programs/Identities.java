// flags: -Xbatch

/** An object that the compiler removes on some paths is still one object, with the fields that its constructor gave it. */
public class Identities extends Check {
    static final Object[] SEEN = new Object[64];
    static Object sink;

    static boolean hasOneToken(int[] flags) {
        Object token = new Object();
        for (int i = 0; i < flags.length; i++) if (flags[i] == 1) SEEN[i] = token;
        return SEEN[3] == SEEN[40] && SEEN[3] == token;
    }

    static final class Pair {
        final int first, second;

        Pair(int first) {
            this.first = first;
            second = 0;
        }

        Pair(int first, boolean copiesItself) {
            Pair source = copiesItself ? this : new Pair(7);
            this.first = first;
            second = source.first;
        }
    }

    static boolean isCleared(Runnable between) {
        var weak = new java.lang.ref.WeakReference<>(new Object());
        between.run();
        return weak.get() == null;
    }

    public static void main(String[] args) {
        int[] flags = new int[SEEN.length];
        flags[3] = flags[40] = 1;
        int tokens = 0, seconds = 0;
        for (int i = 0; i < 20_000; i++) tokens += hasOneToken(flags) ? 1 : 0;
        for (int i = 0; i < 20_000; i++) seconds += ((Pair) (sink = new Pair(5, i % 4 == 0))).second;
        Runnable[] idlers = {() -> {}, () -> sink = null, () -> sink = flags, Thread::onSpinWait};
        for (int i = 0; i < 20_000; i++) isCleared(idlers[i % idlers.length]);
        show("a weak reference that does not escape", isCleared(System::gc));
        show("a token without fields", tokens);
        show("an object under construction", seconds);
    }
}

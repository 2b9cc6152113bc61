// flags: -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,java.util.concurrent.CopyOnWriteArrayList::resetLock
import java.util.concurrent.CopyOnWriteArrayList;

/** Reads that the compiler must not move above the test that makes them safe, or keep past a call that changes them. */
public class GuardedReads extends Check {
    abstract static class Base { abstract int size(); }
    abstract static class Holder extends Base {
        int[] data = new int[3];
        @Override int size() { return data.length; }
    }
    static class First extends Holder {}
    static class Second extends Holder {}
    static class Stranger extends Base {
        int count = 1000;
        @Override int size() { return 7; }
    }

    /** Two classes inherit the method, so the bet is on the method and not on a class. */
    static int sizes(Base base, int[] flags) {
        int sum = 0;
        for (int flag : flags) if (flag > 0) sum += base.size();
        return sum;
    }

    static class Link { Link next; int value = 1; }
    static class Chain { Link first = new Link(); { first.next = new Link(); } }
    static class Bits { int bits = 0x7ffffff1; }

    /** The second read of the element owes its class to the test of the array. */
    static int chains(Object[] array, int count) {
        int sum = array[0] == null ? 1 : 0;
        for (int i = 0; i < count; i++) sum += array instanceof Chain[] ? ((Chain[]) array)[0].first.next.value : i;
        return sum;
    }

    /** The same, by way of a copy that is never allocated. */
    static int copiedChains(Object[] array, int count) {
        if (array[0] == null) return -1;
        int sum = 0;
        for (int i = 0; i < count; i++) {
            if (array instanceof Chain[]) {
                Chain[] copy = new Chain[1];
                System.arraycopy(array, 0, copy, 0, 1);
                sum += copy[0].first.next.value;
            } else {
                sum += i;
            }
        }
        return sum;
    }

    /** That `one` is not null follows from the test of `other`. */
    static int twins(Link one, Link other, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            if (other == null) sum += i * i;
            else if (one != other) throw new IllegalStateException();
            else sum += one.value;
        }
        return sum;
    }

    @SuppressWarnings("unchecked")
    static Object emptiedCopy(CopyOnWriteArrayList<String> list) {
        var copy = (CopyOnWriteArrayList<String>) list.clone();
        copy.clear();
        return copy;
    }

    public static void main(String[] args) throws Exception {
        Base stranger = new Stranger();
        Base[] holders = {new First(), new Second()};
        int[] flags = new int[20];
        for (int i = 0; i < flags.length; i += 2) flags[i] = 1;
        long sum = 0;
        for (int i = 0; i < 30_000; i++) sum += sizes(holders[i & 1], flags);
        show("another override", sum, sizes(stranger, flags));

        Object[] plain = {new Chain()}, chains = new Chain[] {new Chain()};
        for (int i = 0; i < 20_000; i++) sum += chains(i % 4 == 0 ? plain : chains, 20);
        show("another element", sum, chains(new Object[] {new Bits()}, 20));

        for (int i = 0; i < 20_000; i++) sum += copiedChains(i % 4 == 0 ? plain : chains, 20);
        show("another element, copied", sum, copiedChains(new Object[] {new Bits()}, 20));

        Link link = new Link();
        for (int i = 0; i < 20_000; i++) sum += i % 4 == 0 ? twins(link, null, 20) : twins(link, link, 20);
        show("both null", sum, twins(null, null, 20));

        var list = new CopyOnWriteArrayList<>(new String[] {"a"});
        for (int i = 0; i < 20_000; i++) emptiedCopy(list);
        list.replaceAll(element -> {
            Thread other = start(() -> emptiedCopy(list));
            attempt("a copy has a lock of its own", () -> { other.join(20_000); return other.getState(); });
            return element;
        });
    }
}

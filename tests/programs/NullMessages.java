import java.util.List;
import java.util.function.Supplier;

/** What a NullPointerException says about the action that failed and the expression that was null. */
public class NullMessages extends Check {
    static NullMessages none;
    static int[] order = {0, 1};
    NullMessages next;
    long wide;
    Object[][] grid = new Object[2][2];

    static String nothing(StringBuilder a, Object[] b, List<String> c, long d) { return null; }

    int ofParameters(long first, String second, String third, boolean replace) {
        if (replace) second = third;
        return replace ? second.length() : third.length();
    }

    static int inHandler(String text) {
        try {
            throw new IllegalStateException();
        } catch (IllegalStateException e) {
            return text.length();
        }
    }

    /** The message is the same once the code is hot. */
    static void explain(Body body) {
        String last = "";
        for (int i = 0; i < 400; i++) {
            try {
                body.run();
            } catch (Throwable thrown) {
                if (!last.equals(last = thrown.toString())) System.out.println(last);
            }
        }
    }

    public static void main(String[] args) {
        NullMessages it = new NullMessages(), ring = new NullMessages();
        ring.next = ring;
        explain(() -> none.wide);
        explain(() -> none.wide = 1);
        explain(() -> it.next.next);
        explain(() -> ring.next.next.next.next.next.next.grid[0][1].toString());
        explain(() -> it.grid[order[1]][args.length].hashCode());
        explain(() -> it.grid[1][args.length + 1].equals(it));
        explain(() -> ((String) it.grid[0][0]).concat("x"));
        explain(() -> nothing(null, null, null, 0).trim());
        explain(() -> new Object[] {null}[0].toString());
        explain(() -> it.grid["".length()][0].toString());
        explain(() -> (args.length > 0 ? it.next : none).wide);
        explain(() -> ((boolean[]) null)[0]);
        explain(() -> { double[] local = null; return local[0] = 1; });
        explain(() -> { char[] local = null; return local.length; });
        explain(() -> { synchronized (none) { return 0; } });
        explain(() -> { throw (Error) null; });
        explain(() -> { Supplier<Integer> empty = () -> null; return empty.get() + 1; });
        explain(() -> it.ofParameters(0, "", null, true));
        explain(() -> it.ofParameters(0, "", null, false));
        explain(() -> inHandler(null));
        explain(() -> { throw new NullPointerException(); });
        explain(() -> NullPointerException.class.getConstructor().newInstance().getMessage().length());
        explain(() -> { System.arraycopy(null, 0, args, 0, 0); return 0; });
    }
}

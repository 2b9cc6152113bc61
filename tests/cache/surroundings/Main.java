import java.time.ZoneId;
import java.util.Locale;
import java.util.Random;

/** Hot code that reads constants which come from outside the program. */
public class Main {
    static final int VARIABLE = System.getenv("RJIT_TEST_VARIABLE").hashCode();
    static final String LANGUAGE = Locale.getDefault().getLanguage();
    static final ZoneId ZONE = ZoneId.systemDefault();
    static final int DRAWN = new Random().nextInt();

    static { System.out.println("initialized"); }

    static int given(int sum) {
        for (int i = 0; i < 100; i++) sum += VARIABLE + LANGUAGE.charAt(0) + ZONE.getId().length();
        return sum;
    }

    static int drawn(int sum) { for (int i = 0; i < 100; i++) sum += DRAWN; return sum; }
    static int unrelated(int sum) { for (int i = 0; i < 100; i++) sum += Integer.bitCount(i) + i % 7; return sum; }

    public static void main(String[] arguments) throws Exception {
        int expected = 100 * Main.class.getDeclaredField("DRAWN").getInt(null), sum = 0, wrong = 0;
        for (int i = 0; i < 200; i++) {
            sum += given(i) + unrelated(i);
            if (drawn(0) != expected) wrong++;
        }
        System.out.println(sum + " " + wrong);
        System.err.println("drawn " + DRAWN);
    }
}

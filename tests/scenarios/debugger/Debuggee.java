import java.util.ArrayList;
import java.util.List;

/** The debuggers find their lines by the comments. Each part first runs until it is compiled. */
public class Debuggee {
    static final int HOT = 200_000;
    static final Object LOCK = new Object();
    static volatile boolean isSpinning;
    static volatile boolean mayStop;
    static int counter;
    long balance;

    static void stage(String name) {
        counter += 0; // stage
    }

    static int square(int x) {
        int product = x * x; // square
        return product;
    }

    static long mix(int n, boolean pauses) {
        String label = "unused";
        int[] pair = {n, square(n)}; // mix
        double half = n / 2.0;
        if (pauses) {
            stage("in mix");
        }
        return pair[1] + (long) half + n;
    }

    static int parse(String text) {
        try {
            return digit(text.charAt(0));
        } catch (IllegalArgumentException | StringIndexOutOfBoundsException thrown) {
            return -1;
        }
    }

    static int digit(char c) {
        if (c > '9') { // digit
            throw new IllegalArgumentException("no digit");
        }
        return 100 / (c - '0');
    }

    /** Each catch leaves the compiled loop, until the VM gives the loop up. */
    static int catchOften() {
        int caught = 0;
        for (int i = 0; i < HOT / 2; i++) {
            try {
                digit(i % 16 == 0 ? 'x' : '1');
            } catch (IllegalArgumentException expected) {
                caught++;
            }
        }
        return caught;
    }

    void deposit(long amount) {
        balance += amount;
    }

    static String describe(List<String> words, double scale) {
        System.gc();
        return words + " x " + scale;
    }

    static synchronized String repeated(String word, long times) {
        counter++;
        return word + times; // repeated
    }

    static void spin() {
        long rounds = 0;
        String note = "untouched";
        synchronized (LOCK) {
            while (!mayStop) {
                isSpinning = ++rounds > 20 * HOT;
            }
        }
        System.out.println("the spinner's note is " + note);
    }

    static void threads() throws Exception {
        Thread spinner = new Thread(Debuggee::spin, "spinner");
        spinner.start();
        while (!isSpinning) {
            Thread.sleep(1);
        }
        Thread blocked = new Thread(() -> {
            synchronized (LOCK) {
                counter++;
            }
        }, "blocked");
        blocked.start();
        while (blocked.getState() != Thread.State.BLOCKED) {
            Thread.sleep(1);
        }
        stage("threads");
        spinner.join();
        blocked.join();
    }

    static void parkBetweenLines() {
        int before = 1; // virtual
        java.util.concurrent.locks.LockSupport.parkNanos(5_000_000);
        System.out.println("a virtual thread has " + before);
    }

    static void virtualThread() throws Exception {
        if (Runtime.version().feature() >= 21) {
            Runnable task = Debuggee::parkBetweenLines;
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Debuggee account = new Debuggee();
        List<String> words = new ArrayList<>(List.of("one", "two"));
        long sum = 0;
        for (int i = 0; i < HOT; i++) {
            sum += mix(i % 100, false) + parse(i % 1000 == 0 ? "x" : "5") + Swapped.answer();
            account.deposit(1);
        }
        System.out.println("caught " + catchOften());
        stage("warm");
        System.out.println("mix gives " + mix(7, false));
        System.out.println("mix gives " + mix(8, true));
        if (arguments.length == 0) {
            return;
        }
        stage("exceptions");
        System.out.println("parsed " + parse("x") + " " + parse(""));
        stage("fields");
        account.deposit(5);
        stage("methods");
        System.out.println("parsed " + parse("4"));
        stage("frames");
        System.out.println(repeated("again", 2) + " " + counter + " " + square(3));
        stage("stop");
        System.out.println("parsed " + parse("5"));
        Thread.interrupted();
        System.out.println("the answer is " + Swapped.answer() + " " + Swapped.running());
        threads();
        virtualThread();
        stage("uncaught");
        parse("0");
    }
}

public class Swapped {
    static int answer() {
        return 42;
    }

    static String running() {
        Debuggee.stage("running");
        return "new, then " + answer();
    }
}

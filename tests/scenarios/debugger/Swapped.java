public class Swapped {
    static int answer() {
        return 41;
    }

    static String running() {
        Debuggee.stage("running");
        return "old, then " + answer();
    }
}

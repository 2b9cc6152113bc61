public class Base {
    public int virtualStep(int x) {
        return x;
    }

    static String lateName() {
        return "resolved late";
    }
}

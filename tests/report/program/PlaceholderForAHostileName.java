public class PlaceholderForAHostileName implements Runnable {
    Object kept;

    @Override public void run() {
        for (int i = 0; i < 10_000; i++) kept = new long[i & 3];
    }
}

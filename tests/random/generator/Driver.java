/** Runs the generated programs whose seeds are in a range. */
public class Driver {
    public static void main(String[] args) throws ReflectiveOperationException {
        for (int seed = Integer.parseInt(args[0]); seed < Integer.parseInt(args[1]); seed++) {
            ((Runnable) Class.forName("P" + seed).getConstructor().newInstance()).run();
        }
    }
}

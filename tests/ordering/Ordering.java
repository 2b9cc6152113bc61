/** One hot method for each kind of access that must be ordered. */
public class Ordering {
    record Box(int value) {}

    volatile int flag;
    int count;
    Box box;

    void writeVolatile() { flag = 1; }

    int readVolatile() { return flag; }

    void publish(int value) { box = new Box(value); }

    synchronized void lock() { count++; }

    void plain() { count++; }

    public static void main(String[] args) {
        Ordering it = new Ordering();
        for (int i = 0; i < 20_000; i++) {
            it.writeVolatile();
            it.publish(it.readVolatile());
            it.lock();
            it.plain();
        }
        System.out.println(System.getProperty("os.arch"));
    }
}

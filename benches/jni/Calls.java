import java.util.function.IntConsumer;

/** Prints the nanoseconds that each kind of JNI call takes. The argument is the path of calls.c, compiled. */
public class Calls {
    int field = 1;

    static native int empty(int x);
    static native double mixed(long a, double b, Object c, int d, float e, Object f, long g, int h);
    static native int wide(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l);
    native void readField(int count);
    native void callBack(int count);
    static native void copyRegion(byte[] array, int count);
    static native void pinArray(byte[] array, int count);
    static native void makeString(int count);
    static native void readString(String text, int count);

    int target(int x) { return x + field; }

    static void time(String name, IntConsumer repeat) {
        int count = 20_000;
        long best = Long.MAX_VALUE;
        for (int round = 0; round < 500; round++) {
            long start = System.nanoTime();
            repeat.accept(count);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.printf("%-28s %6.1f%n", name, (double) best / count);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        Calls calls = new Calls();
        byte[] array = new byte[64];
        time("native method, 1 argument", count -> { for (int i = 0; i < count; i++) empty(i); });
        time("native method, 8 arguments", count -> { for (int i = 0; i < count; i++) mixed(i, 2, calls, 4, 5, null, 7, 8); });
        time("native method, 12 integers", count -> { for (int i = 0; i < count; i++) wide(i, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12); });
        time("GetIntField", calls::readField);
        time("CallIntMethod", calls::callBack);
        time("GetByteArrayRegion", count -> copyRegion(array, count));
        time("critical section", count -> pinArray(array, count));
        time("NewStringUTF", Calls::makeString);
        time("GetStringUTFChars", count -> readString("a text of moderate length", count));
    }
}

import java.nio.file.Path;

/** Holds a lock and some objects until its input ends. With an argument it runs out of memory instead. */
public class Subject {
    record Marker(long number, String name) {}

    static Object held;

    public static void main(String[] args) throws Exception {
        Marker[] markers = new Marker[1234];
        java.util.Arrays.setAll(markers, i -> new Marker(i, "marker"));
        held = new Object[] {markers, new long[300_000]};
        while (args.length > 0) held = new Object[] {held, new int[1000]};
        synchronized (markers) {
            java.nio.file.Files.createFile(Path.of("ready"));
            System.in.read();
        }
    }
}

import java.io.*;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;

/** An access beyond the end of a mapped file throws, and does not crash. */
public class TruncatedFile extends Check {
    static void readOften(MappedByteBuffer mapped) {
        for (int i = 0; i < 2000; i++) {
            try {
                mapped.getLong(5000);
            } catch (InternalError expected) {
                continue;
            }
        }
    }

    /** The error may come a little after the access, so each try goes on for a while. */
    public static void main(String[] args) throws Exception {
        File path = File.createTempFile("mapped", null);
        try (RandomAccessFile file = new RandomAccessFile(path, "rw")) {
            MappedByteBuffer mapped = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
            file.setLength(0);
            failure("reading a truncated file", () -> { mapped.getLong(5000); Thread.sleep(1); file.length(); });
            failure("copying from it", () -> { mapped.get(new byte[1 << 16]); Thread.sleep(1); file.length(); });
            // Only surviving counts: the error may come anywhere in these threads, or a read may meet the other's zeros.
            Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {});
            Thread[] readers = new Thread[2];
            for (int i = 0; i < readers.length; i++) (readers[i] = new Thread(() -> readOften(mapped))).start();
            for (Thread reader : readers) reader.join();
            file.seek(5000);
            file.writeLong(7);
            show("once it has grown again", mapped.getLong(5000));
        } finally {
            path.delete();
        }
    }
}

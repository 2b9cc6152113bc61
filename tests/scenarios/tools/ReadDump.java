import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;

/** Reads every record of an HPROF file, and sums the numbers in its markers. */
public class ReadDump {
    static final int[] SIZES = {0, 0, 8, 0, 1, 2, 4, 8, 1, 2, 4, 8};

    static void skip(ByteBuffer in, long bytes) { in.position(in.position() + (int) bytes); }

    public static void main(String[] args) throws Exception {
        ByteBuffer in = ByteBuffer.wrap(Files.readAllBytes(Path.of(args[0]))).position(31);
        Map<Long, String> texts = new HashMap<>();
        Map<Long, Integer> offsets = new HashMap<>();
        long marker = 0, count = 0, sum = 0, largeArrays = 0;
        while (in.hasRemaining()) {
            int tag = in.get(), time = in.getInt(), end = in.getInt() + in.position();
            if (tag == 1) texts.put(in.getLong(), new String(in.array(), in.position(), end - in.position(), StandardCharsets.UTF_8));
            if (tag == 2 && "Subject$Marker".equals(texts.get(in.getLong(in.position() + 16)))) marker = in.getLong(in.position() + 4);
            while (tag == 0x1c && in.position() < end) {
                int entry = in.get();
                long id = in.getLong();
                switch (entry) {
                    case 1, 2, 3, 8 -> skip(in, 8);
                    case 4, 6 -> skip(in, 4);
                    case 5, 7, -1 -> {}
                    case 0x20 -> {
                        skip(in, 4 + 6 * 8 + 4 + 2);
                        for (int statics = in.getShort(); statics > 0; statics--) { skip(in, 8); skip(in, SIZES[in.get()]); }
                        for (int fields = in.getShort(), offset = 0; fields > 0; fields--) {
                            if ("number".equals(texts.get(in.getLong()))) offsets.put(id, offset);
                            offset += SIZES[in.get()];
                        }
                    }
                    case 0x21 -> {
                        skip(in, 4);
                        if (in.getLong() == marker) { count++; sum += in.getLong(in.position() + 4 + offsets.get(marker)); }
                        skip(in, in.getInt());
                    }
                    case 0x22 -> { skip(in, 4); skip(in, 8L * in.getInt() + 8); }
                    case 0x23 -> {
                        skip(in, 4);
                        long length = in.getInt();
                        if (length == 300_000) largeArrays++;
                        skip(in, length * SIZES[in.get()]);
                    }
                    default -> throw new IllegalStateException("entry " + entry);
                }
            }
            in.position(end);
        }
        System.out.println(count + " markers that sum to " + sum + ", and " + largeArrays + " large array");
    }
}

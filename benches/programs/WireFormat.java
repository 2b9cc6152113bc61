// Heap and direct byte buffers, and data streams: encodes and decodes messages.
import java.io.*;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

public class WireFormat {
    static long roundTrip(ByteBuffer buffer) {
        buffer.clear();
        for (int i = 0; i < 30_000; i++) {
            byte[] name = (i % 3 == 0 ? "alpha" : "a longer name").getBytes(StandardCharsets.UTF_8);
            buffer.putInt(i).putLong(i * 77L).putDouble(i / 3.0).putShort((short) name.length).put(name);
            for (int rest = i * 31; buffer.put((byte) (rest > 127 ? rest | 128 : rest)) != null && rest > 127; ) rest >>>= 7;
        }
        long sum = 0;
        for (buffer.flip(); buffer.hasRemaining(); ) {
            sum += buffer.getInt() + buffer.getLong() + (long) buffer.getDouble();
            byte[] name = new byte[buffer.getShort()];
            buffer.get(name);
            sum += new String(name, StandardCharsets.UTF_8).length();
            while (buffer.get() < 0) sum++;
        }
        return sum;
    }

    static long streams() {
        try {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(bytes))) {
                for (int i = 0; i < 20_000; i++) {
                    out.writeInt(i);
                    out.writeUTF("entry");
                }
            }
            long sum = 0;
            DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes.toByteArray()));
            while (in.available() > 0) sum += in.readInt() + in.readUTF().length();
            return sum;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static void main(String[] args) {
        ByteBuffer heap = ByteBuffer.allocate(2 << 20), direct = ByteBuffer.allocateDirect(2 << 20);
        Bench.run(() -> roundTrip(heap) + roundTrip(direct) + streams());
    }
}

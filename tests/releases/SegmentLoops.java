// release: 25
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.*;
import java.util.function.LongSupplier;

/** Loops over segments turn hot, and then meet overlaps, bad bounds, misalignment and counters too large for an `int`. */
public class SegmentLoops {
    static int sum(MemorySegment segment, int from, int to) {
        int sum = 0;
        for (int i = from; i < to; i++) sum += segment.getAtIndex(JAVA_INT, i);
        return sum;
    }

    static int sumByOffset(MemorySegment segment, long from, long to, long origin) {
        int sum = 0;
        for (long offset = from; offset < to; offset += 4) sum += segment.get(JAVA_INT, offset - origin);
        return sum;
    }

    static long sumDown(MemorySegment segment, long from, long to) {
        long sum = 0;
        for (long i = from; i >= to; i--) sum = 3 * sum + segment.getAtIndex(JAVA_LONG, i);
        return sum;
    }

    static int sumShifted(MemorySegment segment, int from, int to, int shift) {
        int sum = 0;
        for (int i = from; i < to; i++) sum ^= segment.getAtIndex(JAVA_INT, i + shift);
        return sum;
    }

    static void scale(MemorySegment into, MemorySegment from, long count) {
        for (long i = 0; i < count; i++) into.setAtIndex(JAVA_FLOAT_UNALIGNED, i, 0.5f * from.getAtIndex(JAVA_FLOAT_UNALIGNED, i));
    }

    static void increment(MemorySegment into, MemorySegment from) {
        for (long i = 0; i < from.byteSize(); i++) into.set(JAVA_BYTE, i, (byte) (from.get(JAVA_BYTE, i) + 1));
    }

    /** The segment may be a view of the array. */
    static void fromArray(MemorySegment into, int[] array, int count) {
        for (int i = 0; i < count; i++) into.setAtIndex(JAVA_INT, i, array[i] + 7);
    }

    static void square(ByteBuffer buffer, int count) {
        for (int i = 0; i < count; i++) buffer.putInt(4 * i, buffer.getInt(4 * i) * buffer.getInt(4 * i) + 1);
    }

    static void report(LongSupplier loop) {
        try {
            System.out.println(loop.getAsLong());
        } catch (IndexOutOfBoundsException | IllegalArgumentException | IllegalStateException e) {
            System.out.println(e.getClass().getSimpleName());
        }
    }

    public static void main(String[] args) {
        Arena arena = Arena.ofConfined();
        MemorySegment memory = arena.allocate(1024, 8), half = memory.asSlice(512);
        int[] array = new int[256];
        long total = 0;
        for (int round = 0; round < 6000; round++) {
            // Small bytes make no NaN, whose bits would be unspecified.
            for (int i = 0; i < 1024; i++) memory.set(JAVA_BYTE, i, (byte) (i * 7 + round & 31));
            int near = round % 41, count = 60 + round % 37;
            total += sum(memory, near, count) + sumByOffset(memory, 4 * near, 4 * count - round % 4, 0);
            total += sumDown(memory, count, near) + sumShifted(memory, 0, count, near);
            scale(memory.asSlice(near / 4 * 4), memory.asSlice(20), count);
            increment(half.asSlice(near), half.asSlice(20, count));
            fromArray(MemorySegment.ofArray(array).asSlice(4 * (round % 7)), array, count);
            square(memory.asByteBuffer().order(ByteOrder.LITTLE_ENDIAN), count);
            total = 31 * total + Arrays.hashCode(array) + Arrays.hashCode(memory.toArray(JAVA_BYTE));
        }
        System.out.println(total);
        long far = 1L << 31;
        report(() -> sumByOffset(memory, far - 200, far + 200, far - 200));
        report(() -> sumByOffset(memory, 2, 400, 0));
        report(() -> sumDown(memory, 100, -1));
        report(() -> sumDown(memory, far, far - 100));
        report(() -> sumShifted(memory, Integer.MIN_VALUE, Integer.MIN_VALUE + 100, Integer.MIN_VALUE));
        report(() -> sum(memory, 0, 257));
        report(() -> {
            increment(half.asSlice(400), half);
            return 0;
        });
        report(() -> {
            scale(half.asReadOnly(), memory, 100);
            return 0;
        });
        System.out.println(Arrays.hashCode(memory.toArray(JAVA_BYTE)));
        arena.close();
        report(() -> sum(memory, 0, 100));
    }
}

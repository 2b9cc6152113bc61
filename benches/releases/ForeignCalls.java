import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;

/** Times a downcall, an upcall within one, and loops over a segment beside the same over an array. */
public class ForeignCalls {
    static final Linker LINKER = Linker.nativeLinker();
    static final FunctionDescriptor UNARY = FunctionDescriptor.of(JAVA_INT, JAVA_INT);
    static final MethodHandle ABS = LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow("abs"), UNARY);
    static final MethodHandle IDENTITY =
        LINKER.downcallHandle(LINKER.upcallStub(MethodHandles.identity(int.class), UNARY, Arena.global()), UNARY);
    static final int COUNT = 20_000;

    interface Batch { int run() throws Throwable; }

    static void time(String name, Batch batch) throws Throwable {
        long best = Long.MAX_VALUE, sum = 0;
        for (long end = System.nanoTime() + 2_000_000_000L, start; (start = System.nanoTime()) < end; ) {
            sum |= batch.run();
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.printf("%s %.2f ns (%d)%n", name, (double) best / COUNT, sum);
    }

    public static void main(String[] args) throws Throwable {
        time("downcall", () -> {
            int sum = 0;
            for (int i = 0; i < COUNT; i++) sum += (int) ABS.invokeExact(-i);
            return sum;
        });
        time("upcall", () -> {
            int sum = 0;
            for (int i = 0; i < COUNT; i++) sum += (int) IDENTITY.invokeExact(i);
            return sum;
        });
        int[] array = java.util.stream.IntStream.range(0, COUNT).toArray();
        MemorySegment segment = Arena.ofConfined().allocateFrom(JAVA_INT, array);
        time("array element", () -> {
            int sum = 0;
            for (int i = 0; i < COUNT; i++) sum += array[i];
            return sum;
        });
        time("segment element", () -> {
            int sum = 0;
            for (int i = 0; i < COUNT; i++) sum += segment.getAtIndex(JAVA_INT, i);
            return sum;
        });
        time("array update", () -> {
            for (int i = 0; i < array.length; i++) array[i] ^= 1;
            return 0;
        });
        time("segment update", () -> {
            for (long at = 0; at < segment.byteSize(); at += 4) segment.set(JAVA_INT, at, segment.get(JAVA_INT, at) ^ 1);
            return 0;
        });
    }
}

// release: 25
// flags: --enable-native-access=ALL-UNNAMED
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;

/** Calls the C library, and calls upcall stubs through downcalls so that every kind of place is crossed both ways. */
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final StructLayout MIXED = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG);
    static final StructLayout LARGE = MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG, JAVA_LONG);
    static final StructLayout FLOATS = MemoryLayout.structLayout(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT);
    static final FunctionDescriptor WIDE = FunctionDescriptor.of(JAVA_FLOAT,
        JAVA_BYTE, JAVA_FLOAT, JAVA_SHORT, JAVA_DOUBLE, JAVA_CHAR, JAVA_DOUBLE, JAVA_BOOLEAN, JAVA_DOUBLE, JAVA_LONG,
        JAVA_DOUBLE, JAVA_INT, JAVA_DOUBLE, JAVA_BYTE, JAVA_DOUBLE, JAVA_LONG, JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE);

    static MethodHandle libc(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type, options);
    }

    static MemorySegment stub(String name, FunctionDescriptor type, Arena arena) {
        try {
            return LINKER.upcallStub(MethodHandles.lookup().findStatic(Foreign.class, name, type.toMethodType()), type, arena);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static MethodHandle roundTrip(String name, FunctionDescriptor type) {
        return LINKER.downcallHandle(stub(name, type, Arena.global()), type);
    }

    static float wide(byte a, float b, short c, double d, char e, double f, boolean g, double h, long i,
            double j, int k, double l, byte m, double n, long o, double p, float q, double r) {
        return Objects.hash(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r) % 100_000;
    }

    static byte negate(byte value) { return (byte) -value; }

    static byte halve(byte value) { return (byte) (value / 2); }

    static MemorySegment same(MemorySegment struct) { return Arena.ofAuto().allocate(struct.byteSize(), 8).copyFrom(struct); }

    static MemorySegment onNewThread(MemorySegment argument) {
        System.gc();
        System.out.println("a thread of C's is a daemon: " + Thread.currentThread().isDaemon());
        return argument;
    }

    static final MethodHandle WIDE_CALL = roundTrip("wide", WIDE);
    static final MethodHandle NEGATE = roundTrip("negate", FunctionDescriptor.of(JAVA_BYTE, JAVA_BYTE));
    static final MethodHandle LENGTH = libc("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS), Linker.Option.critical(true));

    static long mix(int i, MemorySegment text) throws Throwable {
        float wide = (float) WIDE_CALL.invokeExact((byte) i, i / 4f, (short) -i, 1.5, (char) -i, 2.5, i % 2 == 0, 3.5,
            -1L << 40, 4.5, -i, 5.5, (byte) -i, 6.5, (long) i, 7.5, 8.5f, i / 8.0);
        return (long) wide + (byte) NEGATE.invokeExact((byte) i) + (long) LENGTH.invokeExact(text.asSlice(i % 3));
    }

    static void library(Arena arena) throws Throwable {
        var buffer = arena.allocate(64);
        var type = FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_LONG, ADDRESS, JAVA_DOUBLE, JAVA_INT, JAVA_DOUBLE);
        libc("snprintf", type, Linker.Option.firstVariadicArg(3)).invoke(buffer, 64L, arena.allocateFrom("%.1f %d %.2f"), 1.5, -2, 0.25);
        System.out.println(buffer.getString(0));
        var state = arena.allocate(Linker.Option.captureStateLayout());
        var close = libc("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));
        System.out.println(close.invoke(state, -1) + ", errno " + state.get(JAVA_INT, 0));

        var id = arena.allocate(JAVA_LONG);
        var start = stub("onNewThread", FunctionDescriptor.of(ADDRESS, ADDRESS), arena);
        libc("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG)).invoke(id, MemorySegment.NULL, start, 42L);
        libc("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS)).invoke(id.get(JAVA_LONG, 0), buffer);
        System.out.println(buffer.get(JAVA_LONG, 0) + ", attached still: " + Thread.getAllStackTraces().keySet().stream().anyMatch(it -> it.getName().startsWith("Thread-")));
    }

    static long sum(MemorySegment segment) {
        long sum = 0;
        for (int i = 0; i < 1 << 18; i++) sum += segment.getAtIndex(JAVA_INT, i);
        return sum;
    }

    static long clear(MemorySegment segment) {
        for (long i = 0; i < segment.byteSize(); i += 8) segment.set(JAVA_LONG, i, 0);
        return 0;
    }

    /** The memory is large enough to be unmapped, so a late access would crash. */
    static void closeUnder(java.util.function.ToLongFunction<MemorySegment> user) throws Exception {
        var arena = Arena.ofShared();
        var segment = arena.allocate(40 << 20, 8);
        var isUsing = new CountDownLatch(2);
        Thread other = Thread.ofPlatform().start(() -> {
            try {
                while (user.applyAsLong(segment) == 0) isUsing.countDown();
            } catch (IllegalStateException e) {
                System.out.println(e.getMessage());
            }
        });
        isUsing.await();
        arena.close();
        other.join();
    }

    public static void main(String[] args) throws Throwable {
        long total = 0;
        var text = MemorySegment.ofArray("on the heap\0".getBytes());
        for (int i = 0; i < 20_000; i++) total += mix(i, text);
        System.out.println(total);
        try (Arena arena = Arena.ofConfined()) {
            for (StructLayout layout : List.of(MIXED, LARGE, FLOATS)) {
                var struct = arena.allocateFrom(JAVA_LONG, -1, 1L << 50, 3).asSlice(0, layout);
                var copy = (MemorySegment) roundTrip("same", FunctionDescriptor.of(layout, layout)).invoke(arena, struct);
                System.out.println(Arrays.toString(copy.toArray(JAVA_LONG)));
            }
            library(arena);
        }
        for (String name : List.of("negate", "halve", "negate")) {
            try (Arena arena = Arena.ofConfined()) {
                var type = FunctionDescriptor.of(JAVA_BYTE, JAVA_BYTE);
                System.out.println(name + " " + LINKER.downcallHandle(stub(name, type, arena), type).invoke((byte) -100));
            }
        }
        for (int i = 0; i < 4; i++) closeUnder(i < 2 ? Foreign::sum : Foreign::clear);
    }
}

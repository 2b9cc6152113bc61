import java.lang.reflect.Field;
import java.nio.*;
import java.util.Arrays;
import sun.misc.Unsafe;

/** Unsafe reads and writes fields, statics, elements and native memory. */
@SuppressWarnings("deprecation")
public class RawMemory extends Check {
    boolean z; byte b; char c; short s; int i; long j; float f; double d; Object o;
    static long staticLong = 5;
    static Object staticObject;
    static class Lazy { static int value = 9; static { System.out.println("initialized"); } int field = 1; }

    static Unsafe unsafe;

    static long offset(String name) throws Exception { return unsafe.objectFieldOffset(RawMemory.class.getDeclaredField(name)); }

    public static void main(String[] args) throws Throwable {
        Field instance = Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        unsafe = (Unsafe) instance.get(null);
        for (Class<?> type : new Class<?>[] {java.util.concurrent.ForkJoinPool.class, Class.forName("java.util.concurrent.SubmissionPublisher$BufferedSubscription")}) {
            // Both have fields that are @Contended.
            long[] offsets = Arrays.stream(type.getDeclaredFields()).filter(field -> (field.getModifiers() & 8) == 0).mapToLong(unsafe::objectFieldOffset).sorted().toArray();
            System.out.println("gaps " + java.util.stream.IntStream.range(1, offsets.length).filter(at -> offsets[at] - offsets[at - 1] > 64).count());
        }
        RawMemory m = new RawMemory();
        unsafe.putBoolean(m, offset("z"), true);
        unsafe.putByteVolatile(m, offset("b"), (byte) -1);
        unsafe.putChar(m, offset("c"), '\uffff');
        unsafe.putShortVolatile(m, offset("s"), (short) -2);
        unsafe.putOrderedInt(m, offset("i"), -3);
        unsafe.putLong(m, offset("j"), -4);
        unsafe.putFloat(m, offset("f"), 5.5f);
        unsafe.putDoubleVolatile(m, offset("d"), 6.5);
        System.gc();
        unsafe.putObject(m, offset("o"), new StringBuilder("young in old"));
        for (int i = 0; i < 200; i++) staticObject = new byte[100_000];
        show("fields", m.z, m.b, (int) m.c, m.s, m.i, m.j, m.f, m.d, m.o);
        show("read back", unsafe.getByte(m, offset("b")), (int) unsafe.getCharVolatile(m, offset("c")), unsafe.getShort(m, offset("s")), unsafe.getFloatVolatile(m, offset("f")));
        show("atomics", unsafe.compareAndSwapInt(m, offset("i"), 0, 1), unsafe.compareAndSwapInt(m, offset("i"), -3, 1), unsafe.getAndAddLong(m, offset("j"), 1L << 40),
            unsafe.getAndSetObject(m, offset("o"), null), unsafe.compareAndSwapObject(m, offset("o"), null, "set"), m.i, m.j, m.o);

        Field field = RawMemory.class.getDeclaredField("staticLong");
        unsafe.putLong(unsafe.staticFieldBase(field), unsafe.staticFieldOffset(field), 1 + staticLong);
        show("static", staticLong);
        failure("static as instance", () -> unsafe.objectFieldOffset(field));
        show("lazy", ((Lazy) unsafe.allocateInstance(Lazy.class)).field);
        for (Class<?> type : new Class<?>[] {Runnable.class, Number.class, int[].class, int.class, Class.class}) attempt("allocate", () -> unsafe.allocateInstance(type));
        attempt("thrown", () -> { unsafe.throwException(new java.io.IOException("checked")); return null; });
        show("layout", Unsafe.ARRAY_LONG_BASE_OFFSET, Unsafe.ARRAY_OBJECT_INDEX_SCALE, unsafe.addressSize(), unsafe.pageSize());

        long block = unsafe.reallocateMemory(unsafe.allocateMemory(4), 32);
        unsafe.setMemory(block, 32, (byte) 1);
        unsafe.putLong(block + 3, 0x1122334455667788L);
        byte[] bytes = new byte[12];
        unsafe.copyMemory(null, block, bytes, Unsafe.ARRAY_BYTE_BASE_OFFSET, 12);
        unsafe.freeMemory(block);
        show("native", bytes);
        failure("too much", () -> unsafe.allocateMemory(Long.MAX_VALUE / 2));

        ByteBuffer direct = ByteBuffer.allocateDirect(64);
        direct.asLongBuffer().put(new long[] {1, 2, 3, 4, 5, 6, 7, 8});
        int[] ints = new int[8];
        short[] shorts = new short[8];
        direct.asIntBuffer().get(ints);
        direct.asShortBuffer().get(shorts);
        show("swapped", ints, shorts);
        int sum = 0;
        for (int at = 0; at < 40; at++) {
            char[] one = new char[40], other = new char[40];
            other[at] = 256;
            sum += Arrays.mismatch(one, other) + Arrays.mismatch(one, 1, 40, other, 1, 40);
        }
        show("mismatches", sum);
    }
}

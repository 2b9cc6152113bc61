import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntUnaryOperator;
import java.util.zip.*;

/** Grows one thing to a given size, so that two sizes show whether the VM's cost grows faster than the job. */
public class Scale {
    static final String OBJECT = "java/lang/Object", OPERATOR = "java/util/function/IntUnaryOperator";
    static final int ILOAD_1 = 0x1b, IRETURN = 0xac, SIPUSH = 0x11, IADD = 0x60, IAND = 0x7e, IFEQ = 0x99, IINC = 0x84;

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static byte[] bytes(int... values) {
        byte[] bytes = new byte[values.length];
        for (int i = 0; i < values.length; i++) bytes[i] = (byte) values[i];
        return bytes;
    }

    static byte[] adding(int amount) { return bytes(ILOAD_1, SIPUSH, amount >> 8 & 127, amount, IADD, IRETURN); }

    /** An IntUnaryOperator with this code. Version 49 needs no stack maps. */
    static byte[] operator(String name, String parent, byte[] code) throws IOException {
        var file = new ByteArrayOutputStream();
        var out = new DataOutputStream(file);
        out.write(bytes(0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 49, 0, 14));
        for (String text : List.of(name, parent, OPERATOR, "<init>", "()V", "applyAsInt", "(I)I", "Code")) {
            out.write(1);
            out.writeUTF(text);
        }
        // Entries 9 to 13: the three classes, and the parent's constructor.
        out.write(bytes(7, 0, 1, 7, 0, 2, 7, 0, 3, 12, 0, 4, 0, 5, 10, 0, 10, 0, 12));
        for (int word : new int[] {0x21, 9, 10, 1, 11, 0, 2}) out.writeShort(word);
        method(out, 4, bytes(0x2a, 0xb7, 0, 13, 0xb1));
        method(out, 6, code);
        out.writeShort(0);
        return file.toByteArray();
    }

    /** Its descriptor follows its name in the pool. */
    static void method(DataOutputStream out, int name, byte[] code) throws IOException {
        for (int word : new int[] {1, name, name + 1, 1, 8}) out.writeShort(word);
        for (int word : new int[] {code.length + 12, 2 << 16 | 2, code.length}) out.writeInt(word);
        out.write(code);
        out.writeInt(0);
    }

    static long call(Class<?> type, int times) throws Exception {
        var operator = (IntUnaryOperator) type.getConstructor().newInstance();
        long sum = 0;
        for (int i = 0; i < times; i++) sum += operator.applyAsInt(i);
        return sum;
    }

    static long classes(int count, boolean formChain, int calls) throws Exception {
        var loader = new Loader();
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += call(loader.define(operator("C" + i, formChain && i > 0 ? "C" + (i - 1) : OBJECT, adding(i))), calls);
        }
        return sum;
    }

    static long jars(int count) throws Exception {
        Path folder = Files.createTempDirectory("jars");
        folder.toFile().deleteOnExit();
        URL[] urls = new URL[count];
        for (int i = 0; i < count; i++) {
            Path jar = folder.resolve(i + ".jar");
            jar.toFile().deleteOnExit();
            try (var zip = new ZipOutputStream(Files.newOutputStream(jar))) {
                zip.putNextEntry(new ZipEntry("C" + i + ".class"));
                zip.write(operator("C" + i, OBJECT, adding(i)));
            }
            urls[i] = jar.toUri().toURL();
        }
        try (var loader = new URLClassLoader(urls)) {
            long sum = 0;
            for (int i = 0; i < count; i++) sum += call(loader.loadClass("C" + i), 1);
            return sum;
        }
    }

    static long threads(int count) throws Exception {
        var arrived = new CountDownLatch(count);
        var leave = new java.util.concurrent.Phaser(1);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            threads.add(new Thread(() -> {
                arrived.countDown();
                leave.awaitAdvance(0);
            }));
            threads.get(i).start();
        }
        arrived.await();
        System.gc();
        leave.arrive();
        for (Thread thread : threads) thread.join();
        return threads.size();
    }

    /** A hot method that is one long run of branches. */
    static long largeMethod(int size) throws Exception {
        var code = new ByteArrayOutputStream();
        for (int i = 0; code.size() < size - 12; i++) code.write(bytes(ILOAD_1, SIPUSH, 0, 1 << i % 8, IAND, IFEQ, 0, 6, IINC, 1, i % 100));
        code.write(bytes(ILOAD_1, IRETURN));
        return call(new Loader().define(operator("Large", OBJECT, code.toByteArray())), 20_000);
    }

    static long descend(int depth) {
        if (depth > 0) return descend(depth - 1) + depth;
        System.gc();
        return new Throwable().getStackTrace().length;
    }

    static long recursion(int depth) throws Exception {
        var task = new java.util.concurrent.FutureTask<>(() -> descend(depth));
        new Thread(null, task, "deep", 1 << 30).start();
        return task.get();
    }

    static long heap(int megabytes) {
        Object[][] shelves = new Object[megabytes][1024];
        for (Object[] shelf : shelves) Arrays.setAll(shelf, i -> new long[126]);
        System.gc();
        return Arrays.stream(shelves).flatMap(Arrays::stream).count();
    }

    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(args[1]);
        System.out.println(switch (args[0]) {
            case "classes" -> classes(size, false, 1);
            case "hierarchy" -> classes(size, true, 1);
            case "hot-classes" -> classes(size, false, 5000);
            case "jars" -> jars(size);
            case "threads" -> threads(size);
            case "method" -> largeMethod(size);
            case "recursion" -> recursion(size);
            case "heap" -> heap(size);
            default -> throw new IllegalArgumentException("cannot scale " + args[0]);
        });
    }
}

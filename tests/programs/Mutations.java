import java.util.Random;
import java.util.function.IntSupplier;

/** Damages a class file in seeded ways. Each copy is accepted or refused, and never harms the VM. */
public class Mutations extends Check {
    public static class Victim implements Comparable<Victim> {
        static final long CONSTANT = 1L << 40;
        private final int[][] cells = new int[2][3];
        String name;

        public Victim(String name) { this.name = name == null ? "none" : name; }

        @Override public int compareTo(Victim other) { return name.compareTo(other.name); }

        synchronized double work(int count, long seed, Object any) throws Exception {
            double total = 0;
            for (int i = 0; i < count; i++) {
                try {
                    switch (i) {
                        case 0, 1, 2 -> total += cells[i][i]++;
                        case 900 -> throw new IllegalStateException("at " + i);
                        default -> seed = seed * CONSTANT >>> i;
                    }
                } catch (RuntimeException e) {
                    any = any instanceof Number number ? number.floatValue() : e;
                } finally {
                    total /= 2;
                }
            }
            IntSupplier later = () -> count;
            return total + seed + later.getAsInt();
        }
    }

    static String outcome(byte[] bytes) {
        try {
            Assembler.link("Mutations$Victim", bytes);
            return "accepted";
        } catch (LinkageError | SecurityException error) {
            return Boolean.getBoolean("details") ? error.toString().lines().findFirst().get() : "refused";
        }
    }

    public static void main(String[] args) {
        byte[] original = OwnCopyLoader.bytesOf("Mutations$Victim");
        show("intact", outcome(original));
        for (int length = 0; length < original.length; length += 13) {
            show("cut at " + length, outcome(java.util.Arrays.copyOf(original, length)));
        }
        Random random = new Random(1);
        for (int round = Integer.getInteger("rounds", 1500); round > 0; round--) {
            byte[] bytes = original.clone();
            // The first eight bytes are the magic number and the version.
            int place = 8 + random.nextInt(bytes.length - 8);
            bytes[place] = (byte) (random.nextBoolean() ? random.nextInt(256) : bytes[place] + random.nextInt(5) - 2);
            show(place + " = " + bytes[place], outcome(bytes));
        }
    }
}

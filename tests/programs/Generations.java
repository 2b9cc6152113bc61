// flags: -Xmx24m
import java.util.Random;

/** Old objects that keep pointing at new ones, through a heap that is many times too small for them all. */
public class Generations extends Check {
    static class Cell {
        final long id;
        final byte[] payload;
        final int hash = System.identityHashCode(this);
        Cell next;

        Cell(long id, int size) {
            this.id = id;
            payload = new byte[size + 1];
            payload[size] = (byte) id;
        }

        long checked() {
            if (hash != System.identityHashCode(this) || payload[payload.length - 1] != (byte) id) throw new AssertionError(id);
            return id;
        }
    }

    static long churn(int seed) {
        Random random = new Random(seed);
        Cell[] table = new Cell[3000];
        long sum = 0;
        for (int i = 0; i < 120_000; i++) {
            Cell cell = new Cell(i, i % 20_000 == 0 ? 600_000 : random.nextInt(1200));
            int slot = random.nextInt(table.length);
            if (table[slot] != null) sum += table[slot].checked();
            if (table[slot] != null && i % 3 == 0) table[slot].next = cell;
            else table[slot] = cell;
            if (i % 5000 == 0) System.arraycopy(table, 0, table, 1, table.length - 1);
        }
        for (Cell cell : table) sum = sum * 31 + (cell == null || cell.next == null ? 0 : cell.next.checked());
        return sum;
    }

    public static void main(String[] args) throws InterruptedException {
        long[] other = new long[1];
        Thread thread = start(() -> other[0] = churn(2));
        long own = churn(1);
        thread.join();
        show("sums", own, other[0]);
    }
}

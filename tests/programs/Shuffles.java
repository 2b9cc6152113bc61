// flags: -Xmx48m -Xmn2m
import java.util.Random;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Moves the only reference to an old object from place to place, by each kind of store, while the heap is marked. */
public class Shuffles extends Check {
    static final int SIZE = 50_000;

    static class Item {
        final int id;
        final int[] payload = new int[12];

        Item(int id) {
            this.id = payload[11] = id;
        }
    }

    static class Holder {
        Item item;
    }

    static final Item[] ELEMENTS = new Item[SIZE];
    static final Holder[] HOLDERS = new Holder[SIZE];
    static final AtomicReferenceArray<Item> ATOMIC = new AtomicReferenceArray<>(SIZE);
    static Item[] one = new Item[1];

    static Item exchange(Item item, int kind, int slot) {
        Item previous;
        switch (kind) {
            case 0 -> {
                previous = ELEMENTS[slot];
                ELEMENTS[slot] = item;
            }
            case 1 -> {
                previous = HOLDERS[slot].item;
                HOLDERS[slot].item = item;
            }
            case 2 -> previous = ATOMIC.getAndSet(slot, item);
            case 3 -> previous = ATOMIC.compareAndExchange(slot, ATOMIC.get(slot), item);
            default -> {
                previous = ELEMENTS[slot];
                one[0] = item;
                System.arraycopy(one, 0, ELEMENTS, slot, 1);
            }
        }
        return previous;
    }

    public static void main(String[] args) {
        for (int i = 0; i < SIZE; i++) {
            ELEMENTS[i] = new Item(i);
            (HOLDERS[i] = new Holder()).item = new Item(SIZE + i);
            ATOMIC.set(i, new Item(2 * SIZE + i));
        }
        Random random = new Random(1);
        Item held = new Item(-1);
        long sum = 0;
        for (int step = 0; step < 3_000_000; step++) {
            held = exchange(held, random.nextInt(5), random.nextInt(SIZE));
            sum = sum * 31 + held.payload[11];
            if (step % 2 == 0) held = new Item(held.id);
        }
        show("sum", sum);
    }
}

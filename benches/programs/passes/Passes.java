import java.util.*;
import java.util.function.LongSupplier;

/** One small workload for each switch of the compiler, which is its argument. */
public class Passes {
    static final int SIZE = 1 << 15;

    interface Shape { int sides(); }
    record Triangle(int id) implements Shape { public int sides() { return 3; } }
    record Square(int id) implements Shape { public int sides() { return 4; } }

    static class Item {
        int weight = 2;
        int weight() { return weight; }
    }
    static class Small extends Item {}
    static class Medium extends Item {}
    static class Large extends Item {}

    record Vector(long x, long y) {
        Vector plus(Vector other) { return new Vector(x + other.x, y + other.y); }
    }

    static final class Account {
        long balance;
        synchronized void add(long amount) { balance += amount; }
    }

    static final class Tally {
        long sum, steps;
        void add(int value) { sum += value; steps++; }
    }

    final int[] data = new Random(1).ints(SIZE, 1, 1000).toArray(), output = new int[SIZE];
    final Shape[] shapes = new Shape[SIZE];
    final Item[] items = new Item[SIZE];
    final Account account = new Account();
    final Tally tally = new Tally();
    final Shape unused = new Square(0);
    int scale = 3, divisor = 7;

    Passes() {
        Arrays.setAll(shapes, Triangle::new);
        Arrays.setAll(items, i -> switch (i & 3) {
            case 0 -> new Item();
            case 1 -> new Small();
            case 2 -> new Medium();
            default -> new Large();
        });
    }

    static int clamp(int value, int low, int high) { return Math.max(low, Math.min(value, high)); }

    /** The item is needed only if some value is within the limit. */
    long weighUpTo(int limit, Item item) {
        long sum = 0;
        for (int value : data) {
            if (value > limit) break;
            sum += value * (1000 / item.weight);
        }
        return sum;
    }

    long smallCalls() {
        long sum = 0;
        for (int value : data) sum += clamp(value, 100, 900);
        return sum;
    }

    long checksThatNeverFail() {
        int sum = 0;
        for (int value : data) {
            if (value < 0) divisor = -value;
            sum += value * (scale / divisor + 1);
        }
        return sum;
    }

    long oneReceiver() {
        long sum = 0;
        for (Shape shape : shapes) sum += shape.sides();
        return sum;
    }

    long inheritedMethod() {
        long sum = 0;
        for (Item item : items) sum += item.weight();
        return sum;
    }

    long bitCounts() {
        long sum = 0;
        for (int value : data) sum += Integer.bitCount(value) + Integer.numberOfLeadingZeros(value);
        return sum;
    }

    long repeatedDivisions() {
        long sum = 0;
        for (int value : data) sum += (SIZE / value + 1) * (SIZE / value + 2) * (SIZE / value + 3);
        return sum;
    }

    long repeatedLoads() {
        long sum = 0;
        for (int i = 0; i < SIZE; i++) sum += data[data[data[i]]] * (data[data[data[i]]] + 1) ^ data[data[data[i]]] >> 1;
        return sum;
    }

    long repeatedStores() {
        Tally tally = this.tally;
        tally.sum = tally.steps = 0;
        for (int value : data) {
            tally.add(value);
            tally.add(value >> 1);
            tally.add(value >> 2);
            tally.add(value >> 3);
        }
        return tally.sum + tally.steps;
    }

    static long weigh(int value, boolean isPrecise) {
        double precise = Math.log(value);
        return isPrecise ? (long) precise : value >> 7;
    }

    long unusedResults() {
        long sum = 0;
        for (int value : data) sum += weigh(value, false);
        return sum;
    }

    long temporaryObjects() {
        Vector sum = new Vector(0, 0);
        for (int value : data) sum = sum.plus(new Vector(value, 1));
        return sum.x() + sum.y();
    }

    static int largest(int... values) {
        int largest = 0;
        for (int value : values) largest = Math.max(largest, value);
        return largest;
    }

    long temporaryArrays() {
        long sum = 0;
        for (int value : data) sum += largest(value, 1000 - value, 600);
        return sum;
    }

    long boxedSum() {
        Long sum = 0L;
        for (int value : data) sum += value;
        return sum;
    }

    long unsharedLocks() {
        Account own = new Account();
        for (int value : data) own.add(value);
        return own.balance;
    }

    long adjacentLocks() {
        Account account = this.account;
        account.balance = 0;
        for (int value : data) {
            account.add(value);
            account.add(1);
            account.add(-2);
        }
        return account.balance;
    }

    /** Gives -1 for a value that it puts aside. */
    int bucketOf(int value) {
        int bucket = value & 255;
        if (bucket == 0) {
            output[0] = value;
            bucket = -1;
        }
        return bucket;
    }

    long sentinels() {
        long sum = 0;
        for (int value : data) {
            if (bucketOf(value) >= 0 && bucketOf(value + 1) >= 0 && bucketOf(value + 2) >= 0) sum += value;
        }
        return sum;
    }

    long unpredictableBranches() {
        long sum = 0, random = 1;
        for (int value : data) {
            random = random * 6364136223846793005L + 1442695040888963407L;
            if (random < 0) sum += value;
        }
        return sum;
    }

    long narrowRange() {
        long sum = 0, random = 1;
        for (int value : data) {
            random = random * 6364136223846793005L + 1442695040888963407L;
            int character = (int) (random >>> 57);
            if (character >= 'A' && character <= 'F') sum += value / divisor;
        }
        return sum;
    }

    long onlyCounting() {
        long steps = 0;
        for (int i = 0; i < SIZE; i++) for (int j = 0; j < 8; j++) steps += scale;
        return steps;
    }

    long plainSum() {
        int sum = 0;
        for (int i = 0; i < data.length; i++) sum += data[i];
        return sum;
    }

    long invariants() {
        long sum = 0;
        for (int i = 0; i < data.length; i++) sum += data[i] ^ SIZE / divisor / scale;
        return sum;
    }

    long neighbours() {
        int[] from = data, to = output;
        for (int i = 1; i < SIZE - 1; i++) to[i] = from[i - 1] + 2 * from[i] + from[i + 1];
        return to[SIZE / 2];
    }

    long runningTotals() {
        int[] from = data, to = output;
        for (int i = 1; i < SIZE; i++) to[i] = Math.max(to[i - 1] * 3, from[i]) & 0xffff;
        return to[SIZE - 1];
    }

    long remainders() {
        int sum = 0;
        for (int value : data) sum += value % divisor;
        return sum;
    }

    long scaledCopy() {
        for (int i = 0; i < SIZE; i++) output[i] = data[i] * scale + 1;
        return output[SIZE / 2];
    }

    LongSupplier workloadFor(String pass) {
        return switch (pass) {
            case "Inline" -> this::smallCalls;
            case "PruneBranches" -> this::checksThatNeverFail;
            case "UseTypeProfile" -> this::oneReceiver;
            case "UseCHA" -> this::inheritedMethod;
            case "InlineIntrinsics" -> this::bitCounts;
            case "UseValueNumbering" -> this::repeatedDivisions;
            case "EliminateLoads" -> this::repeatedLoads;
            case "EliminateStores" -> this::repeatedStores;
            case "EliminateDeadCode" -> this::unusedResults;
            case "DoEscapeAnalysis" -> this::temporaryObjects;
            case "EliminateAllocations" -> this::temporaryArrays;
            case "EliminateAutoBox" -> this::boxedSum;
            case "EliminateLocks" -> this::unsharedLocks;
            case "CoarsenLocks" -> this::adjacentLocks;
            case "ThreadJumps" -> this::sentinels;
            case "ConvertBranches" -> this::unpredictableBranches;
            case "MergeBounds" -> this::narrowRange;
            case "RotateLoops", "UseCountedLoopSafepoints" -> this::plainSum;
            case "PeelLoops" -> () -> weighUpTo(0, null) + weighUpTo(1000, items[0]);
            case "HoistInvariants" -> this::invariants;
            case "RangeCheckElimination" -> this::neighbours;
            case "CollapseLoops" -> this::onlyCounting;
            case "CarryStores" -> this::runningTotals;
            case "UseReciprocals" -> this::remainders;
            case "UseSuperWord" -> this::scaledCopy;
            default -> throw new IllegalArgumentException(pass + " has no workload");
        };
    }

    public static void main(String[] args) {
        Bench.run(new Passes().workloadFor(args[0]));
    }
}

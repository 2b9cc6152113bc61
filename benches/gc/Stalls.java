import java.util.Arrays;
import java.util.SplittableRandom;

/**
 * The stalls that a thread sees while it mutates a large live graph. The arguments are the graph's size in megabytes
 * (1024) and the seconds to run (20).
 */
public class Stalls {
    static final int TREE_DEPTH = 5, NODE_BYTES = 24, SHELF_SIZE = 1024;
    static final int TREE_NODES = (2 << TREE_DEPTH) - 1;

    static final class Node {
        int value;
        Node left, right;

        Node(int depth) {
            if (depth > 0) {
                left = new Node(depth - 1);
                right = new Node(depth - 1);
            }
        }

        int count() {
            return left == null ? 1 : 1 + left.count() + right.count();
        }
    }

    static Node passing;

    /** Replaces one tree, swaps branches between two others, and makes some garbage. */
    static void mutate(Node[][] shelves, SplittableRandom random) {
        shelves[random.nextInt(shelves.length)][random.nextInt(SHELF_SIZE)] = new Node(TREE_DEPTH);
        Node first = shelves[random.nextInt(shelves.length)][random.nextInt(SHELF_SIZE)];
        Node second = shelves[random.nextInt(shelves.length)][random.nextInt(SHELF_SIZE)];
        Node branch = first.left;
        first.left = second.right;
        second.right = branch;
        passing = new Node(TREE_DEPTH + 3);
    }

    public static void main(String[] args) {
        long bytes = (args.length > 0 ? Long.parseLong(args[0]) : 1024) << 20;
        long duration = (args.length > 1 ? Long.parseLong(args[1]) : 20) * 1_000_000_000;
        Node[][] shelves = new Node[(int) (bytes / (SHELF_SIZE * TREE_NODES * NODE_BYTES))][SHELF_SIZE];
        for (Node[] shelf : shelves) {
            Arrays.setAll(shelf, i -> new Node(TREE_DEPTH));
        }

        SplittableRandom random = new SplittableRandom(1);
        long longest = 0, stalled = 0, mutations = 0;
        for (long start = System.nanoTime(), last = start; last - start < duration; mutations++) {
            mutate(shelves, random);
            long now = System.nanoTime();
            longest = Math.max(longest, now - last);
            stalled += now - last > 1_000_000 ? now - last : 0;
            last = now;
        }

        if (!Arrays.stream(shelves).flatMap(Arrays::stream).allMatch(tree -> tree.count() == TREE_NODES)) {
            throw new IllegalStateException("a tree is damaged");
        }
        System.out.printf("longest stall %.1f ms, stalled %.1f%% of the time, %d mutations a second%n",
                longest / 1e6, 100.0 * stalled / duration, mutations * 1_000_000_000 / duration);
    }
}

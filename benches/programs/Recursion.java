// Calls and little else: Fibonacci numbers, Takeuchi's function, and a persistent search tree.
public class Recursion {
    record Tree(Tree left, int key, Tree right) {}

    static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

    static int takeuchi(int x, int y, int z) { return y >= x ? z : takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y)); }

    static Tree insert(Tree tree, int key) {
        if (tree == null) return new Tree(null, key, null);
        return key < tree.key ? new Tree(insert(tree.left, key), tree.key, tree.right) : new Tree(tree.left, tree.key, insert(tree.right, key));
    }

    static int height(Tree tree) { return tree == null ? 0 : 1 + Math.max(height(tree.left), height(tree.right)); }

    public static void main(String[] args) {
        Bench.run(() -> {
            Tree tree = null;
            for (int i = 0; i < 20_000; i++) tree = insert(tree, i * 0x9e3779b9);
            return fibonacci(30) + takeuchi(24, 16, 8) + height(tree);
        });
    }
}

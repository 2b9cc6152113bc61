// Stencils and sieves: the game of life, heat diffusion, a Mandelbrot set and primes.
import java.util.BitSet;

public class Grids {
    static long life(int size) {
        boolean[][] cells = new boolean[size][size];
        for (int i = 0; i < size * size; i++) cells[i / size][i % size] = i * 0x9e3779b9 >>> 30 == 0;
        long births = 0;
        for (int generation = 0; generation < 20; generation++) {
            boolean[][] next = new boolean[size][size];
            for (int y = 0; y < size; y++) {
                for (int x = 0; x < size; x++) {
                    int around = 0;
                    for (int dy = -1; dy <= 1; dy++) for (int dx = -1; dx <= 1; dx++) if (cells[(y + dy + size) % size][(x + dx + size) % size]) around++;
                    if (next[y][x] = around == 3 || around == 4 && cells[y][x]) births++;
                }
            }
            cells = next;
        }
        return births;
    }

    static double heat(int size) {
        double[] now = new double[size * size], next = now.clone();
        now[size * size / 2 + size / 2] = 1e6;
        for (int step = 0; step < 100; step++) {
            for (int y = 1; y < size - 1; y++) {
                for (int x = 1; x < size - 1; x++) {
                    int at = y * size + x;
                    next[at] = 0.25 * (now[at - 1] + now[at + 1] + now[at - size] + now[at + size]);
                }
            }
            double[] spare = now;
            now = next;
            next = spare;
        }
        return now[size * size / 2 + size / 2];
    }

    static long mandelbrot(int size) {
        long steps = 0;
        for (int pixel = 0; pixel < size * size; pixel++) {
            double cx = 3.0 * (pixel % size) / size - 2, cy = 2.0 * (pixel / size) / size - 1, x = 0, y = 0;
            for (int i = 0; i < 100 && x * x + y * y < 4; i++, steps++) {
                double nextX = x * x - y * y + cx;
                y = 2 * x * y + cy;
                x = nextX;
            }
        }
        return steps;
    }

    static int primes(int limit) {
        BitSet composite = new BitSet(limit);
        for (int i = 2; i * i < limit; i = composite.nextClearBit(i + 1)) for (int j = i * i; j < limit; j += i) composite.set(j);
        return limit - 2 - composite.cardinality();
    }

    public static void main(String[] args) {
        Bench.run(() -> life(64) + Double.doubleToLongBits(heat(200)) + mandelbrot(200) + primes(1_000_000));
    }
}

// Backtracking over small bit sets: solves hard Sudoku puzzles.
public class Sudoku {
    static final String[] PUZZLES = {
        "800000000003600000070090200050007000000045700000100030001000068008500010090000400",
        "100007090030020008009600500005300900010080002600004000300000010040000007007000300",
    };

    final int[] cells = new int[81], rows = new int[9], columns = new int[9], boxes = new int[9];
    long tries;

    void toggle(int cell, int bit) {
        rows[cell / 9] ^= bit;
        columns[cell % 9] ^= bit;
        boxes[cell / 27 * 3 + cell % 9 / 3] ^= bit;
        cells[cell] ^= bit;
    }

    int candidates(int cell) { return ~(rows[cell / 9] | columns[cell % 9] | boxes[cell / 27 * 3 + cell % 9 / 3]) & 0x1ff; }

    boolean solve() {
        int best = -1, fewest = 10;
        for (int cell = 0; cell < 81; cell++) {
            if (cells[cell] == 0 && Integer.bitCount(candidates(cell)) < fewest) {
                best = cell;
                fewest = Integer.bitCount(candidates(cell));
            }
        }
        if (best < 0) return true;
        for (int left = candidates(best); left != 0; left &= left - 1) {
            tries++;
            toggle(best, Integer.lowestOneBit(left));
            if (solve()) return true;
            toggle(best, Integer.lowestOneBit(left));
        }
        return false;
    }

    public static void main(String[] args) {
        Bench.run(() -> {
            long sum = 0;
            for (String puzzle : PUZZLES) {
                Sudoku sudoku = new Sudoku();
                for (int cell = 0; cell < 81; cell++) sudoku.toggle(cell, 1 << puzzle.charAt(cell) - '0' >> 1);
                sum = sum * 31 + (sudoku.solve() ? sudoku.tries : -1);
            }
            return sum;
        });
    }
}

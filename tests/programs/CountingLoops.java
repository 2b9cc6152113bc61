/** Loops that only count, in each direction and with sums that overflow, give the same results once they are removed. */
public class CountingLoops {
    static long down(int from, int to, long step) {
        long sum = 1;
        for (int i = from & 63; i > to; i--) sum += step;
        return sum;
    }

    static int up(int from, int to, int step) {
        int sum = 1, last = -1;
        for (int i = from & 63; i < to; i++) {
            sum += step;
            last = i;
        }
        return sum * 31 + last;
    }

    public static void main(String[] args) {
        long downs = 0, ups = 0;
        for (int round = 0; round < 200_000; round++) {
            downs = downs * 31 + down(round, round % 11 - 5, Long.MAX_VALUE / 7 + round);
            ups = ups * 31 + up(round, round % 97, Integer.MAX_VALUE / 7 + round);
        }
        System.out.println(downs + " " + ups);
    }
}

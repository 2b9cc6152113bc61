// Dynamic programming over two-dimensional arrays and String.charAt.
import java.util.Random;

public class EditDistance {
    static int distance(String a, String b) {
        int[][] table = new int[a.length() + 1][b.length() + 1];
        for (int i = 0; i <= a.length(); i++) table[i][0] = i;
        for (int j = 0; j <= b.length(); j++) table[0][j] = j;
        for (int i = 1; i <= a.length(); i++) {
            for (int j = 1; j <= b.length(); j++) {
                int change = table[i - 1][j - 1] + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
                table[i][j] = Math.min(change, Math.min(table[i - 1][j], table[i][j - 1]) + 1);
            }
        }
        return table[a.length()][b.length()];
    }

    public static void main(String[] args) {
        Random random = new Random(2);
        String[] words = new String[60];
        for (int i = 0; i < words.length; i++) {
            StringBuilder word = new StringBuilder();
            for (int n = 5 + random.nextInt(80); n > 0; n--) word.append("ACGT".charAt(random.nextInt(4)));
            words[i] = word.toString();
        }
        Bench.run(() -> {
            long sum = 0;
            for (String a : words) for (String b : words) sum = sum * 31 + distance(a, b);
            return sum;
        });
    }
}

public class Covered {
    static int classify(int number) {
        if (number < 0) {
            return -1;
        }
        return number % 3 == 0 ? number / 3 : number;
    }

    static void neverCalled() {
        System.out.println("never");
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int i = 0; i < 200_000; i++) {
            sum += classify(i);
        }
        // A branch that is first taken once the method is compiled.
        System.out.println(sum + (arguments.length == 0 ? 0 : classify(-5)));
    }
}

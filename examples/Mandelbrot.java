/**
 * Draws the Mandelbrot set with a small immutable class. Run it with -XX:+PrintCompilation to watch the
 * tiers take over, and with -Xlog:gc and -XX:-DoEscapeAnalysis to see what the compiler saves the collector.
 */
public class Mandelbrot {
    record Complex(double re, double im) {
        Complex plus(Complex other) { return new Complex(re + other.re, im + other.im); }
        Complex squared() { return new Complex(re * re - im * im, 2 * re * im); }
        boolean hasEscaped() { return re * re + im * im > 4; }
    }

    static final int LIMIT = 20_000;

    static int stepsToEscape(Complex start) {
        int steps = 0;
        for (Complex z = start; steps < LIMIT && !z.hasEscaped(); z = z.squared().plus(start)) steps++;
        return steps;
    }

    public static void main(String[] args) {
        for (int row = -12; row <= 12; row++) {
            StringBuilder line = new StringBuilder();
            for (int column = -56; column <= 20; column++) {
                int steps = stepsToEscape(new Complex(column / 26.0, row / 10.5));
                line.append(steps == LIMIT ? '@' : " .:-=+*#%".charAt(Math.min(steps / 2, 8)));
            }
            System.out.println(line.toString().stripTrailing());
        }
    }
}

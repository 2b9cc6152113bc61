// Switches on patterns: every kind of label, guards that resume the search, and null.
// release: 21
import java.util.*;

public class Switches {
    sealed interface Shape permits Circle, Square, Mark {}
    record Circle(int radius) implements Shape {}
    record Square(Object side) implements Shape {}
    enum Mark implements Shape { DOT, DASH { @Override public String toString() { return "-"; } }, CROSS }

    static String types(Object value) {
        return switch (value) {
            case null -> "null";
            case Circle(int radius) when radius > 5 -> "large circle";
            case Circle circle when circle.radius() > 2 -> "middling circle";
            case Square(String side) -> "square of " + side;
            case Square(Circle(int radius)) when radius == 1 -> "squared circle";
            case Shape shape -> "shape " + shape;
            case int[] numbers -> numbers.length + " ints";
            case CharSequence[] texts -> texts.length + " texts";
            case CharSequence text when text.isEmpty() -> "empty";
            case Number number -> "number " + number;
            default -> "other";
        };
    }

    static String texts(String text) {
        return switch (text) {
            case "a", "\u0000\u00e9" -> "listed";
            case String other when other.length() > 3 -> "long";
            case "b" -> "b";
            case String other -> "short";
        };
    }

    static String numbers(Integer number) {
        return switch (number) {
            case -1, 100_000 -> "listed";
            case Integer other when other > 5 -> "large";
            case 2 -> "two";
            case null, default -> "rest";
        };
    }

    static String letters(Character letter) {
        return switch (letter) {
            case 'a', '\uffff' -> "listed";
            case Character other when other < 'a' -> "early";
            default -> "late";
        };
    }

    static String marks(Mark mark, boolean isStrict) {
        return switch (mark) {
            case DASH -> "dash";
            case Mark other when isStrict -> "strict " + other;
            case DOT -> "dot";
            case Mark other -> "any " + other;
        };
    }

    static String qualified(Shape shape) {
        return switch (shape) {
            case Mark.DASH -> "dash";
            case Shape other -> "no dash";
        };
    }

    static List<String> all() {
        List<String> lines = new ArrayList<>();
        for (Object value : new Object[] {null, new Circle(9), new Circle(3), new Circle(1), new Square("s"),
                new Square(new Circle(1)), new Square(new Circle(2)), new Square(null), Mark.DASH, new int[2],
                new String[3], new Object[1], "", new StringBuilder("x"), 4L, 'c'}) lines.add(types(value));
        for (String text : List.of("a", new String("\u0000\u00e9"), "b", "c", "longer")) lines.add(texts(text));
        for (Integer number : Arrays.asList(-1, 100_000, 6, 2, 3, null)) lines.add(numbers(number));
        for (char letter : "a\uffffAz".toCharArray()) lines.add(letters(letter));
        for (Mark mark : Mark.values()) lines.addAll(List.of(marks(mark, false), marks(mark, true), qualified(mark)));
        try {
            marks(null, false);
        } catch (NullPointerException e) {
            lines.add("no mark");
        }
        return lines;
    }

    public static void main(String[] args) {
        List<String> first = all();
        first.forEach(System.out::println);
        for (int round = 0; round < 300; round++) {
            if (!all().equals(first)) System.out.println("differs in round " + round);
        }
    }
}

// What the class library of JDK 21 and later would set up java.lang.invoke for.
import java.util.EnumSet;

public class FirstUses {
    enum Colour { RED, GREEN }

    public static void main(String[] args) {
        Colour colour = Colour.GREEN;
        Object value = "text";
        String kind = switch (value) {
            case Integer number -> "number";
            case String text -> text;
            default -> "other";
        };
        int rank = switch (colour) {
            case RED -> 0;
            case Colour other -> other.ordinal();
        };
        System.out.println(EnumSet.allOf(Colour.class) + " " + kind + " " + rank);
    }
}

import static org.mockito.Mockito.anyInt;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.spy;
import static org.mockito.Mockito.times;
import static org.mockito.Mockito.verify;
import static org.mockito.Mockito.when;

import java.util.Optional;
import java.util.StringJoiner;

/** Mockito's inline mock maker changes final classes, the JDK's too, and all their supertypes. */
public class Mocked {
    static long total(Prices prices, int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += prices.of(i);
        }
        return sum;
    }

    public static void main(String[] arguments) {
        System.out.println(total(new Prices(), 200_000));
        Prices prices = mock(Prices.class);
        when(prices.of(anyInt())).thenReturn(100);
        System.out.println(total(prices, 20) + " " + total(new Prices(), 200_000));
        verify(prices, times(20)).of(anyInt());

        Optional<?> optional = mock(Optional.class);
        when(optional.isEmpty()).thenReturn(true);
        System.out.println(optional.isEmpty() + " " + Optional.of(1).isEmpty());

        StringJoiner joiner = spy(new StringJoiner(",").add("a"));
        when(joiner.length()).thenReturn(5);
        System.out.println(joiner.add("b") + " " + joiner.length() + " " + new StringJoiner(",").add("c").length());
    }
}

/** Debian's Mockito cannot change a class that is in a nest. */
final class Prices {
    int of(int item) {
        return item % 7;
    }
}

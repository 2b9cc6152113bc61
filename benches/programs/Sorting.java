// The library's sorts, on primitives and through chained comparators, and a tree map.
import java.util.*;

public class Sorting {
    record Person(String name, int age, long id) {}

    public static void main(String[] args) {
        Random random = new Random(3);
        int[] numbers = random.ints(100_000).toArray();
        List<Person> people = new ArrayList<>();
        for (int i = 0; i < 20_000; i++) people.add(new Person("name" + random.nextInt(3000), random.nextInt(90), random.nextLong()));
        Bench.run(() -> {
            int[] sorted = numbers.clone();
            Arrays.sort(sorted);
            List<Person> ordered = new ArrayList<>(people);
            ordered.sort(Comparator.comparing(Person::name).thenComparingInt(Person::age).thenComparingLong(Person::id));
            TreeMap<Long, Person> byId = new TreeMap<>();
            for (Person person : ordered) byId.put(person.id(), person);
            return Arrays.hashCode(sorted) + ordered.hashCode() + byId.ceilingKey(0L);
        });
    }
}

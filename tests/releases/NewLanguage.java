// release: 25
// flags: --add-modules=jdk.incubator.vector
import jdk.incubator.vector.*;

/** A compact source file with an instance `main`, patterns, scoped values, the stack walker and vectors. */
sealed interface Shape {}

record Circle(double radius) implements Shape {}

record Pair(Shape first, Shape second) implements Shape {}

static final ScopedValue<String> USER = ScopedValue.newInstance();

String describe(Shape shape) {
    return switch (shape) {
        case Circle(double radius) when radius > 1 -> "large " + radius;
        case Circle _ -> "small";
        case Pair(var first, var second) -> describe(first) + describe(second);
    };
}

void bindUntilOverflow() {
    ScopedValue.where(USER, "inner").run(this::bindUntilOverflow);
}

void main() {
    IO.println(describe(new Pair(new Circle(2), new Circle(1))));
    ScopedValue.where(USER, "outer").run(() -> {
        try {
            bindUntilOverflow();
        } catch (StackOverflowError e) {
            IO.println(USER.get());
        }
    });
    IO.println(USER.isBound());
    var walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
    walker.forEach(frame -> IO.println(frame + " " + frame.getMethodType() + " " + frame.getDeclaringClass()));
    IO.println(Circle[].class.accessFlags() + " " + int.class.isPrimitive() + " " + Shape.class.isInterface());

    int[] numbers = IntStream.range(0, 1003).toArray();
    var species = IntVector.SPECIES_PREFERRED;
    long total = 0;
    for (int i = 0; i < numbers.length; i += species.length()) {
        var vector = IntVector.fromArray(species, numbers, i, species.indexInRange(i, numbers.length));
        total += vector.mul(vector).blend(0, vector.lt(500)).reduceLanes(VectorOperators.ADD);
    }
    IO.println(total + " " + DoubleVector.broadcast(DoubleVector.SPECIES_256, 0).lanewise(VectorOperators.COS).add(8).sqrt());
}

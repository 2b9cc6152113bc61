/** Uses a library that has changed since. Each error comes when the use is reached, and again every time. */
public class Client {
    interface Use { void run() throws Throwable; }

    static class ExtendsFinal extends BecomesFinal {}
    static class ExtendsSealed extends BecomesSealed {}
    static class ExtendsInterface extends BecomesInterface {}
    static class ImplementsClass implements BecomesClass {}
    static class OverridesFinal extends GainsFinalMethod { @Override void call() {} }
    static class LacksMethod implements GainsMethod {}
    static class LacksOneDefault implements LosesOneDefault {}
    static class LacksDefault implements LosesDefault {}
    static class HasTwoDefaults implements Left, Right {}
    static class AssignsToParent { static Parent call() { return new LosesParent(); } }
    static class Throws { static void call() { throw new LosesThrowable(); } }

    static void check(String label, Use use) {
        String first = null;
        for (int round = 0; round < 300; round++) {
            String outcome = "no error";
            try {
                use.run();
            } catch (Throwable error) {
                outcome = error.toString().lines().findFirst().get();
            }
            if (first == null) System.out.println(label + ": " + (first = outcome));
            if (!outcome.split(":")[0].equals(first.split(":")[0])) throw new AssertionError(label + " became " + outcome);
        }
    }

    public static void main(String[] args) {
        check("lost default beside another", () -> LosesOneDefault.callOn(new LacksOneDefault()));
        check("the same through its class", () -> new LacksOneDefault().call());
        check("removed field", () -> new Fields().removed++);
        check("static field", () -> new Fields().becomesStatic++);
        check("instance field", () -> Fields.becomesInstance++);
        check("private field", () -> new Fields().becomesPrivate++);
        check("final field", () -> new Fields().becomesFinal++);
        check("long field", () -> new Fields().becomesLong++);
        check("removed method", () -> new Methods().removed());
        check("removed constructor", () -> new Methods(1));
        check("static method", () -> new Methods().becomesStatic());
        check("instance method", () -> Methods.becomesInstance());
        check("private method", () -> new Methods().becomesPrivate());
        check("native method", () -> new Methods().becomesNative());
        check("other result", () -> new Methods().changesResult());
        check("abstract class", () -> new BecomesAbstract());
        check("final class", () -> new ExtendsFinal());
        check("sealed class", () -> new ExtendsSealed());
        check("extends an interface", () -> new ExtendsInterface());
        check("calls an interface", () -> BecomesInterface.call());
        check("implements a class", () -> new ImplementsClass());
        check("calls a class", () -> ((BecomesClass) null).call());
        check("final method", () -> new OverridesFinal());
        check("new method", () -> GainsMethod.class.getMethod("callOn", GainsMethod.class).invoke(null, new LacksMethod()));
        check("lost default", () -> new LacksDefault().call());
        check("two defaults", () -> new HasTwoDefaults().call());
        check("lost interface", () -> { Marker marker = new LosesInterface(); marker.call(); });
        check("lost superclass", () -> AssignsToParent.call());
        check("lost Throwable", () -> Throws.call());
        check("removed class", () -> new Removed());
        check("removed array element", () -> System.out.println(new Removed[0][0]));
        check("null is no instance", () -> { Object none = null; Removed cast = (Removed) none; });
        check("circular", () -> new Heir());
    }
}

class Heir extends Circular {}

// What Client runs against.
class Fields { static int becomesStatic; private int becomesPrivate; final int becomesFinal = 1; long becomesLong; int becomesInstance; }
class Methods {
    static void becomesStatic() {}
    void becomesInstance() {}
    private void becomesPrivate() {}
    native void becomesNative();
    long changesResult() { return 0; }
}
abstract class BecomesAbstract {}
final class BecomesFinal {}
sealed class BecomesSealed { static final class Only extends BecomesSealed {} }
interface BecomesInterface { static void call() {} }
class BecomesClass { public void call() {} }
class GainsFinalMethod { final void call() {} }
interface GainsMethod { void call(); static void callOn(GainsMethod it) { it.call(); } }
interface LosesDefault { void call(); }
interface LosesOneDefault { void call(); default void other() {} static void callOn(LosesOneDefault it) { it.call(); } }
interface Left { default void call() {} }
interface Right { default void call() {} }
interface Marker { void call(); }
class LosesInterface { public void call() {} }
class Parent {}
class LosesParent {}
class LosesThrowable {}
class Circular extends Heir {}
class Heir {}

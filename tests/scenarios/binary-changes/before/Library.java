// What Client is compiled against.
class Fields { int removed, becomesStatic, becomesPrivate, becomesFinal, becomesLong; static int becomesInstance; }
class Methods {
    void removed() {}
    void becomesStatic() {}
    static void becomesInstance() {}
    void becomesPrivate() {}
    void becomesNative() {}
    int changesResult() { return 0; }
    Methods() {}
    Methods(int removed) {}
}
class BecomesAbstract {}
class BecomesFinal {}
class BecomesSealed {}
class BecomesInterface { static void call() {} }
interface BecomesClass { default void call() {} }
class GainsFinalMethod { void call() {} }
interface GainsMethod {}
interface LosesDefault { default void call() {} }
interface LosesOneDefault { default void call() {} static void callOn(LosesOneDefault it) {} }
interface Left { default void call() {} }
interface Right {}
interface Marker { void call(); }
class LosesInterface implements Marker { public void call() {} }
class Parent {}
class LosesParent extends Parent {}
class LosesThrowable extends RuntimeException {}
class Removed {}
class Circular {}

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** jsr and ret, as compilers before Java 6 used them for finally, and as they never did. */
public class Subroutines extends Check {
    /** Runs {@code static int f(int)} often enough to be compiled. */
    static void run(String label, String body) throws Exception {
        Method method;
        try {
            method = Assembler.link("T", new Assembler(48).method(9, "f", "(I)I", body).bytes()).getMethod("f", int.class);
        } catch (VerifyError error) {
            show(label, "refused");
            return;
        }
        long sum = 0;
        for (int i = 0; i < 4000; i++) {
            try {
                sum = sum * 31 + (int) method.invoke(null, i % 5);
            } catch (InvocationTargetException thrown) {
                if (i < 5) show(label, thrown.getCause(), thrown.getCause().getStackTrace()[0].getLineNumber());
            }
        }
        show(label, sum);
    }

    public static void main(String[] args) throws Exception {
        run("called twice", "jsr >add jsr_w >>add iload_0 ireturn add: astore_1 iinc 0 7 ret 1");
        run("nested", "jsr >a jsr >a iload_0 ireturn a: astore_1 jsr >b jsr >b ret 1 b: astore_2 iinc 0 3 ret 2");
        run("a local keeps its caller's type", """
            iconst_1 istore_2 jsr >sub iload_2 istore_0 ldc_w S:abc astore_2 jsr >sub
            aload_2 invokevirtual M:java/lang/String.length:()I iload_0 iadd ireturn sub: astore_1 iinc 0 1 ret 1""");
        run("finally", """
            try: bipush 12 iload_0 idiv istore_2 end: jsr >finally iload_2 ireturn
            any: astore_3 jsr >finally aload_3 athrow
            finally: astore_1 line: iconst_1 iload_0 iconst_2 isub idiv pop ret 1
            | @try @end @any #0 | LineNumberTable #2 @try #10 @line #20""");
        run("a handler inside", """
            jsr >sub jsr >sub iload_0 ireturn
            sub: astore_1 try: bipush 9 iload_0 idiv istore_0 end: ret 1 catch: pop iinc 0 4 goto >end
            | @try @end @catch #0""");
        run("a handler outside", """
            try: jsr >sub iload_0 ireturn sub: astore_1 iconst_3 iload_0 irem istore_0 ret 1 end: pop iconst_m1 ireturn
            | @try @end @end #0""");
        run("continue from finally", """
            iconst_0 istore_2 loop: iload_0 ifle >done iinc 0 -1 jsr >sub iinc 2 10 goto >loop done: iload_2 ireturn
            sub: astore_1 iinc 2 1 iload_0 iconst_1 iand ifeq >loop ret 1""");
        run("two levels at once", "jsr >a iload_0 ireturn a: astore_1 jsr >b iconst_0 ireturn b: astore_2 iinc 0 1 ret 1");
        run("a switch inside", """
            jsr >sub nop jsr >sub iload_0 ireturn sub: astore_1 iload_0 tableswitch align >>out #0 #1 #0 #2 >>one >>two
            one: iinc 0 1 goto >out two: iload_0 lookupswitch align >>out #0 #1 #0 #2 >>hit hit: iinc 0 40 out: ret 1""");
        run("never returns", "jsr >sub iconst_0 ireturn sub: pop iload_0 ireturn");
        run("far from its callers", "iload_0 ifeq >skip jsr >sub skip: jsr >sub jsr >sub iload_0 ireturn sub: astore_1 "
            + "iinc 0 1 ".repeat(6000) + "iload_0 iconst_1 iand ifne >skip2 iinc 0 1 skip2: ret 1");

        run("recursive", "jsr >sub iload_0 ireturn sub: astore_1 jsr >sub ret 1");
        run("ret of an int", "jsr >sub iload_0 ireturn sub: astore_1 ret 0");
        run("ret of null", "jsr >sub iload_0 ireturn sub: pop aconst_null astore_1 ret 1");
        run("ret without jsr", "ret 0");
        run("loads the address", "jsr >sub iload_0 ireturn sub: astore_1 aload_1 pop ret 1");
        run("returns twice", "jsr >sub ret 1 sub: astore_1 ret 1");
    }
}

/** Ill-typed and malformed classes beside their sound twins, with and without stack maps. */
public class Verification extends Check {
    static final int STATIC = 9;
    static final String OBJECT_INIT = " invokespecial M:java/lang/Object.<init>:()V ";

    static String outcome(Assembler assembler, boolean withMessage) {
        try {
            Assembler.link("T", assembler.bytes());
            return "accepted";
        } catch (LinkageError error) {
            return withMessage ? error.toString().lines().findFirst().get() : error.getClass().getName();
        }
    }

    /** Only the type checker's messages are compared. */
    static void method(String name, String descriptor, String body) {
        for (int version : new int[] {45, 49, 50, 52}) {
            Assembler assembler = new Assembler(version).field(0, "own", "I");
            assembler.superclass = body.contains("AbstractList") ? "java/util/AbstractList" : assembler.superclass;
            assembler.method(name.equals("f") ? STATIC : 1, name, descriptor, body);
            show(version + " " + descriptor + " " + body, outcome(assembler, version > 50));
        }
    }

    static void code(String descriptor, String... bodies) {
        for (String body : bodies) method("f", descriptor, body);
    }

    static void format(String label, Assembler assembler) {
        show(label, outcome(assembler, true));
    }

    public static void main(String[] args) {
        code("()V", "return", "nop", "pop return", "iconst_0 ireturn", "iconst_0 fconst_0 iadd return", "203 return",
            "lconst_0 lconst_0 lconst_0 lconst_0 return", "iload_0 return", "iconst_0 istore 6 return",
            "lconst_0 lstore_0 iconst_0 istore_1 lload_0 return", "lconst_0 lstore_0 iload_1 return",
            "lconst_0 pop return", "lconst_0 pop2 return", "lconst_0 dup return", "lconst_0 iconst_0 swap return",
            "lconst_0 iconst_0 dup_x1 return", "lconst_0 iconst_0 dup_x2 return", "lconst_0 iconst_0 dup2 return",
            "iconst_0 lconst_0 dup2_x1 return", "lconst_0 lconst_0 dup2_x2 return", "lconst_0 iconst_0 pop2 return",
            "iconst_1 newarray 3 return", "iconst_1 newarray 4 iconst_0 baload return",
            "iconst_1 newarray 10 iconst_0 baload return", "iconst_1 newarray 10 iconst_0 aaload return",
            "aconst_null iconst_0 aaload arraylength return", "ldc_w S:a arraylength return", "ldc_w C:T return",
            "ldc2_w S:a return", "ldc_w S:a athrow", "aconst_null athrow", "iconst_0 monitorenter return",
            "iconst_1 multianewarray C:[I 2 return", "new C:[I return", "new C:T checkcast C:T return",
            "new C:java/lang/Object dup" + OBJECT_INIT + "checkcast C:T return", "new C:T" + OBJECT_INIT + "return",
            "new C:java/lang/Object dup dup" + OBJECT_INIT + OBJECT_INIT + "return",
            "aconst_null invokevirtual M:T.<init>:()V return", "invokestatic F:T.own:I return",
            "aconst_null invokeinterface I:java/lang/Runnable.run:()V 2 0 return",
            "aconst_null invokeinterface I:java/lang/Runnable.run:()V 1 0 return", "getstatic M:T.f:()V return",
            "ldc_w S:a getfield F:T.own:I return", "aconst_null fconst_0 putfield F:T.own:I return",
            "goto >end end: return", "goto >end end: return | | StackMapTable #1 3", "return return",
            "iconst_0 goto >end end: return | | StackMapTable #1 4", "return | | StackMapTable #1 64 9",
            "fconst_0 fstore_0 goto >end end: return | | StackMapTable #1 252 @end 1",
            "iconst_0 lookupswitch align >>end #0 #2 #0 #2 >>end #0 #1 >>end end: return | | StackMapTable #1 251 @end",
            "a: nop b: return c: athrow | @a @b @c C:java/lang/String | StackMapTable #1 247 @c 7 C:java/lang/String",
            "a: nop b: return c: athrow | @a @b @c #0 | StackMapTable #1 247 @c 7 C:java/lang/Throwable",
            "a: nop b: return c: athrow | @a @b @c #0 | StackMapTable #1 247 @c 7 C:java/lang/Error");
        code("()I", "return", "fconst_0 freturn", "aconst_null areturn");
        code("(Ljava/lang/Object;)Ljava/lang/String;", "aload_0 areturn", "aload_0 checkcast C:java/lang/String areturn");
        code("(Ljava/lang/Object;)Ljava/lang/Runnable;", "aload_0 areturn");
        code("([I)Ljava/lang/Cloneable;", "aload_0 areturn");
        code("([I)[Ljava/lang/Object;", "aload_0 areturn");
        code("([[I)[Ljava/lang/Object;", "aload_0 areturn");
        code("([Ljava/lang/Integer;)[Ljava/lang/Number;", "aload_0 areturn");
        code("([Ljava/lang/Number;)[Ljava/lang/Integer;", "aload_0 areturn");
        code("(LMissing;)Ljava/lang/Object;", "aload_0 areturn");
        code("(LMissing;)Ljava/lang/Number;", "aload_0 areturn");
        code("(LMissing;)Ljava/lang/Runnable;", "aload_0 areturn");
        String either = "aload_0 aload_0 ifnull >end pop aload_1 end: areturn";
        code("(Ljava/lang/Integer;Ljava/lang/Long;)Ljava/lang/Number;", either);
        code("(Ljava/lang/Integer;Ljava/lang/String;)Ljava/lang/Number;", either);
        code("([Ljava/lang/Integer;[Ljava/lang/Long;)[Ljava/lang/Number;", either);
        code("([[I[[J)[Ljava/lang/Object;", either);
        code("([I[J)[Ljava/lang/Object;", either);

        for (String body : new String[] {"return", "aload_0" + OBJECT_INIT + "return", "aload_0 getfield F:T.own:I return",
                "aload_0 iconst_0 putfield F:T.own:I aload_0" + OBJECT_INIT + "return",
                "aload_0 invokespecial M:java/lang/String.<init>:()V return", "aconst_null athrow"}) {
            method("<init>", "()V", body);
        }
        for (String receiver : new String[] {"aload_0", "aload_1"}) {
            method("g", "(Ljava/util/ArrayList;)V", receiver + " getfield F:java/util/AbstractList.modCount:I return");
            method("g", "(Ljava/lang/String;)V", receiver + " invokevirtual M:java/lang/Object.clone:()Ljava/lang/Object; return");
            method("g", "([I)V", receiver + " invokevirtual M:java/lang/Object.clone:()Ljava/lang/Object; return");
            method("g", "(Ljava/lang/String;)V", receiver + " invokespecial M:java/lang/Object.hashCode:()I return");
        }
        method("g", "()V", "aload_0 invokespecial M:java/lang/String.length:()I return");
        code("()V", "new C:java/util/AbstractList invokespecial M:java/util/AbstractList.<init>:()V return");

        for (int version : new int[] {44, 45, 99}) format("version " + version, new Assembler(version));
        for (int access : new int[] {0x200, 0x601, 0x621, 0x411, 0x2001, 0x8000}) {
            Assembler assembler = new Assembler(55);
            assembler.access = access;
            format("class flags " + access, assembler);
        }
        for (int access : new int[] {3, 0x50, 0x18}) format("field flags " + access, new Assembler(55).field(access, "a", "I"));
        for (int access : new int[] {3, 0x100, 0x402, 0x408, 0x420}) {
            format("method flags " + access, new Assembler(55).method(access, "m", "()V", ""));
        }
        for (String name : new String[] {"", "a.b", "a/b", "<x>", "a-b"}) {
            format("field " + name, new Assembler(55).field(0, name, "I"));
            format("method " + name, new Assembler(55).method(0x100, name, "()V", ""));
        }
        for (String type : new String[] {"", "V", "II", "La", "La.b;", "La//b;", "[", "[[La/b;"}) {
            format("type " + type, new Assembler(55).field(0, "a", type));
            format("result " + type, new Assembler(55).method(0x100, "m", "()" + type, ""));
        }
        format("two fields", new Assembler(55).field(0, "a", "I").field(0, "a", "J").field(8, "a", "I"));
        format("two methods", new Assembler(55).method(0x100, "m", "()V", "").method(0x100, "m", "()V", ""));
        format("no code", new Assembler(55).method(0, "m", "()V", ""));
        format("native code", new Assembler(55).method(0x100, "m", "()V", "return"));
        format("few locals", new Assembler(55).method(0, "m", "(JJJ)V", "return"));
        format("many arguments", new Assembler(55).method(0x100, "m", "(" + "I".repeat(255) + ")V", ""));
        format("instance <clinit>", new Assembler(55).method(0, "<clinit>", "()V", "return"));
        format("valued <init>", new Assembler(55).method(0, "<init>", "()I", "return"));
        format("empty range", new Assembler(55).method(0, "m", "()V", "a: return | @a @a @a #0"));
        String variable = " #0 #1 U:a U:I #0", table = "return | | LocalVariableTable #1" + variable;
        format("one variable", new Assembler(55).method(0, "m", "()V", table + " | LocalVariableTypeTable #1" + variable));
        format("variable twice", new Assembler(55).method(0, "m", "()V", table + " | LocalVariableTable #1" + variable));
        format("type twice", new Assembler(55).method(0, "m", "()V", table + " | LocalVariableTypeTable #2" + variable + variable));
        format("type of nothing", new Assembler(55).method(0, "m", "()V", table + " | LocalVariableTypeTable #1 #0 #1 U:b U:I #0"));
        format("bad line", new Assembler(55).method(0, "m", "()V", "return | | LineNumberTable #1 #1 #1"));
    }
}

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.*;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/**
 * Writes classes that javac never would. Code is a list of words:
 * a mnemonic, a byte ({@code 7}), two bytes ({@code #300}), a label ({@code end:}), the two-byte or four-byte
 * offset of one ({@code >end}, {@code >>end}), {@code align}, or a constant ({@code C:Name}, {@code F:Name.field:I},
 * {@code M:Name.method:()V}, {@code I:} for an interface method, {@code S:text}).
 */
public class Assembler {
    private static final List<String> MNEMONICS = Pattern.compile("\\S+").matcher("""
        nop aconst_null iconst_m1 iconst_0 iconst_1 iconst_2 iconst_3 iconst_4 iconst_5 lconst_0 lconst_1 fconst_0
        fconst_1 fconst_2 dconst_0 dconst_1 bipush sipush ldc ldc_w ldc2_w iload lload fload dload aload
        iload_0 iload_1 iload_2 iload_3 lload_0 lload_1 lload_2 lload_3 fload_0 fload_1 fload_2 fload_3
        dload_0 dload_1 dload_2 dload_3 aload_0 aload_1 aload_2 aload_3 iaload laload faload daload aaload baload
        caload saload istore lstore fstore dstore astore istore_0 istore_1 istore_2 istore_3 lstore_0 lstore_1
        lstore_2 lstore_3 fstore_0 fstore_1 fstore_2 fstore_3 dstore_0 dstore_1 dstore_2 dstore_3 astore_0 astore_1
        astore_2 astore_3 iastore lastore fastore dastore aastore bastore castore sastore pop pop2 dup dup_x1 dup_x2
        dup2 dup2_x1 dup2_x2 swap iadd ladd fadd dadd isub lsub fsub dsub imul lmul fmul dmul idiv ldiv fdiv ddiv
        irem lrem frem drem ineg lneg fneg dneg ishl lshl ishr lshr iushr lushr iand land ior lor ixor lxor iinc
        i2l i2f i2d l2i l2f l2d f2i f2l f2d d2i d2l d2f i2b i2c i2s lcmp fcmpl fcmpg dcmpl dcmpg ifeq ifne iflt ifge
        ifgt ifle if_icmpeq if_icmpne if_icmplt if_icmpge if_icmpgt if_icmple if_acmpeq if_acmpne goto jsr ret
        tableswitch lookupswitch ireturn lreturn freturn dreturn areturn return getstatic putstatic getfield putfield
        invokevirtual invokespecial invokestatic invokeinterface invokedynamic new newarray anewarray arraylength
        athrow checkcast instanceof monitorenter monitorexit wide multianewarray ifnull ifnonnull goto_w jsr_w
        """).results().map(MatchResult::group).toList();

    private static class Bytes extends ByteArrayOutputStream {
        Bytes u2(int... values) {
            for (int value : values) writeBytes(new byte[] {(byte) (value >> 8), (byte) value});
            return this;
        }

        Bytes add(Bytes other) {
            writeBytes(other.toByteArray());
            return this;
        }
    }

    private final int version;
    private final Map<String, Integer> indices = new HashMap<>();
    private final Bytes pool = new Bytes(), fields = new Bytes(), methods = new Bytes();
    private final Map<String, Integer> labels = new HashMap<>();
    private int fieldCount, methodCount;
    public int access = 0x21, maxStack = 6, maxLocals = 6;
    public String superclass = "java/lang/Object";

    /** The class is named T. */
    public Assembler(int version) {
        this.version = version;
    }

    private int constant(String text) {
        if (indices.containsKey(text)) return indices.get(text);
        String rest = text.substring(2);
        Bytes entry = new Bytes();
        int tag = " U     CSFMIN".indexOf(text.charAt(0)), colon = rest.indexOf(':'), dot = rest.indexOf('.');
        entry.write(tag);
        switch (text.charAt(0)) {
            case 'C', 'S' -> entry.u2(constant("U:" + rest));
            case 'N' -> entry.u2(constant("U:" + rest.substring(0, colon)), constant("U:" + rest.substring(colon + 1)));
            case 'U' -> {
                try {
                    new DataOutputStream(entry).writeUTF(rest);
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            }
            default -> entry.u2(constant("C:" + rest.substring(0, dot)), constant("N:" + rest.substring(dot + 1)));
        }
        pool.add(entry);
        indices.put(text, indices.size() + 1);
        return indices.size();
    }

    private Bytes assemble(String source) {
        Bytes out = new Bytes();
        int instruction = 0;
        for (String word : source.trim().split("\\s+")) {
            if (MNEMONICS.contains(word)) {
                instruction = out.size();
                out.write(MNEMONICS.indexOf(word));
            } else if (word.equals("align")) out.writeBytes(new byte[-out.size() & 3]);
            else if (word.endsWith(":")) labels.put(word.substring(0, word.length() - 1), out.size());
            else if (word.startsWith(">")) {
                int offset = labels.getOrDefault(word.replace(">", ""), 0) - instruction;
                if (word.startsWith(">>")) out.u2(offset >> 16);
                out.u2(offset);
            } else if (word.startsWith("@")) out.u2(labels.get(word.substring(1)));
            else if (word.startsWith("#")) out.u2(Integer.parseInt(word.substring(1)));
            else if (word.indexOf(':') == 1) out.u2(constant(word));
            else if (!word.isEmpty()) out.write(Integer.parseInt(word));
        }
        return out;
    }

    private Bytes attribute(String name, Bytes contents) {
        return new Bytes().u2(constant("U:" + name), contents.size() >> 16, contents.size()).add(contents);
    }

    public Assembler field(int access, String name, String descriptor) {
        fields.u2(access, constant("U:" + name), constant("U:" + descriptor), 0);
        fieldCount++;
        return this;
    }

    /**
     * The body is code, then after a {@code |} its handlers, then after each further one an attribute's name and
     * contents. Those are written like code, and {@code @label} is a label's place. An empty body means no code.
     */
    public Assembler method(int access, String name, String descriptor, String body) {
        methods.u2(access, constant("U:" + name), constant("U:" + descriptor), body.isEmpty() ? 0 : 1);
        methodCount++;
        if (body.isEmpty()) return this;
        String[] parts = (body + (body.contains("|") ? "" : "|")).split("\\|", -1);
        assemble(parts[0]);
        Bytes code = assemble(parts[0]), handlers = assemble(parts[1]);
        Bytes all = new Bytes().u2(maxStack, maxLocals, code.size() >> 16, code.size()).add(code);
        all.u2(handlers.size() / 8).add(handlers).u2(parts.length - 2);
        for (int i = 2; i < parts.length; i++) {
            String[] attribute = parts[i].trim().split("\\s+", 2);
            all.add(attribute(attribute[0], assemble(attribute[1])));
        }
        methods.add(attribute("Code", all));
        return this;
    }

    public byte[] bytes() {
        Bytes body = new Bytes().u2(access, constant("C:T"), constant("C:" + superclass), 0);
        body.u2(fieldCount).add(fields).u2(methodCount).add(methods).u2(0);
        return new Bytes().u2(0xCAFE, 0xBABE, 0, version, indices.size() + 1).add(pool).add(body).toByteArray();
    }

    /** Defines the class in a loader of its own, and links it. */
    public static Class<?> link(String name, byte[] bytes) {
        Class<?> defined = new OwnCopyLoader("assembled", Assembler.class.getClassLoader()).define(name, bytes);
        defined.getConstructors();
        return defined;
    }
}

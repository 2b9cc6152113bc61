import java.io.StringWriter;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.List;
import javax.tools.ToolProvider;
import net.bytebuddy.agent.ByteBuddyAgent;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Replaces every method of every loaded class, the JDK's too, between runs of javac that must all agree. */
public class Everything implements ClassFileTransformer {
    private static final int VERSION = 7;

    /** Puts a nop before each method's code, and makes the constant pool anew. */
    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] given) {
        if (old == null) {
            return null;
        }
        // ASM refuses versions that it does not know.
        byte[] bytes = given.clone();
        bytes[VERSION] = (byte) Math.min(given[VERSION], 61);
        var writer = new ClassWriter(0);
        new ClassReader(bytes).accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String generic, String[] thrown) {
                return new MethodVisitor(Opcodes.ASM9, super.visitMethod(access, name, type, generic, thrown)) {
                    @Override
                    public void visitCode() {
                        super.visitCode();
                        visitInsn(Opcodes.NOP);
                    }
                };
            }
        }, 0);
        bytes = writer.toByteArray();
        bytes[VERSION] = given[VERSION];
        return bytes;
    }

    static void compile(String source) throws Exception {
        var javac = ToolProvider.getSystemJavaCompiler();
        var files = javac.getStandardFileManager(null, null, null).getJavaFileObjects(source);
        boolean hasCompiled = javac.getTask(new StringWriter(), null, null, List.of("-d", "."), null, files).call();
        System.out.println(hasCompiled + " " + Arrays.hashCode(Files.readAllBytes(Path.of("Covered.class"))));
    }

    public static void main(String[] arguments) throws Exception {
        Instrumentation tool = ByteBuddyAgent.install();
        compile(arguments[0]);
        var transformer = new Everything();
        tool.addTransformer(transformer, true);
        Class<?>[] all = Arrays.stream(tool.getAllLoadedClasses()).filter(tool::isModifiableClass).toArray(Class[]::new);
        tool.retransformClasses(all);
        compile(arguments[0]);
        tool.removeTransformer(transformer);
        tool.retransformClasses(all);
        compile(arguments[0]);
    }
}

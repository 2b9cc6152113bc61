import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.zip.*;
import javax.tools.*;

/**
 * Turns batches of generated sources into jars, with the output that they give on this VM. It stays
 * running, so that javac warms up only once. Each line of input is a first seed, an end, and a folder.
 */
public class Oracle {
    public static void main(String[] args) throws Exception {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        StandardJavaFileManager files = javac.getStandardFileManager(null, null, null);
        PrintStream answers = System.out;
        for (Scanner requests = new Scanner(System.in); requests.hasNextLine(); answers.println("done")) {
            String[] request = requests.nextLine().split(" ", 3);
            Path folder = Path.of(request[2]), jar = folder.resolve("programs.jar");
            File[] sources = folder.toFile().listFiles();
            try (var zip = new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(jar)))) {
                var options = List.of("-proc:none", "-nowarn", "-g:none", "-implicit:none");
                if (!javac.getTask(null, new Zipper(files, zip), null, options, null, files.getJavaFileObjects(sources)).call()) {
                    System.exit(1);
                }
            }
            Arrays.stream(sources).forEach(File::delete);
            try (var loader = new URLClassLoader(new URL[] {jar.toUri().toURL()});
                    var expected = new PrintStream(folder.resolve("expected").toFile())) {
                System.setOut(expected);
                loader.loadClass("Driver").getMethod("main", String[].class).invoke(null, (Object) request);
            }
        }
    }

    static class Zipper extends ForwardingJavaFileManager<JavaFileManager> {
        private final ZipOutputStream zip;

        Zipper(JavaFileManager files, ZipOutputStream zip) {
            super(files);
            this.zip = zip;
            zip.setLevel(Deflater.BEST_SPEED);
        }

        @Override public JavaFileObject getJavaFileForOutput(Location location, String name, JavaFileObject.Kind kind, FileObject source) {
            return new SimpleJavaFileObject(URI.create(name), kind) {
                @Override public OutputStream openOutputStream() throws IOException {
                    zip.putNextEntry(new ZipEntry(name + ".class"));
                    return new FilterOutputStream(zip) {
                        @Override public void write(byte[] bytes, int start, int length) throws IOException { zip.write(bytes, start, length); }
                        @Override public void close() {}
                    };
                }
            };
        }
    }
}

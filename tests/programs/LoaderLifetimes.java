import java.lang.ref.WeakReference;

/** What keeps a loader alive, and what must not. */
public class LoaderLifetimes extends Check {
    public static class Plugin implements Runnable {
        @Override public void run() { probe(); }
    }

    public static class Counter {}

    public static class Prober implements Runnable {
        @Override public void run() {
            try {
                new Absent();
            } catch (NoClassDefFoundError e) {
                show("probe", e.getMessage(), e.getCause());
            }
        }
    }

    public static class Absent {}

    static Runnable prober;

    public static void probe() { prober.run(); }

    static WeakReference<ClassLoader> runPlugin() throws Exception {
        var loader = new OwnCopyLoader("plugin", LoaderLifetimes.class.getClassLoader(), "LoaderLifetimes$Plugin");
        ((Runnable) loader.make("LoaderLifetimes$Plugin")).run();
        return new WeakReference<>(loader);
    }

    public static void main(String[] args) throws Exception {
        ClassLoader own = LoaderLifetimes.class.getClassLoader();
        var lacking = new ClassLoader(own) {
            @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                if (name.endsWith("Absent")) throw new ClassNotFoundException(name);
                return super.loadClass(name, resolve);
            }
        };
        prober = (Runnable) new OwnCopyLoader("library", lacking, "LoaderLifetimes$Prober").make("LoaderLifetimes$Prober");
        WeakReference<ClassLoader> plugin = runPlugin();
        show("the caller of a failed resolution is collected", collectUntil(() -> plugin.get() == null));
        probe();

        int[] definitions = {0};
        var front = new ClassLoader(null) {
            @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
                definitions[0]++;
                return new OwnCopyLoader("hidden behind", own, name).loadClass(name);
            }
        };
        for (int i = 0; i < 3; i++) {
            Class.forName("LoaderLifetimes$Counter", true, front);
            System.gc();
        }
        show("a loader keeps the class that it once gave", definitions[0]);

        attempt("under another name", () -> new OwnCopyLoader("misplaced", own).define("Other", OwnCopyLoader.bytesOf("LoaderLifetimes$Counter")));
    }
}

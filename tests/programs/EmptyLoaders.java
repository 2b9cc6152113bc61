// flags: -XX:MaxMetaspaceSize=24m
/** Loaders that define no class are freed too. */
public class EmptyLoaders extends Check {
    public static void main(String[] args) throws Exception {
        int found = 0;
        for (int i = 0; i < 150_000; i++) {
            found += new ClassLoader() {}.loadClass("Check") == Check.class ? 1 : 0;
        }
        long used = 0;
        for (var pool : java.lang.management.ManagementFactory.getMemoryPoolMXBeans()) {
            if (pool.getName().equals("Metaspace")) used = pool.getPeakUsage().getUsed();
        }
        show("loaders", found, used < 36 << 20);
    }
}

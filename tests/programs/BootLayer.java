// flags: -Xshare:off
import java.lang.module.ModuleDescriptor;
import java.lang.module.ResolvedModule;
import java.net.URL;
import java.util.*;
import java.util.spi.ToolProvider;

/**
 * The boot layer and the built-in loaders are the same whether they were built or restored.
 * HotSpot 17's own archive duplicates enum constants, hence the flag.
 */
public class BootLayer extends Check {
    static <T> SortedSet<String> sorted(Collection<T> items) {
        return new TreeSet<>(items.stream().map(Object::toString).toList());
    }

    public static void main(String[] args) throws Throwable {
        ModuleLayer layer = ModuleLayer.boot();
        Module base = Object.class.getModule(), sql = java.sql.Date.class.getModule(), own = BootLayer.class.getModule();
        show("roots", layer.parents().get(0) == ModuleLayer.empty(), layer.configuration().parents().get(0) == java.lang.module.Configuration.empty(),
            base.getLayer() == layer, layer.findModule("java.sql").get() == sql, base.getName() == "java.base", layer.modules().contains(sql));
        for (String name : sorted(layer.modules().stream().map(Module::getName).toList())) {
            Module module = layer.findModule(name).get();
            ResolvedModule resolved = layer.configuration().findModule(name).get();
            ModuleDescriptor descriptor = module.getDescriptor();
            show(name, module.getClassLoader() == null ? null : module.getClassLoader().getName(), resolved.reference().location(),
                sorted(resolved.reads().stream().map(ResolvedModule::name).toList()).hashCode(), module.getPackages().hashCode(),
                layer.modules().stream().filter(module::canRead).count(), module.getPackages().stream().filter(module::isExported).count(),
                module.getPackages().stream().filter(it -> module.isExported(it, sql)).count(),
                descriptor.requires().stream().filter(it -> it.modifiers().contains(ModuleDescriptor.Requires.Modifier.TRANSITIVE)).count());
        }
        ClassLoader app = ClassLoader.getSystemClassLoader();
        show("loaders", app.getName(), app.getParent() == ClassLoader.getPlatformClassLoader(), app.getUnnamedModule() == own,
            app.isRegisteredAsParallelCapable(), app.getDefinedPackages().length);
        show("services", ToolProvider.findFirst("jar").get().getClass().getModule(), java.nio.file.spi.FileSystemProvider.installedProviders().size());
        URL resource = Object.class.getResource("Object.class");
        show("resources", resource, resource.openStream().readAllBytes().length, Object.class.getPackage().isSealed());
        failure("not exported", () -> Class.forName("jdk.internal.misc.VM").getMethod("isBooted").invoke(null));
        failure("not open", () -> String.class.getDeclaredField("value").setAccessible(true));
    }
}

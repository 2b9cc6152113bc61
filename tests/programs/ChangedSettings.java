import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;

/** The settings that can be changed while the VM runs. */
public class ChangedSettings extends Check {
    static final HotSpotDiagnosticMXBean BEAN = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);

    static void set(String name, String value) {
        try {
            BEAN.setVMOption(name, value);
            show(name, BEAN.getVMOption(name).getValue(), BEAN.getVMOption(name).isWriteable(), BEAN.getVMOption(name).getOrigin());
        } catch (IllegalArgumentException e) {
            show(name, "refuses", value);
        }
    }

    public static void main(String[] args) {
        set("HeapDumpOnOutOfMemoryError", "true");
        set("HeapDumpPath", "123");
        set("MinHeapFreeRatio", "10");
        set("MaxHeapFreeRatio", "20");
        set("MinHeapFreeRatio", "21");
        set("MaxHeapFreeRatio", "101");
        set("MaxHeapFreeRatio", "-1");
        set("MaxHeapSize", "1000000");
    }
}

import java.io.File;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.tools.ExecFileLoader;

/** Prints what JaCoCo has recorded of a class file. */
public class Coverage {
    public static void main(String[] arguments) throws Exception {
        var recorded = new ExecFileLoader();
        recorded.load(new File(arguments[0]));
        var coverage = new CoverageBuilder();
        new Analyzer(recorded.getExecutionDataStore(), coverage).analyzeAll(new File(arguments[1]));
        for (var method : coverage.getClasses().iterator().next().getMethods()) {
            System.out.println(method.getName() + " " + method.getInstructionCounter() + " " + method.getBranchCounter());
        }
    }
}

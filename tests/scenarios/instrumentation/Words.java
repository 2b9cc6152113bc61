/** Gets hot, so that a later run finds its code in the cache. */
public class Words {
    static class Source {
        static String word() {
            return "apple";
        }
    }

    static int hash() {
        int sum = 0;
        for (int i = 0; i < 300_000; i++) {
            sum = 31 * sum + Source.word().charAt(i % 5);
        }
        return sum;
    }

    static void print() {
        System.out.println(Source.word() + " " + hash());
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 1) {
            print();
            var self = com.sun.tools.attach.VirtualMachine.attach(Long.toString(ProcessHandle.current().pid()));
            self.loadAgent(arguments[0]);
            try {
                self.loadAgentLibrary("missing");
            } catch (com.sun.tools.attach.AgentLoadException refused) {
                System.out.println("a missing library is refused");
            }
            self.detach();
            new ProcessBuilder(System.getenv("JCMD"), self.id(), "JVMTI.agent_load", arguments[0]).start().waitFor();
        }
        if (arguments.length != 0) {
            var transformer = Agent.replacing("Words$Source", "le", "ly");
            Agent.instrumentation.addTransformer(transformer, true);
            Agent.instrumentation.retransformClasses(Source.class);
            print();
            Agent.instrumentation.removeTransformer(transformer);
            Agent.instrumentation.retransformClasses(Source.class);
        }
        print();
    }
}

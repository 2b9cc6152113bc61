import net.bytebuddy.agent.ByteBuddyAgent;
import net.bytebuddy.agent.builder.AgentBuilder;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.matcher.ElementMatchers;

/** Byte Buddy attaches to its own VM, and puts advice on a method that is hot. */
public class Advised {
    public static class Doubling {
        @Advice.OnMethodExit
        static void exit(@Advice.Return(readOnly = false) int result) {
            result *= 2;
        }
    }

    static long sum() {
        long sum = 0;
        for (int i = 0; i < 200_000; i++) {
            sum += Covered.classify(i);
        }
        return sum;
    }

    public static void main(String[] arguments) {
        System.out.println(sum());
        var instrumentation = ByteBuddyAgent.install();
        var installed = new AgentBuilder.Default()
                .disableClassFormatChanges()
                .with(AgentBuilder.RedefinitionStrategy.RETRANSFORMATION)
                .with(AgentBuilder.Listener.StreamWriting.toSystemOut().withErrorsOnly())
                .type(ElementMatchers.named("Covered"))
                .transform((builder, type, loader, module, domain) ->
                        builder.visit(Advice.to(Doubling.class).on(ElementMatchers.named("classify"))))
                .installOn(instrumentation);
        System.out.println(sum());
        installed.reset(instrumentation, AgentBuilder.RedefinitionStrategy.RETRANSFORMATION);
        System.out.println(sum());
    }
}

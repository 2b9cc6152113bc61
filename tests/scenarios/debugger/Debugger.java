import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Does to {@link Debuggee} what an IDE does, and prints what it sees. */
public class Debugger {
    static VirtualMachine vm;
    static EventRequestManager requests;
    static ClassType debuggee;
    static ThreadReference thread;
    static List<String> source;

    /** Resumes the program until something happens. */
    static Event next() throws Exception {
        vm.resume();
        return await();
    }

    static Event await() throws Exception {
        Event event = vm.eventQueue().remove().eventIterator().next();
        if (event instanceof LocatableEvent located) {
            thread = located.thread();
        }
        return event;
    }

    static String at(Location location) {
        return location == null ? "nowhere" : location.method().name() + ":" + location.lineNumber();
    }

    static <R extends EventRequest> R enabled(R request) {
        request.enable();
        return request;
    }

    static BreakpointRequest breakAt(String comment) throws Exception {
        int line = source.indexOf(source.stream().filter(it -> it.endsWith("// " + comment)).findFirst().get()) + 1;
        return enabled(requests.createBreakpointRequest(debuggee.locationsOfLine(line).get(0)));
    }

    /** Prints each event up to the stage with this name. */
    static void runTo(String stage) throws Exception {
        while (true) {
            Event event = next();
            if (event instanceof BreakpointEvent hit && hit.location().method().name().equals("stage")) {
                if (((StringReference) thread.frame(0).getArgumentValues().get(0)).value().equals(stage)) {
                    return;
                }
            } else {
                System.out.println(describe(event));
            }
        }
    }

    static String describe(Event event) {
        String place = event instanceof LocatableEvent located ? " at " + at(located.location()) : "";
        if (event instanceof ExceptionEvent thrown) {
            String origin = thrown.location().declaringType() == debuggee ? place : "";
            return thrown.exception().type().name() + origin + ", caught " + at(thrown.catchLocation());
        } else if (event instanceof ModificationWatchpointEvent write) {
            return write.field() + " from " + write.valueCurrent() + " to " + write.valueToBe() + place;
        } else if (event instanceof AccessWatchpointEvent read) {
            return read.field() + " is " + read.valueCurrent() + place;
        } else if (event instanceof MethodExitEvent exit) {
            return "returns " + exit.returnValue() + place;
        }
        return event.getClass().getSimpleName() + place;
    }

    static void printFrame(int depth) throws Exception {
        StackFrame frame = thread.frame(depth);
        var line = new StringBuilder(at(frame.location()));
        for (LocalVariable variable : frame.visibleVariables()) {
            Value value = frame.getValue(variable);
            Object shown = value instanceof ArrayReference array ? array.getValues() : value;
            line.append(" ").append(variable.name()).append("=").append(shown.toString().replaceAll("id=\\d+", ""));
        }
        System.out.println(line);
    }

    static void set(StackFrame frame, String name, Value value) throws Exception {
        frame.setValue(frame.visibleVariableByName(name), value);
    }

    static void step(int depth) throws Exception {
        StepRequest request = requests.createStepRequest(thread, StepRequest.STEP_LINE, depth);
        List.of("java.*", "jdk.*", "sun.*").forEach(request::addClassExclusionFilter);
        request.enable();
        next();
        requests.deleteEventRequest(request);
        printFrame(0);
    }

    static void stepsAndLocals() throws Exception {
        runTo("warm");
        printFrame(1);
        Value words = thread.frame(1).getValue(thread.frame(1).visibleVariableByName("words"));
        List<Value> arguments = List.of(words, vm.mirrorOf(1.5));
        System.out.println(debuggee.invokeMethod(thread, debuggee.methodsByName("describe").get(0), arguments, 0));
        System.out.println(vm.instanceCounts(List.of(debuggee))[0] + " " + debuggee.instances(0).size());
        BreakpointRequest inMix = breakAt("mix");
        next();
        requests.deleteEventRequest(inMix);
        printFrame(0);
        step(StepRequest.STEP_INTO);
        set(thread.frame(0), "x", vm.mirrorOf(30));
        step(StepRequest.STEP_OVER);
        step(StepRequest.STEP_OUT);
        step(StepRequest.STEP_OVER);
        runTo("in mix");
        printFrame(1);
        set(thread.frame(1), "half", vm.mirrorOf(1000.0));
        set(thread.frame(1), "label", vm.mirrorOf("changed"));
        printFrame(1);
    }

    static void events() throws Exception {
        runTo("exceptions");
        EventRequest thrown = enabled(requests.createExceptionRequest(null, true, true));
        runTo("fields");
        thrown.disable();
        Field balance = debuggee.fieldByName("balance");
        List<EventRequest> watches = List.of(
                enabled(requests.createAccessWatchpointRequest(balance)),
                enabled(requests.createModificationWatchpointRequest(balance)));
        runTo("methods");
        requests.deleteEventRequests(watches);
        MethodEntryRequest entries = requests.createMethodEntryRequest();
        MethodExitRequest exits = requests.createMethodExitRequest();
        entries.addClassFilter(debuggee);
        exits.addClassFilter(debuggee);
        List<EventRequest> both = List.of(enabled(entries), enabled(exits));
        for (int count = 0; count < 5; count++) {
            System.out.println(describe(next()));
        }
        requests.deleteEventRequests(both);
    }

    static void endFrames() throws Exception {
        runTo("frames");
        BreakpointRequest repeated = breakAt("repeated");
        next();
        System.out.println(thread.ownedMonitors().contains(debuggee.classObject()));
        set(thread.frame(0), "times", vm.mirrorOf(3L));
        thread.popFrames(thread.frame(0));
        System.out.println(at(thread.frame(0).location()) + " " + thread.ownedMonitors().size());
        next();
        printFrame(0);
        repeated.disable();
        BreakpointRequest square = breakAt("square");
        next();
        square.disable();
        thread.forceEarlyReturn(vm.mirrorOf(-9));
    }

    static void throwInto() throws Exception {
        runTo("stop");
        ClassType type = (ClassType) vm.classesByName("java.lang.IllegalArgumentException").get(0);
        ObjectReference exception = type.newInstance(thread, type.concreteMethodByName("<init>", "()V"), List.of(), 0);
        exception.disableCollection();
        BreakpointRequest digit = breakAt("digit");
        next();
        digit.disable();
        thread.stop(exception);
    }

    static void hotSwap(Path newFile) throws Exception {
        runTo("running");
        vm.redefineClasses(Map.of(vm.classesByName("Swapped").get(0), Files.readAllBytes(newFile)));
        System.out.println("obsolete: " + thread.frame(1).location().method().isObsolete());
    }

    static ThreadReference named(String name) {
        return vm.allThreads().stream().filter(it -> it.name().equals(name)).findFirst().get();
    }

    static void threads() throws Exception {
        runTo("threads");
        ThreadReference spinner = named("spinner");
        ObjectReference lock = named("blocked").currentContendedMonitor();
        System.out.println(lock.owningThread().name() + " " + lock.entryCount() + " " + named("blocked").status());
        System.out.println(spinner.isSuspended() + " " + spinner.threadGroup().name() + " " + spinner.frameCount());
        System.out.println(spinner.ownedMonitorsAndFrames().get(0).stackDepth());
        StackFrame frame = spinner.frame(0);
        System.out.println(((LongValue) frame.getValue(frame.visibleVariableByName("rounds"))).value() > 1_000_000);
        set(frame, "note", vm.mirrorOf("from the debugger"));
        debuggee.setValue(debuggee.fieldByName("mayStop"), vm.mirrorOf(true));
        MonitorContendedEnteredRequest entered = requests.createMonitorContendedEnteredRequest();
        entered.addThreadFilter(named("blocked"));
        entered.addCountFilter(1);
        entered.enable();
        System.out.println(((MonitorContendedEnteredEvent) next()).monitor().equals(lock));
    }

    static void virtualThread() throws Exception {
        if (Runtime.version().feature() >= 21) {
            breakAt("virtual");
            next();
            System.out.println(thread.referenceType().name() + " " + thread.isSuspended());
            step(StepRequest.STEP_OVER);
            set(thread.frame(0), "before", vm.mirrorOf(2));
            step(StepRequest.STEP_OVER);
        }
    }

    public static void main(String[] arguments) throws Exception {
        source = Files.readAllLines(Path.of(arguments[1]));
        var connector = Bootstrap.virtualMachineManager().attachingConnectors().stream()
                .filter(it -> it.name().endsWith("SocketAttach")).findFirst().get();
        var settings = connector.defaultArguments();
        settings.get("hostname").setValue("127.0.0.1");
        settings.get("port").setValue(arguments[0]);
        vm = connector.attach(settings);
        requests = vm.eventRequestManager();
        System.out.println(describe(await()));
        ClassPrepareRequest prepared = requests.createClassPrepareRequest();
        prepared.addClassFilter("Debuggee");
        prepared.enable();
        debuggee = (ClassType) ((ClassPrepareEvent) next()).referenceType();
        breakAt("stage");
        stepsAndLocals();
        events();
        endFrames();
        throwInto();
        hotSwap(Path.of(arguments[2]));
        threads();
        virtualThread();
        runTo("uncaught");
        enabled(requests.createExceptionRequest(null, false, true));
        System.out.println(describe(next()));
        System.out.println(describe(next()));
    }
}

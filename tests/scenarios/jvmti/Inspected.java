/** Its native methods are in the agent's library, which it never loads. */
public class Inspected {
    interface Sized {
        int LIMIT = 3;
    }

    static class Link {
        int weight;
        Object next;
    }

    static class Node extends Link implements Sized {
        Object other;
    }

    static native void describe();

    static native void heap(Node first);

    static native void tag(Object object);

    static native int frees();

    static native int waits();

    static native void hold(Thread sleeper);

    static native void converse(Thread fresh);

    public static void main(String[] arguments) throws Exception {
        System.out.println(System.getProperty("from.outside"));
        describe();

        Node first = new Node();
        first.next = new Node();
        first.other = new Object[] {null, new Node()};
        heap(first);
        synchronized (first) {
            first.wait(1);
        }
        tag(new Object());
        for (int attempt = 0; attempt < 1000 && frees() == 0; attempt++) {
            System.gc();
            Thread.sleep(10);
        }
        System.out.println(waits() + " wait, " + frees() + " free");

        Thread sleeper = new Thread(() -> {
            try {
                Thread.sleep(600_000);
            } catch (InterruptedException woken) {
                System.out.println("woken");
            }
        }, "sleeper");
        sleeper.start();
        while (sleeper.getState() != Thread.State.TIMED_WAITING) {
            Thread.sleep(1);
        }
        hold(sleeper);
        sleeper.join();
        converse(new Thread("agent"));
    }
}

// release: 21
// flags: --finalization=disabled
import java.lang.ref.*;

/** With finalization off, an object that has a finalizer dies like any other. */
public class NoFinalizers {
    static volatile Object revived;

    @SuppressWarnings("removal")
    protected void finalize() {
        revived = this;
    }

    public static void main(String[] args) throws InterruptedException {
        var queue = new ReferenceQueue<Object>();
        var reference = new PhantomReference<Object>(new NoFinalizers(), queue);
        do System.gc(); while (queue.remove(10) != reference && revived == null);
        System.out.println(revived);
    }
}

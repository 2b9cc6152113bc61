/** Says which VM and class library are running it. */
public class Hello {
    public static void main(String[] args) {
        System.out.println("Hello from " + System.getProperty("java.vm.name") + " on JDK " + Runtime.version());
    }
}

public interface Greeter {
    default int greet() {
        return 100;
    }
}

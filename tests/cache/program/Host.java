class Host {
    static class Secret { private static int value = 9; }

    static class Reader {
        static void prepare() { new Host(); }
        static int read() { return Secret.value; }
    }
}

class Base {
    int other() { return 5; }
    int kind() { return 2; }
}

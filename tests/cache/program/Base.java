class Base {
    int kind() { return 1; }
}

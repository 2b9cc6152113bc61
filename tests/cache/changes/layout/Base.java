class Base {
    long first = -1;
    int second = -1;

    int kind() { return 1; }
}

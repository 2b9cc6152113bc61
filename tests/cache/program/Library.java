class Library {
    static int scale(int i) { return i * 11; }
}

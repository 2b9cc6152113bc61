class Shape {
    int sides() { return 0; }
}

class Shapes {
    static Shape first() { return new Shape(); }
    static Shape second() { return new Shape(); }
}

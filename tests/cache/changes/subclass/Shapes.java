class Shapes {
    static class Square extends Shape { @Override int sides() { return 4; } }

    static Shape first() { return new Shape(); }
    static Shape second() { return (Shape) square(); }
    static Object square() { return new Square(); }
}

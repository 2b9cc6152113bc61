class Point extends Base {
    int x = 10, y = 20;
}

//! Folding, value numbering, load elimination, branch conversion and locks.

use insta::assert_snapshot;

use crate::mock::Mock;

#[test]
fn constants_and_checks_flow_into_callees() {
    let vm = Mock::new(
        "int x, y;
        static int scale(int v, int by) { return by == 0 ? -1 : v * by; }
        static int f(T p, T q) { return scale(p.x, 8) + scale(p.y, 1) + p.x * 8 + q.x; }",
    );
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = parameter(1)
      guard not equal v0, null
      v2 = load T.x v0
      v3 = shl v2, 3
      v4 = load T.y v0
      v5 = add v3, v4
      v6 = add v5, v3
      guard not equal v1, null
      v7 = load T.x v1
      v8 = add v6, v7
      return v8
    ");
}

#[test]
fn a_load_is_repeated_only_if_its_place_may_have_changed() {
    let vm = Mock::new(
        "int x, y; volatile int v; static native void unknown();
        int otherField(T q) { int a = x; q.y = 1; return a + x; }
        int alias(T q) { int a = x; q.x = 1; return a + x; }
        int call() { int a = x; unknown(); return a + x; }
        int acquire() { int a = x + v; return a + x; }
        int forwarded() { x = 3; return x; }",
    );
    let loads = |name| vm.ir(name).matches("load T.x").count();
    assert_eq!(["otherField", "alias", "call", "acquire", "forwarded"].map(loads), [1, 2, 2, 2, 0]);
}

#[test]
fn a_store_is_dropped_only_if_nothing_can_see_it() {
    let vm = Mock::new(
        "int x;
        void overwritten() { x++; x++; }
        int read(T q) { q.x = 0; x = 1; int a = q.x; x = 2; return a; }
        void mayThrow(int n) { x = 1; x = 2 / n; }",
    );
    assert_eq!(["overwritten", "read", "mayThrow"].map(|name| vm.ir(name).matches("store").count()), [1, 3, 2]);
}

#[test]
fn an_index_that_is_known_to_fit_is_not_checked() {
    let vm = Mock::new(
        "static int masked(int[] a, int h) { return a.length > 0 ? a[h & a.length - 1] : 0; }
        static int maybeEmpty(int[] a, int h) { return a[h & a.length - 1]; }
        static int tested(int[] a, int i) { return i >= 0 && i < a.length ? a[i] : 0; }
        static int halfTested(int[] a, int i) { return i < a.length ? a[i] : 0; }",
    );
    let checks = |name| vm.ir(name).matches("guard below").count();
    assert_eq!(["masked", "maybeEmpty", "tested", "halfTested"].map(checks), [0, 1, 0, 1]);
}

#[test]
fn a_returned_truth_becomes_a_branch_and_keeps_its_meaning_for_nan() {
    let vm = Mock::new(
        "static native void yes();
        static boolean notBelow(double a, double b) { return !(a < b); }
        static void f(double a, double b) { if (notBelow(a, b)) yes(); }",
    );
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = parameter(1)
      branch less v0, v1 -> b1 b2
    b1:
      jump -> b3
    b2:
      call T.yes
      jump -> b3
    b3 from b1 b2:
      return
    ");
}

#[test]
fn a_path_that_decides_the_next_branch_skips_it() {
    let vm = Mock::new(
        "static native int g(int n);
        static int decided(int a) { int kind = a < 0 ? 1 : 2; return kind == 1 ? g(kind) : 0; }
        static int usedLater(int a) { int kind = a < 0 ? g(1) & 1 : 2; if (kind == 2) g(0); return kind; }",
    );
    assert_eq!(["decided", "usedLater"].map(|name| vm.ir(name).matches("branch").count()), [1, 2]);
}

#[test]
fn only_an_unpredictable_branch_becomes_a_select() {
    let mut vm = Mock::new("static int f(int a, int b) { return a < 0 ? b + 1 : b; }");
    vm.branches = vec![("f", vec![[40, 60]])];
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = parameter(1)
      v2 = add v1, 1
      v3 = select less v0, 0, v2, v1
      return v3
    ");
    vm.branches = vec![("f", vec![[2, 98]])];
    assert!(vm.ir("f").contains("branch"));
}

#[test]
fn nested_and_adjacent_locks_are_taken_once() {
    let vm = Mock::new(
        "int n; static native void unknown();
        synchronized void add() { n++; }
        synchronized void nested() { add(); }
        void adjacent() { add(); add(); }
        void apart() { add(); unknown(); add(); }
        synchronized void other(T t) { t.add(); }",
    );
    let locks = |name| ["monitor_enter", "monitor_exit"].map(|op| vm.ir(name).matches(op).count());
    assert_eq!(["nested", "adjacent", "apart", "other"].map(locks), [[1, 1], [1, 1], [2, 2], [2, 2]]);
}

//! Partial escape analysis.

use insta::assert_snapshot;
use rjit_jit::Feature;

use crate::mock::Mock;

const CLASSES: &str = "
    static final class Pt { final int x; Pt(int x) { this.x = x; } }
    static final class Cell { int n; Cell next; synchronized void add() { n++; } }
    static native void keep(Object o);";

fn allocations(vm: &Mock, name: &str) -> usize {
    vm.ir(name).matches("= new").count()
}

#[test]
fn an_object_is_allocated_only_on_the_path_where_it_escapes() {
    let vm = Mock::new(&format!(
        "{CLASSES} static int f(int a) {{ Cell c = new Cell(); c.n = a; if (a < 0) {{ keep(c); return 0; }} return c.n; }}"
    ));
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      branch less v0, 0 -> b1 b2
    b1:
      v1 = new T$Cell
      store T$Cell.n v1, v0
      call T.keep, v1
      return 0
    b2:
      return v0
    ");
}

#[test]
fn objects_that_meet_in_a_phi_stay_removed_unless_their_identity_shows() {
    let mut vm = Mock::new(&format!(
        "{CLASSES}
        static int merged(int a) {{ Cell c = new Cell(); if (a < 0) {{ c = new Cell(); c.n = a; }} c.n++; return c.n; }}
        static int aliased(int a) {{ Cell c = new Cell(), d = a < 0 ? c : new Cell(); d.n = 1; return c.n; }}
        static int carried(int n) {{ Pt p = new Pt(0); while (p.x < n) p = new Pt(p.x * 2 + 1); return p.x; }}
        static int chained(int n) {{ Cell c = null; while (n-- > 0) {{ Cell d = new Cell(); d.next = c; c = d; }} return c.next.n; }}"
    ));
    assert_eq!(["merged", "aliased", "carried", "chained"].map(|name| allocations(&vm, name)), [0, 3, 0, 1]);
    vm.options.disabled.insert(Feature::DoEscapeAnalysis);
    assert_eq!(allocations(&vm, "merged"), 2);
}

#[test]
fn only_an_immutable_object_is_mixed_with_a_real_one() {
    let vm = Mock::new(&format!(
        "{CLASSES}
        static int immutable(Pt p, int a) {{ if (a < 0) p = new Pt(a); keep(null); return p.x; }}
        static int mutable(Cell c, int a) {{ if (a < 0) c = new Cell(); keep(null); return c.n; }}
        static int escapesAnyway(Pt p, int a) {{ if (a < 0) p = new Pt(a); keep(p); return p.x; }}
        static int least(int[] all) {{ Pt best = null; for (int x : all) if (best == null || x < best.x) best = new Pt(x); return best.x; }}
        static int inLoop(Pt p, int n) {{ while (p.x < n) p = new Pt(p.x * 2 + 1); return p.x; }}"
    ));
    assert_eq!(
        ["immutable", "mutable", "escapesAnyway", "least", "inLoop"].map(|name| allocations(&vm, name)),
        [0, 1, 1, 0, 0]
    );
    assert!(!vm.ir("escapesAnyway").contains("select"));
}

#[test]
fn a_lock_is_taken_only_if_its_object_escapes() {
    let vm = Mock::new(&format!(
        "{CLASSES}
        static int local() {{ Cell c = new Cell(); c.add(); c.add(); return c.n; }}
        static void escapesLocked() {{ Cell c = new Cell(); c.next = c; synchronized (c) {{ keep(c); }} }}"
    ));
    assert_snapshot!(vm.ir("local"), @"
    b0:
      return 2
    ");
    assert_snapshot!(vm.ir("escapesLocked"), @"
    b0:
      v0 = new T$Cell
      lock_new(1) v0
      store T$Cell.next v0, v0
      call T.keep, v0
      monitor_exit v0
      return
    ");
}

#[test]
fn a_short_loop_over_varargs_is_unrolled_and_its_array_removed() {
    let vm = Mock::new(
        "static int sum(int... all) { int sum = 0; for (int each : all) sum += each; return sum; }
        static int f(int a, int b) { return sum(a, b, 5); }",
    );
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = parameter(1)
      v2 = add v0, v1
      v3 = add v2, 5
      return v3
    ");
}

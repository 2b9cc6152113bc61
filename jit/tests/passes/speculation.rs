//! Bets on the profile and the class hierarchy, and what is compiled once they are lost.

use insta::assert_snapshot;
use rjit_abi::frames::Reason;

use crate::mock::Mock;

#[test]
fn a_side_that_never_ran_is_left_out_until_it_does() {
    let mut vm = Mock::new("static native int rare(); static int f(int a) { return a < 0 ? rare() : a / 4; }");
    vm.branches = vec![("f", vec![[100, 0]])];
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      guard not less v0, 0
      v1 = shr v0, 2
      return v1
    ");
    vm.lost = vec![Reason::Unreached];
    assert!(vm.ir("f").contains("call T.rare"));
}

#[test]
fn a_rare_side_is_sampled_and_inlined_once_it_keeps_running() {
    let mut vm = Mock::new(
        "static int g(int a) { return a * a + a * 31 + 7; } static int f(int a) { return a < 0 ? g(a) : 0; }",
    );
    vm.branches = vec![("f", vec![[1000, 1]])];
    let parts = |vm: &Mock| ["sample", "call T.g"].map(|part| vm.ir("f").contains(part));
    assert_eq!(parts(&vm), [true, true]);
    vm.lost = vec![Reason::Underestimated];
    assert_eq!(parts(&vm), [false, false]);
}

#[test]
fn calls_are_bound_by_the_hierarchy_then_by_the_profile() {
    let mut vm = Mock::new(
        "static abstract class Shape { abstract int sides(); int one() { return 1; } }
        static class Tri extends Shape { int sides() { return 3; } }
        static class Quad extends Shape { int sides() { return 4; } }
        static class Hex extends Shape { int sides() { return 6; } }
        static class Hep extends Shape { int sides() { return 7; } }
        static class Oct extends Shape { int sides() { return 8; } }
        static int f(Shape s) { return s.one() + s.sides(); }",
    );
    vm.receivers = vec!["T$Tri"];
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      guard not equal v0, null
      guard exactly T$Tri v0
      return 4
    ");
    vm.receivers = vec!["T$Tri", "T$Quad"];
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      guard not equal v0, null
      branch exactly T$Tri v0 -> b1 b2
    b1:
      jump -> b3
    b2:
      guard exactly T$Quad v0
      jump -> b3
    b3 from b1 b2:
      v1 = phi 3, 4
      v2 = add v1, 1
      return v2
    ");
    vm.receivers = vec!["T$Tri", "T$Quad", "T$Hex", "T$Hep", "T$Oct"];
    assert_eq!(["branch exactly", "call"].map(|part| vm.ir("f").matches(part).count()), [4, 1]);
    vm.receivers.clear();
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      guard not equal v0, null
      v1 = class_of v0
      v2 = metadata(-4, int) v1
      v3 = call v2, v0
      v4 = add v3, 1
      return v4
    ");
}

#[test]
fn classes_that_inherit_one_method_share_its_inlined_copy() {
    let mut vm = Mock::new(
        "static class A { int n() { return 1; } } static class B extends A {} static class C extends A { int n() { return 2; } }
        static int f(A a) { return a.n(); }",
    );
    vm.receivers = vec!["T$A", "T$B"];
    assert!(vm.ir("f").ends_with("guard equal v2, T$A.n\n  return 1\n"));
}

#[test]
fn an_exact_type_outweighs_a_polluted_profile() {
    let mut vm = Mock::new(
        "interface Op { int on(int x); }
        static class Twice implements Op { public int on(int x) { return 2 * x; } }
        static class Other implements Op { public int on(int x) { return x; } }
        static int apply(Op op, int x) { return op.on(x); }
        static int f(int x) { return apply(new Twice(), x); }",
    );
    vm.receivers = vec!["T$Other"];
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = shl v0, 1
      return v1
    ");
}

#[test]
fn a_handler_is_compiled_once_a_check_has_failed() {
    let mut vm =
        Mock::new("static int f(int a, int b) { try { return a / b; } catch (ArithmeticException e) { return 7; } }");
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = parameter(1)
      guard not equal v1, 0
      v2 = div v0, v1
      return v2
    ");
    vm.lost = vec![Reason::ZeroDivisor];
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = parameter(1)
      branch equal v1, 0 -> b1 b4
    b1:
      v2 = runtime(arithmetic_exception) 0L, 0L
      branch instance ArithmeticException v2 -> b2 b3
    b2:
      return 7
    b3:
      runtime(throw) v2
      unreachable
    b4:
      v3 = div v0, v1
      return v3
    ");
}

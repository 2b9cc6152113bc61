//! Rotation, hoisting, range checks, strips and vectors.

use insta::assert_snapshot;
use rjit_abi::frames::Reason;

use crate::mock::Mock;

/// The instructions of the innermost loop: the blocks from the last one that a later block jumps back to.
fn hot_part(ir: &str) -> String {
    let blocks: Vec<&str> = ir.split("\nb").collect();
    let name = |block: &str| block.split([' ', ':']).next().unwrap().to_owned();
    let back_edge = |start: usize| {
        (start..blocks.len())
            .find(|&end| blocks[end].trim_end().ends_with(&format!("jump -> b{}", name(blocks[start]))))
    };
    let (start, end) =
        (1..blocks.len()).rev().find_map(|start| Some((start, back_edge(start)?))).expect("there is a loop");
    blocks[start..=end].join("\nb")
}

#[test]
fn a_counted_loop_keeps_only_its_work() {
    let mut vm = Mock::new(
        "int[] data; int scale; long f(int n) { long sum = 0; for (int i = 0; i < n; i++) sum += data[i] * scale; return sum; }",
    );
    vm.branches = vec![("f", vec![[100, 100_000]])];
    assert_snapshot!(vm.ir("f"), @"
    b0:
      v0 = parameter(0)
      v1 = parameter(1)
      branch less 0, v1 -> b1 b8
    b1:
      v2 = load T.data v0
      guard not equal v2, null
      v3 = array_length v2
      v4 = load T.scale v0
      v5 = convert(long) v1
      v6 = add v5, -1L
      v7 = convert(long) v3
      guard below 0L, v7
      guard below v6, v7
      jump -> b2
    b2 from b1 b6:
      v8 = phi 0L, v19
      v9 = phi 0, v20
      v10 = convert(long) v9
      v11 = add v10, 16384L
      v12 = min v5, v11
      v13 = convert(int) v12
      jump -> b3
    b3 from b2 b4:
      v14 = phi v8, v19
      v15 = phi v9, v20
      v16 = load int[] v2, v15
      v17 = mul v16, v4
      v18 = convert(long) v17
      v19 = add v14, v18
      v20 = add v15, 1
      branch less v20, v13 -> b4 b5
    b4:
      jump -> b3
    b5:
      branch less v20, v1 -> b6 b7
    b6:
      poll
      jump -> b2
    b7:
      jump -> b9
    b8:
      jump -> b9
    b9 from b8 b7:
      v21 = phi 0L, v19
      return v21
    ");
}

#[test]
fn a_load_stays_in_a_loop_that_may_change_it() {
    let vm = Mock::new(
        "int x, y; volatile int v;
        int otherField(T q, int n) { int s = 1; for (int i = 0; i < n; i++) { s *= x; q.y = s; } return s; }
        int alias(T q, int n) { int s = 1; for (int i = 0; i < n; i++) { s *= x; q.x = s; } return s; }
        int acquire(int n) { int s = 1; for (int i = 0; i < n; i++) s *= x + v; return s; }
        static int tested(Object o, int n) { int s = 1; for (int i = 0; i < n; i++) if (s > i && o instanceof T t) s *= t.x; return s; }",
    );
    let loads = |name| hot_part(&vm.ir(name)).matches("load T.x").count();
    assert_eq!(["otherField", "alias", "acquire", "tested"].map(loads), [0, 1, 1, 1]);
}

#[test]
fn only_a_linear_index_that_is_always_used_loses_its_check() {
    let vm = Mock::new(
        "static int linear(int[] a, int k, int n) { int s = 1; for (int i = 0; i < n; i++) s *= a[2 * i + k]; return s; }
        static int strided(int[] a, int k, int n) { int s = 1; for (int i = n; i >= 0; i -= 3) s *= a[i * k]; return s; }
        static int squared(int[] a, int n) { int s = 1; for (int i = 0; i < n; i++) s *= a[i * i]; return s; }
        static int sometimes(int[] a, int n) { int s = 1; for (int i = 0; i < n; i++) if (s > i) s *= a[i - 1]; return s; }",
    );
    let checks = |name| hot_part(&vm.ir(name)).matches("guard below").count();
    assert_eq!(["linear", "strided", "squared", "sometimes"].map(checks), [0, 0, 1, 1]);
}

#[test]
fn a_counted_loop_polls_only_between_strips_and_a_short_one_is_bet_to_need_none() {
    let mut vm = Mock::new(
        "static int counted(int n) { int s = 1; for (int i = 0; i < n; i++) s *= i; return s; }
        static int open(int n) { int s = 0; while (n > 1) { n = n * 5 >> 3; s++; } return s; }",
    );
    let polls = |vm: &Mock, name| [hot_part(&vm.ir(name)), vm.ir(name)].map(|ir| ir.matches("poll").count());
    assert_eq!(["counted", "open"].map(|name| polls(&vm, name)), [[0, 0], [1, 1]]);
    vm.branches = vec![("counted", vec![[100, 100_000]])];
    assert_eq!(polls(&vm, "counted"), [0, 1]);
}

#[test]
fn vectors_are_used_where_order_and_width_allow() {
    let mut vm = Mock::new(
        "static void scale(float[] a, float[] b, float k) { for (int i = 0; i < a.length; i++) a[i] += k * b[i]; }
        static int dot(int[] a, int[] b) { int s = 0; for (int i = 0; i < a.length; i++) s += a[i] * b[i]; return s; }
        static void mask(byte[] a) { for (int i = 0; i < a.length; i++) a[i] ^= 5; }
        static float rounding(float[] a) { float s = 0; for (int i = 0; i < a.length; i++) s += a[i]; return s; }
        static void highBits(byte[] a) { for (int i = 0; i < a.length; i++) a[i] = (byte) (a[i] + a[i] >> 1); }
        static void prefix(int[] a) { int s = 0; for (int i = 0; i < a.length; i++) a[i] = s += a[i]; }",
    );
    let names = ["scale", "dot", "mask", "rounding", "highBits", "prefix"];
    vm.branches = names.map(|name| (name, vec![[100, 100_000]])).into();
    assert_eq!(names.map(|name| vm.ir(name).contains("vector_loop")), [true, true, true, false, false, false]);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn vectors_are_wide_while_they_fit_in_registers() {
    let terms: String = (0..12).map(|term| format!(" + (a[i] * {} ^ {})", 101 + 2 * term, 50 + term)).collect();
    let loops = [
        ("bytes", "byte", "a[i] = (byte) (-a[i] + k ^ 5)"),
        ("shorts", "short", "a[i] = (short) (a[i] * k - 1 << 2)"),
        ("ints", "int", "a[i] = Math.max(Math.abs(a[i] * k) >> k, a[i] >>> 3 | 8)"),
        ("longs", "long", "a[i] = (a[i] << k) - (a[i] >>> 9) & 77"),
        ("floats", "float", "a[i] = -Math.abs(a[i] * 2) / (a[i] + 1)"),
        ("doubles", "double", "a[i] = -Math.sqrt(Math.abs(a[i] - 2))"),
        ("least", "int", "k = Math.min(k, a[i])"),
        ("crowded", "int", &format!("a[i] = k{terms}")),
    ];
    let method = |(name, element, body)| {
        format!("static int {name}({element}[] a, int k) {{ for (int i = 0; i < a.length; i++) {body}; return k; }}")
    };
    let mut vm = Mock::new(&loops.map(method).concat());
    vm.branches = loops.map(|(name, ..)| (name, vec![[100, 100_000]])).into();
    for (name, ..) in loops {
        const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];
        let is_wide = vm.compile(&vm.request(name)).code.array_windows().any(|bytes| *bytes == VZEROUPPER);
        assert!(vm.ir(name).contains("vector_loop"), "{name}");
        assert_eq!(is_wide, name != "crowded" && is_x86_feature_detected!("avx2"), "{name}");
    }
}

/// How many reads and guards stay in the loop, where half the iterations take a branch with this `condition`.
fn left_behind(condition: &str, lost: &[Reason]) -> [usize; 2] {
    let mut vm = Mock::new(&format!(
        "static int f(int[] a, int[] b, int k, int n) {{
            int s = 0;
            for (int i = 0; i < n; i++) {{ int x = a[i]; if ({condition}) s = s * 3 + b[i - 1] + b[k]; else s ^= x; }}
            return s;
        }}"
    ));
    (vm.branches, vm.lost) = (vec![("f", vec![[100, 100_000], [50_000, 50_000]])], lost.into());
    let hot = hot_part(&vm.ir("f"));
    ["load", "guard below"].map(|op| hot.matches(op).count())
}

#[test]
fn bounds_checks_leave_a_branch_only_if_the_data_decide_it() {
    assert_eq!(left_behind("x > 0", &[]), [2, 0]);
    assert_eq!(left_behind("i > k", &[]), [3, 2]);
    assert_eq!(left_behind("x > 0", &[Reason::OccasionalCheck]), [3, 2]);
}

#[test]
fn longs_are_divided_by_a_reciprocal_only_where_division_is_slow() {
    let mut vm =
        Mock::new("static long f(long s, long by, int n) { for (int i = 0; i < n; i++) s = s * s % by; return s; }");
    vm.branches = vec![("f", vec![[100, 100_000]])];
    for is_slow in [false, true] {
        vm.options.slow_long_division = is_slow;
        assert_eq!(hot_part(&vm.ir("f")).contains("rem "), !is_slow);
    }
}

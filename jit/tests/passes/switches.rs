//! For each switch, a method that its pass changes and a near miss that it leaves alone, with the IR of both.
//!
//! `INSTA_UPDATE=always cargo test --test passes` rewrites `snapshots/` after a change that was meant.

use rjit_abi::frames::Reason;
use rjit_jit::Feature::{self, *};

use crate::mock::Mock;

/// The members of a class `T` with methods `hit` and `miss`, and the profile of their branches.
struct Case(Feature, &'static str, [&'static [[u32; 2]]; 2]);

const NO_PROFILE: [&[[u32; 2]]; 2] = [&[], &[]];
const LONG_LOOPS: [&[[u32; 2]]; 2] = [&[[100, 100_000]]; 2];
/// Each needs those before it. Those after the one that a case is about are off, to keep its IR short.
const LOOP_PASSES: &[Feature] = &[
    RotateLoops,
    HoistInvariants,
    RangeCheckElimination,
    CarryStores,
    UseReciprocals,
    UseCountedLoopSafepoints,
    UseSuperWord,
];

const COMMON: &str = "
    int x, y;
    static native int unknown(Object o);
    static class A { int n() { return 1; } int m() { return 2; } }
    static class B extends A { int m() { return 3; } }";

#[rustfmt::skip]
const CASES: &[Case] = &[
    Case(Inline, "static int twice(int a) { return a + a; }
        static int hit(int a) { return twice(a); }
        static int miss(int a) { return unknown(null); }", NO_PROFILE),
    Case(PruneBranches, "
        static int hit(int a) { return a < 0 ? unknown(null) : a; }
        static int miss(int a) { return a < 0 ? unknown(null) : a; }", [&[[100, 0]], &[[80, 20]]]),
    Case(UseTypeProfile, "
        static int hit(A a) { return a.m(); }
        static int miss(int n) { return new A().m(); }", NO_PROFILE),
    Case(UseCHA, "
        static int hit(A a) { return a.n(); }
        static int miss(A a) { return a.m(); }", NO_PROFILE),
    Case(InlineIntrinsics, "
        static int hit(int a) { return Long.bitCount(a); }
        static long miss(int a) { return Long.reverse(a); }", NO_PROFILE),
    Case(UseValueNumbering, "
        static int hit(int a, int b) { return (a - b) * (a - b); }
        static int miss(int a, int b) { return (a - b) * (b - a); }", NO_PROFILE),
    Case(EliminateLoads, "
        int hit(T t) { int a = x; t.y = 1; return a + x; }
        int miss(T t) { int a = x; t.x = 1; return a + x; }", NO_PROFILE),
    Case(EliminateStores, "
        void hit(int a) { x = 1; y = a; x = 2; }
        void miss(int a) { x = 1; y = 6 / a; x = 2; }", NO_PROFILE),
    Case(EliminateDeadCode, "
        static void hit(int a) { int unused = a * a; }
        int miss(int a) { return x = a * a; }", NO_PROFILE),
    Case(DoEscapeAnalysis, "
        static int hit(int a) { T t = new T(); t.x = a; unknown(null); return t.x; }
        static int miss(int a) { return unknown(new T()); }", NO_PROFILE),
    Case(EliminateAllocations, "
        static int hit(int a) { int[] all = new int[16]; all[3] = a; unknown(null); return all[3]; }
        static int miss(int a) { int[] all = new int[17]; all[3] = a; unknown(null); return all[3]; }", NO_PROFILE),
    Case(EliminateAutoBox, "
        static int hit(int a) { Integer box = a; unknown(null); return box; }
        static int miss(int a) { Integer box = a; unknown(box); return box; }", NO_PROFILE),
    Case(EliminateLocks, "synchronized void add() { x++; }
        synchronized void hit(T t) { add(); }
        synchronized void miss(T t) { t.add(); }", NO_PROFILE),
    Case(CoarsenLocks, "synchronized void add() { x++; }
        void hit() { add(); add(); }
        void miss() { add(); unknown(null); add(); }", NO_PROFILE),
    Case(ThreadJumps, "
        static int hit(int a) { int kind = a < 0 ? unknown(null) & 1 : 2; return kind == 2 ? unknown(null) : 0; }
        static int miss(int a) { int kind = a < 0 ? unknown(null) & 3 : a; return kind == 2 ? unknown(null) : 0; }", NO_PROFILE),
    Case(ConvertBranches, "
        static int hit(int a, int b) { return a < 0 ? b + 1 : b; }
        static int miss(int a, int b) { return a < 0 ? b / 7 : b; }", [&[[40, 60]]; 2]),
    Case(MergeBounds, "
        static int hit(int c, int b) { return c >= '0' && c <= '9' ? b / 7 : 0; }
        static int miss(int c, int b) { return c >= '0' && b <= '9' ? b / 7 : 0; }", NO_PROFILE),
    Case(PeelLoops, "
        static int hit(int n, T t) { while (n > 9) n -= t.x; return n; }
        static int miss(int n, T t) { while (n > 9) n -= unknown(t); return n; }", NO_PROFILE),
    Case(RotateLoops, "
        static int hit(int n) { while (n > 9) n = n * 5 >> 3; return n; }
        static int miss(int n) { do n = n * 5 >> 3; while (n > 9); return n; }", NO_PROFILE),
    Case(HoistInvariants, "
        int hit(int n) { do y = n = n * x; while (n > 9); return n; }
        int miss(int n) { do x = n = n * x; while (n > 9); return n; }", NO_PROFILE),
    Case(RangeCheckElimination, "
        static void hit(int[] a, int n) { for (int i = 0; i < n; i++) a[2 * i] = i; }
        static void miss(int[] a, int n) { for (int i = 0; i < n; i++) a[i * i] = i; }", LONG_LOOPS),
    Case(CollapseLoops, "
        static int hit(int n, int s) { for (int i = 0; i < n; i++) s += 3; return s; }
        static int miss(int n, int s) { for (int i = 0; i < n; i++) s *= 3; return s; }", NO_PROFILE),
    Case(CarryStores, "
        void hit(T t, int n) { t.y = 0; for (int i = 0; i < n; i++) { x += i; t.y = i; } }
        void miss(T t, int n) { t.y = 0; for (int i = 0; i < n; i++) { x += i; t.x = i; } }", LONG_LOOPS),
    Case(UseReciprocals, "
        static int hit(int n, int by) { int s = 1; for (int i = 0; i < n; i++) s *= i / by; return s; }
        static int miss(int n, int of) { int s = 1; for (int i = 1; i < n; i++) s *= of / i; return s; }", LONG_LOOPS),
    Case(UseCountedLoopSafepoints, "
        static int hit(int n) { int s = 1; for (int i = 0; i < n; i++) s *= i; return s; }
        static int miss(int n) { int s = 1; for (int i = 0; i < n; i += s) s *= i; return s; }", LONG_LOOPS),
    Case(UseSuperWord, "
        static int hit(int[] a) { int s = 0; for (int each : a) s += each; return s; }
        static float miss(float[] a) { float s = 0; for (float each : a) s += each; return s; }", LONG_LOOPS),
];

#[test]
fn each_pass_obeys_its_switch_and_leaves_its_near_miss_alone() {
    for &feature in Feature::ALL {
        let Case(_, members, [hit, miss]) =
            CASES.iter().find(|case| case.0 == feature).unwrap_or_else(|| panic!("{feature:?} has no case"));
        let mut vm = Mock::new(&format!("{COMMON} {members}"));
        vm.branches = vec![("hit", hit.to_vec()), ("miss", miss.to_vec())];
        vm.receivers = if feature == UseTypeProfile { vec!["T$B"] } else { vec![] };
        vm.lost = if feature == PeelLoops { vec![Reason::LoopPredicate] } else { vec![] };
        let later = LOOP_PASSES.iter().skip_while(|&&pass| pass != feature).skip(1);
        later.for_each(|&pass| vm.options.disabled.insert(pass));
        let [hit, miss] = ["hit", "miss"].map(|name| vm.ir(name));
        assert!(vm.compile(&vm.request("hit")).applied.contains(feature), "{feature:?} does not say that it fired");

        vm.options.disabled.insert(feature);
        assert_ne!(vm.ir("hit"), hit, "{feature:?} changes nothing");
        assert_eq!(vm.ir("miss"), miss, "{feature:?} changes its near miss");
        insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
            insta::assert_snapshot!(feature.name(), format!("hit:\n{hit}\nmiss:\n{miss}"));
        });
    }
}

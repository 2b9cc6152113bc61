//! What the output tells the runtime.

use rjit_abi::frames::{Location, OnThrow, Reason, Resume};
use rjit_jit::{Request, Symbol, Tier};

use crate::mock::Mock;

#[test]
fn guards_share_an_exit_until_a_side_effect_or_until_it_is_taken_often() {
    let mut vm = Mock::new(
        "int x;
        static int pure(T a, T b, T c) { return a.x + b.x + c.x; }
        static int stores(T a, T b) { a.x = 1; return b.x; }",
    );
    let exits = |vm: &Mock, name| -> Vec<Reason> {
        vm.compile(&vm.request(name)).frames.sites.iter().flat_map(|site| site.trap).map(|trap| trap.reason).collect()
    };
    assert_eq!(exits(&vm, "pure"), [Reason::Shared]);
    assert_eq!(exits(&vm, "stores"), [Reason::NullCheck; 2]);
    vm.lost = vec![Reason::Shared];
    assert_eq!(exits(&vm, "pure"), [Reason::NullCheck; 3]);
}

#[test]
fn a_site_describes_inlined_scopes_removed_objects_and_their_locks() {
    let vm = Mock::new(
        "int n; Object held; static native void unknown();
        synchronized void visit() { unknown(); }
        static Object f(Object o) { T t = new T(); t.n = 7; t.held = o; t.visit(); return t.held; }",
    );
    let frames = vm.compile(&vm.request("f")).frames;
    let site = frames.sites.iter().find(|site| site.resume == Resume::After).unwrap();
    assert_eq!((frames.scopes_of(site).count(), site.elided_locks, site.on_throw), (2, 1, OnThrow::Deoptimize));
    let ([object], &[slot]) = (site.removed.of(&frames.removed), site.references.of(&frames.references)) else {
        panic!("{frames:?}")
    };
    let values: Vec<Location> = object.fields.of(&frames.fields).iter().map(|field| field.value).collect();
    assert_eq!(values, [Location::SmallInt(7), Location::Reference(slot)]);
}

#[test]
fn a_call_gets_a_landing_pad_once_it_has_thrown() {
    let mut vm =
        Mock::new("static native int g(); static int f() { try { return g(); } catch (Error e) { return 0; } }");
    let lands =
        |vm: &Mock| vm.compile(&vm.request("f")).frames.sites.iter().any(|it| matches!(it.on_throw, OnThrow::Land(_)));
    assert!(!lands(&vm));
    vm.lost = vec![Reason::Threw];
    assert!(lands(&vm));
}

#[test]
fn every_loop_can_be_entered_in_both_tiers_though_that_makes_the_flow_irreducible() {
    let vm = Mock::new(
        "static int f(int n, Object lock) {
            int sum = 0;
            outer: while (n-- > 0) {
                if (n % 3 == 0) synchronized (lock) { for (int j = 0; j < n; j++) if ((sum += j) % 7 == 0) continue outer; }
                sum ^= n;
            }
            return sum;
        }",
    );
    let request = vm.request("f");
    let code = rjit_jit::Vm::code(&vm, request.method).unwrap().code;
    let headers: Vec<u16> =
        code.instructions().flat_map(|it| it.instruction.branch_target().filter(|&to| to < it.bci)).collect();
    assert_eq!(headers.len(), 3);
    for (osr_bci, tier) in headers.into_iter().flat_map(|bci| [(Some(bci), Tier::Quick), (Some(bci), Tier::Optimizing)])
    {
        let compiled = vm.compile(&Request { osr_bci, tier, ..request });
        let profiles = compiled.relocations.iter().any(|relocation| relocation.symbol == Symbol::Profile(0));
        assert_eq!(profiles, tier == Tier::Quick);
    }
}

//! `java.lang.ref` and weak roots, in each kind of collection.

use rjit_heap::{Cause, Config, Policy, Root, RootKind, Strength};

use crate::mock::*;

fn referent(vm: &Vm, reference: usize) -> u32 {
    identity(load(vm.stack[reference] + LAYOUT.referent as usize))
}

/// Takes the pending list, and gives the places of its references on the stack in ascending order.
fn pending(vm: &Vm) -> Vec<usize> {
    let mut places = Vec::new();
    let mut reference = vm.heap().take_pending_references();
    while reference != 0 {
        places.push(vm.stack.iter().position(|&object| object == reference).unwrap());
        let discovered = reference + LAYOUT.discovered as usize;
        reference = load(discovered);
        store(discovered, 0);
    }
    assert!(!vm.heap().has_pending_references());
    places.sort();
    places
}

/// Weak references go before the finalizer runs, and phantom ones and weak roots only after it.
fn life_of_a_finalizable_object(vm: &mut Vm, prepare: fn(&mut Vm), collect: fn(&mut Vm)) {
    let (object, alive) = (vm.push(0), vm.push_node());
    vm.grow_list(object, 2);
    let [weak, finalizer, phantom] =
        [Strength::Weak, Strength::Final, Strength::Phantom].map(|it| vm.push_reference(it, object));
    let (weak_to_alive, root) = (vm.push_reference(Strength::Weak, alive), Root::new(vm.stack[object], RootKind::Weak));
    prepare(vm);
    vm.stack[object] = 0;

    collect(vm);
    assert_eq!(pending(vm), [weak, finalizer]);
    assert_eq!([weak, finalizer, phantom, weak_to_alive].map(|it| referent(vm, it)), [0, 3, 3, 1]);
    assert_eq!(load(vm.stack[finalizer] + LAYOUT.next as usize), vm.stack[finalizer]);
    assert_eq!(list_length(root.peek()), 2);

    collect(vm);
    assert_eq!((pending(vm), referent(vm, finalizer)), (vec![], 3));

    store(vm.stack[finalizer] + LAYOUT.referent as usize, 0);
    collect(vm);
    assert_eq!((pending(vm), referent(vm, phantom), root.peek()), (vec![phantom], 0, 0));
}

#[test]
fn in_young_collections() {
    with_vm(Config { young_size: Some(32 * MB), ..verified(128 * MB) }, |vm| {
        (0..4).for_each(|_| _ = (vm.heap().allocate_slow(&mut vm.tlab, 8, false), vm.collect_young()));
        life_of_a_finalizable_object(vm, |_| (), |vm| _ = vm.collect_young());
    });
}

#[test]
fn in_full_collections() {
    with_vm(verified(32 * MB), |vm| life_of_a_finalizable_object(vm, |_| (), |vm| _ = vm.collect(Cause::Explicit)));
}

#[test]
fn in_concurrent_marking() {
    with_vm(Config { policy: Policy::Concurrent, ..verified(32 * MB) }, |vm| {
        life_of_a_finalizable_object(
            vm,
            |vm| _ = vm.collect(Cause::Explicit),
            |vm| _ = (vm.start_marking(), vm.finish_marking()),
        );
    });
}

#[test]
fn a_referent_that_is_read_during_marking_is_not_cleared() {
    with_vm(Config { policy: Policy::Concurrent, ..verified(32 * MB) }, |vm| {
        let objects = [vm.push_node(), vm.push_node()];
        let [read, unread] = objects.map(|object| vm.push_reference(Strength::Weak, object));
        vm.collect(Cause::Explicit);
        objects.iter().for_each(|&object| vm.stack[object] = 0);
        vm.start_marking();
        // SAFETY: the reference is on the stack.
        vm.stack[0] = unsafe { rjit_heap::load_referent(vm.stack[read] + LAYOUT.referent as usize) };
        vm.finish_marking();
        assert_eq!((referent(vm, read), pending(vm)), (1, vec![unread]));
    });
}

#[test]
fn soft_references_go_when_long_unused_or_when_memory_runs_out() {
    with_vm(verified(32 * MB), |vm| {
        let objects = [vm.push_node(), vm.push_node()];
        let [fresh, stale] = objects.map(|object| vm.push_reference(Strength::Soft, object));
        objects.iter().for_each(|&object| vm.stack[object] = 0);
        // Makes the timestamp far in the past.
        set_word(vm.stack[stale] + LAYOUT.soft_timestamp as usize + 4, u32::MAX);
        vm.collect_young();
        vm.collect(Cause::Explicit);
        assert_eq!((referent(vm, fresh), pending(vm)), (1, vec![stale]));
        assert_eq!(vm.try_array(vm.ints, 64 * MB), None);
        assert_eq!((referent(vm, fresh), pending(vm)), (0, vec![fresh]));
    });
}

#[test]
fn freed_roots_are_used_again_and_hold_nothing() {
    with_vm(verified(32 * MB), |vm| {
        let node = vm.instance(vm.node);
        let (strong, weak) = (Root::new(node, RootKind::Strong), Root::new(node, RootKind::Weak));
        vm.collect_young();
        assert!(strong.get() != node && strong.get() == weak.get());
        strong.free();
        vm.collect_young();
        assert_eq!((weak.get(), Root::new(0, RootKind::Strong)), (0, strong));
    });
}

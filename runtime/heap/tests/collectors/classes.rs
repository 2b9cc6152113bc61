//! Which classes marking finds alive.

use rjit_heap::{Cause, Config, Policy, Root, RootKind};

use crate::mock::*;

/// Defines a class that owns its mirror.
fn define(vm: &mut Vm) -> (u32, Root) {
    let class = vm.define_node_class();
    let mirror = Root::new(vm.new_mirror(class, 1), RootKind::Owned);
    vm.owned_roots.insert(class, vec![mirror]);
    (class, mirror)
}

fn classes_live_by_instance_mirror_frame_or_static(vm: &mut Vm, mark: fn(&mut Vm)) {
    let [by_instance, by_mirror, by_frame, by_static, unused] = [(); 5].map(|()| define(vm));
    let instance = vm.instance(by_instance.0);
    vm.stack.extend([instance, by_mirror.1.get()]);
    vm.running_classes.push(by_frame.0);
    // The last class refers to an instance of its own, which must not keep it alive.
    for (class, holder) in [(by_static.0, by_frame.1), unused] {
        let instance = vm.instance(class);
        store(holder.get() + MIRROR_STATICS, instance);
    }
    (0..4).for_each(|_| _ = vm.collect_young());
    assert_ne!(unused.1.peek(), 0);

    mark(vm);
    let fates = [by_instance, by_mirror, by_frame, by_static, unused]
        .map(|(class, mirror)| (vm.dead_classes.contains(&class), mirror.peek() == 0));
    assert_eq!(fates, [(false, false), (false, false), (false, false), (false, false), (true, true)]);
}

#[test]
fn in_a_full_collection() {
    with_vm(verified(32 * MB), |vm| {
        classes_live_by_instance_mirror_frame_or_static(vm, |vm| _ = vm.collect(Cause::Explicit))
    });
}

#[test]
fn in_concurrent_marking_which_also_keeps_a_class_defined_meanwhile() {
    with_vm(Config { policy: Policy::Concurrent, ..verified(32 * MB) }, |vm| {
        classes_live_by_instance_mirror_frame_or_static(vm, |vm| {
            vm.start_marking();
            let newcomer = vm.define_node_class();
            vm.finish_marking();
            assert!(!vm.dead_classes.contains(&newcomer));
        });
    });
}

#[test]
fn code_that_starts_running_during_marking_keeps_the_classes_that_it_names() {
    with_vm(Config { policy: Policy::Concurrent, ..verified(32 * MB) }, |vm| {
        let (class, mirror) = define(vm);
        (0..4).for_each(|_| _ = vm.collect_young());
        vm.start_marking();
        vm.running_classes.push(class);
        vm.finish_marking();
        assert!(!vm.dead_classes.contains(&class) && mirror.peek() != 0);
    });
}

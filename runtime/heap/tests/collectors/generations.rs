//! Ageing, promotion, large objects, and marking beside a program that moves references about.

use rjit_heap::{Cause, CollectionKind, Config, Policy, Root, RootKind, StringLayout};

use crate::mock::*;

#[test]
fn an_object_ages_until_the_threshold_and_is_then_promoted() {
    with_vm(Config { max_tenuring: 3, young_size: Some(32 * MB), ..verified(256 * MB) }, |vm| {
        (0..3).for_each(|_| _ = (vm.instance(vm.node), vm.collect_young()));
        let node = vm.push_node();
        let fates = [(); 5].map(|()| (vm.instance(vm.node), vm.collect_young()).1).map(|it| (it.survived, it.promoted));
        assert_eq!(fates, [(24, 0), (24, 0), (24, 0), (0, 24), (0, 0)]);
        assert_eq!(identity(vm.stack[node]), 4);
    });
}

#[test]
fn objects_that_all_live_long_are_soon_copied_only_once() {
    with_vm(Config { young_size: Some(MB), initial_size: 96 * MB, ..verified(256 * MB) }, |vm| {
        let head = vm.push(0);
        let nodes = vm.grow_list(head, 1_000_000);
        let copied: usize = vm.log.iter().map(|collection| collection.survived + collection.promoted).sum();
        assert!(copied < nodes * 24 / 10 * 13, "{copied} bytes were copied");
    });
}

#[test]
fn promotion_packs_objects_of_any_size_tightly() {
    with_vm(
        Config { max_tenuring: 0, young_size: Some(16 * MB), initial_size: 256 * MB, ..verified(256 * MB) },
        |vm| {
            for length in [100, 250, 254, 300, 1400, 3000] {
                let before = vm.heap().statistics().old.committed;
                (0..8 * MB / rjit_heap::array_size(2, length)).for_each(|_| _ = vm.push_array(vm.ints, length));
                vm.collect_young();
                let growth = vm.heap().statistics().old.committed - before;
                assert!(growth <= 9 * MB, "arrays of {length} took {growth} bytes");
            }
        },
    );
}

#[test]
fn a_card_keeps_a_young_object_alive_from_the_slot_or_from_the_instance() {
    with_vm(verified(32 * MB), |vm| {
        let wide = vm.instance(vm.wide);
        let wide = vm.push(wide);
        vm.collect(Cause::Explicit);
        for card_offset in [700, 0] {
            let (node, holder) = (vm.instance(vm.node), vm.stack[wide]);
            let expected = identity(node);
            set_word(holder + 700, rjit_heap::compress(node));
            // SAFETY: the holder is in the heap.
            unsafe { rjit_heap::dirty_card(holder + card_offset) };
            (0..3).for_each(|_| _ = vm.collect_young());
            assert_eq!(identity(load(holder + 700)), expected);
        }
    });
}

#[test]
fn the_verifier_names_a_store_without_its_barrier() {
    let output = output_of(|| {
        let mut vm = Vm::new(verified(32 * MB));
        let holder = vm.push_node();
        vm.collect(Cause::Explicit);
        let node = vm.instance(vm.node);
        set_word(vm.stack[holder] + RIGHT, rjit_heap::compress(node));
        vm.collect_young();
    });
    let message = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(message.contains("before collection 1: offset 12 of") && message.contains("no barrier"), "{message}");
}

#[test]
fn large_objects_never_move_and_die_in_young_collections() {
    with_vm(Config { young_size: Some(4 * MB), ..verified(32 * MB) }, |vm| {
        let (kept, passing) = (vm.push_array(vm.objects, MB / 4), vm.push(0));
        let address = vm.stack[kept];
        for _ in 0..100 {
            vm.stack[passing] = vm.array(vm.ints, MB);
            set_word(element(vm.stack[passing], MB - 1), 7);
        }
        assert_eq!((vm.stack[kept], vm.count(CollectionKind::Full)), (address, 0));
        assert!(vm.heap().committed() < 20 * MB);
    });
}

#[test]
fn the_region_size_decides_which_objects_are_large() {
    with_vm(Config { region_size: 3 * MB, young_size: Some(32 * MB), ..verified(256 * MB) }, |vm| {
        let (below_half, half) = (vm.push_array(vm.ints, MB / 2 - 8), vm.push_array(vm.ints, MB / 2));
        let before = vm.stack.clone();
        assert_eq!(vm.heap().statistics().eden.committed, 2 * 4 * MB);
        vm.collect_young();
        assert!(vm.stack[below_half] != before[below_half] && vm.stack[half] == before[half]);
    });
}

#[test]
fn pretenured_objects_start_out_old() {
    with_vm(Config { pretenure_size: Some(8 * KB), ..verified(32 * MB) }, |vm| {
        let (big, small) = (vm.push_array(vm.ints, 4 * KB), vm.push_array(vm.ints, KB));
        assert_eq!(vm.heap().statistics().old.used, rjit_heap::array_size(2, 4 * KB));
        let before = vm.stack.clone();
        vm.collect_young();
        assert!(vm.stack[big] == before[big] && vm.stack[small] != before[small]);
        assert_eq!(vm.tlab.allocated_bytes(), 20 * KB as u64 + 32);
    });
}

#[test]
fn promoted_strings_with_equal_bytes_share_one_array() {
    with_vm(Config { max_tenuring: 0, ..verified(32 * MB) }, |vm| {
        vm.heap().deduplicate_strings(StringLayout { class: vm.node, value: LEFT as u32 });
        let bytes = vm.define(rjit_heap::Shape::primitive_array(0));
        let strings = [7, 7, 8].map(|content| {
            let (string, value) = (vm.push_node(), vm.try_allocate(bytes, 24).unwrap());
            set_word(value + 8, 4);
            set_word(element(value, 0), content);
            store(vm.stack[string] + LEFT, value);
            string
        });
        vm.collect_young();
        let [first, same, other] = strings.map(|string| load(vm.stack[string] + LEFT));
        assert!(first == same && first != other);
        vm.stack.clear();
        assert_eq!(vm.collect(Cause::Explicit).used_after, 0);
    });
}

#[test]
fn a_pinned_object_moves_only_once_it_is_unpinned() {
    with_vm(verified(32 * MB), |vm| {
        vm.instance(vm.node);
        let pinned = vm.push_node();
        let address = vm.stack[pinned];
        vm.heap().pin(address);
        vm.collect_young();
        vm.collect(Cause::LastResort { size: 8 });
        assert_eq!(vm.stack[pinned], address);
        vm.heap().unpin(address);
        vm.collect(Cause::Explicit);
        assert_eq!((vm.stack[pinned], identity(vm.stack[pinned])), (address - 24, 2));
    });
}

#[test]
fn marking_keeps_an_object_that_is_moved_out_of_its_way() {
    with_vm(Config { policy: Policy::Concurrent, ..verified(64 * MB) }, |vm| {
        // The marker needs a pause to get at a class's roots, so it cannot see `holder` before the move.
        let class = vm.define_node_class();
        let (instance, holder) = (vm.instance(class), vm.push(0));
        let (instance, garbage) = (vm.push(instance), vm.push_node());
        vm.grow_list(holder, 2);
        vm.collect(Cause::Explicit);
        let owned = Root::new(std::mem::take(&mut vm.stack[holder]), RootKind::Owned);
        vm.owned_roots.insert(class, vec![owned]);
        let garbage = Root::new(std::mem::take(&mut vm.stack[garbage]), RootKind::Weak);

        vm.start_marking();
        vm.stack[holder] = load(owned.peek() + LEFT);
        store(owned.peek() + LEFT, 0);
        let moved = Root::new(vm.stack[holder], RootKind::Weak);
        vm.finish_marking();
        assert!(vm.stack[instance] != 0 && owned.peek() != 0);
        assert_eq!((identity(moved.peek()), garbage.peek()), (3, 0));
    });
}

#[test]
fn without_the_snapshot_barrier_nothing_is_marked_concurrently() {
    with_vm(Config { policy: Policy::Concurrent, ..verified(64 * MB) }, |vm| {
        vm.lacks_snapshot_barrier = true;
        (0..40).for_each(|_| _ = vm.collect(Cause::Stress));
        assert_eq!((vm.count(CollectionKind::ConcurrentStart), vm.count(CollectionKind::Full)), (0, 2));
    });
}

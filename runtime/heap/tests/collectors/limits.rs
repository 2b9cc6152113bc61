//! The bounds of the heap: refusals, running out, and giving memory back.

use rjit_heap::{Cause, CollectionKind, Config, Heap, HeapError, Policy};

use crate::mock::*;

#[test]
fn impossible_heaps_are_refused() {
    in_own_process(|| {
        let refusal = |max_size, initial_size| Heap::new(Config { initial_size, ..verified(max_size) }).err();
        assert!(refusal(63 << 30, 0).unwrap().to_string().contains("lower -Xmx to 62g"));
        assert!(matches!(refusal(KB, 0), Some(HeapError::TooSmall(_))));
        assert!(matches!(refusal(8 * MB, 9 * MB), Some(HeapError::InitialPastMax)));
        assert!(refusal(62 << 30, 0).is_none());
        assert!(matches!(refusal(8 * MB, 0), Some(HeapError::NoAddressSpace { .. })));
    });
}

#[test]
fn the_whole_heap_can_be_filled_again_and_again() {
    with_vm(verified(16 * MB), |vm| {
        let head = vm.push(0);
        for _ in 0..2 {
            let nodes = vm.grow_list(head, usize::MAX);
            assert!((15 * MB + 512 * KB..=16 * MB).contains(&(nodes * 24)), "{nodes} nodes fitted");
            assert_eq!(list_length(std::mem::take(&mut vm.stack[head])), nodes);
            assert!(vm.try_array(vm.ints, 15 * MB / 4).is_some());
        }
        assert!(vm.log.len() < 50 && vm.log.iter().all(|collection| collection.committed <= 16 * MB));
    });
}

#[test]
fn a_promotion_that_fails_loses_nothing() {
    with_vm(Config { young_size: Some(16 * MB), ..verified(16 * MB) }, |vm| {
        // Garbage teaches the heap to leave little room for survivors.
        while vm.log.len() < 12 {
            vm.array(vm.ints, KB);
        }
        let head = vm.push(0);
        let nodes = vm.grow_list(head, 14 * MB / 24);
        let failed = vm.log[12];
        assert!(failed.kind == CollectionKind::Full && failed.survived + failed.promoted > 0, "{failed:?}");
        assert_eq!((nodes, list_length(vm.stack[head])), (14 * MB / 24, nodes));
    });
}

#[test]
fn an_idle_heap_gives_memory_back_and_then_rests() {
    with_vm(Config { max_size: 1 << 30, policy: Policy::Concurrent, ..Config::default() }, |vm| {
        let head = vm.push(0);
        assert!(!vm.heap().has_idle_work());
        vm.grow_list(head, 60 * MB / 24);
        vm.collect(Cause::Explicit);
        // This marking keeps the list, so another must follow it.
        vm.start_marking();
        vm.stack[head] = 0;
        for _ in 0..2 {
            while vm.collect(Cause::Idle).kind != CollectionKind::Remark {}
            assert_eq!(vm.heap().has_idle_work(), vm.heap().used() > 0);
        }
        assert!(!vm.heap().has_idle_work() && vm.heap().committed() <= 4 * MB);
    });
}

#[test]
fn the_heap_follows_live_data_up_and_down() {
    with_vm(Config { max_size: 4 << 30, ..Config::default() }, |vm| {
        let head = vm.push(0);
        vm.grow_list(head, 60 * MB / 24);
        assert!((60 * MB..200 * MB).contains(&vm.heap().committed()));
        vm.stack[head] = 0;
        let line = vm.collect(Cause::Explicit).to_string();
        assert!(line.contains(") Pause Full (System.gc()) ") && line.contains("M->0M(4M) "), "{line}");
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
        assert!(resident.parse::<usize>().unwrap() * KB < 16 * MB, "{resident} kB are resident");
    });
}

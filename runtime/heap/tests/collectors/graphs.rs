//! Seeded random graphs are mutated in the heap and in a model, and must stay equal under every policy.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rjit_heap::{Cause, CollectionKind, Config, Policy, Root, RootKind, Strength};

use crate::mock::*;

/// The first stack entry is an array of this many anchors, which keep much of the graph alive.
const ANCHORS: usize = 40_000;
const LOCALS: usize = 24;

/// An object of the model: the offset of each slot and the identity it refers to.
#[derive(Default)]
struct Modelled {
    slots: Vec<(usize, u32)>,
    ints: usize,
}

struct Fuzzer<'a> {
    vm: &'a mut Vm,
    seed: u64,
    model: HashMap<u32, Modelled>,
    roots: Vec<(Root, RootKind, u32)>,
    /// Places on the stack of weak references, with their referents' identities.
    weak_references: Vec<(usize, u32)>,
    /// The place on the stack and the address of a pinned object.
    pinned: (usize, usize),
}

impl Fuzzer<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 33) as usize % bound
    }

    fn local(&mut self) -> usize {
        1 + self.below(LOCALS)
    }

    fn modelled(&mut self, object: usize, offsets: impl IntoIterator<Item = usize>) -> usize {
        let slots = offsets.into_iter().map(|offset| (offset, 0)).collect();
        self.model.insert(identity(object), Modelled { slots, ints: 0 });
        object
    }

    fn reference_array(&mut self, length: usize) -> usize {
        let array = self.vm.array(self.vm.objects, length);
        self.modelled(array, (0..length).map(|index| element(0, index)))
    }

    fn new_object(&mut self) -> usize {
        let length = match self.below(20_000) {
            0..4 => self.below(90_000),
            4..100 => self.below(1500),
            _ => self.below(24),
        };
        let (object, offsets) = match self.below(100) {
            0..12 => return self.reference_array(length),
            12..24 => {
                let array = self.vm.array(self.vm.ints, length);
                (0..length).for_each(|index| set_word(element(array, index), identity(array) ^ index as u32));
                self.model.insert(identity(array), Modelled { slots: Vec::new(), ints: length });
                return array;
            }
            24 => (self.vm.instance(self.vm.wide), WIDE_FIELDS.map(|offset| offset as usize).to_vec()),
            25 | 26 => {
                let statics = (0..length).map(|index| MIRROR_STATICS + 4 * index);
                (self.vm.new_mirror(self.vm.node, length), statics.chain([MIRROR_FIELD]).collect())
            }
            _ => (self.vm.instance(self.vm.node), vec![LEFT, RIGHT]),
        };
        self.modelled(object, offsets)
    }

    /// Reads a random slot of the object at `holder` on the stack, and stores `value` there if there is one.
    fn exchange(&mut self, holder: usize, value: Option<usize>) -> usize {
        let (object, choice) = (self.vm.stack[holder], self.below(1 << 30));
        let Some(Modelled { slots, .. }) = self.model.get_mut(&identity(object)).filter(|it| !it.slots.is_empty())
        else {
            return 0;
        };
        let index = choice % slots.len();
        let (offset, expected) = slots[index];
        let previous = load(object + offset);
        assert_eq!(identity(previous), expected);
        if let Some(value) = value {
            store(object + offset, value);
            slots[index].1 = identity(value);
        }
        previous
    }

    fn step(&mut self) {
        let (first, second) = (self.local(), self.local());
        match self.below(1000) {
            0..450 => self.vm.stack[first] = self.new_object(),
            450..600 => _ = self.exchange(first, Some(self.vm.stack[second])),
            600..750 => _ = self.exchange(0, Some(self.vm.stack[first])),
            750..820 => self.vm.stack[first] = self.exchange(0, None),
            820..900 => self.vm.stack[first] = self.exchange(second, None),
            // Moving a reference is what marking can miss.
            900..990 => self.vm.stack[first] = self.exchange(if second % 2 == 0 { 0 } else { second }, Some(0)),
            990..996 => self.use_root(first),
            996..999 => self.use_weak_reference(first),
            _ => self.repin(first),
        }
    }

    fn use_root(&mut self, local: usize) {
        let (object, index) = (self.vm.stack[local], self.below(2000));
        if index < self.roots.len() {
            let (root, _, expected) = self.roots.swap_remove(index);
            self.vm.stack[local] = root.get();
            assert!([0, expected].contains(&identity(root.get())));
            root.free();
        } else {
            let kind = [RootKind::Strong, RootKind::Weak][index % 2];
            self.roots.push((Root::new(object, kind), kind, identity(object)));
        }
    }

    fn use_weak_reference(&mut self, local: usize) {
        let index = self.below(self.weak_references.len() * 2 + 1);
        if let Some(&(place, _)) = self.weak_references.get(index) {
            // SAFETY: the reference is on the stack.
            self.vm.stack[local] = unsafe { rjit_heap::load_referent(self.vm.stack[place] + LAYOUT.referent as usize) };
        } else {
            let place = self.vm.push_reference(Strength::Weak, local);
            self.weak_references.push((place, identity(self.vm.stack[local])));
        }
    }

    fn repin(&mut self, local: usize) {
        let ((place, address), object) = (self.pinned, self.vm.stack[local]);
        if address != 0 {
            assert_eq!(self.vm.stack[place], address, "a pinned object moved");
            self.vm.heap().unpin(address);
        }
        let object = if self.below(3) == 0 { object } else { 0 };
        (self.vm.stack[place], self.pinned.1) = (object, object);
        if object != 0 {
            self.vm.heap().pin(object);
        }
    }

    /// Compares all that is reachable, and forgets the rest of the model. `is_exact` says that all else is collected.
    fn compare(&mut self, is_exact: bool) {
        let strong = self.roots.iter().filter(|(_, kind, _)| *kind == RootKind::Strong);
        let mut objects: Vec<_> = strong.map(|&(root, _, expected)| (root.peek(), expected)).collect();
        objects.extend(self.vm.stack[..=self.pinned.0].iter().map(|&object| (object, identity(object))));
        let mut reached = HashMap::new();
        self.trace(objects, &mut reached);

        let referent = |place: usize| load(self.vm.stack[place] + LAYOUT.referent as usize);
        let mut weak: Vec<_> =
            self.weak_references.iter().map(|&(place, expected)| (referent(place), expected)).collect();
        weak.extend(self.roots.iter().map(|&(root, _, expected)| (root.peek(), expected)));
        for &(object, expected) in &weak {
            match reached.get(&expected) {
                Some(&address) => assert_eq!(object, address, "a weak holder lost a live object"),
                None => assert!(object == 0 || !is_exact, "a weak holder kept a dead object"),
            }
        }
        weak.retain(|&(object, _)| object != 0);
        self.trace(weak, &mut reached);
        self.model.retain(|id, _| reached.contains_key(id));
        if is_exact {
            let mut walked = HashSet::new();
            // SAFETY: this is the only thread.
            unsafe { self.vm.heap().walk(|object| _ = walked.insert(object)) };
            assert!(reached.values().all(|object| walked.contains(object)));
            assert_eq!(walked.len(), reached.len() + self.weak_references.len());
        }
    }

    fn trace(&self, mut objects: Vec<(usize, u32)>, reached: &mut HashMap<u32, usize>) {
        while let Some((object, expected)) = objects.pop() {
            assert_eq!(identity(object), expected);
            match (object != 0).then(|| reached.insert(expected, object)) {
                None => {}
                Some(Some(twin)) => assert_eq!(twin, object, "an object was copied twice"),
                Some(None) => {
                    let Modelled { slots, ints } = &self.model[&expected];
                    assert!((0..*ints).all(|index| word(element(object, index)) == expected ^ index as u32));
                    objects.extend(slots.iter().map(|&(offset, target)| (load(object + offset), target)));
                }
            }
        }
    }
}

fn fuzz(vm: &mut Vm, seed: u64) {
    let seed = std::env::var("RJIT_HEAP_SEED").map_or(seed, |text| text.parse().unwrap());
    let (model, roots, weak_references) = Default::default();
    let mut fuzzer = Fuzzer { vm, seed, model, roots, weak_references, pinned: (LOCALS + 1, 0) };
    let anchors = fuzzer.reference_array(ANCHORS);
    fuzzer.vm.stack = vec![0; LOCALS + 2];
    fuzzer.vm.stack[0] = anchors;
    for round in 1..=80 {
        (0..fuzzer.below(40_000)).for_each(|_| fuzzer.step());
        fuzzer.vm.collect(if round % 40 == 0 { Cause::Explicit } else { Cause::Stress });
        if round % 8 == 0 {
            fuzzer.compare(round % 40 == 0);
        }
    }
    assert!(fuzzer.vm.count(CollectionKind::Full) >= 2);
}

#[test]
fn serial() {
    with_vm(Config { policy: Policy::Serial, ..verified(256 * MB) }, |vm| {
        fuzz(vm, 1);
        assert!(vm.log.iter().any(|collection| collection.promoted > 0 && collection.survived > 0));
    });
}

#[test]
fn parallel() {
    with_vm(Config { policy: Policy::Parallel, workers: Some(4), ..verified(256 * MB) }, |vm| fuzz(vm, 2));
}

#[test]
fn concurrent() {
    let pause_goal = Duration::from_millis(4);
    with_vm(Config { policy: Policy::Concurrent, workers: Some(5), pause_goal, ..verified(256 * MB) }, |vm| {
        fuzz(vm, 3);
        assert!(vm.count(CollectionKind::Remark) > 0 && vm.count(CollectionKind::Mixed) > 0);
    });
}

#[test]
fn concurrent_in_a_tight_heap_with_pretenuring() {
    with_vm(Config { policy: Policy::Concurrent, pretenure_size: Some(KB), ..verified(20 * MB) }, |vm| fuzz(vm, 4));
}

#[test]
fn long_ageing_in_a_small_eden() {
    with_vm(Config { young_size: Some(MB), ..verified(24 * MB) }, |vm| fuzz(vm, 5));
}

#[test]
fn large_regions() {
    let config = Config { policy: Policy::Concurrent, workers: Some(3), region_size: 2 * MB, ..verified(256 * MB) };
    with_vm(config, |vm| {
        fuzz(vm, 7);
        assert!(vm.count(CollectionKind::Mixed) > 0);
    });
}

#[test]
fn the_fewest_regions() {
    with_vm(Config { region_size: 32 * MB, ..verified(40 * MB) }, |vm| {
        assert_eq!(vm.heap().config().region_size, 4 * MB);
        fuzz(vm, 8);
    });
}

#[test]
fn sixteen_byte_alignment() {
    with_vm(verified(40 << 30), |vm| {
        assert_eq!((rjit_heap::shift(), rjit_heap::array_size(0, 1)), (4, 32));
        fuzz(vm, 6);
    });
}

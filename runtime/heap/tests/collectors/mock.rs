//! A virtual machine of one thread, whose stack is a vector. An object's lock word serves as its identity.

use std::collections::HashMap;
use std::process::{Command, Output};

use rjit_abi::layout::object::{
    ARRAY_ELEMENTS, ARRAY_LENGTH, LOCK, MIRROR_CLASS, MIRROR_SIZE, MIRROR_STATIC_REFERENCES,
};
use rjit_abi::layout::space::METADATA;
use rjit_heap::{
    Cause, Collection, CollectionKind, Config, Heap, InstanceKind, Mutators, ReferenceLayout, Root, Shape, Strength,
    Tlab,
};

pub const KB: usize = 1 << 10;
pub const MB: usize = 1 << 20;

pub const LEFT: usize = 8;
pub const RIGHT: usize = 12;
pub const LAYOUT: ReferenceLayout = ReferenceLayout { referent: 8, discovered: 12, next: 16, soft_timestamp: 24 };
pub const WIDE_FIELDS: [u32; 4] = [8, 252, 256, 700];
pub const MIRROR_FIELD: usize = 20;
pub const MIRROR_STATICS: usize = 32;

/// A process has one heap, so each test runs itself again in a child. `None` in the child, after running `test`.
pub fn output_of(test: impl FnOnce()) -> Option<Output> {
    const IS_CHILD: &str = "RJIT_HEAP_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        test();
        return None;
    }
    let thread = std::thread::current();
    let arguments = ["--exact", thread.name().unwrap(), "--nocapture"];
    let output = Command::new(std::env::current_exe().unwrap()).args(arguments).env(IS_CHILD, "1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"));
    Some(output)
}

pub fn in_own_process(test: impl FnOnce()) {
    if let Some(output) = output_of(test) {
        assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    }
}

/// Runs `test` on a new heap.
pub fn with_vm(config: Config, test: impl FnOnce(&mut Vm)) {
    in_own_process(|| test(&mut Vm::new(config)));
}

pub fn verified(max_size: usize) -> Config {
    Config { max_size, verify: true, ..Config::default() }
}

pub fn word(address: usize) -> u32 {
    // SAFETY: tests pass aligned addresses within live objects.
    unsafe { (address as *const u32).read() }
}

pub fn set_word(address: usize, value: u32) {
    // SAFETY: as above.
    unsafe { (address as *mut u32).write(value) }
}

pub fn load(slot: usize) -> usize {
    // SAFETY: tests pass slots of live objects.
    unsafe { rjit_heap::load_reference(slot) }
}

pub fn store(slot: usize, value: usize) {
    // SAFETY: as above.
    unsafe { rjit_heap::store_reference(slot, value) }
}

pub fn identity(object: usize) -> u32 {
    if object == 0 { 0 } else { word(object + LOCK as usize) }
}

pub fn element(array: usize, index: usize) -> usize {
    array + ARRAY_ELEMENTS as usize + 4 * index
}

/// The number of nodes along [`LEFT`].
pub fn list_length(head: usize) -> usize {
    std::iter::successors(Some(head), |&node| (node != 0).then(|| load(node + LEFT))).count() - 1
}

#[derive(Default)]
pub struct Vm {
    heap: Option<&'static Heap>,
    pub tlab: Tlab,
    pub stack: Vec<usize>,
    pub log: Vec<Collection>,
    identities: u32,
    classes: Vec<u32>,
    pub running_classes: Vec<u32>,
    pub owned_roots: HashMap<u32, Vec<Root>>,
    /// As of the last marking.
    pub dead_classes: Vec<u32>,
    pub lacks_snapshot_barrier: bool,
    /// Has [`LEFT`] and [`RIGHT`], and 24 bytes.
    pub node: u32,
    pub wide: u32,
    pub mirror: u32,
    pub ints: u32,
    pub objects: u32,
}

impl Vm {
    pub fn new(config: Config) -> Self {
        let mut vm = Self { heap: Some(Heap::new(config).unwrap()), ..Self::default() };
        vm.heap().set_reference_layout(LAYOUT);
        rjit_heap::reserve(METADATA).unwrap();
        vm.node = vm.define_node_class();
        vm.wide = vm.define(Shape::instance(704, &WIDE_FIELDS, InstanceKind::Plain));
        vm.mirror = vm.define(Shape::instance(MIRROR_STATICS as u32, &[MIRROR_FIELD as u32], InstanceKind::Mirror));
        vm.ints = vm.define(Shape::primitive_array(2));
        vm.objects = vm.define(Shape::reference_array());
        vm
    }

    pub fn heap(&self) -> &'static Heap {
        self.heap.unwrap()
    }

    pub fn define(&mut self, shape: Shape) -> u32 {
        let class = METADATA.start + size_of::<Shape>() * self.classes.len();
        // SAFETY: the metadata space is reserved, and this part of it is unused.
        unsafe { (class as *mut Shape).write(shape) };
        self.classes.push(class as u32);
        class as u32
    }

    pub fn define_node_class(&mut self) -> u32 {
        self.define(Shape::instance(24, &[LEFT as u32, RIGHT as u32], InstanceKind::Plain))
    }

    pub fn collect(&mut self, cause: Cause) -> Collection {
        let collection = self.heap().collect(cause, self);
        self.log.push(collection);
        collection
    }

    pub fn collect_young(&mut self) -> Collection {
        let collection = self.collect(Cause::Allocation { size: 8 });
        assert_ne!(collection.kind, CollectionKind::Full);
        collection
    }

    /// Collects until concurrent marking begins.
    pub fn start_marking(&mut self) {
        while self.collect(Cause::Stress).kind != CollectionKind::ConcurrentStart {}
    }

    pub fn finish_marking(&mut self) {
        while self.collect_young().kind != CollectionKind::Remark {
            std::thread::yield_now();
        }
    }

    pub fn count(&self, kind: CollectionKind) -> usize {
        self.log.iter().filter(|collection| collection.kind == kind).count()
    }

    /// `None` is `OutOfMemoryError`.
    pub fn try_allocate(&mut self, class: u32, size: usize) -> Option<usize> {
        let mut causes = [Cause::Allocation { size }, Cause::LastResort { size }].into_iter();
        let (heap, has_references) = (self.heap(), class != self.ints);
        let object = loop {
            match self.tlab.allocate(size).or_else(|| heap.allocate_slow(&mut self.tlab, size, has_references)) {
                Some(object) => break object,
                None => self.collect(causes.next()?),
            };
        };
        assert!((object..object + size).step_by(4).all(|address| word(address) == 0), "new memory is not zero");
        self.identities += 1;
        set_word(object, class);
        set_word(object + LOCK as usize, self.identities);
        Some(object)
    }

    pub fn try_instance(&mut self, class: u32) -> Option<usize> {
        self.try_allocate(class, word(class as usize) as usize)
    }

    pub fn instance(&mut self, class: u32) -> usize {
        self.try_instance(class).expect("out of memory")
    }

    pub fn try_array(&mut self, class: u32, length: usize) -> Option<usize> {
        let array = self.try_allocate(class, rjit_heap::array_size(2, length))?;
        set_word(array + ARRAY_LENGTH as usize, length as u32);
        Some(array)
    }

    pub fn array(&mut self, class: u32, length: usize) -> usize {
        self.try_array(class, length).expect("out of memory")
    }

    pub fn new_mirror(&mut self, class: u32, statics: usize) -> usize {
        let size = rjit_heap::align(MIRROR_STATICS + 4 * statics);
        let mirror = self.try_allocate(self.mirror, size).expect("out of memory");
        set_word(mirror + MIRROR_SIZE as usize, size as u32);
        set_word(mirror + MIRROR_STATIC_REFERENCES as usize, statics as u32);
        set_word(mirror + MIRROR_CLASS as usize, class);
        mirror
    }

    /// Returns the object's place on the stack.
    pub fn push(&mut self, object: usize) -> usize {
        self.stack.push(object);
        self.stack.len() - 1
    }

    pub fn push_node(&mut self) -> usize {
        let node = self.instance(self.node);
        self.push(node)
    }

    pub fn push_array(&mut self, class: u32, length: usize) -> usize {
        let array = self.array(class, length);
        self.push(array)
    }

    /// Pushes a reference to the object at `referent` on the stack.
    pub fn push_reference(&mut self, strength: Strength, referent: usize) -> usize {
        let class =
            self.define(Shape::instance(32, &[LAYOUT.discovered, LAYOUT.next], InstanceKind::Reference(strength)));
        let reference = self.instance(class);
        store(reference + LAYOUT.referent as usize, self.stack[referent]);
        set_word(reference + LAYOUT.soft_timestamp as usize, self.heap().soft_clock() as u32);
        self.push(reference)
    }

    /// Adds up to `count` nodes to the front of the list at `head` on the stack, and says how many fitted.
    pub fn grow_list(&mut self, head: usize, count: usize) -> usize {
        let prepend = |_| {
            let node = self.try_instance(self.node)?;
            store(node + LEFT, self.stack[head]);
            self.stack[head] = node;
            Some(())
        };
        (0..count).map_while(prepend).count()
    }
}

impl Mutators for Vm {
    fn tlabs(&mut self, visit: &mut dyn FnMut(&mut Tlab)) {
        visit(&mut self.tlab);
    }

    fn stack_roots(&mut self, visit: &mut dyn FnMut(&mut usize)) {
        self.stack.iter_mut().for_each(visit);
    }

    fn class_roots(&mut self, class: u32, _: &dyn Fn(u32) -> bool, visit: &mut dyn FnMut(Root)) {
        self.owned_roots.get(&class).into_iter().flatten().copied().for_each(visit);
    }

    fn live_classes(&mut self, visit: &mut dyn FnMut(u32)) {
        self.running_classes.iter().copied().for_each(visit);
    }

    fn after_marking(&mut self, is_class_live: &dyn Fn(u32) -> bool) {
        self.dead_classes = self.classes.iter().copied().filter(|&class| !is_class_live(class)).collect();
    }

    fn require_snapshot_barrier(&mut self) -> bool {
        !self.lacks_snapshot_barrier
    }
}

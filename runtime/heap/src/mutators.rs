//! What a collection asks of the virtual machine.

use crate::{Root, Tlab};

/// The stopped threads and the loaded classes. None of these may allocate in the heap or ask it for statistics.
pub trait Mutators {
    /// Visits the allocation buffer of every thread.
    fn tlabs(&mut self, visit: &mut dyn FnMut(&mut Tlab));

    /// Visits every reference in stacks and handles, each once. A slot may be null. A collection may call this
    /// several times, and the objects cannot be read until the collection is over.
    fn stack_roots(&mut self, visit: &mut dyn FnMut(&mut usize));

    /// Visits the `Owned` roots that `class` keeps alive. Marking asks once for each class that it reaches: through
    /// an instance, a mirror or [`Self::live_classes`]. A root may also wait for other classes to be reached.
    fn class_roots(&mut self, class: u32, is_reached: &dyn Fn(u32) -> bool, visit: &mut dyn FnMut(Root));

    /// Visits the classes that are alive without any object: those that running code belongs to or names.
    /// Concurrent marking asks at its start and at its end.
    fn live_classes(&mut self, visit: &mut dyn FnMut(u32));

    /// Marking is complete, and the `Weak` and `Owned` roots of dead objects are cleared. Classes that are not live
    /// may be freed from now on, and so may roots.
    fn after_marking(&mut self, is_class_live: &dyn Fn(u32) -> bool);

    /// The heap would like to mark concurrently. True promises that from now on all code has the snapshot barrier.
    /// Otherwise the old generation is collected in a pause.
    fn require_snapshot_barrier(&mut self) -> bool {
        false
    }
}

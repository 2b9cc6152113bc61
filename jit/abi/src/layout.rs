//! Where things are in memory. The runtime asserts at build time that its structures match.

/// The low address space, which a position-independent executable leaves free.
///
/// Metadata lies below 2 GB, so a class or method is named by its 32-bit address. The heap is
/// zero-based: a field holds `address >> shift`, with a shift of 3, or 4 for heaps past 30 GB.
/// Objects are aligned to `1 << shift`. Registers, frames and roots hold whole addresses.
pub mod space {
    /// Nothing is mapped below this, so a load from a null object faults.
    pub const NULL_PAGE: usize = 4096;
    /// A reference store to `address` writes [`DIRTY_CARD`] at `CARD_TABLE + (address >> CARD_SHIFT)`.
    /// `address` is the element's for arrays and `Unsafe`; for a field it may also be the object's.
    pub const CARD_TABLE: usize = 0x0800_0000;
    pub const CARD_SHIFT: u32 = 9;
    pub const DIRTY_CARD: u8 = 1;
    /// u8: not zero during concurrent marking; it changes only at safepoints. Code with the snapshot barrier then
    /// passes each reference that it overwrites, and each `Reference.referent` that it reads, to `keep_alive`.
    pub const MARKING: usize = CARD_TABLE;
    /// Root slots, which the collector updates. Object constants of compiled code live here.
    pub const ROOTS: std::ops::Range<usize> = 0x1000_0000..0x2000_0000;
    pub const CODE: std::ops::Range<usize> = 0x2000_0000..0x3000_0000;
    /// Classes, methods, profiles and translated bytecode.
    pub const METADATA: std::ops::Range<usize> = 0x3000_0000..0x8000_0000;
    pub const HEAP: usize = 0x8000_0000;
}

/// An object starts with two 32-bit words. Memory from the allocator is already zero.
pub mod object {
    /// The address of the object's class. Ages are kept by region, so this word needs no mask.
    pub const CLASS: i32 = 0;
    /// See [`super::lock`].
    pub const LOCK: i32 = 4;
    pub const HEADER_SIZE: u32 = 8;
    pub const ARRAY_LENGTH: i32 = 8;
    pub const ARRAY_ELEMENTS: i32 = 16;
    /// A `java.lang.Class` ends in its class's static fields, references first, so it states its
    /// own size in bytes and the number of those references.
    pub const MIRROR_SIZE: i32 = 8;
    pub const MIRROR_STATIC_REFERENCES: i32 = 12;
    /// The address of the class that a `java.lang.Class` stands for. Primitive types have one too.
    pub const MIRROR_CLASS: i32 = 16;
}

/// The lock word: a tag in the low two bits, and what the tag says above them.
///
/// The inline paths, for an object whose word is `w`; anything else is left to a helper:
/// - Enter: if `(w ^ thread.LOCK_WORD ^ class.BIAS) & !BIASED_ENTRIES == 0`, store `w + RECURSION_ONE` plainly.
///   Do the same without `class.BIAS`, for a thin lock. If `w` is 0, `cas(0, thread.LOCK_WORD ^ class.FIRST_LOCK)`.
/// - Exit: store `w - RECURSION_ONE`, or 0 if `w` is `thread.LOCK_WORD`: plainly if biased, and releasing if thin.
/// - Inflated: `cas(0, thread.LOCK_WORD)` on the monitor's first word to enter, and the reverse to exit.
///
/// No safepoint may come between the loads and the store.
pub mod lock {
    pub const TAG_BITS: u32 = 2;
    pub const TAG_MASK: u32 = 3;
    /// Above the tag: the identity hash, or 0 when there is none yet.
    pub const UNLOCKED: u32 = 0;
    /// Above the tag: the entries beyond the first, then the owner's index.
    pub const THIN: u32 = 1;
    /// The rest is the address of a monitor, which also keeps the hash.
    pub const INFLATED: u32 = 2;
    /// Above the tag: the entries, which may be none; the owner's index; the class's epoch.
    pub const BIASED: u32 = 3;
    /// The entry counts from which one more still fits.
    pub const BIASED_ENTRIES: u32 = 0x7c;
    pub const EPOCH_SHIFT: u32 = 30;
    pub const RECURSION_ONE: u32 = 1 << TAG_BITS;
    pub const RECURSION_MASK: u32 = 0xfc;
    pub const OWNER_SHIFT: u32 = 8;
}

/// Offsets from a class's address. The first 32 bytes are the collector's description of instances.
pub mod class {
    /// u32: the size of an instance in bytes, already aligned.
    pub const INSTANCE_SIZE: i32 = 0;
    /// u8: for arrays, log2 of the element size.
    pub const ELEMENT_SHIFT: i32 = 5;
    /// [u32; DISPLAY_DEPTH]: the superclass at each depth, `Object` first and the class itself last,
    /// then zeros. `String[]` has `Object`, `Object[]`, `String[]`.
    pub const DISPLAY: i32 = 32;
    pub const DISPLAY_DEPTH: u32 = 8;
    /// u32: `sub` extends `sup` if the word at `sub + sup.CHECK_OFFSET` is `sup`. When it is not, the
    /// answer is no, unless the offset is [`LAST_SUPERTYPE`]: then ask the runtime.
    pub const CHECK_OFFSET: i32 = 64;
    /// u32: a cache of one supertype that is not in the display.
    pub const LAST_SUPERTYPE: i32 = 68;
    /// u32: the address of an open-addressed table of (interface: u32, methods: u32) pairs, holding
    /// every superinterface. Probe from byte `interface_hash & ITABLE_MASK` upwards, without wrapping,
    /// until the interface or a zero is found. `methods` is the address of an array of u32 methods.
    /// An interface's hash depends only on its name.
    pub const ITABLE: i32 = 72;
    pub const ITABLE_MASK: i32 = 76;
    /// u32: an array class's component class, else 0.
    pub const COMPONENT: i32 = 80;
    /// u32: the address of the root slot that holds the class's `java.lang.Class`.
    pub const MIRROR_ROOT: i32 = 84;
    /// u32: the array class of this class, or 0 until it is made.
    pub const ARRAY_CLASS: i32 = 88;
    /// u8: [`INITIALIZED`] once the class's initializer has finished.
    pub const STATE: i32 = 92;
    pub const INITIALIZED: u8 = 4;
    /// u8: a set of the `IS_` bits.
    pub const TRAITS: i32 = 93;
    pub const IS_INTERFACE: u8 = 1;
    pub const IS_ARRAY: u8 = 2;
    pub const IS_PRIMITIVE: u8 = 4;
    pub const IS_HIDDEN: u8 = 8;
    pub const IS_FINALIZABLE: u8 = 16;

    /// u16: the class file's access flags.
    pub const ACCESS: i32 = 94;
    /// u16: what `Class.getModifiers` gives.
    pub const MODIFIERS: i32 = 108;
    /// u32: the class that `Class.getSuperclass` gives. Where that is null it is this one, so it can always be followed.
    pub const SUPERCLASS_OR_SELF: i32 = 112;
    /// u32 each: see [`super::lock`]. They change only while every thread is at a safepoint.
    pub const BIAS: i32 = 96;
    pub const FIRST_LOCK: i32 = 100;

    /// The virtual table lies just below the class; each entry is a u32 method.
    pub const fn vtable_entry(index: u32) -> i32 {
        -4 * (index as i32 + 1)
    }
}

/// Offsets from a method's address.
pub mod method {
    /// u64: the code to call. It is always valid: a stub leads to the interpreter or to native code.
    pub const ENTRY: i32 = 0;
}

/// Offsets from the pinned register, which holds the current thread.
pub mod thread {
    /// u64: a method that makes calls starts by comparing the stack pointer with this. At or below
    /// it, the method calls `Helper::Enter`. A safepoint request raises it to `u64::MAX`.
    pub const STACK_LIMIT: i32 = 0;
    /// u32: a loop calls `Helper::Poll` when this is not zero.
    pub const POLL: i32 = 8;
    /// u32: the thin lock word of an object that this thread has entered once.
    pub const LOCK_WORD: i32 = 12;
    /// u64 each: allocation takes `size` bytes at the top while `top + size <= end`.
    pub const TLAB_TOP: i32 = 16;
    pub const TLAB_END: i32 = 24;
    /// u64: the current `java.lang.Thread`.
    pub const JAVA_THREAD: i32 = 64;
    /// u64: the exception that a landing pad receives. The pad takes it and stores zero.
    pub const EXCEPTION: i32 = 72;
    /// u64: what a helper returned.
    pub const RESULT: i32 = 80;
    /// [u64; ARGUMENT_COUNT]: a helper's operands, and the arguments of a call that miss the registers.
    pub const ARGUMENTS: i32 = 256;
    /// The most is for `multianewarray`: a class, a count and 255 lengths.
    pub const ARGUMENT_COUNT: usize = 257;
    /// u64 each: the platform thread, also while it carries a virtual one, and the library's cache of scoped values.
    pub const CARRIER_THREAD: i32 = ARGUMENTS + 8 * ARGUMENT_COUNT as i32;
    pub const SCOPED_VALUE_CACHE: i32 = CARRIER_THREAD + 8;
    /// u8: takes the mark for a card that is dirty already.
    pub const CARD_SINK: i32 = SCOPED_VALUE_CACHE + 8;
    /// [u32; 2]: the counts of compiled code's two samplers.
    pub const SAMPLERS: i32 = CARD_SINK + 4;
}

/// A method's profile is an array of u32 cells, updated without synchronization. After the header
/// come the cells of each profiled bytecode, in bytecode order.
pub mod profile {
    pub const INVOCATIONS: u32 = 0;
    pub const BACK_EDGES: u32 = 1;
    /// Decremented by each invocation and back edge. Below zero, as an i32, the tier policy is asked.
    pub const BUDGET: u32 = 2;
    pub const HEADER_CELLS: u32 = 3;

    /// Conditional branches. A switch has a cell for its default, then one for each case in order.
    pub const TAKEN: u32 = 0;
    pub const NOT_TAKEN: u32 = 1;
    pub const BRANCH_CELLS: u32 = 2;

    /// `invokevirtual`, `invokeinterface`, `checkcast` and `instanceof`: the first two classes seen
    /// with their counts, the count of all others, and whether null was seen.
    pub const FIRST_CLASS: u32 = 0;
    pub const FIRST_COUNT: u32 = 1;
    pub const SECOND_CLASS: u32 = 2;
    pub const SECOND_COUNT: u32 = 3;
    pub const OTHER_COUNT: u32 = 4;
    pub const NULL_SEEN: u32 = 5;
    pub const TYPE_CELLS: u32 = 6;
}

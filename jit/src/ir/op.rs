//! The operations, and what each may do.

use rjit_abi::call::Helper;
use rjit_abi::layout::object;

use super::{Bet, Kind, Value};
use crate::output::Leaf;
use crate::vm::{ClassId, Constant, MethodId, Storage};

/// Both operands have the result's kind, but the count of a shift or rotation is an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divisor is not zero, here and in `Rem`.
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    And,
    Or,
    Xor,
    Min,
    Max,
    /// The upper half of the signed product.
    MulHigh,
    UnsignedMulHigh,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        matches!(
            self,
            Self::Add
                | Self::Mul
                | Self::And
                | Self::Or
                | Self::Xor
                | Self::Min
                | Self::Max
                | Self::MulHigh
                | Self::UnsignedMulHigh
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    /// These three give an `int`.
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
    /// Java's conversion to this kind.
    Convert(Kind),
    /// The same bits as this kind.
    Reinterpret(Kind),
    /// An `int` as it would be read back from a `byte` or `short`.
    SignExtend(Storage),
}

/// A question about one or two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// Between floats, these three are false if either is NaN.
    Equal,
    Less,
    /// For floats only.
    LessOrEqual,
    /// Unsigned.
    Below,
    /// Whether an object is of this class or a subtype, and the answer for null if it can be null.
    Instance(ClassId, Option<bool>),
    /// Whether an object, which is not null, is of exactly this class.
    Exactly(ClassId),
    /// Whether the first class is a subtype of the second.
    Subtype,
    /// Whether an object is null, or an instance of the class that is the second operand.
    NullOrInstance,
    /// True now and then.
    Sample(Sampler),
}

/// A count, kept by each thread, of the runs of all the tests that name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampler {
    Stress,
    RarePath,
}

/// A test with its operands, and the answer that makes it hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub test: Test,
    pub operands: [Value; 2],
    pub expected: bool,
}

impl Condition {
    pub fn new(test: Test, left: Value, right: Value) -> Self {
        Self { test, operands: [left, right], expected: true }
    }

    pub fn on(test: Test, operand: Value) -> Self {
        Self::new(test, operand, Value::NONE)
    }

    /// Holds when this one's truth is `truth`.
    pub fn is(self, truth: bool) -> Self {
        Self { expected: self.expected == truth, ..self }
    }

    pub fn negated(self) -> Self {
        self.is(false)
    }
}

/// What a memory access names, and so which operands locate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// `[object]`: an instance field, by the class that declares it.
    Field(ClassId),
    /// `[mirror]`
    Static(ClassId),
    /// `[array, index]`
    Element,
    /// `[object or null, long offset]`. It may be any other place.
    Raw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// It is written once, before anything reads it.
    Final,
    Plain,
    /// A load acquires, and a store releases.
    Ordered,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub place: Place,
    pub offset: u32,
    pub storage: Storage,
    pub order: Order,
}

impl Access {
    /// `boolean` arrays are accessed as `byte` arrays.
    pub fn element(storage: Storage) -> Self {
        let storage = if storage == Storage::Boolean { Storage::Byte } else { storage };
        Self { place: Place::Element, offset: object::ARRAY_ELEMENTS as u32, storage, order: Order::Plain }
    }

    pub fn raw(storage: Storage, order: Order) -> Self {
        Self { place: Place::Raw, offset: 0, storage, order }
    }

    /// How many operands locate it.
    pub fn operands(self) -> usize {
        if matches!(self.place, Place::Element | Place::Raw) { 2 } else { 1 }
    }

    /// Whether it takes part in no ordering, and aliases only accesses like itself.
    pub fn is_simple(self) -> bool {
        self.place != Place::Raw && matches!(self.order, Order::Final | Order::Plain)
    }

    pub fn is_same_place(self, other: Self) -> bool {
        (self.place, self.offset, self.storage) == (other.place, other.offset, other.storage)
    }
}

/// Each gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `[place.., expected, new]`
    CompareExchange,
    Exchange,
    Add,
}

/// Classes and methods, as values, are their 32-bit addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Dead,
    Const(Constant),
    Class(ClassId),
    Method(MethodId),
    /// Stands in frame states for an object that is not allocated.
    Virtual,
    Alias(Value),
    /// Receiver first.
    Parameter(u16),
    /// A slot of the interpreter frame that on-stack replacement takes over.
    OsrSlot(u16),
    Phi,

    Binary(Binary),
    Unary(Unary),
    FusedMultiplyAdd,
    /// -1, 0 or 1, and the given one of these if an operand is NaN.
    Compare(i8),
    /// `[left, right, if true, if false]`
    Select(Test),

    /// These read what never changes, and need their object not to be null.
    ClassOf,
    ArrayLength,
    /// `[class or object]`: what lies at this offset, such as a vtable entry.
    Metadata(i32, Storage),
    /// `[class]`
    Mirror,
    /// `[class]`: a method from its itable, or 0 if it does not implement the interface.
    InterfaceMethod {
        interface: ClassId,
        hash: u32,
        index: u32,
    },
    /// `[object]`: a final field, or zero if the object is null.
    LoadOrZero(Access),
    CurrentThread,
    /// The reference at this offset in the thread.
    ThreadSlot(i32),
    /// `[reference]`
    SetThreadSlot(i32),

    Load(Access),
    /// `[place.., value]`
    Store(Access),
    Atomic(Atomic, Access),
    /// No access moves across it. Only a full one orders earlier stores before later loads.
    Fence {
        is_full: bool,
    },
    /// Tells the collector, while it marks, of a reference that was read from a weak one.
    KeepAlive,
    /// Keeps an object reachable up to here.
    Reach,

    New(ClassId),
    /// `[class, length]`. The length is not negative.
    NewArray(Storage),
    /// `[value]`: `valueOf` of a box class with a cache. `cache` is that of -128 to 127.
    Box {
        class: ClassId,
        field: Access,
        cache: crate::vm::ObjectId,
    },
    MonitorEnter,
    MonitorExit,
    /// Locks, this many times, an object that was just allocated.
    LockNew(u8),
    IdentityHash,

    /// `[bytes, bytes, length]`: the first index at which the arrays differ. From `length` up, it means none.
    FirstDifference,
    /// `[method, arguments..]`
    Call,
    Runtime(Helper),
    /// A reference argument, followed by a `long`, is passed with it as one address where the leaf takes a pointer.
    Leaf(Leaf),
    /// With its index in `Graph::vector_loops`.
    VectorLoop(u32),
    /// The exception of the call that a [`Op::Try`] follows.
    Caught,

    /// `[left, right]`: deoptimizes unless the test gives this answer.
    Guard(Test, bool, Option<Bet>),
    /// Offers its state to passes that add a guard or an allocation, up to the next side effect.
    Checkpoint,
    StackCheck,
    Poll,
    /// Adds 1 to a profile cell.
    Count(MethodId, u32),
    /// `[object]`: updates the type profile that starts at this cell.
    ProfileType(MethodId, u32),
    SpendBudget(MethodId),

    Jump,
    /// `[left, right]`: goes to the first successor if the test is true.
    Branch(Test),
    /// With its index in `Graph::switches`. The first successor is the default.
    Switch(u32),
    /// Follows a call at once, and goes to the second successor if that throws.
    Try,
    Return,
    Deoptimize(Option<Bet>),
    Unreachable,
}

impl Op {
    pub fn is_floating(self) -> bool {
        matches!(self, Self::Dead | Self::Const(_) | Self::Class(_) | Self::Method(_) | Self::Virtual)
    }

    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch(_) | Switch(_) | Try | Return | Deoptimize(_) | Unreachable)
    }

    /// Whether equal operands always give an equal result, and nothing else happens.
    pub fn is_pure(self) -> bool {
        use Op::*;
        match self {
            Binary(_) | Unary(_) | FusedMultiplyAdd | Compare(_) | Select(_) => true,
            ClassOf | ArrayLength | Metadata(..) | Mirror | InterfaceMethod { .. } | LoadOrZero(_) => true,
            Leaf(leaf) => leaf.is_pure(),
            _ => false,
        }
    }

    /// Whether it can be dropped when nothing uses its result.
    pub fn is_removable(self) -> bool {
        use Op::*;
        match self {
            Load(access) => matches!(access.order, Order::Final | Order::Plain),
            Parameter(_) | OsrSlot(_) | Phi | FirstDifference | CurrentThread | ThreadSlot(_) | New(_) | Box { .. } => {
                true
            }
            _ => self.is_pure(),
        }
    }

    /// Whether it leaves no register as it was.
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::Runtime(_))
    }

    /// Whether it may change any place, or makes other threads' changes visible.
    pub fn clobbers_memory(self) -> bool {
        use Op::*;
        match self {
            Load(access) => matches!(access.order, Order::Ordered | Order::Volatile),
            Store(access) => access.place == Place::Raw || access.order == Order::Volatile,
            Leaf(leaf) => leaf.writes_memory(),
            Call | Runtime(_) | Atomic(..) | Fence { .. } | MonitorEnter | VectorLoop(_) | SetThreadSlot(_) => true,
            _ => false,
        }
    }

    /// Whether running it twice could be seen, so that no later deoptimization may resume before it.
    pub fn has_side_effect(self) -> bool {
        use Op::*;
        match self {
            Leaf(leaf) => leaf.writes_memory(),
            SetThreadSlot(_) => true,
            _ => matches!(self, Store(_) | Atomic(..) | MonitorEnter | MonitorExit | Call | Runtime(_) | VectorLoop(_)),
        }
    }

    pub fn allocates(self) -> bool {
        matches!(self, Op::New(_) | Op::NewArray(_) | Op::Box { .. })
    }
}

impl Leaf {
    pub(crate) fn is_pure(self) -> bool {
        use Leaf::*;
        matches!(self, FloatRemainder | DoubleRemainder | Sin | Cos | Tan | Log | Log10 | Exp | Pow | SelectMember)
    }

    pub(crate) fn writes_memory(self) -> bool {
        matches!(self, Self::CopyBytes | Self::CopyReferences | Self::Kernel)
    }

    /// How many of its first parameters are pointers. The IR gives each as an object and a `long` offset.
    pub(crate) fn pointers(self) -> usize {
        if matches!(self, Self::CopyBytes | Self::CopyReferences | Self::Mismatch) { 2 } else { 0 }
    }
}

impl Storage {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Long => Kind::Long,
            Self::Float => Kind::Float,
            Self::Double => Kind::Double,
            Self::Reference => Kind::Reference,
            _ => Kind::Int,
        }
    }
}

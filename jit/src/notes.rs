//! What a compilation decided and why, as plain data for a person to read. See [`crate::Vm::wants_notes`].
//!
//! A frequency is the expected number of runs for each run of the compiled method.

use crate::vm::{ClassId, MethodId};

#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// Each comes before the calls that were inlined through it.
    pub calls: Vec<CallNote>,
    pub allocations: Vec<AllocationNote>,
    pub locks: Vec<LockNote>,
}

/// One bytecode of the compiled method, or of the call that `within` indexes in [`Notes::calls`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    pub within: Option<u32>,
    pub bci: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct CallNote {
    pub at: Spot,
    pub method: MethodId,
    pub frequency: f32,
    pub decision: Decision,
}

/// Why a call was inlined, or why not.
pub type Decision = Result<Ground, Ground>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Trivial,
    Small,
    Hot,
    Forced,
    Intrinsic,
    Native,
    Forbidden,
    Unlinked,
    Malformed,
    TooDeep,
    NoRoom,
    QuickTier,
    Recursive,
    MakesException,
    SeldomRan,
    Cold,
    TooLarge,
    LargeCode,
    ManyReceivers,
    NoReceiver,
    VariableHandle,
}

impl Ground {
    pub const fn clause(self) -> &'static str {
        match self {
            Self::Trivial => "it is trivial",
            Self::Small => "it is small",
            Self::Hot => "it is called often here",
            Self::Forced => "the JDK asks for it",
            Self::Intrinsic => "the compiler has special code for it",
            Self::Native => "it is native",
            Self::Forbidden => "a flag or an annotation forbids it",
            Self::Unlinked => "its class was not ready",
            Self::Malformed => "its bytecode is malformed",
            Self::TooDeep => "the calls nest too deeply",
            Self::NoRoom => "too much was inlined already",
            Self::QuickTier => "this is the quick tier",
            Self::Recursive => "it is recursive",
            Self::MakesException => "it makes an exception",
            Self::SeldomRan => "it had seldom run",
            Self::Cold => "this call is rare",
            Self::TooLarge => "it is too large for how often it is called",
            Self::LargeCode => "its own machine code is large",
            Self::ManyReceivers => "its receivers are of many classes",
            Self::NoReceiver => "this call had not run",
            Self::VariableHandle => "the method handle is not constant",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct AllocationNote {
    pub at: Spot,
    /// `None` for an array whose class is known only at run time.
    pub class: Option<ClassId>,
    pub frequency: f32,
    /// The frequency of the paths on which the object is still allocated.
    pub remaining: f32,
    /// `None` if it is gone from every path.
    pub escape: Option<Escape>,
}

/// The place that needs an object to exist.
#[derive(Clone, Copy, Debug)]
pub struct Escape {
    pub need: Need,
    pub at: Spot,
    /// The class of the object that is needed there, if this one is only held by it.
    pub holder: Option<ClassId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// To a call that was not inlined.
    Passed,
    Stored,
    Returned,
    Thrown,
    Locked,
    /// Its identity is compared or hashed.
    Identity,
    /// An array is accessed at an index that is not constant, or in bulk.
    Indexed,
    /// Paths meet, or a loop goes round, with different objects.
    Merged,
    /// An array's length is too large or not constant.
    Length,
    /// The runtime looks at it.
    Runtime,
    /// Escape analysis was off, or gave up.
    Unanalysed,
}

#[derive(Clone, Copy, Debug)]
pub struct LockNote {
    pub at: Spot,
    pub frequency: f32,
    pub fate: LockFate,
}

#[derive(Clone, Copy, Debug)]
pub enum LockFate {
    /// An enclosing scope holds it.
    Nested,
    /// No other thread can have seen the object.
    Unshared,
    /// It is kept from a release just before.
    Coarsened,
    /// With the reason why its object exists, if that is allocated in this code.
    Kept(Option<Escape>),
}

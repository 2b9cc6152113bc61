//! What to compile, and how.

use serde::{Deserialize, Serialize};

use crate::vm::MethodId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tier {
    /// Makes no bet on the profile, keeps updating it, and calls `Helper::BudgetSpent`.
    Quick,
    Optimizing,
}

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// An optimization that can be switched off. Its name is that of its `-XX:-` flag.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Feature { $($(#[$doc])* $name,)* }

        impl Feature {
            pub const ALL: &[Feature] = &[$(Feature::$name,)*];

            pub fn name(self) -> &'static str {
                match self { $(Feature::$name => stringify!($name),)* }
            }
        }
    };
}

features! {
    Inline,
    /// Leaves out the paths that the profile never saw.
    PruneBranches,
    UseTypeProfile,
    UseCHA,
    InlineIntrinsics,
    /// Value numbering, and the removal of checks and branches that earlier ones decide.
    UseValueNumbering,
    EliminateLoads,
    EliminateStores,
    EliminateDeadCode,
    DoEscapeAnalysis,
    EliminateAllocations,
    EliminateAutoBox,
    EliminateLocks,
    /// It needs `EliminateLocks` too.
    CoarsenLocks,
    ThreadJumps,
    ConvertBranches,
    MergeBounds,
    PeelLoops,
    RotateLoops,
    HoistInvariants,
    RangeCheckElimination,
    CollapseLoops,
    CarryStores,
    UseReciprocals,
    UseCountedLoopSafepoints,
    UseSuperWord,
}

/// A set of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Features(u64);

impl Features {
    pub fn insert(&mut self, feature: Feature) {
        self.0 |= 1 << feature as u32;
    }

    pub fn contains(self, feature: Feature) -> bool {
        self.0 & (1 << feature as u32) != 0
    }
}

/// The settings of a compilation. Code is valid only in a process with the same `reference_shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// A field holds `address >> reference_shift`.
    pub reference_shift: u8,
    pub disabled: Features,
    /// Whether to pass overwritten references to `Leaf::KeepAlive` while the collector marks.
    pub snapshot_barrier: bool,
    /// Whether dividing `long`s takes longer than multiplying by a reciprocal and correcting the result.
    pub slow_long_division: bool,
    /// Makes some guards fail now and then, with `Reason::Stress`.
    pub stress_deopt: bool,
    /// Checks the IR after each pass, and Cranelift's input.
    pub verify: bool,
    /// Logs the IR after each pass.
    pub print_ir: bool,
    /// Logs the machine instructions.
    pub print_assembly: bool,
    /// Logs the reason for each inlining decision.
    pub print_inlining: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            reference_shift: 3,
            disabled: Features::default(),
            snapshot_barrier: false,
            slow_long_division: false,
            stress_deopt: false,
            verify: false,
            print_ir: false,
            print_assembly: false,
            print_inlining: false,
        }
    }
}

impl Options {
    pub fn has(&self, feature: Feature) -> bool {
        !self.disabled.contains(feature)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub method: MethodId,
    /// For on-stack replacement: the loop header to enter at, where the operand stack is empty.
    pub osr_bci: Option<u16>,
    pub tier: Tier,
    pub options: Options,
}
